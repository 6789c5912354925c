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
COMMANDS = {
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
    data, frames = synthgen.Dataset(folder / "lab-1"), []
    for sample in (data[i] for i in range(count)):
        Image.fromarray(sample.image).save(folder / (name := f"{len(frames)}.jpg"), quality=95)
        joints, camera = sample.label["objects"]["robot"]["joints"], sample.label["camera"]["id"]
        frames.append({"image": name, "joints": joints, "camera": camera})
    (folder / f"frames-{count}.json").write_text(json.dumps({"urdf": "irb120", "frames": frames}))


def seconds(folder: Path, words: list[object], n: int) -> float:
    if "frames-{n}.json" in words:
        write_frames(folder, n)
    command, began = [str(word).replace("{n}", str(n)) for word in words], time.perf_counter()
    done = subprocess.run([sys.executable, "-m", "synthgen", *command], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise click.ClickException(f"synthgen {' '.join(command)}: {done.stderr}")
    return time.perf_counter() - began


@click.command(help=__doc__)
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), help="Keep the files in this new folder.")
def main(out: Path | None) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        (folder := out or Path(scratch, "work")).mkdir()
        for task in ("fine", "lab", "cabinet"):  # fills the cache of meshes and textures
            seconds(
                folder, ["preview", "--task", task, *["--set", "extends=unseen"] * (task == "cabinet"), "--n", 1], 1
            )
        print(markdown(["small", "large"], {}), end="")
        for name, (words, sizes) in COMMANDS.items():
            cells = [f"{seconds(folder, words, n):.2f} s" + f" for {n:,}" * (len(sizes) > 1) for n in sizes]
            print(f"| {name} | {' | '.join([*cells, ''][:2])} |", flush=True)


if __name__ == "__main__":
    main()
