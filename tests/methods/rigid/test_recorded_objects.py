"""Which datasets the rigid method takes, and what it learns of their objects."""

import shutil

import numpy as np
import pytest
import trimesh
from helpers import invoke

import synthgen
from synthgen import Dataset, InputError
from synthgen.files import SHIPPED_ROOT
from synthgen.methods.rigid.card import RigidCard
from synthgen.methods.rigid.recorded_objects import recorded_objects
from synthgen.methods.rigid.stored_mesh import StoredMesh
from synthgen.training.mix import refuse_disagreement
from synthgen.training.weights import load_card

pytestmark = pytest.mark.slow

TINY = {"backbone": "resnet10t", "pretrained": False, "side": 48, "overview_side": 48, "width": 8, "blocks": 1}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds `data`, with objects of each kind and no classes, and `moved`, where its one mesh file now is."""
    folder = tmp_path_factory.mktemp("assorted")
    (folder / "meshes").mkdir()
    brick = trimesh.creation.box((0.02, 0.03, 0.06))
    brick.visual.vertex_colors = (200, 30, 30, 255)
    brick.export(folder / "meshes/brick.ply")
    place = {"radius_m": 0.2}
    objects = {
        "parts": None,
        "brick": {"shape": str(folder / "meshes/brick.ply"), "scale": 2, "place": place},
        "peg": {"shape": "cylinder", "size_mm": {"x": 30, "y": 30, "z": 40}, "place": place},
        "lump": {"shape": "box", "size_mm": {"uniform": [20, 40]}, "place": place},
    }
    overrides = {
        "objects": objects,
        "distractors": None,
        "materials": None,
        "materials.brick": {"keep": 0.3, "jitter": 0.4},
        "backgrounds.painted": 0,
        "textures.count": 1,
        "validation_every": 2,
        "image": {"width": 160, "height": 120},
    }
    synthgen.render_dataset(synthgen.load_spec("objects", overrides), folder / "data", n=10, workers=1)
    shutil.move(folder / "meshes", folder / "moved")
    return folder


def objects_of(data, folder):
    with pytest.warns(UserWarning, match="lump varies in size"):
        return recorded_objects(data, folder / "moved")


def test_scaled_files_and_solids_have_their_true_sizes_and_symmetries(folder):
    brick, peg = objects_of(Dataset(folder / "data"), folder)
    assert np.ptp(brick.mesh.bounds, axis=0) == pytest.approx([0.04, 0.06, 0.12], rel=1e-5)
    assert brick.diameter == pytest.approx(0.14)
    assert peg.diameter == pytest.approx(0.05, rel=1e-3)
    assert peg.symmetry_entries["symmetries_continuous"][0]["axis"] == [0, 0, 1]


def test_colours_count_only_if_the_file_has_some_and_most_scenes_show_them(folder, rigid_data):
    data = Dataset(folder / "data")
    assert [obj.has_colors for obj in objects_of(data, folder)] == [True, False]
    data.manifest["spec"]["materials"]["brick"]["jitter"] = 0.1
    assert [obj.has_colors for obj in objects_of(data, folder)] == [False, False]
    assert not any(obj.has_colors for obj in recorded_objects(Dataset(rigid_data)))


def test_a_mesh_is_simplified_only_once(rigid_data, monkeypatch):
    first = [obj.model_dump() for obj in recorded_objects(Dataset(rigid_data))]
    monkeypatch.setattr(StoredMesh, "of", None)
    assert [obj.model_dump() for obj in recorded_objects(Dataset(rigid_data))] == first


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"scale": {"uniform": [1, 2]}}, "vary in size"), ({"shape": ["box"] * 257}, "257 classes.* 256 at most")],
)
def test_unsuitable_objects_are_refused(rigid_data, changes, message):
    data = Dataset(rigid_data)
    data.manifest["spec"]["objects"]["parts"].update(changes)
    with pytest.raises(InputError, match=message):
        recorded_objects(data)


def test_a_dataset_needs_objects_and_masks(rigid_data):
    data = Dataset(rigid_data)
    data.manifest["passes"].remove("mask")
    with pytest.raises(InputError, match="--passes mask"):
        recorded_objects(data)
    data.manifest["spec"]["objects"].clear()
    with pytest.raises(InputError, match="no rigid objects"):
        recorded_objects(data)


def test_train_takes_the_rigid_method_by_default_and_finds_moved_meshes(folder, tmp_path):
    command = ["train", folder / "data", folder / "data", "--out", tmp_path, "--images", 4, "--set", "batch_size=4"]
    command += ["--set", f"network.rigid={TINY}"]
    assert "--meshes DIR" in invoke(*command, status=2)
    with pytest.warns(UserWarning, match="lump"):
        printed = invoke(*command, "--meshes", folder / "moved")
    assert "pixels that are right" in printed
    _, card = load_card(tmp_path, RigidCard, ("rigid",))
    assert [obj.name for obj in card.objects] == ["brick", "peg"]


def test_a_method_refuses_what_is_for_another(rigid_data, reference, tmp_path):
    def refusal(*arguments):
        return invoke("train", *arguments, "--out", tmp_path, status=2)

    assert "has no robot, and --method dense needs one" in refusal(rigid_data, "--method", "dense")
    assert "has no robot" in refusal(rigid_data, "--recipe", "default")
    assert "takes no --robot" in refusal(rigid_data, "--robot", __file__)
    assert "--meshes is for --method rigid" in refusal(reference, "--meshes", tmp_path)


def test_datasets_agree_on_objects_in_any_order_but_not_on_others(rigid_run):
    _, card = load_card(rigid_run, RigidCard, ("rigid",))

    def compare_with(objects):
        other = RigidCard(recipe=card.recipe, objects=objects)
        refuse_disagreement({"first": card.shared_facts(), "second": other.shared_facts()})

    bracket, flange, bolt = card.objects
    compare_with([bolt, bracket, flange])
    with pytest.raises(InputError, match=r"objects.bolt: .* there, null here"):
        compare_with([bracket, flange])
    with pytest.raises(InputError, match=r"objects.bolt.mesh"):
        compare_with([bracket, flange, bolt.model_copy(update={"stored_mesh": flange.stored_mesh})])


def test_objects_beside_a_robot_get_the_rigid_method_by_default(tmp_path):
    sets = ["objects.parts.place.x_mm=300", "scene.table=null", "objects.parts.count=2", "distractors=null"]
    sets += ["image={width: 96, height: 64}", "textures.count=1", "backgrounds.painted=0"]
    bracket = SHIPPED_ROOT / "assets/parts/bracket.stl"
    spec = synthgen.spec_from_options(task="objects", objects=bracket, robot="irb120", sets=sets)
    synthgen.render_dataset(spec, tmp_path / "data", n=4, workers=1)
    synthgen.train(tmp_path / "data", tmp_path / "run", overrides={"network.rigid": TINY, "batch_size": 4}, images=4)
    _, card = load_card(tmp_path / "run", RigidCard, ("rigid",))
    assert [obj.name for obj in card.objects] == ["bracket"]
