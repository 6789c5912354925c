"""Things stand on and around a user's cell, and the arm keeps out of it, by its real shape."""

import itertools

import cells
import numpy as np
import pytest
import shapely
from helpers import world_of

import synthgen
from synthgen.bodies.collision import NO_CONTACT
from synthgen.errors import InputError
from synthgen.sampling.sampler import run_pilot, sample
from synthgen.sampling.scenery import find_link_in_part, is_camera_clear
from synthgen.spec.model import Spec

ROUNDING = 3e-5
ANY_CAMERA = {"camera.keep": {"in_frame": [], "visible": []}}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("cell")


@pytest.fixture(autouse=True)
def short_pilots(monkeypatch):
    monkeypatch.setattr("synthgen.sampling.sampler._PILOT_SCENES", 4)


def boxes(count, size_mm, **place):
    return {"shape": "box", "count": count, "size_mm": size_mm, "place": place}


def parts_world(cell, things):
    overrides = {"scene.table": None, "scene.cell": cell, "objects": {"parts": None} | things}
    return world_of("objects", overrides | {"distractors": None, "backgrounds.painted": 0})


def corners_in(world, scene, name, slot):
    """In millimetres, in the frame of the cell's mesh."""
    pose = scene.world_from_part[0, scene.part(name)]
    return 1000 * (cells.vertices(world, scene, slot.part) - pose[:3, 3]) @ pose[:3, :3]


def assert_nothing_crosses(world, scenes):
    judge = cells.Judge(world)
    things = [slot.part for slot in world.slots]
    for scene in (scenes[row] for row in range(len(scenes))):
        for index, part in enumerate(things):
            assert not judge.crosses(scene, part, world.scenery_parts.values(), lift=ROUNDING)
            assert not judge.crosses(scene, part, things[:index])


@pytest.mark.parametrize(("level", "heights"), [("any", {150, 450, 750}), (2, {450}), ("top", {750})])
def test_things_stand_wholly_on_the_boards_of_a_shelf(folder, level, heights):
    shelf = cells.entry(folder, cells.shelf(), x_mm={"uniform": [-100, 100]}, yaw_deg={"uniform": [0, 360]})
    world = parts_world({"shelf": shelf}, {"box": boxes(5, {"uniform": [40, 90]}, on="shelf", level=level)})
    scenes = sample(world, 0, range(12))
    assert_nothing_crosses(world, scenes)
    corners = np.array([corners_in(world, scenes[row], "shelf", slot) for row in range(12) for slot in world.slots])
    assert set(corners[..., 2].min(axis=1).round(2)) == heights
    assert (corners[..., :2] >= 0).all()
    assert (corners[..., :2] <= [300, 600]).all()
    assert np.ptp(corners[..., 1]) > 550
    np.testing.assert_array_equal(sample(world, 0, [7]).world_from_part[0], scenes.world_from_part[7])


def test_a_thing_that_may_overhang_keeps_only_its_middle_on_the_surface(folder):
    plate = cells.entry(folder, cells.block((0, 200), (0, 200), (0, 30)))
    world = parts_world({"plate": plate}, {"box": boxes(1, 80, on="plate", overhang=True)})
    scenes = sample(world, 0, range(200))
    corners = np.array([corners_in(world, scenes[row], "plate", world.slots[0]) for row in range(200)])
    middles = corners.mean(axis=1)[:, :2]
    assert 0 <= middles.min() < 5
    assert 195 < middles.max() <= 200
    assert set(corners[..., 2].min(axis=1).round(2)) == {30}


@pytest.mark.parametrize("pose", [{}, {"pitch_deg": 12, "z_mm": 100}])
def test_things_lie_inside_a_tray_even_if_it_slopes(folder, pose):
    world = parts_world({"tray": cells.entry(folder, cells.tray(), **pose)}, {"box": boxes(4, 50, on="tray")})
    scenes = sample(world, 0, range(10))
    assert_nothing_crosses(world, scenes)
    for row, slot in itertools.product(range(10), world.slots):
        corners = corners_in(world, scenes[row], "tray", slot)
        assert set(corners[:, 2].round(2)) == {4, 54}
        assert (np.abs(corners[:, :2]) <= [146, 116]).all()


def test_a_thing_spans_rollers_unless_it_would_fall_between_them(folder):
    cell = {"conveyor": cells.entry(folder, cells.conveyor())}
    world = parts_world(cell, {"box": boxes(3, 100, on="conveyor")})
    scenes = sample(world, 0, range(6))
    assert_nothing_crosses(world, scenes)
    for row, slot in itertools.product(range(6), world.slots):
        assert corners_in(world, scenes[row], "conveyor", slot)[:, 2].min() == pytest.approx(200, abs=0.01)
    with pytest.raises(InputError, match="box is not wholly on a flat surface of conveyor"):
        run_pilot(parts_world(cell, {"box": boxes(1, 25, on="conveyor")}))


def test_things_on_the_floor_lie_under_a_shelf_and_never_inside_a_solid(folder):
    cell = {
        "shelf": cells.entry(folder, cells.shelf(), y_mm=-300),
        "cabinet": {"shape": "box", "size_mm": [300, 600, 500], "x_mm": -150},
    }
    world = parts_world(cell, {"box": boxes(6, 40, radius_m=0.35)})
    scenes = sample(world, 0, range(10))
    assert_nothing_crosses(world, scenes)
    x, y = scenes.world_from_part[:, 0, :6, :2, 3].reshape(-1, 2).T
    assert not ((x < 0) & (x > -0.3) & (np.abs(y) < 0.3)).any()
    assert ((x > 0.03) & (x < 0.27) & (np.abs(y) < 0.27)).mean() > 0.4


@pytest.mark.parametrize("footprint", ["box", "hull"])
def test_with_hulls_round_things_stand_within_each_others_boxes(footprint):
    cans = {"shape": "cylinder", "count": 8, "size_mm": 60, "place": {"radius_m": 0.13, "footprint": footprint}}
    world = parts_world({}, {"can": cans})
    scenes = sample(world, 0, range(30))
    square = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * 0.03
    overlapping_boxes = 0
    for poses in scenes.world_from_part[:, 0, :8]:
        for a, b in itertools.combinations(poses, 2):
            assert np.linalg.norm(a[:2, 3] - b[:2, 3]) > 0.0598
            first, second = (shapely.Polygon(square @ pose[:2, :2].T + pose[:2, 3]) for pose in (a, b))
            overlapping_boxes += first.intersects(second)
    assert overlapping_boxes > 30 if footprint == "hull" else overlapping_boxes == 0


def test_a_share_of_the_meshes_stands_as_it_was_modelled(folder):
    post = cells.entry(folder, cells.block((0, 20), (0, 30), (0, 100)), place={"radius_m": 0.1})
    scenes = sample(parts_world({}, {"post": post | {"upright_share": 0.5}}), 0, range(200))
    assert 0.42 < (scenes.world_from_part[:, 0, 0, 2, 2] > 0.999).mean() < 0.62


def test_a_rod_is_not_balanced_on_its_end(folder):
    rod = cells.entry(folder, cells.block((0, 4), (0, 4), (0, 200)), place={"radius_m": 0.1})
    scenes = sample(parts_world({}, {"rod": rod | {"upright_share": 1}}), 0, range(50))
    assert np.abs(scenes.world_from_part[:, 0, 0, 2, 2]).max() < 0.01


def test_the_targets_range_holds_for_small_and_large_objects(folder):
    files = [cells.entry(folder, cells.block((0, side), (0, side), (0, side)))["shape"] for side in (30, 120)]
    thing = {"shape": files, "unit": "mm", "place": {"x_mm": {"uniform": [100, 110], "times": "object_size"}}}
    overrides = {"objects": {"block": None, "cube": thing}, "scene.robot.model": "none", "camera.keep": None}
    world = world_of("coarse", overrides)
    assert world.target_ranges["x"] == pytest.approx([0.03 * 3**0.5, 0.132 * 3**0.5])


def test_the_arm_is_refused_only_where_it_is_within_a_centimetre_of_a_long_conveyor(folder):
    world = world_of("coarse", {"scene.cell.conveyor": cells.entry(folder, cells.conveyor(), x_mm=400)} | ANY_CAMERA)
    part = world.scenery_parts["conveyor"]
    scenes = sample(world, 0, [0])[np.zeros(250, int)]
    limits = [[-1, 0, -0.5, -3, -2, -3], [1, 1.2, 1, 3, 2, 3]]
    world_from_link = world.world_from_link(np.random.default_rng(0).uniform(*limits, (250, 6)))
    scenes.world_from_part[:, 0, : len(world.links)] = world_from_link[:, world.links]
    is_refused = find_link_in_part(world, scenes, part, np.arange(250), world_from_link) != NO_CONTACT
    judge = cells.Judge(world)
    distances = np.array([judge.distance(scenes[row], part, range(len(world.links))) for row in range(250)])
    assert 50 < is_refused.sum() < 200
    assert distances[~is_refused].min() > 0
    assert distances[is_refused].max() < 0.01


def test_the_tool_reaches_down_into_a_raised_bin(folder):
    overrides = {
        "scene.cell.tote": cells.entry(folder, cells.tray(height=150), x_mm=380, z_mm=80),
        "objects.block.place.on": "tote",
        "robot.tool_down.height_mm": 60,
    }
    world = world_of("fine", overrides | ANY_CAMERA)
    scenes = sample(world, 0, range(10))
    np.testing.assert_allclose(world.world_from_link(scenes.joints[:, 0])[:, -1, 2, 3], 0.144, atol=1e-4)
    judge = cells.Judge(world)
    for scene in (scenes[row] for row in range(10)):
        assert not judge.crosses(scene, scene.part("tote"), range(len(world.links)))
        assert cells.vertices(world, scene, scene.part("block"))[:, 2].min() == pytest.approx(0.084)


def test_the_robot_may_stand_on_its_cell_but_not_in_it():
    bench = {"shape": "box", "size_mm": [1200, 800, 700], "z_mm": -700, "x_mm": 300}
    on_bench = {"scene.robot.mount": {"kind": "cell", "height_m": 0.7}, "objects.block.place.on": "bench"}
    world = world_of("coarse", {"scene.cell.bench": bench} | on_bench | ANY_CAMERA)
    scenes = sample(world, 0, range(10))
    z = scenes.world_from_part[:, 0, scenes.part("block"), 2, 3]
    assert (z > 0.7).all()
    assert world.target_ranges["x"] == pytest.approx([-0.3, 0.9])
    assert world.target_ranges["y"] == pytest.approx([-0.4, 0.4])
    with pytest.raises(InputError, match="700 mm below the floor.*kind: cell, height_m: 0.7"):
        world_of("coarse", {"scene.cell.bench": bench})
    for size_mm in ([1200, 800, 30], [1200, 800, 700], [10, 800, 60]):
        with pytest.raises(InputError, match="the robot stands in bench"):
            run_pilot(world_of("coarse", {"scene.cell.bench": {"shape": "box", "size_mm": size_mm}}))


def test_a_camera_is_neither_inside_the_cell_nor_wholly_behind_it():
    wall = {"shape": "box", "size_mm": [300, 2000, 1000], "x_mm": 400}
    world = parts_world({"wall": wall}, {"box": boxes(1, 50)})
    scenes = sample(world, 0, range(3))
    positions = np.array([[0.4, 0, 0.5], [1.0, 0, 0.5], [0.2, 0, 0.5]])
    assert is_camera_clear(world, scenes, np.arange(3), positions).tolist() == [False, False, True]


def test_a_cell_file_keeps_its_colours_has_a_mask_id_and_counts_as_an_input(folder):
    world = parts_world({"tray": cells.entry(folder, cells.tray())}, {"box": boxes(4, 50, on="tray")})
    scenes = sample(world, 0, range(5))
    assert scenes.materials.own[:, scenes.part("tray")].all()
    assert "tray" in world.mask_ids
    assert "scene.cell.tray" in world.inputs


def test_a_thing_that_the_user_moves_forgets_its_place_in_the_shipped_preset():
    cell = {"scene.cell.bench": {"shape": "box", "size_mm": [100, 100, 100]}}
    on_bench = synthgen.load_spec("coarse", cell | {"objects.block.place.on": "bench"}).objects["block"].place
    assert on_bench.anywhere
    in_hand = synthgen.load_spec("coarse", {"objects.block.place.around": "hand"})
    assert in_hand.objects["block"].place.radius_m.constant == 0
    assert Spec.model_validate(in_hand.resolved()).resolved() == in_hand.resolved()


@pytest.mark.slow
def test_the_arm_and_resting_things_keep_out_of_the_built_in_bin():
    bin_ = {"length_mm": 400, "width_mm": 300, "height_mm": 120, "style": ["tote", "pan"]}
    overrides = {"scene.bin": bin_ | {"x_mm": 420}, "objects.block.place.on": "bin", "robot.tool_down.height_mm": 80}
    world = world_of("fine", overrides | ANY_CAMERA)
    scenes = sample(world, 0, range(8))
    assert_nothing_crosses(world, scenes)
    judge = cells.Judge(world)
    for scene in (scenes[row] for row in range(8)):
        assert not judge.crosses(scene, scene.part("bin"), range(len(world.links)))
        assert judge.distance(scene, scene.part("block"), [scene.part("bin")]) < 1e-4
    with pytest.raises(InputError, match="the robot stands in bin"):
        run_pilot(world_of("coarse", {"scene.bin": bin_}))


@pytest.mark.parametrize(
    ("place", "message"),
    [
        ({"on": "shelve"}, "nothing is called 'shelve'.*shelf"),
        ({"on": "shelf", "level": 4}, r"shelf has 3 level\(s\), at 150, 450, 750 mm"),
        ({"level": 2}, "needs place.on"),
    ],
)
def test_a_place_that_the_cell_lacks_is_refused(folder, place, message):
    with pytest.raises(InputError, match=message):
        parts_world({"shelf": cells.entry(folder, cells.shelf())}, {"box": boxes(1, 50, **place)})
