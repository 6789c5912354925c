"""Distractors get the places that the preset asks for, or the user is told."""

import itertools
import re

import numpy as np
import pytest
import shapely
from helpers import SMALL, invoke, world_of
from release import FIXTURES

from synthgen.sampling.rejection import Tally
from synthgen.sampling.sampler import ShortfallWarning, run_pilot, sample
from synthgen.viewing.report import render_dataset_report

pytestmark = pytest.mark.slow

BIN = {"shape": "box", "size_mm": {"x": 300, "y": 300, "z": 250}, "place": {"x_mm": 380, "heading_deg": 0}}
FEW_BACKGROUNDS = {"backgrounds.painted": 3}


def crowd(count):
    return {"shape": "box", "count": count, "size_mm": 40, "place": {"radius_m": 0.15, "x_mm": 900}}


def present(world, scenes, group):
    return scenes.shape[:, [part.group == group for part in world.parts]] >= 0


def footprint(scene, part):
    corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * scene.scale[part, :2] / 2
    pose = scene.world_from_part[0, part]
    return shapely.Polygon(corners @ pose[:2, :2].T + pose[:2, 3])


def test_a_crowd_that_fits_is_placed_without_overlap_and_alike_in_any_batch():
    world = world_of("coarse", {"distractors.cube": crowd(16)})
    scenes = sample(world, 3, range(30))
    assert present(world, scenes, "cube").all()
    for row in (0, 17):
        cubes = [footprint(scenes[row], slot.part) for slot in world.slots[1:]]
        assert not any(a.intersects(b) for a, b in itertools.combinations(cubes, 2))
        np.testing.assert_array_equal(sample(world, 3, [row]).world_from_part[0], scenes.world_from_part[row])


@pytest.mark.parametrize("task", ["coarse", "fine"])
def test_the_block_the_arm_and_loose_things_avoid_a_bin_at_a_fixed_place(task):
    loose = {"shape": "box", "count": 5, "size_mm": 60, "place": {"radius_m": 0.6}}
    world = world_of(task, {"distractors": {"loose": loose, "bin": BIN}})
    scenes = sample(world, 0, range(60))
    assert present(world, scenes, "bin").all()
    assert present(world, scenes, "loose").all()
    for row in range(60):
        scene = scenes[row]
        assert not footprint(scene, scene.part("bin")).intersects(footprint(scene, scene.part("block")))
        origins = scene.world_from_part[0, : len(world.links), :3, 3]
        assert not (np.abs(origins - [0.38, 0, 0.125]) < [0.15, 0.15, 0.125]).all(axis=1).any()


def test_litter_finds_a_table_that_is_smaller_than_its_disc():
    paper = {"shape": "paper", "count": 3, "size_mm": {"x": 100, "y": 80, "z": 1}, "place": {"radius_m": 2.5}}
    world = world_of("lab-marker", {"distractors.paper": paper, "backgrounds.painted": 3})
    assert present(world, sample(world, 0, range(30)), "paper").all()


def test_a_shortfall_is_announced_and_counted():
    world = world_of("coarse", {"distractors.cube": crowd(3) | {"place": {"x_mm": 900}}})
    with pytest.warns(ShortfallWarning, match="cube falls short.* 400 of 600 copies.*goes through another thing"):
        run_pilot(world)
    tally = Tally()
    sample(world, 0, range(10), tally)
    assert tally.summary()["shortfalls"] == {"cube": {"asked": 30, "missing": 20}}


def test_a_distractor_that_leaves_the_target_no_room_makes_way():
    world = world_of("coarse", {"distractors.bin": BIN, "objects.block.place": {"radius_m": 0.1, "x_mm": 380}})
    with pytest.warns(ShortfallWarning, match="bin falls short.* 200 of 200 copies"):
        run_pilot(world)


@pytest.mark.filterwarnings("error::synthgen.sampling.sampler.SkewWarning")
@pytest.mark.parametrize("task", ["coarse", "tool", "fine"])
def test_robust_presets_hold_every_kind_of_clutter_on_the_table(task):
    world = world_of(f"{task}-robust", FEW_BACKGROUNDS)
    run_pilot(world)
    scenes = sample(world, 0, range(100))
    for name in ("clutter", "paper", "cable", "gravel"):
        assert 0.1 < (scenes.shape[:, scenes.part(name)] >= 0).mean() < 1
    tilt = np.degrees(np.arccos(scenes.world_from_part[:, 0, scenes.part("block"), 2, 2].clip(-1, 1)))
    assert set(np.round(tilt, 3)) == {0, 1, 2, 4}


@pytest.mark.filterwarnings("ignore:distractors.cube falls short")
def test_the_report_counts_the_distractors_that_fell_short(tmp_path):
    # Three cubes have one and the same place, so that two are left out of each scene.
    cubes = "distractors.cube={shape: box, count: 3, size_mm: 50, place: {x_mm: 900, radius_m: 0}}"
    invoke("render", *SMALL, "--set", cubes, "--n", 6, "--shard-size", 4, "--workers", 1, "--out", tmp_path / "data")
    text = re.sub(r"<[^>]*>", " ", render_dataset_report(tmp_path / "data"))
    assert re.search(r"fell short.*cube +18 +12 +66.7%", text, re.DOTALL)
    assert "fell short" not in render_dataset_report(FIXTURES / "every_pass")
