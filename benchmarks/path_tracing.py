"""Times `--engine cycles` against a plain per-frame Cycles script, at equal error against a converged reference.

The plain script poses the very same Blender scene, so it is spared the rebuilding that most scripts do, and then
renders with Blender's defaults. Its sample count is raised until its error is ours. Both run one process a
core. Exits with 1 if synthgen is less than twice as fast.

With --baseline and --config, it times whole commands against another checkout instead. Both are compared with that
checkout's converged images of the same scenes. Exits with 1 if this one has more error, or a lead below 1.5.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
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

MIN_LEAD_OVER_BASELINE = 1.5
CONVERGED_SAMPLES = 128  # The denoiser takes away what noise is left.
# The error is measured in the middle of each image, which is rendered alone with a lens this many times as long. The
# pixels are then as large as in the whole image, and a converged one takes a twenty-fifth of the time.
WINDOW_ZOOM = 5
WINDOW_SCENES = 12
HERE = Path(__file__).resolve().parent
EXISTING_PATH = click.Path(exists=True, resolve_path=True, path_type=Path)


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


@dataclass(frozen=True)
class Checkout:
    """A folder with the `synthgen` package, which renders one preset with this Python."""

    folder: Path
    cache: Path
    config: Path
    scratch: Path

    def render(self, count: int, changes: dict[str, object]) -> tuple[Path, float, float]:
        """Run `synthgen render` on all cores. Returns the dataset, the command's seconds, and its CPU seconds."""
        out = Path(tempfile.mkdtemp(dir=self.scratch), "dataset")
        command = [sys.executable, "-m", "synthgen", "render", "--config", str(self.config), "--out", str(out)]
        command += ["--engine", "cycles", "--device", "cpu", "--n", str(count)]
        command += ["--shard-size", str(max(count // cores(), 1))]  # b1a5494 gives each shard to one core.
        for key, value in changes.items():
            command += ["--set", f"{key}={value}"]
        variables = {"PYTHONPATH": self.folder, "SYNTHGEN_CACHE": self.cache, "SAME_SCENES": self.scratch}
        variables = os.environ | {name: str(path) for name, path in variables.items()}
        started = time.perf_counter()
        cpu_before = children_cpu_seconds()
        result = subprocess.run(command, cwd=self.scratch, env=variables, capture_output=True, text=True)
        if result.returncode:
            raise click.ClickException(f"{self.folder} failed:\n{result.stderr[-2000:]}")
        return out, time.perf_counter() - started, children_cpu_seconds() - cpu_before

    def render_windows(self, randomizer: str, changes: dict[str, object]) -> np.ndarray:
        """Return the (N, h, w, 3) middles of the first images, without the flaws that the preset gives its camera."""
        spec = synthgen.load_spec(self.config)
        window = {
            "image": f"{{width: {spec.image.width // WINDOW_ZOOM}, height: {spec.image.height // WINDOW_ZOOM}}}",
            "image.format": "png",
            "camera.focal_length_mm": spec.camera.focal_length_mm.mean() * WINDOW_ZOOM,
            "camera.effects": "null",
            "randomizers": f"{HERE / 'same_scenes.py'}:{randomizer}",
        }
        dataset, _, _ = self.render(WINDOW_SCENES, window | changes)
        return np.array([each.image for each in synthgen.Dataset(dataset, "all")])


def children_cpu_seconds() -> float:
    """Return the time that all ended child processes have spent on a processor."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def compare_with_baseline(baseline: Checkout, ours: Checkout, count: int) -> bool:
    """Print the error and the speed of both checkouts, and return whether the target is met."""
    converged = baseline.render_windows("record", {"cycles.samples": CONVERGED_SAMPLES})
    psnrs = []
    seconds = []
    for name, checkout in (("baseline", baseline), ("this", ours)):
        psnrs.append(psnr(checkout.render_windows("replay", {}), converged))
        checkout.render(1, {"cycles.samples": 1})  # It paints the backgrounds of this size into the cache.
        _, wall_seconds, cpu_seconds = checkout.render(count, {})
        seconds.append(wall_seconds)
        timing = f"{count} images in {wall_seconds:.1f} s, and {cpu_seconds:.1f} CPU seconds"
        print(f"{name:8}  {psnrs[-1]:.2f} dB  {timing}", flush=True)
    lead = seconds[0] / seconds[1]
    print(f"{lead:.2f}x as fast, at {psnrs[1] - psnrs[0]:+.2f} dB")
    return lead >= MIN_LEAD_OVER_BASELINE and psnrs[1] >= psnrs[0]


@click.command(help=__doc__)
@click.option("--task", default="fine")
@click.option("--samples", multiple=True, help="Ours, if not the default.")
@click.option(
    "--reference", "reference_file", type=click.Path(path_type=Path), help="A .npy file to keep the reference in."
)
@click.option("--plain", "child", hidden=True)
@click.option("--baseline", type=EXISTING_PATH, help="The folder of the other checkout.")
@click.option("--config", type=EXISTING_PATH, help="With --baseline: the preset that both render.")
@click.option("--scenes-per-core", default=12, show_default=True, help="With --baseline: how many are timed.")
@click.option(
    "--caches",
    nargs=2,
    type=click.Path(resolve_path=True, path_type=Path),
    help="With --baseline: the cache folders of that checkout and of this one.  [default: temporary ones]",
)
def main(
    task: str,
    samples: tuple[str, ...],
    reference_file: Path | None,
    child: str | None,
    baseline: Path | None,
    config: Path | None,
    scenes_per_core: int,
    caches: tuple[Path, Path] | None,
) -> None:
    if bool(baseline) != bool(config):
        raise click.UsageError("--baseline and --config go together.")
    if baseline and config:
        with tempfile.TemporaryDirectory() as folder:
            scratch = Path(folder)
            their_cache, our_cache = caches or (scratch / "baseline", scratch / "this")
            theirs = Checkout(baseline, their_cache, config, scratch)
            ours = Checkout(HERE.parent, our_cache, config, scratch)
            sys.exit(int(not compare_with_baseline(theirs, ours, scenes_per_core * cores())))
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
