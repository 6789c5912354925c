"""Keeps an upright bounding box for each solid part that has been placed, and tests new boxes against them."""

import numpy as np

from synthgen.geometry import outlines
from synthgen.geometry.transforms import Z, heading, invert, rigid_transform, rotation_about


class Obstacles:
    """The boxes of P parts in each of n scenes. They are turned about the vertical only.

    A part may have an outline within its box, and then only the prism on that outline is solid.
    """

    def __init__(self, scene_count: int, part_count: int) -> None:
        self.world_from_box = np.tile(np.eye(4), (scene_count, part_count, 1, 1))
        self.half_size = np.zeros((scene_count, part_count, 3))
        # False until a part is placed, and always for litter (paper, cables and gravel), which collides with nothing.
        self.is_solid = np.zeros((scene_count, part_count), bool)
        self._outlines: dict[int, np.ndarray] = {}  # (n, SIDES), by the part.

    def put(
        self,
        rows: np.ndarray,
        part: int,
        world_from_box: np.ndarray,
        half_size: np.ndarray,
        is_solid: np.ndarray | bool,
        outline: np.ndarray | None = None,
    ) -> None:
        """Record a part's box in these rows of the batch."""
        self.world_from_box[rows, part] = world_from_box
        self.half_size[rows, part] = half_size
        self.is_solid[rows, part] = is_solid
        if outline is not None:
            self._outlines.setdefault(part, np.zeros((len(self.is_solid), outlines.SIDES)))[rows] = outline

    def overlap(
        self,
        rows: np.ndarray,
        world_from_box: np.ndarray,
        half_size: np.ndarray,
        ignored_part: int,
        outline: np.ndarray | None = None,
    ) -> np.ndarray:
        """Return (k,): whether each of k upright boxes overlaps a solid part of the scene in its row."""
        parts = np.flatnonzero(self.is_solid.any(axis=0))
        parts = parts[parts != ignored_part]
        part_half_sizes = self.half_size[:, parts]
        half_x = part_half_sizes[..., 0]
        half_y = part_half_sizes[..., 1]

        # These arrays have a row for each box and a column for each part.
        dx, dy, dz = (
            self.world_from_box[:, parts, axis, 3][rows] - world_from_box[:, axis, 3, None] for axis in range(3)
        )
        squared_distance = dx**2 + dy**2
        heights_overlap = np.abs(dz) < part_half_sizes[rows, :, 2] + half_size[:, 2, None]
        can_collide = self.is_solid[:, parts][rows] & heights_overlap

        # The circles inside and around the footprints settle most pairs cheaply.
        inner_radii = np.minimum(half_x, half_y)[rows] + np.minimum(half_size[:, :1], half_size[:, 1:2])
        outer_radii = np.hypot(half_x, half_y)[rows] + np.hypot(half_size[:, :1], half_size[:, 1:2])
        has_outlines = outline is not None or bool(self._outlines)
        if has_outlines:
            inner_radii[:] = 0
        collides = (can_collide & (squared_distance < inner_radii**2)).any(axis=1)
        is_undecided = can_collide & (squared_distance < outer_radii**2) & ~collides[:, None]

        boxes, columns = np.nonzero(is_undecided)
        others = (rows[boxes], parts[columns])
        pair_overlaps = _boxes_overlap(
            world_from_box[boxes], half_size[boxes], self.world_from_box[others], self.half_size[others]
        )
        boxes = boxes[pair_overlaps]
        if has_outlines:
            other_rows, other_parts = (indices[pair_overlaps] for indices in others)
            own_outlines = outlines.of_box(half_size[boxes]) if outline is None else outline[boxes]
            box_from_other = invert(world_from_box[boxes]) @ self.world_from_box[other_rows, other_parts]
            boxes = boxes[outlines.overlap(own_outlines, self._outlines_of(other_rows, other_parts), box_from_other)]
        collides[boxes] = True
        return collides

    def _outlines_of(self, rows: np.ndarray, parts: np.ndarray) -> np.ndarray:
        found = outlines.of_box(self.half_size[rows, parts])
        for part in self._outlines.keys() & set(parts.tolist()):
            found[parts == part] = self._outlines[part][rows[parts == part]]
        return found


def upright_around(
    world_from_box: np.ndarray, half_size: np.ndarray, outline: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the poses, half sizes and outlines of the upright prisms that hold (n,) tilted ones."""
    rotation = rotation_about(Z, heading(world_from_box))
    tilt = rotation.swapaxes(1, 2) @ world_from_box[:, :3, :3]
    upright_outline = outlines.around(outlines.corners(outline) @ tilt[:, :2, :2].swapaxes(1, 2))
    upright_outline += np.abs(tilt[:, :2, 2] @ outlines.DIRECTIONS.T) * half_size[:, 2:]
    upright_half_size = (np.abs(tilt) @ half_size[..., None])[..., 0]
    return rigid_transform(rotation, world_from_box[:, :3, 3]), upright_half_size, upright_outline


def _boxes_overlap(pose_a: np.ndarray, half_a: np.ndarray, pose_b: np.ndarray, half_b: np.ndarray) -> np.ndarray:
    """Return whether pairs of upright boxes overlap, by the separating axis test."""
    offset = pose_b[..., :3, 3] - pose_a[..., :3, 3]
    overlaps = np.abs(offset[..., 2]) < half_a[..., 2] + half_b[..., 2]
    angle = heading(pose_b) - heading(pose_a)
    cosine = np.abs(np.cos(angle))
    sine = np.abs(np.sin(angle))
    for pose, half, other_half in ((pose_a, half_a, half_b), (pose_b, half_b, half_a)):
        for axis in range(2):
            distance = np.abs(offset[..., 0] * pose[..., 0, axis] + offset[..., 1] * pose[..., 1, axis])
            reach = half[..., axis] + other_half[..., axis] * cosine + other_half[..., 1 - axis] * sine
            overlaps &= distance < reach
    return overlaps
