"""Tests things, links and cameras against the scenery by its real shape. The scenery is the cell and the bin.

A test returns for each of its n rows the first part or link at fault, or NO_CONTACT.
"""

from collections.abc import Iterator

import numpy as np

from synthgen.bodies.collision import NO_CONTACT
from synthgen.bodies.interior import is_inside
from synthgen.geometry import outlines
from synthgen.geometry.transforms import invert, transform_points
from synthgen.sampling.scene import Scene
from synthgen.sampling.world import World

_TOUCH = 2e-5  # Metres by which a thing's bottom may lie in what it stands on, for rounding.
_MAX_LINES = 200_000  # Cast at a time, which bounds the memory.
_CAMERA_CLEARANCE = 0.015  # Metres around a camera's centre, so that its near plane cuts nothing.
_SIGHT_LINES = 48  # From a camera to the surface of what it looks at.
_MIN_CLEAR_SHARE = 0.1  # Of those.


class PlacedMesh:
    """One part of the scenery, as it stands in each of n rows. Its methods take points and poses in the world."""

    def __init__(self, world: World, scenes: Scene, rows: np.ndarray, part: int) -> None:
        self._world = world
        self.shape = scenes.shape[rows, part]
        self.world_from_part = scenes.world_from_part[rows, 0, part]
        self.part_from_world = invert(self.world_from_part)
        self.scale = scenes.scale[rows, part]

    def to_mesh(self, points: np.ndarray, among: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Take (n, k, 3) points into the frame of the unscaled mesh. `among` says which of the rows they are in."""
        return transform_points(self.part_from_world[among], points) / self.scale[among, None]

    def _by_shape(self, among: np.ndarray | slice = slice(None)) -> Iterator[tuple[int, np.ndarray]]:
        """Yield each shape that it has in these of its rows, and which of them have it. The bin has several."""
        shapes = self.shape[among]
        for shape in np.unique(shapes).tolist():
            yield shape, shapes == shape

    def contains(self, points: np.ndarray) -> np.ndarray:
        """Return (n, k): whether (n, k, 3) points lie inside it."""
        in_mesh = self.to_mesh(points)
        inside = np.zeros(points.shape[:2], bool)
        for shape, has_it in self._by_shape():
            found = is_inside(self._world.outside(shape), in_mesh[has_it].reshape(-1, 3))
            inside[has_it] = found.reshape(has_it.sum(), -1)
        return inside

    def cuts(self, starts: np.ndarray, ends: np.ndarray, among: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return (n, k): whether its surface crosses the lines between (n, k, 3) points."""
        origins = self.to_mesh(starts, among)
        steps = self.to_mesh(ends, among) - origins
        is_cut = np.zeros(starts.shape[:2], bool)
        for shape, has_it in self._by_shape(among):
            shares, _ = self._world.shapes[shape].mesh.cast(
                origins[has_it].reshape(-1, 3), steps[has_it].reshape(-1, 3)
            )
            is_cut[has_it] = shares.reshape(has_it.sum(), -1) < 1
        return is_cut

    def touches_spheres(self, centres: np.ndarray, radii: np.ndarray, among: np.ndarray) -> np.ndarray:
        """Return (k,): whether its surface passes through spheres, each of which is in one of the rows."""
        in_part = transform_points(self.part_from_world[among], centres[:, None])[:, 0]
        touches = np.zeros(len(among), bool)
        for shape, has_it in self._by_shape(among):
            tree = self._world.triangle_tree(shape)
            touches[has_it] = tree.touches_spheres(in_part[has_it], radii[has_it], self.scale[among[has_it]])
        return touches

    def touches_prisms(self, world_from_box: np.ndarray, half_size: np.ndarray, outline: np.ndarray) -> np.ndarray:
        """Return (n,): whether it touches or holds each row's prism."""
        box_from_part = invert(world_from_box) @ self.world_from_part
        touches = np.zeros(len(half_size), bool)
        for shape, has_it in self._by_shape():
            prisms = box_from_part[has_it], half_size[has_it], outline[has_it]
            touches[has_it] = self._world.triangle_tree(shape).touches_prisms(*prisms, self.scale[has_it])
        on_prism = np.pad(outlines.corners(outline).mean(axis=1, keepdims=True), [(0, 0), (0, 0), (0, 1)])
        return touches | self.contains(transform_points(world_from_box, on_prism))[:, 0]

    def cuts_link(self, link: int, world_from_link: np.ndarray, among: np.ndarray) -> np.ndarray:
        """Return (k,): whether it surely goes into a link, at (k, 4, 4) poses. This is quick, and may miss a little."""
        lines = self._world.inner_lines(link)
        is_cut = np.zeros(len(among), bool)
        for chunk in np.array_split(np.arange(len(among)), 1 + len(among) * len(lines) // _MAX_LINES):
            starts = transform_points(world_from_link[chunk], lines[:, 0])
            ends = transform_points(world_from_link[chunk], lines[:, 1])
            is_cut[chunk] = self.cuts(starts, ends, among[chunk]).any(axis=1)
        return is_cut


def find_part_in_prisms(
    world: World,
    scenes: Scene,
    rows: np.ndarray,
    world_from_box: np.ndarray,
    half_size: np.ndarray,
    outline: np.ndarray,
) -> np.ndarray:
    """Return (n,): the part of the scenery that goes through each row's prism. One that it stands on does not."""
    found = np.full(len(rows), NO_CONTACT)
    shrunk = half_size - [0, 0, _TOUCH]
    shrunk[:, 2] = np.maximum(shrunk[:, 2], 0)
    for part in world.scenery_parts.values():
        free = np.flatnonzero(found == NO_CONTACT)
        placed = PlacedMesh(world, scenes, rows[free], part)
        found[free[placed.touches_prisms(world_from_box[free], shrunk[free], outline[free])]] = part
    return found


def find_link_in_part(
    world: World, scenes: Scene, part: int, rows: np.ndarray, world_from_link: np.ndarray
) -> np.ndarray:
    """Return (n,): the first moving link that comes within a few millimetres of a part, at (n, L, 4, 4) poses."""
    placed = PlacedMesh(world, scenes, rows, part)
    return world.collider.link_in_surface(world_from_link, placed.touches_spheres, placed.cuts_link)


def find_base_in_part(world: World, scenes: Scene, part: int, rows: np.ndarray) -> np.ndarray:
    """Return (n,): the first fixed link that a part goes into or holds. The base may stand on it or against it."""
    found = np.full(len(rows), NO_CONTACT)
    # Most cells stand alike in all scenes.
    poses = scenes.world_from_part[rows, 0, part].reshape(-1, 16)
    stances = np.column_stack([poses, scenes.scale[rows, part], scenes.shape[rows, part]])
    _, firsts, stance_of_row = np.unique(stances, axis=0, return_index=True, return_inverse=True)
    placed = PlacedMesh(world, scenes, rows[firsts], part)
    among = np.arange(len(firsts))
    world_from_link = world.world_from_link(world.limits.mean(axis=0))
    for link in reversed(world.collider.fixed):
        poses = np.broadcast_to(world_from_link[link], (len(firsts), 4, 4))
        is_in = placed.cuts_link(link, poses, among)
        is_in |= placed.contains(transform_points(poses, world.inner_lines(link)[:1, 0])).any(axis=1)
        found[is_in[stance_of_row.ravel()]] = link
    return found


def is_camera_clear(world: World, scenes: Scene, rows: np.ndarray, position: np.ndarray) -> np.ndarray:
    """Return (n,): whether cameras at (n, 3) positions are outside the scenery, and not wholly behind it."""
    is_clear = np.ones(len(rows), bool)
    if not world.scenery_parts or not len(rows):
        return is_clear
    points, is_present = _points_to_see(world, scenes, rows)
    is_seen = is_present.copy()
    for part in world.scenery_parts.values():
        placed = PlacedMesh(world, scenes, rows, part)
        is_clear &= ~placed.contains(position[:, None])[:, 0]
        if not world.spec.camera.calibrated:  # A real camera may be fixed to the cell.
            is_clear &= ~placed.touches_spheres(position, np.full(len(rows), _CAMERA_CLEARANCE), np.arange(len(rows)))
        is_seen &= ~placed.cuts(np.broadcast_to(position[:, None], points.shape), points)
    return is_clear & (is_seen.sum(axis=1) >= _MIN_CLEAR_SHARE * is_present.sum(axis=1))


def _points_to_see(world: World, scenes: Scene, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return (n, k, 3) points on what the cameras look at, at the last step, and (n, k) whether each is there."""
    aim = world.spec.camera.aim.at
    objects = [slot.part for slot in world.slots if slot.labelled]
    links = list(range(len(world.links)))
    if aim in world.spec.objects:
        parts = [slot.part for slot in world.slots_by_thing[aim]]
    elif aim == "tip" and world.tool_parts:
        parts = world.tool_parts
    else:
        parts = objects + links if aim in ("base", "robot") else objects or links

    points_per_part = max(_SIGHT_LINES // max(len(parts), 1), 4)
    shapes = scenes.shape[rows][:, parts]
    points = np.zeros((*shapes.shape, points_per_part, 3))
    for shape in np.unique(shapes[shapes >= 0]):
        surface = world.shapes[shape].points
        points[shapes == shape] = surface[np.linspace(0, len(surface) - 1, points_per_part).astype(int)]
    points *= scenes.scale[rows][:, parts, None]
    points = transform_points(scenes.world_from_part[rows, -1][:, parts], points)
    return points.reshape(len(rows), -1, 3), np.repeat(shapes >= 0, points_per_part, axis=1)
