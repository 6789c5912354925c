"""Exports and reports of a dataset without a robot, whose files are classes."""

import csv
import json
import shutil

import numpy as np
import pyarrow.parquet
import pytest
import supervision
import trimesh
import yaml
from helpers import invoke
from pycocotools import mask as rle
from pycocotools.coco import COCO
from scipy import ndimage

import synthgen
from synthgen.formats.regions import MaskRegions

pytestmark = pytest.mark.slow

WIDTH, HEIGHT = 160, 120
ODD_STEMS = ["007", "no", "2024-01-05", "1e3", "a: b #c", "<b>größe"]
OFFSET_MM = np.array([100.0, -40, 7])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Enough classes for 16-bit masks, and for meshes that are loaded on demand. The first ones have a hole."""
    folder = tmp_path_factory.mktemp("classes")
    (folder / "parts").mkdir()
    for index, stem in enumerate([*ODD_STEMS, "obj_000005"]):
        ring = trimesh.creation.annulus(12, 25, 8 + index, sections=24)
        ring.apply_translation(OFFSET_MM).export(folder / f"parts/{stem}.stl")
    for index in range(28):
        wedge = trimesh.convex.convex_hull([[0, 0, 0], [50 + index, 0, 0], [0, 30, 0], [5, 8, 20]])
        wedge.export(folder / f"parts/wedge{index:02d}.stl")
    sets = [
        f"image={{width: {WIDTH}, height: {HEIGHT}}}",
        "textures.count=4",
        "backgrounds.painted=0",
        "validation_every=4",
        "distractors=null",
        "objects.parts.count=16",
        "objects.parts.different={uniform: [2, 16]}",
        "objects.parts.place.radius_m=0.2",
        "labels.extras=[boxes, keypoints]",
    ]
    options = [word for typed in sets for word in ("--set", typed)]
    options += ["--objects", folder / "parts", "--unit", "mm", "--workers", 1]
    invoke("render", "--task", "objects", "--n", 8, "--out", folder / "data", *options)
    return folder


def shown_objects(data, sample, min_visible=0.0, min_pixels=1):
    """Each object's entry, with its mask."""
    masks = {name: sample.mask == data.manifest["mask_ids"][name] for name in sample.label["objects"]}
    entries = sample.label["objects"].items()
    return [
        (entry, masks[name])
        for name, entry in entries
        if masks[name].sum() >= min_pixels and entry["visible"] >= min_visible
    ]


def extent_of(mask):
    rows, columns = np.nonzero(mask)
    return [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]


def read_yolo(root, split="train"):
    paths = [root / "images" / split, root / "labels" / split, root / "data.yaml"]
    return supervision.DetectionDataset.from_yolo(*map(str, paths))


def test_yolo_segments_read_back_as_the_masks(folder, tmp_path):
    invoke("export", folder / "data", "--format", "yolo", "--out", tmp_path / "yolo")
    described = yaml.safe_load((tmp_path / "yolo/data.yaml").read_text(encoding="utf-8"))
    assert (described["train"], described["val"]) == ("images/train", "images/val")
    assert "path" not in described  # Ultralytics then looks beside the file, wherever that is.
    assert set(ODD_STEMS) < set(described["names"].values())

    holes = pieces = 0
    for split, our_split in (("train", "train"), ("val", "validation")):
        data = synthgen.Dataset(folder / "data", our_split)
        exported = read_yolo(tmp_path / "yolo", split)
        for path, sample in zip(sorted(exported.image_paths), data, strict=True):
            assert sample.mask.dtype == np.int32
            found = exported.annotations[path]
            expected = shown_objects(data, sample, min_visible=0.1, min_pixels=4)
            assert [exported.classes[index] for index in found.class_id] == [entry["class"] for entry, _ in expected]
            for (_, mask), read_mask, box in zip(expected, found.mask, found.xyxy, strict=True):
                assert box == pytest.approx(extent_of(mask), abs=0.52)
                assert (read_mask >= mask).all()
                _, piece_count = ndimage.label(mask, np.ones((3, 3)))
                # Only the thin bridges between a mask's pieces may be added to it.
                extra = read_mask & ~mask
                assert not ndimage.binary_erosion(extra, np.ones((2, 2))).any()
                assert piece_count > 1 or extra.sum() <= 1
                holes += (ndimage.binary_fill_holes(mask) & ~read_mask).any()
                pieces += piece_count > 1
    assert holes > 3
    assert pieces > 0


def test_yolo_boxes_and_keypoints_follow_the_masks_and_the_labels(folder, tmp_path):
    for kind in ("boxes", "keypoints"):
        synthgen.export_dataset(folder / "data", "yolo", tmp_path / kind, labels=kind, min_visible=0.6)
    data = synthgen.Dataset(folder / "data")
    boxes = read_yolo(tmp_path / "boxes")
    assert yaml.safe_load((tmp_path / "keypoints/data.yaml").read_bytes())["kpt_shape"] == [8, 3]
    pose_files = sorted((tmp_path / "keypoints/labels/train").iterdir())
    for path, pose_file, sample in zip(sorted(boxes.image_paths), pose_files, data, strict=True):
        expected = shown_objects(data, sample, min_visible=0.6, min_pixels=4)
        extents = [extent_of(mask) for _, mask in expected]
        assert boxes.annotations[path].xyxy == pytest.approx(np.array(extents), abs=1e-3)
        read = np.loadtxt(pose_file, ndmin=2)[:, 5:].reshape(-1, 8, 3) * [WIDTH, HEIGHT, 1]
        true = np.array([entry["keypoints"] for entry, _ in expected])
        assert read == pytest.approx(np.where(true[..., 2:] > 0, true + np.array([0.5, 0.5, 0]), 0), abs=1e-3)


def test_yolo_takes_a_robot_dataset_without_keypoints(reference, tmp_path):
    synthgen.export_dataset(reference, "yolo", tmp_path / "yolo", labels="keypoints", min_visible=1)
    assert yaml.safe_load((tmp_path / "yolo/data.yaml").read_bytes())["names"] == {0: "robot", 1: "block"}
    data = synthgen.Dataset(reference)
    blocks = 0
    for sample, path in zip(data, sorted((tmp_path / "yolo/labels/train").iterdir()), strict=True):
        for row in (np.array(line.split(), float) for line in path.read_text().splitlines()):
            corners = row[5:].reshape(8, 3)
            if row[0] == 1 and corners[:, 2].all():  # A block's corners span its pixels.
                blocks += 1
                assert np.ptp(corners[:, :2], axis=0) == pytest.approx(row[3:5], abs=4 / len(sample.mask))
    assert blocks > 5


def test_runs_and_outlines_of_arbitrary_masks():
    random = np.random.default_rng(0)
    for density in np.linspace(0.02, 1, 40):
        mask = (random.random((9, 7)) < density).astype(np.uint8) * random.integers(1, 3, (9, 7), np.uint8)
        region = MaskRegions(mask).of([1, 2])
        if region.area:
            entries = region.coco_entries()
            assert (rle.decode(rle.frPyObjects(entries["segmentation"], 9, 7)) == (mask > 0)).all()
            left, top, right, bottom = extent_of(mask)
            assert entries["bbox"] == [left, top, right - left, bottom - top]
            assert (supervision.polygon_to_mask(region.outline(), (7, 9)) >= (mask > 0)).all()


def test_coco_and_parquet_name_the_classes(folder, tmp_path):
    data = synthgen.Dataset(folder / "data")
    synthgen.export_dataset(folder / "data", "coco", tmp_path / "coco")
    coco = COCO(tmp_path / "coco/annotations/instances_train.json")
    assert {category["name"] for category in coco.cats.values()} == {path.stem for path in folder.glob("parts/*")}
    for image_id, sample in zip(coco.imgs, data, strict=True):
        for annotation, (entry, mask) in zip(coco.imgToAnns[image_id], shown_objects(data, sample), strict=True):
            assert coco.cats[annotation["category_id"]]["name"] == entry["class"]
            assert (coco.annToMask(annotation) == mask).all()

    synthgen.export_dataset(folder / "data", "parquet", tmp_path / "labels.parquet")
    table = pyarrow.parquet.read_table(tmp_path / "labels.parquet")
    assert table.num_columns < 16 * 12
    for row, sample in zip(table.to_pylist(), synthgen.Dataset(folder / "data", "all"), strict=True):
        for number, (name, entry) in enumerate(sample.label["objects"].items(), 1):
            stored = [row[f"objects.parts/{number}.{key}"] for key in ("name", "class", "visible")]
            assert stored == [name, entry["class"], entry["visible"]]


def test_bop_keeps_frames_numbers_and_symmetries_and_scores_its_own_truth(folder, tmp_path):
    moved = shutil.copytree(folder / "parts", tmp_path / "moved")
    root = tmp_path / "bop"
    invoke("export", folder / "data", "--format", "bop", "--out", root, "--meshes", moved, "--bop-id", "no=77")
    infos = json.loads((root / "models/models_info.json").read_bytes())
    assert (infos["5"]["name"], infos["77"]["name"]) == ("obj_000005", "no")
    assert trimesh.load(root / "models/obj_000077.ply").bounds.mean(axis=0) == pytest.approx(OFFSET_MM, abs=1e-3)
    (spin,) = infos["77"]["symmetries_continuous"]
    assert np.array([spin["axis"], spin["offset"]]) == pytest.approx(np.array([[0, 0, 1], OFFSET_MM]), abs=0.02)
    (flip,) = np.reshape(infos["77"]["symmetries_discrete"], (-1, 4, 4))
    assert flip @ [*OFFSET_MM + np.array([0, 0, 4]), 1] == pytest.approx([100, -40, 3, 1], abs=0.02)

    truths = json.loads((root / "val/000000/scene_gt.json").read_bytes())
    visibilities = json.loads((root / "val/000000/scene_gt_info.json").read_bytes())
    with (tmp_path / "truth.csv").open("w") as file:
        writer = csv.writer(file)
        writer.writerow(["scene_id", "im_id", "obj_id", "score", "R", "t", "time"])
        for im_id, sample in enumerate(synthgen.Dataset(folder / "data", "validation")):
            entries = sample.label["objects"].values()
            for truth, info, entry in zip(truths[str(im_id)], visibilities[str(im_id)], entries, strict=True):
                assert infos[str(truth["obj_id"])]["name"] == entry["class"]
                assert info["visib_fract"] == pytest.approx(entry["visible"], abs=0.2)
                pose = [" ".join(map(str, truth[key])) for key in ("cam_R_m2c", "cam_t_m2c")]
                writer.writerow([0, im_id, truth["obj_id"], info["visib_fract"], *pose, -1])
    table = invoke("score", tmp_path / "truth.csv", root, "--json", tmp_path / "scores.json")
    scores = json.loads((tmp_path / "scores.json").read_bytes())
    assert [scores[key] for key in ("add", "add_s", "ar_mssd", "ar_mspd")] == [1, 1, 1, 1], table


def test_the_report_counts_the_classes_and_exports_that_need_a_robot_say_so(folder, tmp_path):
    invoke("inspect", folder / "data", "--out", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "128 instances" in page
    assert "continuous, with a flip" in page
    assert "&lt;b&gt;größe" in page
    assert "<b>größe" not in page
    for format in ("unloc", "challenge"):
        assert "robot" in invoke("export", folder / "data", "--format", format, "--out", tmp_path / format, status=2)
