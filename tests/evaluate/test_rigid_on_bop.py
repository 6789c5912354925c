"""`synthgen evaluate` on a folder in BOP's format."""

import csv
import json
import shutil

import numpy as np
import pytest
import trimesh
from helpers import ROOT, invoke
from PIL import Image
from scipy.spatial.transform import Rotation
from scripted_method import answer, registered

import synthgen
from synthgen.errors import InputError
from synthgen.methods.estimators import RigidClass

BLOCK_DATASET = ROOT / "tests/fixtures/release_0_1_0/every_pass"
SCENE = "test_primesense/000003"
K = [100, 0, 32, 0, 100, 24, 0, 0, 1]
CORNERS = trimesh.creation.box([0.060, 0.048, 0.064]).vertices  # Its diagonal is 100 mm.
BOX = RigidClass("box", 5, 0.1, CORNERS, np.eye(4)[None])
CRATE = RigidClass("crate", 8, 0.2, 2 * CORNERS, np.eye(4)[None])
# For each image: the `obj_id`, the x in millimetres and the visible share of each copy.
COPIES = {7: [(5, -200, 0.95), (5, 0, 0.05), (5, 200, 0.5), (8, 600, 0.8)], 9: [(5, 0, 0.75)], 11: [(5, 0, 1)]}
TARGETS = [(7, 5, 2), (7, 8, 1), (9, 5, 1)]  # `im_id`, `obj_id` and `inst_count`. Image 11 is not asked for.
TILT = Rotation.from_euler("xyz", [20, 30, 40], degrees=True).as_matrix()


def pose_at(x_mm):
    pose = np.eye(4)
    pose[:3, :3] = TILT
    pose[:3, 3] = [x_mm / 1000, 0, 1]
    return pose


def edit_json(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


@pytest.fixture
def bop(tmp_path):
    """A dataset whose images each have their `im_id` as their grey level."""
    root = tmp_path / "bop"
    for folder in (f"{SCENE}/rgb", "models"):
        (root / folder).mkdir(parents=True)
    for each in (BOX, CRATE):
        trimesh.PointCloud(1000 * each.vertices).convex_hull.export(root / f"models/obj_{each.obj_id:06d}.ply")
    truths = {}
    infos = {}
    for im_id, copies in COPIES.items():
        Image.new("RGB", (64, 48), (im_id,) * 3).save(root / SCENE / f"rgb/{im_id:06d}.png")
        rotation = TILT.ravel().tolist()
        truths[im_id] = [
            {"obj_id": obj_id, "cam_R_m2c": rotation, "cam_t_m2c": [x, 0, 1000]} for obj_id, x, _ in copies
        ]
        infos[im_id] = [{"visib_fract": visible} for _, _, visible in copies]
    targets = [{"scene_id": 3, "im_id": im_id, "obj_id": obj_id, "inst_count": n} for im_id, obj_id, n in TARGETS]
    files = {
        "models/models_info.json": {5: {"diameter": 100}, 8: {"diameter": 200}},
        "test_targets_bop19.json": targets,
        f"{SCENE}/scene_gt.json": truths,
        f"{SCENE}/scene_gt_info.json": infos,
        f"{SCENE}/scene_camera.json": {im_id: {"cam_K": K, "depth_scale": 0.1} for im_id in COPIES},
    }
    for name, content in files.items():
        (root / name).write_text(json.dumps(content))
    return root


@pytest.fixture
def scripted(tmp_path):
    """It is right for two of the four targets, 22 mm off for the third, and nowhere near the last."""
    with registered(tmp_path) as estimator:
        estimator.classes = (BOX, CRATE)
        first_image = [
            answer("box", pose_at(-197), score=0.9, confidence=0.99),
            answer("crate", pose_at(600), score=0.8, confidence=0.95),
            answer("box", pose_at(222), score=0.7, confidence=0.92),
        ]
        estimator.answers = [first_image, [answer("box", pose_at(-900), score=0.1, confidence=0.9)]]
        yield estimator


def test_the_scores_are_those_that_score_gives_for_the_results(bop, scripted, tmp_path):
    options = ["--model", scripted.model, "--results", "ours.csv", "--json", "scores.json"]
    printed = invoke("evaluate", bop, *options, cwd=tmp_path)
    scores = json.loads((tmp_path / "scores.json").read_text())
    assert scores["ar_mssd"] == pytest.approx((1 + 1 + 0.6 + 0) / 4)  # 22 mm meets six of the ten thresholds.
    from_file = synthgen.score_poses(tmp_path / "ours.csv", bop)
    assert from_file.data.items() <= scores.items()
    assert from_file.text in printed

    with (tmp_path / "ours.csv").open() as file:
        first, *others = csv.DictReader(file)
    assert [first[key] for key in ("scene_id", "im_id", "obj_id", "score")] == ["3", "7", "5", "0.9"]
    np.testing.assert_allclose(np.array(first["R"].split(), float), TILT.ravel())
    np.testing.assert_allclose(np.array(first["t"].split(), float), [-197, 0, 1000])
    assert [row["time"] for row in others[:2]] == [first["time"]] * 2


def test_each_answer_is_judged_with_its_confidence(bop, scripted):
    evaluation = synthgen.evaluate_dataset(bop, scripted.model)
    scores = evaluation.data
    assert [each["mssd"] for each in scores["answers"]] == pytest.approx([0.03, 0, 0.22, None], abs=1e-6)
    assert [each["true_visible"] for each in scores["answers"]] == [0.95, 0.8, 0.5, None]
    assert (scores["confident"]["right"], scores["confident"]["count"], scores["false_detections"]) == (2, 3, 1)
    assert (scores["placed"]["at_least_70"]["right"], scores["placed"]["at_least_70"]["count"]) == (2, 3)
    assert scores["placed"]["all"]["count"] == 4
    page = evaluation.html()
    assert "Image 3/9: 0 of 1 placed; not placed: box; false: box" in page
    assert str(bop.parent) not in page


def test_the_estimator_is_handed_the_targets_images_and_counts_alone(bop, scripted):
    synthgen.evaluate_dataset(bop, scripted.model)
    assert [call["image"][0, 0, 0] for call in scripted.calls] == [7, 9]
    assert [call["counts"] for call in scripted.calls] == [{"box": 2, "crate": 1}, {"box": 1}]
    assert all(call["K"].ravel().tolist() == K and call["depth"] is None for call in scripted.calls)


def test_without_a_targets_file_every_annotated_image_is_estimated(bop, scripted):
    (bop / "test_targets_bop19.json").unlink()
    assert synthgen.evaluate_dataset(bop, scripted.model).data["targets"] == 5
    assert [call["counts"] for call in scripted.calls] == [{"box": 2, "crate": 1}, {"box": 1}, {"box": 1}]


def test_n_scores_only_the_first_images(bop, scripted):
    scores = synthgen.evaluate_dataset(bop, scripted.model, split="test", n=1).data
    assert (scores["images"], scores["targets"], scores["missing"]) == (1, 3, 0)


@pytest.mark.parametrize("no_depth", [False, True])
def test_grey_images_and_scaled_depth_are_read(bop, scripted, no_depth):
    shutil.rmtree(bop / SCENE / "rgb")
    for folder in ("gray", "depth"):
        (bop / SCENE / folder).mkdir()
    for im_id, suffix in ((7, "tif"), (9, "jpg")):
        Image.new("L", (64, 48), 120).save(bop / SCENE / f"gray/{im_id:06d}.{suffix}")
        Image.fromarray(np.full((48, 64), 9500, np.uint16)).save(bop / SCENE / f"depth/{im_id:06d}.png")
    text = synthgen.evaluate_dataset(bop, scripted.model, no_depth=no_depth).text
    assert ("without depth" if no_depth else "with depth") in text
    assert len(scripted.calls) == 2
    for call in scripted.calls:
        assert np.array_equal(call["image"], np.full((48, 64, 3), 120))
        assert call["depth"] is None if no_depth else np.allclose(call["depth"], 0.95)


def test_a_split_without_true_poses_is_only_estimated(bop, scripted, tmp_path):
    (bop / SCENE / "scene_gt.json").unlink()
    with pytest.raises(InputError, match="no true poses.*--results"):
        synthgen.evaluate_dataset(bop, scripted.model)
    printed = invoke("evaluate", bop, "--model", scripted.model, "--results", "ours.csv", cwd=tmp_path)
    assert "nothing is scored" in printed
    assert len((tmp_path / "ours.csv").read_text().splitlines()) == 1 + 4
    assert "Image 3/7: 3 found" in (tmp_path / "evaluation.html").read_text()


def test_objects_that_the_model_does_not_know_count_as_missed(bop, scripted):
    scripted.classes = (CRATE,)
    scripted.answers = [[answer("crate", pose_at(600))]]
    with pytest.warns(UserWarning, match="count as missed: 5"):
        scores = synthgen.evaluate_dataset(bop, scripted.model).data
    assert (scores["ar_mssd"], scores["missing"]) == (0.25, 3)
    assert [call["counts"] for call in scripted.calls] == [{"crate": 1}]


@pytest.mark.parametrize(
    ("box", "message"),
    [
        (BOX._replace(obj_id=1), r"asks for the objects 5, 8, and the model knows only 1 \(box\)"),
        (BOX._replace(diameter=100, vertices=1000 * CORNERS), "100,000 mm across.* 100 mm.*--unit"),
        (BOX._replace(vertices=CORNERS + [0, 0, 0.032]), "differ by 32 mm.*origins"),
    ],
)
@pytest.mark.filterwarnings("ignore:The model was not trained")
def test_a_model_of_other_objects_is_refused_before_it_runs(bop, scripted, box, message):
    scripted.classes = (box,)
    with pytest.raises(InputError, match=message):
        synthgen.evaluate_dataset(bop, scripted.model)
    assert not scripted.calls


@pytest.mark.parametrize("knows_the_exported_mesh", [False, True])
def test_an_export_may_have_centred_and_renumbered_a_model(bop, scripted, knows_the_exported_mesh):
    def describe_as_export(infos):
        infos["5"] |= {"name": "box", "offset": [0, 0, -32]}
        infos["8"] |= {"name": "crate"}

    edit_json(bop / "models/models_info.json", describe_as_export)
    lift = np.array([0, 0, 0 if knows_the_exported_mesh else 0.032])
    scripted.classes = (BOX._replace(obj_id=8, vertices=CORNERS + lift), CRATE._replace(obj_id=5))
    camera_from_object = pose_at(0)
    camera_from_object[:3, 3] -= TILT @ lift  # The same corners in the same places.
    scripted.answers = [[], [answer("box", camera_from_object)]]
    scores = synthgen.evaluate_dataset(bop, scripted.model).data
    assert scores["answers"][0]["mssd"] < 1e-6
    assert scores["ar_mssd"] == 0.25


def test_results_replace_only_earlier_results(bop, scripted, tmp_path):
    notes = tmp_path / "notes.csv"
    notes.write_text("part,price\n")
    (tmp_path / "link.csv").symlink_to(bop / "test_targets_bop19.json")
    for results in (notes, tmp_path / "link.csv", bop / "test_targets_bop19.json", notes / "below.csv"):
        with pytest.raises(InputError, match="overwritten|must end in .csv|not a folder"):
            synthgen.evaluate_dataset(bop, scripted.model, results=results)
    assert not scripted.calls
    assert notes.read_text() == "part,price\n"
    for rows in (4, 0):  # The script's answers are used up by the first run.
        synthgen.evaluate_dataset(bop, scripted.model, results=tmp_path / "ours.csv")
        assert len((tmp_path / "ours.csv").read_text().splitlines()) == 1 + rows


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda scene: (scene / "rgb/000009.png").unlink(), "no PNG, JPEG or TIFF file of image 9"),
        (lambda scene: edit_json(scene / "scene_camera.json", lambda cameras: cameras.pop("9")), "BOP's form"),
        (lambda scene: edit_json(scene / "scene_gt.json", lambda truths: truths.pop("9")), "lacks.*im_id=9"),
    ],
)
def test_a_damaged_dataset_is_refused_before_the_work(bop, scripted, damage, message):
    damage(bop / SCENE)
    with pytest.raises(InputError, match=message):
        synthgen.evaluate_dataset(bop, scripted.model)
    assert not scripted.calls


def test_wrong_combinations_are_refused(bop, scripted):
    model = scripted.model
    for dataset, models, options, message in [
        (bop, (), {}, "No network is shipped"),
        (bop, "shipped:fine", {}, "shipped:fine is not for rigid objects"),
        (bop, [model, model], {}, "Give one --model"),
        (bop, model, {"method": "dense"}, "not for dense"),
        (bop, model, {"coarse_only": True, "intrinsics": (1, 1, 0, 0)}, r"\(--coarse-only, --intrinsics\)"),
        (bop, model, {"split": "val"}, "Valid: test_primesense"),
        (bop / "test_primesense", model, {}, "top folder of a BOP dataset"),
        (bop / "models", (), {"method": "scripted"}, "--method scripted is for rigid objects"),
        (BLOCK_DATASET, model, {}, "shows block, and the model knows only"),
        (BLOCK_DATASET, (), {"no_depth": True}, "are for rigid objects"),
    ]:
        with pytest.raises(InputError, match=message):
            synthgen.evaluate_dataset(dataset, models, **options)
