"""Estimates how far a mesh's flat facets lie from the curved surface that they stand for."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from synthgen.bodies.mesh import WELD_STEPS_PER_METRE, Mesh, area_vectors, distinct_rows
from synthgen.geometry.transforms import dot, length, unit

_COPLANAR_ANGLE = np.radians(0.3)
# Facets that meet at up to this angle stand for a curve. So a prism of 15 sides is round, and one of 12 is not.
_MAX_BEND = np.radians(24.5)
# Exporters give small holes and fillets fewer sides. This is also the angle up to which the renderer shades smoothly.
_MAX_NARROW_BEND = np.radians(38)
_NARROW_HALF_WIDTH = 0.015  # Share of the mesh's size.
_SAGITTA_MARGIN = 1.5  # The estimate is exact for a sphere of equal triangles, and twice the truth for a cylinder.
_MAX_SAGITTA = 0.02  # Share of the mesh's size.


class Facets(NamedTuple):
    """For each of a mesh's m faces, what holds for its facet: the flat patch of faces that it belongs to."""

    area: np.ndarray  # (m,)
    sagitta: np.ndarray  # (m,) the distance that the curved surface may lie from it. It is 0 for a true plane.
    bend: np.ndarray  # (m,) radians by which that surface's normal may differ from its own.


def measure_facets(mesh: Mesh, size: float) -> Facets:
    """Find the facets of a mesh that is `size` across. Splitting its triangles further does not change them."""
    triangles = mesh.triangles
    areas = area_vectors(triangles)
    normals = unit(areas)
    faces, corners, is_wound_alike = _shared_edges(mesh)
    cosines = dot(normals[faces[0]], normals[faces[1]]) * np.where(is_wound_alike, 1, -1)
    angles = np.arccos(cosines.clip(-1, 1))

    coplanar = faces[:, angles < _COPLANAR_ANGLE]
    graph = sparse.coo_matrix((np.ones(coplanar.shape[1], bool), tuple(coplanar)), shape=(len(areas), len(areas)))
    count, facet_of_face = sparse.csgraph.connected_components(graph, directed=False)
    face_areas = length(areas)
    facet_areas = np.bincount(facet_of_face, face_areas)
    moments = [np.bincount(facet_of_face, face_areas * column) for column in triangles.mean(axis=1).T]
    centroids = np.column_stack(moments) / facet_areas[:, None]

    is_bent = (angles >= _COPLANAR_ANGLE) & (angles < _MAX_NARROW_BEND)
    facets = facet_of_face[faces[:, is_bent]]
    starts, ends = mesh.vertices[corners[:, is_bent]]
    angles = angles[is_bent]
    sector_areas = (
        length(np.cross(centroids[facets] - starts, ends - starts)) / 2
    )  # From a facet's centroid to the edge.
    half_widths = 2 * sector_areas / length(ends - starts)
    angles = np.where((angles < _MAX_BEND) | (half_widths.max(axis=0) < _NARROW_HALF_WIDTH * size), angles, 0)

    # The narrower facet counts, so that a flat that is milled onto a shaft does not pass for a part of its curve.
    shares = np.minimum(sector_areas / facet_areas[facets], 1)
    sagittas = np.bincount(facets.ravel(), (shares * angles * half_widths.min(axis=0)).ravel(), count)
    # A facet that a hole cuts short has lost some of its edges, so each also takes its neighbours' value.
    curved = facets[:, angles > 0]
    np.maximum.at(sagittas, curved.ravel(), sagittas[curved[::-1].ravel()])
    sagittas = np.minimum(_SAGITTA_MARGIN * sagittas, _MAX_SAGITTA * size)
    bends = np.zeros(count)
    np.maximum.at(bends, facets.ravel(), np.tile(angles, 2))
    return Facets(facet_areas[facet_of_face], sagittas[facet_of_face], bends[facet_of_face])


def _shared_edges(mesh: Mesh) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the (2, e) faces and the (2, e) vertices of each shared edge, and whether its faces are wound alike."""
    first_at_position, position_of_vertex = distinct_rows(np.round(mesh.vertices * WELD_STEPS_PER_METRE))
    faces = first_at_position[position_of_vertex][mesh.faces]
    starts = faces.ravel()
    ends = np.roll(faces, -1, axis=1).ravel()
    keys = np.minimum(starts, ends) * len(mesh.vertices) + np.maximum(starts, ends)
    order = np.argsort(keys, kind="stable")
    is_pair = (keys[order[:-1]] == keys[order[1:]]) & (starts != ends)[order[1:]]
    first = order[:-1][is_pair]
    second = order[1:][is_pair]
    return np.stack([first, second]) // 3, np.stack([starts[first], ends[first]]), starts[first] == ends[second]
