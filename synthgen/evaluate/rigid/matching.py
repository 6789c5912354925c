"""Matches the answers for one image with its true copies, one to one."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from synthgen.evaluate.bop.recall import REFERENCE_WIDTH, THRESHOLDS, count_correct, match_greedily
from synthgen.evaluate.pose_errors import box_iou, max_symmetric_distances
from synthgen.evaluate.rigid.cases import ScoredModel, TrueCopy
from synthgen.geometry.camera import project
from synthgen.geometry.transforms import length, transform_points
from synthgen.methods.estimators import ObjectPose

MAX_RIGHT_MSSD = 0.1  # A share of the diameter. An answer's confidence is the probability of an error below it.
RECALLS = ("ar_mssd", "ar_mspd")
_MAX_MSSD = max(THRESHOLDS["ar_mssd"])
_MAX_MSPD = max(THRESHOLDS["ar_mspd"])
_MIN_BOX_IOU = 0.5  # The usual overlap at which an object counts as detected.
_PERSPECTIVE_MARGIN = 1.5  # In the image, a centre may move somewhat farther than any vertex does.


class Match(NamedTuple):
    """The true copy that an answer is of."""

    truth: int  # its index among the image's
    mssd: float  # as a share of the diameter

    @property
    def is_right(self) -> bool:
        return self.mssd < MAX_RIGHT_MSSD


class ImageMatches(NamedTuple):
    """How the answers for one image compare with its truth."""

    by_answer: list[Match | None]  # None for a false detection
    recalled: dict[str, dict[str, float]]  # by class and by each of `RECALLS`: the targets that were found


def match_answers(
    answers: Sequence[ObjectPose],
    truths: Sequence[TrueCopy],
    models: Mapping[str, ScoredModel],
    K: np.ndarray,
    width: int,
) -> ImageMatches:
    """Match answers, the highest score first, with the copies of their classes in an image of this width in pixels."""
    by_answer: list[Match | None] = [None] * len(answers)
    recalled = {}
    for name in sorted({answer.name for answer in answers} & models.keys()):
        model = models[name]
        rows = [index for index, answer in enumerate(answers) if answer.name == name]
        columns = [index for index, truth in enumerate(truths) if truth.name == name]
        estimates = [answers[row].camera_from_object @ model.object_from_model for row in rows]
        true_poses = [truths[column].camera_from_model for column in columns]

        errors = _pairwise_errors(estimates, true_poses, model, K, width)
        target_errors = errors[:, [truths[column].is_target for column in columns]]
        recalled[name] = {key: count_correct(target_errors[..., index], key) for index, key in enumerate(RECALLS)}

        for row, column in _assign(estimates, true_poses, model, errors[..., 0]).items():
            mssd, _ = max_symmetric_distances(estimates[row], true_poses[column], model.vertices, model.symmetries, K)
            by_answer[rows[row]] = Match(columns[column], mssd / model.diameter)
    return ImageMatches(by_answer, recalled)


def _pairwise_errors(
    estimates: list[np.ndarray], truths: list[np.ndarray], model: ScoredModel, K: np.ndarray, width: int
) -> np.ndarray:
    """Return (estimates, truths, 2) MSSD and MSPD, in the units of BOP's thresholds.

    A bin has hundreds of pairs. Those whose centres are too far apart to meet any threshold are left infinite.
    """
    errors = np.full((len(estimates), len(truths), 2), np.inf)
    if not truths:
        return errors
    units = np.array([model.diameter, width / REFERENCE_WIDTH])
    # No symmetry moves this point, and it lies within the hull, so its error bounds the MSSD from below.
    centre = transform_points(model.symmetries, model.vertices.mean(axis=0)[None]).mean(axis=0)
    true_centres = transform_points(np.array(truths), centre)[:, 0]
    true_pixels, _ = project(true_centres, np.eye(4), K)
    for row, estimate in enumerate(estimates):
        pixel, _ = project(centre, estimate, K)
        is_near_in_space = length(true_centres - transform_points(estimate, centre)) < _MAX_MSSD * units[0]
        is_near_in_image = np.linalg.norm(true_pixels - pixel, axis=1) < _PERSPECTIVE_MARGIN * _MAX_MSPD * units[1]
        for column in np.flatnonzero(is_near_in_space | is_near_in_image):
            distances = max_symmetric_distances(estimate, truths[column], model.vertices, model.symmetries, K)
            errors[row, column] = np.divide(distances, units)
    return errors


def _assign(
    estimates: list[np.ndarray], truths: list[np.ndarray], model: ScoredModel, mssd: np.ndarray
) -> dict[int, int]:
    """Return the truth of each estimate that has one: first the right ones, then near ones, then overlapping ones."""
    pairs = match_greedily(mssd, MAX_RIGHT_MSSD)
    pairs |= match_greedily(np.where(_free_pairs(pairs, mssd.shape), mssd, np.inf), _MAX_MSSD)
    overlaps = np.zeros(mssd.shape)
    for row, column in np.argwhere(_free_pairs(pairs, mssd.shape)):
        overlaps[row, column] = box_iou(estimates[row], truths[column], model.vertices)
    return pairs | match_greedily(1 - overlaps, 1 - _MIN_BOX_IOU)


def _free_pairs(pairs: dict[int, int], shape: tuple[int, ...]) -> np.ndarray:
    """Return (estimates, truths) flags of the pairs of which neither is matched yet."""
    is_free = np.ones(shape, bool)
    is_free[list(pairs), :] = False
    is_free[:, list(pairs.values())] = False
    return is_free
