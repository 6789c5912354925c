"""Exports that are interrupted, partial, or sent to awkward places, and COCO's keypoints."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import threading

import numpy as np
import pyarrow.parquet
import pytest
from click.testing import CliRunner
from helpers import contents
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from release import FIXTURES

from synthgen import Dataset
from synthgen.cli.export import export
from synthgen.errors import InputError
from synthgen.formats.coco import export_coco
from synthgen.formats.output import ExportDestination

DATASETS = {"bop": "every_pass", "coco": "every_pass", "unloc": "every_pass", "parquet": "every_pass"}
DATASETS["challenge"] = "jointed"
pytestmark = pytest.mark.filterwarnings("ignore:.*(has no lens distortion|is incomplete)")


def run_export(dataset, kind, out, *options):
    arguments = [str(dataset), "--format", kind, "--out", str(out), *options]
    return CliRunner().invoke(export, arguments, catch_exceptions=False)


@pytest.mark.parametrize("kind", DATASETS)
def test_a_ctrl_c_that_a_library_swallows_still_ends_the_export(kind, tmp_path, monkeypatch):
    read_index = Dataset._index

    def swallow_ctrl_c(self, shard):
        monkeypatch.undo()
        with contextlib.suppress(BaseException):
            signal.raise_signal(signal.SIGINT)
        return read_index(self, shard)

    monkeypatch.setattr(Dataset, "_index", swallow_ctrl_c)
    result = run_export(FIXTURES / DATASETS[kind], kind, tmp_path / "out")
    assert result.output.strip() == "Aborted!"
    assert not any(tmp_path.iterdir())
    assert not [thread for thread in threading.enumerate() if "ThreadPoolExecutor" in thread.name]


@pytest.mark.parametrize("kind", ["folder", "existing folder", "file"])
def test_the_next_export_clears_a_killed_ones_draft_but_never_a_running_ones(kind, tmp_path):
    out = tmp_path / "out"
    if kind == "existing folder":
        out.mkdir()
    code = f"""
from pathlib import Path
from synthgen.formats.output import Output
with Output(Path({str(out)!r}), is_folder={kind != "file"}).draft() as draft:
    (draft / "half" if draft.is_dir() else draft).write_text("half")
    print(flush=True)
    input()
"""
    arguments = (FIXTURES / "every_pass", "parquet" if kind == "file" else "coco", out)
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        before = contents(tmp_path)
        with pytest.raises(InputError, match="Another export"):
            run_export(*arguments)
        assert contents(tmp_path) == before
        other.kill()
    (tmp_path / f".out.{'0f' * 16}.partial").mkdir()  # As release 0.1.0 named them.
    run_export(*arguments)
    assert os.listdir(tmp_path) == ["out"]
    assert kind == "file" or sorted(os.listdir(out)) == ["annotations", "train", "val"]


def test_an_existing_folder_is_filled_in_place_as_a_mount_point_must_be(tmp_path, monkeypatch):
    (tmp_path / "disk/lost+found").mkdir(parents=True)
    (tmp_path / "link").symlink_to("disk")
    os.utime(tmp_path, (0, 0))
    monkeypatch.chdir(tmp_path / "disk")
    export_coco(FIXTURES / "every_pass", tmp_path / "link")
    assert sorted(os.listdir(".")) == ["annotations", "lost+found", "train", "val"]
    assert tmp_path.stat().st_mtime == 0


@pytest.mark.parametrize("exists", [False, True])
def test_a_failure_leaves_the_place_as_it_was(tmp_path, exists):
    out = tmp_path if exists else tmp_path / "out"
    with pytest.raises(OSError, match="No space"), ExportDestination(out, is_folder=True).draft() as draft:
        (draft / "half").write_text("half")
        raise OSError(28, "No space left on device")
    assert os.listdir(tmp_path) == []


def test_an_out_in_the_dataset_or_behind_a_link_loses_nothing(tmp_path):
    dataset = shutil.copytree(FIXTURES / "half_finished", tmp_path / "data")
    (dataset / ".partial").mkdir()
    (tmp_path / "shard").symlink_to(dataset / "train/000000.tar")
    (tmp_path / "dangling").symlink_to(tmp_path / "absent")
    before = contents(dataset)
    for kind, out in (
        ("coco", dataset),
        ("coco", dataset / ".partial"),
        ("coco", dataset / "receipts/coco"),
        ("parquet", dataset / "train/000001.tar"),
        ("parquet", tmp_path / "shard"),
        ("parquet", tmp_path / "dangling"),
    ):
        with pytest.raises(InputError, match="Choose another --out"):
            run_export(dataset, kind, out, "--partial")
    assert contents(dataset) == before
    with pytest.warns(UserWarning, match="incomplete"):
        run_export(dataset, "coco", dataset / "coco", "--partial")
    assert contents(dataset).items() > before.items()


@pytest.mark.parametrize("kind", ["bop", "coco", "unloc", "parquet"])
def test_partial_exports_the_finished_shards_and_says_how_much_that_is(kind, tmp_path):
    dataset = shutil.copytree(FIXTURES / "every_pass", tmp_path / "data")
    next(dataset.glob("receipts/000000-*")).unlink()
    with pytest.raises(InputError, match="--partial"):
        run_export(dataset, kind, tmp_path / "out")
    with pytest.warns(UserWarning, match="1 of its 2 shards: 2 of 6 images"):
        assert "Wrote 2 samples" in run_export(dataset, kind, tmp_path / "out", "--partial").output
    if kind == "parquet":
        assert pyarrow.parquet.read_table(tmp_path / "out")["scene"].to_pylist() == [4, 5]
    next(dataset.glob("receipts/000001-*")).unlink()
    with pytest.raises(InputError, match="no finished shard"):
        run_export(dataset, kind, tmp_path / "none", "--partial")


def test_partial_works_for_the_challenge(tmp_path):
    dataset = shutil.copytree(FIXTURES / "jointed", tmp_path / "data")
    manifest = json.loads((dataset / "manifest.json").read_text())
    (dataset / "manifest.json").write_text(json.dumps(manifest | {"n": 12, "shard_size": 6}))
    with pytest.warns(UserWarning, match="6 of 12 images"):
        run_export(dataset, "challenge", tmp_path / "out", "--partial")
    assert len(list(tmp_path.glob("out/test/*/rgb_noseg/*.png"))) == 6


def test_every_coco_category_has_as_many_keypoints_and_none_is_lost(tmp_path):
    export_coco(FIXTURES / "own_files", tmp_path, partial=True)
    coco = COCO(tmp_path / "annotations/instances_train.json")
    assert [len(category["keypoints"]) for category in coco.cats.values()] == [8, 8]
    for image_id, sample in zip(coco.imgs, Dataset(FIXTURES / "own_files", partial=True), strict=True):
        links = sample.label["objects"]["robot"]["links"]
        (robot,) = coco.loadAnns(coco.getAnnIds(image_id, catIds=1))
        points = dict(zip(coco.cats[1]["keypoints"], np.reshape(robot["keypoints"], (8, 3)), strict=True))
        assert len(links) < 8
        for name, link in links.items():
            u, v, state = link["keypoints"][0]
            assert points.pop(name) == pytest.approx([u + 0.5, v + 0.5, state] if state else [0, 0, 0], abs=1e-3)
        assert not np.any(list(points.values()))
    perfect = [
        {"score": 1} | {key: annotation[key] for key in ("image_id", "category_id", "keypoints")}
        for annotation in coco.anns.values()
    ]
    scores = COCOeval(coco, coco.loadRes(perfect), "keypoints")
    scores.params.kpt_oks_sigmas = np.full(8, 0.05)
    scores.evaluate()
    scores.accumulate()
    scores.summarize()
    assert scores.stats[0] == pytest.approx(1)
