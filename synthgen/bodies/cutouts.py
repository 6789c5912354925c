"""Cuts away the transparent parts of a mesh, so that its images and its labels both see through them."""

from dataclasses import replace

import numpy as np

from synthgen.bodies.mesh import Mesh, area_vectors
from synthgen.geometry.transforms import length

_MAX_ADDED_TRIANGLES = 30_000  # For one material. More follow the outline of a hole more closely.
_MIN_CUT_SHARE = 0.002  # Of the area. Less is only the transparent margin around the islands of a texture.
_MAX_SPLITS = 8  # Each halves a triangle's edges.
# The four triangles into which one is split, as weights of its corners.
_QUARTERS = (
    np.array(
        [
            [[2, 0, 0], [1, 1, 0], [1, 0, 1]],
            [[1, 1, 0], [0, 2, 0], [0, 1, 1]],
            [[1, 0, 1], [0, 1, 1], [0, 0, 2]],
            [[1, 1, 0], [0, 1, 1], [1, 0, 1]],
        ]
    )
    / 2
)
# The columns of a corner's values.
_POSITION, _COLOR, _UV, _ALPHA = slice(0, 3), slice(3, 6), slice(6, 8), 8


def cut_out(mesh: Mesh, vertex_alpha: np.ndarray, texture_alpha: np.ndarray | None, cutoff: float) -> Mesh:
    """Return the mesh without the parts where the product of the two alphas is below `cutoff`.

    `vertex_alpha` is (n,) from 0 to 1, and `texture_alpha` is (h, w) uint8. Triangles on an outline are subdivided.
    """
    texels = np.ones((1, 1)) if texture_alpha is None else texture_alpha[::-1] / 255  # Its rows now follow v.
    if vertex_alpha.min() * texels.min() >= cutoff:
        return mesh
    opaque_counts = _summed_area_table(texels * vertex_alpha.max() >= cutoff)
    corners = np.column_stack([mesh.vertices, mesh.colors, mesh.uv, vertex_alpha])[mesh.faces]
    kept = []
    added_count = 0
    for _ in range(_MAX_SPLITS):
        opaque_share = _opaque_share(corners[..., _UV], opaque_counts)
        is_corner_opaque = corners[..., _ALPHA] >= cutoff
        is_opaque = (opaque_share == 1) & is_corner_opaque.all(axis=1)
        is_clear = (opaque_share == 0) | ~is_corner_opaque.any(axis=1)
        kept.append(corners[is_opaque])
        corners = corners[~is_opaque & ~is_clear]
        added_count += 3 * len(corners)
        if added_count > _MAX_ADDED_TRIANGLES:
            break
        corners = np.einsum("qnc,tcx->tqnx", _QUARTERS, corners).reshape(-1, *corners.shape[1:])

    centres = corners.mean(axis=1)
    columns, rows = (np.floor(centres[:, _UV] * texels.shape[::-1]).astype(int) % texels.shape[::-1]).T
    kept.append(corners[centres[:, _ALPHA] * texels[rows, columns] >= cutoff])
    values = np.concatenate(kept).reshape(-1, corners.shape[2])
    remainder = replace(
        mesh,
        vertices=values[:, _POSITION],
        faces=np.arange(len(values), dtype=np.int32).reshape(-1, 3),
        colors=values[:, _COLOR].round().astype(np.uint8),
        uv=values[:, _UV],
    )
    return remainder if _area(remainder) < (1 - _MIN_CUT_SHARE) * _area(mesh) else mesh


def _area(mesh: Mesh) -> float:
    return length(area_vectors(mesh.triangles)).sum()


def _summed_area_table(is_opaque: np.ndarray) -> np.ndarray:
    """Return the number of opaque texels before each row and column, over two by two repeats of the picture."""
    return np.pad(np.tile(is_opaque, (2, 2)).cumsum(axis=0).cumsum(axis=1), ((1, 0), (1, 0)))


def _opaque_share(uv: np.ndarray, opaque_counts: np.ndarray) -> np.ndarray:
    """Return the share of opaque texels within the bounds of each of (m, 3, 2) triangles."""
    size = np.array(opaque_counts.shape[::-1]) // 2
    low = np.floor(uv.min(axis=1) * size).astype(int)
    extent = (np.ceil(uv.max(axis=1) * size).astype(int) - low).clip(1, size)
    left, bottom = (low % size).T
    right, top = (low % size + extent).T
    counts = (
        opaque_counts[top, right]
        - opaque_counts[top, left]
        - opaque_counts[bottom, right]
        + opaque_counts[bottom, left]
    )
    return counts / extent.prod(axis=1)
