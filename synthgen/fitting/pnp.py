"""Perspective-n-point: a camera's pose, and perhaps its lens, from the heat-map peaks of known 3D keypoints."""

from dataclasses import replace

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from synthgen.fitting.camera_fit import FittedCamera
from synthgen.fitting.least_squares import Gaussian, Projection, fit_to_peaks
from synthgen.fitting.peaks import Peaks
from synthgen.geometry.camera import NEAR, project
from synthgen.geometry.transforms import rigid_transform

_FOCAL_LENGTHS = (0.8, 2.2)  # In shorter sides of the image. P3P needs a lens, so it tries a wide and a narrow one.
_TRIPLES_PER_LENS = 120  # Enough for several triples of right peaks when half of the peaks are wrong.
_DISTINCT_ANGLE = np.radians(25)  # Poses that differ by less than this refine to the same answer.
_RIVAL_SHARE = 0.7  # A second pose is kept if it has this share of the best one's likelihood.
PEAK_WEIGHT = 0.5  # Of an independent measurement, since a network's errors are correlated.
_PEAK_WEIGHT_BESIDE_EDGES = 0.15  # Edges are far more exact, so in a later fit to them the peaks keep only this share.


def estimate_camera_poses(camera: FittedCamera, points: np.ndarray, peaks: Peaks) -> list[FittedCamera]:
    """Fit a camera with an unknown pose to the peaks of (K, 3) keypoints, by RANSAC over P3P and a robust refinement.

    Returns the best fit, followed by a quite different one if that is nearly as good. It is empty if P3P finds none.
    """
    hypotheses = _p3p_hypotheses(camera, points, peaks)
    if not hypotheses:
        return []
    rotation_vectors, translations, log_zooms, Ks = map(np.array, zip(*hypotheses, strict=True))
    rotations = Rotation.from_rotvec(rotation_vectors)
    pixels, _ = project(points, rigid_transform(rotations.as_matrix(), translations), Ks, camera.distortion)
    scores = peaks.likelihoods(pixels).sum(axis=(1, 2))

    fits = []
    for _ in range(2):
        best = int(scores.argmax())
        start = camera.parameters_of(rotation_vectors[best], translations[best], log_zooms[best])
        fits.append(refine_camera(camera, start, points, peaks))
        scores[(rotations * rotations[best].inv()).magnitude() < _DISTINCT_ANGLE] = -1

    totals = np.array([keypoint_likelihoods(fit, points, peaks).sum() for fit in fits])
    first, second = (fits[index] for index in np.argsort(-totals))
    is_rival = totals.min() > _RIVAL_SHARE * totals.max() and first.angle_to(second) > _DISTINCT_ANGLE
    return [first, second] if is_rival else [first]


def refine_camera(camera: FittedCamera, start: np.ndarray, points: np.ndarray, peaks: Peaks) -> FittedCamera:
    """Fit a camera with an unknown pose to the peaks of (K, 3) keypoints, from the parameters `start`.

    The result's `prior` is meant for a fit to edges: it has all that was known of the lens, and a little of the peaks.
    """

    def project_keypoints(parameters: np.ndarray) -> Projection:
        pixels, jacobian, _ = camera.with_parameters(parameters).project_with_jacobians(points)
        return pixels, jacobian

    posterior = fit_to_peaks(project_keypoints, peaks, start, camera.posterior, PEAK_WEIGHT)
    from_peaks = _PEAK_WEIGHT_BESIDE_EDGES * posterior.information
    information = from_peaks + (1 - _PEAK_WEIGHT_BESIDE_EDGES) * camera.prior.information
    mean = np.linalg.solve(information, from_peaks @ posterior.mean)
    return replace(camera, posterior=posterior, prior=Gaussian(mean, information))


def keypoint_likelihoods(camera: FittedCamera, points: np.ndarray, peaks: Peaks) -> np.ndarray:
    """Return (K,): the probability that the peaks give to where the camera projects each of (K, 3) keypoints."""
    pixels, _ = camera.project(points)
    return peaks.likelihoods(pixels).sum(axis=-1) * camera.in_view(points)


def _p3p_hypotheses(
    camera: FittedCamera, points: np.ndarray, peaks: Peaks
) -> list[tuple[np.ndarray, np.ndarray, float, np.ndarray]]:
    """Return a rotation vector, a translation, a log zoom and a K for each solution of random triples of peaks."""
    rng = np.random.default_rng(0)
    weights = peaks.probabilities.ravel() + 1e-9
    peaks_per_keypoint = peaks.probabilities.shape[1]
    hypotheses = []
    for focal_length in _FOCAL_LENGTHS:
        log_zoom = np.log(focal_length * camera.size.min() / camera.initial_K[0, 0]) if camera.fits_lens else 0.0
        lens = camera.with_parameters(camera.parameters_of(np.zeros(3), np.zeros(3), log_zoom))
        for triple in rng.choice(len(weights), (_TRIPLES_PER_LENS, 3), p=weights / weights.sum()):
            object_points = points[triple // peaks_per_keypoint]
            image_points = peaks.pixels.reshape(-1, 2)[triple]
            _, rotations, translations = cv2.solveP3P(
                object_points, image_points, lens.K, lens.distortion, cv2.SOLVEPNP_AP3P
            )
            for rotation, translation in zip(rotations, translations, strict=True):
                if np.isfinite(rotation + translation).all() and translation[2, 0] > NEAR:
                    hypotheses.append((rotation[:, 0], translation[:, 0], log_zoom, lens.K))
    return hypotheses
