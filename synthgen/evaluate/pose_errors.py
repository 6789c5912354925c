"""How far an estimated pose of a rigid model is from the true one.

Poses are (4, 4) `camera_from_model`, and vertices are (n, 3) in the model's frame. Both are in metres.
"""

from collections.abc import Callable

import numpy as np
from scipy.spatial import cKDTree

from synthgen.geometry.camera import project
from synthgen.geometry.transforms import length, transform_points

_BOUND_VERTICES = 32  # The error at so few bounds the error under each symmetry from below, and rules out most.
_MIN_AREA = 1e-30  # Avoids dividing by zero when both boxes are empty.


def average_distance(estimate: np.ndarray, truth: np.ndarray, vertices: np.ndarray) -> float:
    """Return Hinterstoisser's ADD: the mean distance from each vertex in one pose to the same vertex in the other."""
    return float(length(transform_points(estimate - truth, vertices)).mean())


def average_nearest_distance(
    estimate: np.ndarray, truth: np.ndarray, vertex_tree: cKDTree, limit: float = np.inf
) -> float:
    """Return ADD-S: the mean distance from each vertex in the true pose to the nearest in the estimated one.

    Where that is clearly above `limit`, a lower bound is returned that is above it too.
    """
    estimated_from_true = np.linalg.solve(estimate, truth)
    points = transform_points(estimated_from_true, vertex_tree.data)
    distance_to_bounds = float(length(points - points.clip(vertex_tree.mins, vertex_tree.maxes)).mean())
    if distance_to_bounds > limit:
        return distance_to_bounds
    distances, _ = vertex_tree.query(points, workers=-1)
    return float(distances.mean())


def max_symmetric_distances(
    estimate: np.ndarray, truth: np.ndarray, vertices: np.ndarray, symmetries: np.ndarray, K: np.ndarray
) -> tuple[float, float]:
    """Return BOP's MSSD in metres and MSPD in pixels.

    Each is the largest error of any vertex, under that one of the (s, 4, 4) `symmetries` which makes it smallest.
    """
    equivalent_truths = truth @ symmetries

    def surface_errors(truths: np.ndarray, points: np.ndarray) -> np.ndarray:
        return length(transform_points(truths - estimate, points)).max(axis=1)

    def projection_errors(truths: np.ndarray, points: np.ndarray) -> np.ndarray:
        offsets = project(points, truths, K)[0] - project(points, estimate, K)[0]
        return np.sqrt((offsets[..., 0] ** 2 + offsets[..., 1] ** 2).max(axis=1))

    mssd = _smallest_error(surface_errors, equivalent_truths, vertices)
    mspd = _smallest_error(projection_errors, equivalent_truths, vertices)
    return mssd, mspd


def _smallest_error(
    errors: Callable[[np.ndarray, np.ndarray], np.ndarray], truths: np.ndarray, vertices: np.ndarray
) -> float:
    """Return the least of `errors(truths, vertices)`, each a maximum over the vertices, without computing them all."""
    directions = np.random.default_rng(0).normal(size=(_BOUND_VERTICES, 3))
    outermost = vertices[(directions @ vertices.T).argmax(axis=1)] if len(truths) > 1 else vertices[:1]
    lower_bounds = errors(truths, outermost)
    smallest = np.inf
    for index in np.argsort(lower_bounds):
        if lower_bounds[index] >= smallest:
            break
        smallest = min(smallest, float(errors(truths[index, None], vertices)[0]))
    return smallest


def translation_error(estimate: np.ndarray, truth: np.ndarray) -> float:
    """Return the distance between the two poses' origins, in metres."""
    return float(length(estimate[:3, 3] - truth[:3, 3]))


def rotation_error(estimate: np.ndarray, truth: np.ndarray) -> float:
    """Return the angle between the two poses' rotations, in radians."""
    rotation = estimate[:3, :3] @ truth[:3, :3].T
    # Near zero the cosine alone is too flat for matrices that were rounded in a file.
    skew = rotation - rotation.T
    twice_sine = length(np.array([skew[2, 1], skew[0, 2], skew[1, 0]]))
    twice_cosine = np.trace(rotation) - 1
    return float(np.arctan2(twice_sine, twice_cosine))


def box_iou(estimate: np.ndarray, truth: np.ndarray, vertices: np.ndarray) -> float:
    """Return the intersection over union of the 2D boxes around the projected vertices.

    The boxes are not cut at the image's border, so the result does not depend on the camera matrix.
    """
    pixels, depths = project(vertices, np.array([estimate, truth]), np.eye(3))
    is_behind_camera = depths[0].max() <= 0
    if is_behind_camera:
        return 0.0
    top_lefts = pixels.min(axis=1)
    bottom_rights = pixels.max(axis=1)
    intersection = (bottom_rights.min(axis=0) - top_lefts.max(axis=0)).clip(0).prod()
    union = (bottom_rights - top_lefts).prod(axis=1).sum() - intersection
    return float(intersection / max(union, _MIN_AREA))
