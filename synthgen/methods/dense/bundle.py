"""Adjusts all the cameras together with the joints' offsets, and checks each given lens against the photographs.

The parameters are the (J,) offsets, followed by each camera's ten.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from synthgen.fitting import camera_fit
from synthgen.fitting.camera_fit import FittedCamera
from synthgen.fitting.faults import ErrorMixture, Fault, FaultFit, Likelihood, fit_with_faults
from synthgen.fitting.least_squares import Gaussian
from synthgen.methods.dense.outline_fit import OutlineFit, score_outline
from synthgen.methods.dense.outline_likelihood import OutlineLikelihood, measure_outline
from synthgen.methods.dense.robot_geometry import RobotGeometry

# Radians. For a joint that slides, they are shares of the arm's length.
_USUAL_OFFSET_STD = np.radians(0.03)
_FAULTY_OFFSET_STD = np.radians(2)
_OFFSET_PROBABILITY = 0.04  # For each joint, that its zero is off.

# Of a given lens: the logarithm of the focal length, the principal point as a share of the image's sides, and k1.
_USUAL_LENS_STDS = np.array([0.007, 0.002, 0.002, 0.003])
_FAULTY_LENS_STDS = np.array([0.06, 0.015, 0.015, 0.1])
_FOCAL_LENGTH_PROBABILITY = 0.08
_PRINCIPAL_POINT_PROBABILITY = 0.02
_K1_PROBABILITY = 0.03
_OMITTED_K1_PROBABILITY = 0.5  # A K often comes without the distortion that was measured with it.

_POSE_STD = 1.0  # Metres and radians, around the fitted pose. It is so wide that the pose is free.
_MAX_ROUNDS = 3  # A correction moves the outline, so the edges are searched again until it has settled.


class Bundle(NamedTuple):
    """The adjusted cameras, with the errors that they share."""

    fits: list[OutlineFit]
    offsets: np.ndarray  # (J,) to be added to the given joint values
    errors: ErrorMixture  # of all the parameters
    free_fits: list[OutlineFit]  # as the cameras would be if each given K were corrected too

    def camera_indices(self, camera: int) -> np.ndarray:
        """Return where a camera's parameters lie among all."""
        return _camera_indices(len(self.offsets), camera)

    @property
    def offset_stds(self) -> np.ndarray:
        """(J,): the offsets' standard deviations."""
        return np.sqrt(np.diag(self.errors.mean_squared_error)[: len(self.offsets)])


def adjust_bundle(fits: Sequence[OutlineFit]) -> Bundle:
    """Refine cameras that have each found the same robot. A joint or a given k1 changes only on clear evidence."""
    robot = fits[0].robot
    joint_count = len(robot.joints)
    usual_stds = np.concatenate([_USUAL_OFFSET_STD * robot.joint_units, *(_usual_stds(fit.camera) for fit in fits)])
    faults = _joint_faults(robot)
    for index, fit in enumerate(fits):
        faults += _lens_faults(fit.camera, _camera_indices(joint_count, index))
    loose_stds = usual_stds.copy()
    for fault in faults:
        loose_stds[fault.indices] = fault.stds

    offsets = np.zeros(joint_count)
    present = np.zeros(len(faults), bool)
    # Every view takes part at first, since one may disagree only until a fault is corrected.
    used = [np.ones(len(fit.views), bool) for fit in fits]
    for _ in range(_MAX_ROUNDS):
        measurements = [
            measure_outline(fit.select(used[index]), offsets, loose_stds[_measured_indices(joint_count, index)])
            for index, fit in enumerate(fits)
        ]
        result = fit_with_faults(_joint_likelihood(measurements, joint_count), usual_stds, faults)
        corrected = _with_K_corrected(result, faults)
        offsets = corrected.estimate[:joint_count]
        fits = [_adjusted(fit, index, measurements[index], corrected) for index, fit in enumerate(fits)]
        agreeing = [fit.agree if fit.agree.any() else views for fit, views in zip(fits, used, strict=True)]
        has_settled = (result.present == present).all() and all(map(np.array_equal, agreeing, used))
        used = agreeing
        present = result.present
        if has_settled:
            break
    free_fits = list(fits)
    if corrected is not result:
        fits = [_adjusted(fit, index, measurements[index], result) for index, fit in enumerate(fits)]
    return Bundle(list(fits), result.estimate[:joint_count], result.errors, free_fits)


def _with_K_corrected(result: FaultFit, faults: Sequence[Fault]) -> FaultFit:
    """Return the estimate that allows for all the faults that are present. It is the same one if it does already."""
    if all(fault.is_corrected for fault in compress(faults, result.present)):
        return result
    return result._replace(estimate=result.estimate + result.errors.shifts[0])


def _camera_indices(joint_count: int, camera: int) -> np.ndarray:
    return joint_count + camera * camera_fit.PARAMETER_COUNT + np.arange(camera_fit.PARAMETER_COUNT)


def _measured_indices(joint_count: int, camera: int) -> np.ndarray:
    """Return where the parameters of one camera's likelihood lie among all: its own, and then the offsets."""
    return np.concatenate([_camera_indices(joint_count, camera), np.arange(joint_count)])


def _lens_units(camera: FittedCamera) -> np.ndarray:
    return np.array([1, *camera.size, 1])


def _usual_stds(camera: FittedCamera) -> np.ndarray:
    stds = np.full(camera_fit.PARAMETER_COUNT, _POSE_STD)
    if camera.fits_lens:
        stds[camera_fit.LENS] = camera_fit.unknown_lens_stds(camera.size)
    else:
        stds[camera_fit.LENS] = _USUAL_LENS_STDS * _lens_units(camera)
    return stds


def _joint_faults(robot: RobotGeometry) -> list[Fault]:
    return [
        Fault(np.array([joint]), _FAULTY_OFFSET_STD * robot.joint_units[[joint]], _OFFSET_PROBABILITY, "joint")
        for joint in robot.arm_joints
    ]


def _lens_faults(camera: FittedCamera, indices: np.ndarray) -> list[Fault]:
    """Return the ways in which a given lens may be wrong. The camera's parameters lie at `indices` among all."""
    if camera.given_distortion is None:
        return []
    stds = np.zeros(camera_fit.PARAMETER_COUNT)
    stds[camera_fit.LENS] = _FAULTY_LENS_STDS * _lens_units(camera)
    # K stays as it was given. A real robot's own small errors can pass for a few percent of it, so a correction would
    # do harm as often as good.
    parts = [
        (camera_fit.LOG_ZOOM, _FOCAL_LENGTH_PROBABILITY, False),
        (camera_fit.PRINCIPAL_POINT, _PRINCIPAL_POINT_PROBABILITY, False),
        (camera_fit.K1, _K1_PROBABILITY if camera.given_distortion.any() else _OMITTED_K1_PROBABILITY, True),
    ]
    return [
        Fault(np.atleast_1d(indices[part]), np.atleast_1d(stds[part]), probability, "lens", is_corrected)
        for part, probability, is_corrected in parts
    ]


def _joint_likelihood(measurements: Sequence[OutlineLikelihood], joint_count: int) -> Likelihood:
    """Multiply the cameras' likelihoods, which have the offsets in common."""
    count = joint_count + len(measurements) * camera_fit.PARAMETER_COUNT
    information = np.zeros((count, count))
    gradient = np.zeros(count)
    for camera, measurement in enumerate(measurements):
        indices = _measured_indices(joint_count, camera)
        information[np.ix_(indices, indices)] += measurement.likelihood.information
        gradient[indices] += measurement.likelihood.gradient
    return Likelihood(information, gradient)


def _adjusted(fit: OutlineFit, index: int, measurement: OutlineLikelihood, result: FaultFit) -> OutlineFit:
    """Return one camera's fit at the bundle's estimate, scored there."""
    joint_count = len(fit.robot.joints)
    indices = _camera_indices(joint_count, index)
    mean = measurement.reference[: camera_fit.PARAMETER_COUNT] + result.estimate[indices]
    covariance = result.errors.marginal(indices).covariances[0]
    camera = replace(fit.camera, posterior=Gaussian(mean, np.linalg.inv(covariance)))
    views = [view.posed(fit.robot, view.joints + result.estimate[:joint_count]) for view in fit.views]
    return score_outline(replace(fit, camera=camera, views=views))
