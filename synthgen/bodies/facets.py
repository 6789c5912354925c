"""Estimates how far a mesh's flat facets lie from the curved surface that they stand for."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from synthgen.bodies.mesh import WELD_STEPS_PER_METRE, Mesh, area_vectors, distinct_rows
from synthgen.geometry.transforms import dot, length, unit

_COPLANAR_ANGLE = np.radians(0.3)
# Facets that meet at up to this angle stand for a curve. So a prism of 13 sides is round, and one of 12 is not.
_MAX_BEND = np.radians(29)
# Exporters give small holes and fillets fewer sides. This is also the angle up to which the renderer shades smoothly.
_MAX_NARROW_BEND = np.radians(38)
_NARROW_HALF_WIDTH = 0.015  # Share of the mesh's size.
_SAGITTA_MARGIN = 1.5  # The estimate is exact for a sphere of equal triangles, and twice the truth for a cylinder.
_MAX_SAGITTA = 0.02  # Share of the mesh's size.
_MAX_FILLET_FACE_HEIGHT = 0.01  # The same.
_MAX_FILLET_SAGITTA = 0.004  # The same.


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
    first_at_position, position_of_vertex = distinct_rows(np.round(mesh.vertices * WELD_STEPS_PER_METRE))
    welded_faces = first_at_position[position_of_vertex][mesh.faces]
    faces, corners, is_wound_alike = _shared_edges(welded_faces)
    cosines = dot(normals[faces[0]], normals[faces[1]]) * np.where(is_wound_alike, 1, -1)
    angles = np.arccos(cosines.clip(-1, 1))

    count, facet_of_face = _components(faces[:, angles < _COPLANAR_ANGLE], len(areas))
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
    found = Facets(facet_areas[facet_of_face], sagittas[facet_of_face], bends[facet_of_face])

    heights = 2 * face_areas / length(triangles - np.roll(triangles, 1, axis=1)).max(axis=1)
    is_alone = np.bincount(facet_of_face)[facet_of_face] == 1
    _loosen_fillets(found, welded_faces, heights < _MAX_FILLET_FACE_HEIGHT * size, is_alone, size)
    return found


def _loosen_fillets(facets: Facets, faces: np.ndarray, is_small: np.ndarray, is_alone: np.ndarray, size: float) -> None:
    """Give a curved patch of small faces the largest sagitta in or beside it, and its lone triangles any normal.

    CAD programs often crumple a fillet: its vertices are exact, but its triangles cut across it, with normals that are
    far off. The walls of an engraving are small too, but each is a facet of several triangles.
    """
    at_vertices = np.zeros(faces.max() + 1)
    np.maximum.at(at_vertices, faces.ravel(), np.repeat(facets.sagitta, 3))
    nearby_sagittas = at_vertices[faces].max(axis=1)
    is_curved = is_small & (nearby_sagittas > 0) & (is_alone | (facets.bend > 0))
    first, second, third = faces[is_curved].T
    count, patch_of_vertex = _components(np.hstack([[first, second], [first, third]]), len(at_vertices))
    patches = patch_of_vertex[first]
    patch_sagittas = np.zeros(count)
    np.maximum.at(patch_sagittas, patches, nearby_sagittas[is_curved])
    borrowed = np.minimum(patch_sagittas[patches], _MAX_FILLET_SAGITTA * size)
    facets.sagitta[is_curved] = np.maximum(facets.sagitta[is_curved], borrowed)
    facets.bend[is_curved & is_alone] = np.pi / 2


def _components(pairs: np.ndarray, count: int) -> tuple[int, np.ndarray]:
    """Return the number of connected components of a graph with (2, e) edges, and that of each of its `count` nodes."""
    graph = sparse.coo_matrix((np.ones(pairs.shape[1], bool), tuple(pairs)), shape=(count, count))
    return connected_components(graph, directed=False)


def _shared_edges(faces: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the (2, e) faces and the (2, e) vertices of each shared edge, and whether its faces are wound alike."""
    starts = faces.ravel()
    ends = np.roll(faces, -1, axis=1).ravel()
    keys = np.minimum(starts, ends) * (faces.max() + 1) + np.maximum(starts, ends)
    order = np.argsort(keys, kind="stable")
    is_pair = (keys[order[:-1]] == keys[order[1:]]) & (starts != ends)[order[1:]]
    first = order[:-1][is_pair]
    second = order[1:][is_pair]
    return np.stack([first, second]) // 3, np.stack([starts[first], ends[first]]), starts[first] == ends[second]
