"""Kabsch's method, against SciPy's."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from synthgen.fitting.rigid_fit import fit_rigid_transform

POINTS = 12


def scipy_fit(source, target, weights=None):
    source_centre = np.average(source, axis=0, weights=weights)
    target_centre = np.average(target, axis=0, weights=weights)
    rotation, _ = Rotation.align_vectors(target - target_centre, source - source_centre, weights)
    target_from_source = np.eye(4)
    target_from_source[:3, :3] = rotation.as_matrix()
    target_from_source[:3, 3] = target_centre - rotation.apply(source_centre)
    return target_from_source


def noisy_pair(seed):
    rng = np.random.default_rng(seed)
    source = rng.normal(size=(POINTS, 3))
    target = Rotation.from_rotvec(rng.normal(size=3)).apply(source) + rng.normal(size=3)
    return source, target + rng.normal(0, 0.2, target.shape)


@pytest.mark.parametrize("weights", [None, np.linspace(0, 3, POINTS)], ids=["equal", "weighted"])
def test_noisy_points_give_scipys_transform(weights):
    source, target = noisy_pair(0)
    assert fit_rigid_transform(source, target, weights) == pytest.approx(scipy_fit(source, target, weights))


def test_mirrored_points_give_the_best_rotation_and_no_reflection():
    source, target = noisy_pair(1)
    mirrored = target * [1, 1, -1]
    fitted = fit_rigid_transform(source, mirrored)
    assert np.linalg.det(fitted[:3, :3]) == pytest.approx(1)
    assert fitted == pytest.approx(scipy_fit(source, mirrored))


def test_each_set_of_a_batch_is_fitted_alone():
    pairs = np.array([noisy_pair(seed) for seed in range(4)])
    pairs[2, 1] *= -1  # Only one of them is mirrored.
    expected = np.array([scipy_fit(source, target) for source, target in pairs])
    assert fit_rigid_transform(pairs[:, 0], pairs[:, 1]) == pytest.approx(expected)
