"""Peaks of heat maps that are drawn by formula."""

import numpy as np
import pytest

from synthgen.fitting.peaks import Peaks


def test_a_peak_is_placed_between_cells():
    rows, columns = np.indices((20, 30))
    gaussian = np.exp(-((columns - 17.3) ** 2 + (rows - 8.8) ** 2) / (2 * 0.8**2))

    peaks = Peaks.from_heatmaps(0.7 * gaussian[None] / gaussian.sum(), stride=4, count=2, radius=2)

    # The first cell covers pixels 0 to 3, so its centre is at 1.5.
    assert peaks.pixels[0, 0] == pytest.approx([17.3 * 4 + 1.5, 8.8 * 4 + 1.5], abs=0.1)
    assert peaks.probabilities[0] == pytest.approx([0.7, 0], abs=0.01)
