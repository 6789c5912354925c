"""Tests whether rigid motions put a mesh onto itself, in shape and in colour.

Points of the surface are moved, and rays along their normals look for the surface again. It must be there, facing the
same way and in the same colour. A face's direction counts however small it is, so a shallow engraving is noticed.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from synthgen.bodies.facets import measure_facets
from synthgen.bodies.mesh import Mesh, area_vectors, concatenate_meshes
from synthgen.bodies.texels import texels_at
from synthgen.geometry.transforms import dot, length, rigid_transform, unit

# These lengths are shares of the mesh's size. To a tolerance comes whatever the tessellation explains.
_DISTANCE_TOLERANCE = 5e-4
_MIN_SIDEWAYS_TOLERANCE = 2e-3  # Along the surface, which gives the border between two colours a texel or two.
_MIN_FACE_HEIGHT = 2e-4  # A thinner sliver has no reliable normal.
_RAY_OFFSET = 2e-5
_CAPTURE_DISTANCE = 0.02  # A motion that is off by less can be refined.
_FULL_COST_DISTANCE = 0.005  # An axis that has not been refined yet is off by well under this.
_FULL_COST_ANGLE = np.radians(8)
_ANGLE_TOLERANCE = np.radians(3)
_CAPTURE_ANGLE = np.radians(25)
_COLOR_TOLERANCE = 12  # Of 255, in any channel. It is above the noise of JPEG.

_SPREAD_POINTS = 1500  # Spread by area. Each face has a point of its own too, so that no small feature is passed over.
_TEXTURE_POINTS = 20_000  # A mark on a ten-thousandth of the surface gets two.
_PROBE_POINTS = 200  # These come first. They refine a motion, and reject most of the wrong ones.
_MAX_WITNESSES = 24
_SIDEWAYS_RAYS = (6, 64)  # In two rounds, for a point that has landed just beside an edge.
_RETRY_POINTS = 48  # At once. The first that still find nothing end the test.
_ESCAPE_RAYS = 64
_REFINE_STEPS = 3
_MIN_CAPTURED_SHARE = 0.6
_DAMPING = 1e-4  # It holds still what the surface leaves free, such as a cylinder's spin.
_GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))


class _Hits(NamedTuple):
    """Where the surface is, seen from n moved points."""

    offsets: np.ndarray  # (n,) along the moved normal. Infinite if there is none, or if it faces another way.
    tilts: np.ndarray  # (n,) radians between the two normals, less what the tessellation explains
    tolerances: np.ndarray  # (n,) of the offsets.
    has_shape: np.ndarray  # (n,) whether it lies within all tolerances
    has_color: np.ndarray  # (n,)


class SurfaceMatcher:
    """Compares meshes, which lie around the origin and are `size` across, with themselves after a motion.

    Attributes:
        points: (n, 3) the points of the surface that are tested. A witness is the index of one that found no match.
        probes: The indices of a few of them, which are spread evenly.
    """

    def __init__(self, meshes: Sequence[Mesh], size: float) -> None:
        self._meshes = meshes
        self._mesh = concatenate_meshes(meshes)
        self._size = size
        self._face_starts = np.cumsum([0] + [len(mesh.faces) for mesh in meshes])
        is_textured = any(mesh.image is not None or mesh.surface.map is not None for mesh in meshes)
        is_plain = len(meshes) == 1 and not is_textured and (self._mesh.colors == self._mesh.colors[0]).all()
        self.facets = measure_facets(self._mesh, size)
        self._sideways = _MIN_SIDEWAYS_TOLERANCE * size + self.facets.sagitta.max()

        triangles = self._mesh.triangles
        areas = area_vectors(triangles)
        self.face_normals = unit(areas)
        probes, probe_faces = self._mesh.sample(_PROBE_POINTS)
        spread, spread_faces = self._mesh.sample(_TEXTURE_POINTS if is_textured else _SPREAD_POINTS)
        points = np.concatenate([probes, spread, triangles.mean(axis=1)])
        faces = np.concatenate([probe_faces, spread_faces, np.arange(len(triangles))])
        heights = 2 * length(areas) / length(triangles - np.roll(triangles, 1, axis=1)).max(axis=1)
        is_reliable = heights[faces] >= min(_MIN_FACE_HEIGHT * size, np.median(heights[probe_faces]))
        self.points = points[is_reliable]
        self._faces = faces[is_reliable]
        self.probes = np.arange(is_reliable[:_PROBE_POINTS].sum())
        self._colors = None if is_plain else self._colors_at(self.points, self._faces)

    def witnesses(self, motions: np.ndarray, suspects: np.ndarray) -> np.ndarray:
        """Return some points that find no match, or none if all do.

        The `suspects` are tried first, with each of the (k, 4, 4) motions. Then all points take the motions in turn.
        """
        everything = np.arange(len(self.points))
        for indices in (np.repeat(suspects, len(motions)), self.probes, everything[len(self.probes) :]):
            own_motions = motions if len(motions) == 1 else motions[np.arange(len(indices)) % len(motions)]
            points, normals = self._move(indices, own_motions)
            hits = self._find_surface(indices, points, normals)
            unmatched = np.flatnonzero(~(hits.has_shape & hits.has_color))
            round_count = math.ceil(len(unmatched) / _RETRY_POINTS)
            for start in range(round_count):
                rows = unmatched[start::round_count]
                failed = np.unique(self._retry_sideways(indices[rows], points[rows], normals[rows]))
                if len(failed):
                    return failed[:: math.ceil(len(failed) / _MAX_WITNESSES)]
        return np.zeros(0, int)

    def costs(self, motions: np.ndarray, indices: np.ndarray) -> np.ndarray:
        """Return (k,): roughly how badly each of (k, 4, 4) motions matches these points, from 0 to 1."""
        repeated = np.tile(indices, len(motions))
        hits = self._find_surface(repeated, *self._move(repeated, np.repeat(motions, len(indices), axis=0)))
        distances = np.abs(hits.offsets) / (hits.tolerances + _FULL_COST_DISTANCE * self._size)
        costs = np.maximum(distances, hits.tilts / _FULL_COST_ANGLE).clip(0, 1)
        return np.where(hits.has_color, costs, 1).reshape(len(motions), -1).mean(axis=1)

    def refine(self, motion: np.ndarray, witnesses: np.ndarray) -> np.ndarray | None:
        """Return a nearby (4, 4) motion that matches the probes and the witnesses best, or None if it is far off.

        The centroid and the axes of inertia depend a little on the tessellation, and so do motions made from them.
        """
        indices = np.concatenate([self.probes, witnesses])
        for _ in range(_REFINE_STEPS):
            points, normals = self._move(indices, motion[None])
            hits = self._find_surface(indices, points, normals)
            is_captured = np.abs(hits.offsets) < _CAPTURE_DISTANCE * self._size
            if is_captured.mean() < _MIN_CAPTURED_SHARE:
                return None
            offsets = hits.offsets[is_captured]
            tolerances = hits.tolerances[is_captured]
            if (np.abs(offsets) < tolerances / 10).all():
                break
            weights = 1 / np.hypot(tolerances, offsets)
            jacobian = np.hstack([np.cross(points, normals) / self._size, normals])[is_captured] * weights[:, None]
            hessian = jacobian.T @ jacobian
            hessian += _DAMPING * np.trace(hessian) * np.eye(6)
            step = np.linalg.solve(hessian, jacobian.T @ (weights * offsets))
            motion = rigid_transform(Rotation.from_rotvec(step[:3] / self._size).as_matrix(), step[3:]) @ motion
        return motion

    def _move(self, indices: np.ndarray, motions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return n points and their normals after (n, 4, 4) motions, or all after the same (1, 4, 4)."""
        rotations = motions[:, :3, :3]
        points = np.einsum("...ij,...j->...i", rotations, self.points[indices]) + motions[:, :3, 3]
        return points, np.einsum("...ij,...j->...i", rotations, self.face_normals[self._faces[indices]])

    def _find_surface(self, indices: np.ndarray, points: np.ndarray, normals: np.ndarray) -> _Hits:
        """Look for the surface below each moved point, and above those that find no match there."""
        hits = self._cast(indices, points, normals, side=-1)
        rows = np.flatnonzero(~(hits.has_shape & hits.has_color))
        above = self._cast(indices[rows], points[rows], normals[rows], side=1)
        is_better = (above.has_shape & above.has_color) | (np.abs(above.offsets) < np.abs(hits.offsets[rows]))
        for values, better_values in zip(hits, above, strict=True):
            values[rows[is_better]] = better_values[is_better]
        return hits

    def _cast(self, indices: np.ndarray, points: np.ndarray, normals: np.ndarray, side: int) -> _Hits:
        start = _RAY_OFFSET * self._size
        distances, faces = self._mesh.cast(points - side * start * normals, side * normals)
        own_faces = self._faces[indices]
        # The files' windings cannot be trusted, so a normal's sign does not count.
        angles = np.arccos(np.minimum(np.abs(dot(normals, self.face_normals[faces])), 1))
        bends = self.facets.bend[own_faces] + self.facets.bend[faces]
        tilts = angles - bends
        offsets = np.where(tilts < _CAPTURE_ANGLE, side * (distances - start), np.inf)
        sagittas = np.maximum(self.facets.sagitta[own_faces], self.facets.sagitta[faces])
        tolerances = _DISTANCE_TOLERANCE * self._size + sagittas
        has_shape = (np.abs(offsets) < tolerances) & (tilts < _ANGLE_TOLERANCE)
        has_color = np.ones(len(points), bool)
        if self._colors is not None:
            rows = np.flatnonzero(np.abs(offsets) < _CAPTURE_DISTANCE * self._size + tolerances)
            colors = self._colors_at(points[rows] + offsets[rows, None] * normals[rows], faces[rows])
            has_color[rows] = np.abs(colors - self._colors[indices[rows]]).max(axis=1) <= _COLOR_TOLERANCE
        return _Hits(offsets, tilts, tolerances, has_shape, has_color)

    def _retry_sideways(self, indices: np.ndarray, points: np.ndarray, normals: np.ndarray) -> np.ndarray:
        """Return those of the points that find no match anywhere in a small disc around their moved places."""
        across = unit(np.cross(normals, np.eye(3)[np.abs(normals).argmin(axis=1)]))
        tangents = np.stack([across, np.cross(normals, across)], axis=1)
        rows = np.arange(len(indices))
        for count in _SIDEWAYS_RAYS:
            shifted = points[rows, None] + self._sideways * _sunflower(count) @ tangents[rows]
            repeated = np.repeat(rows, count)
            hits = self._find_surface(indices[repeated], shifted.reshape(-1, 3), normals[repeated])
            is_unmatched = ~(hits.has_shape & hits.has_color).reshape(-1, count).any(axis=1)
            has_shape = hits.has_shape.reshape(-1, count).any(axis=1)[is_unmatched]
            rows = rows[is_unmatched]
        # Where two solids of different colours touch, a ray meets either. Nobody sees the colour there.
        is_excused = has_shape.copy()
        is_excused[has_shape] = self._is_hidden(indices[rows[has_shape]])
        return indices[rows[~is_excused]]

    def _is_hidden(self, indices: np.ndarray) -> np.ndarray:
        directions = unit(np.random.default_rng(0).normal(size=(_ESCAPE_RAYS, 3)))
        origins = self.points[indices, None] + _DISTANCE_TOLERANCE * self._size * directions
        is_blocked = self._mesh.blocks(origins.reshape(-1, 3), np.tile(directions, (len(indices), 1)))
        return is_blocked.reshape(-1, _ESCAPE_RAYS).all(axis=1)

    def _colors_at(self, points: np.ndarray, faces: np.ndarray) -> np.ndarray:
        """Return (n, 10) at points on these faces: the colour, the finish, and the texel of the surface map."""
        corners = self._mesh.faces[faces]
        spokes = self._mesh.vertices[corners] - points[:, None]
        opposite_areas = length(np.cross(np.roll(spokes, 1, axis=1), np.roll(spokes, 2, axis=1)))
        weights = opposite_areas / opposite_areas.sum(axis=1, keepdims=True)
        colors = np.zeros((len(points), 10))
        colors[:, :3] = np.einsum("nc,ncx->nx", weights, self._mesh.colors[corners])
        owners = np.searchsorted(self._face_starts, faces, side="right") - 1
        for owner, mesh in enumerate(self._meshes):
            rows = np.flatnonzero(owners == owner)
            surface = mesh.surface
            colors[rows, 3:6] = 255 * np.array([surface.metallic or 0, surface.roughness or 0, surface.is_glass])
            uv = np.einsum("nc,ncx->nx", weights[rows], self._mesh.uv[corners[rows]])
            if mesh.image is not None:
                colors[rows, :3] *= texels_at(mesh.image, uv) / 255
            if surface.map is not None:
                colors[rows, 6:] = texels_at(surface.map, uv)
        return colors


def _sunflower(count: int) -> np.ndarray:
    """Return (count, 2) points that fill the unit disc evenly."""
    steps = np.arange(1, count + 1)
    angles = steps * _GOLDEN_ANGLE
    return np.sqrt(steps / count)[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
