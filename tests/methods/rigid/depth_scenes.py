"""Depth images of posed parts from MuJoCo's ray caster, and the fits that a network might make of them."""

from functools import cache
from pathlib import Path

import cv2
import mujoco
import numpy as np
import trimesh
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation

from synthgen.bodies.mesh import Mesh
from synthgen.methods.rigid.objects import RigidObject
from synthgen.methods.rigid.pose_fit import PoseFit, VisibleMask
from synthgen.methods.rigid.stored_mesh import StoredMesh

PARTS = Path(__file__).parents[3] / "assets" / "parts"
WIDTH = 200
HEIGHT = 150
K = np.array([[420.0, 0, 96], [0, 400, 78], [0, 0, 1]])
FLOOR_DEPTH = 0.46
MASK_STEP = 4  # Pixels in a cell of the mask.
LEG_SWAP = np.array([[0, 0, 1, 0], [0, -1, 0, 0], [1, 0, 0, 0], [0, 0, 0, 1.0]])  # The bracket's foot for its back.


def as_object(shape, symmetry_entries=None):
    return RigidObject(
        name="part",
        obj_id=1,
        diameter=pdist(shape.vertices).max(),
        symmetry_entries=symmetry_entries or {},
        has_colors=False,
        stored_mesh=StoredMesh.of(Mesh.plain(shape.vertices, shape.faces)),
    )


@cache
def part(name):
    return as_object(trimesh.load_mesh(PARTS / f"{name}.stl"))


def pose_at(rigid_object, rotation, centre):
    pose = np.eye(4)
    pose[:3, :3] = rotation.as_matrix()
    pose[:3, 3] = centre - rotation.apply(rigid_object.mesh.bounds.mean(axis=0))
    return pose


def render(rigid_object, poses):
    """Return the exact depth of some copies before a floor, and the copy that each pixel shows, or -1."""
    return render_with_normals(rigid_object, poses)[:2]


def render_with_normals(rigid_object, poses):
    spec = mujoco.MjSpec()
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, size=[1, 1, 0.1], pos=[0, 0, FLOOR_DEPTH + 0.1])
    mesh = rigid_object.mesh
    for index, pose in enumerate(poses):
        vertices = mesh.vertices @ pose[:3, :3].T + pose[:3, 3]
        spec.add_mesh(name=f"copy{index}", uservert=vertices.ravel(), userface=mesh.faces.ravel())
        spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname=f"copy{index}")
    model = spec.compile()
    state = mujoco.MjData(model)
    mujoco.mj_kinematics(model, state)

    rows, columns = np.indices((HEIGHT, WIDTH)).reshape(2, -1)
    directions = np.column_stack([columns, rows, np.ones(len(rows))]) @ np.linalg.inv(K).T
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    geoms = np.zeros(len(rows), np.int32)
    distances = np.zeros(len(rows))
    normals = np.zeros((HEIGHT, WIDTH, 3))
    mujoco.mj_multiRay(
        model, state, np.zeros(3), directions.ravel(), None, 1, -1, geoms, distances, normals.ravel(), len(rows), 10
    )
    depth = (distances * directions[:, 2]).astype(np.float32)
    return depth.reshape(HEIGHT, WIDTH), geoms.reshape(HEIGHT, WIDTH) - 1, normals


def measure(depth, rng, noise_at_one_metre=0.003):
    """Return the depth with noise and holes, and with flying pixels half way down some of its steps."""
    measured = np.where(rng.random(depth.shape) < 0.3, cv2.blur(depth, (2, 2)), depth)
    measured += noise_at_one_metre * depth**2 * rng.normal(size=depth.shape)
    measured[rng.random(depth.shape) < 0.05] = 0
    return measured


def coarse_mask(is_visible):
    """Return a blurred mask that spills two pixels on to the neighbours."""
    spilt = cv2.dilate(is_visible.astype(np.float32), np.ones((5, 5)))
    cells = cv2.GaussianBlur(spilt, (0, 0), 2)[::MASK_STEP, ::MASK_STEP]
    return VisibleMask(np.ascontiguousarray(cells), MASK_STEP * np.eye(2, 3))


def rough_fit(rigid_object, pose, is_visible, rng, degrees=15):
    """Return a fit that is off by this angle, by about 3 pixels, and by 8% of its distance."""
    axis = rng.normal(size=3)
    turn = Rotation.from_rotvec(np.radians(degrees) * axis / np.linalg.norm(axis))
    centre = pose[:3, :3] @ rigid_object.mesh.bounds.mean(axis=0) + pose[:3, 3]
    centre = rng.choice([0.92, 1.08]) * centre + [*rng.normal(0, 0.002, 2), 0]
    start = pose_at(rigid_object, turn * Rotation.from_matrix(pose[:3, :3]), centre)
    information = np.diag(np.array([0.15, 0.15, 0.15, 0.002, 0.002, 0.03]) ** -2)
    return PoseFit(rigid_object, start, information, coarse_mask(is_visible), {"inliers": 0.5})


def largest_error(rigid_object, estimate, truth):
    """Return the largest distance of a vertex from where it should be, in diameters."""
    difference = estimate - truth
    offsets = rigid_object.mesh.vertices @ difference[:3, :3].T + difference[:3, 3]
    return np.linalg.norm(offsets, axis=1).max() / rigid_object.diameter
