"""Computes the box around a part in the image: its left, top, right and bottom, in pixels.

Through a pinhole, the vertices of the part's convex hull give the box. A distorting lens bows straight edges, which can
then reach further than their ends. "Normalized" coordinates are a camera's x / z and y / z, before that distortion.
"""

import cv2
import numpy as np

from synthgen.bodies.mesh import Mesh
from synthgen.geometry.camera import NEAR, project
from synthgen.geometry.transforms import stack_components, transform_points
from synthgen.sampling.scene import Scene
from synthgen.sampling.world import World

_TOLERANCE = 0.05  # Pixels by which an edge may bow out of its box.
_OUTLINE_POINTS = 256  # Along a part's outline, for a quick test of whether any edge bows out.
_MAX_PERIMETER = 3.0  # Normalized. Along a longer outline, those points lie too far apart to show every bow.
_MAX_POINTS_AT_ONCE = 200_000  # This bounds the memory.

PixelBox = list[float] | None  # None stands for a part that reaches behind the camera.


def part_boxes(world: World, scenes: Scene, view: int, part: int) -> list[PixelBox]:
    """Return for each scene the box of the whole part, whether it is hidden or not."""
    boxes = np.zeros((len(scenes), 4))
    is_ahead = np.zeros(len(scenes), bool)
    for index in np.unique(scenes.shape[:, part]):
        shape = world.shapes[index]
        rows_with_shape = np.flatnonzero(scenes.shape[:, part] == index)
        chunk_count = 1 + len(rows_with_shape) * len(shape.hull) // _MAX_POINTS_AT_ONCE
        for rows in np.array_split(rows_with_shape, chunk_count):
            cameras = scenes.cameras[rows, view]
            camera_from_shape = cameras.camera_from_world @ scenes.world_from_part[rows, view, part]
            camera_from_shape[:, :3, :3] *= scenes.scale[rows, part, None]
            pixels, depth = project(shape.hull, camera_from_shape, cameras.K, cameras.distortion)
            boxes[rows] = _bounding_box(pixels)
            is_ahead[rows] = depth.min(axis=1) > NEAR

            distorted = np.flatnonzero(is_ahead[rows] & cameras.distortion.any(axis=1))
            if not len(distorted):
                continue
            hulls = _normalize(transform_points(camera_from_shape[distorted], shape.hull))
            bows_out = _may_bow_out(hulls, boxes[rows[distorted]], cameras.K[distorted], cameras.distortion[distorted])
            for i in distorted[bows_out]:
                boxes[rows[i]] = _box_of_edges(shape.mesh, camera_from_shape[i], cameras.K[i], cameras.distortion[i])
    return [box if ahead else None for box, ahead in zip(boxes.tolist(), is_ahead, strict=True)]


def union_boxes(world: World, scenes: Scene, view: int, parts: list[int]) -> list[PixelBox]:
    """Return for each scene the one box around all of these parts."""
    boxes_by_part = [part_boxes(world, scenes, view, part) for part in parts]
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
