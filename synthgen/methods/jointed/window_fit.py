"""Fits a jointed object to one window: RANSAC, ICP of the best hypotheses, a sweep of each joint, and its agreement.

A cell is a small square of a window's pixels, for which the network makes one prediction.
"""

from typing import NamedTuple

import numpy as np

from synthgen.geometry.transforms import length, transform_points
from synthgen.methods.jointed.correspondences import Correspondences, PartMaps
from synthgen.methods.jointed.depth_cells import INLIER_STDS, DepthCells
from synthgen.methods.jointed.hypotheses import sample_hypotheses, score_hypotheses
from synthgen.methods.jointed.linkage import Configuration, Linkage
from synthgen.methods.jointed.refinement import refine_by_icp, refine_on_correspondences
from synthgen.methods.jointed.rgbd import RgbdImage

MIN_AGREEMENT = 0.55  # Of an answer. Below it, the fit is mostly of another thing.
_MIN_CORRESPONDENCES = 8  # On the part that has most. With fewer, nearly all minimal sets would be the same.
_HYPOTHESES = 200  # More are likelier to hold a right one, and take longer to score.
_MAX_REFINED = 4  # Of the hypotheses. Each costs a coarse ICP.
_DISTINCT_DISTANCE = 0.2  # In diagonals of a part. Hypotheses whose parts are all nearer are refined only once.
_CORRESPONDENCE_STEPS = 3  # Of Gauss-Newton on the best hypothesis, which so far rests on three points a part.
# The robust kernel's width in each step of ICP, in standard deviations. It starts wide to reach, and ends narrow.
_COARSE_SCALES = (6.0, 4.0, 3.0)
_FINE_SCALES = (3.0, 2.0, 2.0, 1.5, 1.5)
_SWEEP_VALUES = 16  # Across a joint's range. One of them must be near enough to the truth for ICP.

# The agreement is halved where this share of the unoccluded surface lies on the depth.
_HALF_AGREEMENT_SHARE = 0.8
_AGREEMENT_SLOPE = 5  # So that it falls from all to nothing between the shares 0.9 and 0.7.
_CORRESPONDENCE_TOLERANCE = 0.1  # In diagonals of a part: a correspondence that is nearer to the fit confirms it.


class WindowFit(NamedTuple):
    """The best configuration in one window."""

    state: Configuration
    score: float  # see `DepthCells.score`
    agreement: float  # from 0 to 1: how well the fit, the depth and the network agree on the object as a whole
    inlier_counts: np.ndarray  # (P,) how many cells' depths lie on each part
    cells: DepthCells  # the window's
    correspondences: Correspondences


class _ScoredState(NamedTuple):
    state: Configuration
    score: float


def fit_best_window(linkage: Linkage, image: RgbdImage, windows: list[PartMaps], present: bool) -> WindowFit | None:
    """Return the fit with the highest score. Unless the object is `present`, those with enough agreement go first."""
    attempts = [fit_window(linkage, image, maps) for maps in windows]
    fits = [fit for fit in attempts if fit is not None]
    return max(fits, key=lambda fit: (present or fit.agreement >= MIN_AGREEMENT, fit.score), default=None)


def fit_window(linkage: Linkage, image: RgbdImage, maps: PartMaps) -> WindowFit | None:
    """Return the configuration that best explains a window, or None if the network sees too little of the object."""
    correspondences = Correspondences.from_maps(image, maps)
    if np.bincount(correspondences.part, minlength=1).max() < _MIN_CORRESPONDENCES:
        return None
    cells = DepthCells.from_maps(image, maps)

    def refine(start: Configuration, robust_scales: tuple[float, ...]) -> _ScoredState:
        state = refine_by_icp(linkage, start, correspondences, cells, robust_scales)
        hits = linkage.cast_rays(linkage.part_poses(state), cells.rays)
        return _ScoredState(state, cells.score(hits))

    hypotheses = sample_hypotheses(linkage, correspondences, _HYPOTHESES, np.random.default_rng(0))
    scores = score_hypotheses(linkage, hypotheses, correspondences, image)
    starts = _best_distinct(linkage, hypotheses, scores)
    starts[0] = refine_on_correspondences(linkage, starts[0], correspondences, _CORRESPONDENCE_STEPS)
    coarse_fits = [refine(start, _COARSE_SCALES) for start in starts]
    best_coarse = max(coarse_fits, key=lambda fit: fit.score)
    best = refine(best_coarse.state, _FINE_SCALES)

    # The network may be right about all parts but one, so each joint is tried across its whole range.
    for joint, (lower, upper) in enumerate(linkage.limits.T):
        sweep = _sweep_joint(best.state, joint, lower, upper)
        sweep_scores = score_hypotheses(linkage, sweep, correspondences, image)
        rival = sweep.select(int(sweep_scores.argmax()))
        if abs(rival.joints[joint] - best.state.joints[joint]) > (upper - lower) / _SWEEP_VALUES:
            best = max(best, refine(rival, _FINE_SCALES), key=lambda fit: fit.score)

    agreement, inlier_counts = _measure_agreement(linkage, best.state, cells, correspondences)
    return WindowFit(best.state, best.score, agreement, inlier_counts, cells, correspondences)


def _best_distinct(linkage: Linkage, hypotheses: Configuration, scores: np.ndarray) -> list[Configuration]:
    """Return the few best hypotheses, by non-maximum suppression."""
    bounds = np.array([mesh.bounds for mesh in linkage.meshes])
    corners = transform_points(
        linkage.part_poses(hypotheses), bounds
    )  # (n, P, 2, 3): two opposite corners of each part
    remaining = np.argsort(-scores)
    chosen: list[Configuration] = []
    while len(remaining) and len(chosen) < _MAX_REFINED:
        best = int(remaining[0])
        chosen.append(hypotheses.select(best))
        part_distances = length(corners[remaining] - corners[best]).max(axis=2) / linkage.diagonals
        remaining = remaining[part_distances.max(axis=1) > _DISTINCT_DISTANCE]
    return chosen


def _sweep_joint(state: Configuration, joint: int, lower: float, upper: float) -> Configuration:
    """Return `state` itself, followed by copies in which one joint goes from `lower` to `upper`."""
    joints = np.tile(state.joints, (_SWEEP_VALUES + 1, 1))
    joints[1:, joint] = np.linspace(lower, upper, _SWEEP_VALUES)
    return Configuration(np.broadcast_to(state.camera_from_base, (len(joints), 4, 4)), joints)


def _measure_agreement(
    linkage: Linkage, state: Configuration, cells: DepthCells, correspondences: Correspondences
) -> tuple[float, np.ndarray]:
    """Return a fit's agreement, and (P,) how many cells' depths lie on each part.

    The network must agree as well as the depth, which alone would let a flat part lie on a table.
    """
    poses = linkage.part_poses(state)
    hits = linkage.cast_rays(poses, cells.rays)
    residuals = cells.residuals(hits)
    is_inlier = np.abs(residuals) < INLIER_STDS
    is_unoccluded = residuals > -INLIER_STDS

    depth_share = is_inlier.sum() / max(is_unoccluded.sum(), 1)
    depth_factor = np.clip(0.5 + _AGREEMENT_SLOPE * (depth_share - _HALF_AGREEMENT_SHARE), 0, 1)
    # The share of the inliers for which the network names the same part, and of its foreground that is inliers.
    precision = cells.foreground[is_inlier & (hits.part == cells.part)].sum() / max(is_inlier.sum(), 1)
    recall = cells.foreground[is_inlier].sum() / cells.foreground.sum()
    errors = length(correspondences.model_points(poses) - correspondences.points)
    confirmed_share = np.mean(errors < _CORRESPONDENCE_TOLERANCE * linkage.diagonals[correspondences.part])

    agreement = float(precision * recall * np.sqrt(confirmed_share) * depth_factor)
    return agreement, np.bincount(hits.part[is_inlier], minlength=len(poses))
