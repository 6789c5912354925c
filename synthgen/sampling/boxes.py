"""Computes the box around a part in the image: its left, top, right and bottom, in pixels.

Through a pinhole, the vertices of the part's convex hull give the box. A distorting lens bows straight edges, which can
then reach further than their ends. "Normalized" coordinates are a camera's x / z and y / z, before that distortion.
"""

import cv2
import numpy as np

from synthgen.bodies.mesh import Mesh
from synthgen.bodies.shape import Shape
from synthgen.geometry.camera import NEAR, project
from synthgen.geometry.transforms import stack_components, transform_points
from synthgen.sampling.scene import Scene
from synthgen.sampling.world import World

_TOLERANCE = 0.05  # Pixels by which an edge may bow out of its box.
_OUTLINE_POINTS = 256  # Along a part's outline, for a quick test of whether any edge bows out.
_MAX_PERIMETER = 3.0  # Normalized. Along a longer outline, those points lie too far apart to show every bow.
_MAX_POINTS_AT_ONCE = 30_000  # Arrays of this many stay in the processor's cache.

PixelBox = list[float] | None  # None stands for a part that reaches behind the camera.


def part_boxes(world: World, scenes: Scene, view: int, rows: np.ndarray, parts: np.ndarray) -> list[PixelBox]:
    """Return the box of the whole of each of (b,) parts, in its scene of (b,) `rows`, whether it is hidden or not."""
    cameras = scenes.cameras[rows, view]
    camera_from_shape = cameras.camera_from_world @ scenes.world_from_part[rows, view, parts]
    camera_from_shape[:, :3, :3] *= scenes.scale[rows, parts, None]
    shapes = scenes.shape[rows, parts]
    is_distorted = cameras.distortion.any(axis=1)
    boxes = np.zeros((len(rows), 4))
    min_depths = np.zeros(len(rows))
    for index in np.unique(shapes):
        shape = world.shapes[index]
        with_shape = np.flatnonzero(shapes == index)
        for chunk in np.array_split(with_shape, 1 + len(with_shape) * len(shape.hull) // _MAX_POINTS_AT_ONCE):
            boxes[chunk], min_depths[chunk] = _pinhole_boxes(shape.hull, camera_from_shape[chunk], cameras.K[chunk])
            bent = chunk[is_distorted[chunk] & (min_depths[chunk] > NEAR)]
            if len(bent):
                boxes[bent] = _distorted_boxes(
                    shape, camera_from_shape[bent], cameras.K[bent], cameras.distortion[bent]
                )
    return [box if depth > NEAR else None for box, depth in zip(boxes.tolist(), min_depths.tolist(), strict=True)]


def _pinhole_boxes(hull: np.ndarray, camera_from_shape: np.ndarray, K: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the (n, 4) boxes around (k, 3) points in each of n poses, and their (n,) least depths."""
    projection = K @ camera_from_shape[:, :3]
    homogeneous = projection @ np.vstack([hull.T, np.ones(len(hull))])  # With the points last, reducing them is quick.
    depth = homogeneous[:, 2:]
    pixels = homogeneous[:, :2] / np.maximum(depth, NEAR)
    return np.hstack([pixels.min(axis=2), pixels.max(axis=2)]), depth.min(axis=(1, 2))


def _distorted_boxes(shape: Shape, camera_from_shape: np.ndarray, K: np.ndarray, distortion: np.ndarray) -> np.ndarray:
    """Return the (n, 4) boxes around a shape that lies wholly ahead of each of n distorting cameras."""
    hulls = _normalize(transform_points(camera_from_shape, shape.hull))
    boxes = _bounding_box(_to_pixels(hulls, K, distortion))
    for row in np.flatnonzero(_may_bow_out(hulls, boxes, K, distortion)):
        boxes[row] = _box_of_edges(shape.mesh, camera_from_shape[row], K[row], distortion[row])
    return boxes


def union_boxes(world: World, scenes: Scene, view: int, parts: list[int]) -> list[PixelBox]:
    """Return for each scene the one box around all of these parts."""
    rows = np.arange(len(scenes))
    boxes_by_part = [part_boxes(world, scenes, view, rows, np.full(len(rows), part)) for part in parts]
    unions: list[PixelBox] = []
    for boxes in zip(*boxes_by_part, strict=True):
        if None in boxes:
            unions.append(None)
        else:
            corners = np.array(boxes).reshape(-1, 2)
            unions.append(_bounding_box(corners).tolist())
    return unions


def _bounding_box(pixels: np.ndarray) -> np.ndarray:
    """Return the (..., 4) boxes around (..., k, 2) pixels."""
    # NumPy reduces each coordinate alone much faster than both at once.
    u = pixels[..., 0]
    v = pixels[..., 1]
    return stack_components(u.min(axis=-1), v.min(axis=-1), u.max(axis=-1), v.max(axis=-1))


def _normalize(points: np.ndarray) -> np.ndarray:
    """Return the (..., 2) normalized coordinates of (..., 3) points in the camera's frame."""
    return points[..., :2] / points[..., 2:]


def _to_pixels(normalized: np.ndarray, K: np.ndarray, distortion: np.ndarray) -> np.ndarray:
    """Return the pixels of (..., k, 2) normalized points."""
    pixels, _ = project(stack_components(normalized[..., 0], normalized[..., 1], 1.0), np.eye(4), K, distortion)
    return pixels


def _may_bow_out(hulls: np.ndarray, boxes: np.ndarray, K: np.ndarray, distortion: np.ndarray) -> np.ndarray:
    """Return (n,): whether the convex outline around (n, k, 2) normalized points can leave each of (n, 4) boxes."""
    # Points are complex numbers here, so that one call interpolates both coordinates.
    outlines = np.zeros((len(hulls), _OUTLINE_POINTS), complex)
    perimeters = np.zeros(len(hulls))
    fractions = np.arange(_OUTLINE_POINTS) / _OUTLINE_POINTS
    for row, points in enumerate(hulls.astype(np.float32)):
        corners = cv2.convexHull(points).view(np.complex64).ravel()
        closed = np.concatenate([corners[-1:], corners])
        arc_length = np.concatenate([[0], np.abs(closed[1:] - closed[:-1]).cumsum()])
        perimeters[row] = arc_length[-1]
        outlines[row] = np.interp(fractions * arc_length[-1], arc_length, closed)
    outline_boxes = _bounding_box(_to_pixels(stack_components(outlines.real, outlines.imag), K, distortion))
    overshoot = (outline_boxes - boxes) * [-1, -1, 1, 1]
    return (overshoot.max(axis=1) > _TOLERANCE) | (perimeters > _MAX_PERIMETER)


def _box_of_edges(mesh: Mesh, camera_from_mesh: np.ndarray, K: np.ndarray, distortion: np.ndarray) -> np.ndarray:
    """Return the (4,) box around all of a mesh's edges, by halving each edge that could still bow out of it."""
    normalized = _normalize(transform_points(camera_from_mesh, mesh.vertices))
    pixels = _to_pixels(normalized, K, distortion)
    box = _bounding_box(pixels)
    # An edge's end has four columns: its normalized coordinates, and then its pixel.
    vertices = np.hstack([normalized, pixels])
    starts = vertices[mesh.faces.ravel()]
    ends = vertices[np.roll(mesh.faces, 1, axis=1).ravel()]
    focal = max(K[0, 0], K[1, 1])
    while True:
        # A bow is an eighth of the length squared times the lens's second derivative, which stays below eight.
        max_bow = focal * np.square(ends[:, :2] - starts[:, :2]).sum(axis=1, keepdims=True)
        margin = max_bow - _TOLERANCE
        low = np.minimum(starts[:, 2:], ends[:, 2:]) - margin
        high = np.maximum(starts[:, 2:], ends[:, 2:]) + margin
        may_leave_box = ((low < box[:2]) | (high > box[2:])).any(axis=1)
        if not may_leave_box.any():
            return box
        starts = starts[may_leave_box]
        ends = ends[may_leave_box]
        normalized = (starts[:, :2] + ends[:, :2]) / 2
        pixels = _to_pixels(normalized, K, distortion)
        box = _bounding_box(np.vstack([box.reshape(2, 2), pixels]))
        midpoints = np.hstack([normalized, pixels])
        starts = np.vstack([starts, midpoints])
        ends = np.vstack([midpoints, ends])
