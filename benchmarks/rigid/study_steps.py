"""Renders, trains and evaluates for study.py, and keeps a record of each step with its CPU time."""

import json
import os
import subprocess
import sys
import threading
from collections import defaultdict
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import click

from synthgen.files import write_json

_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}


@dataclass
class Record:
    """What became of one step."""

    command: list[str]  # empty for a dataset that was rendered elsewhere
    output: str  # the folder or the file that it makes
    cpu_minutes: float = 0.0  # of all attempts, with start-up
    is_done: bool = False


class Steps:
    """Runs each named step once. Several threads may ask for the same one."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self._locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        (self.folder / "steps").mkdir(parents=True, exist_ok=True)

    def record(self, name: str) -> Record | None:
        """Return a step's record, or None if it has not begun."""
        file = self._file(name, "json")
        return Record(**json.loads(file.read_text())) if file.exists() else None

    def adopt(self, name: str, output: Path, cpu_minutes: float) -> None:
        """Take an existing folder for a step's result."""
        self._save(name, Record([], str(output.absolute()), cpu_minutes, is_done=True))

    def run(self, name: str, words: list[Any], output: Path) -> Record:
        """Run a synthgen command unless that is done or adopted. An interrupted one goes on where it stopped."""
        command = [str(word) for word in words]
        with self._locks[name]:
            record = self.record(name) or Record(command, str(output))
            if record.is_done and record.command in ([], command):
                return record
            if record.command != command and output.exists():
                raise click.ClickException(f"{output} was made with other options. Repeat those, or change --out.")
            click.echo(f"synthgen {' '.join(command)}", err=True)
            log = self._file(name, "log")
            status, cpu_minutes = _run_timed(command, log)
            record = Record(command, str(output), record.cpu_minutes + cpu_minutes, is_done=status == 0)
            self._save(name, record)
            if status:
                raise click.ClickException(f"The step {name} failed. See {log}.")
            return record

    def _save(self, name: str, record: Record) -> None:
        write_json(self._file(name, "json"), asdict(record))

    def _file(self, name: str, suffix: str) -> Path:
        return self.folder / "steps" / f"{name}.{suffix}"


def _run_timed(command: list[str], log: Path) -> tuple[int, float]:
    """Return a command's exit status, and the CPU minutes that it took together with its workers."""
    with log.open("a") as file:
        process = subprocess.Popen(
            [sys.executable, "-m", "synthgen", *command], stdout=file, stderr=file, env=os.environ | _ONE_THREAD
        )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    return process.returncode, (usage.ru_utime + usage.ru_stime) / 60
