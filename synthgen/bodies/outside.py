"""The outer surface of a shape. It is all that a camera sees, even from within the shape or through a cut in it."""

from dataclasses import replace

import numpy as np

from synthgen.bodies.levels import Level
from synthgen.bodies.mesh import Mesh, area_vectors, distinct_faces, distinct_rows
from synthgen.bodies.shape import Drawable, Shape
from synthgen.geometry.transforms import dot, length, unit

MAX_INNER_LAYERS = 64  # Inner sides that one ray may pass through. After that it counts as a miss.
_RAY_RESTART = 1e-5  # Share of the shape's diagonal. A ray goes on this far behind an inner side, not to hit it again.
_SURFACE_TOLERANCE = 1e-3  # Share of the shape's diagonal. A face this near to the outer surface is part of it.


class OuterSurface:
    """The sides of a shape's faces that can be seen from around it, whichever way its file winds them.

    Attributes:
        culled: The surface for drawing with back-face culling. A face whose two sides are seen is there twice.
        mesh: The surface for casting rays, with each face once.
    """

    def __init__(self, shape: Shape) -> None:
        finest = shape.plain.levels[0]
        faces, self._two_sided = deduplicate_faces(finest)
        self.culled = Mesh.plain(finest.vertices, finest.faces)
        self.mesh = Mesh.plain(finest.vertices, faces)
        self._normals = area_vectors(self.mesh.triangles)
        self._diagonal = shape.mesh.diagonal
        self._pieces = shape.own if len(shape.own) > 1 else ()
        self._trimmed_pieces: dict[Drawable, Level] = {}

    def cast(self, origins: np.ndarray, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Cast (n, 3) rays as `self.mesh.cast` does, except that they pass through the inner sides of faces."""
        distances = np.full(len(origins), np.inf)
        faces = np.full(len(origins), -1)
        travelled = np.zeros(len(origins))
        active = np.arange(len(origins))
        for _ in range(MAX_INNER_LAYERS):
            active_directions = directions[active]
            starts = origins[active] + travelled[active, None] * active_directions
            steps, hit_faces = self.mesh.cast(starts, active_directions)
            travelled[active] += steps

            hits_outer_side = self._two_sided[hit_faces] | (dot(self._normals[hit_faces], active_directions) < 0)
            is_done = (hit_faces < 0) | hits_outer_side
            done = active[is_done]
            distances[done] = travelled[done]
            faces[done] = hit_faces[is_done]
            active = active[~is_done]
            if not len(active):
                break
            travelled[active] += _RAY_RESTART * self._diagonal / length(directions[active])
        return distances, faces

    def level(self, look: Drawable, tolerance: float = 0.0) -> Level:
        """Return the level of detail to draw `look` with, at most `tolerance` metres from the full mesh.

        A mere piece of the shape has faces inside the other pieces. It gets its finest level without those.
        """
        if look not in self._pieces:
            return look.level_within(tolerance)
        if look not in self._trimmed_pieces:
            self._trimmed_pieces[look] = self._without_inner_faces(look.levels[0])
        return self._trimmed_pieces[look]

    def _without_inner_faces(self, level: Level) -> Level:
        triangles = level.vertices[level.faces].astype(float)
        offsets = _SURFACE_TOLERANCE * self._diagonal * unit(area_vectors(triangles))
        # Each ray starts one offset above its face, so it hits within one offset of the face if it goes less than two.
        distances, _ = self.cast(triangles.mean(axis=1) + offsets, -offsets)
        faces = level.faces[distances < 2]
        if not len(faces):  # The engines take no mesh without faces, so an empty triangle stays.
            faces = np.zeros((1, 3), np.int32)
        return replace(level, faces=faces)


def deduplicate_faces(level: Level) -> tuple[np.ndarray, np.ndarray]:
    """Return a level's (m, 3) faces without their duplicates, and (m,) whether the level has both sides of each."""
    _, position_ids = distinct_rows(level.vertices)
    first, face_ids = distinct_faces(position_ids[level.faces])
    normals = area_vectors(level.vertices[level.faces].astype(float))
    opposes_first = dot(normals, normals[first][face_ids]) < 0
    two_sided = np.zeros(len(first), bool)
    two_sided[face_ids[opposes_first]] = True
    return level.faces[first], two_sided
