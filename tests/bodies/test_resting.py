"""Flat, open, inside-out and tiny meshes rest as the solids that they stand for do."""

import numpy as np
import pytest
import trimesh
from helpers import ROOT, labels_of, world_of
from scipy.spatial.transform import Rotation

from synthgen.bodies.mesh import Mesh, weld_geometry
from synthgen.bodies.mesh_files import read_in_metres
from synthgen.bodies.resting import resting_poses
from synthgen.bodies.shape import build_shape
from synthgen.bodies.solids import volume_and_centroid
from synthgen.errors import InputError
from synthgen.files import SHIPPED_ROOT

CASES = ROOT / "tests/fixtures/meshes"
LARGE = trimesh.creation.box([0.06, 0.06, 0.06])
SMALL = trimesh.creation.box([0.055, 0.055, 0.055]).apply_translation([0.07, 0.01, 0])
CAVITY = trimesh.creation.box([0.02, 0.04, 0.04]).apply_translation([0.015, 0, 0])


def mesh_of(*solids):
    whole = trimesh.util.concatenate(solids)
    return Mesh.plain(whole.vertices, whole.faces)


def flipped(solid, faces=slice(None)):
    wound = solid.faces.copy()
    wound[faces] = wound[faces, ::-1]
    return trimesh.Trimesh(solid.vertices, wound, process=False)


def ups(mesh):
    """The direction that points up in each resting pose, in the mesh's frame, and the pose's probability."""
    rotations, probabilities = resting_poses(build_shape([mesh]))
    np.testing.assert_allclose(np.linalg.det(rotations), 1)
    assert probabilities.sum() == pytest.approx(1)
    return rotations[:, 2], probabilities


@pytest.mark.parametrize(
    ("shells", "signs"),
    [
        ((LARGE, flipped(SMALL)), (1, 1)),
        ((flipped(LARGE), SMALL), (1, 1)),
        ((flipped(LARGE, [0, 3, 4]), flipped(SMALL, [1, 2, 5, 6, 7, 9])), (1, 1)),
        ((LARGE, flipped(CAVITY)), (1, -1)),
        ((flipped(LARGE), CAVITY), (1, -1)),
    ],
)
def test_a_shell_that_is_inside_out_is_solid_unless_it_is_a_cavity(shells, signs):
    volumes = np.array([shell.extents.prod() for shell in shells]) * signs
    volume, centroid = volume_and_centroid(mesh_of(*shells).welded())
    assert volume == pytest.approx(volumes.sum())
    centres = [shell.bounds.mean(axis=0) for shell in shells]
    np.testing.assert_allclose(centroid, volumes @ centres / volumes.sum(), atol=1e-9)


def test_two_cubes_rest_the_same_with_one_inside_out():
    mesh = weld_geometry(read_in_metres(CASES / "hang-flipped-body/m.obj", 1))
    mended = trimesh.Trimesh(mesh.vertices, mesh.faces)
    mended.fix_normals(multibody=True)
    poses, wanted = mended.compute_stable_poses()
    directions, probabilities = ups(mesh)
    for pose, probability in zip(poses, wanted, strict=True):
        assert probabilities[directions @ pose[2, :3] > 0.9999].sum() == pytest.approx(probability, abs=0.01)


@pytest.mark.parametrize("thickness", [0, 1e-7, 5e-5])
@pytest.mark.parametrize("name", ["flat-card", "one-triangle"])
def test_a_flat_mesh_lies_on_either_side(name, thickness):
    (mesh,) = read_in_metres(CASES / name / "m.obj", 1)
    mesh.vertices[0, 2] += thickness
    tilt = Rotation.from_rotvec([0.4, -0.9, 0.2])
    directions, probabilities = ups(Mesh.plain(tilt.apply(mesh.vertices), mesh.faces))
    assert sorted(directions @ tilt.apply([0, 0, 1])) == pytest.approx([-1, 1], abs=1e-4)
    assert probabilities == pytest.approx(0.5)


@pytest.mark.parametrize("size", [1e-4, 0.05, 500])
@pytest.mark.parametrize("kept_faces", [12, 9])
def test_a_cube_of_any_size_rests_on_each_side_as_often_even_with_a_hole(size, kept_faces):
    cube = trimesh.creation.box([size] * 3)
    directions, probabilities = ups(Mesh.plain(cube.vertices, cube.faces[:kept_faces]))
    for side in np.vstack([np.eye(3), -np.eye(3)]):
        assert probabilities[directions @ side > 0.9999].sum() == pytest.approx(1 / 6, abs=0.01)


def test_a_needle_lies_on_its_side():
    directions, probabilities = ups(mesh_of(trimesh.creation.cylinder(5e-5, 0.1, sections=6)))
    assert probabilities[np.abs(directions[:, 2]) < 1e-3].sum() > 0.999


@pytest.mark.slow
def test_a_flat_mesh_lies_just_above_the_support():
    part = {"shape": str(CASES / "flat-card/m.obj"), "place": {"radius_m": 0.4}}
    for label in labels_of("coarse", 3, {"objects.part": part}):
        assert np.array(label["objects"]["part"]["base_from_object"])[2, 3] == pytest.approx(3e-4, abs=1e-6)


def test_a_speck_is_refused_however_it_is_scaled(tmp_path):
    trimesh.creation.icosphere(1, 2e-7).export(tmp_path / "a.stl")
    part = {"shape": str(tmp_path / "a.stl"), "scale": 1e5, "place": {"radius_m": 0.4}}
    with pytest.raises(InputError, match="too small"):
        world_of("coarse", {"objects.part": part})


@pytest.mark.parametrize(
    ("name", "size", "unit", "advice"),
    [
        ("a.stl", 120, "m", "with `unit: mm` it is 120 mm long"),
        ("a.stl", 0.12, "mm", "with `unit: m` it is 120 mm long"),
        ("a.3mf", 0.12, "mm", "in the unit that it states.*`scale: 1000` makes it 120 mm long"),
        ("a.stl", 120_000, "mm", "`scale: 0.001` makes it 120 mm long"),
        ("a.stl", 1e-12, "m", "its true size"),
    ],
)
def test_a_part_of_an_absurd_size_is_refused_with_the_unit_that_would_suit_it(tmp_path, name, size, unit, advice):
    trimesh.creation.box([size, size / 2, size / 3]).export(tmp_path / name)
    with pytest.raises(InputError, match=advice):
        world_of("coarse", {"objects.part": {"shape": str(tmp_path / name), "unit": unit, "place": {"radius_m": 0.4}}})


@pytest.mark.parametrize("part", ["bracket", "bolt", "lever"])
def test_the_poses_and_their_probabilities_are_those_that_trimesh_finds(part):
    mesh = trimesh.load(SHIPPED_ROOT / f"assets/parts/{part}.stl")
    rotations, probabilities = resting_poses(build_shape([Mesh.plain(mesh.vertices, mesh.faces)]))
    poses, expected = trimesh.poses.compute_stable_poses(mesh.apply_scale(100))
    for up in poses[:, 2, :3]:  # Either may list nearly equal poses apart.
        probability = probabilities[rotations[:, 2] @ up > 0.999].sum()
        assert probability == pytest.approx(expected[poses[:, 2, :3] @ up > 0.999].sum(), abs=0.002)
    assert np.abs(rotations @ rotations.swapaxes(1, 2) - np.eye(3)).max() < 1e-9
