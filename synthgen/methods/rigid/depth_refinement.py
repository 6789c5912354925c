"""Refines poses on a depth image.

A pose from the colour image is first slid along its line of sight on to the measured surface, and aligned by ICP.
If it then explains its mask poorly, poses that the depth alone proposes compete with it. So do the poses that the
object's near symmetries give.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from synthgen.fitting.crops import sample_pixels
from synthgen.geometry.points import even_indices
from synthgen.methods.rigid.depth_comparison import DepthComparison
from synthgen.methods.rigid.depth_evidence import DepthEvidence
from synthgen.methods.rigid.depth_icp import ImagePrior, posterior_information, refine_by_icp
from synthgen.methods.rigid.depth_image import DepthImage, DepthWindow, OrientedPoints
from synthgen.methods.rigid.depth_relief import misses_object
from synthgen.methods.rigid.near_symmetries import are_distinct, distinct_poses, near_symmetries
from synthgen.methods.rigid.point_pairs import point_pair_table
from synthgen.methods.rigid.pose_fit import PoseFit, apply_change
from synthgen.methods.rigid.surface_field import surface_field

_MIN_MEASURED_SHARE = 0.25  # Of the mask. With less, the depths are mostly of what the mask has spilt on to.
_MIN_POINTS = 12
_MAX_POINTS = 240
_MAX_DISTANCE_RATIO = 2  # A depth that differs more from the colour image's is of something else.
_VOTE_WIDTH = 0.15  # In diameters. The shifts that a tilted pose's cells ask for spread this far.

_COARSE_POINTS = 120
_COARSE_SCALES = (0.15, 0.1, 0.07, 0.05, 0.03)  # In diameters.
_FINE_SCALES = (4, 2.5, 2.5, 2.5)  # In standard deviations of the depth.

# A pose with these shares needs no search for a better one.
_CONVINCING_AGREEING = 0.75
_CONVINCING_EXPLAINED = 0.7
_CONVINCING_SEEN_THROUGH = 0.005
_SEARCH_POINTS = 48
_SEARCH_SCALES = (0.08, 0.06, 0.04, 0.03)  # In diameters.
_OVERLAP_TOLERANCE = 0.04  # In diameters.
_PROPOSALS_COMPARED = 6
_RIVALS_REFINED = 2
_MAX_REFINEMENT_GAIN = 0.15  # A rival that is further behind in its score will not catch up.
_OVERRULING_MARGIN = 0.02  # The image may show what the shape does not, so it keeps its answer in a near tie.
_MIN_EXPLAINED_SHARE = 0.25  # Of the mask. A pose that explains less is no better than the colour image's.


def refine_on_depth(depth: np.ndarray, K: np.ndarray, fits: Sequence[PoseFit]) -> list[PoseFit]:
    """Return the fits, in the same order, refined on (H, W) metres along the optical axis, in which 0 is a hole.

    Each gains the fields of `DepthEvidence`. Where the depth does not show the object, or fits no pose, the pose and
    its information stay as they were, and `depth_used` is 0.
    """
    image = DepthImage(depth, K)
    return [_refine(image, fit) for fit in fits]


def _refine(image: DepthImage, fit: PoseFit) -> PoseFit:
    window = _window_around(image, fit)
    if window is None or misses_object(window, fit.camera_from_object):
        return _with_evidence(fit, DepthEvidence())
    pixels = window.pixels[(window.mask > 0.5) & (window.depth > 0)]
    measured = image.oriented_points(pixels[even_indices(len(pixels), _MAX_POINTS)], window.distance, window.std)
    if len(measured.points) < _MIN_POINTS:
        return _with_evidence(fit, DepthEvidence())

    prior = ImagePrior(fit, image.focal_length)
    own = refine_by_icp(_align_coarsely(window, fit, measured), prior, _FINE_SCALES)
    candidates = [own]
    if not _is_convincing(own):
        candidates += _refine_rivals(own, _search(window, measured), prior)
    leader = max(candidates, key=lambda candidate: candidate.score)
    candidates += _refine_rivals(leader, leader.camera_from_object @ near_symmetries(fit.object), prior)

    best = max(candidates, key=lambda candidate: candidate.score + _OVERRULING_MARGIN * (candidate is own))
    if best.explained_share < _MIN_EXPLAINED_SHARE:
        return _with_evidence(fit, DepthEvidence.of(DepthComparison(window, fit.camera_from_object), fit))
    poses = np.array([candidate.camera_from_object for candidate in candidates])
    is_rival = are_distinct(fit.object, best.camera_from_object, poses)
    rival_score = max((candidates[index].score for index in np.flatnonzero(is_rival)), default=0.0)
    evidence = DepthEvidence.of(best, fit)._replace(
        depth_used=1.0,
        depth_margin=min(best.score - rival_score, _MAX_REFINEMENT_GAIN),
        depth_overruled=float(is_rival[0]),
    )
    refined = replace(fit, camera_from_object=best.camera_from_object, information=posterior_information(best, prior))
    return _with_evidence(refined, evidence)


def _with_evidence(fit: PoseFit, evidence: DepthEvidence) -> PoseFit:
    return replace(fit, evidence={**fit.evidence, **evidence._asdict()})


def _window_around(image: DepthImage, fit: PoseFit) -> DepthWindow | None:
    """Return the window around a fit's mask, or None if the sensor has measured too little there."""
    pixels = fit.visible.pixels_above(0.5)
    depths = sample_pixels(image.depth, np.rint(pixels).astype(int))
    distance = fit.centre[2]
    is_measured = (depths > distance / _MAX_DISTANCE_RATIO) & (depths < distance * _MAX_DISTANCE_RATIO)
    if is_measured.sum() <= _MIN_MEASURED_SHARE * len(depths):
        return None
    return DepthWindow(image, fit.object, fit.visible, pixels.mean(axis=0), float(np.median(depths[is_measured])))


def _align_coarsely(window: DepthWindow, fit: PoseFit, measured: OrientedPoints) -> DepthComparison:
    start = _slide_to_depth(window, fit)
    scales = np.multiply(_COARSE_SCALES, fit.object.diameter)
    aligned = surface_field(fit.object).align(measured.thinned(_COARSE_POINTS), start[None], scales)
    return DepthComparison(window, aligned[0])


def _slide_to_depth(window: DepthWindow, fit: PoseFit) -> np.ndarray:
    """Return the pose after the shift along its line of sight for which most of the mask's cells vote."""
    comparison = DepthComparison(window, fit.camera_from_object)
    shifts = np.sort((comparison.depth - comparison.points[:, 2])[comparison.mask > 0.5])
    if not len(shifts):
        return fit.camera_from_object
    ends = np.searchsorted(shifts, shifts + _VOTE_WIDTH * fit.object.diameter)
    first = (ends - np.arange(len(shifts))).argmax()
    shift = np.median(shifts[first : ends[first]]) * fit.centre / fit.centre[2]
    return apply_change(fit.camera_from_object, fit.object.centre, np.concatenate([np.zeros(3), shift]))


def _is_convincing(comparison: DepthComparison) -> bool:
    return (
        comparison.agreeing_share > _CONVINCING_AGREEING
        and comparison.explained_share > _CONVINCING_EXPLAINED
        and comparison.seen_through_share < _CONVINCING_SEEN_THROUGH
    )


def _search(window: DepthWindow, measured: OrientedPoints) -> np.ndarray:
    """Return the (h, 4, 4) distinct poses that hold most of the measured points, without regard to the image."""
    field = surface_field(window.object)
    diameter = window.object.diameter
    poses = point_pair_table(window.object).propose(measured)
    poses = field.align(measured.thinned(_SEARCH_POINTS), poses, np.multiply(_SEARCH_SCALES, diameter))
    overlaps = field.overlap(measured.thinned(_COARSE_POINTS), poses, _OVERLAP_TOLERANCE * diameter)
    return distinct_poses(window.object, poses[np.argsort(-overlaps, kind="stable")], _PROPOSALS_COMPARED)


def _refine_rivals(leader: DepthComparison, poses: np.ndarray, prior: ImagePrior) -> list[DepthComparison]:
    """Return the best few of (h, 4, 4) poses after ICP, apart from those that have no hope against the leader."""
    poses = poses[are_distinct(leader.window.object, leader.camera_from_object, poses)]
    rivals = sorted((DepthComparison(leader.window, pose) for pose in poses), key=lambda rival: -rival.score)
    refined = []
    best_score = leader.score
    for rival in rivals[:_RIVALS_REFINED]:
        if rival.score > best_score - _MAX_REFINEMENT_GAIN:
            refined.append(refine_by_icp(rival, prior, _FINE_SCALES))
            best_score = max(best_score, refined[-1].score)
    return refined
