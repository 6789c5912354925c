from functools import cache

import numpy as np
import pytest
import trimesh
from depth_scenes import as_object, coarse_mask, largest_error, pose_at
from scipy.spatial.transform import Rotation

from synthgen.methods.rigid.pose_fit import PoseFit
from synthgen.methods.rigid.support_plane import rest_on_support

EXTENTS = np.array([0.1, 0.07, 0.04])
CAMERA_FROM_TABLE = Rotation.from_euler("x", 130, degrees=True)
TABLE_ORIGIN = np.array([0, 0, 0.9])
SIDES = [Rotation.from_euler("y", -90, degrees=True), Rotation.from_euler("x", 90, degrees=True), Rotation.identity()]


@cache
def box():
    return as_object(trimesh.creation.box(EXTENTS))


def box_on_table(rng, lift=0.0):
    side = rng.integers(3)
    rotation = CAMERA_FROM_TABLE * Rotation.from_euler("z", rng.uniform(0, 7)) * SIDES[side]
    centre = [*rng.uniform(-0.2, 0.2, 2), EXTENTS[side] / 2 + lift]
    return pose_at(box(), rotation, TABLE_ORIGIN + CAMERA_FROM_TABLE.apply(centre))


def noisy_fit(pose, rng, distance_std):
    """Return a fit whose error is drawn from its own covariance."""
    centre = pose[:3, 3]
    covariance = np.diag(np.repeat([0.04, 0.001], 3) ** 2)
    covariance[3:, 3:] += distance_std**2 * np.outer(centre, centre)
    error = rng.multivariate_normal(np.zeros(6), covariance, method="cholesky")
    start = pose_at(box(), Rotation.from_rotvec(error[:3]) * Rotation.from_matrix(pose[:3, :3]), centre + error[3:])
    return PoseFit(box(), start, np.linalg.inv(covariance), coarse_mask(np.ones((8, 8))))


def errors(fits, poses):
    return np.array([largest_error(box(), fit.camera_from_object, pose) for fit, pose in zip(fits, poses, strict=True)])


def test_boxes_on_one_table_correct_each_other():
    rng = np.random.default_rng(0)
    before = []
    after = []
    for _ in range(10):
        poses = [box_on_table(rng) for _ in range(8)]
        fits = [noisy_fit(pose, rng, std) for pose, std in zip(poses, [0.01, 0.04] * 4, strict=True)]
        before.append(errors(fits, poses))
        after.append(errors(rest_on_support(fits), poses))
    assert np.mean(after) < 0.5 * np.mean(before)


def test_a_box_on_top_of_something_stays_there():
    rng = np.random.default_rng(1)
    poses = [box_on_table(rng, lift) for lift in [0.1, 0, 0, 0, 0, 0]]
    fits = [noisy_fit(pose, rng, 0.01) for pose in poses]
    lifted, *others = rest_on_support(fits)
    assert lifted.evidence["resting"] < 0.05
    assert np.linalg.norm(lifted.centre - fits[0].centre) < 0.005
    assert np.mean([fit.evidence["resting"] for fit in others]) > 0.8


@pytest.mark.parametrize("count", [0, 1, 2, 3, 6, 30])
def test_boxes_that_lie_anyhow_are_not_moved(count):
    rng = np.random.default_rng(count)
    for _ in range(10):
        centres = TABLE_ORIGIN + rng.uniform(-0.1, 0.1, (count, 3))
        fits = [noisy_fit(pose_at(box(), Rotation.random(random_state=rng), centre), rng, 0.02) for centre in centres]
        for start, fit in zip(fits, rest_on_support(fits), strict=True):
            assert fit.evidence["resting"] == 0
            assert np.array_equal(fit.camera_from_object, start.camera_from_object)
