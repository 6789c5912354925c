"""Aligning a model's lines to the edge of a drawn disc."""

import numpy as np
import pytest

from synthgen.fitting.crops import ImagePyramid
from synthgen.fitting.edges import EdgeCandidates, align_to_edges
from synthgen.fitting.least_squares import Gaussian

CENTRE = np.array([151.3, 148.6])
RADIUS = 90
POINTS = 200


def noisy_disc():
    y, x = np.indices((300, 300))
    brightness = 120 + 30 * np.tanh(RADIUS - np.hypot(x - CENTRE[0], y - CENTRE[1]))
    noise = np.random.default_rng(3).normal(0, 6, (300, 300, 3))
    return (brightness[..., None] + noise).astype(np.uint8)


@pytest.mark.parametrize("step_px", [0.7, 2.5])
def test_a_line_snaps_to_a_noisy_edge_within_a_fraction_of_a_pixel(step_px):
    angles = np.linspace(0, 2 * np.pi, POINTS, endpoint=False)
    normals = np.column_stack([np.cos(angles), np.sin(angles)])
    tangents = np.column_stack([np.sin(angles), -np.cos(angles)])
    start = CENTRE + step_px * np.array([4, -3])
    jacobian = np.tile(np.eye(2), (POINTS, 1, 1))  # The parameters are the circle's centre.

    edges = EdgeCandidates.search(ImagePyramid(noisy_disc()), start + RADIUS * normals, tangents, jacobian, step_px)
    posterior = align_to_edges(edges, start, Gaussian(start, np.eye(2) / 100), point_weight=1.0)

    assert posterior.mean == pytest.approx(CENTRE, abs=0.15)
    assert edges.edge_scores(posterior.mean - start).mean() > 2 * edges.edge_scores(np.zeros(2)).mean()
