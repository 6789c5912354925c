"""Measures how much of a part a camera sees, by casting rays against the exact meshes. No engine is involved.

"Normalized" coordinates are a camera's x / z and y / z, before the lens distorts them. Bounds in them have the shape
(n, 2, 2): the lowest x and y, and then the highest.
"""

from collections.abc import Sequence

import numpy as np

from synthgen.geometry.camera import NEAR, image_corners, in_frame, project, rays
from synthgen.geometry.transforms import box_corners, dot, invert, length, rotate, stack_components, transform_points
from synthgen.sampling.raycast import RayCaster
from synthgen.sampling.scene import Scene
from synthgen.sampling.world import World

_SURFACE_TOLERANCE = 5e-4  # Metres. A hit this near to a point on a surface is that surface, and does not hide it.
_DEPTH_TOLERANCE = 1e-6  # Metres. A part whose surface coincides with another's does not hide it.
_CLOSE_DEPTH_RATIO = 2  # A part is close if its far end is this many times as deep as its near end.
_LARGE_IMAGE_SHARE = 0.1  # A part is large if its box covers this much, so that much can show between its points.
_GRID_SIDE = 32  # A grid has the square of this many rays. More would measure more finely, and take longer.
_GRIDS_AT_ONCE = 32  # This bounds the memory.
_PARTS_AT_ONCE = 400  # More would spread NumPy's overhead further, and leave the processor's cache.
_GOLDEN_RATIO_CONJUGATE = 0.6180339887498949
_MIN_WEIGHT_DEPTH = 0.01  # Metres. With the next, it keeps a point at or behind the camera from an infinite weight.
_MIN_DEPTH_CUBED = 1e-6
_TINY = 1e-30  # Keeps an empty silhouette from dividing by zero.


class Visibility:
    """Measures what one view's camera sees in each scene of a batch.

    Its methods take b subjects. `rows` is the (b,) scene of each, and `parts` the (b, m) parts that it consists of.
    """

    def __init__(self, world: World, scenes: Scene, view: int) -> None:
        self._world = world
        self._scenes = scenes
        self._cameras = scenes.cameras[:, view]
        self._world_from_part = scenes.world_from_part[:, view]
        self._caster = RayCaster(world, scenes, view)
        # The room hides nothing, unless a randomizer has moved something through it.
        self._can_hide = np.ones(len(world.parts), bool)
        self._can_hide[[] if world.spec.randomizers else world.room_parts] = False
        # A mesh may be sheet metal, and a dropped thing may lie under one, so whatever is in front of those hides them.
        # A robot's links overlap where they meet. They keep the wide tolerance, and so do the benchmarks' blocks.
        self._tolerances = np.full(len(world.parts), _SURFACE_TOLERANCE)
        for slot in world.slots:
            if slot.thing.place.is_dropped or not all(model.is_built_in for model in slot.models):
                self._tolerances[slot.part] = _DEPTH_TOLERANCE

    def project(self, rows: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the (b, k, 2) pixels and the (b, k) depths of (b, k, 3) world points."""
        cameras = self._cameras
        return project(points, cameras.camera_from_world[rows], cameras.K[rows], cameras.distortion[rows])

    def is_in_frame(self, pixels: np.ndarray, depth: np.ndarray) -> np.ndarray:
        """Return whether projected points lie in the image."""
        image = self._world.spec.image
        return in_frame(pixels, depth, image.width, image.height)

    def is_hidden(self, rows: np.ndarray, points: np.ndarray, active: np.ndarray, ignored: np.ndarray) -> np.ndarray:
        """Return (b, k): which of the `active` ones of (b, k, 3) points a part hides, but for the (b, m) `ignored`."""
        return self._is_hidden_by(rows, points, active, self._can_hide & ~self._as_flags(ignored))

    def share(self, rows: np.ndarray, parts: np.ndarray, stride: int = 1, confirm_zero: bool = False) -> np.ndarray:
        """Return (b,): the share of each subject's silhouette that lies in the image with nothing in front of it.

        The silhouette is that of its outside beyond the near plane. It is measured at every `stride`-th of the points
        on its surface, or with a grid of rays if it is so close that a few of those points would stand for most of it.
        With `confirm_zero`, the grid also looks for large subjects of which no point shows.
        """
        share = np.zeros(len(rows))
        step = max(_PARTS_AT_ONCE * stride // parts.shape[1], 1)
        # Subjects of one shape are measured together, so that fewer calls cast more rays each.
        by_shape = np.argsort(self._scenes.shape[rows, parts[:, 0]], kind="stable")
        for first in range(0, len(rows), step):
            chunk = by_shape[first : first + step]
            share[chunk] = self._share_at_surface_points(rows[chunk], parts[chunk], stride)

        corners = self._corners_in_camera(rows, parts)
        min_depth = corners[..., 2].min(axis=2)
        max_depth = corners[..., 2].max(axis=2)
        is_close = ((max_depth > _CLOSE_DEPTH_RATIO * min_depth) | (min_depth < NEAR)).any(axis=1)
        is_unreliable = is_close | (share == 0) if confirm_zero else is_close
        doubtful = np.flatnonzero(is_unreliable & (max_depth.max(axis=1) > NEAR))
        if not len(doubtful):
            return share

        cameras = self._cameras[rows[doubtful]]
        part_bounds = _normalized_bounds(corners[doubtful])
        image_bounds = _image_bounds(self._world, cameras.K, cameras.distortion)
        framed_bounds = np.clip(part_bounds, image_bounds[:, :1], image_bounds[:, 1:])
        image_share = np.ptp(framed_bounds, axis=1).prod(axis=1) / np.ptp(image_bounds, axis=1).prod(axis=1)
        needs_grid = np.flatnonzero(image_share > np.where(is_close[doubtful], 0, _LARGE_IMAGE_SHARE))
        for first in range(0, len(needs_grid), _GRIDS_AT_ONCE):
            chunk = needs_grid[first : first + _GRIDS_AT_ONCE]
            subjects = doubtful[chunk]
            bounds = part_bounds[chunk], framed_bounds[chunk]
            share[subjects] = self._share_on_grid(rows[subjects], parts[subjects], *bounds)
        return share

    def _as_flags(self, parts: np.ndarray) -> np.ndarray:
        """Turn (b, m) indices of parts into (b, P) flags."""
        flags = np.zeros((len(parts), len(self._can_hide)), bool)
        np.put_along_axis(flags, parts, True, axis=1)
        return flags

    def _is_hidden_by(
        self,
        rows: np.ndarray,
        points: np.ndarray,
        active: np.ndarray,
        targets: np.ndarray,
        tolerance: np.ndarray | float = _SURFACE_TOLERANCE,
    ) -> np.ndarray:
        directions = points - self._caster.origins[rows, None]  # A point itself lies at 1 times its direction.
        distances = self._caster.nearest_hits(rows, directions, active, targets, reach=1.0)
        return distances < 1 - tolerance / length(directions)

    def _share_at_surface_points(self, rows: np.ndarray, parts: np.ndarray, stride: int) -> np.ndarray:
        """Estimate `share` at the shapes' fixed surface points, each weighted by the pixels that it stands for."""
        points, area_vectors = self._surface_points(rows, parts, stride)
        pixels, depth = self.project(rows, points)
        # A patch's area in the image is its area vector, dotted with the way to the camera, over its depth cubed.
        to_camera = self._caster.origins[rows, None] - points
        depth_cubed = np.maximum(depth, _MIN_WEIGHT_DEPTH) * depth * depth
        weight = np.maximum(dot(area_vectors, to_camera), 0) / np.maximum(depth_cubed, _MIN_DEPTH_CUBED)
        # Where the subject hides one of its own points, another already stands for that piece of the silhouette.
        is_own = self._as_flags(parts)
        weight[self._is_hidden_by(rows, points, weight > 0, is_own)] = 0
        is_visible = self.is_in_frame(pixels, depth) & (weight > 0)
        others = self._can_hide & ~is_own
        is_visible &= ~self._is_hidden_by(rows, points, is_visible, others, self._tolerances[parts[:, :1]])
        return (weight * is_visible).sum(axis=1) / np.maximum(weight.sum(axis=1), _TINY)

    def _surface_points(self, rows: np.ndarray, parts: np.ndarray, stride: int) -> tuple[np.ndarray, np.ndarray]:
        """Return (b, k, 3) points on the subjects, and their normals times the area that each stands for."""
        indices, index_of_part = np.unique(self._scenes.shape[rows[:, None], parts], return_inverse=True)
        index_of_part = index_of_part.reshape(parts.shape)
        shapes = [self._world.shapes[index] for index in indices]
        points = np.array([shape.points[::stride] for shape in shapes])[index_of_part]
        area_vectors = np.array([shape.areas[::stride] for shape in shapes])[index_of_part]
        world_from_part = self._world_from_part[rows[:, None], parts]
        scale = self._scenes.scale[rows[:, None], parts, None]
        area_scale = scale.prod(axis=-1, keepdims=True) / scale  # An area grows with the two axes across its normal.
        points = transform_points(world_from_part, points * scale)
        area_vectors = rotate(world_from_part, area_vectors * area_scale)
        return points.reshape(len(rows), -1, 3), area_vectors.reshape(len(rows), -1, 3)

    def _corners_in_camera(self, rows: np.ndarray, parts: np.ndarray) -> np.ndarray:
        """Return the (b, m, 8, 3) corners of the parts' bounding boxes in the camera's frame."""
        index = rows[:, None], parts
        bounds = self._world.bounds[self._scenes.shape[index]] * self._scenes.scale[index][:, :, None]
        camera_from_part = self._cameras.camera_from_world[rows, None] @ self._world_from_part[index]
        return transform_points(camera_from_part, box_corners(bounds))

    def _share_on_grid(
        self, rows: np.ndarray, parts: np.ndarray, part_bounds: np.ndarray, framed_bounds: np.ndarray
    ) -> np.ndarray:
        """Estimate `share` with one grid of rays over a subject's bounds in the image, and one over the rest."""
        inner_points, inner_areas = _grid_over(framed_bounds)
        outer_points, outer_areas = _grid_over(part_bounds)
        is_framed = (outer_points >= framed_bounds[:, :1]) & (outer_points <= framed_bounds[:, 1:])
        outer_areas[is_framed.all(axis=2)] = 0  # The inner grid has counted those.
        normalized = np.hstack([inner_points, outer_points])
        areas = np.hstack([inner_areas, outer_areas])
        cameras = self._cameras[rows]
        camera_directions = stack_components(normalized[..., 0], normalized[..., 1], 1.0)
        directions = rotate(invert(cameras.camera_from_world), camera_directions)

        is_own = self._as_flags(parts)
        depth = self._caster.nearest_hits(rows, directions, areas > 0, is_own)
        is_on_silhouette = np.isfinite(depth)
        pixels, unit_depth = project(camera_directions, np.eye(4), cameras.K, cameras.distortion)
        is_visible = is_on_silhouette & self.is_in_frame(pixels, unit_depth)
        other_depth = self._caster.nearest_hits(rows, directions, is_visible, self._can_hide & ~is_own)
        is_visible &= other_depth >= depth - _DEPTH_TOLERANCE
        return (areas * is_visible).sum(axis=1) / np.maximum((areas * is_on_silhouette).sum(axis=1), _TINY)


def visible_share(
    world: World, scenes: Scene, view: int, parts: Sequence[int], stride: int = 1, confirm_zero: bool = False
) -> np.ndarray:
    """Return (n,): `Visibility.share` of the same parts, taken together, in every scene."""
    rows = np.arange(len(scenes))
    return Visibility(world, scenes, view).share(rows, np.tile(parts, (len(rows), 1)), stride, confirm_zero)


def _normalized_bounds(corners: np.ndarray) -> np.ndarray:
    """Return the normalized bounds of what boxes with (n, k, 8, 3) corners have beyond the near plane."""
    # From each corner that is too near, go toward every other one as far as the near plane.
    start = corners[:, :, :, None]
    step = corners[:, :, None] - start
    fraction = np.clip((NEAR - start[..., 2]) / np.maximum(step[..., 2], 1e-12), 0, 1)
    points = (start + fraction[..., None] * step).reshape(len(corners), -1, 3)
    depth = points[..., 2:]
    is_ahead = depth > NEAR - 1e-9  # Rounding may leave a point just short of the plane.
    normalized = np.where(is_ahead, points[..., :2] / np.maximum(depth, NEAR), np.nan)
    return np.stack([np.nanmin(normalized, axis=1), np.nanmax(normalized, axis=1)], axis=1)


def _image_bounds(world: World, K: np.ndarray, distortion: np.ndarray) -> np.ndarray:
    """Return the normalized bounds of what each camera sees."""
    corners = image_corners(world.spec.image.width, world.spec.image.height)
    edge_midpoints = (corners + np.roll(corners, 1, axis=0)) / 2
    normalized = rays(np.vstack([corners, edge_midpoints]), K, distortion)[..., :2]
    return np.stack([normalized.min(axis=1), normalized.max(axis=1)], axis=1)


def _grid_over(bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return (n, k, 2) points that cover normalized bounds, densest near the axis, and the (n, k) area of each."""
    count = _GRID_SIDE**2
    numbers = np.arange(count) + 0.5
    # Unlike rows and columns, a Fibonacci lattice lines up with no straight edge.
    unit_square = np.column_stack([numbers / count, numbers * _GOLDEN_RATIO_CONJUGATE % 1])
    # The points are evenly spaced in the arcsinh of the coordinates.
    low = np.arcsinh(bounds[:, :1])
    span = np.arcsinh(bounds[:, 1:]) - low
    warped = low + unit_square * span
    cell_sides = np.cosh(warped) * span / _GRID_SIDE
    return np.sinh(warped), cell_sides[..., 0] * cell_sides[..., 1]
