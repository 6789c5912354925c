"""A full disk and a damaged cache."""

import errno
import os
import resource

import numpy as np
import pytest
from helpers import ROOT, refuse

from synthgen.bodies.cache import cached_arrays
from synthgen.cli.failures import report_failures
from synthgen.errors import InputError, RenderError
from synthgen.files import cached_file

FULL = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
DAMAGES = {
    "empty": lambda data: b"",
    "truncated": lambda data: data[:-1],
    "flipped": lambda data: data[:3] + bytes([data[3] ^ 1]) + data[4:],
}


@pytest.mark.parametrize("damage", DAMAGES.values(), ids=DAMAGES)
@pytest.mark.parametrize("pattern", ["*.npz", "*.crc32"])
def test_a_damaged_cache_file_is_built_again_once(tmp_path, monkeypatch, damage, pattern):
    monkeypatch.setenv("SYNTHGEN_CACHE", str(tmp_path))
    builds = []

    def build():
        builds.append(1)
        return {"values": np.arange(5)}

    cached_arrays("kind", "key", build)
    (path,) = tmp_path.rglob(pattern)
    path.write_bytes(damage(path.read_bytes()))
    for _ in range(2):
        assert cached_arrays("kind", "key", build)["values"].tolist() == [0, 1, 2, 3, 4]
    assert len(builds) == 2
    assert cached_file("plain.jpg", lambda: b"content").read_bytes() == b"content"


def with_cause(error, cause):
    error.__cause__ = cause
    return error


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (FULL, "No space left"),
        (OSError(errno.EDQUOT, os.strerror(errno.EDQUOT), "out.png"), "out.png: Disk quota"),
        (with_cause(RuntimeError("unexpected position"), FULL), "No space left"),
        (with_cause(InputError("Cannot load it."), FULL), "No space left"),
        (RenderError(f"A worker failed:\nTraceback (most recent call last):\nOSError: {FULL}"), "No space left"),
        (EOFError("No data left in file"), "damaged"),
    ],
)
def test_a_fault_of_the_storage_is_one_line_and_status_1(capsys, error, expected):
    with pytest.raises(SystemExit) as exit_info, report_failures():
        raise error
    (line,) = capsys.readouterr().err.splitlines()
    assert exit_info.value.code == 1
    assert expected in line


# Under the limit on a file's size, Python would write truncated bytecode, which breaks every later start.
NO_BYTECODE = {"PYTHONDONTWRITEBYTECODE": "1"}


def limit_file_size():
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))


@pytest.mark.slow
def test_without_room_the_old_report_stays_and_no_draft(tmp_path):
    (tmp_path / "report.html").write_text("old")
    dataset = ROOT / "tests/fixtures/release_0_1_0/jointed"
    stderr = refuse(
        "inspect", dataset, cwd=tmp_path, preexec_fn=limit_file_size, env=os.environ | NO_BYTECODE, status=1
    )
    assert stderr == "Error: Cannot write report.html: File too large.\n"
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"report.html": "old"}


@pytest.mark.slow
def test_without_room_for_what_is_printed_the_status_is_1(tmp_path):
    def print_to_a_file():
        os.dup2(os.open(tmp_path / "printed", os.O_WRONLY | os.O_CREAT), 1)
        limit_file_size()

    buffered = os.environ | NO_BYTECODE | {"PYTHONUNBUFFERED": ""}
    stderr = refuse("--help", preexec_fn=print_to_a_file, env=buffered, status=1)
    assert stderr == "Error: Cannot write a file: File too large.\n"
