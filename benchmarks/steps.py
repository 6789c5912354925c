"""Runs synthgen's commands once each, so that a long benchmark goes on where it stopped, and prints Markdown."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import click

from synthgen.files import SHIPPED_ROOT
from synthgen.resources import cores


def stage(out: Path, jobs: dict[str, list[Any]], at_once: int) -> None:
    """Run synthgen commands in the folder `out`. A job's key is the file that marks it as done."""
    out.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(at_once) as pool:
        list(pool.map(lambda marker: _run_unless_done(out, marker, jobs[marker]), jobs))


def render(out: Path, datasets: dict[str, list[Any]]) -> None:
    """Render each dataset into data/NAME, with its options."""
    jobs = {}
    for name, options in datasets.items():
        jobs[f"data/{name}.done"] = ["render", *options, "--out", f"data/{name}"]
    stage(out, jobs, 1)


def evaluate(out: Path, tests: dict[str, list[Any]]) -> dict[str, Any]:
    """Evaluate with each test's options, and return the scores by name. Those older than any weights are redone."""
    weights = [*(SHIPPED_ROOT / "assets/weights").iterdir(), *out.glob("runs/*/model.safetensors")]
    weights_mtime = max(path.stat().st_mtime for path in weights)
    jobs = {}
    for name, options in tests.items():
        marker = f"scores/{name}.done"
        if (out / marker).exists() and (out / marker).stat().st_mtime < weights_mtime:
            (out / marker).unlink()
        jobs[marker] = ["evaluate", *options, "--json", f"scores/{name}.json", "--out", f"scores/{name}.html"]
    stage(out, jobs, cores())
    return {name: json.loads((out / f"scores/{name}.json").read_text()) for name in tests}


def markdown(header: Sequence[str], rows: dict[str, list[str]]) -> str:
    """Return a Markdown table, with each row's key in the first column and its cells aligned to the right."""
    lines = [["", *header], ["---"] + ["---:"] * len(header)]
    lines += [[name, *cells] for name, cells in rows.items()]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _run_unless_done(out: Path, marker: str, words: list[Any]) -> None:
    """The marker file holds the command, so a command that has changed is run again."""
    command = [str(word) for word in words]
    command_line = " ".join(command)
    marker_file = out / marker
    if marker_file.exists() and marker_file.read_text() == command_line:
        return
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    # What the command prints goes to standard error, so that standard output has only the tables.
    if subprocess.call([sys.executable, "-m", "synthgen", *command], cwd=out, env=environment, stdout=2):
        raise click.ClickException(f"synthgen {command_line} failed in {out}.")
    marker_file.write_text(command_line)
