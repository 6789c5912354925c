"""A job: all that a worker needs to turn a scene's index into the same bytes as any other worker."""

from collections.abc import Iterable
from dataclasses import dataclass
from importlib.metadata import distributions
from typing import Any

import numpy as np

import synthgen
from synthgen.dataset.layout import Layout
from synthgen.dataset.manifest import DEPTH_SCALE, FORMAT, FORMAT_VERSION, Manifest
from synthgen.errors import InputError, suggest
from synthgen.files import source_digest
from synthgen.render.engines import DEVICES, ENGINES
from synthgen.render.frame import Device
from synthgen.sampling.world import World
from synthgen.spec.model import Spec
from synthgen.spec.passes import PASSES
from synthgen.spec.values import Number

_SHAPES_PIXELS = ("geometry", "images.py", "bodies", "sampling", "render", "spec/values.py")
_WRITES_BYTES = ("dataset/png.py", "dataset/sample.py", "dataset/writer.py", "farm/members.py")
_LIBRARIES = (
    "numpy",
    "scipy",
    "trimesh",
    "embreex",
    "pillow",
    "simplejpeg",
    "deflate",
    "opencv-python-headless",
)


@dataclass(frozen=True, eq=False)
class Job:
    world: World
    seed: int
    passes: tuple[str, ...]
    engine: str
    device: str
    format_version: int = FORMAT_VERSION  # A job that adds to an older dataset writes that format.

    @property
    def drawn(self) -> tuple[str, ...]:
        """The passes that the engine makes. The sensor's depth comes from the true one."""
        return tuple(dict.fromkeys(name.removeprefix("sensor_") for name in self.passes))

    def maker(self, device: Device) -> dict[str, Any]:
        """What a shard's receipt says of the software and the device that rendered it."""
        return {
            "versions": versions(),
            "libraries": libraries(),
            "engine": self.engine,
            "blender": device.blender,
            "device": device.kind,
            "renderer": device.name,
        }

    def manifest(self, layout: Layout, device: Device | None = None) -> Manifest:
        """Without a device, it lacks the keys that depend on one."""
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
        return manifest | (
            {"device": device.kind, "blender": device.blender, "renderer": device.name} if device else {}
        )


def versions() -> dict[str, str]:
    """`code` changes with any edit that could change a sample, between releases too."""
    return {"synthgen": synthgen.__version__, "code": source_digest(*_SHAPES_PIXELS, *_WRITES_BYTES)[:16]}


def libraries() -> dict[str, str]:
    """The versions of those whose output is in a sample's bytes."""
    return {name: found.version for name in _LIBRARIES for found in list(distributions(name=name))[:1]}


def make_job(spec: Spec, seed: int, passes: str | Iterable[str], engine: str, device: str) -> Job:
    """Check the options, load the spec's files and try it on a few scenes."""
    from synthgen.sampling.build import build_world
    from synthgen.sampling.sampler import pilot

    asked = [name.strip() for name in passes.split(",") if name.strip()] if isinstance(passes, str) else list(passes)
    for kind, names, valid in (
        ("pass", asked, PASSES),
        ("engine", [engine], ENGINES),
        ("device", [device], DEVICES),
    ):
        for name in names:
            if name not in valid:
                raise InputError(f"No {kind} is called '{name}'. {suggest(name, valid)}")
    asked, world = [*asked, *spec.labels.passes], build_world(spec)
    if any(name.endswith("depth") for name in asked) and _farthest(world) > 65535 * DEPTH_SCALE:
        raise spec.error(
            "scene.room.size_m",
            f"the depth pass ends at {65535 * DEPTH_SCALE:.1f} m, short of this room's far corner.",
        )
    pilot(world)
    return Job(world, int(seed), tuple(name for name in PASSES if name in asked), engine, device)


def _farthest(world: World) -> float:
    """The most that a corner of the room can be from a camera."""

    def most(*numbers: Number) -> float:
        return max(abs(end) * (world.robot_size if n.times else 1) for n in numbers for end in n.support)

    spec, room = world.spec, world.spec.scene.room
    across = 2**0.5 * most(room.size_m)
    if not spec.camera.calibrated and not spec.randomizers:
        aside = 2**0.5 * most(spec.robot.base.x_m, spec.robot.base.y_m) + most(spec.camera.radius_m)
        across = min(across, across / 2 + aside)
    return float(np.hypot(across, most(room.height_m)))
