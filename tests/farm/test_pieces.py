"""Shards are cut into pieces to keep every worker busy, and come out as the bytes that one worker writes."""

import heapq
import random

import psutil
import pytest
from helpers import ROOT, contents, invoke
from hypothesis import given
from hypothesis import strategies as st

import synthgen
from synthgen.dataset.layout import Layout
from synthgen.farm.pace import Pace
from synthgen.farm.sampling_notes import SamplingNotes
from synthgen.farm.shard_queue import ShardQueue
from synthgen.farm.tasks import JoinPieces, Piece, RenderPiece, WriteShard

WORKER = "synthgen.farm.worker_main"
SPEC = synthgen.load_spec("fine")


def simulate(layout, speeds, rng, loss_rate=0.0):
    """Run a queue on workers of these speeds, in scenes a second. Return the stored scenes by shard, and the time."""
    pace = Pace(SPEC, "raster")
    pace.record(1, 1.0)
    queue = ShardQueue(None, layout, range(layout.shards), pace, min_piece_s=1.0)
    stored = {}
    running = []  # When each task ends, its worker, and the task.
    idle = list(range(len(speeds)))
    now = 0.0
    while queue or running:
        while queue and idle:
            worker = idle.pop()
            task = queue.take(len(speeds), sum((end - now) * speeds[other] for end, other, _ in running))
            heapq.heappush(running, (now + len(task.scenes) / speeds[worker], worker, task))
        now, worker, task = heapq.heappop(running)
        idle.append(worker)
        if rng.random() < loss_rate:
            queue.retry(task)
        elif isinstance(task, RenderPiece):
            queue.finish(task, Piece(task.scenes, [], SamplingNotes()))
        else:
            assert task.shard not in stored
            parts = task.pieces if isinstance(task, JoinPieces) else [task]
            stored[task.shard] = [scene for part in parts for scene in part.scenes]
            queue.finish(task, None)
    assert queue.finished_images == layout.n * layout.views
    return stored, now


@given(st.integers(1, 3000), st.integers(10, 1000), st.integers(1, 64), st.integers(0, 100))
def test_every_scene_is_stored_once_and_in_order_whatever_is_lost(n, shard_size, workers, seed):
    rng = random.Random(seed)
    layout = Layout(n, shard_size, 2, 10)
    stored, _ = simulate(layout, [rng.uniform(0.3, 3) for _ in range(workers)], rng, loss_rate=0.2)
    assert stored == {shard: list(layout.scenes(shard)) for shard in range(layout.shards)}


@pytest.mark.parametrize(("n", "workers"), [(1000, 2), (1000, 16), (3000, 2), (3000, 8), (17_000, 16), (70_500, 64)])
def test_workers_finish_together(n, workers):
    rng = random.Random(0)
    speeds = [rng.uniform(0.95, 1.05) for _ in range(workers)]
    _, seconds = simulate(Layout(n, 1000, 1, 10), speeds, rng)
    assert seconds < 1.08 * n / sum(speeds)


def test_a_long_job_and_a_lone_worker_cut_no_shard():
    for n, workers in [(100_000, 8), (1000, 1)]:
        queue = ShardQueue(None, Layout(n, 1000, 1, 10), range(n // 1000), Pace(SPEC, "raster"), 0.25)
        assert isinstance(queue.take(workers, 0), WriteShard)


@pytest.mark.slow
def test_a_dataset_without_a_robot_grows_and_is_repaired_in_pieces(tmp_path, monkeypatch):
    job = ["render", "--task", "objects", "--objects", ROOT / "assets/parts", "--shard-size", 8]
    job += ["--set", "image={width: 64, height: 48}", "--set", "textures.count=4"]
    job += ["--set", "backgrounds.painted=4"]
    invoke(*job, "--n", 12, "--workers", 1, "--out", tmp_path / "whole")

    joins = []
    killed = []  # Both workers, once the first piece is rendered.
    finish = ShardQueue.finish

    def watch_and_kill(queue, task, answer):
        joins.append(isinstance(task, JoinPieces))
        if isinstance(task, RenderPiece) and not killed:
            killed.extend(child for child in psutil.Process().children() if WORKER in child.cmdline())
            for worker in killed:
                worker.kill()
        finish(queue, task, answer)

    monkeypatch.setattr(ShardQueue, "finish", watch_and_kill)
    monkeypatch.setattr(Pace, "scenes_in", lambda pace, seconds: 1)
    invoke(*job, "--n", 5, "--workers", 1, "--out", tmp_path / "cut")
    invoke(*job, "--n", 12, "--workers", 2, "--out", tmp_path / "cut")
    assert any(joins)
    assert len(killed) == 2
    assert contents(tmp_path / "cut") == contents(tmp_path / "whole")

    (tmp_path / "cut/train/000000.tar").write_bytes(b"")
    invoke("verify", tmp_path / "cut", "--repair")
    assert contents(tmp_path / "cut") == contents(tmp_path / "whole")
