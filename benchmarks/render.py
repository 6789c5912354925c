"""Times `synthgen render` beside MuJoCo and Workbench: same robot, same views, same cores, whole commands.

It also compares the images with supersampled ones, and exits with 1 if a target of speed or of quality is missed.
"""

import io
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import click
import numpy as np
import orjson
import quality
from PIL import Image

import synthgen
from synthgen.bodies.mesh import Mesh
from synthgen.geometry.transforms import invert
from synthgen.render.raster.plan import plan
from synthgen.resources import cores
from synthgen.sampling.build import build_world
from synthgen.sampling.labels import labels
from synthgen.sampling.sampler import sample

HERE = Path(__file__).parent
TARGETS = {"mujoco": 8, "workbench": 40}  # times the peer's rate, on the IRB120
OTHER_TARGETS = {"mujoco": 5}
# Images for each core: about half a minute of work for each program, so that start-up weighs alike.
COUNTS = {"synthgen": 4000, "mujoco": 800, "simplified": 1200, "workbench": 150}
PEERS = "mujoco", "simplified", "workbench"  # the second is MuJoCo, given our meshes
MAX_OUTLINE_ERROR_PX = 0.5  # For 99% of the outlines' pixels.
MAX_BIAS_PX = 0.05  # Of the block's centre.
PEER_TEXTURES = 24  # The peers choose among this many of our textures.


def save_views(task: str, robot: str, count: int, path: Path, simplified: bool = False, factor: int = 1) -> None:
    """Save the dataset's first scenes for the peers, which are not charged for the sampling.

    `factor` multiplies the images' sides.
    """
    world = build_world(synthgen.load_spec(task, {"scene.robot.model": robot}))
    scenes = sample(world, 0, range(count))
    links = len(world.links)
    shapes = [world.shapes[part.shape] for part in world.parts[:links]]
    size = (world.spec.image.width, world.spec.image.height)
    meshes = [shape.mesh for shape in shapes]
    if simplified:  # each link at the level of detail that we draw it with in a typical view
        draw_plan = plan(world, scenes, 0, scenes.cameras.K[:, 0], size, shadow_side=256)
        tolerances = np.median(draw_plan.tolerance, axis=0)
        levels = [shape.plain.level_within(tolerance) for shape, tolerance in zip(shapes, tolerances, strict=False)]
        meshes = [Mesh.plain(level.vertices, level.faces).welded() for level in levels]
    np.savez(
        path,
        links=links,
        size=np.multiply(size, factor),
        poses=scenes.world_from_part[:, 0, : links + 1],
        block=scenes.scale[:, links],
        camera=invert(scenes.cameras.camera_from_world[:, 0]) @ np.diag([1, -1, -1, 1]),
        focal=factor * scenes.cameras.K[:, 0, 0, 0],
        light=scenes.lights.direction[:, 0],
        materials=scenes.materials.texture[:, [-1, *range(links + 1)]],
        textures=[np.asarray(Image.open(world.textures.path(i))) for i in range(PEER_TEXTURES)],
        labels=[orjson.dumps(views[0]) for views in labels(world, scenes)],
        **{f"vertices{i}": mesh.vertices for i, mesh in enumerate(meshes)},
        **{f"faces{i}": mesh.faces for i, mesh in enumerate(meshes)},
    )


def time_commands(commands: list[list[object]]) -> float:
    """Run commands side by side, one thread each. Returns the seconds taken."""
    environment = os.environ | {"LP_NUM_THREADS": "0", "OPENBLAS_NUM_THREADS": "1"}
    with tempfile.TemporaryDirectory() as folder:
        logs = [Path(folder, str(i)) for i in range(len(commands))]
        started = time.perf_counter()
        processes = []
        for command, log in zip(commands, logs, strict=True):
            with log.open("w") as file:
                arguments = [sys.executable, *map(str, command)]
                processes.append(subprocess.Popen(arguments, env=environment, stdout=file, stderr=file))
        statuses = [process.wait() for process in processes]
        if any(statuses):
            raise SystemExit(f"{commands[0]} ended with {statuses}:\n{logs[0].read_text()[-2000:]}")
        return time.perf_counter() - started


def run_peer(name: str, folder: Path, workers: int, count: int) -> float:
    """Have a peer draw the views that are saved in `folder`. Returns its images a second, start-up included."""
    program = "mujoco" if name == "simplified" else name
    script = [HERE / f"{program}_peer.py", folder / "views.npz", folder]
    return count / time_commands([[*script, part, workers, count] for part in range(workers)])


def read_images(tar_path: Path, scenes: range) -> list[np.ndarray]:
    """Return the first view of each of these scenes, as (H, W, 3) uint8."""
    images = []
    with tarfile.open(tar_path) as tar:
        for scene in scenes:
            file = tar.extractfile(f"{scene:09d}-00.jpg")
            assert file is not None
            # Pillow asks a tar's member for a file descriptor, and NumPy hides the AttributeError that results.
            images.append(np.asarray(Image.open(io.BytesIO(file.read()))))
    return images


def check_speed(task: str, robot: str, peers: list[str], rounds: int, folder: Path, pictures: Path | None) -> bool:
    """Return whether every target of speed is met. The programs take turns, since a shared machine's speed drifts."""
    workers = cores()
    our_dataset = folder / "ours"
    command = ["-m", "synthgen", "render", "--task", task, "--robot", robot, "--out", our_dataset]
    time_commands([[*command, "--n", 1]])  # fills the cache of meshes and textures
    shown_scenes = range(0, min(5 * workers, 9), workers)  # These are in our first shard and in a peer's first tar.
    rates = defaultdict(list)
    for _ in range(rounds):
        shutil.rmtree(our_dataset)
        count = COUNTS["synthgen"] * workers
        rates["synthgen"].append(count / time_commands([[*command, "--n", count]]))
        rows = [np.hstack(read_images(our_dataset / "train/000000.tar", shown_scenes))]
        for name in peers:
            count = COUNTS[name] * workers
            save_views(task, robot, count, folder / "views.npz", simplified=name == "simplified")
            rates[name].append(run_peer(name, folder, workers, count))
            rows.append(np.hstack(read_images(folder / "0.tar", shown_scenes)))
    if pictures:
        pictures.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.vstack(rows)).save(pictures / f"{task}.png")
    return _report_rates(task, rates, TARGETS if "irb120" in Path(robot).name else OTHER_TARGETS)


def _report_rates(task: str, rates: dict[str, list[float]], targets: dict[str, int]) -> bool:
    """Print each program's rates, and return whether synthgen's lead over each meets its target."""
    targets_met = True
    for name, values in rates.items():
        median = np.median(values)
        lead = np.median(rates["synthgen"]) / median
        targets_met &= bool(lead >= targets.get(name, 0))
        print(f"{task:8} {name:10} {median:6.1f} ({min(values):.1f} to {max(values):.1f})  {lead:.1f}x", flush=True)
    return targets_met


def check_quality(task: str, robot: str, folder: Path) -> bool:
    """Return whether our images are as near to supersampled ones as MuJoCo's are, and their outlines are accurate."""
    peer_images = []
    for factor in (1, quality.FACTOR):
        save_views(task, robot, quality.SCENES, folder / "views.npz", factor=factor)
        run_peer("mujoco", folder, 1, quality.SCENES)
        peer_images.append(np.array(read_images(folder / "0.tar", range(quality.SCENES))))
    our_psnr = quality.psnr(*quality.render_pairs(task, {"scene.robot.model": robot}))
    peer_psnr = quality.psnr(*peer_images)
    mean_error, p99_error, bias = quality.silhouette_errors(task, robot)
    print(f"{task:8} PSNR {our_psnr:.1f} dB, and MuJoCo's {peer_psnr:.1f}.", end=" ")
    print(f"Outlines are off by {mean_error:.2f} px, and 99% by under {p99_error:.2f}.", end=" ")
    print(f"The block's bias is {bias:.3f} px.", flush=True)
    return our_psnr >= peer_psnr and p99_error <= MAX_OUTLINE_ERROR_PX and bias < MAX_BIAS_PX


@click.command(help=__doc__)
@click.option("--robot", default="irb120", help="A URDF or xacro.")
@click.option("--task", "tasks", multiple=True, default=["fine", "coarse"])
@click.option("--peer", "peers", type=click.Choice(PEERS), multiple=True, default=PEERS)
@click.option("--rounds", type=click.IntRange(1), default=3, show_default=True)
@click.option("--only", type=click.Choice(["speed", "quality"]))
@click.option("--pictures", type=click.Path(path_type=Path), help="A folder for the same views from each program.")
def main(robot: str, tasks: list[str], peers: list[str], rounds: int, only: str | None, pictures: Path | None) -> None:
    targets_met = True
    print(
        f"{robot}, {cores()} cores. Images a second for the whole command: the median, the range, and synthgen's lead."
    )
    for task in tasks:
        with tempfile.TemporaryDirectory() as folder:
            if only != "quality":
                targets_met &= check_speed(task, robot, peers, rounds, Path(folder), pictures)
            if only != "speed":
                targets_met &= check_quality(task, robot, Path(folder))
    sys.exit(not targets_met)


if __name__ == "__main__":
    main()
