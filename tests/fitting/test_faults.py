"""Choosing among faults, on a linear model. The oracle is the density of the data under each set of faults."""

import numpy as np
import pytest
from scipy import stats

from synthgen.fitting.faults import Fault, Likelihood, fit_with_faults

USUAL_STDS = np.array([10, 0.01, 0.01, 0.01])  # The first parameter is free, and the others may be at fault.
FAULTS = [Fault(np.array([index]), np.array([1.0]), 0.05, kind=str(index)) for index in (1, 2, 3)]


def fit(design, data):
    """The data have unit noise."""
    return fit_with_faults(Likelihood(design.T @ design, design.T @ data), USUAL_STDS, FAULTS)


@pytest.mark.parametrize("seed", range(5))
def test_a_fault_that_shows_is_corrected_and_the_others_stay_at_zero(seed):
    rng = np.random.default_rng(seed)
    design = 10 * rng.normal(size=(30, 4))
    truth = np.array([3, 0, 0.8, 0])

    result = fit(design, design @ truth + rng.normal(size=30))

    assert result.present.tolist() == [False, True, False]
    assert result.estimate[[1, 3]].tolist() == [0, 0]
    assert (np.abs(result.estimate - truth) < 4 * np.sqrt(np.diag(result.errors.mean_squared_error))).all()


def test_the_alternatives_are_weighed_by_the_density_of_the_data():
    rng = np.random.default_rng(0)
    design = rng.normal(size=(8, 4))
    data = rng.normal(size=8)

    result = fit(design, data)

    expected = []
    for faulty in (None, 1, 2, 3):
        stds = np.where(np.arange(4) == faulty, 1.0, USUAL_STDS)
        density = stats.multivariate_normal(cov=np.eye(8) + design * stds**2 @ design.T).pdf(data)
        expected.append(density * (0.95 if faulty is None else 0.05))
    assert result.errors.weights == pytest.approx(np.array(expected) / sum(expected))


def test_a_fault_that_cannot_show_widens_the_deviation_of_what_it_would_move():
    design = np.array([[100.0, 100, 0, 0], [0, 0, 100, 0], [0, 0, 0, 100]])  # Only the sum of the first two is seen.

    result = fit(design, np.zeros(3))

    assert not result.present.any()
    assert np.sqrt(result.errors.mean_squared_error[0, 0]) == pytest.approx(np.sqrt(0.05), rel=0.05)
