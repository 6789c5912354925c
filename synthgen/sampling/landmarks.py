"""Finds the things that a camera aims at or keeps in frame."""

from typing import NamedTuple

import numpy as np

from synthgen.geometry.transforms import box_corners, length, transform_points
from synthgen.sampling.scene import Scene
from synthgen.sampling.targets import part_centres
from synthgen.sampling.world import World


class Landmark(NamedTuple):
    """A sphere around something, in each of n scenes. The base and the tip are points."""

    centre: np.ndarray  # (n, 3) in the world
    radius: np.ndarray  # (n,)


def locate_landmarks(world: World, scenes: Scene, view: int, world_from_link: np.ndarray) -> dict[str, Landmark]:
    """Return the base, the tip, and whatever else the camera's spec names."""
    spec = world.spec.camera
    no_radius = np.zeros(len(scenes))
    landmarks = {
        "base": Landmark(world_from_link[:, world.arm.foot, :3, 3], no_radius),
        "tip": Landmark(world_from_link[:, -1, :3, 3], no_radius),
    }
    names = [spec.aim.at, *spec.keep.in_frame]
    if spec.fan and spec.fan.toward:
        names.append(spec.fan.toward)
    for name in set(names) - landmarks.keys():
        landmarks[name] = _sphere_around(world, scenes, view, _parts_called(world, name))
        if name in world.spec.objects:  # An object with a symmetry has its centroid as its centre.
            landmarks[name] = landmarks[name]._replace(centre=part_centres(world, scenes, view, scenes.part(name)))
    return landmarks


def _parts_called(world: World, name: str) -> list[int]:
    if name in world.names:
        return [world.names.index(name)]
    if name == "robot":
        return list(range(len(world.links)))
    return [slot.part for slot in world.slots if slot.labelled]


def _sphere_around(world: World, scenes: Scene, view: int, parts: list[int]) -> Landmark:
    """Return the sphere about the middle of the parts' bounds that holds their boxes. Without any, it is the origin."""
    shapes = scenes.shape[:, parts]
    bounds = world.bounds[shapes] * scenes.scale[:, parts, None]
    corners = transform_points(scenes.world_from_part[:, view, parts], box_corners(bounds))
    is_present = (shapes >= 0)[..., None, None]
    has_any = is_present.any(axis=(1, 2))
    low = np.where(has_any, corners.min(axis=(1, 2), where=is_present, initial=np.inf), 0.0)
    high = np.where(has_any, corners.max(axis=(1, 2), where=is_present, initial=-np.inf), 0.0)
    centre = (low + high) / 2
    distances = length(corners - centre[:, None, None])
    return Landmark(centre, distances.max(axis=(1, 2), where=is_present[..., 0], initial=0.0))
