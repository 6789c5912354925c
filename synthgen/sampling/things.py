"""Draws an object's or a distractor's shape, size and resting pose."""

from dataclasses import dataclass

import numpy as np

from synthgen.geometry.transforms import Z, heading, rigid, rotation_about, vectors, wrap
from synthgen.sampling.draws import Draws
from synthgen.sampling.fixtures import on_support
from synthgen.sampling.scene import Arrays, Scene
from synthgen.sampling.world import Slot, World
from synthgen.spec.layout import LITTER, SOLIDS
from synthgen.spec.values import Number

_SHEET = 3e-4  # metres: paper lies this far above the support, so that depth tells them apart


@dataclass
class Resting(Arrays):
    """A thing at rest on the support, with its middle above the origin of a frame called its stand."""

    shape: np.ndarray
    scale: np.ndarray  # (3,)
    stand_from_part: np.ndarray  # (4, 4)
    stand_from_box: np.ndarray  # (4, 4) of an upright box around it
    half_size: np.ndarray  # (3,) of that box
    solid: np.ndarray  # whether it collides
    period: np.ndarray  # headings are brought into [0, period)


def draw_resting(world: World, slot: Slot, draws: Draws) -> Resting:
    thing, n = slot.thing, len(draws)
    chosen = draws.integer("model", len(slot.models))
    shape, scale, rotation = np.zeros(n, int), np.ones((n, 3)), np.zeros((n, 3, 3))
    for i, model in enumerate(slot.models):
        rows = np.flatnonzero(chosen == i)
        own = draws[rows]
        shape[rows] = np.array(model.shapes)[own.integer("variant", len(model.shapes))]
        cumulative = np.cumsum(model.chances)
        rotation[rows] = model.rotations[np.searchsorted(cumulative, own.uniform("rest") * cumulative[-1])]
        if model.name in SOLIDS + LITTER:
            assert thing.size_mm  # The spec requires it of a built-in shape.
            size = vectors(*(own.get(thing.size_mm, axis) for axis in "xyz")) / 1000
            size[:, :2] = -np.sort(-size[:, :2], axis=1)  # x is the longer side
            if model.name in ("cylinder", "cone", "sphere"):
                size[:, 1 : 3 if model.name == "sphere" else 2] = size[:, :1]
            scale[rows] = size
    scale *= draws.get(thing, "scale")[:, None]
    toward = 2 * np.pi * draws.uniform("tilt toward")
    rotation = (
        rotation_about(vectors(np.cos(toward), np.sin(toward), 0.0), draws.get(thing.place, "tilt_deg")) @ rotation
    )

    middle = (rotation @ (world.middles[shape] * scale)[..., None])[..., 0]
    low, high = np.zeros((2, n, 3))
    for index in np.unique(shape):
        rows = shape == index
        corners = (rotation[rows] * scale[rows, None]) @ world.shapes[index].hull.T
        low[rows], high[rows] = corners.min(axis=2), corners.max(axis=2)
    names = np.array([model.name for model in slot.models])[chosen]
    lift = draws.get(thing.place, "lift_mm") + _SHEET * (names == "paper")
    shift = vectors(-middle[:, 0], -middle[:, 1], lift - low[:, 2])
    return Resting(
        shape=shape,
        scale=scale,
        stand_from_part=rigid(rotation, shift),
        stand_from_box=rigid(None, shift + (low + high) / 2),
        half_size=(high - low) / 2,
        solid=~np.isin(names, LITTER),
        period=np.where(names == "box", np.pi, 2 * np.pi),
    )


def draw_stand(slot: Slot, period: np.ndarray, turning: Draws, moving: Draws, world_from_tip: np.ndarray) -> np.ndarray:
    """`world_from_stand`. The heading comes from `turning` and the position from `moving`."""
    place = slot.thing.place
    position = moving.in_disc("place", moving.get(place, "radius_m"))
    position += vectors(moving.get(place, "x_mm"), moving.get(place, "y_mm"), 0.0)
    angle = turning.get(place, "heading_deg")
    if place.around == "tool":
        position = _below_tool(position[:, None], world_from_tip)[:, 0]
        angle = angle + heading(world_from_tip)
    return rigid(rotation_about(Z, wrap(angle, period)), position)


def _below_tool(points: np.ndarray, world_from_tip: np.ndarray) -> np.ndarray:
    """(n, k, 3) points in the frame on the support below the tip, expressed in the world."""
    turn = rotation_about(Z, heading(world_from_tip))[:, None]
    return (turn @ points[..., None])[..., 0] + world_from_tip[:, None, :3, 3] * [1, 1, 0]


def disc_is_on_support(
    slot: Slot, scenes: Scene, rows: np.ndarray, draws: Draws, world_from_tip: np.ndarray
) -> np.ndarray:
    """Whether every place that the thing's middle can be drawn at lies above the floor or the table."""
    place = slot.thing.place

    def ends(number: Number) -> np.ndarray:
        return np.array(number.support) * (draws.robot_size if number.times else 1.0)

    offsets = np.array([[x, y, 0.0] for x in ends(place.x_mm) for y in ends(place.y_mm)]) / 1000
    middles = np.broadcast_to(offsets, (len(rows), 4, 3))
    if place.around == "tool":
        middles = _below_tool(middles, world_from_tip)
    return on_support(scenes, rows, middles, margin=ends(place.radius_m)[1])


def overlap(pose_a: np.ndarray, half_a: np.ndarray, pose_b: np.ndarray, half_b: np.ndarray) -> np.ndarray:
    """Whether upright boxes, broadcast against each other, overlap: no side of either separates them."""
    apart = pose_b[..., :3, 3] - pose_a[..., :3, 3]
    touching = np.abs(apart[..., 2]) < half_a[..., 2] + half_b[..., 2]
    turn = heading(pose_b) - heading(pose_a)
    cosine, sine = np.abs(np.cos(turn)), np.abs(np.sin(turn))
    for pose, own, other in ((pose_a, half_a, half_b), (pose_b, half_b, half_a)):
        for axis in range(2):
            along = np.abs(apart[..., 0] * pose[..., 0, axis] + apart[..., 1] * pose[..., 1, axis])
            touching &= along < own[..., axis] + other[..., axis] * cosine + other[..., 1 - axis] * sine
    return touching
