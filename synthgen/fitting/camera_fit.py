"""A camera whose pose, and perhaps whose lens, is being fitted.

It has ten parameters: a rotation vector (3), a translation (3), the logarithm of the focal length over its initial
value (1), a shift of the principal point in pixels (2), and a change of k1 (1). The translation's z is for the initial
focal length, and grows with it. Zooming then leaves the size of things in the image as it is, which keeps fits nearly
linear.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from synthgen.fitting.least_squares import Gaussian
from synthgen.geometry.camera import NEAR, centred_intrinsics, in_frame, project
from synthgen.geometry.transforms import invert, rigid_transform

PARAMETER_COUNT = 10
_ROTATION = slice(0, 3)
_TRANSLATION = slice(3, 6)
POSE = slice(0, 6)
LENS = slice(6, 10)
LOG_ZOOM = 6
PRINCIPAL_POINT = slice(7, 9)
K1 = 9

# The prior of an unknown lens covers webcams, phones and machine-vision cameras.
_INITIAL_FOCAL_LENGTH = 1.4  # In shorter sides of the image, which is a field of view of 39 degrees.
_LOG_ZOOM_STD = 0.7  # A factor of two.
_PRINCIPAL_POINT_STD = 0.015  # As a share of the image's side.
_K1_STD = 0.12
_UNKNOWN_STD = 1e3  # So wide that the pose is free.
_KNOWN_STD = 1e-7  # So narrow that a given lens stays as it is.
_DIFFERENCE_STEP = 1e-6


def unknown_lens_stds(size: np.ndarray) -> list[float]:
    """Return the prior's standard deviations of the four lens parameters, for images of this width and height."""
    return [_LOG_ZOOM_STD, _PRINCIPAL_POINT_STD * size[0], _PRINCIPAL_POINT_STD * size[1], _K1_STD]


@dataclass(frozen=True, eq=False)
class FittedCamera:
    """A camera at the mean of its `posterior`. Points and poses are in the frame of the support, in metres."""

    size: np.ndarray  # the image's width and height
    initial_K: np.ndarray
    given_distortion: np.ndarray | None  # None unless K was given, in which case the prior holds the lens still
    posterior: Gaussian
    prior: Gaussian  # for the next fit

    @classmethod
    def with_unknown_pose(
        cls, size: np.ndarray, K: np.ndarray | None = None, distortion: np.ndarray | None = None
    ) -> Self:
        """A camera for images of this width and height. Without `K`, its lens is unknown too."""
        if K is None:
            lens_stds = unknown_lens_stds(size)
            K = centred_intrinsics(_INITIAL_FOCAL_LENGTH * size.min(), *size)
            distortion = None
        else:
            lens_stds = [_KNOWN_STD] * 4
            distortion = np.zeros(5) if distortion is None else distortion
        stds = np.array([_UNKNOWN_STD] * 6 + lens_stds)
        prior = Gaussian(np.zeros(PARAMETER_COUNT), np.diag(stds**-2.0))
        return cls(size, K, distortion, prior, prior)

    @staticmethod
    def parameters_of(rotation_vector: np.ndarray, translation: np.ndarray, log_zoom: float) -> np.ndarray:
        """Return the ten parameters for a `camera_from_support` and a zoom, with no other change to the lens."""
        parameters = np.zeros(PARAMETER_COUNT)
        parameters[_ROTATION] = rotation_vector
        parameters[_TRANSLATION] = translation * [1, 1, np.exp(-log_zoom)]
        parameters[LOG_ZOOM] = log_zoom
        return parameters

    def with_parameters(self, parameters: np.ndarray) -> Self:
        """Return the same camera with another mean."""
        return replace(self, posterior=Gaussian(parameters, self.posterior.information))

    def moved_to(self, camera_from_support: np.ndarray) -> Self:
        """Return the same camera, with its lens, at another pose."""
        rotation_vector, _ = cv2.Rodrigues(camera_from_support[:3, :3])
        parameters = self.posterior.mean.copy()
        moved = self.parameters_of(rotation_vector[:, 0], camera_from_support[:3, 3], parameters[LOG_ZOOM])
        parameters[POSE] = moved[POSE]
        return self.with_parameters(parameters)

    @property
    def fits_lens(self) -> bool:
        """Whether K and k1 are fitted, and not given."""
        return self.given_distortion is None

    @cached_property
    def K(self) -> np.ndarray:
        K = self.initial_K.copy()
        K[:2, :2] *= np.exp(self.posterior.mean[LOG_ZOOM])
        K[:2, 2] += self.posterior.mean[PRINCIPAL_POINT]
        return K

    @property
    def distortion(self) -> np.ndarray:
        """OpenCV's k1, k2, p1, p2 and k3."""
        change = np.array([self.posterior.mean[K1], 0, 0, 0, 0])
        return change if self.given_distortion is None else self.given_distortion + change

    @property
    def rotation_vector(self) -> np.ndarray:
        """That of `camera_from_support`."""
        return self.posterior.mean[_ROTATION]

    @cached_property
    def camera_from_support(self) -> np.ndarray:
        parameters = self.posterior.mean
        rotation, _ = cv2.Rodrigues(self.rotation_vector)
        return rigid_transform(rotation, parameters[_TRANSLATION] * [1, 1, np.exp(parameters[LOG_ZOOM])])

    @property
    def position(self) -> np.ndarray:
        """(3,): the optical centre."""
        return invert(self.camera_from_support)[:3, 3]

    @property
    def pixels_per_metre(self) -> float:
        """The image's scale at the distance of the support's origin."""
        return float(self.K[0, 0] / max(np.linalg.norm(self.position), NEAR))

    def pose_errors(self, squared_errors: np.ndarray) -> np.ndarray:
        """Return (..., 2): the root mean square errors of the position, in metres, and the rotation, in radians.

        `squared_errors` is (..., 10, 10): the expected outer product of the parameters' errors, such as a covariance.
        """
        nudged = self.posterior.mean + _DIFFERENCE_STEP * np.eye(PARAMETER_COUNT)
        shifts = np.array([self.with_parameters(parameters).position - self.position for parameters in nudged])
        jacobian = shifts / _DIFFERENCE_STEP
        position_variance = np.trace(jacobian.T @ squared_errors @ jacobian, axis1=-2, axis2=-1)
        rotation_variance = np.trace(squared_errors[..., _ROTATION, _ROTATION], axis1=-2, axis2=-1)
        return np.sqrt(np.stack([position_variance, rotation_variance], axis=-1))

    def angle_to(self, other: "FittedCamera") -> float:
        """Return the angle of the rotation from this camera's axes to another's, in radians."""
        rotation = self.camera_from_support[:3, :3] @ other.camera_from_support[:3, :3].T
        return float(Rotation.from_matrix(rotation).magnitude())

    def distance_to(self, other: "FittedCamera") -> np.ndarray:
        """Return (2,): how far another camera's position and rotation are from this one's, in metres and radians."""
        return np.array([np.linalg.norm(self.position - other.position), self.angle_to(other)])

    def project(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the (..., n, 2) pixels and the (..., n) depths of (..., n, 3) points."""
        return project(points, self.camera_from_support, self.K, self.distortion)

    def in_view(self, points: np.ndarray) -> np.ndarray:
        """Return (..., n): whether (..., n, 3) points lie in front of the camera and inside its image."""
        pixels, depths = self.project(points)
        return in_frame(pixels, depths, *self.size)

    def project_with_jacobians(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the (n, 2) pixels of (n, 3) points, and their Jacobians.

        Those are (n, 2, 10) with respect to the parameters, and (n, 2, 3) with respect to the points.
        """
        if not len(points):
            return np.zeros((0, 2)), np.zeros((0, 2, PARAMETER_COUNT)), np.zeros((0, 2, 3))
        rotation = self.camera_from_support[:3, :3]
        translation = self.camera_from_support[:3, 3].copy()
        points = np.ascontiguousarray(points)
        pixels, columns = cv2.projectPoints(points, self.rotation_vector, translation, self.K, self.distortion)
        # OpenCV's columns are the rotation (3), the translation (3), fx, fy, cx, cy, and then the distortion.
        columns = columns.reshape(len(points), 2, -1)
        by_depth = columns[..., 5] * np.exp(self.posterior.mean[LOG_ZOOM])
        by_log_zoom = columns[..., 6:8] @ np.diag(self.K)[:2] + columns[..., 5] * translation[2]
        by_parameters = np.dstack([columns[..., :5], by_depth, by_log_zoom, columns[..., 8:11]])
        by_points = columns[..., 3:6] @ rotation
        return pixels[:, 0], by_parameters, by_points
