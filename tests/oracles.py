"""Expected values from other people's code: MuJoCo, yourdfpy's own kinematics, trimesh, OpenCV and Shapely."""

import itertools
from xml.etree import ElementTree

import cv2
import mujoco
import numpy as np
import shapely
import trimesh
import yourdfpy
from helpers import ROOT

BUILT_IN = ROOT / "assets/irb120/irb120.urdf"
CLAMP_LENGTH = 0.115


def mujoco_frames(urdf):
    """A function from joint values to every link's pose."""
    root = ElementTree.parse(urdf).getroot()
    for link in root.findall("link"):
        link[:] = []
    root.append(
        ElementTree.fromstring('<mujoco><compiler boundmass="1" boundinertia="1" fusestatic="false"/></mujoco>')
    )
    model = mujoco.MjModel.from_xml_string(ElementTree.tostring(root, "unicode"))
    state = mujoco.MjData(model)

    def frames(joints):
        for name, value in joints.items():
            state.joint(name).qpos = value
        mujoco.mj_kinematics(model, state)
        bodies = [state.body(i) for i in range(1, model.nbody)]
        return {b.name: np.block([[b.xmat.reshape(3, 3), b.xpos[:, None]], [np.eye(4)[3:]]]) for b in bodies}

    return frames


class Cell:
    """An IRB120 with the clamp and the block, rebuilt from a label alone."""

    def __init__(self, urdf=BUILT_IN):
        self.robot = yourdfpy.URDF.load(str(urdf))
        files = {"robot/clamp": "body.stl", "robot/jaws": "jaws.stl"}
        self.tool = {name: trimesh.load_mesh(ROOT / "assets/clamp" / file) for name, file in files.items()}

    def meshes(self, label):
        """In the base frame, by their names in the mask."""
        self.robot.update_cfg(label["objects"]["robot"]["joints"])
        scene, found = self.robot.scene, {}
        for node in scene.graph.nodes_geometry:
            matrix, name = scene.graph[node]
            found[f"robot/{scene.graph.transforms.parents[node]}"] = scene.geometry[name].copy().apply_transform(matrix)
        found |= {k: mesh.copy().apply_transform(self.robot.get_transform("tool0")) for k, mesh in self.tool.items()}
        block = label["objects"]["block"]
        return found | {"block": trimesh.creation.box(block["size"], np.array(block["base_from_object"]))}


def project(label, points):
    camera = label["camera"]
    pose, distortion = np.array(camera["camera_from_base"]), np.array(camera.get("distortion", [0.0] * 5))
    rotation = cv2.Rodrigues(pose[:3, :3])[0]
    return cv2.projectPoints(np.array(points, float), rotation, pose[:3, 3], np.array(camera["K"]), distortion)[0][:, 0]


def box_outline(label, name="block"):
    """The box's outline in the image. Its edges are followed point by point, since a lens may bend them."""
    entry = label["objects"][name]
    corners = np.array(list(itertools.product((-0.5, 0.5), repeat=3)))
    faces = []
    for axis, side in itertools.product(range(3), (-0.5, 0.5)):
        ring = corners[corners[:, axis] == side][[0, 1, 3, 2, 0]]
        points = np.concatenate([np.linspace(a, b, 8) for a, b in itertools.pairwise(ring)]) * entry["size"]
        pixels = project(label, trimesh.transform_points(points, np.array(entry["base_from_object"])))
        faces.append(shapely.Polygon(pixels).buffer(1e-6))
    return shapely.union_all(faces)


def pixel_rays(label, pixels):
    """The camera's position and the pixels' directions in the base frame, at a depth of 1."""
    camera = label["camera"]
    K, distortion = np.array(camera["K"]), np.array(camera.get("distortion", [0.0] * 5))
    undistort = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)
    criteria = (cv2.TERM_CRITERIA_COUNT, 100, 0)
    flat = undistort(np.array(pixels, float)[:, None], K, distortion, R=None, P=None, criteria=criteria)[:, 0]
    base_from_camera = np.linalg.inv(camera["camera_from_base"])
    return base_from_camera[:3, 3], np.column_stack([flat, np.ones(len(flat))]) @ base_from_camera[:3, :3].T


def ray_cast(meshes, eye, directions):
    """By brute force (Moller and Trumbore): each ray's depth, the mesh that it hits, and the normal there."""
    depth, names = np.full(len(directions), np.inf), np.full(len(directions), "", object)
    normals = np.zeros((len(directions), 3))
    for name, mesh in meshes.items():
        a, b, c = np.moveaxis(mesh.triangles, 1, 0)
        e1, e2, s = b - a, c - a, eye - a
        with np.errstate(all="ignore"):
            determinant = directions @ np.cross(e2, e1).T
            u, v = directions @ np.cross(e2, s).T / determinant, directions @ np.cross(s, e1).T / determinant
            t = (e2 * np.cross(s, e1)).sum(axis=1) / determinant
            t[~((u >= 0) & (v >= 0) & (u + v <= 1) & (t > 0))] = np.inf
        nearer = t.min(axis=1) < depth
        depth[nearer], names[nearer] = t.min(axis=1)[nearer], name
        normals[nearer] = mesh.face_normals[t.argmin(axis=1)][nearer]
    return depth, names, normals


def centroid(weights):
    rows, columns = np.indices(weights.shape)
    return np.array([(columns * weights).sum(), (rows * weights).sum()]) / weights.sum()
