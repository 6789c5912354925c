"""What lets a lens be applied to vertices alone: short edges, and a bound on how far they bow."""

import cv2
import numpy as np
import pytest
import trimesh

from synthgen.geometry.camera import max_lens_curvature
from synthgen.geometry.triangles import subdivide


@pytest.mark.parametrize("cells", [(3, 3, 3), (17, 0.25, 5), (0.5, 0.5, 40)])
def test_subdivision_shortens_the_edges_and_keeps_the_surface_closed(cells):
    cone = trimesh.creation.cone(0.5, 1, sections=12)
    mesh = trimesh.Trimesh(*subdivide(cone.vertices, cone.faces, np.array(cells), max_faces=10**5))
    assert np.linalg.norm(np.diff(mesh.vertices[mesh.edges], axis=1) * cells, axis=2).max() <= 1
    assert mesh.is_volume
    assert (mesh.area, mesh.volume) == pytest.approx((cone.area, cone.volume))
    assert subdivide(cone.vertices, cone.faces, np.array(cells), max_faces=len(mesh.faces) - 1) is None


@pytest.mark.parametrize("coefficient", range(5))
def test_no_edge_bows_further_than_the_curvature_allows_and_some_nearly_do(coefficient):
    distortion = -0.2 * np.eye(5)[coefficient]
    rng = np.random.default_rng(0)
    starts = rng.uniform(-0.7, 0.7, (500, 2))
    ends = starts + rng.uniform(-0.02, 0.02, (500, 2))

    def distort(xy):
        points = np.column_stack([xy, np.ones(len(xy))])
        return cv2.projectPoints(points, np.zeros(3), np.zeros(3), np.eye(3), distortion)[0][:, 0]

    bow = np.linalg.norm(distort((starts + ends) / 2) - (distort(starts) + distort(ends)) / 2, axis=1)
    radius = np.linalg.norm([starts, ends], axis=2).max(axis=0)
    allowed = max_lens_curvature(distortion, radius) * ((ends - starts) ** 2).sum(axis=1) / 8
    assert 0.9 < (bow / allowed).max() <= 1 + 1e-6
