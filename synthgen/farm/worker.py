"""A worker process, as its parent sees it."""

import contextlib
import os
import pickle
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from multiprocessing.connection import Connection
from typing import Any

from synthgen.errors import RenderError, SynthgenError
from synthgen.farm.tasks import BEATS, COUNTER_BYTES, FRAMES, SCENE, STORING, counters
from synthgen.render import engines

_LOG_LINES = 12
_STARTING, _STORING = 300, 1800  # seconds that these may take at least, on a slow network


class WorkerLost(RenderError):
    """A worker crashed or hung. Its task may succeed in another."""


class Worker:
    """Starts at once, and imports Blender while it waits to be sent a job.

    It is a new interpreter, not a fork or a `spawn`: Blender survives neither, and neither runs under a
    script that lacks a `__main__` guard.
    """

    def __init__(self, device: str, threads: int, patience: float, variables: dict[str, str] | None = None) -> None:
        """A worker that shows no sign of life for `patience` seconds, while it has work, counts as hung."""
        engines.require_blender()
        self._patience, self.ready = patience, False
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (closed by close)
        self._scratch = tempfile.TemporaryDirectory(prefix="synthgen-")
        with tempfile.TemporaryFile() as file:  # conda-forge's Python has no os.memfd_create
            file.write(bytes(COUNTER_BYTES))
            shared = os.dup(file.fileno())
        self._counters = counters(shared)
        ours, theirs = socket.socketpair()
        self.process = subprocess.Popen(
            [
                sys.executable,
                "-P",
                "-m",
                "synthgen.farm.worker_main",
                str(theirs.fileno()),
                str(shared),
                str(threads),
                self._scratch.name,
            ],
            stdin=subprocess.PIPE,
            stdout=self._log,
            stderr=subprocess.STDOUT,
            pass_fds=(theirs.fileno(), shared),
            env=engines.environment(device, threads, self._scratch.name) | (variables or {}),
            start_new_session=True,  # Ctrl-C is for the parent, which then ends its workers
        )
        theirs.close()
        os.close(shared)
        self.connection = Connection(ours.detach())
        self._sender: threading.Thread | None = None
        self._beats, self._heard = 0, time.monotonic()

    @property
    def frames(self) -> int:
        """Finished in the task in hand."""
        return int(self._counters[FRAMES])

    def start(self, job: Any) -> None:
        """The worker answers with its device."""
        # A job is more than a socket holds, and a worker that is stuck must not hold up its parent.
        self._sender = threading.Thread(target=self.send, args=((sys.path, pickle.dumps(job)),), daemon=True)
        self._sender.start()

    def send(self, message: Any) -> None:
        self._counters[FRAMES], self._heard = 0, time.monotonic()
        with contextlib.suppress(ConnectionError):  # the next receive says why it is gone
            self.connection.send(message)

    def receive(self) -> Any:
        """Wait for the next message. Raises the worker's error if it sent one."""
        while not self.connection.poll(0.5):
            self.check_pulse()
        try:
            message = self.connection.recv()
        except (EOFError, OSError):
            status = self.process.wait()
            how = f"was killed by {signal.Signals(-status).name}" if status < 0 else f"exited with status {status}"
            raise self._lost(how) from None
        self._heard = time.monotonic()
        if isinstance(message, SynthgenError):
            raise message
        self.ready = True
        return message

    def check_pulse(self) -> None:
        if self._counters[BEATS] != self._beats:
            self._beats, self._heard = int(self._counters[BEATS]), time.monotonic()
            return
        least = _STARTING if not self.ready else _STORING if self._counters[SCENE] == STORING else 0
        if time.monotonic() - self._heard > (limit := max(self._patience, least)):
            raise self._lost(f"hung for {limit:g} s (--timeout)")

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        self.process.stdin.close()  # type: ignore[union-attr]
        if self._sender:
            self._sender.join()
        self.connection.close()
        self._log.close()
        self._scratch.cleanup()

    def _lost(self, how: str) -> WorkerLost:
        self._log.seek(max(self._log.seek(0, os.SEEK_END) - 4000, 0))
        # A healthy start prints EGL_BAD_MATCH three times.
        lines = [k for k in self._log.read().decode(errors="replace").splitlines() if k and "EGL_BAD_MATCH" not in k]
        said = "".join(f"\n  | {line[:200]}" for line in lines[-_LOG_LINES:])
        if not self.ready:
            return WorkerLost(f"Blender {how} while starting.{said}\n{engines.INSTALL_HINT}")
        scene = self._counters[SCENE]
        return WorkerLost(f"A worker {how}{f' on scene {scene}' if scene >= 0 else ''}.{said}")
