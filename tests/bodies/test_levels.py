"""Levels of detail, against trimesh's exact distances."""

from dataclasses import replace

import numpy as np
import pytest
import trimesh
from helpers import samples_of

from synthgen.bodies.levels import levels_of_detail
from synthgen.bodies.mesh import Mesh, concatenate_meshes, weld_geometry
from synthgen.bodies.mesh_files import read_in_metres

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("error::RuntimeWarning"),
]


def mesh_of(*pieces):
    return weld_geometry([Mesh.plain(piece.vertices, piece.faces) for piece in pieces])


def distances(points, mesh):
    surface = trimesh.Trimesh(mesh.vertices, mesh.faces, process=False)
    batches = np.array_split(points, min(len(points), 10))
    return np.concatenate([trimesh.proximity.closest_point_naive(surface, batch)[1] for batch in batches])


def spread_over(mesh, count=600):
    return trimesh.sample.sample_surface(trimesh.Trimesh(mesh.vertices, mesh.faces), count, seed=0)[0]


def sheet(cells, left=0.0, color=(180, 180, 180), height=0.003):
    """A gently waved square of 0.1 m, whose uv is its x and y."""
    x, y = np.meshgrid(np.linspace(left, left + 0.1, cells), np.linspace(0, 0.1, cells))
    mesh = Mesh.grid(np.stack([x, y, height * np.sin(40 * x) * np.cos(50 * y)], axis=-1), color)
    return replace(mesh, uv=mesh.vertices[:, :2].copy())


def two_sided_sheet():
    front = sheet(20)
    return weld_geometry([replace(front, faces=np.vstack([front.faces, front.faces[:, ::-1]]))])


def inside_out_ball():
    ball = trimesh.creation.icosphere(3, 0.1)
    return mesh_of(trimesh.Trimesh(ball.vertices, ball.faces[:, ::-1]))


SHAPES = {
    "ring": lambda: mesh_of(trimesh.creation.torus(0.1, 0.03, 48, 24)),
    "slivers": lambda: mesh_of(trimesh.creation.annulus(0.01, 0.04, 0.4, sections=300)),
    "open": lambda: weld_geometry([sheet(30)]),
    "flat": lambda: weld_geometry([sheet(60, height=0)]),
    "fan": lambda: mesh_of(trimesh.creation.cone(0.05, 0.02, sections=3000)),
    "two-sided": two_sided_sheet,
    "inside out": inside_out_ball,
}


@pytest.mark.parametrize("name", SHAPES)
def test_every_level_is_as_near_to_the_mesh_as_it_says(name):
    mesh = SHAPES[name]()
    found = levels_of_detail(mesh)
    errors = [level.error for level in found]
    counts = [len(level.faces) for level in found]
    assert errors == sorted(errors) and errors[0] == 0
    assert counts == sorted(counts, reverse=True) and counts[-1] < 150
    for level in found[-1:0:-3]:
        assert np.quantile(distances(spread_over(mesh), level), 0.98) <= 1.05 * level.error + 1e-6


def test_a_shaft_of_slivers_comes_down_to_about_the_sides_that_its_radius_needs():
    shaft = mesh_of(trimesh.creation.cylinder(0.04, 0.4, sections=500))
    sides = np.pi / np.arccos(1 - 0.0005 / 0.04)  # of a prism that lies within half a millimetre
    assert min(len(level.faces) for level in levels_of_detail(shaft) if level.error <= 0.0005) < 1.5 * 4 * sides


def test_a_cad_export_comes_down_to_a_few_percent_of_its_triangles(data):
    [path] = (data / "robots/ur5").rglob("shoulder.dae")
    mesh = weld_geometry(read_in_metres(path, 1.0))
    level = [level for level in levels_of_detail(mesh) if level.error <= 0.0006][-1]
    assert len(mesh.faces) > 13_000 and len(level.faces) < 700
    assert np.quantile(distances(spread_over(mesh), level), 0.98) < 0.0006


@pytest.mark.parametrize("host", ["ball", "large ball", "sheet"])
def test_a_level_that_has_lost_a_needle_says_so(host):
    top = {"ball": 0.06, "large ball": 0.5, "sheet": 0}[host]
    body = trimesh.creation.icosphere(3, top) if top else sheet(25, left=-0.05)
    needle = trimesh.creation.cylinder(0.0002, segment=[[0, 0.01, top - 0.01], [0, 0.01, top + 0.05]], sections=8)
    found = levels_of_detail(mesh_of(body, needle))
    needle_tip = np.array([[0, 0.01, top + 0.05]])
    away = np.array([distances(needle_tip, level)[0] for level in found])
    assert away[-1] > 0.03
    assert (away <= 3.3 * np.array([level.error for level in found]) + 0.0004).all()


def test_a_smooth_painting_on_a_flat_sheet_is_not_simplified_away():
    mesh = sheet(60, height=0)
    grey = 255 * np.clip(1 - np.linalg.norm(mesh.vertices[:, :2] - 0.05, axis=1) / 0.048, 0, 1)
    for level in levels_of_detail(
        replace(mesh, colors=np.uint8(grey)[:, None].repeat(3, axis=1)), keep_appearance=True
    ):
        assert level.colors.max() > 190


def test_a_textures_slip_over_a_flat_sheet_counts_as_error():
    mesh = sheet(30, height=0)
    level = levels_of_detail(replace(mesh, uv=(10 * mesh.uv) ** 2), keep_appearance=True)[-1]
    middles = level.vertices[level.faces].mean(axis=1)
    uv = level.uv[level.faces].mean(axis=1)
    assert 0.001 < np.median(np.linalg.norm(uv - (10 * middles[:, :2]) ** 2, axis=1)) / 10 < level.error


def test_colours_and_uv_stay_where_they_are_and_seams_stay_closed():
    mesh = concatenate_meshes([sheet(24, 0.0, (200, 0, 0)), sheet(24, 0.1, (0, 0, 200))])
    spot = np.linalg.norm(mesh.vertices[:, :2] - 0.05, axis=1) < 0.012
    mesh = replace(mesh, colors=np.where(spot[:, None], np.uint8([0, 200, 0]), mesh.colors)).welded()
    found = levels_of_detail(mesh, keep_appearance=True)
    assert len(found[-1].faces) < len(found[0].faces) / 4
    for level in found:
        np.testing.assert_allclose(level.uv, level.vertices[:, :2], atol=1e-6)
        corners = level.vertices[level.faces]
        colors = level.colors[level.faces]
        assert ((colors[..., 2] == 200) == (corners[..., 0].mean(axis=1, keepdims=True) > 0.1)).all()
        green = corners[(colors[..., 1] == 200).any(axis=1)]
        assert len(green) and np.linalg.norm(green[..., :2] - 0.05, axis=-1).max() < 0.02
        seam = np.abs(level.vertices[:, 0] - 0.1) < 1e-6
        assert len(np.unique(np.column_stack([level.vertices[seam, 1], level.colors[seam]]), axis=0)) == 2 * 24


@pytest.mark.parametrize("seed", range(8))
def test_any_heap_of_triangles_has_finite_levels(seed):
    rng = np.random.default_rng(seed)
    points = rng.integers(0, 5, (60, 3)) * [0.02, 0.02, 0.02 * (seed % 2)]
    mesh = weld_geometry([Mesh.plain(points, rng.integers(0, 60, (2 ** (seed + 2), 3)))])
    for level in levels_of_detail(mesh) + levels_of_detail(mesh, keep_appearance=True):
        assert len(level.faces) and np.isfinite([level.error, level.vertices.sum(), level.normals.sum()]).all()


def test_a_quick_start_has_the_same_finest_level_and_the_others_once_they_are_cached(monkeypatch, tmp_path):
    monkeypatch.setenv("SYNTHGEN_CACHE", str(tmp_path))
    mesh = mesh_of(trimesh.creation.icosphere(1, 0.1))
    [finest] = levels_of_detail(mesh, quick=True)
    found = levels_of_detail(mesh)
    np.testing.assert_array_equal(finest.vertices[finest.faces], found[0].vertices[found[0].faces])
    assert len(levels_of_detail(mesh, quick=True)) == len(found) > 1


def test_a_large_mesh_keeps_what_shows_through_a_hole_and_drops_what_is_buried():
    shell = trimesh.creation.icosphere(4, 0.1)
    shell.update_faces(shell.triangles_center[:, 2] < 0.096)
    buried = trimesh.creation.icosphere(3, 0.02)
    mesh = mesh_of(shell, trimesh.creation.icosphere(4, 0.05), buried)
    [level] = levels_of_detail(mesh, quick=True)
    assert np.linalg.norm(level.vertices, axis=1).min() > 0.049

    rng = np.random.default_rng(0)
    origins = 0.3 * trimesh.unitize(rng.normal(size=(20_000, 3)))
    directions = rng.uniform([-0.03, -0.03, 0.095], [0.03, 0.03, 0.096], origins.shape) - origins
    drawn = Mesh.plain(level.vertices, level.faces)
    assert np.isclose(drawn.cast(origins, directions)[0], mesh.cast(origins, directions)[0], atol=1e-4).mean() > 0.999


def test_a_robot_in_its_own_colours_looks_as_its_full_meshes_do():
    changes = {"materials.robot.keep": 1, "image.format": "png"}
    simplified = samples_of("coarse", 6, changes | {"raster.mesh_error_px": 0.5})
    full = samples_of("coarse", 6, changes | {"raster.mesh_error_px": 0})
    differences = np.array(
        [np.abs(a.image.astype(int) - b.image).max(axis=2) for a, b in zip(simplified, full, strict=True)]
    )
    assert differences.any() and (differences > 40).mean() < 0.004
