"""A robust least-squares fit of any model to keypoints, under a Gaussian prior."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import optimize

from synthgen.fitting.peaks import Peaks

_CAUCHY_SCALE = 2.0  # Standard deviations of a peak. A residual beyond this counts less and less.
# The result is only the start of an alignment on edges, so the fit stops early.
_COST_TOLERANCE = 1e-3
_MAX_EVALUATIONS = 20

Projection = tuple[np.ndarray, np.ndarray]  # (K, 2) pixels, and their (K, 2, parameters) Jacobian


class Gaussian(NamedTuple):
    """A normal distribution over a model's parameters."""

    mean: np.ndarray
    information: np.ndarray  # the inverse of the covariance

    @property
    def covariance(self) -> np.ndarray:
        return np.linalg.inv(self.information)


def fit_to_peaks(
    project: Callable[[np.ndarray], Projection], peaks: Peaks, start: np.ndarray, prior: Gaussian, weight: float
) -> Gaussian:
    """Return the posterior of the parameters with which `project` puts each keypoint on one of its peaks.

    Each keypoint takes the peak that is the most likely at `start`. `prior` must be diagonal. A peak counts as
    `weight` of an independent measurement, since a network's errors are correlated.
    """
    start_pixels, _ = project(start)
    chosen = np.arange(len(peaks.pixels)), peaks.likelihoods(start_pixels).argmax(axis=1)
    observed = peaks.pixels[chosen]
    stds = peaks.stds[chosen][:, None]
    weights = weight * peaks.probabilities[chosen].repeat(2)
    prior_precision = np.sqrt(np.diag(prior.information))
    latest: dict[bytes, Projection] = {}

    def project_once(parameters: np.ndarray) -> Projection:
        """SciPy asks for the residuals and the Jacobian of the same parameters in two calls."""
        key = parameters.tobytes()
        if key not in latest:
            latest.clear()
            latest[key] = project(parameters)
        return latest[key]

    def residuals(parameters: np.ndarray) -> np.ndarray:
        pixels, _ = project_once(parameters)
        return np.concatenate([((pixels - observed) / stds).ravel(), prior_precision * (parameters - prior.mean)])

    def jacobian(parameters: np.ndarray) -> np.ndarray:
        _, pixel_jacobian = project_once(parameters)
        return np.vstack([(pixel_jacobian / stds[..., None]).reshape(-1, len(parameters)), np.diag(prior_precision)])

    def loss(squares: np.ndarray) -> np.ndarray:
        """Cauchy's loss for the peaks and plain squares for the prior, in rows of values and two derivatives."""
        # Leaving the second derivative at zero keeps the steps stable.
        rows = np.stack([squares, np.ones_like(squares), np.zeros_like(squares)])
        growth = 1 + squares[: len(weights)] / _CAUCHY_SCALE**2
        rows[0, : len(weights)] = weights * _CAUCHY_SCALE**2 * np.log(growth)
        rows[1, : len(weights)] = weights / growth + 1e-12
        return rows

    result = optimize.least_squares(
        residuals, start, jacobian, loss=loss, x_scale="jac", ftol=_COST_TOLERANCE, max_nfev=_MAX_EVALUATIONS
    )
    return Gaussian(result.x, result.jac.T @ result.jac)
