"""Measures of a set of points."""

import numpy as np


def hull(points: np.ndarray) -> np.ndarray:
    """The vertices of the convex hull. Joggling lets Qhull take flat sets."""
    from scipy.spatial import ConvexHull

    return points if len(points) <= 8 else points[ConvexHull(points, qhull_options="QJ").vertices]


def diameter(points: np.ndarray) -> float:
    """The distance between the two that are furthest apart."""
    from scipy.spatial.distance import cdist

    outer = hull(points)
    return float(max(cdist(outer[i : i + 500], outer).max() for i in range(0, len(outer), 500)))
