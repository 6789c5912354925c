"""The worker process: the only kind that imports Blender. It renders tasks until its parent goes away.

`Worker` starts it with four arguments: the descriptor of a socket to the parent, the descriptor of the shared
counters, the number of threads, and a scratch folder.
"""

import faulthandler
import os
import pickle
import shutil
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection

import numpy as np

from synthgen.dataset.sample import Members
from synthgen.dataset.writer import ShardWriter
from synthgen.errors import InputError, RenderError, SynthgenError
from synthgen.farm.job import Job
from synthgen.farm.members import encode_frame
from synthgen.farm.tasks import (
    CURRENT_SCENE,
    FINISHED_FRAMES,
    HEARTBEATS,
    NO_SCENE,
    STORING_SHARD,
    SendSamples,
    Task,
    WriteShard,
    map_counters,
)
from synthgen.render import engines
from synthgen.render.frame import Device, Frame
from synthgen.sampling import randomizers
from synthgen.sampling.labels import Label, labels
from synthgen.sampling.rejection import Tally
from synthgen.sampling.sampler import batch_size, sample
from synthgen.sampling.scene import Scene
from synthgen.sampling.values import RECORDED_SCENES, drawn_values

# Sending waits for the parent, which reads its workers in turn. So a worker buffers this much before it sends.
_MAX_BUFFERED_BYTES = 100 * 2**20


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
        self._drawn_values: dict[str, list[float]] = {}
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
            tally = Tally(watch=self._heartbeat)
            self._counters[FINISHED_FRAMES] = 0
            self._drawn_values = {}
            if isinstance(task, SendSamples):
                yield from self._send_samples(task, tally)
            else:
                yield from self._write_shard(task, tally, device)

    def on_frame(self, frame: Frame) -> None:
        """Encode a frame of the current batch, hand it to the task, and record which scene comes next."""
        scenes = self._scenes
        label = self._labels[frame.row][frame.view]
        self._add_sample(label["scene"], frame.view, encode_frame(self._job, scenes, frame, label))
        self._counters[FINISHED_FRAMES] += 1
        is_last_view = frame.view + 1 == self._job.world.spec.views
        next_row = frame.row + 1 if is_last_view else frame.row
        self._heartbeat(scenes.index[next_row] if next_row < len(scenes) else NO_SCENE)

    def _send_samples(self, task: SendSamples, tally: Tally) -> Iterator[Scene]:
        self._add_sample = self._buffer_sample
        yield from self._sample_batches(task, tally)
        if task.blend_path:
            engines.save_blend(task.blend_path)
        self._flush_samples(is_last=True)

    def _write_shard(self, task: WriteShard, tally: Tally, device: Device) -> Iterator[Scene]:
        with ShardWriter(task.store, task.layout, task.shard) as writer:
            self._add_sample = writer.add
            yield from self._sample_batches(task, tally)
            self._heartbeat(STORING_SHARD)
            notes = self._job.provenance(device) | {"sampling": tally.summary(), "values": self._drawn_values}
            with task.store.explain_errors("write to"):
                receipt = writer.commit(notes)
        self._parent.send(receipt)

    def _sample_batches(self, task: Task, tally: Tally) -> Iterator[Scene]:
        """Sample and label the task's scenes, and yield them a batch at a time."""
        world = self._job.world
        step = batch_size(world)
        for start in range(0, len(task.scenes), step):
            self._heartbeat(NO_SCENE)
            indices = task.scenes[start : start + step]
            self._scenes = sample(world, self._job.seed, indices, tally)
            self._labels = labels(world, self._scenes)
            self._record_drawn_values()
            self._heartbeat(self._scenes.index[0])
            yield self._scenes

    def _record_drawn_values(self) -> None:
        """Keep the random values of the dataset's first scenes, for the shard's receipt."""
        recorded_scenes = self._scenes[self._scenes.index < RECORDED_SCENES]
        if len(recorded_scenes) == 0:
            return
        for name, values in drawn_values(self._job.world, recorded_scenes).items():
            self._drawn_values.setdefault(name, []).extend(values)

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


def _check_device(requested: str, device: Device) -> None:
    if requested == "gpu" and device.kind != "gpu":
        raise InputError(f"--device gpu: Blender finds no GPU here, only {device.name}.")
    if requested == "cpu" and device.kind != "cpu":
        raise InputError(f"--device cpu: Blender finds only {device.name}.\n{engines.INSTALL_HINT}")


def _receive_job(parent: Connection) -> Job:
    import_paths, pickled_job = parent.recv()
    sys.path += import_paths  # They are where the parent found the randomizers.
    job: Job = pickle.loads(pickled_job)
    for key, digest in randomizers.digests(job.world.spec).items():
        if job.world.inputs.get(key) != digest:
            raise InputError("A randomizer's file is not what it was when the job began.")
    return job


def _unexpected_error(counters: np.ndarray) -> RenderError:
    """Return an error that quotes the exception that is being handled, and names the scene if there is one."""
    has_scene = counters[HEARTBEATS] > 0 and counters[CURRENT_SCENE] >= 0
    where = f" on scene {counters[CURRENT_SCENE]}" if has_scene else ""
    return RenderError(f"A worker failed{where}:\n{traceback.format_exc()}")


def _exit_when_parent_ends(scratch_folder: str) -> None:
    """Wait on standard input, a pipe that nobody writes to. It closes when the parent ends, however that happens."""
    os.read(0, 1)
    _exit_immediately(1, scratch_folder)


def _exit_immediately(status: int, scratch_folder: str) -> None:
    """Exit without Blender's own shutdown, which is slow, and has been known to hang."""
    shutil.rmtree(scratch_folder, ignore_errors=True)
    os._exit(status)


def main() -> None:
    """Run the worker process. It never returns."""
    socket_descriptor, counters_descriptor, threads, scratch_folder = sys.argv[1:]
    faulthandler.enable()
    threading.Thread(target=_exit_when_parent_ends, args=(scratch_folder,), daemon=True).start()
    parent = Connection(int(socket_descriptor))
    counters = map_counters(int(counters_descriptor))

    failure: SynthgenError | None = None
    try:
        engines.import_blender()  # Meanwhile the parent is still loading the robot.
        job = _receive_job(parent)
        runner = TaskRunner(job, parent, counters)
        engine = engines.create(job.engine, job.world, job.buffers, job.device, int(threads))
        engine.run(runner.scene_batches, runner.on_frame)
    except (EOFError, ConnectionError):
        pass  # The parent has gone, so there is nobody to tell.
    except SynthgenError as error:
        failure = error
    except Exception:
        failure = _unexpected_error(counters)
    if failure is not None:
        parent.send(failure)
    _exit_immediately(0, scratch_folder)


if __name__ == "__main__":
    main()
