"""Keeps Blender from starting a pool of threads in a worker that has one core.

Blender's pool, which is oneTBB's, is sized when bpy is imported, by the cores that the process may run on. If Cycles is
then told to use one thread, a thread of that pool spins for as long as each frame takes, and so slows other workers.
"""

import contextlib
import os
from collections.abc import Iterator


@contextlib.contextmanager
def sized_for(threads: int) -> Iterator[None]:
    """Import bpy within this block. For one thread, the process seems to have one core until the block ends."""
    if threads > 1:
        yield
        return
    cores = sorted(os.sched_getaffinity(0))
    # Workers that start together have neighbouring ids, and so mostly take different cores.
    os.sched_setaffinity(0, [cores[os.getpid() % len(cores)]])
    try:
        yield
    finally:
        for thread in os.listdir("/proc/self/task"):  # Those that began meanwhile have the one core too.
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread), cores)
