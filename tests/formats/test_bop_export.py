"""The BOP export against BOP's format document, read with OpenCV, trimesh and pycocotools alone."""

import json
import shutil
from collections import Counter

import cv2
import numpy as np
import pytest
import trimesh
from PIL import Image
from pycocotools.coco import COCO
from release import FIXTURES

import synthgen
from synthgen.errors import InputError
from synthgen.evaluate.bop import recall
from synthgen.formats.bop_export.writer import export_bop

PRESET = """
extends: coarse
validation_every: 2
image: {width: 160, height: 120}
textures: {count: 4}
labels: {target: none, passes: [mask, depth]}
camera:
  lens: {k1: {choice: [0, -0.3, 0.2]}}
  radius_m: 1.0
  height_m: 0.7
  keep: {in_frame: [], visible: []}
objects:
  block: {size_mm: {x: 160, y: 100, z: 80}, bop_id: 3}
  brick: {shape: obj_000005.ply, unit: mm, count: 2, place: {radius_m: 0.5}}
  bar: {shape: bar.stl, unit: mm, symmetry: {axis: z, order: 2}, place: {radius_m: 0.5}}
"""
HALF_TURN = [-1, 0, 0, 60, 0, -1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1]  # About the brick's middle, at x = 30.
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cell(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bop")
    trimesh.creation.box([200, 120, 90]).apply_translation([30, 0, 0]).export(folder / "obj_000005.ply")
    trimesh.creation.box([240, 80, 60]).apply_translation([100, -50, 20]).export(folder / "bar.stl")
    (folder / "models_info.json").write_text(json.dumps({"5": {"symmetries_discrete": [HALF_TURN]}}))
    (folder / "cell.yaml").write_text(PRESET)
    synthgen.render_dataset(synthgen.load_spec(folder / "cell.yaml"), folder / "data", n=12, seed=1, workers=1)
    with pytest.warns(UserWarning, match="undistorted"):
        export_bop(folder / "data", folder / "bop")
    return folder


def read_json(path):
    return json.loads(path.read_text())


def read_png(path):
    assert path.read_bytes().startswith(b"\x89PNG")
    return cv2.imread(str(path), cv2.IMREAD_UNCHANGED)


def box_depths(bounds, truth, K, shape):
    """Where each pixel's ray enters a posed box, in mm, by the slab method. A miss is NaN."""
    rotation = np.reshape(truth["cam_R_m2c"], (3, 3))
    rows, columns = np.indices(shape)
    directions = np.stack([columns, rows, np.ones(shape)], axis=-1) @ np.linalg.inv(K).T @ rotation
    crossings = (bounds[:, None, None] + np.array(truth["cam_t_m2c"]) @ rotation) / directions
    enters = crossings.min(axis=0).max(axis=-1)
    return np.where((enters < crossings.max(axis=0).min(axis=-1)) & (enters > 0), enters, np.nan)


def test_models_keep_their_numbers_and_are_centred_unless_they_came_from_bop(cell):
    infos = read_json(cell / "bop/models/models_info.json")
    assert {key: info["name"] for key, info in infos.items()} == {"1": "bar", "3": "block", "5": "brick"}
    assert infos["1"]["offset"] == pytest.approx([-100, 50, -20], abs=1e-4)
    assert infos["1"]["symmetries_discrete"] == [pytest.approx(np.diag([-1, -1, 1, 1]).ravel(), abs=1e-4)]
    assert infos["5"]["offset"] == [0, 0, 0]
    assert infos["5"]["symmetries_discrete"] == [pytest.approx(HALF_TURN)]
    for folder in ("models", "models_eval"):
        for number, bounds in ((1, [[-120, -40, -30], [120, 40, 30]]), (5, [[-70, -60, -45], [130, 60, 45]])):
            model = trimesh.load_mesh(cell / f"bop/{folder}/obj_{number:06d}.ply")
            np.testing.assert_allclose(model.bounds, bounds, atol=1e-3)
    even = trimesh.load_mesh(cell / "bop/models_eval/obj_000001.ply")
    assert even.edges_unique_length.max() < 0.05 * infos["1"]["diameter"]
    assert even.volume == pytest.approx(240 * 80 * 60, rel=0.02)


def test_poses_masks_and_depth_agree_exactly_with_or_without_distortion(cell):
    checked = Counter()
    for split, name in (("train", "train"), ("validation", "val")):
        scene = cell / "bop" / name / "000000"
        coco = COCO(scene / "scene_gt_coco.json")
        cameras = read_json(scene / "scene_camera.json")
        truths = read_json(scene / "scene_gt.json")
        infos = read_json(scene / "scene_gt_info.json")
        for im_id, sample in enumerate(synthgen.Dataset(cell / "data", split)):
            camera = cameras[str(im_id)]
            K = np.reshape(camera["cam_K"], (3, 3))
            lens = np.array(sample.label["camera"].get("distortion", [0.0] * 5))
            wanted = cv2.undistort(sample.image, np.array(sample.label["camera"]["K"]), lens, None, K)
            difference = read_png(scene / f"rgb/{im_id:06d}.png")[..., ::-1] - wanted.astype(int)
            assert np.abs(difference).mean() <= (4 if lens.any() else 0)
            depth = read_png(scene / f"depth/{im_id:06d}.png") * camera["depth_scale"]
            annotations = iter(coco.imgToAnns[im_id])
            for gt_id, truth in enumerate(truths[str(im_id)]):
                info = infos[str(im_id)][gt_id]
                bounds = trimesh.load_mesh(cell / f"bop/models/obj_{truth['obj_id']:06d}.ply").bounds
                expected = box_depths(bounds, truth, K, depth.shape)
                whole = read_png(scene / f"mask/{im_id:06d}_{gt_id:06d}.png") > 0
                visible = read_png(scene / f"mask_visib/{im_id:06d}_{gt_id:06d}.png") > 0
                assert (whole != np.isfinite(expected)).sum() <= 1
                assert (np.abs(depth - expected)[visible] > 0.5).sum() <= 1
                assert info["px_count_valid"] == (whole & (depth > 0)).sum()
                # The toolkit takes a pixel as visible unless the depth image is 15 mm nearer.
                assert (visible != (expected - depth < 15)).sum() <= 0.05 * whole.sum() + 2
                if visible.any():
                    annotation = next(annotations)
                    assert annotation["category_id"] == truth["obj_id"]
                    np.testing.assert_array_equal(coco.annToMask(annotation), visible)
                    checked[np.sign(lens[0])] += visible.sum()
    assert min(checked[sign] for sign in (-1, 0, 1)) > 300


def test_the_targets_are_the_instances_that_show_and_true_poses_score_fully(cell, tmp_path):
    scene = cell / "bop/val/000000"
    rows = []
    wanted = Counter()
    for im_id, truths in read_json(scene / "scene_gt.json").items():
        for truth, info in zip(truths, read_json(scene / "scene_gt_info.json")[im_id], strict=True):
            if info["visib_fract"] >= 0.1:
                wanted[0, int(im_id), truth["obj_id"]] += 1
                pose = [" ".join(map(str, truth[key])) for key in ("cam_R_m2c", "cam_t_m2c")]
                rows.append(f"0,{im_id},{truth['obj_id']},1,{pose[0]},{pose[1]},-1")
    for name in ("val", "test"):
        targets = read_json(cell / f"bop/{name}_targets_bop19.json")
        assert {(t["scene_id"], t["im_id"], t["obj_id"]): t["inst_count"] for t in targets} == wanted
        assert read_json(cell / f"bop/{name}_targets_bop24.json") == [{"scene_id": 0, "im_id": i} for i in range(6)]
    (tmp_path / "results.csv").write_text("\n".join(rows))
    scores = recall.score_results(tmp_path / "results.csv", cell / "bop")
    assert [scores[key] for key in recall.MEASURES] == [1, 1, 1, 1]
    assert scores["targets"] == len(rows)


@pytest.mark.filterwarnings("ignore:BOP has no lens")
def test_clashing_numbers_are_refused_before_any_writing_and_can_be_changed(cell, tmp_path):
    with pytest.raises(InputError, match="brick and objects.bar differ.*object 5"):
        export_bop(cell / "data", tmp_path / "new/bop", bop_ids={"bar": [5]})
    assert not any(tmp_path.iterdir())
    export_bop(cell / "data", tmp_path, bop_ids={"bar": [5], "brick": [9]})
    infos = read_json(tmp_path / "models/models_info.json")
    assert {key: info["name"] for key, info in infos.items()} == {"3": "block", "5": "bar", "9": "brick"}
    assert infos["9"]["symmetries_discrete"] == [pytest.approx(HALF_TURN)]


@pytest.mark.filterwarnings("ignore:BOP has no lens")
def test_a_bop_datasets_own_evaluation_model_is_kept(cell, tmp_path):
    shutil.copytree(cell, tmp_path / "models", ignore=shutil.ignore_patterns("data", "bop"))
    (tmp_path / "models_eval").mkdir()
    published = trimesh.load_mesh(cell / "obj_000005.ply").subdivide().export(tmp_path / "models_eval/obj_000005.ply")
    export_bop(cell / "data", tmp_path / "bop", meshes=tmp_path / "models")
    assert (tmp_path / "bop/models_eval/obj_000005.ply").read_bytes() == published


def test_a_dataset_of_the_first_release_exports(tmp_path):
    with pytest.warns(UserWarning, match="6 of 12 images"):
        assert export_bop(FIXTURES / "own_files", tmp_path, FIXTURES / "cell", partial=True) == 6
    (info,) = read_json(tmp_path / "models/models_info.json").values()
    assert [info[f"min_{axis}"] for axis in "xyz"] == pytest.approx([-info[f"size_{axis}"] / 2 for axis in "xyz"])


def test_a_textured_model_keeps_its_texture(tmp_path):
    texture = np.random.default_rng(0).integers(0, 256, (8, 8, 3), np.uint8)
    box = trimesh.creation.box([0.2, 0.1, 0.1])
    uv = box.vertices[:, :2] * [4, 8] + 0.5
    material = trimesh.visual.material.PBRMaterial(baseColorTexture=Image.fromarray(texture))
    box.visual = trimesh.visual.TextureVisuals(uv, material)
    box.export(tmp_path / "carton.glb")
    carton = {"shape": str(tmp_path / "carton.glb"), "size_mm": None, "scale": {"choice": [1, 0.5]}}
    keys = {"objects.block": carton, "image": {"width": 32, "height": 32}, "textures.count": 4}
    synthgen.render_dataset(synthgen.load_spec("coarse", keys), tmp_path / "data", n=6, passes="mask", workers=1)
    export_bop(tmp_path / "data", tmp_path / "bop")

    models = sorted((tmp_path / "bop/models").glob("*.ply"))
    assert len(models) == 2
    for path in models:
        assert "comment TextureFile obj_000001.png\n" in path.read_text()
        assert "property float texture_u\nproperty float texture_v\n" in path.read_text()
        assert "TextureFile" not in (tmp_path / "bop/models_eval" / path.name).read_text()
        model = trimesh.load(path, process=False)
        assert np.array_equal(model.visual.material.image, texture)
        assert model.visual.uv == pytest.approx(0.8 * model.vertices[:, :2] / model.extents[:2] + 0.5, abs=1e-5)
