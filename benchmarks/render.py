"""Times `synthgen render` beside MuJoCo and Workbench: same robot, same views, same cores, whole commands.

It also holds the images against supersampled ones, and exits with 1 if a target of speed or of quality is missed.
"""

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
SILHOUETTE, BIAS = 0.5, 0.05  # pixels


def save_views(task: str, robot: str, count: int, path: Path, simplified: bool = False, factor: int = 1) -> None:
    """The first scenes of the dataset, for the peers. They are not charged for the sampling."""
    world = build_world(synthgen.load_spec(task, {"scene.robot.model": robot}))
    scenes, links = sample(world, 0, range(count)), len(world.links)
    shapes, size = (
        [world.shapes[part.shape] for part in world.parts[:links]],
        (world.spec.image.width, world.spec.image.height),
    )
    meshes = [shape.mesh for shape in shapes]
    if simplified:  # each link at the level of detail that we draw it with in a typical view
        usual = np.median(plan(world, scenes, 0, scenes.cameras.K[:, 0], size, 256).tolerance, axis=0)
        levels = [shape.plain.level_within(tolerance) for shape, tolerance in zip(shapes, usual, strict=False)]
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
        textures=[np.asarray(Image.open(world.textures.path(i))) for i in range(24)],
        labels=[orjson.dumps(views[0]) for views in labels(world, scenes)],
        **{f"vertices{i}": mesh.vertices for i, mesh in enumerate(meshes)},
        **{f"faces{i}": mesh.faces for i, mesh in enumerate(meshes)},
    )


def timed(commands: list[list[object]]) -> float:
    """Run commands side by side, one thread each. Returns the seconds taken."""
    environment = os.environ | {"LP_NUM_THREADS": "0", "OPENBLAS_NUM_THREADS": "1"}
    with tempfile.TemporaryDirectory() as folder:
        logs, began = [Path(folder, str(i)) for i in range(len(commands))], time.perf_counter()
        processes = []
        for command, log in zip(commands, logs, strict=True):
            with log.open("w") as file:
                arguments = [sys.executable, *map(str, command)]
                processes.append(subprocess.Popen(arguments, env=environment, stdout=file, stderr=file))
        if any(statuses := [process.wait() for process in processes]):
            raise SystemExit(f"{commands[0]} ended with {statuses}:\n{logs[0].read_text()[-2000:]}")
        return time.perf_counter() - began


def run_peer(name: str, folder: Path, workers: int, count: int) -> float:
    """Its images a second for the whole command."""
    script = [HERE / f"{name.replace('simplified', 'mujoco')}_peer.py", folder / "views.npz", folder]
    return count / timed([[*script, part, workers, count] for part in range(workers)])


def images_in(tar_path: Path, scenes: range) -> np.ndarray:
    with tarfile.open(tar_path) as tar:
        return np.array([np.asarray(Image.open(tar.extractfile(f"{i:09d}-00.jpg"))) for i in scenes])


def race(task: str, robot: str, peers: list[str], rounds: int, folder: Path, pictures: Path | None) -> bool:
    """Returns whether every target is met. The programs take turns, since a shared machine's speed drifts."""
    workers, met, targets = cores(), True, TARGETS if "irb120" in Path(robot).name else OTHER_TARGETS
    command, ours = ["-m", "synthgen", "render", "--task", task, "--robot", robot, "--n"], folder / "ours"
    timed([[*command, 1, "--out", ours]])  # fills the cache of meshes and textures
    shown, rates = range(0, min(5 * workers, 9), workers), defaultdict(list)
    for _ in range(rounds):
        shutil.rmtree(ours)
        count = COUNTS["synthgen"] * workers
        rates["synthgen"].append(count / timed([[*command, count, "--out", ours]]))
        rows = [np.hstack(images_in(ours / "train/000000.tar", shown))]
        for name in peers:
            save_views(task, robot, COUNTS[name] * workers, folder / "views.npz", simplified=name == "simplified")
            rates[name].append(run_peer(name, folder, workers, COUNTS[name] * workers))
            rows.append(np.hstack(images_in(folder / "0.tar", shown)))
    for name, found in rates.items():
        ratio = np.median(rates["synthgen"]) / np.median(found)
        met &= bool(ratio >= targets.get(name, 0))
        print(
            f"{task:8} {name:10} {np.median(found):6.1f} ({min(found):.1f} to {max(found):.1f})  {ratio:.1f}x",
            flush=True,
        )
    if pictures:
        pictures.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.vstack(rows)).save(pictures / f"{task}.png")
    return met


def check_quality(task: str, robot: str, folder: Path) -> bool:
    theirs = []
    for factor in (1, quality.FACTOR):
        save_views(task, robot, quality.SCENES, folder / "views.npz", factor=factor)
        run_peer("mujoco", folder, 1, quality.SCENES)
        theirs.append(images_in(folder / "0.tar", range(quality.SCENES)))
    own, peer = quality.psnr(*quality.pairs(task, {"scene.robot.model": robot})), quality.psnr(*theirs)
    mean, worst, bias = quality.silhouettes(task, robot)
    print(f"{task:8} PSNR {own:.1f} dB, and MuJoCo's {peer:.1f}. Outlines are off by {mean:.2f} px,", end=" ")
    print(f"and 99% by under {worst:.2f}. The block's bias is {bias:.3f} px.", flush=True)
    return own >= peer and worst <= SILHOUETTE and bias < BIAS


@click.command(help=__doc__)
@click.option("--robot", default="irb120", help="A URDF or xacro.")
@click.option("--task", "tasks", multiple=True, default=["fine", "coarse"])
@click.option("--peer", "peers", type=click.Choice(PEERS), multiple=True, default=PEERS)
@click.option("--rounds", type=click.IntRange(1), default=3, show_default=True)
@click.option("--only", type=click.Choice(["speed", "quality"]))
@click.option("--pictures", type=click.Path(path_type=Path), help="A folder for the same views from each program.")
def main(robot: str, tasks: list[str], peers: list[str], rounds: int, only: str | None, pictures: Path | None) -> None:
    met = True
    print(
        f"{robot}, {cores()} cores. Images a second for the whole command: the median, the range, and synthgen's lead."
    )
    for task in tasks:
        with tempfile.TemporaryDirectory() as folder:
            met &= only == "quality" or race(task, robot, peers, rounds, Path(folder), pictures)
            met &= only == "speed" or check_quality(task, robot, Path(folder))
    sys.exit(not met)


if __name__ == "__main__":
    main()
