"""Seconds that each command takes on a small and a large input, start-up included, and each locator's warm latency.

It needs the `train` extra, and takes about five minutes on two cores.
"""

import json
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np
from PIL import Image
from steps import markdown

import synthgen
from synthgen.files import SHIPPED_ROOT
from synthgen.geometry.planar import Pose

PASSES = ["--passes", "mask,depth"]
BLOCK = ["--set", "objects.block.size_mm={x: 80, y: 50, z: 40}"]
RGBD = "challenge-{n}/test/Cabinet_Seq_1/%s/00000.png"
WARM_CALLS = 5
LENS = ["--intrinsics", 540, 540, 319.5, 239.5]
# Each command with its two sizes. What one reads, another writes as its --out.
COMMANDS: dict[str, tuple[list[object], list[int]]] = {
    "`--help`": (["--help"], [1]),
    "`presets`": (["presets"], [1]),
    "`doctor`": (["doctor"], [1]),
    "`render`, to the first image": (["render", "--task", "fine", "--n", 1, "--out", "first"], [1]),
    "`render`, with mask and depth": (
        ["render", "--task", "fine", *BLOCK, *PASSES, "--n", "{n}", "--out", "fine-{n}"],
        [200, 2000],
    ),
    "`render --task lab`, nine 1080 px views each": (
        ["render", "--task", "lab", "--n", "{n}", "--out", "lab-{n}"],
        [1, 10],
    ),
    "`render --task cabinet`": (
        ["render", "--task", "cabinet", "--set", "extends=unseen", "--n", "{n}", "--out", "cabinet-{n}"],
        [4, 40],
    ),
    "`render --task bin`, five views each": (
        ["render", "--task", "bin", "--objects", SHIPPED_ROOT / "assets/parts", "--n", "{n}", "--out", "bin-{n}"],
        [2, 20],
    ),
    "`preview`": (["preview", "--task", "fine", "--n", "{n}"], [24, 240]),
    "`status`": (["status", "fine-{n}"], [200, 2000]),
    "`verify`": (["verify", "fine-{n}"], [200, 2000]),
    "`inspect`": (["inspect", "fine-{n}"], [200, 2000]),
    **{
        f"`export`, {kind}": (["export", "fine-{n}", "--format", kind, "--out", kind + "-{n}"], [200, 2000])
        for kind in ("bop", "coco", "parquet")
    },
    "`export`, challenge": (["export", "cabinet-{n}", "--format", "challenge", "--out", "challenge-{n}"], [4, 40]),
    "`score`, challenge": (["score", "challenge-{n}", "challenge-{n}"], [4, 40]),
    "`train`, images seen": (["train", "fine-2000", "--images", "{n}", "--out", "run-{n}"], [256, 2560]),
    "`evaluate`, poses of `lab`": (["evaluate", "lab-{n}"], [1, 10]),
    "`evaluate --method dense --fused-only`": (["evaluate", "lab-{n}", "--method", "dense", "--fused-only"], [1, 10]),
    "`evaluate`, images of `cabinet`": (["evaluate", "cabinet-{n}"], [4, 40]),
    "`locate`, photographs": (["locate", "frames-{n}.json"], [3, 9]),
    "`locate --method dense`": (["locate", "frames-{n}.json", "--method", "dense"], [3, 9]),
    "`calibrate`": (["calibrate", "frames-{n}.json"], [3, 9]),
    "`locate`, RGB-D": (
        ["locate", RGBD % "rgb_noseg", "--depth", RGBD % "depth_filled", *LENS, "--model", "shipped:cabinet"],
        [4],
    ),
}


class Bench:
    """Runs commands in a folder, after whichever others make their inputs. It times by the wall or by the CPU."""

    def __init__(self, folder: Path, by_cpu: bool) -> None:
        self.folder = folder
        self._by_cpu = by_cpu

    def time_command(self, words: list[object], n: int) -> float:
        """Return the seconds that a synthgen command takes, with `n` in place of {n}."""
        command = [str(word).replace("{n}", str(n)) for word in words]
        if len(command) > 1:
            self.provide(command[1].partition("/")[0])
        return self.time(lambda: self._run(command))

    def time(self, function: Callable[[], object]) -> float:
        """Return the seconds that a call takes."""
        started = self._now()
        function()
        return self._now() - started

    def provide(self, name: str) -> Path:
        """Return the path of a dataset, an export or a frames file, which is made first if it is one of the table's."""
        path = self.folder / name
        stem, _, size = name.removesuffix(".json").rpartition("-")
        if path.exists() or not size.isdigit():
            return path
        if stem == "frames":
            self._write_frames(int(size))
        for words, _ in COMMANDS.values():
            if words[-2:] == ["--out", stem + "-{n}"]:
                self.time_command(words, int(size))
        return path

    def _run(self, command: list[str]) -> None:
        arguments = [sys.executable, "-m", "synthgen", *command]
        result = subprocess.run(arguments, cwd=self.folder, capture_output=True, text=True)
        if result.returncode:
            raise click.ClickException(f"synthgen {' '.join(command)}: {result.stderr}")

    def _now(self) -> float:
        if not self._by_cpu:
            return time.perf_counter()
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    def _write_frames(self, count: int) -> None:
        """Save the first images of the dataset lab-1 as photographs, with a frames file that lists them."""
        data = synthgen.Dataset(self.provide("lab-1"))
        frames = []
        for index in range(count):
            sample = data[index]
            name = f"{index}.jpg"
            Image.fromarray(sample.image).save(self.folder / name, quality=95)
            joints = sample.label["objects"]["robot"]["joints"]
            frames.append({"image": name, "joints": joints, "camera": sample.label["camera"]["id"]})
        (self.folder / f"frames-{count}.json").write_text(json.dumps({"urdf": "irb120", "frames": frames}))


def lab_frames(bench: Bench, step: int) -> list[dict[str, Any]]:
    """Return the three photographs of one step of lab-1, as arrays, with their joint values and the tool's pose."""
    frames = []
    for sample in synthgen.Dataset(bench.provide("lab-1")):
        if sample.label["step"] == step:
            tool = Pose.of(np.array(sample.label["tool"]["base_from_tool"]))
            frames.append({"image": sample.image, "joints": sample.label["objects"]["robot"]["joints"], "tool": tool})
    return frames


def coarse_call(bench: Bench) -> Callable[[], object]:
    images = [frame["image"] for frame in lab_frames(bench, step=0)]
    return partial(synthgen.Locator(device="cpu").coarse, images)


def fine_call(bench: Bench) -> Callable[[], object]:
    frames = lab_frames(bench, step=1)
    return partial(synthgen.Locator(device="cpu").fine, [frame["image"] for frame in frames], frames[0]["tool"])


def dense_call(bench: Bench) -> Callable[[], object]:
    return partial(synthgen.DenseLocator(device="cpu").locate, lab_frames(bench, step=0))


def parts_call(bench: Bench) -> Callable[[], object]:
    sample = synthgen.Dataset(bench.provide("cabinet-4"))[0]
    locator = synthgen.PartsLocator("shipped:cabinet", device="cpu")
    return partial(locator.locate, sample.image, sample.sensor_depth, sample.label["camera"]["K"])


# What a robot's program calls, with images that are in memory.
CALLS = {
    "`Locator.coarse`, three 1080 px photographs": coarse_call,
    "`Locator.fine`, the same": fine_call,
    "`DenseLocator.locate`, the same": dense_call,
    "`PartsLocator.locate`, one 640 x 480 RGB-D image": parts_call,
}


def print_command(bench: Bench, name: str, scale: int) -> None:
    """Print a row of the first table. A command that prepares anything in the cache runs once beforehand."""
    words, sizes = COMMANDS[name]
    if words[0] in ("locate", "calibrate", "evaluate", "preview"):
        bench.time_command(words, sizes[-1] if words[0] == "locate" else sizes[0])  # Nine frames need more networks.
    elif words[0] == "render":
        bench.time_command([*words[:-1], f"warm-up-{list(COMMANDS).index(name)}"], 1)
    if len(sizes) == 1:
        cells = [f"{bench.time_command(words, sizes[0]):.2f} s", ""]
    else:
        small, large = sizes
        if "frames-{n}.json" not in words:
            large *= scale
        cells = [f"{bench.time_command(words, n):.2f} s for {n:,}" for n in (small, large)]
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


@click.command(help=__doc__)
@click.option("--rows", default="", metavar="REGEX", help="Time only the rows whose names match, such as 'locate'.")
@click.option("--scale", default=1, type=click.IntRange(1), help="Multiply the large sizes by this.")
@click.option("--cpu", is_flag=True, help="Count CPU seconds, for a machine that is busy with other work.")
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), help="Keep the files in this new folder.")
def main(rows: str, scale: int, cpu: bool, out: Path | None) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(out or Path(scratch, "work"), cpu)
        bench.folder.mkdir()
        print(markdown(["small", "large"], {}), end="")
        for name in COMMANDS:
            if re.search(rows, name, re.IGNORECASE):
                print_command(bench, name, scale)

        print(f"\n{markdown(['first call', 'warm'], {})}", end="")
        for name, prepare in CALLS.items():
            if re.search(rows, name, re.IGNORECASE):
                call = prepare(bench)
                first, *warm = [bench.time(call) for _ in range(1 + WARM_CALLS)]
                print(f"| {name} | {1000 * first:,.0f} ms | {1000 * statistics.median(warm):,.0f} ms |", flush=True)


if __name__ == "__main__":
    main()
