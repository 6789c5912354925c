"""What the commands make of one rendered cell, read back by OpenCV, pycocotools and an HTML parser."""

import html.parser

import cv2
import numpy as np
import pytest
import trimesh
from helpers import invoke
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from pycocotools.mask import toBbox

from synthgen import Dataset
from synthgen.formats.bop import read_bop, read_models_info

HOSTILE = "<script>alert(1)</script>"
PRESET = f"""
extends: coarse
description: "{HOSTILE}"
image: {{width: 320, height: 240}}
textures: {{count: 4}}
labels: {{extras: [links, boxes, keypoints]}}
scene: {{tool: {{model: tool.urdf}}}}
objects:
  block: {{size_mm: {{x: 80, y: 50, z: 40}}}}
  nut:
    shape: nut.ply
    unit: mm
    count: {{choice: [0, 3]}}
    symmetry: [{{axis: z, order: 6}}, {{axis: x, order: 2}}]
    place: {{radius_m: 0.5}}
"""
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    trimesh.creation.annulus(15, 50, 30, sections=6).apply_translation([70, 20, 5]).export(folder / "nut.ply")
    link = f'<link name="{html.escape(HOSTILE)}"><visual><geometry><sphere radius="0.03"/></geometry></visual></link>'
    (folder / "tool.urdf").write_text(f'<robot name="t">{link}</robot>')
    (folder / "cell.yaml").write_text(PRESET)
    options = ["--n", 30, "--passes", "mask,depth", "--workers", 1]
    invoke("render", "--config", folder / "cell.yaml", *options, "--out", folder / "data")
    return folder / "data"


def draw_silhouette(model, pose, K, shape):
    """The model's silhouette by OpenCV alone, from 4x4 samples a pixel."""
    rotation_vector, _ = cv2.Rodrigues(pose[:3, :3])
    pixels = cv2.projectPoints(model.vertices / 1000, rotation_vector, pose[:3, 3], K, None)[0][:, 0]
    canvas = np.zeros((4 * shape[0], 4 * shape[1]), np.uint8)
    for triangle in np.round((pixels * 4 + 1.5) * 16).astype(np.int32)[model.faces]:
        cv2.fillConvexPoly(canvas, triangle, 255, shift=4)
    return cv2.resize(canvas, shape[::-1], interpolation=cv2.INTER_AREA) > 140


def load_models(folder):
    return {int(path.stem.removeprefix("obj_")): trimesh.load_mesh(path) for path in folder.glob("obj_*.ply")}


def box_errors(root, folder, images, shape):
    """How well each object's box in scene_gt_info.json fits its model, posed and projected. In pixels."""
    models = load_models(root / folder)
    errors = []
    for image in images:
        for instance in image.objects:
            model = models[instance.obj_id]
            x, y, width, height = instance.info["bbox_obj"]
            if min(x, y) > 0 and x + width < shape[1] - 1 and y + height < shape[0] - 1:
                rows, columns = np.nonzero(draw_silhouette(model, instance.camera_from_object, image.K, shape))
                errors.append([columns.min() - x, rows.min() - y, columns.max() - x - width, rows.max() - y - height])
    return np.array(errors)


def test_the_bop_reader_understands_real_files(data):
    root = data / "bop/lmo"
    images = list(read_bop(root, "test"))
    assert len(images) == 200
    assert read_models_info(root)[1]["diameter"] == pytest.approx(102.099)
    assert np.abs(box_errors(root, "models_eval", images[:2], (480, 640))).mean() < 1


def test_a_bop_export_reads_back_and_its_models_fit_its_masks_and_depth(dataset, tmp_path):
    invoke("export", dataset, "--format", "bop", "--out", tmp_path / "bop")
    root = tmp_path / "bop"
    info = read_models_info(root)
    images = list(read_bop(root, "train"))
    assert len(images) == 27
    assert len(list(read_bop(root, "val"))) == 3
    assert [(i["name"], len(i["symmetries_discrete"])) for i in info.values()] == [("nut", 11), ("block", 3)]
    assert info[2]["diameter"] == pytest.approx(np.linalg.norm([80, 50, 40]))
    assert np.abs(box_errors(root, "models", images, (240, 320))).mean() < 0.5
    models = load_models(root / "models")
    assert models.keys() == info.keys()
    for number, model in models.items():
        for turn in info[number]["symmetries_discrete"]:
            np.testing.assert_allclose(
                model.copy().apply_transform(np.reshape(turn, (4, 4))).bounds, model.bounds, atol=1e-3
            )
    for image, sample in zip(images, Dataset(dataset), strict=True):
        depth = cv2.imread(str(image.folder / f"depth/{image.im_id:06d}.png"), cv2.IMREAD_UNCHANGED) * image.depth_scale
        entries = [entry for name, entry in sample.label["objects"].items() if name != "robot"]
        for i, (instance, entry) in enumerate(zip(image.objects, entries, strict=True)):
            file_name = f"{image.im_id:06d}_{i:06d}.png"
            whole = cv2.imread(str(image.folder / "mask" / file_name), cv2.IMREAD_GRAYSCALE) > 0
            visible = cv2.imread(str(image.folder / "mask_visib" / file_name), cv2.IMREAD_GRAYSCALE) > 0
            expected = draw_silhouette(models[instance.obj_id], instance.camera_from_object, image.K, whole.shape)
            assert (whole != expected).sum() <= 0.1 * whole.sum() + 5
            assert instance.info["px_count_visib"] == visible.sum() == (visible & whole).sum()
            assert instance.info["visib_fract"] == pytest.approx(entry["visible"], abs=0.15)
            if visible.any():
                rows, columns = np.nonzero(visible)
                pixels = np.column_stack([columns, rows, np.ones_like(rows)])
                points = pixels @ np.linalg.inv(image.K).T * depth[visible, None]
                local = trimesh.transform_points(points[:40], np.linalg.inv(instance.camera_from_object)) * 1000
                assert trimesh.proximity.closest_point_naive(models[instance.obj_id], local)[1].max() < 0.3


def test_pycocotools_reads_the_coco_export(dataset, tmp_path):
    invoke("export", dataset, "--format", "coco", "--out", tmp_path)
    coco = COCO(tmp_path / "annotations/instances_train.json")
    data = Dataset(dataset)
    assert [category["name"] for category in coco.cats.values()] == ["robot", "block", "nut"]
    for image, sample in zip(coco.imgs.values(), data, strict=True):
        assert cv2.imread(str(tmp_path / "train" / image["file_name"])).shape == (240, 320, 3)
        (block,) = coco.loadAnns(coco.getAnnIds(image["id"], catIds=2))
        np.testing.assert_array_equal(coco.annToMask(block), sample.mask == data.manifest["mask_ids"]["block"])
        for annotation in coco.imgToAnns[image["id"]]:
            assert annotation["bbox"] == toBbox(coco.annToRLE(annotation)).tolist()
            assert annotation["area"] == coco.annToMask(annotation).sum()
            assert len(annotation["keypoints"]) == 3 * len(coco.cats[annotation["category_id"]]["keypoints"])
    perfect = [
        {"score": 1, "segmentation": coco.annToRLE(a), **{k: a[k] for k in ("image_id", "category_id")}}
        for a in coco.anns.values()
    ]
    scores = COCOeval(coco, coco.loadRes(perfect), "segm")
    scores.evaluate()
    scores.accumulate()
    scores.summarize()
    assert scores.stats[0] == pytest.approx(1)


def test_an_export_that_cannot_be_right_is_refused_and_leaves_nothing(dataset, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    assert "not an empty folder" in invoke("export", dataset, "--format", "coco", "--out", tmp_path, status=2)
    trimesh.creation.box((50, 50, 50)).export(tmp_path / "nut.ply")
    assert "not the one" in invoke(
        "export", dataset, "--format", "bop", "--out", tmp_path / "bop", "--meshes", tmp_path, status=2
    )
    assert sorted(path.name for path in tmp_path.iterdir()) == ["notes.txt", "nut.ply"]


def test_the_report_is_self_contained_and_keeps_users_names_as_text(dataset, tmp_path):
    invoke("inspect", dataset, "--out", tmp_path / "report.html")
    tags = []
    words = []
    parser = html.parser.HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = words.append
    parser.feed((tmp_path / "report.html").read_text())
    text = " ".join(words)
    assert "script" not in {tag for tag, _ in tags}
    assert f"robot/{HOSTILE}" in text
    sources = [attributes["src"] for _, attributes in tags if "src" in attributes]
    assert len(sources) == 24 * 4
    assert all(source.startswith("data:image/jpeg") for source in sources)
    for expected in ("joint_3 (deg)", "key elevation (deg)", "focal length (px)", "block is out of frame"):
        assert expected in text
