"""Users' own meshes as objects: how they rest, and their targets."""

import itertools

import fcl
import numpy as np
import pytest
import shapely
import trimesh
from helpers import labels_of, world_of

from synthgen import InputError

pytestmark = pytest.mark.slow


@pytest.fixture
def bracket(tmp_path):
    """A part in millimetres, far from its own origin, that can lie in several ways."""
    boxes = [trimesh.creation.box(bounds=bounds) for bounds in ([[0, 0, 0], [80, 40, 10]], [[0, 0, 10], [10, 40, 50]])]
    mesh = trimesh.boolean.union(boxes).apply_translation([200, 0, 30])
    mesh.export(tmp_path / "bracket.stl")
    return tmp_path / "bracket.stl", mesh.apply_scale(1e-3)


def test_meshes_rest_stably_apart_with_full_poses(bracket):
    path, mesh = bracket
    with pytest.raises(InputError, match="80 m long.*objects.block.unit"):
        world_of("coarse", {"objects.block.shape": path})
    ups = set()
    counts = set()
    for label in labels_of("coarse", 60, {"objects.block": {"shape": path, "unit": "mm", "count": {"choice": [1, 4]}}}):
        poses = [np.array(entry["base_from_object"]) for name, entry in label["objects"].items() if name != "robot"]
        placed = [mesh.copy().apply_transform(pose) for pose in poses]
        counts.add(len(placed))
        for pose, part in zip(poses, placed, strict=True):
            assert part.bounds[0, 2] == pytest.approx(0, abs=1e-9)
            feet = shapely.MultiPoint(part.vertices[part.vertices[:, 2] < 1e-6, :2]).convex_hull
            assert feet.contains(shapely.Point(part.center_mass[:2]))
            ups.add(tuple(np.round(pose[2, :3], 2) + 0))
        solids = [fcl.CollisionObject(trimesh.collision.mesh_to_BVH(part), fcl.Transform()) for part in placed]
        assert not any(fcl.collide(a, b) for a, b in itertools.combinations(solids, 2))
        middle = trimesh.transform_points([mesh.bounds.mean(axis=0)], poses[0])[0]
        assert [label["target"]["x"], label["target"]["y"]] == pytest.approx(middle[:2], abs=1e-6)
    assert len(ups) >= 4
    assert counts == {1, 4}


def test_a_declared_symmetry_folds_the_targets_angle(tmp_path):
    trimesh.creation.cylinder(0.04, 0.01, sections=6).export(tmp_path / "nut.stl")
    nut = {"shape": tmp_path / "nut.stl", "symmetry": {"axis": "z", "order": 6}}
    labels = labels_of("coarse", 100, {"objects.block": nut})
    flat = [label for label in labels if abs(label["objects"]["block"]["base_from_object"][2][2]) > 0.99]
    assert 0.9 * np.pi / 3 < max(label["target"]["theta"] for label in flat) < np.pi / 3


def test_a_mesh_takes_every_heading_and_its_symmetry_is_checked(bracket):
    part = {"shape": bracket[0], "unit": "mm"}
    found = labels_of("coarse", 200, {"objects.block": part})
    flat = [label["target"]["theta"] for label in found if label["objects"]["block"]["base_from_object"][2][2] > 0.99]
    assert np.histogram(flat, 4, (0, 2 * np.pi))[0].min() > 3
    with pytest.raises(InputError, match="objects.block.symmetry: .*no such symmetry about z"):
        world_of("coarse", {"objects.block": part | {"symmetry": {"order": 2}}})


def test_a_lying_pins_angle_is_that_of_its_axis(tmp_path):
    trimesh.creation.cone(0.015, 0.1).apply_translation([0.3, 0, 0]).export(tmp_path / "pin.stl")
    pin = {"shape": tmp_path / "pin.stl", "symmetry": {"order": "continuous"}}
    found = labels_of("coarse", 40, {"objects.block": pin})
    axes = np.array([label["objects"]["block"]["base_from_object"] for label in found])[:, :3, 2]
    expected = np.where(axes[:, 2] > 0.99, 0, np.arctan2(axes[:, 1], axes[:, 0]) % (2 * np.pi))
    assert (expected > 0).sum() > 20
    np.testing.assert_allclose([label["target"]["theta"] for label in found], expected, atol=1e-9)
