"""A preset's distributions as they are drawn, against SciPy's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from synthgen.sampling.draws import Draws
from synthgen.spec.values import Number


@pytest.mark.parametrize(
    ("given_as", "expected"),
    [
        ({"uniform": [2, 5]}, stats.uniform(2, 3)),
        ({"log_uniform": [0.1, 10]}, stats.loguniform(0.1, 10)),
        ({"normal": {"mean": 1, "std": 2, "min": 0, "max": 5}}, stats.truncnorm(-0.5, 2, 1, 2)),
    ],
)
def test_distributions_match_scipys(given_as, expected):
    values = Draws.of(0, np.arange(20_000)).number("x", Number(**given_as))
    assert stats.kstest(values, expected.cdf).pvalue > 1e-3


def test_a_weighted_choice_follows_its_weights():
    values = Draws.of(0, np.arange(20_000)).number("x", Number(choice=(1, 2, 3), weights=(3, 0, 1)))
    assert [np.mean(values == v) for v in (1, 2, 3)] == pytest.approx([0.75, 0, 0.25], abs=0.01)


@pytest.mark.slow
@given(st.integers(0, 2**70), st.integers(0, 10**9))
def test_draws_are_uncorrelated_across_names_seeds_and_neighbours(seed, first):
    indices = np.arange(first, first + 2000)
    draws = Draws.of(seed, indices)
    others = [draws.uniform("b"), Draws.of(seed + 1, indices).uniform("a"), Draws.of(seed, indices + 1).uniform("a")]
    assert np.abs(np.corrcoef([draws.uniform("a"), *others])[0, 1:]).max() < 0.11
