"""Which true copy each answer is of."""

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation
from scripted_method import answer

from synthgen.evaluate.rigid.cases import ScoredModel, TrueCopy
from synthgen.evaluate.rigid.matching import match_answers

K = np.array([[600.0, 0, 320], [0, 600, 240], [0, 0, 1]])
# A box with a diagonal of 100 mm, whose file has its origin far outside it.
CENTRE = np.array([0.3, 0, 0])
CORNERS = trimesh.creation.box([0.060, 0.048, 0.064]).vertices + CENTRE
HALF_TURN = trimesh.transformations.rotation_matrix(np.pi, [0, 0, 1], CENTRE)
MODELS = {"box": ScoredModel(0.1, CORNERS, np.array([np.eye(4), HALF_TURN]))}


def pose_at(position, rotation=None):
    """The pose with the box's centre at this position."""
    pose = np.eye(4)
    pose[:3, :3] = np.eye(3) if rotation is None else rotation.as_matrix()
    pose[:3, 3] = position - pose[:3, :3] @ CENTRE
    return pose


def match(estimates, true_poses, is_target=True):
    truths = [TrueCopy("box", pose, 1.0, is_target) for pose in true_poses]
    return match_answers([answer("box", pose) for pose in estimates], truths, MODELS, K, width=640)


def test_a_copy_has_one_answer_and_a_right_one_comes_first():
    estimates = [pose_at([0.03, 0, 1]), pose_at([0.002, 0, 1]) @ HALF_TURN, pose_at([0.001, 0, 1])]
    near, right, repeated = match(estimates, [pose_at([0, 0, 1])]).by_answer
    assert (near, repeated) == (None, None)
    assert right.mssd == pytest.approx(0.02)


def test_an_answer_at_the_wrong_distance_is_wrong_but_not_false():
    (found,) = match([pose_at([0, 0, 1.2])], [pose_at([0.4, 0, 1]), pose_at([0, 0, 1])]).by_answer
    assert (found.truth, found.is_right) == (1, False)
    assert found.mssd == pytest.approx(2)


def test_an_answer_for_a_hidden_copy_is_right_and_adds_no_recall():
    matches = match([pose_at([0, 0, 1])], [pose_at([0, 0, 1])], is_target=False)
    assert matches.by_answer[0].is_right
    assert matches.recalled == {"box": {"ar_mssd": 0, "ar_mspd": 0}}


def test_the_recall_of_one_pair_is_that_of_its_errors_at_every_corner():
    """No pair that meets a threshold may be passed over for its centres' distance."""
    rng = np.random.default_rng(0)
    for _ in range(100):
        position = rng.uniform([-0.2, -0.2, 0.4], [0.2, 0.2, 1.5])
        rotation = Rotation.from_rotvec(rng.normal(size=3))
        truth = pose_at(position, rotation)
        error = Rotation.from_rotvec(rng.normal(scale=0.1, size=3))
        estimate = pose_at(position + rng.normal(scale=0.03, size=3), error * rotation)

        estimated = trimesh.transform_points(CORNERS, estimate)
        true = np.array([trimesh.transform_points(CORNERS, pose) for pose in (truth, truth @ HALF_TURN)])
        mssd = np.linalg.norm(true - estimated, axis=2).max(axis=1).min()
        offsets = 600 * (true[..., :2] / true[..., 2:] - estimated[:, :2] / estimated[:, 2:])
        mspd = np.linalg.norm(offsets, axis=2).max(axis=1).min()
        steps = np.arange(1, 11)
        expected = {"ar_mssd": np.mean(mssd < 0.005 * steps), "ar_mspd": np.mean(mspd < 5 * steps)}
        assert match([estimate], [truth]).recalled["box"] == pytest.approx(expected)
