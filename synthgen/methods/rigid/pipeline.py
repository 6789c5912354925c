"""From an image to poses: detection, close-ups, refinement, and the choice among what is left."""

from collections.abc import Mapping, Sequence

import numpy as np

from synthgen.fitting.crops import ImagePyramid
from synthgen.geometry.camera import project
from synthgen.methods.estimators import ObjectPose
from synthgen.methods.rigid.candidate import Candidate
from synthgen.methods.rigid.card import RigidCard
from synthgen.methods.rigid.confidence import confidence, presence
from synthgen.methods.rigid.confidence_features import stage_of
from synthgen.methods.rigid.depth_refinement import refine_on_depth
from synthgen.methods.rigid.detection import Detection, detect_objects
from synthgen.methods.rigid.image_refinement import refine_on_image
from synthgen.methods.rigid.pose_fit import PoseFit
from synthgen.methods.rigid.rivals import rank_rivals
from synthgen.methods.rigid.selection import counted_fits, distinct_fits
from synthgen.methods.rigid.support_plane import rest_on_support
from synthgen.training.inference import RunGraph

Counts = Mapping[str, int] | None

_MIN_SUPPORT = 0.006  # Of a detection that is worth a close-up, in squared diameters.
_MAX_CANDIDATES = 300  # Of all classes together.
_SPARE_DETECTIONS = 2  # With a known count, this many more may get a close-up.
# A detection needs this share of the support of its class' strongest, or of the last that a known count needs.
_MIN_RELATIVE_SUPPORT = 0.1
_MIN_FIRST_SCORE = 0.25  # After one close-up.
_MIN_POOLED_SCORE = 0.3  # After all of them.
_MIN_SPARE_SCORE = 0.5  # Of a candidate beyond a known count, which may yet turn out better.
_MIN_SCORE = 0.5
_CLOSE_UPS = 3  # Of each copy.
_CLOSE_UPS_WITH_DEPTH = 2
_RIVALS = 3


def estimate_poses(
    card: RigidCard,
    run: RunGraph,
    image: np.ndarray,
    K: np.ndarray,
    depth: np.ndarray | None = None,
    counts: Counts = None,
) -> list[ObjectPose]:
    """Return the copies in an undistorted (H, W, 3) uint8 image, the highest score first. See `RigidEstimator`."""
    candidates = find_candidates(card, run, image, K, counts)
    fits = refine_candidates(candidates, image, K, depth, counts)
    return [object_pose(fit, K, presence(fit), confidence(fit)) for fit in _answers(fits, counts)]


def find_candidates(
    card: RigidCard, run: RunGraph, image: np.ndarray, K: np.ndarray, counts: Counts = None
) -> list[Candidate]:
    """Return the detections whose first close-up gives a pose."""
    pyramid = ImagePyramid(image)
    detections = _worth_a_close_up(card, detect_objects(card, run, pyramid), counts)
    candidates = [Candidate(card, run, pyramid, K, detection) for detection in detections]
    for candidate in candidates:
        candidate.add_close_up()
    return [candidate for candidate in candidates if candidate.fits]


def refine_candidates(
    candidates: Sequence[Candidate], image: np.ndarray, K: np.ndarray, depth: np.ndarray | None, counts: Counts = None
) -> list[PoseFit]:
    """Take more close-ups of the promising candidates, and return their refined fits."""
    promising = _shortlist(candidates, counts, _MIN_FIRST_SCORE)
    if depth is None:
        return _refine_without_depth(promising, image, K, counts)

    promising = _look_closer(promising, counts, _CLOSE_UPS_WITH_DEPTH)
    fits = refine_on_depth(depth, K, [candidate.fits[0] for candidate in promising])
    on_depth = [fit for fit in fits if stage_of(fit) == "depth"]
    others = [candidate for candidate, fit in zip(promising, fits, strict=True) if fit not in on_depth]
    return on_depth + _refine_without_depth(others, image, K, counts)


def object_pose(fit: PoseFit, K: np.ndarray, score: float, confidence: float) -> ObjectPose:
    """Return a fit as users get it."""
    pixels, _ = project(fit.object.mesh.vertices, fit.camera_from_object, K)
    left, top = pixels.min(axis=0).tolist()
    right, bottom = pixels.max(axis=0).tolist()
    box = (left, top, right, bottom)
    visible = fit.evidence["visible"]
    used_depth = stage_of(fit) == "depth"
    return ObjectPose(fit.object.name, fit.camera_from_object, box, score, confidence, visible, used_depth)


def _worth_a_close_up(card: RigidCard, detections: list[Detection], counts: Counts) -> list[Detection]:
    chosen = []
    for class_index, obj in enumerate(card.objects):
        of_class = [each for each in detections if each.class_index == class_index]
        if counts is None and of_class:
            limit = max(_MIN_RELATIVE_SUPPORT * of_class[0].support, _MIN_SUPPORT)
            chosen += [each for each in of_class if each.support >= limit]
        elif counts and (needed := of_class[: counts.get(obj.name, 0)]):
            limit = _MIN_RELATIVE_SUPPORT * needed[-1].support
            chosen += [each for each in of_class[: len(needed) + _SPARE_DETECTIONS] if each.support >= limit]
    return sorted(chosen, key=lambda each: -each.support)[:_MAX_CANDIDATES]


def _shortlist(candidates: Sequence[Candidate], counts: Counts, min_score: float) -> list[Candidate]:
    """Return the candidates that have this score, and those that the counts need in any case."""
    candidate_of = {candidate.fits[0]: candidate for candidate in candidates}
    fits = list(candidate_of)
    if counts is None:
        kept = distinct_fits(fits, min_score)
    else:
        kept = counted_fits(fits, counts) + distinct_fits(fits, max(min_score, _MIN_SPARE_SCORE))
    return [candidate_of[fit] for fit in dict.fromkeys(kept)]


def _answers(fits: Sequence[PoseFit], counts: Counts) -> list[PoseFit]:
    return distinct_fits(fits, _MIN_SCORE) if counts is None else counted_fits(fits, counts)


def _look_closer(candidates: Sequence[Candidate], counts: Counts, close_ups: int) -> list[Candidate]:
    """Give each candidate this many close-ups in all, and return those that are then worth refining."""
    for candidate in candidates:
        while candidate.close_up_count < close_ups:
            candidate.add_close_up()
        candidate.pool(_RIVALS)
    return _shortlist(candidates, counts, _MIN_POOLED_SCORE)


def _refine_without_depth(
    candidates: Sequence[Candidate], image: np.ndarray, K: np.ndarray, counts: Counts
) -> list[PoseFit]:
    fits = [_best_on_image(image, K, candidate.fits) for candidate in _look_closer(candidates, counts, _CLOSE_UPS)]
    answers = _answers(fits, counts)  # The others would only blur the plane.
    return rest_on_support(answers) + [fit for fit in fits if fit not in answers]


def _best_on_image(image: np.ndarray, K: np.ndarray, rivals: Sequence[PoseFit]) -> PoseFit:
    [best] = rank_rivals(refine_on_image(image, K, rivals), count=1)
    return best
