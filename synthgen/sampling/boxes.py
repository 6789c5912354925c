"""The box around a part in the image. A distorting lens bows edges, so that its vertices alone do not give it."""

import cv2
import numpy as np

from synthgen.bodies.mesh import Mesh
from synthgen.geometry.camera import NEAR, project
from synthgen.geometry.transforms import apply, vectors
from synthgen.sampling.scene import Scene
from synthgen.sampling.world import World

_TOLERANCE = 0.05  # pixels by which an edge may bow out of its box
_OUTLINE_POINTS = 256
_LONGEST_OUTLINE = 3.0  # at z = 1. Along a longer one, those points lie too far apart to show every bow.
_POINTS_AT_ONCE = 200_000


def part_boxes(world: World, scenes: Scene, view: int, part: int) -> list[list[float] | None]:
    """Left, top, right and bottom of the whole part, hidden or not. None where it reaches behind the camera."""
    boxes = np.zeros((len(scenes), 4))
    ahead = np.zeros(len(scenes), bool)
    for number in np.unique(scenes.shape[:, part]):
        shape = world.shapes[number]
        alike = np.flatnonzero(scenes.shape[:, part] == number)
        for rows in np.array_split(alike, 1 + len(alike) * len(shape.hull) // _POINTS_AT_ONCE):
            cameras = scenes.cameras[rows, view]
            camera_from_shape = cameras.camera_from_world @ scenes.world_from_part[rows, view, part]
            camera_from_shape[:, :3, :3] *= scenes.scale[rows, part, None]
            pixels, depth = project(shape.hull, camera_from_shape, cameras.K, cameras.distortion)
            boxes[rows] = _bounds(pixels)
            ahead[rows] = depth.min(axis=1) > NEAR
            bent = np.flatnonzero(ahead[rows] & cameras.distortion.any(axis=1))
            if not len(bent):
                continue
            hulls = _on_plane(apply(camera_from_shape[bent], shape.hull))
            for i in bent[_may_bow_out(hulls, boxes[rows[bent]], cameras.K[bent], cameras.distortion[bent])]:
                boxes[rows[i]] = _box_of_edges(shape.mesh, camera_from_shape[i], cameras.K[i], cameras.distortion[i])
    return [box if ok else None for box, ok in zip(boxes.tolist(), ahead, strict=True)]


def _bounds(pixels: np.ndarray) -> np.ndarray:
    """The (..., 4) boxes around (..., k, 2) pixels."""
    # NumPy reduces each coordinate alone much faster than both at once.
    u = pixels[..., 0]
    v = pixels[..., 1]
    return vectors(u.min(axis=-1), v.min(axis=-1), u.max(axis=-1), v.max(axis=-1))


def _on_plane(points: np.ndarray) -> np.ndarray:
    """Where (..., 3) points of the camera's frame appear at z = 1."""
    return points[..., :2] / points[..., 2:]


def _through_lens(places: np.ndarray, K: np.ndarray, distortion: np.ndarray) -> np.ndarray:
    """The pixels of (..., k, 2) places at z = 1."""
    return project(vectors(places[..., 0], places[..., 1], 1.0), np.eye(4), K, distortion)[0]


def _may_bow_out(hulls: np.ndarray, boxes: np.ndarray, K: np.ndarray, distortion: np.ndarray) -> np.ndarray:
    """(n,): whether the convex outline around (n, k, 2) places at z = 1 can leave each of the (n, 4) boxes."""
    outlines = np.zeros((len(hulls), _OUTLINE_POINTS), complex)
    perimeters = np.zeros(len(hulls))
    shares = np.arange(_OUTLINE_POINTS) / _OUTLINE_POINTS
    for row, places in enumerate(hulls.astype(np.float32)):
        corners = cv2.convexHull(places).view(np.complex64).ravel()
        ring = np.concatenate([corners[-1:], corners])
        along = np.concatenate([[0], np.abs(ring[1:] - ring[:-1]).cumsum()])
        perimeters[row] = along[-1]
        outlines[row] = np.interp(shares * along[-1], along, ring)
    found = _bounds(_through_lens(vectors(outlines.real, outlines.imag), K, distortion))
    beyond = (found - boxes) * [-1, -1, 1, 1]
    return (beyond.max(axis=1) > _TOLERANCE) | (perimeters > _LONGEST_OUTLINE)


def _box_of_edges(mesh: Mesh, camera_from_mesh: np.ndarray, K: np.ndarray, distortion: np.ndarray) -> np.ndarray:
    """The (4,) box around all of a mesh's edges, found by halving each that could still bow out of it."""
    places = _on_plane(apply(camera_from_mesh, mesh.vertices))
    pixels = _through_lens(places, K, distortion)
    box = _bounds(pixels)
    points = np.hstack([places, pixels])
    starts = points[mesh.faces.ravel()]
    ends = points[np.roll(mesh.faces, 1, axis=1).ravel()]
    focal = max(K[0, 0], K[1, 1])
    while True:
        # A bow is an eighth of the length squared times the lens's second derivative, which stays below eight.
        bow = focal * np.square(ends[:, :2] - starts[:, :2]).sum(axis=1, keepdims=True) - _TOLERANCE
        low = np.minimum(starts[:, 2:], ends[:, 2:]) - bow
        high = np.maximum(starts[:, 2:], ends[:, 2:]) + bow
        doubted = ((low < box[:2]) | (high > box[2:])).any(axis=1)
        if not doubted.any():
            return box
        places = (starts[doubted, :2] + ends[doubted, :2]) / 2
        pixels = _through_lens(places, K, distortion)
        box = _bounds(np.vstack([box.reshape(2, 2), pixels]))
        middles = np.hstack([places, pixels])
        starts = np.vstack([starts[doubted], middles])
        ends = np.vstack([middles, ends[doubted]])
