"""Whichever process is killed, and whenever, the finished dataset is the one that a single process makes."""

import os
import random
import shutil
import signal
import time

import psutil
import pytest
from helpers import SMALL, contents, invoke, start, wait_for

from synthgen import Dataset
from synthgen.errors import DatasetError

pytestmark = pytest.mark.slow

KILLS = int(os.environ.get("SYNTHGEN_KILLS", 3))
LONG_JOB = ["render", *SMALL, "--n", 100_000, "--shard-size", 100, "--workers", 2]


def receipts(folder):
    return set(folder.glob("receipts/*"))


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def kill(process):
    """Send SIGKILL, and return whether the process was still there."""
    try:
        process.kill()
    except psutil.NoSuchProcess:
        return False
    return True


def start_and_wait_a_random_time(job, out, rng):
    """Return the running command, usually soon after it has stored a new shard, and sometimes while it starts."""
    earlier_receipts = receipts(out)
    process = start(*job, "--out", out, "--workers", 2)
    if rng.random() < 0.2:
        time.sleep(rng.uniform(0, 3))
    else:
        wait_for(lambda: receipts(out) - earlier_receipts or process.poll() is not None)
        time.sleep(rng.uniform(0, 0.3))
    return process


def kill_and_wait(process, target):
    """Kill `one worker`, `the parent` or `everything`, wait for the rest to end, and return whether any was hit."""
    try:
        workers = process.children()
    except psutil.NoSuchProcess:
        return False
    victims = {"one worker": workers[:1], "everything": [process, *workers], "the parent": [process]}[target]
    hits = [kill(victim) for victim in victims]
    assert process.wait(120) in (0, -signal.SIGKILL)
    wait_for(lambda: all(is_gone(worker) for worker in workers))
    return any(hits)


def test_sigkill_at_random_moments_loses_and_corrupts_nothing(tmp_path):
    """`make soak` runs 200 rounds."""
    job = ["render", *SMALL, "--n", 600, "--shard-size", 15]
    invoke(*job, "--out", tmp_path / "expected", "--workers", 1)
    expected = contents(tmp_path / "expected")

    out = tmp_path / "out"
    rng = random.Random(0)
    targets = ["one worker", "everything", "the parent"]
    kills = 0
    while kills < KILLS:
        process = start_and_wait_a_random_time(job, out, rng)
        if kill_and_wait(process, targets[kills % len(targets)]):
            kills += 1
        published = {name: digest for name, digest in contents(out).items() if not name.startswith(".partial")}
        assert published.items() <= expected.items()
        if process.wait() == 0:
            assert contents(out) == expected
            shutil.rmtree(out)
    invoke(*job, "--out", out)
    assert contents(out) == expected


def restore_default_sigint():
    """A shell starts background jobs with SIGINT ignored, and a child of pytest would inherit that."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_everything_and_keeps_what_is_done(tmp_path, number):
    process = start(*LONG_JOB, "--out", tmp_path, preexec_fn=restore_default_sigint)
    wait_for(lambda: receipts(tmp_path))
    workers = process.children(recursive=True)
    process.send_signal(number)
    assert process.wait(20) == 128 + number
    assert len(workers) == 2
    assert all(is_gone(worker) for worker in workers)
    assert "Traceback" not in process.stderr.read()
    with pytest.raises(DatasetError, match="lacks .* shards.*partial=True"):
        Dataset(tmp_path)
    assert len(list(Dataset(tmp_path, "all", partial=True))) == 100 * len(receipts(tmp_path))
