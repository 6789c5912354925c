"""Scenes without a robot, whose classes are the files of a folder."""

import json
import pickle
import warnings
from collections import Counter

import numpy as np
import pytest
import trimesh
from helpers import invoke

from synthgen.errors import InputError
from synthgen.sampling.build import build_world
from synthgen.sampling.labels import labels
from synthgen.sampling.sampler import batch_size, run_pilot, sample
from synthgen.spec.from_options import spec_from_options

QUICK = ["textures.count=4", "backgrounds.painted=0", "distractors=null"]
MANY = 100


def write_box(path, size_mm, offset_mm=(0, 0, 0)):
    path.parent.mkdir(parents=True, exist_ok=True)
    trimesh.creation.box(size_mm).apply_translation(offset_mm).export(path)
    return path


def world_for(*objects, sets=(), unit="mm"):
    return build_world(spec_from_options(task="objects", objects=objects, unit=unit, sets=[*QUICK, *sets]))


def labels_for(world, indices, seed=0):
    return [views[0] for views in labels(world, sample(world, seed, indices))]


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    """A folder of boxes, each as many millimetres long as its name says."""
    folder = tmp_path_factory.mktemp("many")
    for length in range(40, 40 + MANY):
        write_box(folder / f"box{length}.stl", (length, 30, 20))
    return folder


def test_copies_are_named_by_their_files_stems_and_keep_their_files_frames(tmp_path):
    write_box(tmp_path / "M6 nut (v1.2).stl", (40, 30, 20), offset_mm=(500, 0, 0))
    write_box(tmp_path / "deeper/plate.obj", (60, 50, 5))
    (tmp_path / "notes.txt").write_text("Not a mesh.")
    world = world_for(tmp_path, sets=["objects.parts.count=4"])

    assert not [name for name in world.mask_ids if name.startswith("robot")]
    for label in labels_for(world, range(5)):
        objects = label["objects"]
        assert objects.keys() == {"M6 nut (v1.2)", "M6 nut (v1.2)_2", "plate", "plate_2"}
        assert objects["plate_2"]["class"] == "plate"
        assert objects["plate_2"]["size"] == pytest.approx([0.06, 0.05, 0.005])
        assert objects["M6 nut (v1.2)"]["centre"] == pytest.approx([0.5, 0, 0])
        for entry in objects.values():  # The base is the support, on which each rests.
            corners = trimesh.bounds.corners(np.outer([-0.5, 0.5], entry["size"]) + entry["centre"])
            assert trimesh.transform_points(corners, entry["base_from_object"])[:, 2].min() == pytest.approx(
                0, abs=1e-6
            )


def test_a_stem_keeps_its_name_where_a_copy_or_the_table_would_have_it(tmp_path):
    files = [write_box(tmp_path / f"{stem}.stl", (40, 30, 20)) for stem in ("gear", "gear_2", "table")]
    world = world_for(*files, sets=["objects.parts.count=6"])
    (label,) = labels_for(world, [0])
    classes = {name: entry["class"] for name, entry in label["objects"].items()}
    assert classes == {
        "gear": "gear",
        "gear_3": "gear",
        "gear_2": "gear_2",
        "gear_2_2": "gear_2",
        "table": "table",
        "table_2": "table",
    }
    assert world.mask_ids["scene/table"] != world.mask_ids["table"]


def test_a_link_gives_its_own_name_to_the_mesh_that_it_leads_to(tmp_path):
    (tmp_path / "chosen").mkdir()
    (tmp_path / "chosen/mug.stl").symlink_to(write_box(tmp_path / "library/model.stl", (40, 30, 20)))
    assert world_for(tmp_path / "chosen").part_names.classes.keys() == {"mug"}


def test_bops_models_are_in_millimetres_whatever_the_unit_of_the_other_files(tmp_path):
    write_box(tmp_path / "bop/obj_000005.ply", (40, 30, 20))
    (tmp_path / "bop/models_info.json").write_text(json.dumps({"5": {"diameter": 53.85}}))
    in_metres = write_box(tmp_path / "own.stl", (0.05, 0.03, 0.02))
    (label,) = labels_for(world_for(tmp_path / "bop", in_metres, unit=None), [0])
    assert label["objects"]["obj_000005"]["size"] == pytest.approx([0.04, 0.03, 0.02])
    assert label["objects"]["own"]["size"] == pytest.approx([0.05, 0.03, 0.02])


@pytest.mark.parametrize("length_mm", [8, 900])
def test_the_scene_follows_the_size_of_its_objects(length_mm, tmp_path):
    world = world_for(write_box(tmp_path / "part.stl", length_mm * np.array([1, 0.5, 0.3])))
    entries = [entry for label in labels_for(world, range(30)) for entry in label["objects"].values()]
    widths = [entry["box"][2] - entry["box"][0] for entry in entries]
    assert 50 < np.median(widths) < 160
    assert np.mean([entry["visible"] > 0.5 for entry in entries]) > 0.8


@pytest.mark.slow
def test_a_large_folder_shows_every_class_and_is_never_held_whole(many):
    world = world_for(many, sets=["objects.parts.upright=true"])
    assert len(pickle.dumps(world.shapes)) < 1000 * MANY + 100_000

    seen = Counter()
    all_labels = []
    for start in range(0, MANY, batch_size(world)):
        all_labels += labels_for(world, range(start, start + batch_size(world)))
        assert len(world.shapes._loaded) < MANY / 2
    for label in all_labels:
        for entry in label["objects"].values():
            seen[entry["class"]] += 1
            assert 1000 * entry["size"][0] == pytest.approx(int(entry["class"].removeprefix("box")))
    assert len(seen) == MANY
    assert labels_for(world, [77, 3]) == [all_labels[77], all_labels[3]]


def test_a_file_of_a_large_folder_that_changes_is_noticed(many, tmp_path):
    own = write_box(tmp_path / "own.stl", (40, 30, 20))
    world = world_for(many, own)
    write_box(own, (45, 30, 20))
    shape = world.slots[0].models[-1].shapes[0]
    with pytest.raises(InputError, match="own.stl is not what it was"):
        world.shapes[shape]
    rebuilt = world_for(many, own)
    assert np.ptp(rebuilt.bounds[shape, :, 0]) == pytest.approx(0.045)
    assert rebuilt.inputs != world.inputs


def test_a_folder_of_meshes_can_be_the_distractors(tmp_path):
    part = write_box(tmp_path / "part.stl", (40, 30, 20))
    write_box(tmp_path / "junk/a/model.stl", (20, 20, 20))
    write_box(tmp_path / "junk/b/model.stl", (30, 10, 10))
    junk = f"{{shape: {tmp_path / 'junk'}, unit: mm, count: 3, place: {{radius_m: 0.15}}}}"
    world = world_for(part, sets=[f"distractors={{junk: {junk}}}"])
    scenes = sample(world, 0, range(10))
    assert len(np.unique(scenes.shape[:, scenes.part("junk_3")])) == 2
    assert {entry["class"] for label in labels_for(world, range(10)) for entry in label["objects"].values()} == {"part"}


def test_bad_folders_are_refused_before_any_rendering(tmp_path):
    def refusal(*arguments):
        return invoke("render", "--task", "objects", "--out", tmp_path / "out", *arguments, status=2)

    (tmp_path / "empty").mkdir()
    assert "holds no mesh files" in refusal("--objects", tmp_path / "empty")
    assert "no such file" in refusal("--objects", tmp_path / "absent.stl")
    first = write_box(tmp_path / "twins/gear.stl", (40, 30, 20))
    second = write_box(tmp_path / "twins/gear.obj", (40, 30, 20))
    message = refusal("--objects", tmp_path / "twins")
    assert str(first) in message and str(second) in message
    assert "needs a robot" in refusal("--set", "robot.pose=tool_down")
    assert not (tmp_path / "out").exists()
    with pytest.raises(InputError, match="--unit.*mm"):
        world_for(first, unit=None)


def test_a_folder_may_mix_millimetres_with_gltf_in_metres(tmp_path):
    write_box(tmp_path / "plate.stl", (60, 50, 5))
    write_box(tmp_path / "carton.glb", (0.12, 0.08, 0.04))
    write_box(tmp_path / "in millimetres.glb", (90, 70, 30))
    (label,) = labels_for(world_for(tmp_path), [0])
    lengths = {entry["class"]: entry["size"][0] for entry in label["objects"].values()}
    assert lengths == pytest.approx({"plate": 0.06, "carton": 0.12, "in millimetres": 0.09})


def test_square_panels_all_find_room_and_no_paper_buries_them(tmp_path):
    panel = write_box(tmp_path / "panel.stl", (600, 600, 0.5))
    sets = [*QUICK[:2], "distractors={clutter: null, tools: null, cables: null}"]
    world = build_world(spec_from_options(task="objects", objects=panel, unit="mm", sets=sets))
    with warnings.catch_warnings(action="error"):
        run_pilot(world)

    scenes = sample(world, 0, range(20))
    is_paper = np.array([part.group == "paper" for part in world.parts]) & (scenes.shape >= 0)
    tops = scenes.world_from_part[:, 0, :, 2, 3] + scenes.scale[..., 2] / 2
    assert 0 < tops[is_paper].max() < 0.5e-3


def test_small_parts_still_lie_on_a_table_that_a_real_camera_could_look_at(tmp_path):
    world = world_for(write_box(tmp_path / "pin.stl", (8, 2, 2)))
    scenes = sample(world, 0, range(10))
    assert scenes.scale[:, -1, :2].min() >= 0.5
