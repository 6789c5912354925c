"""The worker process: the only kind that imports Blender. It renders tasks until its parent goes away.

`Worker` starts it with four arguments: the descriptor of a socket to the parent, the descriptor of the shared
counters, the number of threads, and a scratch folder.
"""

import faulthandler
import os
import shutil
import sys
import threading
import traceback
from multiprocessing.connection import Connection

import numpy as np

from synthgen.errors import InputError, RenderError, SynthgenError
from synthgen.farm.tasks import (
    CURRENT_SCENE,
    HEARTBEATS,
    map_counters,
)
from synthgen.render import engines, thread_pool
from synthgen.resources import collect_garbage_less_often


def _run(parent: Connection, counters: np.ndarray, threads: int) -> None:
    """Load Blender and the job, and run the parent's tasks for ever."""
    # These are slow to import, and so wait until the process is set up to be quick and to end with its parent.
    from synthgen.farm.task_runner import TaskRunner
    from synthgen.sampling import randomizers

    with thread_pool.sized_for(threads):
        engines.import_blender()  # Meanwhile the parent is still loading the robot.
    sys.path += parent.recv()  # That is where the parent found the randomizers.
    job = parent.recv()
    for key, digest in randomizers.digests(job.world.spec).items():
        if job.world.inputs.get(key) != digest:
            raise InputError("A randomizer's file is not what it was when the job began.")
    runner = TaskRunner(job, parent, counters)
    engine = engines.create(job.engine, job.world, job.buffers, job.device, threads)
    engine.run(runner.scene_batches, runner.on_frame)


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
    collect_garbage_less_often()
    threading.Thread(target=_exit_when_parent_ends, args=(scratch_folder,), daemon=True).start()
    parent = Connection(int(socket_descriptor))
    counters = map_counters(int(counters_descriptor))

    failure: SynthgenError | None = None
    try:
        _run(parent, counters, int(threads))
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
