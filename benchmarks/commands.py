"""Seconds that each command takes on a small and a large input, start-up included. It needs the `train` extra."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
from PIL import Image
from steps import markdown

import synthgen

PASSES = ["--passes", "mask,depth"]
BLOCK = ["--set", "objects.block.size_mm={x: 80, y: 50, z: 40}"]
RGBD = "challenge-{n}/test/Cabinet_Seq_1/%s/00000.png"
LENS = ["--intrinsics", 540, 540, 319.5, 239.5]
# Each command with its two sizes, in an order in which each finds what it needs.
COMMANDS: dict[str, tuple[list[object], list[int]]] = {
    "`--help`": (["--help"], [1]),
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
    "`preview`": (["preview", "--task", "fine", "--n", "{n}"], [24, 240]),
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


def write_frames(folder: Path, count: int) -> None:
    """Save the first images of the dataset lab-1 as photographs, with a frames file that lists them."""
    data = synthgen.Dataset(folder / "lab-1")
    frames = []
    for index in range(count):
        sample = data[index]
        name = f"{index}.jpg"
        Image.fromarray(sample.image).save(folder / name, quality=95)
        joints = sample.label["objects"]["robot"]["joints"]
        frames.append({"image": name, "joints": joints, "camera": sample.label["camera"]["id"]})
    (folder / f"frames-{count}.json").write_text(json.dumps({"urdf": "irb120", "frames": frames}))


def time_command(folder: Path, words: list[object], n: int) -> float:
    """Run a synthgen command in `folder`, with `n` in place of {n}. Returns the seconds that it took."""
    if "frames-{n}.json" in words:
        write_frames(folder, n)
    command = [str(word).replace("{n}", str(n)) for word in words]
    started = time.perf_counter()
    result = subprocess.run([sys.executable, "-m", "synthgen", *command], cwd=folder, capture_output=True, text=True)
    if result.returncode:
        raise click.ClickException(f"synthgen {' '.join(command)}: {result.stderr}")
    return time.perf_counter() - started


@click.command(help=__doc__)
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), help="Keep the files in this new folder.")
def main(out: Path | None) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = out or Path(scratch, "work")
        folder.mkdir()
        # These previews fill the cache of meshes and textures.
        for task in (["fine"], ["lab"], ["cabinet", "--set", "extends=unseen"]):
            time_command(folder, ["preview", "--task", *task, "--n", "{n}"], 1)
        print(markdown(["small", "large"], {}), end="")
        for name, (words, sizes) in COMMANDS.items():
            if len(sizes) == 1:
                cells = [f"{time_command(folder, words, sizes[0]):.2f} s", ""]
            else:
                cells = [f"{time_command(folder, words, n):.2f} s for {n:,}" for n in sizes]
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
