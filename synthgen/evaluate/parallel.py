"""Spreads a test set over the cores. The fits are many small NumPy calls, which threads would not speed up."""

import ctypes
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, TypeVar

import cv2

from synthgen import resources
from synthgen.errors import SynthgenError
from synthgen.progress import progress_bar

Result = TypeVar("Result")

_PROCESS_BYTES = 1 << 30  # Generous for a network and a scene's photographs.
_MIN_ITEMS_PER_PROCESS = 2  # Each process loads the networks again, which takes about as long as an item.
_PR_SET_PDEATHSIG = 1

_function: Callable[[int], Any]  # In a child process, what it computes.


def map_in_processes(function: Callable[[int], Result], count: int, unit: str) -> list[Result]:
    """Return `function` of 0, 1, ... `count` - 1, with a progress bar. It may run in other processes.

    Those are forks, which need neither to pickle `function` nor to import the user's script again. A process that has
    threads or has run a network cannot be forked safely, and does the work itself.
    """
    fit_in_memory = resources.memory() // _PROCESS_BYTES
    processes = min(resources.cores(), fit_in_memory, count // _MIN_ITEMS_PER_PROCESS)
    if processes < 2 or not _can_fork():
        return _with_progress(map(function, range(count)), count, unit)
    opencv_threads = cv2.getNumThreads()
    cv2.setNumThreads(1)  # This ends OpenCV's threads. OpenBLAS ends its own before a fork.
    pool = ProcessPoolExecutor(processes, multiprocessing.get_context("fork"), _set_up_child, (function,))
    try:
        return _with_progress(pool.map(_call, range(count)), count, unit)
    except BrokenProcessPool:
        raise SynthgenError("A process of the evaluation was killed. The machine may be short of memory.") from None
    finally:
        pool.shutdown(cancel_futures=True)
        cv2.setNumThreads(opencv_threads)


def _with_progress(results: Iterator[Result], count: int, unit: str) -> list[Result]:
    return list(progress_bar(results, total=count, desc="Evaluating", unit=f" {unit}", leave=False))


def _can_fork() -> bool:
    if sys.platform != "linux" or multiprocessing.current_process().daemon:
        return False
    return threading.active_count() == 1 and not {"torch", "onnxruntime"} & sys.modules.keys()


def _set_up_child(function: Callable[[int], Any]) -> None:
    global _function
    _function = function
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)  # It ends with its parent, however that ends.
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    os.environ["OMP_NUM_THREADS"] = "1"


def _call(index: int) -> Any:
    return _function(index)
