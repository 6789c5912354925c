"""Things that are dropped into a bin, into a mesh of the cell or onto the support. FCL judges the exact meshes."""

import json
import pickle

import cells
import numpy as np
import pytest
import trimesh
from awkward_parts import cup, write_part
from helpers import ROOT
from pile_oracle import measure_pile

from synthgen.errors import InputError
from synthgen.geometry.transforms import invert, transform_points
from synthgen.sampling.build import build_world
from synthgen.sampling.sampler import sample
from synthgen.spec.from_options import spec_from_options

BRACKET = str(ROOT / "assets/parts/bracket.stl")
QUICK = {"textures.count": 4, "materials": None, "camera.views": 1, "scene.bin.style": "tote"}
NO_BIN = {"scene.bin": None, "camera.aim.at": "objects"}
MILLIMETRE = 1e-3


def world_for(file=BRACKET, unit=None, count=12, sets=None):
    changes = QUICK | {"objects.parts.count": count} | (sets or {})
    if "scene.bin" in changes:
        del changes["scene.bin.style"]
    typed = [f"{key}={json.dumps(value)}" for key, value in changes.items()]
    return build_world(spec_from_options(task="bin", objects=[file], unit=unit, sets=typed))


def resting_pile(world, scene):
    pile = measure_pile(world, scene)
    assert pile.overlap.max() <= MILLIMETRE
    assert pile.gap.max() <= MILLIMETRE
    return pile


def in_frame_of(name, scene, points):
    return transform_points(invert(scene.world_from_part[0, scene.part(name)]), points)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["screw", "washer", "rod", "casting", "hook", "leaky"])
def test_parts_of_any_kind_rest_in_the_bin_and_on_one_another(tmp_path, name):
    world = world_for(write_part(tmp_path, name), "mm", count=16)
    scene = sample(world, 0, [0])[0]
    pile = resting_pile(world, scene)
    assert len(pile.parts) == 16
    assert pile.is_stacked.mean() >= 0.25
    length, width, height = scene.scale[scene.part("bin")]
    for vertices in pile.vertices:
        in_bin = in_frame_of("bin", scene, vertices)
        assert (np.abs(in_bin[:, :2]) < [length / 2 * 1.05, width / 2 * 1.05]).all()
        assert 0 < in_bin[:, 2].min() < height


@pytest.mark.slow
def test_the_oracle_notices_a_part_that_is_lifted_or_sunk():
    world = world_for(count=1)
    scene = sample(world, 0, [0])[0]
    scene.world_from_part[:, world.slots[0].part, 2, 3] += 2 * MILLIMETRE
    assert measure_pile(world, scene).gap.max() == pytest.approx(2 * MILLIMETRE, abs=2e-4)
    scene.world_from_part[:, world.slots[0].part, 2, 3] -= 3.4 * MILLIMETRE
    assert measure_pile(world, scene).overlap.max() > MILLIMETRE


@pytest.mark.slow
def test_a_pile_is_the_same_in_any_batch_order_and_process_and_in_all_its_views():
    world = world_for(count={"uniform": [3, 9]}, sets={"camera.views": 3})
    together = sample(world, 5, [0, 1, 2])
    alone = sample(pickle.loads(pickle.dumps(world)), 5, [2, 0])
    np.testing.assert_array_equal(alone.world_from_part, together.world_from_part[[2, 0]])
    np.testing.assert_array_equal(alone.scale, together.scale[[2, 0]])
    np.testing.assert_array_equal(together.world_from_part[:, 0], together.world_from_part[:, 2])
    assert len(np.unique(together.scale[:, together.part("bin"), 0])) == 3


@pytest.mark.slow
@pytest.mark.parametrize("style", ["tote", "crate", "pan"])
def test_a_stated_bin_has_that_inside_at_that_place(style):
    stated = {"length_mm": 300, "width_mm": 200, "height_mm": 120, "x_mm": 400, "heading_deg": 90, "style": style}
    world = world_for(sets={"scene.bin": stated})
    scene = sample(world, 0, [0])[0]
    resting_pile(world, scene)
    part = scene.part("bin")
    mesh = world.shapes[scene.shape[part]].mesh
    real = trimesh.Trimesh(cells.vertices(world, scene, part), mesh.faces)
    rim = real.bounds[1, 2]
    directions = np.array([[1, 0, 0], [0, 1, 0], [0, 0, -1]])
    hits, rays, _ = real.ray.intersects_location([[0.4, 0, rim - 1e-5]] * 3, directions, multiple_hits=False)
    reaches = np.linalg.norm(hits - [0.4, 0, rim], axis=1)[np.argsort(rays)]
    np.testing.assert_allclose(reaches, [0.1, 0.15, 0.12], atol=1e-4)
    assert 1 * MILLIMETRE < rim - 0.12 < 4 * MILLIMETRE  # The floor's thickness.


@pytest.mark.slow
def test_solids_and_distractors_fall_into_a_hollow_part(tmp_path):
    cup().export(tmp_path / "cup.stl")
    balls = {"shape": ["sphere", "box", "cone", "cylinder"], "size_mm": {"uniform": [14, 20]}, "count": 12}
    sets = {
        "scene.cell": {"cup": {"shape": str(tmp_path / "cup.stl"), "unit": "mm", "x_mm": 500}},
        "distractors.balls": balls | {"place": {"into": "cup"}},
    }
    world = world_for(count=3, sets=sets)
    scene = sample(world, 0, [0])[0]
    pile = resting_pile(world, scene)
    in_cup = in_frame_of("cup", scene, np.vstack(pile.vertices[3:]))
    assert len(pile.parts) == 15
    assert np.hypot(in_cup[:, 0], in_cup[:, 1]).max() < 0.0383
    assert in_cup[:, 2].min() == pytest.approx(0.003, abs=MILLIMETRE)


@pytest.mark.slow
def test_parts_lie_in_a_users_own_tray_that_is_tilted_and_raised(tmp_path):
    tray = cells.entry(tmp_path, cells.tray(), x_mm=200, z_mm=300, yaw_deg=30, pitch_deg=10)
    world = world_for(sets=NO_BIN | {"scene.cell": {"tray": tray}, "objects.parts.place": {"into": "tray"}})
    scene = sample(world, 0, [0])[0]
    for vertices in resting_pile(world, scene).vertices:
        in_tray = in_frame_of("tray", scene, vertices)
        assert (np.abs(in_tray[:, :2].mean(axis=0)) < [0.146, 0.116]).all()
        assert 0.003 < in_tray[:, 2].min() < 0.06


@pytest.mark.slow
def test_a_heap_lies_around_its_place_and_on_what_stands_there():
    step = {"shape": "box", "size_mm": [60, 300, 20], "x_mm": 300}
    place = {"into": None, "drop": True, "x_mm": 300}
    world = world_for(count=16, sets=NO_BIN | {"scene.cell": {"step": step}, "objects.parts.place": place})
    pile = resting_pile(world, sample(world, 0, [0])[0])
    np.testing.assert_allclose(np.vstack(pile.vertices).mean(axis=0)[:2], [0.3, 0], atol=0.04)
    assert pile.is_stacked.mean() >= 0.25


@pytest.mark.slow
def test_the_arm_keeps_out_of_a_bin_beside_it_and_of_the_pile():
    sets = {"scene.robot.model": "irb120", "scene.bin.x_mm": 350, "robot.pose": "tool_down"}
    world = world_for(count=6, sets=sets | {"robot.tool_down": {"reach_m": 0.5, "height_mm": 60}})
    scenes = sample(world, 0, range(6))
    judge = cells.Judge(world)
    others = [scenes.part("bin"), *(slot.part for slot in world.dropped_slots)]
    assert not any(judge.crosses(scenes[row], link, others) for row in range(6) for link in range(len(world.links)))


@pytest.mark.slow
def test_a_large_folder_is_cut_into_pieces_only_as_scenes_need_it(tmp_path, monkeypatch):
    for length in range(40, 80):
        trimesh.creation.box([length, 30, 20]).export(tmp_path / f"box{length}.stl")
    monkeypatch.setenv("SYNTHGEN_CACHE", str(tmp_path / ".cache"))
    world = world_for(str(tmp_path), "mm", count=6, sets={"objects.parts.different": 2})
    resting_pile(world, sample(world, 0, [0])[0])
    assert len(list(tmp_path.glob(".cache/rigid/*.npz"))) <= 6


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sets", "message"),
    [
        ({"scene.bin": {"length_mm": 45, "width_mm": 30}}, r"bracket.stl is \d+ x \d+ x \d+ mm, .* the bin \(45 x 30"),
        ({"objects.parts.scale": 30}, r"floor of the largest automatic bin \(1,200 x 1,000 x 800 mm\)"),
        ({"scene.bin": {"length_mm": 90, "width_mm": 80, "height_mm": 50}}, r"have 12 parts, but at most about \d "),
        ({"objects.parts.scale": 9, "objects.parts.count": 100}, "fit in the largest automatic bin"),
        ({"objects.parts.place.into": "box"}, "nothing is called 'box'"),
        ({"distractors.a": {"shape": "paper", "size_mm": 50, "place": {"drop": True}}}, "paper lies flat"),
    ],
)
def test_a_pile_that_cannot_be_made_is_refused(sets, message):
    with pytest.raises(InputError, match=message):
        world_for(sets=sets)


@pytest.mark.slow
def test_parts_that_fit_only_because_they_nest_are_not_refused(tmp_path):
    foot = trimesh.creation.box(bounds=[[0, 0, 0], [50, 40, 3]])
    back = trimesh.creation.box(bounds=[[0, 0, 3], [3, 40, 40]])
    trimesh.util.concatenate([foot, back]).export(tmp_path / "angle.stl")
    bin_size = {"length_mm": 150, "width_mm": 120, "height_mm": 80}
    world = world_for(tmp_path / "angle.stl", "mm", count=22, sets={"scene.bin": bin_size})
    scene = sample(world, 0, [0])[0]
    resting_pile(world, scene)
    assert (scene.shape[[slot.part for slot in world.slots]] >= 0).sum() == 22
