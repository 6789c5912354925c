"""Measures of a set of points."""

import numpy as np

_MAX_POINTS_AS_OWN_HULL = 8  # Up to a box's corners, Qhull would save nothing, and it refuses fewer than four.
_DISTANCE_ROWS = 500  # Rows of the distance matrix that are held in memory at once.


def hull(points: np.ndarray) -> np.ndarray:
    """Return those of (n, 3) points that are vertices of their convex hull. A handful are all returned."""
    from scipy.spatial import ConvexHull

    if len(points) <= _MAX_POINTS_AS_OWN_HULL:
        return points
    return points[ConvexHull(points, qhull_options="QJ").vertices]  # Joggling (QJ) lets Qhull take flat sets.


def diameter(points: np.ndarray) -> float:
    """Return the largest distance between any two of (n, 3) points."""
    from scipy.spatial.distance import cdist

    # An end of the longest chord lies far from the middle. Most points do not, and so need not go through Qhull.
    radii = np.linalg.norm(points - (points.min(axis=0) + points.max(axis=0)) / 2, axis=1)
    lower_bound = np.linalg.norm(points - points[radii.argmax()], axis=1).max()
    candidates = points[radii + radii.max() >= lower_bound * (1 - 1e-9)]
    vertices = candidates if len(candidates) <= _DISTANCE_ROWS else hull(candidates)
    starts = range(0, len(vertices), _DISTANCE_ROWS)
    return float(max(cdist(vertices[start : start + _DISTANCE_ROWS], vertices).max() for start in starts))


def even_indices(length: int, count: int) -> np.ndarray:
    """Return at most `count` indices at even steps through a sequence of this length."""
    count = min(length, count)
    return (np.arange(count) * 2 + 1) * length // max(2 * count, 1)


def farthest_points(points: np.ndarray, count: int) -> np.ndarray:
    """Return the indices of `count` of (n, d) points, each of which is the farthest from those before it."""
    columns = np.ascontiguousarray(points.T)
    distances = np.full(len(points), np.inf)
    chosen = []
    for _ in range(count):
        chosen.append(distances.argmax())
        distances = np.minimum(distances, ((columns - columns[:, chosen[-1], None]) ** 2).sum(axis=0))
    return np.array(chosen)
