"""Times `synthgen render` beside MuJoCo and Workbench: same robot, same views, same cores, whole commands.

Exits with 1 if synthgen is less than 3 times as fast as MuJoCo or 15 times as fast as Workbench.
"""

import json
import os
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

import click
import numpy as np
import orjson
from PIL import Image

import synthgen
from synthgen.farm.resources import cores
from synthgen.geometry.transforms import invert
from synthgen.sampling.build import build_world
from synthgen.sampling.labels import labels
from synthgen.sampling.sampler import sample

HERE = Path(__file__).parent
TARGETS = {"mujoco": 3, "workbench": 15}
# Images for each core: about half a minute of work for each program, so that start-up weighs alike.
COUNTS = {"synthgen": 4000, "mujoco": 800, "workbench": 150}


def save_views(task: str, robot: str, count: int, path: Path) -> None:
    """The first scenes of the dataset, for the peers. They are not charged for the sampling."""
    world = build_world(synthgen.load_spec(task, {"scene.robot.model": robot}))
    scenes, links = sample(world, 0, range(count)), len(world.links)
    meshes = [world.shapes[part.shape].mesh for part in world.parts[:links]]
    np.savez(
        path,
        links=links,
        size=[world.spec.image.width, world.spec.image.height],
        poses=scenes.world_from_part[:, 0, : links + 1],
        block=scenes.scale[:, links],
        camera=invert(scenes.cameras.camera_from_world[:, 0]) @ np.diag([1, -1, -1, 1]),
        focal=scenes.cameras.K[:, 0, 0, 0],
        light=scenes.lights.direction[:, 0],
        materials=scenes.materials.texture[:, [-1, *range(links + 1)]],
        textures=[np.asarray(Image.open(world.textures.path(i))) for i in range(24)],
        labels=[orjson.dumps(views[0]) for views in labels(world, scenes)],
        **{f"vertices{i}": mesh.vertices for i, mesh in enumerate(meshes)},
        **{f"faces{i}": mesh.faces for i, mesh in enumerate(meshes)},
    )


def timed(commands: list[list[object]]) -> tuple[float, list[str]]:
    """Run commands side by side, one thread each. Returns the seconds taken and their last lines."""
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
        return time.perf_counter() - began, [log.read_text() for log in logs]


def first_images(tar_path: Path, scenes: range) -> np.ndarray:
    with tarfile.open(tar_path) as tar:
        return np.hstack([np.asarray(Image.open(tar.extractfile(f"{i:09d}-00.jpg"))) for i in scenes])


@click.command(help=__doc__)
@click.option("--robot", default="irb120", help="A URDF or xacro. The targets are stated for ABB's own IRB120.")
@click.option("--task", "tasks", multiple=True, default=["fine", "coarse"])
@click.option("--pictures", type=click.Path(path_type=Path), help="A folder for the same views from each program.")
def main(robot: str, tasks: list[str], pictures: Path | None) -> None:
    workers, missed = cores(), False
    print(f"{robot}, {workers} cores. Images a second for the whole command, and (once started).")
    for task in tasks:
        with tempfile.TemporaryDirectory() as scratch:
            folder, count = Path(scratch), COUNTS["synthgen"] * workers
            save_views(task, robot, COUNTS["mujoco"] * workers, folder / "views.npz")
            ours = [
                "-m",
                "synthgen",
                "render",
                "--task",
                task,
                "--robot",
                robot,
                "--n",
                count,
                "--out",
                folder / "ours",
            ]
            rate = count / timed([ours])[0]
            print(f"{task:8} synthgen  {rate:6.1f}", flush=True)
            shown = range(0, min(5 * workers, 9), workers)
            rows = [first_images(folder / "ours/train/000000.tar", shown)]
            for name, target in TARGETS.items():
                count = COUNTS[name] * workers
                script = [HERE / f"{name}_peer.py", folder / "views.npz", folder]
                seconds, logs = timed([[*script, part, workers, count] for part in range(workers)])
                steady = sum(json.loads(log[log.rindex('{"steady') :].splitlines()[0])["steady"] for log in logs)
                ratio = rate * seconds / count
                missed |= ratio < target
                print(f"{task:8} {name:9} {count / seconds:6.1f} ({steady:.1f})  synthgen is {ratio:.1f}x", flush=True)
                rows.append(first_images(folder / "0.tar", shown))
            if pictures:
                pictures.mkdir(parents=True, exist_ok=True)
                Image.fromarray(np.vstack(rows)).save(pictures / f"{task}.png")
    sys.exit(missed)


if __name__ == "__main__":
    main()
