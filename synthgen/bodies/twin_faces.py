"""Faces that a file has twice, back to back, with a material for each side. SketchUp exports every face so."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from synthgen.bodies.cache import cached_arrays
from synthgen.bodies.mesh import WELD_STEPS_PER_METRE, Mesh, area_vectors, concatenate_meshes, distinct_rows
from synthgen.geometry.transforms import dot, length, unit

# These are shares of the shape's diagonal.
_MAX_GAP = 2e-5  # Between two faces that coincide.
_PARTING = 4e-4  # Each side of a sheet moves out by this much, so that a depth buffer tells the two apart.

_MAX_COSINE = -0.99  # Between the normals of twins, which differ a little where a bent quad is split both ways.
_SKEW_DIRECTION = np.array([0.43, 0.59, 0.68])  # Hardly any face is parallel to it.


def separate_twin_faces(pieces: Sequence[Mesh]) -> list[Mesh]:
    """Return a shape's welded pieces such that of two twin faces, the one that faces the viewer is seen.

    A twin that faces the inside is dropped, and twins that can both be seen are moved apart.
    """
    whole = concatenate_meshes(pieces)
    if len(pieces) == 1 and whole.image is None and not np.ptp(whole.colors, axis=0).any():
        return list(pieces)
    twins = cached_arrays("twins", " ".join(piece.digest for piece in pieces), lambda: _classify(whole))
    ends = np.cumsum([len(piece.faces) for piece in pieces])[:-1]
    inner_by_piece = np.split(twins["inner"], ends)
    sheet_by_piece = np.split(twins["sheet"], ends)
    separated = []
    for piece, is_inner, is_sheet in zip(pieces, inner_by_piece, sheet_by_piece, strict=True):
        if is_sheet.any():
            piece = _moved_outward(piece, is_sheet, _PARTING * whole.diagonal)
        if not is_inner.any():
            separated.append(piece)
        elif not is_inner.all():
            separated.append(replace(piece, faces=piece.faces[~is_inner]).welded())
    return separated


def _classify(mesh: Mesh) -> dict[str, np.ndarray]:
    """Return (m,) masks of the faces whose twin can be seen: `sheet` if they can be too, and else `inner`."""
    from synthgen.bodies.surface import visible_sides

    twins = _find_twins(mesh)
    has_twin = twins >= 0
    is_visible = visible_sides(mesh)[0] if has_twin.any() else has_twin
    has_visible_twin = has_twin & is_visible[twins]
    return {"inner": has_visible_twin & ~is_visible, "sheet": has_visible_twin & is_visible}


def _find_twins(mesh: Mesh) -> np.ndarray:
    """Return (m,): for each face, one that lies back to back with it between the same vertices, or else -1."""
    triangles = mesh.triangles
    normals = unit(area_vectors(triangles))
    _, position_ids = distinct_rows(np.round(mesh.vertices * WELD_STEPS_PER_METRE))
    corners = position_ids[mesh.faces]
    twins = np.full(len(triangles), -1)
    # A ray reports only one of two coincident faces. Twins always fall into different halves, so each half is
    # probed from the other. Comparing indices would not do: the two sides of a polygon may be split differently.
    faces_forward = normals @ _SKEW_DIRECTION > 0
    for is_probing in (faces_forward, ~faces_forward):
        targets = np.flatnonzero(~is_probing)
        probes = np.flatnonzero(is_probing & np.isin(corners, corners[targets]).all(axis=1))
        if not len(probes):
            continue
        offsets = _MAX_GAP * mesh.diagonal * normals[probes]
        other_half = Mesh.plain(mesh.vertices, mesh.faces[targets])
        distances, hits = other_half.cast(triangles[probes].mean(axis=1) + offsets, -offsets)
        is_twin = (distances < 2) & (dot(normals[probes], normals[targets[hits]]) < _MAX_COSINE)
        twins[probes[is_twin]] = targets[hits[is_twin]]
    return twins


def _moved_outward(mesh: Mesh, is_chosen: np.ndarray, distance: float) -> Mesh:
    """Move each vertex along the mean normal of its chosen faces. One that both sides of a sheet share stays."""
    faces = mesh.faces[is_chosen]
    areas = area_vectors(mesh.vertices[faces])
    normal_sums = np.zeros_like(mesh.vertices)
    np.add.at(normal_sums, faces, areas[:, None])
    area_sums = np.bincount(faces.ravel(), np.repeat(length(areas), 3), len(mesh.vertices))
    return replace(mesh, vertices=mesh.vertices + distance * normal_sums / np.maximum(area_sums, 1e-30)[:, None])
