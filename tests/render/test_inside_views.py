"""A camera within a mesh, or one whose near plane cuts it, sees no inside: in the colour, the passes and the labels."""

import cv2
import numpy as np
import pytest
import trimesh
from helpers import SILHOUETTES, labels_of, samples_of, world_of
from oracles import pixel_rays, ray_cast
from PIL import Image

K = [[40, 0, 31.5], [0, 40, 23.5], [0, 0, 1]]
NEAR = 0.01
# In the object's frame: a shell, a finger that sticks out of it ahead, and a part that is buried in it.
SHELL = trimesh.creation.box(bounds=[[-0.1, -0.1, 0], [0.1, 0.1, 0.2]])
FINGER = trimesh.creation.box(bounds=[[0.15, 0.03, 0], [0.25, 0.06, 0.2]])
BURIED = trimesh.creation.box(bounds=[[0.05, -0.03, 0.07], [0.07, 0.03, 0.13]])


def looking_along_x(x, y, z):
    return {"K": K, "link_from_camera": [[0, 0, 1, x], [-1, 0, 0, y], [0, -1, 0, z], [0, 0, 0, 1]]}


def housing_file(folder, kind):
    """`flipped` has its faces wound inward. `textured` has two black textures, each on half of the faces."""
    whole = trimesh.util.concatenate([SHELL, FINGER, BURIED])
    if kind == "flipped":
        whole.invert()
    if kind != "textured":
        whole.export(folder / "housing.ply")
        return folder / "housing.ply"
    pieces = [whole.submesh([np.arange(i, len(whole.faces), 2)], append=True) for i in range(2)]
    for grey, piece in enumerate(pieces):
        material = trimesh.visual.material.PBRMaterial(baseColorTexture=Image.new("RGB", (4, 4), (grey,) * 3))
        piece.visual = trimesh.visual.TextureVisuals(np.zeros((len(piece.vertices), 2)), material)
    trimesh.Scene(pieces).export(folder / "housing.glb")
    return folder / "housing.glb"


def cell(file, cameras, distortion=(0, 0, 0, 0, 0)):
    """The housing's bounds are centred 1.275 m from the base, so that its shell is centred at 1.2 m."""
    place = {"radius_m": 0, "heading_deg": 0, "reachable": False}
    return SILHOUETTES | {
        "image.width": 64,
        "image.height": 48,
        "objects.block": {"size_mm": 100, "place": place | {"x_mm": 1700, "y_mm": -100}},
        "objects.housing": {"shape": str(file), "unit": "m", "upright": True, "place": place | {"x_mm": 1275}},
        "materials.housing": {"keep": int(file.suffix == ".glb")},
        "camera.calibrated": [camera | {"distortion": distortion} for camera in cameras],
        "camera.keep": None,
        "labels.extras": ["links", "keypoints"],
    }


def expected(label):
    """By brute force, with only the faces that are turned toward the camera: the depths, names and normals."""
    block = label["objects"]["block"]
    housing = trimesh.util.concatenate([SHELL, FINGER]).apply_transform(label["objects"]["housing"]["base_from_object"])
    eye, directions = pixel_rays(label, np.indices((48, 64))[::-1].reshape(2, -1).T)
    forward = np.array(label["camera"]["camera_from_base"])[2, :3]
    meshes = {"housing": housing, "block": trimesh.creation.box(block["size"], np.array(block["base_from_object"]))}
    for name, mesh in meshes.items():
        facing = ((eye - mesh.triangles_center) * mesh.face_normals).sum(axis=1) > 0
        vertices, faces, _ = trimesh.intersections.slice_faces_plane(
            mesh.vertices, mesh.faces[facing], forward, eye + NEAR * forward
        )
        meshes[name] = trimesh.Trimesh(vertices, faces)
    depth, names, normals = ray_cast(meshes, eye, directions)
    return depth.reshape(48, 64), names.reshape(48, 64), normals.reshape(48, 64, 3)


def away_from_edges(region):
    """Without the two pixels into which the filter of Cycles spreads the bright room."""
    return cv2.erode(region.astype(np.uint8), np.ones((5, 5))) > 0


@pytest.mark.parametrize(
    ("engine", "k1", "kind"),
    [("raster", 0, "flipped"), ("raster", 0, "textured"), ("raster", -0.1, "plain"), ("cycles", 0, "textured")],
)
@pytest.mark.slow
def test_the_colour_and_the_passes_show_only_outsides(engine, k1, kind, tmp_path):
    within = looking_along_x(1.2, 0.001, 0.101)
    cutting = looking_along_x(1.095, 0.001, 0.101)
    in_the_wrist = trimesh.transformations.translation_matrix([0, 0, -0.06]).tolist()
    wrist = {"K": K, "link": "tool0", "link_from_camera": in_the_wrist}
    changes = cell(housing_file(tmp_path, kind), [within, cutting, wrist], (k1, 0, 0, 0, 0))
    ids = world_of("coarse", changes).mask_ids
    samples = samples_of("coarse", 1, changes, passes="mask,depth,normals", engine=engine)
    for sample in samples:
        room = np.isin(sample.mask, [ids["floor"], ids["walls"]])
        assert (sample.image[away_from_edges(room)] > 128).all()
        assert (sample.image[away_from_edges(~room)] < 128).all()
    for sample in samples[:2]:
        depth, names, normals = expected(sample.label)
        for name in ("housing", "block"):
            assert (names == name).sum() > 40
            assert ((sample.mask == ids[name]) != (names == name)).sum() <= 2
        inner = (names == "housing") & (sample.mask == ids["housing"])
        np.testing.assert_allclose(sample.depth[inner], depth[inner], atol=1e-3)
        rotation = np.array(sample.label["camera"]["camera_from_base"])[:3, :3]
        np.testing.assert_allclose(sample.normals[inner], normals[inner] @ rotation.T, atol=1e-3)
    for name, link in samples[2].label["objects"]["robot"]["links"].items():
        pixels = (samples[2].mask == ids[f"robot/{name}"]).sum()
        if pixels > 30:
            assert link["visible"] > 0, name
        elif pixels == 0:
            assert link["visible"] < 0.02, name


@pytest.mark.parametrize("x", [1.2, 1.095])
def test_a_housing_hides_nothing_from_the_camera_in_it(x, tmp_path):
    changes = cell(housing_file(tmp_path, "plain"), [looking_along_x(x, 0, 0.15)])
    changes["camera.keep"] = {"in_frame": [], "visible": ["block"], "min_visible": 0.99}
    (label,) = labels_of("coarse", 1, changes)
    assert label["objects"]["block"]["visible"] == pytest.approx(1)
    # From above and to one side, a box hides only its far lower corner on the other side.
    assert [state for _, _, state in label["objects"]["block"]["keypoints"]] == [2, 2, 2, 2, 1, 2, 2, 2]
