"""The worker process: the only kind that imports Blender. It renders tasks until its parent goes away."""

import faulthandler
import os
import pickle
import shutil
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

from synthgen.dataset.sample import Members
from synthgen.dataset.writer import ShardWriter
from synthgen.errors import InputError, RenderError, SynthgenError
from synthgen.farm.job import Job
from synthgen.farm.members import encode_frame
from synthgen.farm.tasks import BEATS, FRAMES, SCENE, STORING, SendSamples, Task, counters
from synthgen.render import engines
from synthgen.render.frame import Device, Frame
from synthgen.sampling import randomizers
from synthgen.sampling.labels import Label, labels
from synthgen.sampling.rejection import Tally
from synthgen.sampling.sampler import sample
from synthgen.sampling.scene import Scene
from synthgen.sampling.values import RECORDED_SCENES, drawn_values

_BATCH = 1000  # scenes sampled at a time, or fewer where each has many parts and views
_BATCH_POSES = 60_000
_HELD_BYTES = 100 << 20


class Service:
    """Feeds an engine from the parent's tasks, and sends each frame where its task wants it."""

    def __init__(self, job: Job, parent: Connection, watched: np.ndarray) -> None:
        self._job, self._parent, self._watched = job, parent, watched
        self._held: list[Members] = []
        self._held_bytes = 0
        self._values: dict[str, list[float]] = {}
        self._deliver: Callable[[int, int, Members], None]
        self._scenes: Scene
        self._labels: list[list[Label]]

    def scenes(self, device: Device) -> Iterator[Scene]:
        if self._job.device == "gpu" and device.kind != "gpu":
            raise InputError(f"--device gpu: Blender finds no GPU here, only {device.name}.")
        if self._job.device == "cpu" and device.kind != "cpu":
            raise InputError(f"--device cpu: Blender finds only {device.name}.\n{engines.INSTALL_HINT}")
        self._parent.send(device)
        while True:
            task, tally = self._parent.recv(), Tally(watch=self._at)
            self._watched[FRAMES], self._values = 0, {}
            if isinstance(task, SendSamples):
                self._deliver = self._hold
                yield from self._batches(task, tally)
                if task.blend:
                    engines.save_blend(task.blend)
                self._release(last=True)
            else:
                with ShardWriter(task.store, task.layout, task.shard) as writer:
                    self._deliver = writer.add
                    yield from self._batches(task, tally)
                    self._at(STORING)
                    notes = self._job.provenance(device) | {"sampling": tally.summary(), "values": self._values}
                    with task.store.explain_errors("write to"):
                        receipt = writer.commit(notes)
                self._parent.send(receipt)

    def sink(self, frame: Frame) -> None:
        world, scenes, label = self._job.world, self._scenes, self._labels[frame.row][frame.view]
        self._deliver(label["scene"], frame.view, encode_frame(self._job, scenes, frame, label))
        self._watched[FRAMES] += 1
        following = frame.row + (frame.view + 1 == world.spec.views)
        self._at(scenes.index[following] if following < len(scenes) else -1)

    def _hold(self, scene: int, view: int, members: Members) -> None:
        """Sending waits for the parent, which reads its workers in turn. So keep what memory allows."""
        self._held.append(members)
        self._held_bytes += sum(map(len, members.values()))
        if self._held_bytes > _HELD_BYTES:
            self._release(last=False)

    def _release(self, last: bool) -> None:
        self._parent.send((self._held, last))
        self._held, self._held_bytes = [], 0

    def _at(self, scene: int) -> None:
        self._watched[BEATS] += 1
        self._watched[SCENE] = scene

    def _batches(self, task: Task, tally: Tally) -> Iterator[Scene]:
        world = self._job.world
        step = int(np.clip(_BATCH_POSES // (world.spec.views * len(world.parts)), 1, _BATCH))
        for first in range(0, len(task.scenes), step):
            self._at(-1)
            self._scenes = sample(world, self._job.seed, task.scenes[first : first + step], tally)
            self._labels = labels(world, self._scenes)
            if len(recorded := self._scenes[self._scenes.index < RECORDED_SCENES]):
                for name, column in drawn_values(world, recorded).items():
                    self._values.setdefault(name, []).extend(column)
            self._at(self._scenes.index[0])
            yield self._scenes


def _die_with_parent() -> None:
    """Standard input is a pipe that nobody writes to: it ends when the parent does, however that happens."""
    os.read(0, 1)
    _leave(1)


def _leave(status: int) -> None:
    """At once, since Blender's own shutdown is slow, and has been known to hang."""
    shutil.rmtree(sys.argv[4], ignore_errors=True)
    os._exit(status)


def main() -> None:
    faulthandler.enable()
    threading.Thread(target=_die_with_parent, daemon=True).start()
    parent, watched, threads = Connection(int(sys.argv[1])), counters(int(sys.argv[2])), int(sys.argv[3])
    failure: Any = None
    try:
        engines.import_blender()  # while the parent is still loading the robot
        folders, pickled = parent.recv()
        sys.path += folders  # where the parent found the randomizers
        job = pickle.loads(pickled)
        del pickled
        if not randomizers.digests(job.world.spec).items() <= job.world.inputs.items():
            raise InputError("A randomizer's file is not what it was when the job began.")
        service = Service(job, parent, watched)
        engines.create(job.engine, job.world, job.buffers, job.device, threads).run(service.scenes, service.sink)
    except (EOFError, ConnectionError):
        pass
    except SynthgenError as error:
        failure = error
    except Exception:
        at = f" on scene {watched[SCENE]}" if watched[BEATS] and watched[SCENE] >= 0 else ""
        failure = RenderError(f"A worker failed{at}:\n{traceback.format_exc()}")
    if failure:
        parent.send(failure)
    _leave(0)


if __name__ == "__main__":
    main()
