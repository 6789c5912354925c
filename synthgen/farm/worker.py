"""Starts a worker process, exchanges messages with it, and notices when it crashes or hangs."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterable
from multiprocessing.connection import Connection
from multiprocessing.reduction import send_handle
from typing import IO, Any

from synthgen.errors import RenderError, SynthgenError
from synthgen.farm.tasks import (
    COUNTER_BYTES,
    CURRENT_SCENE,
    FINISHED_FRAMES,
    HEARTBEATS,
    STORING_SHARD,
    TASK_MICROSECONDS,
    map_counters,
)
from synthgen.render import engines

# Starting Blender and storing a shard give no heartbeats, and both can be slow on a network. So these two steps get
# at least this long, however short the timeout for a frame is.
_MIN_START_TIMEOUT_S = 300
_MIN_STORE_TIMEOUT_S = 1800
_POLL_INTERVAL_S = 0.5  # How often `receive` looks for a hang. A message ends the wait at once.

# An error quotes the end of the worker's log: enough for a short stack trace, and little enough for one screen.
_LOG_TAIL_BYTES = 4000
_LOG_TAIL_LINES = 12
_MAX_LOG_LINE_LENGTH = 200


class WorkerLost(RenderError):
    """A worker crashed or hung. Its task may succeed in another."""


class Worker:
    """The parent's handle on a worker process, which starts at once and imports Blender while it waits for a job.

    The process is a new interpreter, not a fork or a `spawn`: Blender survives neither, and neither runs under a
    script that lacks a `__main__` guard.
    """

    def __init__(self, device: str, threads: int, timeout_s: float, variables: dict[str, str] | None = None) -> None:
        """Start the process, with `variables` added to its environment.

        It counts as hung if it has work and gives no heartbeat for `timeout_s`.
        """
        engines.require_blender()
        self.ready = False  # Whether it has loaded its job and reported its device.
        self.variables = variables or {}
        self._timeout_s = timeout_s
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (closed by close)
        self._scratch = tempfile.TemporaryDirectory(prefix="synthgen-")

        with tempfile.TemporaryFile() as file:  # conda-forge's Python has no os.memfd_create.
            file.write(bytes(COUNTER_BYTES))
            counters_descriptor = os.dup(file.fileno())
        self._counters = map_counters(counters_descriptor)

        parent_socket, worker_socket = socket.socketpair()
        arguments = [str(worker_socket.fileno()), str(counters_descriptor), str(threads), self._scratch.name]
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "synthgen.farm.worker_main", *arguments],
            stdin=subprocess.PIPE,  # The worker exits when this pipe closes.
            stdout=self._log,
            stderr=subprocess.STDOUT,
            pass_fds=(worker_socket.fileno(), counters_descriptor),
            env=engines.environment(device, threads, self._scratch.name) | self.variables,
            start_new_session=True,  # Ctrl-C is for the parent, which then ends its workers.
        )
        worker_socket.close()
        os.close(counters_descriptor)
        self.connection = Connection(parent_socket.detach())

        self._job_sender: threading.Thread | None = None
        self._last_heartbeat_count = 0
        self._last_activity_time = time.monotonic()

    @property
    def finished_frames(self) -> int:
        """How many frames of its current task the worker has finished."""
        return int(self._counters[FINISHED_FRAMES])

    @property
    def task_seconds(self) -> float:
        """How long the worker has spent on its current or last task."""
        return int(self._counters[TASK_MICROSECONDS]) / 1e6

    def send_job(self, pickled_job: bytes) -> None:
        """Send the job once, without waiting. The worker answers with its `Device`, and is then ready for tasks."""
        if self._job_sender:
            return

        def send_in_background() -> None:
            self.send(sys.path)
            with contextlib.suppress(ConnectionError):
                self.connection.send_bytes(pickled_job)

        # A job is more than a socket holds, and a worker that is stuck must not hold up its parent.
        self._job_sender = threading.Thread(target=send_in_background, daemon=True)
        self._job_sender.start()

    def send(self, message: Any, files: Iterable[IO[bytes]] = ()) -> None:
        """Send a task and the open files that it needs, and restart the count of frames and the timeout."""
        self._counters[FINISHED_FRAMES] = 0
        self._last_activity_time = time.monotonic()
        with contextlib.suppress(ConnectionError):  # The next `receive` says why the worker is gone.
            self.connection.send(message)
            for file in files:
                send_handle(self.connection, file.fileno(), self.process.pid)

    def receive(self) -> Any:
        """Wait for the next message and return it. Raise the worker's error if it sent one, or `WorkerLost`."""
        while not self.connection.poll(_POLL_INTERVAL_S):
            self.raise_if_hung()
        try:
            message = self.connection.recv()
        except (EOFError, OSError):
            raise self._lost_error(_describe_exit(self.process.wait())) from None
        self._last_activity_time = time.monotonic()
        if isinstance(message, SynthgenError):
            raise message
        self.ready = True
        return message

    def raise_if_hung(self) -> None:
        """Raise `WorkerLost` if there has been neither a heartbeat nor a message for longer than the timeout."""
        if self._counters[HEARTBEATS] != self._last_heartbeat_count:
            self._last_heartbeat_count = int(self._counters[HEARTBEATS])
            self._last_activity_time = time.monotonic()
            return
        timeout_s = self._current_timeout_s()
        if time.monotonic() - self._last_activity_time > timeout_s:
            raise self._lost_error(f"hung for {timeout_s:g} s (--timeout)")

    def kill(self) -> None:
        """End the process, and wait until it is gone."""
        self.process.kill()
        self.process.wait()

    def close(self) -> None:
        """End the process, and free its pipes and temporary files."""
        self.kill()
        self.process.stdin.close()  # type: ignore[union-attr]
        if self._job_sender:
            self._job_sender.join()
        self.connection.close()
        self._log.close()
        self._scratch.cleanup()

    def _current_timeout_s(self) -> float:
        if not self.ready:
            return max(self._timeout_s, _MIN_START_TIMEOUT_S)
        if self._counters[CURRENT_SCENE] == STORING_SHARD:
            return max(self._timeout_s, _MIN_STORE_TIMEOUT_S)
        return max(self._timeout_s, 0)

    def _lost_error(self, what_happened: str) -> WorkerLost:
        log_tail = self._quote_log_tail()
        if not self.ready:
            return WorkerLost(f"Blender {what_happened} while starting.{log_tail}\n{engines.INSTALL_HINT}")
        scene = self._counters[CURRENT_SCENE]
        where = f" on scene {scene}" if scene >= 0 else ""
        return WorkerLost(f"A worker {what_happened}{where}.{log_tail}")

    def _quote_log_tail(self) -> str:
        """Return the last lines that the worker printed, each indented on a new line."""
        log_size = self._log.seek(0, os.SEEK_END)
        self._log.seek(max(log_size - _LOG_TAIL_BYTES, 0))
        text = self._log.read().decode(errors="replace")
        # A healthy start prints EGL_BAD_MATCH three times.
        lines = [line for line in text.splitlines() if line and "EGL_BAD_MATCH" not in line]
        return "".join(f"\n  | {line[:_MAX_LOG_LINE_LENGTH]}" for line in lines[-_LOG_TAIL_LINES:])


def _describe_exit(status: int) -> str:
    if status < 0:
        return f"was killed by {signal.Signals(-status).name}"
    return f"exited with status {status}"
