"""How fast `bin` renders beside `objects`, and how its piles rest on the exact meshes. It needs the `dev` extra."""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import numpy as np
from steps import markdown

from synthgen.files import SHIPPED_ROOT
from synthgen.sampling.build import build_world
from synthgen.sampling.sampler import sample
from synthgen.spec.from_options import spec_from_options

sys.path.append(str(SHIPPED_ROOT / "tests"))
from awkward_parts import PARTS, write_part
from pile_oracle import measure_pile

TWENTY = "objects.parts.count=20"
BRACKET = str(SHIPPED_ROOT / "assets/parts/bracket.stl")


def render(task: str, images: int, options: list[str], out: Path) -> np.ndarray:
    """Run a whole `synthgen render`. Returns its seconds on the clock, and those of the CPU."""
    scenes = images // spec_from_options(task=task).views
    command = [sys.executable, "-m", "synthgen", "render", "--task", task, "--n", str(scenes), "--out", str(out)]
    command += ["--set", TWENTY] if task == "bin" else []
    cpu_before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    started = time.perf_counter()
    result = subprocess.run([*command, *options], capture_output=True, text=True)
    if result.returncode:
        raise click.ClickException(result.stderr)
    return np.array([time.perf_counter() - started, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu_before])


def compare_rates(cases: dict[str, list[str]], images: int, workers: int | None, folder: Path) -> str:
    """Return a table of both presets' rates, start-up included and with the cache filled."""
    rows = {}
    for index, (name, files) in enumerate(cases.items()):
        options = [word for file in files for word in ("--objects", file)]
        options += ["--workers", str(workers)] if workers else []
        seconds = {}
        for task in ("objects", "bin"):
            render(task, 5, options, folder / f"warm-{task}-{index}")
            seconds[task] = render(task, images, options, folder / f"{task}-{index}")
        rows[name] = [f"{images / clock:.1f} ({1000 * cpu / images:.0f})" for clock, cpu in seconds.values()]
        rows[name].append("{:.2f} ({:.2f})".format(*seconds["objects"] / seconds["bin"]))
    return markdown(["`objects`, images/s (CPU ms each)", "`bin` of 20", "Ratio (by CPU time)"], rows)


def measure_piles(files: list[str], unit: str | None, count: int) -> list[str]:
    """Return the table's cells for `count` piles of 20 of these parts."""
    world = build_world(spec_from_options(task="bin", objects=files, unit=unit, sets=[TWENTY]))
    sample(world, 1, [0])  # It loads the libraries.
    started = time.process_time()
    scenes = sample(world, 0, range(count))
    milliseconds = 1000 * (time.process_time() - started) / count
    piles = [measure_pile(world, scenes[row]) for row in range(count)]
    return [
        f"{milliseconds:.0f}",
        f"{1000 * max(pile.overlap.max() for pile in piles):.2f}",
        f"{1000 * max(pile.gap.max() for pile in piles):.2f}",
        f"{np.mean([pile.is_stacked for pile in piles]):.0%}",
    ]


@click.command(help=__doc__)
@click.option("--objects", multiple=True, help="A further file or folder of parts, each measured on its own.")
@click.option("--images", default=2000, show_default=True, help="Of each preset. With 0, nothing is rendered.")
@click.option("--piles", default=20, show_default=True, help="Of each part, measured with FCL.")
@click.option("--workers", type=int)
def main(objects: tuple[str, ...], images: int, piles: int, workers: int | None) -> None:
    cases = {"the five shipped parts": [], "bracket": [BRACKET]} | {Path(path).name: [path] for path in objects}
    with tempfile.TemporaryDirectory() as scratch:
        if images:
            click.echo(compare_rates(cases, images, workers, Path(scratch)) + "\n")
        if piles:
            rows = {name: measure_piles(files, None, piles) for name, files in cases.items()}
            rows |= {name: measure_piles([write_part(Path(scratch), name)], "mm", piles) for name in PARTS}
            header = ["CPU ms to sample a scene", "Deepest overlap, mm", "Widest gap, mm", "On other parts"]
            click.echo(markdown(header, rows))


if __name__ == "__main__":
    main()
