"""Searches widely for a camera whose keypoints gave only a rough pose, as they do for an arm that is close to it.

Keypoints fix a camera's directions far better than its position. So many positions are drawn around the rough ones,
each looking at the keypoints, and aligned to edges from coarse to fine. After each round only the best go on.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from synthgen.fitting import pnp
from synthgen.fitting.least_squares import Gaussian
from synthgen.geometry.transforms import length, rigid_transform, unit
from synthgen.methods.dense.edge_stages import EdgeStage
from synthgen.methods.dense.outline_fit import FINE_STAGES, OutlineFit, align_outline

# Each round is the number of poses that enter it, and its stages.
_ROUNDS = (
    (96, (EdgeStage(step=0.007, start_count=6),)),
    (32, (EdgeStage(step=0.006, start_count=6),)),
    (14, (EdgeStage(step=0.005, start_count=6), EdgeStage(step=0.004, start_count=6))),
    (6, (EdgeStage(step=0.004, start_count=8), EdgeStage(step=0.003, start_count=8))),
    (3, (EdgeStage(step=0.003, start_count=8), *FINE_STAGES)),
)
_POSITION_STD = 0.2  # Along each axis, as a share of the camera's distance from the keypoints.
_MIN_OUTLINE_POINTS = 50  # For each view. A score from fewer points is mostly luck.


def search_around(starts: Sequence[OutlineFit]) -> list[OutlineFit]:
    """Return the best fits to edges that are reached from the surroundings of some fits to keypoints."""
    rng = np.random.default_rng(0)
    first_count, _ = _ROUNDS[0]
    fits = [_scattered(starts[index % len(starts)], rng) for index in range(first_count)]
    for count, stages in _ROUNDS:
        fits = [align_outline(_with_centred_prior(fit), stages) for fit in fits[:count]]
        fits.sort(key=_supported_score, reverse=True)
    return fits


def _supported_score(fit: OutlineFit) -> float:
    """Return the edge score, lowered where little of the outline is in view."""
    scores = np.concatenate(fit.point_scores)
    return float(scores.sum() / (len(scores) + _MIN_OUTLINE_POINTS * len(fit.views)))


def _scattered(fit: OutlineFit, rng: np.random.Generator) -> OutlineFit:
    """Move the camera at random, and turn it so that the keypoints that fit their peaks stay where they are."""
    assert fit.peaks
    camera = fit.camera
    points = fit.keypoints.reshape(-1, 3)
    weights = pnp.keypoint_likelihoods(camera, points, fit.peaks) + 1e-9
    distance = np.average(length(points - camera.position), weights=weights)
    position = camera.position + rng.normal(0, _POSITION_STD * distance, 3)
    directions = unit(points - camera.position) @ camera.camera_from_support[:3, :3].T
    rotation = Rotation.align_vectors(directions, unit(points - position), weights)[0].as_matrix()
    return replace(fit, camera=camera.moved_to(rigid_transform(rotation, -rotation @ position)))


def _with_centred_prior(fit: OutlineFit) -> OutlineFit:
    """Move the keypoints' prior to the present pose, which it then holds loosely."""
    prior = Gaussian(fit.camera.posterior.mean, fit.camera.prior.information)
    return replace(fit, camera=replace(fit.camera, prior=prior))
