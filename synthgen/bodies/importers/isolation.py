"""Runs native decoders in a process of their own, so that a file which crashes or hangs one is only an error.

The process starts on first use, serves all later calls, and ends when its standard input is closed.
"""

import atexit
import os
import pickle
import select
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import Any, TypeVar

from synthgen.bodies.importers.model import FormatError

Result = TypeVar("Result")

_TIME_LIMIT_S = 300  # For one file. A million triangles take a few seconds.
_MEMORY_LIMIT = 8 * 2**30  # Bytes. A damaged count can ask for any amount.
_START = "import sys; sys.path[:] = sys.argv[1:]; from synthgen.bodies.importers.isolation import serve; serve()"

_lock = threading.Lock()
_processes: dict[int, subprocess.Popen] = {}  # By their parent's id, since a forked child must not share one.


def run_isolated(function: Callable[..., Result], *arguments: Any) -> Result:
    """Return `function(*arguments)`, or raise `FormatError` if it fails in any way. All must be picklable."""
    with _lock:
        process = _running_process()
        assert process.stdin and process.stdout
        try:
            pickle.dump((function, arguments), process.stdin)
            process.stdin.flush()
            has_answered, _, _ = select.select([process.stdout], [], [], _TIME_LIMIT_S)
            if not has_answered:
                raise FormatError(f"was not read within {_TIME_LIMIT_S} seconds. It may be damaged.")
            result, problem = pickle.load(process.stdout)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            _stop()
            raise FormatError("is truncated or damaged: it crashed the importer.") from None
        except BaseException:
            _stop()  # Its answer would be taken for that of the next call.
            raise
    if problem:
        raise FormatError(problem)
    return result


def _running_process() -> subprocess.Popen:
    process = _processes.get(os.getpid())
    if process is None or process.poll() is not None:
        _stop()
        process = subprocess.Popen(
            [sys.executable, "-c", _START, *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        )
        _processes[os.getpid()] = process
    return process


@atexit.register
def _stop() -> None:
    process = _processes.pop(os.getpid(), None)
    if process is not None:
        process.kill()
        process.communicate()


def serve() -> None:
    """Answer the parent's calls until it closes the pipe."""
    import resource

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux" and resource.getrlimit(resource.RLIMIT_DATA)[1] == resource.RLIM_INFINITY:
        resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_LIMIT, _MEMORY_LIMIT))
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # Open CASCADE prints as it reads.
    while True:
        try:
            function, arguments = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        signal.alarm(2 * _TIME_LIMIT_S)  # A hung decoder must end even if its parent was killed.
        pickle.dump(_call(function, arguments), answers)
        answers.flush()
        signal.alarm(0)


def _call(function: Callable[..., Any], arguments: tuple) -> tuple[Any, str | None]:
    """Return the function's result, and what went wrong."""
    try:
        return function(*arguments), None
    except FormatError as error:
        return None, str(error)
    except Exception as error:  # Each decoder fails in its own way.
        return None, f"cannot be read ({error!r})."
