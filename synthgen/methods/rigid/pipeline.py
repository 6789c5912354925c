"""From an image to poses: detection, close-ups, refinement, and the choice among what is left."""

from collections.abc import Mapping, Sequence

import numpy as np

from synthgen.fitting.crops import ImagePyramid
from synthgen.geometry.camera import project
from synthgen.methods.estimators import ObjectPose
from synthgen.methods.rigid.candidate import Candidate
from synthgen.methods.rigid.card import RigidCard
from synthgen.methods.rigid.confidence import confidence, presence
from synthgen.methods.rigid.depth_refinement import refine_on_depth
from synthgen.methods.rigid.detection import Detection, detect_objects
from synthgen.methods.rigid.duplicates import is_duplicate
from synthgen.methods.rigid.image_refinement import refine_on_image
from synthgen.methods.rigid.pose_fit import PoseFit
from synthgen.training.inference import RunGraph

_MIN_SUPPORT = 0.006  # Of a detection that is worth a close-up, in squared diameters.
_SPARE_DETECTIONS = 2  # With a known count, this many more get a close-up...
_MIN_RELATIVE_SUPPORT = 0.1  # ...if they have this share of the support of the last that is needed.
_MIN_FIRST_SCORE = 0.15  # After one close-up.
_MIN_SCORE = 0.5
_CLOSE_UPS = 4  # Of each copy.
_CLOSE_UPS_WITH_DEPTH = 2
_RIVALS = 3


def estimate_poses(
    card: RigidCard,
    run: RunGraph,
    image: np.ndarray,
    K: np.ndarray,
    depth: np.ndarray | None = None,
    counts: Mapping[str, int] | None = None,
) -> list[ObjectPose]:
    """Return the copies in an undistorted (H, W, 3) uint8 image, the highest score first. See `RigidEstimator`."""
    fits = fit_copies(card, run, image, K, depth, counts)
    return [_object_pose(fit, K) for fit in _select(fits, counts, _MIN_SCORE)]


def fit_copies(
    card: RigidCard,
    run: RunGraph,
    image: np.ndarray,
    K: np.ndarray,
    depth: np.ndarray | None = None,
    counts: Mapping[str, int] | None = None,
) -> list[PoseFit]:
    """Return a refined fit for every detection that survives its first close-up."""
    pyramid = ImagePyramid(image)
    detections = _worth_a_look(card, detect_objects(card, run, pyramid), counts)
    candidates = [Candidate(card, run, pyramid, K, detection) for detection in detections]
    for candidate in candidates:
        candidate.look()
    candidate_of = {candidate.fits[0]: candidate for candidate in candidates if candidate.fits}
    fits = []
    for first_fit in _select(list(candidate_of), counts, _MIN_FIRST_SCORE):
        candidate = candidate_of[first_fit]
        for _ in range((_CLOSE_UPS if depth is None else _CLOSE_UPS_WITH_DEPTH) - 1):
            candidate.look()
        candidate.pool(_RIVALS)
        fits.append(candidate.fits[0])
    if depth is None:
        return refine_on_image(image, K, fits)
    fits = refine_on_depth(depth, K, fits)
    without_depth = [fit for fit in fits if not fit.evidence["depth_used"]]
    refined = dict(zip(without_depth, refine_on_image(image, K, without_depth), strict=True))
    return [refined.get(fit, fit) for fit in fits]


def _worth_a_look(card: RigidCard, detections: list[Detection], counts: Mapping[str, int] | None) -> list[Detection]:
    if counts is None:
        return [each for each in detections if each.support >= _MIN_SUPPORT]
    chosen = []
    for class_index, obj in enumerate(card.objects):
        of_class = [each for each in detections if each.class_index == class_index]
        needed = of_class[: counts.get(obj.name, 0)]
        if needed:
            limit = _MIN_RELATIVE_SUPPORT * needed[-1].support
            chosen += [each for each in of_class[: len(needed) + _SPARE_DETECTIONS] if each.support >= limit]
    return chosen


def _select(fits: Sequence[PoseFit], counts: Mapping[str, int] | None, min_score: float) -> list[PoseFit]:
    """Return fits of different copies, the best first: as many as `counts` says, or else all that score enough."""
    kept: list[PoseFit] = []
    for fit in sorted(fits, key=presence, reverse=True):
        of_class = [other for other in kept if other.object is fit.object]
        if counts is None:
            is_wanted = presence(fit) >= min_score
            rivals = kept
        else:
            is_wanted = len(of_class) < counts[fit.object.name]
            rivals = of_class
        if is_wanted and not any(is_duplicate(fit, other) for other in rivals):
            kept.append(fit)
    return kept


def _object_pose(fit: PoseFit, K: np.ndarray) -> ObjectPose:
    pixels, _ = project(fit.object.mesh.vertices, fit.camera_from_object, K)
    left, top = pixels.min(axis=0).tolist()
    right, bottom = pixels.max(axis=0).tolist()
    return ObjectPose(
        name=fit.object.name,
        camera_from_object=fit.camera_from_object,
        box=(left, top, right, bottom),
        score=presence(fit),
        confidence=confidence(fit),
        visible=fit.evidence["visible"],
    )
