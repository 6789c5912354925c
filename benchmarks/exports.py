"""CPU seconds of each export, of `inspect` and of `preview`, on `objects` and `bin` at two sizes."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
from steps import markdown

import synthgen

FORMATS = ("yolo", "coco", "bop", "parquet")


def command_seconds(folder: str, *words: object) -> float:
    """Run a synthgen command in `folder`, and return its CPU seconds, with those of its start and of its workers."""
    before = os.times()
    command = [sys.executable, "-m", "synthgen", *map(str, words)]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if result.returncode:
        raise click.ClickException(f"{' '.join(command)}: {result.stderr}")
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def time_dataset(folder: str, task: str, images: int) -> dict[str, str]:
    """Render a dataset, and return a cell for each command. An export's has the time in Python in brackets."""
    name = f"{task}-{images}"
    scenes = images // synthgen.load_spec(task).views
    cells = {"`render`": command_seconds(folder, "render", "--task", task, "--n", scenes, "--out", name)}
    cells["`preview`"] = command_seconds(folder, "preview", "--task", task, "--n", max(scenes // 10, 1))
    cells["`inspect`"] = command_seconds(folder, "inspect", name)
    cells["`verify`"] = command_seconds(folder, "verify", name)
    texts = {title: f"{seconds:.1f}" for title, seconds in cells.items()}
    for format in FORMATS:
        seconds = command_seconds(folder, "export", name, "--format", format, "--out", f"{name}-{format}")
        started = time.process_time()
        synthgen.export_dataset(Path(folder, name), format, Path(folder, f"{name}-{format}-again"))
        texts[f"`export`, {format}"] = f"{seconds:.1f} ({time.process_time() - started:.1f})"
    return texts


@click.command(help=__doc__)
@click.option("--images", default=100, show_default=True, help="In the small dataset. The large has ten times as many.")
def main(images: int) -> None:
    columns = {}
    with tempfile.TemporaryDirectory() as folder:
        for task in ("objects", "bin"):
            command_seconds(folder, "preview", "--task", task, "--n", 1)  # It fills the cache.
            for count in (images, 10 * images):
                columns[f"`{task}`, {count:,} images"] = time_dataset(folder, task, count)
    titles = next(iter(columns.values()))
    rows = {title: [column[title] for column in columns.values()] for title in titles}
    click.echo(markdown(list(columns), rows))


if __name__ == "__main__":
    main()
