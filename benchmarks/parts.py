"""Times `objects` and `bin` beside MuJoCo: the same scenes, meshes and size, with a mask and depth, as whole commands.

MuJoCo is handed finished scenes and labels, and has one light, plain materials, no photograph behind the table and no
sensor flaws. synthgen is charged for all of those, and for the physics. Exits with 1 if a target is missed.
"""

import resource
import sys
import tempfile
from pathlib import Path

import click
import numpy as np
import orjson
from PIL import Image
from render import HERE, PEER_TEXTURES, read_images, time_commands

from synthgen.geometry.transforms import invert
from synthgen.resources import cores
from synthgen.sampling.build import build_world
from synthgen.sampling.labels import labels
from synthgen.sampling.sampler import sample
from synthgen.spec.load import load_spec

TARGET = 4  # Times MuJoCo's rate.
# Images for each core: about half a minute of work for each program, so that start-up weighs alike.
COUNTS = {"synthgen": 600, "mujoco": 200}
SHOWN_IMAGES = 3


def save_views(task: str, count: int, path: Path) -> None:
    """Save the dataset's first `count` images for the peer."""
    world = build_world(load_spec(task))
    views = world.spec.views
    scenes = sample(world, 0, range(-(-count // views)))
    shapes = np.unique(scenes.shape[scenes.shape >= 0])
    meshes = [world.shapes[shape].mesh for shape in shapes.tolist()]
    scale = np.pad(scenes.scale, ((0, 0), (0, 0), (0, 1)), constant_values=1)
    world_from_shape = scenes.world_from_part * scale[:, None, :, None]
    cameras = scenes.cameras
    np.savez(
        path,
        size=(world.spec.image.width, world.spec.image.height),
        extent=0.5 * world.max_object_size,  # Metres around the origin that the shadow map covers.
        meshes=len(meshes),
        mesh=np.where(scenes.shape < 0, -1, np.searchsorted(shapes, scenes.shape)).repeat(views, axis=0),
        world_from_shape=np.concatenate(world_from_shape),
        camera=invert(np.concatenate(cameras.camera_from_world)) @ np.diag([1, -1, -1, 1]),
        focal=cameras.K[..., 1, 1].ravel(),
        quality=cameras.quality.ravel(),
        light=scenes.lights.direction[:, 0].repeat(views, axis=0),
        materials=scenes.materials.texture.repeat(views, axis=0),
        textures=[np.asarray(Image.open(world.textures.path(i))) for i in range(PEER_TEXTURES)],
        labels=[orjson.dumps(label) for scene in labels(world, scenes) for label in scene],
        **{f"vertices{i}": mesh.vertices for i, mesh in enumerate(meshes)},
        **{f"faces{i}": mesh.faces for i, mesh in enumerate(meshes)},
    )


def measure(commands: list[list[object]], images: int) -> tuple[float, float]:
    """Run commands side by side. Return their images a second, and their milliseconds of one core for an image."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = time_commands(commands)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu_seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return images / seconds, 1000 * cpu_seconds / images


def compare(task: str, workers: int, share: float, folder: Path, pictures: Path | None) -> float:
    """Print both programs' figures, and return synthgen's lead."""
    views = load_spec(task).views
    command = ["-m", "synthgen", "render", "--task", task, "--passes", "mask,depth", "--workers", workers]
    time_commands([[*command, "--n", 2, "--out", folder / "warm"]])  # This fills the caches.
    scenes = round(COUNTS["synthgen"] * share * workers / views)
    ours = measure([[*command, "--n", scenes, "--out", folder / "ours"]], scenes * views)

    count = round(COUNTS["mujoco"] * share * workers)
    save_views(task, count, folder / "views.npz")
    script = [HERE / "mujoco_parts_peer.py", folder / "views.npz", folder]
    theirs = measure([[*script, part, workers, count] for part in range(workers)], count)

    for name, (rate, milliseconds) in (("synthgen", ours), ("MuJoCo", theirs)):
        print(f"{task:8} {name:9} {rate:6.1f} images a second, {milliseconds:6.1f} ms of a core each")
    print(f"{task:8} {ours[0] / theirs[0]:.1f}x by the clock, and {theirs[1] / ours[1]:.1f}x by CPU time", flush=True)
    if pictures:
        shown = range(0, SHOWN_IMAGES * workers, workers)  # Their first views are in the peer's first tar.
        our_row = read_images(folder / "ours/train/000000.tar", shown)
        peer_row = read_images(folder / "0.tar", range(0, shown.stop * views, shown.step * views))
        pictures.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.vstack([np.hstack(our_row), np.hstack(peer_row)])).save(pictures / f"{task}.png")
    return ours[0] / theirs[0]


@click.command(help=__doc__)
@click.option("--task", "tasks", multiple=True, default=["objects", "bin"])
@click.option("--workers", type=click.IntRange(1), default=cores)
@click.option("--share", type=click.FloatRange(0.1), default=1.0, help="Of the usual number of images.")
@click.option("--pictures", type=click.Path(path_type=Path), help="A folder for the same views from each program.")
def main(tasks: list[str], workers: int, share: float, pictures: Path | None) -> None:
    leads = []
    for task in tasks:
        with tempfile.TemporaryDirectory() as folder:
            leads.append(compare(task, workers, share, Path(folder), pictures))
    sys.exit(min(leads) < TARGET)


if __name__ == "__main__":
    main()
