"""Panels are large, flat quadrilaterals: a table's top, a wall, the side of a bin or of a cabinet.

They fill most of an image, and only their edges need more than one sample a pixel. So a panel is drawn in three pieces:

- Its rim, a strip along each edge, is shaded among the supersampled parts.
- Its opening, which is the rest, only writes depth there. That hides what lies behind, and leaves the samples clear.
- Its interior is shaded once a pixel, and shows wherever samples are clear.
"""

from dataclasses import dataclass

import numpy as np

from synthgen.bodies.levels import Level
from synthgen.bodies.mesh import area_vectors
from synthgen.geometry.transforms import dot, length, unit

# A sample lies 0.36 px from its pixel's centre. So all samples of a pixel of the interior are on the panel, and every
# sample of the opening is in such a pixel. The rim overlaps the opening, so that no crack is left between them.
INTERIOR_INSET_PX = 0.38
OPENING_INSET_PX = 0.76
RIM_WIDTH_PX = 0.85
CORNER_ATTRIBUTES = [f"VEC3 corner_{index}" for index in range(4)]

# A smaller panel is quicker to draw in one piece.
MIN_WIDTH_PX = 30
MIN_AREA_PX = 9000
_MIN_AREA_SHARE = 1e-3  # Of the square of the mesh's diagonal, for each of a panel's triangles.
_MAX_CANDIDATES = 400  # The largest triangles, among which pairs are sought.
_MIN_FLAT_COSINE = 1 - 1e-5  # Between the normals of a panel's faces and vertices.
_MIN_CORNER_SINE = 0.1  # Of the turn at each corner. A quadrilateral that is barely convex could be clipped wrongly.


@dataclass(frozen=True)
class Panels:
    """The k quadrilaterals of a level of detail that may be drawn as panels."""

    faces: np.ndarray  # (k, 2) indices into the level's faces
    corners: np.ndarray  # (k, 4) indices into its vertices, in the faces' winding
    squared_spans: np.ndarray  # (k, 2, 3) the squared components of the lines that join the middles of opposite edges

    def select(self, scale: np.ndarray, pixel_size: float) -> tuple[int, ...]:
        """Return the indices of those that are large enough, at this (3,) scale and these metres to a pixel."""
        spans = np.sqrt(self.squared_spans @ np.square(scale / pixel_size)).tolist()
        return tuple(index for index, (a, b) in enumerate(spans) if min(a, b) > MIN_WIDTH_PX and a * b > MIN_AREA_PX)


def find_panels(level: Level) -> Panels:
    """Return the pairs of a level's large triangles that make flat, convex quadrilaterals."""
    areas = area_vectors(level.vertices[level.faces].astype(float))
    sizes = length(areas)
    min_size = _MIN_AREA_SHARE * np.square(np.ptp(level.vertices, axis=0)).sum()
    large = np.flatnonzero(sizes > min_size)
    large = large[np.argsort(-sizes[large], kind="stable")[:_MAX_CANDIDATES]]
    normals = unit(areas[large])
    is_flat = (dot(level.normals[level.faces[large]], normals[:, None]) > _MIN_FLAT_COSINE).all(axis=1)

    # A quadrilateral's diagonal is most often the longest edge of both its triangles, so long edges are tried first.
    beside_edge = {}
    for face in large[is_flat].tolist():
        a, b, c = level.faces[face].tolist()
        beside_edge |= {(a, b): (face, c), (b, c): (face, a), (c, a): (face, b)}
    shared = [(a, b) for a, b in beside_edge if a < b and (b, a) in beside_edge]
    shared.sort(key=lambda edge: -length(level.vertices[edge[0]] - level.vertices[edge[1]]))

    pairs = []
    quadrilaterals = []
    taken: set[int] = set()
    for a, b in shared:
        face, apex = beside_edge[a, b]
        other_face, other_apex = beside_edge[b, a]
        corners = [a, other_apex, b, apex]
        if taken.isdisjoint((face, other_face)) and _is_convex(level.vertices[corners], unit(areas[face])):
            taken |= {face, other_face}
            pairs.append((face, other_face))
            quadrilaterals.append(corners)

    indices = np.array(quadrilaterals, int).reshape(-1, 4)
    edges = np.roll(level.vertices[indices], -1, axis=1) - level.vertices[indices]
    spans = (edges[:, :2] - edges[:, 2:]) / 2
    return Panels(faces=np.array(pairs, int).reshape(-1, 2), corners=indices, squared_spans=np.square(spans))


def _is_convex(corners: np.ndarray, normal: np.ndarray) -> bool:
    edges = unit(np.roll(corners, -1, axis=0) - corners)
    return bool((np.cross(edges, np.roll(edges, -1, axis=0)) @ normal > _MIN_CORNER_SINE).all())
