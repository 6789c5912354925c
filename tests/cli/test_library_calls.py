"""What `status`, `verify` and the scene options do can be had from Python."""

import shutil

from helpers import ROOT, invoke

from synthgen.dataset.status import dataset_status
from synthgen.farm.check import check_dataset
from synthgen.spec.from_options import spec_from_options
from synthgen.viewing.opened_files import record_opened_files

RELEASE = ROOT / "tests/fixtures/release_0_1_0"


def test_status_counts_the_finished_shards():
    assert dataset_status(RELEASE / "every_pass").is_complete
    progress = dataset_status(RELEASE / "half_finished")
    assert not progress.is_complete
    assert (progress.finished_shards, progress.total_shards) == (1, 2)
    assert progress.size_bytes == sum(tar.stat().st_size for tar in RELEASE.glob("half_finished/*/*.tar"))
    assert "1 of 2 shards" in invoke("status", RELEASE / "half_finished", status=1)


def test_a_check_names_the_damaged_shard(tmp_path):
    copy = shutil.copytree(RELEASE / "every_pass", tmp_path / "copy")
    assert check_dataset(copy) == {}
    (copy / "train/000001.tar").unlink()
    faults = check_dataset(copy)
    assert list(faults) == [1]
    assert f"Shard 1: {faults[1]}." in invoke("verify", copy, status=1)


def test_set_takes_precedence_over_the_other_options():
    assert spec_from_options(task="fine", tool_link="a").scene.robot.tool_link == "a"
    assert spec_from_options(task="fine", tool_link="a", sets=["scene.robot.tool_link=b"]).scene.robot.tool_link == "b"


def test_only_the_files_that_are_opened_in_the_block_are_recorded(tmp_path):
    with record_opened_files() as first:
        (tmp_path / "first").write_text("")
    with record_opened_files() as second:
        (tmp_path / "second").write_text("")
    assert first == {str(tmp_path / "first")}
    assert second == {str(tmp_path / "second")}
