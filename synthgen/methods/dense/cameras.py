"""Turns cameras' searches into calibrations: adjusts them together, and refuses any that contradicts its inputs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from synthgen.fitting.camera_fit import FittedCamera
from synthgen.methods.dense.bundle import Bundle, adjust_bundle
from synthgen.methods.dense.calibration import Calibration, frames_text
from synthgen.methods.dense.camera_confidence import deviation_and_coverage, is_above_chance, robot_probability
from synthgen.methods.dense.camera_search import is_confirmed, search_camera
from synthgen.methods.dense.detector import KeypointDetector, RobotView
from synthgen.methods.dense.lens_check import lens_contradiction, lens_warnings
from synthgen.methods.dense.misread_joints import find_misreading
from synthgen.methods.dense.outline_fit import OutlineFit, link_score_ratios, misplaced_links

_MIN_CONFIDENCE = 0.5
_MAX_ROTATION_DEVIATION = np.radians(4)  # A camera that is less certain than this is no answer.
_EVEN_SCORE_RATIO = 0.7  # If every large link has this share of the outline's edge score, the joints need no test.
_MAX_STRAY_SHARE = 0.25  # Of a camera's frames. If more fit another camera, it is not clear which one is meant.
_SAME_CAMERA_DEVIATIONS = 3  # Two poses that lie this close may be one.
_STRAY_FRAME_CONFIDENCE = 0.8  # The chance that the others are the camera that is meant, where fewer do.
_MISPLACED_BASE_CONFIDENCE = 0.7  # The chance of being right although the base does not fit. It may be hidden.
_MIN_NOTED_OFFSET = np.radians(0.5)  # Or that share of the arm's length, for a joint that slides.

NOT_FOUND = "the robot was not found, upright and at those joint values"


class CameraSearch(NamedTuple):
    """One camera, with the fits that its search has reached."""

    name: str | None
    unplaced: FittedCamera  # as it was given
    rivals: list[OutlineFit]  # the best first

    @classmethod
    def run(
        cls, detector: KeypointDetector, unplaced: FittedCamera, views: Sequence[RobotView], name: str | None = None
    ) -> "CameraSearch":
        """Search one camera's views for the robot."""
        return cls(name, unplaced, search_camera(detector, unplaced, views))


def calibrate_cameras(detector: KeypointDetector, searches: Sequence[CameraSearch]) -> list[Calibration]:
    """Return a calibration for each of some cameras that look at one robot."""
    calibrations = _adjust_cameras(searches)
    fits_evenly = [_fits_evenly(calibration) for calibration in calibrations]
    for index in np.flatnonzero(np.logical_not(fits_evenly)):
        cause = find_misreading(detector, calibrations[index].fit, searches[index].unplaced)
        # The cameras have the robot in common, so a misreading is a fault of all, unless one of them disproves it.
        if cause and not any(fits_evenly):
            return [_refused(each, cause) for each in calibrations]
        if cause:
            calibrations[index] = _refused(calibrations[index], cause)

    calibrations = [_check_frames(detector, *pair) for pair in zip(calibrations, searches, strict=True)]
    return _check_links(calibrations)


def _adjust_cameras(searches: Sequence[CameraSearch]) -> list[Calibration]:
    """Return a calibration for each search, from one bundle of all those that may have found the robot."""
    calibrations = [Calibration(search.name, search.rivals[0], NOT_FOUND) for search in searches]
    placed = [index for index, search in enumerate(searches) if is_above_chance(search.rivals[0])]
    while placed:
        bundle = adjust_bundle([searches[index].rivals[0] for index in placed])
        for camera, index in enumerate(placed):
            calibrations[index] = _from_bundle(searches[index], bundle, camera)
        # A camera that has fitted clutter after all must have no say in the joints' offsets.
        kept = [index for index in placed if calibrations[index].why_not != NOT_FOUND]
        if kept == placed:
            break
        placed = kept
    return calibrations


def _from_bundle(search: CameraSearch, bundle: Bundle, camera: int) -> Calibration:
    fit = bundle.fits[camera]
    indices = bundle.camera_indices(camera)
    deviation, coverage = deviation_and_coverage(fit, bundle.errors.marginal(indices), search.rivals)
    free_fit = bundle.free_fits[camera]
    confidence = robot_probability(free_fit) * coverage
    if confidence < _MIN_CONFIDENCE:
        return Calibration(search.name, fit, NOT_FOUND)
    if why_not := lens_contradiction(free_fit):
        return Calibration(search.name, free_fit, why_not)
    if deviation[1] > _MAX_ROTATION_DEVIATION:
        return Calibration(search.name, fit, "quite different poses fit the photographs. Add other poses of the arm")
    names = {joint: fit.robot.joints[joint].name for joint in fit.robot.arm_joints}
    return Calibration(
        search.name,
        fit,
        confidence=confidence,
        deviation=deviation,
        joint_offsets={name: float(bundle.offsets[joint]) for joint, name in names.items()},
        joint_deviations={name: float(bundle.offset_stds[joint]) for joint, name in names.items()},
        warnings=(*_offset_warnings(bundle), *lens_warnings(fit, free_fit)),
        errors=bundle.errors,
        indices=indices,
    )


def _offset_warnings(bundle: Bundle) -> tuple[str, ...]:
    robot = bundle.fits[0].robot
    warnings = []
    for joint in np.flatnonzero(np.abs(bundle.offsets) > _MIN_NOTED_OFFSET * robot.joint_units):
        offset = robot.joint_text(joint, bundle.offsets[joint])
        std = robot.joint_text(joint, bundle.offset_stds[joint])
        warnings.append(
            f"{robot.joints[joint].name} looks {offset} from its given values, give or take {std}. The answer allows "
            "for that. Its zero may be off, or the robot may differ from its URDF."
        )
    return tuple(warnings)


def _fits_evenly(calibration: Calibration) -> bool:
    """Return whether the keypoints, all views and all large links fit so well that nothing can have been misread."""
    fit = calibration.fit
    if not (fit.agree.all() and is_confirmed(fit)):
        return False
    return min(link_score_ratios([fit]).values(), default=0) > _EVEN_SCORE_RATIO


def _refused(calibration: Calibration, why_not: str) -> Calibration:
    return Calibration(calibration.name, calibration.fit, why_not)


def _doubted(calibration: Calibration, warning: str, factor: float = 1.0) -> Calibration:
    return replace(calibration, warnings=(*calibration.warnings, warning), confidence=factor * calibration.confidence)


def _check_frames(detector: KeypointDetector, calibration: Calibration, search: CameraSearch) -> Calibration:
    """Account for the frames that disagree with their camera. They may be from another one."""
    fit = calibration.fit
    if not calibration.found or fit.agree.all():
        return calibration
    strays = fit.select(~fit.agree)
    names = ", ".join(view.name for view in strays.views)
    warning = f"The robot is not where the other frames put it in {names}, which counted for nothing. "
    agreeing = frames_text(fit.select(fit.agree))
    other_search = CameraSearch.run(detector, search.unplaced, strays.views)
    (other,) = _adjust_cameras([other_search])
    other_count = other.agree.sum() * other.found
    if other_count and not _could_be_one_camera(calibration, other):
        if other_count == 1 and other_count <= _MAX_STRAY_SHARE * len(fit.views):
            warning += 'It fits another camera there, or one that has moved. Give such a frame another "camera".'
            return _doubted(calibration, warning, _STRAY_FRAME_CONFIDENCE)
        why_not = (
            f"the photographs are from two cameras or more, or the camera moved: one pose fits {agreeing}, and another "
            f'{frames_text(other.fit.select(other.agree))}. Give the frames of each their own "camera"'
        )
        return _refused(calibration, why_not)
    if fit.agree.sum() + other_count <= len(fit.views) / 2:
        return _refused(calibration, f"the robot was found at its joint values in {agreeing} only")
    return _doubted(calibration, warning + "Check the joint values, and that the robot and the camera stand still.")


def _could_be_one_camera(first: Calibration, second: Calibration) -> bool:
    difference = first.fit.camera.distance_to(second.fit.camera)
    return bool((difference < _SAME_CAMERA_DEVIATIONS * np.hypot(first.deviation, second.deviation)).all())


def _check_links(calibrations: list[Calibration]) -> list[Calibration]:
    """Warn of large links that do not fit the photographs of the cameras that were found."""
    fits = [calibration.fit for calibration in calibrations if calibration.found]
    links = misplaced_links(fits)
    if not links:
        return calibrations
    body = fits[0].robot.body
    warning = (
        f"The outline of {', '.join(body.names[link] for link in links)} does not fit the photographs. Unless it is "
        "hidden, or unlike its mesh, a joint's value is wrong, or the images are mirrored."
    )
    factor = _MISPLACED_BASE_CONFIDENCE if any(body.head(link) == 0 for link in links) else 1.0
    return [_doubted(each, warning, factor) if each.found else each for each in calibrations]
