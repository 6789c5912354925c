"""An export that fails, is killed, or is sent to an awkward place, loses nothing and leaves nothing behind."""

import os
import shutil
import subprocess
import sys

import pytest
from helpers import contents
from release import FIXTURES

from synthgen.errors import InputError
from synthgen.formats.output import ExportDestination
from synthgen.formats.registry import export_dataset


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["folder", "existing folder", "file"])
def test_the_next_export_clears_a_killed_ones_draft_but_never_a_running_ones(kind, tmp_path):
    out = tmp_path / "out"
    if kind == "existing folder":
        out.mkdir()
    code = f"""
from pathlib import Path
from synthgen.formats.output import ExportDestination
with ExportDestination(Path({str(out)!r}), is_folder={kind != "file"}).draft() as draft:
    (draft / "half" if draft.is_dir() else draft).write_text("half")
    print("drafting", flush=True)
    input()
"""
    arguments = (FIXTURES / "every_pass", "parquet" if kind == "file" else "coco", out)
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        assert other.stdout.readline() == b"drafting\n"
        before = contents(tmp_path)
        with pytest.raises(InputError, match="Another export"):
            export_dataset(*arguments)
        assert contents(tmp_path) == before
        other.kill()
    (tmp_path / f".out.{'0f' * 16}.partial").mkdir()  # As release 0.1.0 named them.
    export_dataset(*arguments)
    assert os.listdir(tmp_path) == ["out"]
    if kind != "file":
        assert sorted(os.listdir(out)) == ["annotations", "train", "val"]


def test_an_existing_folder_is_filled_in_place_as_a_mount_point_must_be(tmp_path, monkeypatch):
    (tmp_path / "disk/lost+found").mkdir(parents=True)
    (tmp_path / "link").symlink_to("disk")
    os.utime(tmp_path, (0, 0))
    monkeypatch.chdir(tmp_path / "disk")
    export_dataset(FIXTURES / "every_pass", "coco", tmp_path / "link")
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
            export_dataset(dataset, kind, out, partial=True)
    assert contents(dataset) == before
    with pytest.warns(UserWarning, match="incomplete"):
        export_dataset(dataset, "coco", dataset / "coco", partial=True)
    assert contents(dataset).items() > before.items()
