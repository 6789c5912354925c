"""A camera whose pose, and perhaps whose lens, is being fitted.

It has ten parameters: a rotation vector (3), a translation (3), the logarithm of the focal length over its initial
value (1), a shift of the principal point in pixels (2), and k1 (1). The translation's z is for the initial focal
length, and grows with it. Zooming then leaves the size of things in the image as it is, which keeps fits nearly linear.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import cv2
import numpy as np

from synthgen.fitting.least_squares import Gaussian
from synthgen.geometry.camera import NEAR, centred_intrinsics, in_frame, project
from synthgen.geometry.transforms import invert, rigid_transform

PARAMETER_COUNT = 10
_ROTATION = slice(0, 3)
_TRANSLATION = slice(3, 6)
_LOG_ZOOM = 6
_PRINCIPAL_POINT = slice(7, 9)
_K1 = 9

# The prior of an unknown lens covers webcams, phones and machine-vision cameras.
_INITIAL_FOCAL_LENGTH = 1.4  # In shorter sides of the image, which is a field of view of 39 degrees.
_LOG_ZOOM_STD = 0.7  # A factor of two.
_PRINCIPAL_POINT_STD = 0.015  # As a share of the image's side.
_K1_STD = 0.12
_UNKNOWN_STD = 1e3  # So wide that the pose is free.
_KNOWN_STD = 1e-7  # So narrow that a given lens stays as it is.
_DIFFERENCE_STEP = 1e-6


@dataclass(frozen=True, eq=False)
class FittedCamera:
    """A camera at the mean of its `posterior`. Points and poses are in the frame of the support, in metres."""

    size: np.ndarray  # the image's width and height
    initial_K: np.ndarray
    given_distortion: np.ndarray | None  # None unless K was given, in which case the lens is not fitted
    posterior: Gaussian
    prior: Gaussian  # for the next fit

    @classmethod
    def with_unknown_pose(
        cls, size: np.ndarray, K: np.ndarray | None = None, distortion: np.ndarray | None = None
    ) -> Self:
        """A camera for images of this width and height. Without `K`, its lens is unknown too."""
        if K is None:
            lens_stds = [_LOG_ZOOM_STD, _PRINCIPAL_POINT_STD * size[0], _PRINCIPAL_POINT_STD * size[1], _K1_STD]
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
        parameters[_LOG_ZOOM] = log_zoom
        return parameters

    def with_parameters(self, parameters: np.ndarray) -> Self:
        """Return the same camera with another mean."""
        return replace(self, posterior=Gaussian(parameters, self.posterior.information))

    @property
    def fits_lens(self) -> bool:
        """Whether K and k1 are fitted, and not given."""
        return self.given_distortion is None

    @cached_property
    def K(self) -> np.ndarray:
        K = self.initial_K.copy()
        if self.fits_lens:
            K[:2, :2] *= np.exp(self.posterior.mean[_LOG_ZOOM])
            K[:2, 2] += self.posterior.mean[_PRINCIPAL_POINT]
        return K

    @property
    def distortion(self) -> np.ndarray:
        """OpenCV's k1, k2, p1, p2 and k3."""
        if self.given_distortion is None:
            return np.array([self.posterior.mean[_K1], 0, 0, 0, 0])
        return self.given_distortion

    @property
    def rotation_vector(self) -> np.ndarray:
        """That of `camera_from_support`."""
        return self.posterior.mean[_ROTATION]

    @cached_property
    def camera_from_support(self) -> np.ndarray:
        parameters = self.posterior.mean
        rotation, _ = cv2.Rodrigues(self.rotation_vector)
        return rigid_transform(rotation, parameters[_TRANSLATION] * [1, 1, np.exp(parameters[_LOG_ZOOM])])

    @property
    def position(self) -> np.ndarray:
        """(3,): the optical centre."""
        return invert(self.camera_from_support)[:3, 3]

    @property
    def pixels_per_metre(self) -> float:
        """The image's scale at the distance of the support's origin."""
        return float(self.K[0, 0] / max(np.linalg.norm(self.position), NEAR))

    @property
    def pose_std(self) -> np.ndarray:
        """(2,): the standard deviations of the position, in metres, and of the rotation, in radians."""
        nudged = self.posterior.mean + _DIFFERENCE_STEP * np.eye(PARAMETER_COUNT)
        shifts = np.array([self.with_parameters(parameters).position - self.position for parameters in nudged])
        jacobian = shifts / _DIFFERENCE_STEP
        covariance = self.posterior.covariance
        position_variance = np.trace(jacobian.T @ covariance @ jacobian)
        return np.sqrt([position_variance, np.trace(covariance[_ROTATION, _ROTATION])])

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
        by_depth = columns[..., 5] * np.exp(self.posterior.mean[_LOG_ZOOM])
        by_log_zoom = columns[..., 6:8] @ np.diag(self.K)[:2] + columns[..., 5] * translation[2]
        by_parameters = np.dstack([columns[..., :5], by_depth, by_log_zoom, columns[..., 8:11]])
        by_points = columns[..., 3:6] @ rotation
        return pixels[:, 0], by_parameters, by_points
