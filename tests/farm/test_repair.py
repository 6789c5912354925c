"""`verify` finds damage and repairs it, and no command touches a file that synthgen did not write."""

import os
import shutil

import pytest
from helpers import SMALL_JOB, contents, invoke

from synthgen import Dataset
from synthgen.errors import DatasetError

pytestmark = pytest.mark.slow


@pytest.fixture
def copy(reference, tmp_path):
    return shutil.copytree(reference, tmp_path / "copy")


def flip_bit(path, offset):
    data = bytearray(path.read_bytes())
    data[offset] ^= 1
    path.write_bytes(data)


def test_verify_names_each_damaged_shard_and_repair_renders_only_those(reference, copy):
    assert "complete and intact" in invoke("verify", copy)
    flip_bit(copy / "train/000000.tar", 900)
    with pytest.raises(DatasetError, match="000000000-00.jpg in train/000000.tar is damaged"):
        Dataset(copy)[0]
    os.truncate(copy / "train/000001.tar", 5000)
    (copy / "validation/000002.tar").unlink()
    receipt = next(copy.glob("receipts/000003-*"))
    flip_bit(receipt, receipt.read_bytes().index(b'"offsets":[') + 12)
    intact_inode = (copy / "train/000004.tar").stat().st_ino
    *fault_lines, advice = invoke("verify", copy, status=1).splitlines()
    assert "Add --repair" in advice
    faults = ["does not match its checksum", "has 5,000 bytes", "is missing", "json is damaged"]
    for shard, (line, fault) in enumerate(zip(fault_lines, faults, strict=True)):
        assert line.startswith(f"Shard {shard}: ")
        assert fault in line
    assert "Rendered 4 shard(s) again" in invoke("verify", copy, "--repair")
    assert contents(copy) == contents(reference)
    assert (copy / "train/000004.tar").stat().st_ino == intact_inode


def test_files_that_synthgen_did_not_write_are_left_alone(copy, tmp_path):
    for name in ("manifest.json", "train/000000.tar"):
        folder = tmp_path / name.replace("/", "-")
        theirs = folder / name
        theirs.parent.mkdir(parents=True)
        theirs.write_text('{"mine": 1}')
        invoke(*SMALL_JOB, "--out", folder, status=2)
        assert theirs.read_text() == '{"mine": 1}'
    foreign_files = [copy / name for name in ("notes.txt", "train/000006.tar", ".partial/1.txt", "receipts/shop.json")]
    for path in foreign_files:
        path.write_text("mine")
    assert "000006.tar was not written by synthgen" in invoke(*SMALL_JOB, "--n", 130, "--out", copy, status=2)
    invoke(*SMALL_JOB, "--n", 120, "--out", copy)
    assert all(path.read_text() == "mine" for path in foreign_files)
    (copy / "train/000001.tar").write_text("mine")
    assert "000001.tar was not written by synthgen" in invoke("verify", copy, "--repair", status=2)
    assert (copy / "train/000001.tar").read_text() == "mine"


def test_verify_notices_a_changed_manifest_and_a_late_part_cannot_undo_a_growth(copy):
    manifest = copy / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"n": 110', '"n": 130'))
    assert "manifest.json does not match its checksum" in invoke("verify", copy, status=2)
    assert "not shrink" in invoke(*SMALL_JOB, "--out", copy, "--part", "0/2", status=2)
