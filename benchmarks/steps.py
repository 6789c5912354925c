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

from synthgen.files import SHIPPED
from synthgen.resources import cores


def stage(out: Path, jobs: dict[str, list[Any]], at_once: int) -> None:
    """Runs in the folder `out`. Each job's name is that of the file that says it is done."""
    out.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(at_once) as pool:
        list(pool.map(lambda name: _once(out, name, jobs[name]), jobs))


def render(out: Path, datasets: dict[str, list[Any]]) -> None:
    """Each into data/NAME, with those options."""
    stage(out, {f"data/{name}.done": ["render", *how, "--out", f"data/{name}"] for name, how in datasets.items()}, 1)


def evaluate(out: Path, tests: dict[str, list[Any]]) -> dict[str, Any]:
    """The scores with those options. Any that are older than some weights are made again."""
    weights = [*(SHIPPED / "assets/weights").iterdir(), *out.glob("runs/*/model.safetensors")]
    changed = max(path.stat().st_mtime for path in weights)
    for mark in (out / f"scores/{name}.done" for name in tests):
        if mark.exists() and mark.stat().st_mtime < changed:
            mark.unlink()
    jobs = {
        f"scores/{name}.done": ["evaluate", *how, "--json", f"scores/{name}.json", "--out", f"scores/{name}.html"]
        for name, how in tests.items()
    }
    stage(out, jobs, cores())
    return {name: json.loads((out / f"scores/{name}.json").read_text()) for name in tests}


def markdown(header: Sequence[str], rows: dict[str, list[str]]) -> str:
    lines = [["", *header], ["---", *["---:"] * len(header)], *([name, *cells] for name, cells in rows.items())]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _once(out: Path, done: str, words: list[Any]) -> None:
    command, mark = [str(word) for word in words], out / done
    if not mark.exists() or mark.read_text() != " ".join(command):
        environment = os.environ | {"OMP_NUM_THREADS": "1"}
        if subprocess.call([sys.executable, "-m", "synthgen", *command], cwd=out, env=environment, stdout=2):
            raise click.ClickException(f"synthgen {' '.join(command)} failed in {out}.")
        mark.write_text(" ".join(command))
