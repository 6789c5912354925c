"""What is believed about some numbers, and a robust fit of them to pixels."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import optimize

from synthgen.fitting.peaks import Peaks

_CAUCHY = 2.0  # spreads, beyond which a peak pulls less and less

Projection = tuple[np.ndarray, np.ndarray]  # (n, 2) pixels, and their (n, 2, p) derivatives


class Gaussian(NamedTuple):
    mean: np.ndarray
    information: np.ndarray  # the inverse of the covariance

    @property
    def covariance(self) -> np.ndarray:
        return np.linalg.inv(self.information)


def fit_to_peaks(
    project: Callable[[np.ndarray], Projection], peaks: Peaks, start: np.ndarray, prior: Gaussian, worth: float
) -> Gaussian:
    """The values that put each keypoint on the best of its peaks.

    `prior` must be diagonal. A peak counts as `worth` of a measurement, since a network's errors go together.
    """
    each, stiffness = np.arange(len(peaks.pixels)), np.sqrt(np.diag(prior.information))
    chosen = each, peaks.support(project(start)[0]).argmax(axis=1)
    goal, spread, weight = peaks.pixels[chosen], peaks.spreads[chosen][:, None], worth * peaks.chances[chosen].repeat(2)
    latest: dict[bytes, Projection] = {}

    def projected(values: np.ndarray) -> Projection:
        if (key := values.tobytes()) not in latest:
            latest.clear()
            latest[key] = project(values)
        return latest[key]

    def residuals(values: np.ndarray) -> np.ndarray:
        return np.r_[((projected(values)[0] - goal) / spread).ravel(), stiffness * (values - prior.mean)]

    def jacobian(values: np.ndarray) -> np.ndarray:
        return np.vstack([(projected(values)[1] / spread[..., None]).reshape(-1, len(values)), np.diag(stiffness)])

    def loss(squares: np.ndarray) -> np.ndarray:
        """Cauchy's for the peaks, and plain squares for the prior. No second derivative keeps the steps stable."""
        rho, grown = np.stack([squares, np.ones_like(squares), 0 * squares]), 1 + squares[: len(weight)] / _CAUCHY**2
        rho[:2, : len(weight)] = weight * _CAUCHY**2 * np.log(grown), weight / grown + 1e-12
        return rho

    found = optimize.least_squares(residuals, start, jacobian, loss=loss, x_scale="jac", ftol=1e-3, max_nfev=20)
    return Gaussian(found.x, found.jac.T @ found.jac)
