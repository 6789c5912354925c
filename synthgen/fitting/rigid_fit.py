"""The rigid transform between two sets of corresponding 3D points."""

import numpy as np

from synthgen.geometry.transforms import rigid_transform


def fit_rigid_transform(source: np.ndarray, target: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Return the (..., 4, 4) `target_from_source` of least squared error for (..., n, 3) points, by Kabsch's method.

    `weights` is (n,).
    """
    source_centre = np.average(source, axis=-2, weights=weights)
    target_centre = np.average(target, axis=-2, weights=weights)
    weighted_target = (target - target_centre[..., None, :]) * (1 if weights is None else weights[:, None])
    covariance = weighted_target.swapaxes(-1, -2) @ (source - source_centre[..., None, :])
    left, _, right = np.linalg.svd(covariance)
    # Where the best orthogonal matrix is a reflection, flipping its weakest axis gives the best rotation.
    left[..., 2] *= np.linalg.det(left @ right)[..., None]
    rotation = left @ right
    return rigid_transform(rotation, target_centre - (rotation @ source_centre[..., None])[..., 0])
