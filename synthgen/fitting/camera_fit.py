"""A camera's pose and lens as ten numbers, and a first fit of them to the robot's keypoints."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from synthgen.fitting.least_squares import Gaussian, Projection, fit_to_peaks
from synthgen.fitting.peaks import Peaks
from synthgen.geometry.camera import NEAR, in_frame, intrinsics, project
from synthgen.geometry.transforms import invert, rigid

_FOCAL_LENGTHS = 0.8, 2.2  # to start from, in shorter sides of the image
_TRIPLES = 120
_DISTINCT = np.radians(25)
_RIVAL = 0.7  # of the best pose's support
_PEAK_WORTH = 0.5
_BESIDE_EDGES = 0.15
_KNOWN = 1e-7


@dataclass(frozen=True, eq=False)
class Camera:
    """Its values are a rotation vector, a translation, and changes to the log focal length, principal point and k1.

    The translation's z is for the focal length of `guess`, and grows with it. Zooming then leaves the robot's size in
    the image as it is, which keeps the fits nearly linear.
    """

    size: np.ndarray  # width and height
    guess: np.ndarray  # K
    given: np.ndarray | None  # the distortion of a camera whose K is known
    belief: Gaussian
    prior: Gaussian  # what was believed before looking at edges

    @classmethod
    def unplaced(cls, size: np.ndarray, K: np.ndarray | None = None, distortion: np.ndarray | None = None) -> Self:
        lens = [0.7, 0.015 * size[0], 0.015 * size[1], 0.12] if K is None else [_KNOWN] * 4
        prior = Gaussian(np.zeros(10), np.diag(np.r_[[1e3] * 6, lens] ** -2.0))
        if K is None:
            return cls(size, intrinsics(1.4 * size.min(), *size), None, prior, prior)
        return cls(size, K, np.zeros(5) if distortion is None else distortion, prior, prior)

    def at(self, values: np.ndarray) -> Self:
        return replace(self, belief=Gaussian(values, self.belief.information))

    @cached_property
    def K(self) -> np.ndarray:
        K, (zoom, *shift) = self.guess.copy(), self.belief.mean[6:9] * (self.given is None)
        K[:2, :2] *= np.exp(zoom)
        K[:2, 2] += shift
        return K

    @property
    def distortion(self) -> np.ndarray:
        return np.array([self.belief.mean[9], 0, 0, 0, 0]) if self.given is None else self.given

    @cached_property
    def camera_from_support(self) -> np.ndarray:
        values = self.belief.mean
        return rigid(cv2.Rodrigues(values[:3])[0], values[3:6] * [1, 1, np.exp(values[6])])

    @property
    def eye(self) -> np.ndarray:
        return invert(self.camera_from_support)[:3, 3]

    @property
    def pixels_per_metre(self) -> float:
        """At the robot's foot."""
        return float(self.K[0, 0] / max(np.linalg.norm(self.eye), NEAR))

    @property
    def deviation(self) -> np.ndarray:
        """Of its position and of its rotation."""
        moves = np.array([self.at(self.belief.mean + nudge).eye - self.eye for nudge in 1e-6 * np.eye(10)]) / 1e-6
        covariance = self.belief.covariance
        return np.sqrt([np.trace(moves.T @ covariance @ moves), np.trace(covariance[:3, :3])])

    def sees(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Pixels and depths of (..., n, 3) points."""
        return project(points, self.camera_from_support, self.K, self.distortion)

    def shows(self, points: np.ndarray) -> np.ndarray:
        return in_frame(*self.sees(points), *self.size)

    def derivatives(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The pixels of (n, 3) points, and how they change with the ten values and with the points."""
        if not len(points):
            return np.zeros((0, 2)), np.zeros((0, 2, 10)), np.zeros((0, 2, 3))
        pose, turn = self.camera_from_support, self.belief.mean[:3]
        pixels, by = cv2.projectPoints(np.ascontiguousarray(points), turn, pose[:3, 3].copy(), self.K, self.distortion)
        by = by.reshape(len(points), 2, -1)
        zoom = by[..., 6:8] @ np.diag(self.K)[:2] + by[..., 5] * pose[2, 3]
        own = np.dstack([by[..., :5], by[..., 5] * np.exp(self.belief.mean[6]), zoom, by[..., 8:11]])
        return pixels[:, 0], own, by[..., 3:6] @ pose[:3, :3]


def support(camera: Camera, points: np.ndarray, peaks: Peaks) -> np.ndarray:
    """For each point, the chance that the network gives to where the camera has it."""
    return peaks.support(camera.sees(points)[0]).sum(axis=-1) * camera.shows(points)


def placed(camera: Camera, points: np.ndarray, peaks: Peaks) -> list[Camera]:
    """An unplaced camera, fitted to (n, 3) keypoints. Where a quite different pose fits nearly as well, that too."""
    rng, chances, found = np.random.default_rng(0), peaks.chances.ravel() + 1e-9, []
    for focal in _FOCAL_LENGTHS if camera.given is None else [0.0] * 2:
        zoom = np.log(focal * camera.size.min() / camera.guess[0, 0]) if focal else 0.0
        lens = camera.at(np.r_[np.zeros(6), zoom, 0, 0, 0])
        triples = rng.choice(len(chances), (_TRIPLES, 3), p=chances / chances.sum())
        for solid, flat in zip(
            points[triples // peaks.chances.shape[1]], peaks.pixels.reshape(-1, 2)[triples], strict=True
        ):
            _, turns, shifts = cv2.solveP3P(solid, flat, lens.K, lens.distortion, cv2.SOLVEPNP_AP3P)
            for turn, shift in zip(turns, shifts, strict=True):
                if np.isfinite(turn + shift).all() and shift[2, 0] > NEAR:
                    found.append((turn[:, 0], shift[:, 0], zoom, lens.K))
    if not found:
        return []
    turns, shifts, zooms, Ks = map(np.array, zip(*found, strict=True))
    rotations = Rotation.from_rotvec(turns)
    pixels = project(points, rigid(rotations.as_matrix(), shifts), Ks, camera.distortion)[0]
    scores, fitted = peaks.support(pixels).sum(axis=(1, 2)), []
    for _ in range(2):
        best = int(scores.argmax())
        start = np.r_[turns[best], shifts[best] * [1, 1, np.exp(-zooms[best])], zooms[best], 0, 0, 0]
        fitted.append(refitted(camera, start, points, peaks))
        scores[(rotations * rotations[best].inv()).magnitude() < _DISTINCT] = -1
    totals = np.array([support(each, points, peaks).sum() for each in fitted])
    first, second = (fitted[i] for i in np.argsort(-totals))
    return [first, second] if totals.min() > _RIVAL * totals.max() and _angle(first, second) > _DISTINCT else [first]


def refitted(camera: Camera, start: np.ndarray, points: np.ndarray, peaks: Peaks) -> Camera:
    """An unplaced camera, fitted from the values `start`."""

    def seen(values: np.ndarray) -> Projection:
        return camera.at(values).derivatives(points)[:2]

    belief = fit_to_peaks(seen, peaks, start, camera.belief, _PEAK_WORTH)
    # Once there are edges, what the keypoints say counts for little. What is known of lenses still holds.
    vaguer = _BESIDE_EDGES * belief.information + (1 - _BESIDE_EDGES) * camera.prior.information
    mean = np.linalg.solve(vaguer, _BESIDE_EDGES * belief.information @ belief.mean)
    return replace(camera, belief=belief, prior=Gaussian(mean, vaguer))


def _angle(first: Camera, second: Camera) -> float:
    turns = Rotation.from_rotvec([first.belief.mean[:3], second.belief.mean[:3]])
    return float((turns[0] * turns[1].inv()).magnitude())
