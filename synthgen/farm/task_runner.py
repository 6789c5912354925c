"""What a worker process does with each task that its parent sends."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle
from typing import IO

import numpy as np

from synthgen.dataset.layout import Receipt
from synthgen.dataset.pieces import PieceWriter, read_piece
from synthgen.dataset.sample import Members
from synthgen.dataset.writer import ShardWriter
from synthgen.errors import InputError
from synthgen.farm.job import Job
from synthgen.farm.members import encode_frame
from synthgen.farm.sampling_notes import SamplingNotes
from synthgen.farm.tasks import (
    CURRENT_SCENE,
    FINISHED_FRAMES,
    HEARTBEATS,
    NO_SCENE,
    STORING_SHARD,
    TASK_MICROSECONDS,
    JoinPieces,
    Piece,
    RenderPiece,
    SendSamples,
    WriteShard,
)
from synthgen.render import engines
from synthgen.render.frame import Device, Frame
from synthgen.sampling.labels import Label, labels
from synthgen.sampling.rejection import Tally
from synthgen.sampling.sampler import batch_size, sample
from synthgen.sampling.scene import Scene
from synthgen.sampling.values import RECORDED_SCENES, drawn_values

# Sending waits for the parent, which reads its workers in turn. So a worker buffers this much before it sends.
_MAX_BUFFERED_BYTES = 100 * 2**20
_PIECE_BUFFER_BYTES = 2**20


class TaskRunner:
    """Turns the parent's tasks into scenes for an engine, and sends each rendered frame where its task wants it.

    The engine owns the loop. It takes a batch from `scene_batches`, and passes all of its frames to `on_frame` before
    it takes the next.
    """

    def __init__(self, job: Job, parent: Connection, counters: np.ndarray) -> None:
        self._job = job
        self._parent = parent
        self._counters = counters
        self._buffered_samples: list[Members] = []
        self._buffered_bytes = 0
        # These belong to the current task.
        self._task_start_time = 0.0
        self._add_sample: Callable[[int, int, Members], None]  # It takes the scene's index, the view and the files.
        # These belong to the current batch.
        self._scenes: Scene
        self._labels: list[list[Label]]

    def scene_batches(self, device: Device) -> Iterator[Scene]:
        """Report the engine's device to the parent, and then yield the batches of one task after another, for ever."""
        _check_device(self._job.device, device)
        self._parent.send(device)
        while True:
            task = self._parent.recv()
            self._task_start_time = time.monotonic()
            self._counters[FINISHED_FRAMES] = 0
            if isinstance(task, SendSamples):
                yield from self._send_samples(task)
            elif isinstance(task, RenderPiece):
                yield from self._render_piece(task)
            elif isinstance(task, JoinPieces):
                self._join_pieces(task, device)
            else:
                yield from self._write_shard(task, device)

    def on_frame(self, frame: Frame) -> None:
        """Encode a frame of the current batch, hand it to the task, and record which scene comes next."""
        scenes = self._scenes
        label = self._labels[frame.row][frame.view]
        self._add_sample(label["scene"], frame.view, encode_frame(self._job, scenes, frame, label))
        self._counters[FINISHED_FRAMES] += 1
        is_last_view = frame.view + 1 == self._job.world.spec.views
        next_row = frame.row + 1 if is_last_view else frame.row
        self._heartbeat(scenes.index[next_row] if next_row < len(scenes) else NO_SCENE)

    def _send_samples(self, task: SendSamples) -> Iterator[Scene]:
        self._add_sample = self._buffer_sample
        yield from self._sample_batches(task.scenes)
        if task.blend_path:
            engines.save_blend(task.blend_path)
        self._flush_samples(is_last=True)

    def _write_shard(self, task: WriteShard, device: Device) -> Iterator[Scene]:
        notes = SamplingNotes()
        with ShardWriter(task.store, task.layout, task.shard) as writer:
            self._add_sample = writer.add
            yield from self._sample_batches(task.scenes, notes)
            receipt = self._commit(writer, notes, device)
        self._parent.send(receipt)

    def _render_piece(self, task: RenderPiece) -> Iterator[Scene]:
        notes = SamplingNotes()
        with self._receive_file() as file:
            writer = PieceWriter(task.store, file)
            self._add_sample = writer.add
            yield from self._sample_batches(task.scenes, notes)
            index = writer.finish()
        self._parent.send(Piece(task.scenes, index, notes))

    def _join_pieces(self, task: JoinPieces, device: Device) -> None:
        self._heartbeat(STORING_SHARD)
        notes = SamplingNotes()
        with contextlib.ExitStack() as stack:
            files = [stack.enter_context(self._receive_file()) for _ in task.pieces]
            writer = stack.enter_context(ShardWriter(task.store, task.layout, task.shard))
            for piece, file in zip(task.pieces, files, strict=True):
                notes.add(piece.notes)
                for scene, view, members in read_piece(file, piece.index):
                    writer.add(scene, view, members)
            receipt = self._commit(writer, notes, device)
        self._parent.send(receipt)

    @contextlib.contextmanager
    def _receive_file(self) -> Iterator[IO[bytes]]:
        file = open(recv_handle(self._parent), "rb+", buffering=_PIECE_BUFFER_BYTES)  # noqa: SIM115
        try:
            yield file
        finally:
            with contextlib.suppress(OSError):  # On a full disk, closing tries to write the buffer again.
                file.close()

    def _commit(self, writer: ShardWriter, notes: SamplingNotes, device: Device) -> Receipt:
        self._heartbeat(STORING_SHARD)
        return writer.commit(self._job.provenance(device) | notes.for_receipt())

    def _sample_batches(self, indices: Sequence[int], notes: SamplingNotes | None = None) -> Iterator[Scene]:
        """Sample and label these scenes, and yield them a batch at a time. How they were drawn is added to `notes`."""
        world = self._job.world
        step = batch_size(world)
        for start in range(0, len(indices), step):
            self._heartbeat(NO_SCENE)
            tally = Tally(watch=self._heartbeat)
            self._scenes = sample(world, self._job.seed, indices[start : start + step], tally)
            self._labels = labels(world, self._scenes)
            if notes is not None:
                notes.add_tally(tally)
                recorded_scenes = self._scenes[self._scenes.index < RECORDED_SCENES]
                if len(recorded_scenes):
                    notes.add_values(drawn_values(world, recorded_scenes))
            self._heartbeat(self._scenes.index[0])
            yield self._scenes

    def _buffer_sample(self, scene: int, view: int, members: Members) -> None:
        self._buffered_samples.append(members)
        self._buffered_bytes += sum(len(data) for data in members.values())
        if self._buffered_bytes > _MAX_BUFFERED_BYTES:
            self._flush_samples(is_last=False)

    def _flush_samples(self, is_last: bool) -> None:
        self._parent.send((self._buffered_samples, is_last))
        self._buffered_samples = []
        self._buffered_bytes = 0

    def _heartbeat(self, scene: int) -> None:
        """Show the parent that this worker is making progress, and which scene to name if it crashes."""
        self._counters[HEARTBEATS] += 1
        self._counters[CURRENT_SCENE] = scene
        self._counters[TASK_MICROSECONDS] = 1e6 * (time.monotonic() - self._task_start_time)


def _check_device(requested: str, device: Device) -> None:
    if requested == "gpu" and device.kind != "gpu":
        raise InputError(f"--device gpu: Blender finds no GPU here, only {device.name}.")
    if requested == "cpu" and device.kind != "cpu":
        raise InputError(f"--device cpu: Blender finds only {device.name}.\n{engines.INSTALL_HINT}")
