"""A disk that is full or read-only is named, and what was stored on it stays usable."""

import subprocess

import pytest
from helpers import COMMAND, SMALL_JOB, contents, invoke

pytestmark = pytest.mark.slow


def tars(folder):
    return {name: digest for name, digest in contents(folder).items() if name.endswith(".tar")}


def in_small_disk(folder, options, *arguments):
    """Runs synthgen with a private file system at `folder`, and copies what it wrote to `folder`-kept."""
    script = 'mount -t tmpfs -o "$1" small "$0" || exit 99; shift; "$@"; code=$?; cp -r "$0" "$0-kept"; exit $code'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, folder, options, *COMMAND, *arguments]
    folder.mkdir()
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if result.returncode == 99 or result.stderr.startswith("unshare"):
        pytest.skip("cannot mount a file system here")
    assert "Traceback" not in result.stderr
    return result


def test_a_full_disk_is_named_and_the_job_can_be_finished_later(reference, tmp_path):
    result = in_small_disk(tmp_path / "disk", "size=500k", *SMALL_JOB, "--out", tmp_path / "disk", "--workers", 1)
    assert result.returncode == 1
    assert "No space left on device" in result.stderr
    assert 0 < len(tars(tmp_path / "disk-kept")) < len(tars(reference))
    invoke(*SMALL_JOB, "--out", tmp_path / "disk-kept")
    assert contents(tmp_path / "disk-kept") == contents(reference)


def test_an_unwritable_folder_is_named(tmp_path):
    result = in_small_disk(tmp_path / "disk", "ro", *SMALL_JOB, "--out", tmp_path / "disk/out")
    assert result.returncode == 2
    assert f"Cannot write to {tmp_path}/disk/out: Read-only file system" in result.stderr
