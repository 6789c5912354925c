"""Measures how far a tool is from the thing that it holds, and closes its fingers. Poses are in the tool's frame."""

import numpy as np

from synthgen.bodies.gripper import Gripper
from synthgen.geometry.transforms import Z, invert, rotate, transform_points
from synthgen.sampling.world import World

# Metres that the two fingers together stay away from the thing. The least allows for bumps between the points tested.
MIN_PLAY = 3e-4
MAX_PLAY = 9e-4
_MAX_CLOSING_STEPS = 12
_MAX_RETREAT = 0.3  # Of the hand's depth. The thing follows fingers that draw back as they open, but no further.
_RAY_START = 4.0  # Metres before a point of the tool, and so outside any thing.
_CORNER_RAY_START = 0.002  # Metres before a corner of the thing. It reaches no further between the tool's points.
_MAX_CORNERS = 300


class HeldThing:
    """A thing in each of n hands. Its `tip_from_part` may be changed."""

    def __init__(self, world: World, shape: np.ndarray, scale: np.ndarray, tip_from_part: np.ndarray) -> None:
        self._world = world
        self._shape = shape
        self._scale = scale
        self.tip_from_part = tip_from_part
        self._corners = np.zeros((len(shape), _MAX_CORNERS, 3))
        for index in np.unique(shape):
            vertices = world.shapes[index].mesh.vertices
            if len(vertices) > _MAX_CORNERS:
                vertices = world.shapes[index].hull
            self._corners[shape == index] = vertices[
                np.linspace(0, len(vertices) - 1, _MAX_CORNERS).round().astype(int)
            ]
        self._corners *= scale[:, None]

    def clearance(self, rows: np.ndarray, points: np.ndarray, direction: np.ndarray) -> np.ndarray:
        """Return (k,): how far (k, m, 3) points of the tool can move along a direction before one meets the thing.

        It is negative if one has passed the thing's surface, and infinite if all would miss it.
        """
        steps = np.broadcast_to(direction, points.shape)
        return self._cast(rows, points - _RAY_START * direction, steps).min(axis=1, initial=np.inf) - _RAY_START

    def corner_clearance(self, rows: np.ndarray, tip_from_link: np.ndarray, direction: np.ndarray) -> np.ndarray:
        """Return (k,): the same for the thing's corners, which can reach between the points of the tool.

        The links have (k, L, 4, 4) poses. Only the corners that are all but touching them count.
        """
        corners = transform_points(self.tip_from_part[rows], self._corners[rows])
        nearest = np.full(len(rows), np.inf)
        for part in (self._world.parts[index] for index in self._world.tool_parts):
            link_from_tip = invert(tip_from_link[:, part.link])
            in_link = transform_points(link_from_tip, corners)
            low, high = self._world.bounds[part.shape]
            is_near = ((in_link > low - _CORNER_RAY_START) & (in_link < high + _CORNER_RAY_START)).all(axis=2)
            near_rows = np.nonzero(is_near)[0]
            if len(near_rows):
                steps = rotate(link_from_tip, -direction[None])[near_rows, 0]
                hits, _ = self._world.outside(part.shape).cast(in_link[is_near] - _CORNER_RAY_START * steps, steps)
                np.minimum.at(nearest, near_rows, hits)
        return nearest - _CORNER_RAY_START

    def is_cut(self, gripper: Gripper, opening: np.ndarray) -> np.ndarray:
        """Return (n,): whether an edge of the tool passes through the thing."""
        starts, ends = np.split(gripper.edges.at(gripper.tip_from_link(opening)), 2, axis=1)
        return (self._cast(np.arange(len(opening)), starts, ends - starts) < 1).any(axis=1)

    def _cast(self, rows: np.ndarray, origins: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """Cast (k, m, 3) rays at the thing. Returns (k, m) multiples of their steps."""
        part_from_tip = invert(self.tip_from_part[rows])
        origins = transform_points(part_from_tip, origins) / self._scale[rows, None]
        steps = rotate(part_from_tip, steps) / self._scale[rows, None]
        distances = np.zeros(origins.shape[:2])
        for shape in np.unique(self._shape[rows]):
            has_it = self._shape[rows] == shape
            hits, _ = self._world.shapes[shape].mesh.cast(origins[has_it].reshape(-1, 3), steps[has_it].reshape(-1, 3))
            distances[has_it] = hits.reshape(distances[has_it].shape)
        return distances


def push_in(gripper: Gripper, thing: HeldThing) -> np.ndarray:
    """Move the thing along the approach until it all but touches a rigid tool. Returns (n,) whether it ever does."""
    rows = np.arange(len(thing.tip_from_part))
    tip_from_link = gripper.tip_from_link(np.zeros(len(rows)))
    clearance = thing.clearance(rows, gripper.face.at(tip_from_link), Z)
    touches = np.isfinite(clearance)
    thing.tip_from_part[touches, 2, 3] += MIN_PLAY - clearance[touches]
    thing.tip_from_part[:, 2, 3] += np.maximum(MIN_PLAY - thing.corner_clearance(rows, tip_from_link, Z), 0)
    return touches


def close_fingers(gripper: Gripper, thing: HeldThing) -> tuple[np.ndarray, np.ndarray]:
    """Close the fingers, which push the thing to their middle. Returns the (n,) openings, and the play that is left."""
    count = len(thing.tip_from_part)
    first_z = thing.tip_from_part[:, 2, 3].copy()
    opening = np.ones(count)
    play = np.zeros(count)
    sides = [gripper.pad_sides > 0, gripper.pad_sides < 0]

    def centre(rows: np.ndarray, ahead: np.ndarray, behind: np.ndarray) -> np.ndarray:
        """Move the thing to the middle of its gaps to the two fingers, and return the gap that each then has."""
        gap = (ahead + behind) / 2
        off_centre = np.subtract(ahead, gap, out=np.zeros(len(rows)), where=np.isfinite(gap))
        thing.tip_from_part[rows, :3, 3] += off_centre[:, None] * gripper.axis
        return gap

    def measure(rows: np.ndarray, tried: np.ndarray) -> np.ndarray:
        """Put the thing between the fingers at these openings, and return the play."""
        tip_from_link = gripper.tip_from_link(tried)
        pads = gripper.pads.at(tip_from_link)
        front = pads[..., 2].max(axis=1, initial=-np.inf)
        retreat = np.clip(gripper.front - front, 0, _MAX_RETREAT * gripper.depth)
        thing.tip_from_part[rows, 2, 3] = first_z[rows] - retreat
        directions = (-gripper.axis, gripper.axis)
        gaps = [thing.clearance(rows, pads[:, side], way) for side, way in zip(sides, directions, strict=True)]
        half_play = centre(rows, *gaps)
        gaps = [np.minimum(half_play, thing.corner_clearance(rows, tip_from_link, way)) for way in directions]
        play[rows] = 2 * np.where(half_play > 0, centre(rows, *gaps), half_play)
        opening[rows] = tried
        return play[rows]

    # The search keeps an opening that is too narrow and one that is too wide. The play is nearly linear between them.
    openings = np.tile([0.0, 1.0], (count, 1))
    plays = np.zeros((count, 2))
    rows = np.arange(count)
    plays[:, 1] = measure(rows, openings[:, 1])
    rows = rows[plays[:, 1] > MAX_PLAY]
    plays[rows, 0] = measure(rows, openings[rows, 0])
    rows = rows[plays[rows, 0] < MIN_PLAY]
    for step in range(_MAX_CLOSING_STEPS):
        if not len(rows):
            break
        narrow, wide = plays[rows].T
        # Every other step halves the range, in case the play jumps where a finger passes an edge of the thing.
        share = np.where(
            np.isfinite(wide) & (step % 2 == 0), ((MIN_PLAY + MAX_PLAY) / 2 - narrow) / (wide - narrow), 0.5
        )
        tried = openings[rows, 0] + share * (openings[rows, 1] - openings[rows, 0])
        measured = measure(rows, tried)
        end = (measured > MAX_PLAY).astype(int)
        openings[rows, end] = tried
        plays[rows, end] = measured
        rows = rows[(measured < MIN_PLAY) | (measured > MAX_PLAY)]
    return opening, play
