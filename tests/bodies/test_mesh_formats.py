"""One random solid is the same in every format, and a damaged file is refused."""

import contextlib
import os
import time
import warnings

import numpy as np
import pytest
import trimesh
from helpers import SILHOUETTES, samples_of, world_of
from mesh_writers import WRITERS, random_solid, step, step_sphere
from oracles import pixel_rays, ray_cast

from synthgen.bodies.importers import isolation
from synthgen.bodies.importers.model import FormatError
from synthgen.bodies.mesh import weld_geometry
from synthgen.bodies.mesh_files import FORMATS, read_in_metres
from synthgen.errors import InputError


def read(folder, name, content, unit=1.0):
    (folder / name).write_bytes(content)
    mesh = weld_geometry(read_in_metres(folder / name, unit))
    return trimesh.Trimesh(mesh.vertices, mesh.faces)


def test_every_format_has_a_writer():
    assert {os.path.splitext(name)[1].lower() for name in WRITERS} == set(FORMATS) - {".stp"}


@pytest.mark.parametrize("name", WRITERS)
def test_a_random_solid_keeps_its_place_its_area_and_its_volume(tmp_path, name):
    for seed in range(2 if name.endswith(".step") else 6):
        solid = random_solid(seed)
        wanted = solid.mesh()
        found = read(tmp_path, name, WRITERS[name](solid))
        assert found.is_watertight
        np.testing.assert_allclose(found.bounds, wanted.bounds, atol=5e-6)
        np.testing.assert_allclose(found.center_mass, wanted.center_mass, atol=5e-6)
        assert (found.area, found.volume) == pytest.approx((wanted.area, wanted.volume), rel=3e-4)


@pytest.mark.slow
def test_a_random_solid_gives_the_same_mask_in_every_format(tmp_path):
    solid = random_solid(7)
    for name, write in WRITERS.items():
        (tmp_path / name).write_bytes(write(solid))
    camera = {
        "K": [[130, 0, 31.5], [0, 130, 23.5], [0, 0, 1]],
        "link_from_camera": [[0, 0.8, -0.6, 1.47], [1, 0, 0, 0], [0, -0.6, -0.8, 0.41], [0, 0, 0, 1]],
    }
    place = {"radius_m": 0, "x_mm": 1200, "heading_deg": 20, "reachable": False}
    cell = SILHOUETTES | {
        "image.width": 64,
        "image.height": 48,
        "labels.target": "none",
        "objects.block": None,
        "objects.part": {"shape": [str(tmp_path / name) for name in WRITERS], "upright": True, "place": place},
        "camera.calibrated": [camera],
        "camera.keep": None,
    }
    samples = samples_of("coarse", 100, cell, passes=["mask"])
    label = samples[0].label
    placed = solid.mesh().apply_transform(label["objects"]["part"]["base_from_object"])
    pixels = np.indices((48, 64))[::-1].reshape(2, -1).T
    wanted = ray_cast({"part": placed}, *pixel_rays(label, pixels))[1].reshape(48, 64) == "part"
    assert 200 < wanted.sum() < 2000
    mask_id = world_of("coarse", cell).mask_ids["part"]
    assert {sample.label["objects"]["part"]["model"] for sample in samples} == set(range(len(WRITERS)))
    for sample in samples:
        assert ((sample.mask == mask_id) != wanted).sum() <= 1


@pytest.mark.parametrize("name", [name for name in WRITERS if name != "relative.obj"])
@pytest.mark.parametrize("share", [0.02, 0.3, 0.61, 0.8])
def test_a_truncated_file_is_refused(tmp_path, name, share):
    whole = WRITERS[name](random_solid(0))
    with pytest.raises(InputError, match="truncated"):
        read(tmp_path, name, whole[: int(share * len(whole))])


@pytest.mark.slow
@pytest.mark.parametrize("name", WRITERS)
def test_a_damaged_file_is_read_or_refused_and_never_crashes(tmp_path, name):
    whole = np.frombuffer(WRITERS[name](random_solid(0)), np.uint8)
    rng = np.random.default_rng(0)
    for _ in range(2 if name.endswith(".step") else 8):
        damaged = whole.copy()
        damaged[rng.integers(len(whole), size=3)] = rng.choice(whole, 3)
        with contextlib.suppress(InputError), warnings.catch_warnings(action="ignore"):
            assert np.isfinite(read(tmp_path, name, damaged.tobytes()).vertices).all()


@pytest.mark.slow
def test_a_decoder_that_crashes_or_hangs_gives_an_error_and_the_next_file_is_read(monkeypatch):
    with pytest.raises(FormatError, match="crashed"):
        isolation.run_isolated(os.abort)
    with monkeypatch.context() as patch, pytest.raises(FormatError, match="not read within"):
        patch.setattr(isolation, "_TIME_LIMIT_S", 0.01)
        isolation.run_isolated(time.sleep, 100)
    assert isolation.run_isolated(abs, -3) == 3


@pytest.mark.parametrize(
    "name", ["inches.dae", "slicer.3mf", "ascii.fbx", "faceted.step", "polygons.obj", "nested.gltf"]
)
def test_the_presets_unit_counts_only_for_a_file_that_states_none(tmp_path, name):
    solid = random_solid(0)
    factor = 0.0254 if name in ("polygons.obj", "nested.gltf") else 1
    found = read(tmp_path, name, WRITERS[name](solid), unit=0.0254)
    np.testing.assert_allclose(found.bounds, factor * solid.mesh().bounds, rtol=1e-4)


@pytest.mark.parametrize(("radius", "prefix", "metres"), [(40, ".MILLI.", 0.04), (0.4, "$", 0.4)])
def test_a_curved_step_part_has_its_size_and_colour_and_is_finely_divided(tmp_path, radius, prefix, metres):
    (tmp_path / "ball.stp").write_bytes(step_sphere(radius, color=(0.8, 0.4, 0.2), prefix=prefix))
    (mesh,) = read_in_metres(tmp_path / "ball.stp", 1.0)
    np.testing.assert_allclose(np.linalg.norm(mesh.vertices, axis=1), metres, rtol=1e-5)
    assert metres - np.linalg.norm(mesh.triangles.mean(axis=1), axis=1).min() < 3e-4
    assert (mesh.colors == [204, 102, 51]).all()


def test_a_step_assembly_has_each_part_in_its_place(tmp_path):
    solid = random_solid(1)
    placements = [([200, 0, 0], [0, 0, 1], [1, 0, 0]), ([0, 300, 0], [1, 0, 0], [0, 1, 0])]
    found = read(tmp_path, "a.step", step(solid, placements=placements))
    wanted = np.vstack([solid.vertices + [0.2, 0, 0], solid.vertices[:, [2, 0, 1]] + [0, 0.3, 0]])
    np.testing.assert_allclose(np.sort(found.vertices, axis=0), np.sort(wanted, axis=0), atol=1e-6)


def test_a_3mf_that_claims_millimetres_for_metres_is_read_in_the_presets_unit(tmp_path):
    with pytest.warns(UserWarning, match="would be 0.12 mm long"):
        found = read(tmp_path, "a.3mf", trimesh.creation.box([0.12, 0.08, 0.06]).export(file_type="3mf"))
    np.testing.assert_allclose(found.extents, [0.12, 0.08, 0.06])
