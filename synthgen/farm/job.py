"""A job: all that a worker needs to turn a scene's index into the same bytes as any other worker."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.metadata import distributions
from typing import Any

import numpy as np

import synthgen
from synthgen.dataset.layout import Layout
from synthgen.dataset.manifest import FORMAT, FORMAT_VERSION, Manifest
from synthgen.errors import InputError, suggest
from synthgen.files import source_digest
from synthgen.passes.depth import DEPTH_SCALE
from synthgen.passes.registry import PASSES, load_pass
from synthgen.render.engines import DEVICES, ENGINES
from synthgen.render.frame import Device
from synthgen.sampling.world import World
from synthgen.spec.model import Spec
from synthgen.spec.values import Number

# The source that decides a sample's pixels and labels, and that which turns them into bytes.
_RENDERING_SOURCE = ("geometry", "images.py", "noise.py", "bodies", "sampling", "render", "passes", "spec/values.py")
_ENCODING_SOURCE = ("dataset/png.py", "dataset/sample.py", "dataset/padding.py", "dataset/writer.py", "farm/members.py")
_DIGEST_LENGTH = 16  # Hexadecimal digits. Enough to tell two versions apart, and short enough to print.
_LIBRARIES = (
    "numpy",
    "scipy",
    "trimesh",
    "embreex",
    "pillow",
    "simplejpeg",
    "isal",
    "opencv-python-headless",
)


@dataclass(frozen=True, eq=False)
class Job:
    """What to render, and with which engine. It does not say how many scenes, or where they go."""

    world: World
    seed: int
    passes: tuple[str, ...]  # in the order of PASSES
    engine: str  # one of ENGINES
    device: str  # one of DEVICES
    format_version: int = FORMAT_VERSION  # A job that adds to an older dataset writes that format.

    @property
    def buffers(self) -> tuple[str, ...]:
        """The geometry buffers that the engine must fill for the job's passes."""
        buffers = [buffer for name in self.passes for buffer in load_pass(name).buffers]
        return tuple(dict.fromkeys(buffers))

    def provenance(self, device: Device) -> dict[str, Any]:
        """Return what a shard's receipt says of the software and the device that rendered it."""
        return {
            "versions": versions(),
            "libraries": libraries(),
            "engine": self.engine,
            "blender": device.blender,
            "device": device.kind,
            "renderer": device.name,
        }

    def manifest(self, layout: Layout, device: Device | None = None) -> Manifest:
        """Return the manifest of this job's dataset. Without a device, it lacks the keys that depend on one."""
        world = self.world
        manifest: dict[str, Any] = {
            "format": FORMAT,
            "format_version": self.format_version,
            "n": layout.n,
            "shard_size": layout.shard_size,
            "views": layout.views,
            "seed": self.seed,
            "engine": self.engine,
            "passes": list(self.passes),
            "versions": versions(),
            "libraries": libraries(),
            "inputs": world.inputs,
            "mask_ids": world.mask_ids,
            "depth_scale": DEPTH_SCALE,
            "bounds": world.part_bounds,
            "shadow_light": next(iter(world.spec.lights)),
            "robot_size": world.robot_size,
            "tool_frame": world.tool_frame,
            "target_ranges": world.target_ranges,
            "spec": world.spec.resolved(),
            "presets": world.spec._preset_files,
        }
        if world.part_names.classes:
            classes = world.part_names.classes.items()
            manifest["classes"] = {name: entry | world.shapes.class_info[name] for name, entry in classes}
        if device:
            manifest |= {"device": device.kind, "blender": device.blender, "renderer": device.name}
        return manifest


def versions() -> dict[str, str]:
    """Return synthgen's release, and as `code` a digest that changes with any edit that could change a sample."""
    code = source_digest(*_RENDERING_SOURCE, *_ENCODING_SOURCE)
    return {"synthgen": synthgen.__version__, "code": code[:_DIGEST_LENGTH]}


def libraries() -> dict[str, str]:
    """Return the version of each installed library whose output is in a sample's bytes."""
    installed = {}
    for name in _LIBRARIES:
        distribution = next(iter(distributions(name=name)), None)
        if distribution is not None:
            installed[name] = distribution.version
    return installed


def make_job(
    spec: Spec,
    seed: int,
    passes: str | Iterable[str],
    engine: str,
    device: str,
    few_images: bool = False,
    format_version: int = FORMAT_VERSION,
    pilot: bool = True,
) -> Job:
    """Check the options, load the spec's files, try it on a few scenes, and return the job.

    `passes` are names, or one string of them with commas between. The spec's own passes are added. For
    `few_images`, heavy meshes are not simplified first. Without `pilot`, the caller must try the scenes.
    """
    from synthgen.sampling.build import build_world
    from synthgen.sampling.sampler import run_pilot

    if isinstance(passes, str):
        passes = [name.strip() for name in passes.split(",") if name.strip()]
    requested = [*passes, *spec.labels.passes]
    for name in requested:
        _check_name("pass", name, PASSES)
    _check_name("engine", engine, ENGINES)
    _check_name("device", device, DEVICES)
    ordered_passes = tuple(name for name in PASSES if name in requested)

    world = build_world(spec, few_images, first_release=format_version == 1)
    _check_depth_range(world, ordered_passes)
    if pilot:
        run_pilot(world)
    return Job(
        world=world, seed=int(seed), passes=ordered_passes, engine=engine, device=device, format_version=format_version
    )


def _check_name(kind: str, name: str, valid: tuple[str, ...]) -> None:
    if name not in valid:
        raise InputError(f"No {kind} is called '{name}'. {suggest(name, valid)}")


def _check_depth_range(world: World, passes: Iterable[str]) -> None:
    """Raise if the room is deeper than one of the passes can store."""
    max_depth = min((load_pass(name).max_depth_m for name in passes), default=math.inf)
    if _max_corner_distance(world) > max_depth:
        raise world.spec.error(
            "scene.room.size_m", f"the depth pass ends at {max_depth:.1f} m, short of this room's far corner."
        )


def _max_corner_distance(world: World) -> float:
    """Return an upper bound, in metres, on the distance from a camera to a corner of the room."""

    def max_magnitude(number: Number) -> float:
        return max(abs(end) for end in number.support) * world.size_factor(number)

    spec = world.spec
    room = spec.scene.room
    diagonal = 2**0.5 * max_magnitude(room.size_m)
    horizontal = diagonal
    # A calibrated camera, one on a shell, or one that a randomizer moves, can be anywhere in the room.
    if not (spec.camera.calibrated or spec.camera.shell or spec.randomizers):
        base_offset = max(max_magnitude(spec.robot.base.x_m), max_magnitude(spec.robot.base.y_m))
        camera_from_centre = 2**0.5 * base_offset + max_magnitude(spec.camera.radius_m)
        horizontal = min(diagonal, diagonal / 2 + camera_from_centre)
    return float(np.hypot(horizontal, max_magnitude(room.height_m)))
