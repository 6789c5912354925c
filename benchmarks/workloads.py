"""Times `synthgen render` on four heavy workloads, in turns with another checkout: whole commands, on all cores.

The targets are leads over release b1a5494, so that is the checkout to give. It exits with 1 if one is missed.
"""

import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import click
from steps import markdown

from synthgen.resources import cores

ROOT = Path(__file__).parent.parent
MAX_SHARD_SCENES = 1000
WARM_UP_SHARE = 0.05  # Of a timed run. It fills the caches of meshes, pictures and compiled shaders.


@dataclass(frozen=True)
class Workload:
    """One row of the table."""

    options: str  # Of `synthgen render`. `{robot}` and `{clutter}` stand for the files that this script is given.
    scenes_per_core: int  # About 50 seconds of work for b1a5494.
    target: float


WORKLOADS = {
    "clutter": Workload("--config {clutter}", 550, target=2.5),
    "coarse-robust": Workload(
        "--task coarse-robust --robot {robot} --set image.width=640 --set image.height=480 --passes mask,depth",
        650,
        target=2,
    ),
    "cabinet": Workload("--task cabinet", 700, target=2),
    "fine": Workload("--task fine --robot {robot}", 6000, target=1.4),
}


@dataclass(frozen=True)
class Checkout:
    """A folder with the `synthgen` package, which is run with this Python and with a cache of its own."""

    folder: Path
    cache: Path

    def measure_rate(self, options: list[str], scenes_per_core: int) -> float:
        """Render a dataset, and return its images a second, start-up included."""
        # b1a5494 gives each shard to one core, so every core gets the same number of whole shards.
        shards_per_core = math.ceil(scenes_per_core / MAX_SHARD_SCENES)
        shard_size = scenes_per_core // shards_per_core
        count = shard_size * shards_per_core * cores()
        command = [sys.executable, "-m", "synthgen", "render", *options, "--device", "cpu", "--out", "dataset"]
        command += ["--n", str(count), "--shard-size", str(shard_size)]
        environment = os.environ | {"PYTHONPATH": str(self.folder), "SYNTHGEN_CACHE": str(self.cache)}
        with tempfile.TemporaryDirectory() as empty_folder:  # Python would prefer a checkout that it is started in.
            started = time.perf_counter()
            result = subprocess.run(command, cwd=empty_folder, env=environment, capture_output=True, text=True)
            seconds = time.perf_counter() - started
        if result.returncode:
            raise click.ClickException(f"{self.folder} failed on {' '.join(options)}:\n{result.stderr[-2000:]}")
        return count / seconds


def measure_rates(checkouts: list[Checkout], options: list[str], scenes_per_core: int, rounds: int) -> list[float]:
    """Return each checkout's median rate. They take turns, since a shared machine's speed drifts."""
    for checkout in checkouts:
        checkout.measure_rate(options, math.ceil(WARM_UP_SHARE * scenes_per_core))
    by_round = [[checkout.measure_rate(options, scenes_per_core) for checkout in checkouts] for _ in range(rounds)]
    return [statistics.median(rates) for rates in zip(*by_round, strict=True)]


@click.command(help=__doc__)
@click.option(
    "--baseline",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="The other checkout. Without it, only this one's rates are printed.",
)
@click.option("--robot", default="irb120", show_default=True, help="The targets are for the URDF with ABB's meshes.")
@click.option(
    "--clutter",
    type=click.Path(exists=True, dir_okay=False, resolve_path=True),
    help="A preset with scanned objects among clutter. Without it, that row is left out.",
)
@click.option("--row", "rows", type=click.Choice(list(WORKLOADS)), multiple=True, help="[default: all]")
@click.option("--scale", type=click.FloatRange(0, min_open=True), default=1.0, help="A factor on the datasets' sizes.")
@click.option("--rounds", type=click.IntRange(1), default=1, show_default=True)
@click.option(
    "--caches",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    help="A folder that keeps the checkouts' caches for the next run.  [default: a temporary one]",
)
def main(
    baseline: Path | None,
    robot: str,
    clutter: str | None,
    rows: tuple[str, ...],
    scale: float,
    rounds: int,
    caches: Path | None,
) -> None:
    if baseline and not (baseline / "synthgen/__main__.py").exists():
        raise click.BadParameter(f"{baseline} is no checkout of synthgen.", param_hint="--baseline")
    if "clutter" in rows and not clutter:
        raise click.UsageError("--row clutter needs --clutter.")
    if Path(robot).is_file():
        robot = str(Path(robot).resolve())

    table = {}
    targets_met = True
    with tempfile.TemporaryDirectory() as temporary:
        caches = caches or Path(temporary)
        checkouts = [Checkout(ROOT.resolve(), caches / "this")]
        if baseline:
            checkouts.append(Checkout(baseline, caches / "baseline"))
        for name in rows or [name for name in WORKLOADS if clutter or name != "clutter"]:
            workload = WORKLOADS[name]
            options = [word.format(robot=robot, clutter=clutter) for word in workload.options.split()]
            rates = measure_rates(checkouts, options, math.ceil(scale * workload.scenes_per_core), rounds)
            table[name] = [f"{rate:.1f}" for rate in rates]
            if baseline:
                ratio = rates[0] / rates[1]
                targets_met &= ratio >= workload.target
                table[name] += [f"{ratio:.2f}", f"{workload.target:g}"]
            click.echo(f"{name}: {', '.join(table[name])}", err=True)
    print(f"Images a second on {cores()} cores, with the robot {robot}.\n")
    print(markdown(["This checkout", "Baseline", "Ratio", "Target"] if baseline else ["This checkout"], table))
    sys.exit(not targets_met)


if __name__ == "__main__":
    main()
