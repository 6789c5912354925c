"""Whatever dies, the finished dataset is the one that a single process makes."""

import contextlib
import os
import random
import shutil
import signal
import subprocess
import sys
import time

import psutil
import pytest
from helpers import COMMAND, ROOT, SMALL, SMALL_JOB, contents, refuse, start, succeed, wait_for

from synthgen import Dataset, resources
from synthgen.errors import DatasetError
from synthgen.farm.local import Pool

KILLS = int(os.environ.get("SYNTHGEN_KILLS", 4))
LONG_JOB = ["render", *SMALL, "--n", 100_000, "--shard-size", 100, "--workers", 2]
SABOTEUR = """
import ctypes, os, pathlib, time

def once(scene, rng):
    mark = pathlib.Path(os.environ["MARKS"], str(scene.index))
    if scene.index in (25, 70) and not mark.exists():
        mark.touch()
        ctypes.string_at(0) if scene.index == 25 else time.sleep(600)

def always(scene, rng):
    if scene.index == 25:
        ctypes.string_at(0)

def raises(scene, rng):
    1 / (int(scene.index) - 25)
"""


@pytest.fixture
def copy(reference, tmp_path):
    return shutil.copytree(reference, tmp_path / "copy")


def tars(folder):
    return {name: digest for name, digest in contents(folder).items() if name.endswith(".tar")}


def test_sigkill_at_random_moments_loses_and_corrupts_nothing(tmp_path):
    """`make soak` runs 200 rounds."""
    job, rng, kills = ["render", *SMALL, "--n", 600, "--shard-size", 15], random.Random(0), 0
    succeed(*job, "--out", tmp_path / "expected")
    expected, out = contents(tmp_path / "expected"), tmp_path / "out"
    while kills < KILLS:
        before, process = set(out.glob("receipts/*")), start(*job, "--out", out, "--workers", 2)
        if rng.random() < 0.2:
            time.sleep(rng.uniform(0, 3))
        else:
            wait_for(lambda: set(out.glob("receipts/*")) - before or process.poll() is not None)  # noqa: B023
            time.sleep(rng.uniform(0, 0.3))
        with contextlib.suppress(psutil.NoSuchProcess):
            workers = process.children()
            for victim in (workers[:1], [process, *workers], [process])[kills % 3]:
                victim.kill()
                kills += victim is process or kills % 3 == 0
            assert process.wait(120) in (0, -signal.SIGKILL)
            assert not psutil.wait_procs(workers, timeout=0)[1] or wait_for(lambda: all(map(is_gone, workers)))  # noqa: B023
        published = {name: digest for name, digest in contents(out).items() if not name.startswith(".partial")}
        assert published.items() <= expected.items()
        if process.wait() == 0:
            assert contents(out) == expected
            shutil.rmtree(out)
    succeed(*job, "--out", out)
    assert contents(out) == expected


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_everything_and_keeps_what_is_done(tmp_path, number):
    process = start(*LONG_JOB, "--out", tmp_path, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    wait_for(lambda: list(tmp_path.glob("receipts/*")))
    workers = process.children(recursive=True)
    process.send_signal(number)
    assert process.wait(20) == 128 + number
    assert len(workers) == 2
    assert all(map(is_gone, workers))
    assert "Traceback" not in process.stderr.read()
    with pytest.raises(DatasetError, match="lacks .* shards.*partial=True"):
        Dataset(tmp_path)
    assert len(list(Dataset(tmp_path, "all", partial=True))) == 100 * len(list(tmp_path.glob("receipts/*")))


def test_workers_that_crash_or_hang_are_replaced(reference, tmp_path):
    (tmp_path / "saboteur.py").write_text(SABOTEUR)
    sabotage = ["--set", "randomizers=saboteur:once", "--timeout", 8, "--out", "out"]
    succeed(*SMALL_JOB, *sabotage, cwd=tmp_path, env=os.environ | {"MARKS": str(tmp_path)})
    assert (tmp_path / "25").exists()
    assert (tmp_path / "70").exists()
    assert [sample.label for sample in Dataset(tmp_path / "out")] == [sample.label for sample in Dataset(reference)]


def test_a_scene_that_always_fails_is_named_and_the_rest_is_rendered(tmp_path):
    (tmp_path / "saboteur.py").write_text(SABOTEUR)
    message = refuse(*SMALL_JOB, "--set", "randomizers=saboteur.py:always", "--out", "out", cwd=tmp_path, status=1)
    assert "killed by SIGSEGV on scene 25" in message
    assert Dataset(tmp_path / "out", partial=True).shards == [0, 2, 3, 4, 5]
    assert "add --run-code" in refuse("verify", tmp_path / "out", "--repair")
    assert "scene 25: ZeroDivisionError" in refuse(*SMALL_JOB, "--set", "randomizers=saboteur:raises", cwd=tmp_path)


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
    succeed(*SMALL_JOB, "--out", tmp_path / "disk-kept")
    assert contents(tmp_path / "disk-kept") == contents(reference)


def test_an_unwritable_folder_is_named(tmp_path):
    result = in_small_disk(tmp_path / "disk", "ro", *SMALL_JOB, "--out", tmp_path / "disk/out")
    assert result.returncode == 2
    assert f"Cannot write to {tmp_path}/disk/out: Read-only file system" in result.stderr


def flip(path, offset):
    data = bytearray(path.read_bytes())
    data[offset] ^= 1
    path.write_bytes(data)


def test_verify_names_each_damaged_shard_and_repair_renders_only_those(reference, copy):
    assert "complete and intact" in succeed("verify", copy)
    flip(copy / "train/000000.tar", 900)
    with pytest.raises(DatasetError, match="000000000-00.jpg in train/000000.tar is damaged"):
        Dataset(copy)[0]
    os.truncate(copy / "train/000001.tar", 5000)
    (copy / "validation/000002.tar").unlink()
    receipt = next(copy.glob("receipts/000003-*"))
    flip(receipt, receipt.read_bytes().index(b'"offsets":[') + 12)
    untouched = (copy / "train/000004.tar").stat().st_ino
    result = subprocess.run([*COMMAND, "verify", copy], capture_output=True, text=True)
    assert result.returncode == 1
    faults = ["does not match its checksum", "has 5,000 bytes", "is missing", "json is damaged"]
    for shard, (line, fault) in enumerate(zip(result.stdout.splitlines(), faults, strict=True)):
        assert line.startswith(f"Shard {shard}: ")
        assert fault in line
    assert "Rendered 4 shard(s) again" in succeed("verify", copy, "--repair")
    assert contents(copy) == contents(reference)
    assert (copy / "train/000004.tar").stat().st_ino == untouched


def test_files_that_synthgen_did_not_write_are_left_alone(copy, tmp_path):
    for name in ("manifest.json", "train/000000.tar"):
        theirs = tmp_path / name.replace("/", "-") / name
        theirs.parent.mkdir(parents=True)
        theirs.write_text('{"mine": 1}')
        refuse(*SMALL_JOB, "--out", tmp_path / name.replace("/", "-"))
        assert theirs.read_text() == '{"mine": 1}'
    strangers = [copy / name for name in ("notes.txt", "train/000006.tar", ".partial/1.txt", "receipts/shop.json")]
    for path in strangers:
        path.write_text("mine")
    assert "000006.tar was not written by synthgen" in refuse(*SMALL_JOB, "--n", 130, "--out", copy)
    succeed(*SMALL_JOB, "--n", 120, "--out", copy)
    assert all(path.read_text() == "mine" for path in strangers)
    (copy / "train/000001.tar").write_text("mine")
    assert "000001.tar was not written by synthgen" in refuse("verify", copy, "--repair")
    assert (copy / "train/000001.tar").read_text() == "mine"


def test_verify_notices_a_changed_manifest_and_a_late_part_cannot_undo_a_growth(copy):
    manifest = copy / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"n": 110', '"n": 130'))
    assert "manifest.json does not match its checksum" in refuse("verify", copy)
    assert "not shrink" in refuse(*SMALL_JOB, "--out", copy, "--part", "0/2")


def test_parts_may_start_together_and_run_twice(reference, tmp_path):
    parts = [start(*SMALL_JOB, "--out", tmp_path, "--part", part, "--workers", 1) for part in ("2/3", "0/3", "0/3")]
    assert [part.wait(200) for part in parts] == [0, 0, 0]
    status = subprocess.run([*COMMAND, "status", tmp_path], capture_output=True, text=True)
    assert (status.returncode, status.stdout[:31]) == (1, "4 of 6 shards, 70 of 110 images")
    assert "is complete" in succeed(*SMALL_JOB, "--out", tmp_path, "--part", "1/3")
    assert contents(tmp_path) == contents(reference)


def test_rival_jobs_that_start_together_do_not_mix(tmp_path):
    rivals = [start(*SMALL_JOB, "--out", tmp_path, "--seed", i, "--part", f"{i}/2", "--workers", 1) for i in (0, 1)]
    assert sorted(rival.wait(200) for rival in rivals) == [0, 2]
    assert len(list(tmp_path.glob("receipts/*"))) == 3


def test_other_inputs_or_engines_are_refused_but_moved_files_are_not(tmp_path):
    root = shutil.copytree(ROOT / "assets/irb120", tmp_path / "robot")
    job = ["render", *SMALL, "--n", 4, "--shard-size", 2, "--out", tmp_path / "out"]
    succeed(*job, "--robot", root / "irb120.urdf", "--part", "0/2")
    moved = root.rename(tmp_path / "moved") / "irb120.urdf"
    assert "is complete" in succeed(*job, "--robot", moved)
    moved.write_text(moved.read_text().replace("0 0 0.29", "0 0 0.2901"))
    message = refuse(*job, "--robot", moved, "--engine", "cycles")
    assert all(key in message for key in ("inputs.robot: its content differs", "engine"))


@pytest.mark.parametrize(
    "files",
    [
        {
            "proc/self/cgroup": "0::/job/step",
            "sys/fs/cgroup/job/cpu.max": "50000 100000",
            "sys/fs/cgroup/cpu.max": "max 1",
        },
        {"proc/self/cgroup": "0::/job", "sys/fs/cgroup/job/memory.max": "1500000000"},
        {
            "proc/self/cgroup": "3:cpu,cpuacct:/job",
            "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us": "100000",
            "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": "100000",
        },
    ],
)
def test_workers_follow_the_cgroups_limits(tmp_path, monkeypatch, files):
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: set(range(64)))
    assert resources.default_workers(root=tmp_path) > 1
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert resources.default_workers(root=tmp_path) == 1


def test_workers_follow_the_affinity_mask_and_get_a_gpu_each(monkeypatch):
    code = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); import synthgen.resources as r"
    assert subprocess.check_output([sys.executable, "-c", f"{code}; print(r.default_workers())"]) == b"1\n"
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    with Pool(2, "auto", 10) as pool:
        assert [psutil.Process(w.process.pid).environ()["CUDA_VISIBLE_DEVICES"] for w in pool.workers] == ["3", "5"]
