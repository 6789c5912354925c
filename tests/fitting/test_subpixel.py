"""Sub-pixel peaks, against curves whose peaks are known."""

import numpy as np
import pytest

from synthgen.fitting.subpixel import subpixel_offset

TRUE_OFFSETS = np.linspace(-0.45, 0.45, 6).reshape(2, 3)


def test_a_parabola_is_exact_for_the_logarithm_of_a_gaussian():
    log_gaussians = 3 - (np.arange(-1, 2) - TRUE_OFFSETS[..., None]) ** 2 / (2 * 0.8**2)
    assert subpixel_offset(log_gaussians) == pytest.approx(TRUE_OFFSETS)


def test_a_parabola_has_the_vertex_of_numpys_polynomial_fit():
    samples = np.array([0.3, 1.0, 0.8])
    square, linear, _ = np.polyfit([-1, 0, 1], samples, 2)
    assert subpixel_offset(samples) == pytest.approx(-linear / (2 * square))


@pytest.mark.parametrize(("samples", "offset"), [([1, 1, 1], 0), ([0, 1, 1], 0.5), ([0, 1, 2], 0.5), ([5, 1, 0], -0.5)])
def test_a_parabola_without_a_peak_stays_within_half_a_sample(samples, offset):
    assert subpixel_offset(np.array(samples, float)) == offset


def test_a_centroid_is_the_mean_of_a_sampled_gaussian():
    weights = np.exp(-((np.arange(-5, 6) - TRUE_OFFSETS[..., None]) ** 2) / 2)
    weights /= weights.sum(axis=-1, keepdims=True)
    assert subpixel_offset(weights, "centroid") == pytest.approx(TRUE_OFFSETS, abs=1e-4)
