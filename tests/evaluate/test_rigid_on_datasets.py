"""`synthgen evaluate` on one of our datasets of rigid objects, and on its BOP export."""

import numpy as np
import pytest
import trimesh
from helpers import ROOT, invoke
from scripted_method import answer, registered

import synthgen
from synthgen.errors import InputError
from synthgen.methods.estimators import RigidClass

pytestmark = pytest.mark.slow

SCALE = 2
# The files' origins are not the boxes' centres.
MESHES = {
    "bar": trimesh.creation.box(bounds=[[0, 0, 0], [0.06, 0.02, 0.01]]),
    "slab": trimesh.creation.box(bounds=[[0, 0, 0], [0.05, 0.04, 0.02]]),
}
CLASSES = tuple(
    RigidClass(name, obj_id, SCALE * mesh.scale, SCALE * mesh.vertices, np.eye(4)[None])
    for obj_id, (name, mesh) in enumerate(MESHES.items(), 1)
)


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    """Four scenes through a lens that distorts, of which two are for validation."""
    folder = tmp_path_factory.mktemp("rigid")
    (folder / "parts").mkdir()
    for name, mesh in MESHES.items():
        mesh.export(folder / f"parts/{name}.stl")
    sets = ["image={width: 96, height: 64}", "textures.count=1", "backgrounds.painted=0", "distractors=null"]
    sets += ["objects.parts.count=5", f"objects.parts.scale={SCALE}", "camera.lens.k1=-0.2", "validation_every=2"]
    spec = synthgen.spec_from_options(task="objects", objects=folder / "parts", unit="m", sets=sets)
    synthgen.render_dataset(spec, folder / "data", n=4, passes=["mask", "depth", "sensor_depth"], workers=1)
    return folder / "data"


@pytest.fixture
def scripted(tmp_path):
    with registered(tmp_path) as estimator:
        estimator.classes = CLASSES
        yield estimator


def true_answers(dataset, min_visible=0.1):
    """For each image of the validation split, its copies with each turned end for end, which is a symmetry."""
    answers = []
    for sample in synthgen.Dataset(dataset, "validation"):
        answers.append([])
        for entry in sample.label["objects"].values():
            centre = SCALE * MESHES[entry["class"]].bounds.mean(axis=0)
            half_turn = trimesh.transformations.rotation_matrix(np.pi, [0, 0, 1], centre)
            pose = np.array(sample.label["camera"]["camera_from_base"]) @ entry["base_from_object"] @ half_turn
            if entry["visible"] >= min_visible:
                answers[-1].append(answer(entry["class"], pose, confidence=0.95))
    return answers


def test_misses_and_false_detections_are_counted_by_class(dataset, scripted):
    first, second = true_answers(dataset)
    targets = [each.name for each in first + second]
    well_visible = sum(map(len, true_answers(dataset, min_visible=0.7)))
    missed = first.pop().name
    far_away = np.eye(4)
    far_away[:3, 3] = [5, 0, 1]
    scripted.answers = [first, [*second, answer("slab", far_away, confidence=0.99)]]

    evaluation = synthgen.evaluate_dataset(dataset, scripted.model)
    scores = evaluation.data
    found = len(targets) - 1
    assert (scores["split"], scores["images"], scores["targets"]) == ("validation", 2, len(targets))
    assert [scores["ar_mssd"], scores["ar_mspd"], scores["placed"]["all"]["share"]] == [found / len(targets)] * 3
    assert scores["placed"]["at_least_70"]["count"] == well_visible
    assert (scores["confident"]["right"], scores["confident"]["count"]) == (found, found + 1)
    for name, of_class in scores["classes"].items():
        assert of_class["ar_mssd"] == pytest.approx(1 - (name == missed) / targets.count(name))
        assert of_class["false_detections"] == (name == "slab")
    assert list(scores["classes"]) == ["bar", "slab"]
    assert f"not placed: {missed}" in evaluation.html()


def test_the_estimator_gets_the_lens_and_the_sensors_depth_and_no_counts(dataset, scripted, tmp_path):
    assert "with depth" in invoke("evaluate", dataset, "--model", scripted.model, "--n", 1, cwd=tmp_path)
    options = ["--split", "train", "--no-depth"]
    assert "of train, without depth" in invoke("evaluate", dataset, "--model", scripted.model, *options, cwd=tmp_path)
    with_depth, without_depth, _ = scripted.calls
    sample = synthgen.Dataset(dataset, "validation")[0]
    assert np.array_equal(with_depth["image"], sample.image)
    assert np.array_equal(with_depth["depth"], sample.sensor_depth)
    assert with_depth["distortion"][0] == -0.2
    assert with_depth["counts"] is None
    assert without_depth["depth"] is None


@pytest.mark.filterwarnings("ignore:BOP has no lens distortion")
def test_the_true_poses_are_right_in_the_bop_export_too(dataset, scripted, tmp_path):
    synthgen.export_dataset(dataset, "bop", tmp_path / "bop", bop_ids={"bar": [2], "slab": [1]})
    scripted.answers = true_answers(dataset)
    scores = synthgen.evaluate_dataset(tmp_path / "bop", scripted.model).data
    assert (scores["split"], scores["ar_mssd"], scores["ar_mspd"]) == ("val", 1, 1)


def test_an_unknown_class_counts_as_missed(dataset, scripted):
    answers = true_answers(dataset)
    scripted.classes = CLASSES[:1]
    scripted.answers = [[each for each in of_image if each.name == "bar"] for of_image in answers]
    with pytest.warns(UserWarning, match="count as missed: slab"):
        classes = synthgen.evaluate_dataset(dataset, scripted.model).data["classes"]
    assert (classes["bar"]["ar_mssd"], classes["slab"]["ar_mssd"]) == (1, 0)


def test_models_and_options_that_do_not_suit_are_refused(dataset, scripted, tmp_path):
    bar, slab = CLASSES
    for classes, options, message in [
        ([bar._replace(name="bolt")], {}, "shows bar, slab, and the model knows only bolt"),
        ([bar._replace(diameter=bar.diameter / SCALE), slab], {}, "64.03 mm across, and that of .* is 128.06 mm"),
        (CLASSES, {"results": tmp_path / "ours.csv"}, "--format bop"),
        (CLASSES, {"models": "shipped:laptop"}, "not for rigid objects"),
        (CLASSES, {"models": (), "method": "marker"}, "--method marker"),
    ]:
        scripted.classes = classes
        with pytest.raises(InputError, match=message):
            synthgen.evaluate_dataset(dataset, **{"models": scripted.model} | options)
    assert not scripted.calls


def test_a_trained_run_is_accepted_for_the_dataset_that_it_was_trained_on(rigid_run, rigid_data):
    """Its classes have the names, the sizes and the frames that the manifest records."""
    evaluation = synthgen.evaluate_dataset(rigid_data, rigid_run, n=1, device="cpu")
    copies = synthgen.Dataset(rigid_data, "validation").label(0)["objects"].values()
    assert evaluation.data["targets"] == sum(copy["visible"] >= 0.1 for copy in copies)
    assert evaluation.data["images_with_depth"] == 1
    assert "Image 000000009-00" in evaluation.html()


def test_a_built_in_ball_is_right_at_any_rotation_whatever_else_the_dataset_labels(scripted, tmp_path):
    ball = {"shape": "sphere", "size_mm": 80}
    overrides = {"objects.block": ball, "image": {"width": 96, "height": 64}, "textures.count": 1, "distractors": None}
    synthgen.render_dataset(synthgen.load_spec("coarse", overrides), tmp_path / "data", n=1, workers=1)
    label = synthgen.Dataset(tmp_path / "data").label(0)
    pose = np.array(label["camera"]["camera_from_base"]) @ label["objects"]["block"]["base_from_object"]
    vertices = trimesh.creation.icosphere(1, radius=0.04).vertices
    scripted.classes = [RigidClass("block", 1, 0.08, vertices, np.eye(4)[None])]
    scripted.answers = [[answer("block", pose @ trimesh.transformations.rotation_matrix(1.0, [1, 2, 3]))]]
    [scored] = synthgen.evaluate_dataset(tmp_path / "data", scripted.model, n=1).data["answers"]
    assert scored["mssd"] == pytest.approx(0, abs=1e-6)


def test_a_solid_of_varying_size_is_refused(scripted):
    scripted.classes = [CLASSES[0]._replace(name="block")]
    with pytest.raises(InputError, match="The size of block varies"):
        synthgen.evaluate_dataset(ROOT / "tests/fixtures/release_0_1_0/every_pass", scripted.model)
