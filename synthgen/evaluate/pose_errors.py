"""How far an estimated pose of a rigid model is from the true one. Poses are `camera_from_model`, in metres."""

import numpy as np
from scipy.spatial import cKDTree

from synthgen.geometry.camera import project
from synthgen.geometry.transforms import apply, length

_POINTS = 1 << 20  # posed at a time


def average_distance(estimate: np.ndarray, truth: np.ndarray, vertices: np.ndarray) -> float:
    """Hinterstoisser's ADD: between each vertex in one pose and the same vertex in the other."""
    return float(length(apply(estimate - truth, vertices)).mean())


def average_nearest_distance(estimate: np.ndarray, truth: np.ndarray, vertices: cKDTree) -> float:
    """ADD-S: from each vertex in the true pose to the nearest in the estimated one."""
    return float(vertices.query(apply(np.linalg.solve(estimate, truth), vertices.data), workers=-1)[0].mean())


def largest_distances(
    estimate: np.ndarray, truth: np.ndarray, vertices: np.ndarray, symmetries: np.ndarray, K: np.ndarray
) -> tuple[float, float]:
    """BOP's MSSD and MSPD: the most that a vertex is off, in metres and in pixels, under the kindest symmetry."""
    pixels, metres, projected = project(vertices, estimate, K)[0], np.inf, np.inf
    for some in np.array_split(symmetries, min(1 + len(symmetries) * len(vertices) // _POINTS, len(symmetries))):
        apart = project(vertices, truth @ some, K)[0] - pixels
        metres = min(metres, length(apply(truth @ some - estimate, vertices)).max(axis=1).min())
        projected = min(projected, np.sqrt((apart[..., 0] ** 2 + apart[..., 1] ** 2).max(axis=1).min()))
    return float(metres), float(projected)


def shift_and_turn(estimate: np.ndarray, truth: np.ndarray) -> tuple[float, float]:
    """The distance between the origins, and the angle between the rotations."""
    turn = estimate[:3, :3] @ truth[:3, :3].T
    sine = length((turn - turn.T)[[2, 0, 1], [1, 2, 0]])  # the cosine alone is too flat for rounded matrices
    return float(length(estimate[:3, 3] - truth[:3, 3])), float(np.arctan2(sine, np.trace(turn) - 1))


def box_overlap(estimate: np.ndarray, truth: np.ndarray, vertices: np.ndarray) -> float:
    """The IoU of the boxes around the projected vertices. They are not cut at the image's border, so K drops out."""
    pixels, depth = project(vertices, np.array([estimate, truth]), np.eye(3))
    if depth[0].max() <= 0:
        return 0.0
    low, high = pixels.min(axis=1), pixels.max(axis=1)
    shared = (high.min(axis=0) - low.max(axis=0)).clip(0).prod()
    return float(shared / max((high - low).prod(axis=1).sum() - shared, 1e-30))
