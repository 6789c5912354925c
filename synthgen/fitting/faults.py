"""Decides which of a few possible faults a fit has, and keeps the others as weighted alternatives.

A fault, such as a joint's zero that is off, frees parameters that are otherwise nearly zero: a spike-and-slab prior.
Freeing them all would blur every sound fit, and freeing none would hide every fault. The likelihood is Gaussian, so
the evidence for any set of faults has a closed form.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy import linalg, special

_MIN_WEIGHT = 1e-3  # A less probable alternative is dropped.
_MIN_ODDS = 2.0  # A fault counts as present at these odds. Below them it only widens the deviations.


class Likelihood(NamedTuple):
    """A Gaussian likelihood of parameters x, in the information form: exp(x @ gradient - x @ information @ x / 2)."""

    information: np.ndarray  # (n, n), which may be singular
    gradient: np.ndarray  # (n,)


class Fault(NamedTuple):
    """Some parameters that may be far from zero together."""

    indices: np.ndarray
    stds: np.ndarray  # of those parameters, if the fault is present
    probability: float  # before any data
    kind: str = ""  # Each fault that is present makes the others of its kind likelier.
    is_corrected: bool = True  # If not, the estimate ignores it, and all that it would change counts as error.


class ErrorMixture(NamedTuple):
    """The error of an estimate of n parameters, as a mixture of M Gaussians. The first has the chosen faults."""

    weights: np.ndarray  # (M,)
    shifts: np.ndarray  # (M, n): each component's mean, less the estimate
    covariances: np.ndarray  # (M, n, n)

    @property
    def squared_errors(self) -> np.ndarray:
        """(M, n, n): the expected outer product of the estimate's errors, under each component."""
        return self.covariances + self.shifts[:, :, None] * self.shifts[:, None, :]

    @property
    def mean_squared_error(self) -> np.ndarray:
        """(n, n): the same, over the whole mixture."""
        return np.tensordot(self.weights, self.squared_errors, 1)

    def marginal(self, indices: np.ndarray) -> Self:
        """Return the mixture of some of the parameters."""
        return type(self)(self.weights, self.shifts[:, indices], self.covariances[:, indices][:, :, indices])


class FaultFit(NamedTuple):
    """An estimate under the most probable set of faults."""

    estimate: np.ndarray  # (n,)
    present: np.ndarray  # (faults,) whether each is in that set
    errors: ErrorMixture


def fit_with_faults(likelihood: Likelihood, usual_stds: np.ndarray, faults: Sequence[Fault]) -> FaultFit:
    """Choose the faults by a greedy search, and estimate the parameters.

    Every parameter has a prior around zero, with its (n,) usual standard deviation. The parameters of an absent fault
    are exactly zero in the estimate, and their usual deviations count towards its errors.
    """
    present = np.zeros(len(faults), bool)
    current = _posterior(likelihood, usual_stds, faults, present)
    while True:
        neighbours = [present ^ is_changed for is_changed in np.eye(len(faults), dtype=bool)]
        posteriors = [_posterior(likelihood, usual_stds, faults, neighbour) for neighbour in neighbours]
        log_odds = np.array([posterior.log_probability - current.log_probability for posterior in posteriors])
        # Every fault has the same price, so each step raises one total, and the search must end.
        gains = log_odds + np.where(present, 1, -1) * np.log(_MIN_ODDS)
        if not len(gains) or gains.max() <= 0:
            break
        present = neighbours[gains.argmax()]
        current = posteriors[gains.argmax()]

    stds = _prior_stds(usual_stds, faults, present)
    for fault, is_present in zip(faults, present, strict=True):
        if not (is_present and fault.is_corrected):
            stds[fault.indices] = 0
    estimate, _, _ = _solve(likelihood, stds)

    weights = special.softmax([0, *log_odds])
    is_kept = weights >= _MIN_WEIGHT
    kept = [posterior for posterior, keep in zip([current, *posteriors], is_kept, strict=True) if keep]
    errors = ErrorMixture(
        weights=weights[is_kept] / weights[is_kept].sum(),
        shifts=np.array([posterior.mean - estimate for posterior in kept]),
        covariances=np.array([posterior.covariance for posterior in kept]),
    )
    return FaultFit(estimate, present, errors)


class _Posterior(NamedTuple):
    mean: np.ndarray
    covariance: np.ndarray
    log_probability: float  # of its set of faults, up to a constant


def _posterior(
    likelihood: Likelihood, usual_stds: np.ndarray, faults: Sequence[Fault], present: np.ndarray
) -> _Posterior:
    mean, covariance, log_evidence = _solve(likelihood, _prior_stds(usual_stds, faults, present))
    return _Posterior(mean, covariance, log_evidence + _log_prior(faults, present))


def _prior_stds(usual_stds: np.ndarray, faults: Sequence[Fault], present: np.ndarray) -> np.ndarray:
    stds = usual_stds.copy()
    for index in np.flatnonzero(present):
        stds[faults[index].indices] = faults[index].stds
    return stds


def _log_prior(faults: Sequence[Fault], present: np.ndarray) -> float:
    """The second fault of a kind has three times the odds of the first, the third five times, and so on."""
    log_prior = 0.0
    kinds: list[str] = []
    for index in np.flatnonzero(present):
        fault = faults[index]
        log_prior += special.logit(fault.probability) + np.log(1 + 2 * kinds.count(fault.kind))
        kinds.append(fault.kind)
    return log_prior


def _solve(likelihood: Likelihood, stds: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the posterior's mean and covariance, and the log evidence, for independent priors around zero."""
    # In units of the prior's deviations the system is well conditioned, and a deviation may be zero.
    scaled = np.eye(len(stds)) + stds[:, None] * likelihood.information * stds
    factor = linalg.cho_factor(scaled)
    covariance = stds[:, None] * linalg.cho_solve(factor, np.diag(stds))
    mean = covariance @ likelihood.gradient
    log_evidence = likelihood.gradient @ mean / 2 - np.log(np.diag(factor[0])).sum()
    return mean, covariance, float(log_evidence)
