"""Times `--engine cycles` against a plain per-frame Cycles script, at equal error against a converged reference.

The plain script poses the very same Blender scene, so it is spared the rebuilding that most scripts do, and then
renders with Blender's defaults. Its sample count is raised until its error is ours. Both run one process a
core. Exits with 1 if synthgen is less than twice as fast.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import numpy as np
from PIL import Image

import synthgen
from synthgen.render.engines import environment
from synthgen.resources import cores
from synthgen.sampling.build import build_world
from synthgen.sampling.sampler import sample

PNG = {"image.format": "png"}


def plain_script(task: str, samples: int, denoise: bool, indices: list[int], out: Path) -> None:
    import bpy

    from synthgen.render.cycles.blender_scene import BlenderScene

    world = build_world(synthgen.load_spec(task, PNG))
    scenes, stage = sample(world, 0, indices), BlenderScene(world, (world.spec.image.width, world.spec.image.height))
    scene, times = bpy.context.scene, []
    scene.render.engine, scene.view_settings.view_transform, scene.render.dither_intensity = "CYCLES", "Standard", 0
    scene.render.threads_mode, scene.render.threads = "FIXED", 1
    scene.cycles.samples, scene.cycles.use_denoising, scene.cycles.seed = samples, denoise, int(not denoise)
    for row, index in enumerate(indices):
        stage.pose(scenes[row], 0, scenes.cameras.K[row, 0])
        scene.render.filepath = str(out / f"{index}.png")
        bpy.ops.render.render(write_still=True)
        times.append(time.perf_counter())
    (out / f"{indices[0]}.rate").write_text(str((len(times) - 1) / (times[-1] - times[0])))
    os._exit(0)


def plain(task: str, samples: int, denoise: bool, count: int) -> tuple[np.ndarray, float]:
    """The images, and their rate once started."""
    with tempfile.TemporaryDirectory() as folder:
        shares = [list(range(part, count, cores())) for part in range(cores())]
        variables = os.environ | environment("cpu", 1, folder)
        commands = [
            [sys.executable, __file__, "--plain", json.dumps([task, samples, denoise, s, folder])] for s in shares
        ]
        for process in [subprocess.Popen(c, env=variables, stdout=subprocess.DEVNULL) for c in commands]:
            process.wait()
        images = [np.asarray(Image.open(Path(folder, f"{i}.png")).convert("RGB")) for i in range(count)]
        return np.array(images), sum(float(file.read_text()) for file in Path(folder).glob("*.rate"))


def ours(task: str, count: int, sets: dict[str, str]) -> tuple[np.ndarray, float]:
    """The same scenes are rendered three times over, and the first round is the start-up."""
    images, times = [], []
    for made in synthgen.generate(
        synthgen.load_spec(task, PNG | sets), [*range(count)] * 3, engine="cycles", device="cpu"
    ):
        images.append(made.image)
        times.append(time.perf_counter())
    return np.array(images[:count]), 2 * count / (times[-1] - times[count - 1])


def psnr(images: np.ndarray, reference: np.ndarray) -> float:
    return float(np.mean(10 * np.log10(255**2 / ((images.astype(float) - reference) ** 2).mean(axis=(1, 2, 3)))))


@click.command(help=__doc__)
@click.option("--task", default="fine")
@click.option("--samples", multiple=True, help="Ours, if not the default.")
@click.option("--reference", "kept", type=click.Path(path_type=Path), help="A .npy file to keep the reference in.")
@click.option("--plain", "child", hidden=True)
def main(task: str, samples: tuple[str, ...], kept: Path | None, child: str | None) -> None:
    if child:
        *settings, out = json.loads(child)
        plain_script(*settings, Path(out))
    count = 4 * cores()
    reference = np.load(kept) if kept and kept.exists() else plain(task, 256, False, count)[0]
    if kept:
        np.save(kept, reference)
    ladder: list[tuple[float, float]] = []
    for sets in [{"cycles.samples": given} for given in samples] or [{}]:
        images, rate = ours(task, count, sets)
        quality = psnr(images, reference)
        while len(ladder) < 2 or (ladder[-1][0] < quality and len(ladder) < 8):
            images, plain_rate = plain(task, 2 ** len(ladder), True, count)
            print(
                f"plain, {2 ** len(ladder):3} samples  {psnr(images, reference):.2f} dB  {plain_rate:.2f} a second",
                flush=True,
            )
            ladder.append((psnr(images, reference), plain_rate))
        ratio = rate / np.interp(quality, *zip(*ladder, strict=True))
        print(f"synthgen {sets or ''}  {quality:.2f} dB  {rate:.2f} a second: {ratio:.1f}x at equal error", flush=True)
    sys.exit(int(ratio < 2))


if __name__ == "__main__":
    main()
