"""Compares sources of training images for the rigid method, and leaves out one kind of randomization at a time.

Every row gets the same CPU minutes for rendering and training together, and is scored on the `val` split of the BOP
dataset in FOLDER. It goes on where it stopped, and its tables show all rows that are finished.
"""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
from study_steps import Record, Steps

import synthgen

HERE = Path(__file__).absolute().parent
sys.path.append(str(HERE.parent))
from steps import markdown  # noqa: E402

# A dataset's default size, in scenes for each minute of a row's budget. On one core, the raster engine then takes about
# a fifth of the budget, as in a default run, and Cycles a half, or a quarter in the mix. Its scenes have ten views.
RASTER_SCENES_PER_MINUTE = 175
CYCLES_SCENES_PER_MINUTE = {"cycles": 0.8, "cycles-for-mix": 0.4}
CYCLES_SHARE_OF_MIX = 0.2  # Of the images that training draws. By its size alone it would hardly count.
NO_AUGMENTATION = ("augmentation.color=0", "augmentation.noise=0")


@dataclass(frozen=True)
class Row:
    title: str
    datasets: tuple[str, ...]
    recipe_changes: tuple[str, ...] = ()


ROWS = {
    "raster": Row("Raster, the preset `objects`", ("raster",)),
    "cycles": Row("Cycles, like BlenderProc's recipe", ("cycles",)),
    "mix": Row("Both", ("raster", "cycles-for-mix")),
    "clutter": Row("No clutter, and parts far apart", ("clutter",)),
    "textures": Row("No textures or backgrounds", ("textures",)),
    "lighting": Row("Always the same light", ("lighting",)),
    "materials": Row("Always the same materials on the parts", ("materials",)),
    "camera": Row("No camera effects or colour augmentation", ("camera",), NO_AUGMENTATION),
}
SOURCES = ("raster", "cycles", "mix")
LEFT_OUT = ("raster", "clutter", "textures", "lighting", "materials", "camera")
DATASETS = sorted({name for row in ROWS.values() for name in row.datasets})
HEADER = ("Images rendered", "Rendering, CPU minutes", "Training, CPU minutes", "Images seen", "AR_MSSD", "AR_MSPD")


@dataclass(frozen=True)
class Study:
    """`main` describes the fields."""

    bop_folder: Path
    steps: Steps
    minutes: float
    images_per_minute: float | None
    sets: tuple[str, ...]

    def run_row(self, name: str) -> None:
        """Render what the row lacks, train for the rest of the budget, and evaluate."""
        row = ROWS[name]
        rendered = [self._render(dataset) for dataset in row.datasets]
        minutes = round(self.minutes - sum(record.cpu_minutes for record in rendered), 2)
        if minutes <= 0:
            raise click.ClickException(f"Rendering has used up the budget of the row {name}. Raise --minutes.")
        budget = ["--minutes", minutes]
        if self.images_per_minute:
            budget = ["--images", round(minutes * self.images_per_minute)]
        changes = [word for change in (*self.sets, *row.recipe_changes) for word in ("--set", change)]
        run = self.steps.folder / "runs" / name
        command = ["train", *_mixed(rendered), "--out", run, "--device", "cpu", *budget, *changes]
        self.steps.run(f"train-{name}", command, run)

        scores = self.steps.folder / "scores" / f"{name}.json"
        command = ["evaluate", self.bop_folder, "--model", run, "--split", "val", "--no-depth"]
        self.steps.run(f"evaluate-{name}", [*command, "--json", scores, "--out", scores.with_suffix(".html")], scores)

    def _render(self, name: str) -> Record:
        if name in CYCLES_SCENES_PER_MINUTE:
            scenes = max(round(self.minutes * CYCLES_SCENES_PER_MINUTE[name]), 1)
            options = ["--config", HERE / "bop_recipe.yaml", "--engine", "cycles", "--shard-size", 1, "--n", scenes]
        else:
            preset = ["--task", "objects"] if name == "raster" else ["--config", HERE / "without" / f"{name}.yaml"]
            options = [*preset, "--n", self._raster_scenes()]
        out = self.steps.folder / "data" / name
        command = ["render", *options, "--objects", self.bop_folder / "models", "--workers", 1, "--device", "cpu"]
        return self.steps.run(f"render-{name}", [*command, "--out", out], out)

    def _raster_scenes(self) -> int:
        """Return the size of every raster dataset, which is that of the default one if it was rendered elsewhere."""
        record = self.steps.record("render-raster")
        if record and not record.command:
            return _image_count(record)
        return max(round(self.minutes * RASTER_SCENES_PER_MINUTE), 1)


def _image_count(dataset: Record) -> int:
    return len(synthgen.Dataset(dataset.output, "all"))


def _mixed(datasets: list[Record]) -> list[str]:
    """Return the folders to train on. That of a second, smaller dataset is named as often as its share needs."""
    first, *others = datasets
    wanted_images = _image_count(first) * CYCLES_SHARE_OF_MIX / (1 - CYCLES_SHARE_OF_MIX)
    folders = [first.output]
    for other in others:
        folders += [other.output] * max(round(wanted_images / _image_count(other)), 1)
    return folders


def _table(steps: Steps, names: tuple[str, ...]) -> str:
    """Return those of the rows that are finished, in Markdown."""
    rows = {}
    for name in names:
        training = steps.record(f"train-{name}")
        evaluation = steps.record(f"evaluate-{name}")
        if not training or not evaluation or not evaluation.is_done:
            continue
        rendered = [record for dataset in ROWS[name].datasets if (record := steps.record(f"render-{dataset}"))]
        last_point = _read_json(Path(training.output) / "curves.json")[-1]
        scores = _read_json(Path(evaluation.output))
        rows[ROWS[name].title] = [
            " + ".join(f"{_image_count(record):,}" for record in rendered),
            f"{sum(record.cpu_minutes for record in rendered):.1f}",
            f"{training.cpu_minutes:.1f}",
            f"{last_point['images']:,.0f}",
            f"{scores['ar_mssd']:.3f}",
            f"{scores['ar_mspd']:.3f}",
        ]
    return markdown(HEADER, rows)


def _read_json(file: Path) -> Any:
    return json.loads(file.read_text())


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path))
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), default="build/study", show_default=True)
@click.option("--minutes", type=click.FloatRange(0, min_open=True), default=20, show_default=True, help="For a row.")
@click.option("--jobs", type=click.IntRange(1), default=1, show_default=True, help="Rows at a time, each on one core.")
@click.option("--row", "rows", type=click.Choice(list(ROWS)), multiple=True, help="Run only these, in this order.")
@click.option("--tables-only", is_flag=True, help="Run nothing.")
@click.option(
    "--dataset",
    "datasets",
    type=(click.Choice(DATASETS), click.Path(exists=True, file_okay=False, path_type=Path), click.FloatRange(0)),
    multiple=True,
    metavar="NAME DIR CPU_MINUTES",
    help="Use a dataset that exists, and charge its rows what it took.",
)
@click.option(
    "--images-per-minute",
    type=click.FloatRange(1),
    help="Training's speed on one idle core. With it, training counts images and not the clock, so other work on the "
    "machine changes no result.",
)
@click.option("--set", "sets", multiple=True, metavar="KEY=VALUE", help="Change a key of every row's recipe.")
def main(
    folder: Path,
    out: Path,
    minutes: float,
    jobs: int,
    rows: tuple[str, ...],
    tables_only: bool,
    datasets: tuple[tuple[str, Path, float], ...],
    images_per_minute: float | None,
    sets: tuple[str, ...],
) -> None:
    steps = Steps(out)
    for name, location, cpu_minutes in datasets:
        steps.adopt(f"render-{name}", location, cpu_minutes)
    study = Study(folder, steps, minutes, images_per_minute, sets)
    pool = ThreadPoolExecutor(jobs)
    try:
        futures = [] if tables_only else [pool.submit(study.run_row, name) for name in rows or ROWS]
        failures = [str(error) for future in futures if (error := future.exception())]
    finally:
        pool.shutdown(cancel_futures=True)  # After Ctrl-C, no further row begins.
    print(_table(steps, SOURCES))
    print(_table(steps, LEFT_OUT))
    if failures:
        raise click.ClickException("\n".join(failures))


if __name__ == "__main__":
    main()
