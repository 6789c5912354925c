"""Tests whether the joint values were misread: out of step with the photographs, with a wrong sign, or a wrong zero.

Such values often still give a fair fit, with the camera far from its place. What gives them away is that another
reading of the same values fits clearly better.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import linalg

from synthgen.fitting import camera_fit, pnp
from synthgen.fitting.camera_fit import FittedCamera
from synthgen.fitting.least_squares import Gaussian, Projection, fit_to_peaks
from synthgen.fitting.peaks import Peaks
from synthgen.geometry.transforms import invert
from synthgen.methods.dense.camera_confidence import is_above_chance, robot_probability
from synthgen.methods.dense.camera_search import (
    align_from_keypoints,
    keypoint_score,
    whole_view_peaks,
    with_peaks_around_robot,
)
from synthgen.methods.dense.detector import KeypointDetector
from synthgen.methods.dense.edge_stages import EdgeStage
from synthgen.methods.dense.outline_fit import OutlineFit, score_outline

_MAX_VIEWS = 8  # More would take longer, and tell the readings apart no better.
_MAX_ALIGNED_READINGS = 2  # Only the readings that best fit the keypoints are aligned to edges.
_MIN_KEYPOINT_GAIN = 1.03  # A reading that fits the keypoints no better than this times the given one is passed over...
_MIN_KEYPOINT_RATIO = 0.9  # ...unless it fits them nearly as well, with the camera somewhere else:
_ELSEWHERE = np.radians(5)
_MIN_EDGE_GAIN = 0.03  # A reading is believed if its edge score is higher by this.
_MIN_PROBABILITY = 0.9  # Of its fit being the robot. A poorer fit explains nothing.

_WRONG_ZERO_STD = 0.5  # Radians, or shares of the arm's length for a joint that slides.
_MIN_WRONG_ZERO = np.radians(5)  # A smaller offset is fitted with the cameras, and is no reason to refuse.

_BASE_TURNS = np.radians(np.arange(-180, 180, 2.5))  # The angles at which the base is tried under the arm.
_BASE_STAGE = EdgeStage(step=0.0025, start_count=1)  # Coarse enough to catch the base between two of them.
_MIN_BASE_POINTS = 25  # Of the outline. With fewer in view, one of so many angles would fit by chance.
_MISPLACED_BASE_RATIO = 0.5  # A base that lies on edges this well beside the arm is not tried at other angles.
_MIN_BASE_RATIO = 0.75  # A turned base is believed if it lies on edges this well beside the arm...
_MIN_BASE_GAIN = 0.12  # ...and its edge score is higher than the given base's by this.


class _Reading(NamedTuple):
    cause: str  # what is wrong with the given values, if this reading is right
    fit: OutlineFit


def find_misreading(detector: KeypointDetector, fit: OutlineFit, unplaced: FittedCamera) -> str:
    """Return what is wrong with a fit's joint values, or nothing if no other reading of them fits clearly better.

    `unplaced` is the camera as it was before any fit.
    """
    joints = np.array([view.joints for view in fit.views])
    is_sampled = np.zeros(len(joints), bool)
    is_sampled[np.linspace(0, len(joints) - 1, _MAX_VIEWS).round().astype(int)] = True
    sample = fit.select(is_sampled)
    peaks = whole_view_peaks(sample.views)
    sample = replace(sample, peaks=Peaks.pool([sample.peaks, peaks]) if sample.peaks else peaks)

    given = _fit_to_keypoints(sample, unplaced, joints[is_sampled])
    readings = [
        _Reading(cause, _fit_to_keypoints(sample, unplaced, other_joints[is_sampled]))
        for cause, other_joints in _reordered_and_flipped(fit, joints)
    ]
    readings += _wrong_zeros(given, unplaced)
    promising = [reading for reading in readings if _is_promising(reading.fit, given)]
    promising.sort(key=lambda reading: -keypoint_score(reading.fit))

    cause = ""
    best_score = sample.closeness.mean() + _MIN_EDGE_GAIN
    for reading in promising[:_MAX_ALIGNED_READINGS]:
        for aligned in align_from_keypoints(reading.fit):
            if aligned.closeness.mean() <= best_score:
                continue
            if robot_probability(with_peaks_around_robot(detector, aligned)) > _MIN_PROBABILITY:
                cause = reading.cause
                best_score = aligned.closeness.mean()
    return cause or _turned_base(sample)


def _reordered_and_flipped(fit: OutlineFit, joints: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Yield a cause, and the (views, J) joint values that would have been right."""
    if len(joints) > 1:
        yield "each photograph seems to show the joint values of the next frame", np.roll(joints, -1, axis=0)
    if len(joints) > 2:
        yield "each photograph seems to show the joint values of the frame before it", np.roll(joints, 1, axis=0)
    for joint in fit.robot.arm_joints:
        flipped = joints.copy()
        flipped[:, joint] *= -1
        yield f"the values of {fit.robot.joints[joint].name} seem to have the wrong sign", flipped


def _fit_to_keypoints(fit: OutlineFit, unplaced: FittedCamera, joints: np.ndarray) -> OutlineFit:
    """Return the same views with other (views, J) joint values, and the camera that then best fits the peaks."""
    assert fit.peaks
    posed = _with_joints(fit, joints)
    cameras = pnp.estimate_camera_poses(unplaced, posed.keypoints.reshape(-1, 3), fit.peaks)
    return replace(posed, camera=cameras[0]) if cameras else posed


def _with_joints(fit: OutlineFit, joints: np.ndarray) -> OutlineFit:
    views = [view.posed(fit.robot, values) for view, values in zip(fit.views, joints, strict=True)]
    return replace(fit, views=views)


def _wrong_zeros(fit: OutlineFit, unplaced: FittedCamera) -> Iterator[_Reading]:
    """Yield each joint's reading with the offset that best fits the peaks, if that offset is large."""
    assert fit.peaks
    joints = np.array([view.joints for view in fit.views])
    for joint in fit.robot.arm_joints:
        unit = fit.robot.joint_units[joint]
        offset, parameters = _fit_offset(fit, unplaced, joint, _WRONG_ZERO_STD * unit)
        if abs(offset) < _MIN_WRONG_ZERO * unit:
            continue
        posed = _with_joints(fit, joints + offset * np.eye(joints.shape[1])[joint])
        camera = pnp.refine_camera(unplaced, parameters, posed.keypoints.reshape(-1, 3), fit.peaks)
        name = fit.robot.joints[joint].name
        cause = f"the zero of {name} seems to be off by {fit.robot.joint_text(joint, abs(offset))} or more"
        yield _Reading(cause, replace(posed, camera=camera))


def _fit_offset(fit: OutlineFit, unplaced: FittedCamera, joint: int, std: float) -> tuple[float, np.ndarray]:
    """Fit one joint's offset and the camera's ten parameters to the peaks, and return both."""
    assert fit.peaks
    robot = fit.robot
    joints = np.array([view.joints for view in fit.views])
    links = np.array([link for link, _ in robot.keypoints])

    def project_keypoints(parameters: np.ndarray) -> Projection:
        link_poses = robot.link_poses(joints + parameters[-1] * np.eye(joints.shape[1])[joint])
        points = robot.keypoint_positions(link_poses)
        by_joints = [robot.joint_jacobian(*view, links) for view in zip(link_poses, points, strict=True)]
        camera = unplaced.with_parameters(parameters[:-1])
        pixels, by_camera, by_point = camera.project_with_jacobians(points.reshape(-1, 3))
        return pixels, np.dstack([by_camera, by_point @ np.concatenate(by_joints)[:, :, [joint]]])

    prior = Gaussian(np.zeros(camera_fit.PARAMETER_COUNT + 1), linalg.block_diag(unplaced.prior.information, std**-2))
    start = np.append(fit.camera.posterior.mean, 0)
    parameters = fit_to_peaks(project_keypoints, fit.peaks, start, prior, pnp.PEAK_WEIGHT).mean
    return float(parameters[-1]), parameters[:-1]


def _is_promising(fit: OutlineFit, given: OutlineFit) -> bool:
    ratio = keypoint_score(fit) / max(keypoint_score(given), 1e-9)
    is_elsewhere = fit.camera.angle_to(given.camera) > _ELSEWHERE
    return ratio > (_MIN_KEYPOINT_RATIO if is_elsewhere else _MIN_KEYPOINT_GAIN)


def _turned_base(fit: OutlineFit) -> str:
    """Return a cause if the base fits far better at another angle under the arm.

    A wrong zero of the first joint only turns the camera about the base, so nothing but the base's outline shows it.
    """
    robot = fit.robot
    first_links = [link for link in robot.body.moving_children(0) if robot.body.links[link].joint in robot.arm_joints]
    if len(first_links) != 1 or robot.body.links[first_links[0]].slides or not is_above_chance(fit):
        return ""
    (first_link,) = first_links
    joint = robot.body.links[first_link].joint
    base_links = robot.body.rigid_group(0)
    base_counts = np.array([np.isin(links, base_links).sum() for links in fit.point_links]) * fit.agree
    if base_counts.max() < _MIN_BASE_POINTS:
        return ""

    one_view = fit.select(np.arange(len(fit.views)) == base_counts.argmax())
    given_score, arm_score = _base_and_arm_scores(one_view, base_links)
    if given_score > _MISPLACED_BASE_RATIO * arm_score:
        return ""
    scores = [_base_and_arm_scores(_turned(one_view, first_link, turn), base_links)[0] for turn in _BASE_TURNS]
    turn = _BASE_TURNS[np.argmax(scores)]
    if max(scores) < max(_MIN_BASE_RATIO * arm_score, given_score + _MIN_BASE_GAIN) or abs(turn) < _MIN_WRONG_ZERO:
        return ""
    return (
        f"the base seems to be turned by about {robot.joint_text(joint, abs(turn))}, "
        f"so {robot.joints[joint].name} has the wrong zero or sign"
    )


def _turned(fit: OutlineFit, first_link: int, turn: float) -> OutlineFit:
    """Return a fit of one view with the first joint turned, and the camera with it, so that only the base moves."""
    robot = fit.robot
    (view,) = fit.views
    turned = view.posed(robot, view.joints + turn * np.eye(len(view.joints))[robot.body.links[first_link].joint])
    camera_from_link = fit.camera.camera_from_support @ view.link_poses[first_link]
    camera = fit.camera.moved_to(camera_from_link @ invert(turned.link_poses[first_link]))
    return replace(fit, camera=camera, views=[turned])


def _base_and_arm_scores(fit: OutlineFit, base_links: Sequence[int]) -> tuple[float, float]:
    scored = score_outline(fit, _BASE_STAGE)
    scores = scored.point_scores[0]
    on_base = np.isin(scored.point_links[0], base_links)
    base_score = scores[on_base].sum() / max(on_base.sum(), _MIN_BASE_POINTS)
    return float(base_score), float(scores[~on_base].sum() / max((~on_base).sum(), 1))
