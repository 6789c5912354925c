"""Panels are large triangles and flat quadrilaterals: a table's top, a wall, the side of a bin or of a cabinet.

They fill most of an image, and only their edges need more than one sample a pixel. So a panel is drawn in three pieces:

- Its rim, a strip along each edge, is shaded among the supersampled parts.
- Its opening, which is the rest, only writes depth there. That hides what lies behind, and leaves the samples clear.
- Its interior is shaded once a pixel, and shows wherever samples are clear.
"""

from dataclasses import dataclass
from functools import cached_property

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

MIN_AREA_PX = 9000  # Of a part's panels together. Less does not repay the draw calls.
_MIN_AREA_PER_EDGE_PX = 13  # A narrower panel is quicker to draw in one piece. This is a square of 52 px.
_MIN_AREA_SHARE = 1e-3  # Of the square of the mesh's diagonal, for each of a panel's triangles.
_MAX_CANDIDATES = 400  # The largest triangles, among which panels are sought.
_MIN_FLAT_COSINE = 1 - 1e-9  # Between the normals of a quadrilateral's two faces.
_MIN_CORNER_SINE = 0.05  # Of the turn at each corner. A quadrilateral that is barely convex could be clipped wrongly.


@dataclass(frozen=True)
class Panels:
    """The k polygons of a level of detail that may be drawn as panels. A triangle repeats its last face and corner."""

    faces: np.ndarray  # (k, 2) indices into the level's faces
    corners: np.ndarray  # (k, 4) indices into its vertices, in the faces' winding
    squared_areas: np.ndarray  # (k, 3) the squared components of the area vectors
    squared_edges: np.ndarray  # (k, 4, 3) those of the edges

    @cached_property
    def max_area_per_edge(self) -> float:
        """The largest ratio of area to perimeter, before scaling. It rules most meshes out at once."""
        areas = np.sqrt(self.squared_areas.sum(axis=1))
        return float((areas / np.sqrt(self.squared_edges.sum(axis=2)).sum(axis=1)).max(initial=0))

    def select(self, scale: np.ndarray, pixel_size: float) -> tuple[int, ...]:
        """Return the indices of those that are large enough, at this (3,) scale and these metres to a pixel."""
        if self.max_area_per_edge * max(scale.tolist()) < _MIN_AREA_PER_EDGE_PX * pixel_size:
            return ()
        squared_scale = np.square(scale / pixel_size)
        areas = np.sqrt(self.squared_areas @ (squared_scale.prod() / squared_scale))
        perimeters = np.sqrt(self.squared_edges @ squared_scale).sum(axis=1)
        selected = np.flatnonzero(areas > _MIN_AREA_PER_EDGE_PX * perimeters)
        # About half of them face the camera.
        return tuple(selected.tolist()) if areas[selected].sum() > 2 * MIN_AREA_PX else ()


def find_panels(level: Level) -> Panels:
    """Return a level's large triangles, joined in pairs where those make flat, convex quadrilaterals."""
    vertices = level.vertices.astype(float)
    areas = area_vectors(vertices[level.faces])
    sizes = length(areas)
    large = np.flatnonzero(sizes > _MIN_AREA_SHARE * np.square(np.ptp(vertices, axis=0)).sum())
    large = large[np.argsort(-sizes[large], kind="stable")[:_MAX_CANDIDATES]].tolist()
    normals = unit(areas)

    beside_edge: dict[tuple[int, int], tuple[int, int]] = {}  # The face on its left, and the third corner of that.
    for face in large:
        a, b, c = level.faces[face].tolist()
        beside_edge |= {(a, b): (face, c), (b, c): (face, a), (c, a): (face, b)}
    # A quadrilateral's diagonal is most often the longest edge of both its triangles, so long edges are tried first.
    shared = [(a, b) for a, b in beside_edge if a < b and (b, a) in beside_edge]
    shared.sort(key=lambda edge: -length(vertices[edge[0]] - vertices[edge[1]]))

    polygons = {}
    unpaired = set(large)
    for a, b in shared:
        face, apex = beside_edge[a, b]
        other_face, other_apex = beside_edge[b, a]
        corners = [a, other_apex, b, apex]
        if not unpaired >= {face, other_face} or dot(normals[face], normals[other_face]) < _MIN_FLAT_COSINE:
            continue
        if _is_convex(vertices[corners], normals[face]):
            unpaired -= {face, other_face}
            polygons[face, other_face] = corners
    for face in sorted(unpaired):
        polygons[face, face] = level.faces[face, [0, 1, 2, 2]].tolist()

    indices = np.array(list(polygons.values()), int).reshape(-1, 4)
    points = vertices[indices]
    return Panels(
        faces=np.array(list(polygons), int).reshape(-1, 2),
        corners=indices,
        squared_areas=np.square(np.cross(points[:, 2] - points[:, 0], points[:, 3] - points[:, 1]) / 2),
        squared_edges=np.square(np.roll(points, -1, axis=1) - points),
    )


def _is_convex(corners: np.ndarray, normal: np.ndarray) -> bool:
    edges = unit(np.roll(corners, -1, axis=0) - corners)
    return bool((np.cross(edges, np.roll(edges, -1, axis=0)) @ normal > _MIN_CORNER_SINE).all())
