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
SCENES_PER_CORE = 4
REFERENCE_SAMPLES = 256
MAX_PLAIN_RUNS = 8  # Each doubles the samples, so the last has half of the reference's.
MIN_LEAD = 2


def plain_script(task: str, samples: int, denoise: bool, indices: list[int], out: Path) -> None:
    """Render these scenes into `out`, write their rate there, and end the process."""
    import bpy

    from synthgen.render.cycles.blender_scene import BlenderScene

    world = build_world(synthgen.load_spec(task, PNG))
    scenes = sample(world, 0, indices)
    blender_scene = BlenderScene(world, (world.spec.image.width, world.spec.image.height))
    settings = bpy.context.scene
    settings.view_settings.view_transform = "Standard"
    settings.render.engine = "CYCLES"
    settings.render.dither_intensity = 0
    settings.render.threads_mode = "FIXED"
    settings.render.threads = 1
    settings.cycles.samples = samples
    settings.cycles.use_denoising = denoise
    settings.cycles.seed = 0 if denoise else 1  # The reference must not share its noise with what is compared to it.
    finish_times = []
    for row, index in enumerate(indices):
        blender_scene.pose(scenes[row], 0, scenes.cameras.K[row, 0])
        settings.render.filepath = str(out / f"{index}.png")
        bpy.ops.render.render(write_still=True)
        finish_times.append(time.perf_counter())
    rate = (len(finish_times) - 1) / (finish_times[-1] - finish_times[0])
    (out / f"{indices[0]}.rate").write_text(str(rate))
    os._exit(0)


def render_plain(task: str, samples: int, denoise: bool, count: int) -> tuple[np.ndarray, float]:
    """Run the plain script on every core. Returns the (N, H, W, 3) images, and their rate once started."""
    with tempfile.TemporaryDirectory() as folder:
        variables = os.environ | environment("cpu", 1, folder)
        processes = []
        for core in range(cores()):
            indices = list(range(core, count, cores()))
            command = [sys.executable, __file__, "--plain", json.dumps([task, samples, denoise, indices, folder])]
            processes.append(subprocess.Popen(command, env=variables, stdout=subprocess.DEVNULL))
        for process in processes:
            process.wait()
        images = [np.asarray(Image.open(Path(folder, f"{i}.png")).convert("RGB")) for i in range(count)]
        rate = sum(float(file.read_text()) for file in Path(folder).glob("*.rate"))
    return np.array(images), rate


def render_ours(task: str, count: int, changes: dict[str, str]) -> tuple[np.ndarray, float]:
    """Return synthgen's images and their rate. The scenes are rendered three times, and the first is not timed."""
    spec = synthgen.load_spec(task, PNG | changes)
    images = []
    finish_times = []
    for rendered in synthgen.generate(spec, list(range(count)) * 3, engine="cycles", device="cpu"):
        images.append(rendered.image)
        finish_times.append(time.perf_counter())
    rate = 2 * count / (finish_times[-1] - finish_times[count - 1])
    return np.array(images[:count]), rate


def psnr(images: np.ndarray, reference: np.ndarray) -> float:
    """Return the mean PSNR of (N, H, W, 3) images, in dB."""
    mean_squared_errors = ((images.astype(float) - reference) ** 2).mean(axis=(1, 2, 3))
    return float(np.mean(10 * np.log10(255**2 / mean_squared_errors)))


@click.command(help=__doc__)
@click.option("--task", default="fine")
@click.option("--samples", multiple=True, help="Ours, if not the default.")
@click.option(
    "--reference", "reference_file", type=click.Path(path_type=Path), help="A .npy file to keep the reference in."
)
@click.option("--plain", "child", hidden=True)
def main(task: str, samples: tuple[str, ...], reference_file: Path | None, child: str | None) -> None:
    if child:
        task, child_samples, denoise, indices, out = json.loads(child)
        plain_script(task, child_samples, denoise, indices, Path(out))
    count = SCENES_PER_CORE * cores()
    if reference_file and reference_file.exists():
        reference = np.load(reference_file)
    else:
        reference, _ = render_plain(task, REFERENCE_SAMPLES, denoise=False, count=count)
        if reference_file:
            np.save(reference_file, reference)

    plain_psnrs: list[float] = []  # at 1, 2, 4, ... samples
    plain_rates: list[float] = []
    for changes in [{"cycles.samples": value} for value in samples] or [{}]:
        images, rate = render_ours(task, count, changes)
        our_psnr = psnr(images, reference)
        while len(plain_psnrs) < 2 or (plain_psnrs[-1] < our_psnr and len(plain_psnrs) < MAX_PLAIN_RUNS):
            plain_samples = 2 ** len(plain_psnrs)
            images, plain_rate = render_plain(task, plain_samples, denoise=True, count=count)
            plain_psnrs.append(psnr(images, reference))
            plain_rates.append(plain_rate)
            print(f"plain, {plain_samples:3} samples  {plain_psnrs[-1]:.2f} dB  {plain_rate:.2f} a second", flush=True)
        lead = rate / np.interp(our_psnr, plain_psnrs, plain_rates)
        summary = f"{our_psnr:.2f} dB  {rate:.2f} a second: {lead:.1f}x at equal error"
        print(f"synthgen {changes or ''}  {summary}", flush=True)
    sys.exit(int(lead < MIN_LEAD))


if __name__ == "__main__":
    main()
