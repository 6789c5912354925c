"""The outside of a shape. It is all that a camera sees, even from within the shape or through a cut in it."""

from dataclasses import replace

import numpy as np

from synthgen.bodies.levels import Level
from synthgen.bodies.mesh import Mesh, area_vectors, distinct_faces, distinct_rows
from synthgen.bodies.shape import Look, Shape
from synthgen.geometry.transforms import dot, length, unit

MOST_LAYERS = 64  # inner sides that one ray passes through
_STEP = 1e-5  # of the shape's size: how far behind an inner side a ray goes on
_SAME_SURFACE = 1e-3  # of the shape's size


class Outside:
    """The sides of a shape's faces that can be seen from around it, whichever way its file winds them."""

    def __init__(self, shape: Shape) -> None:
        level = shape.plain.levels[0]
        faces, self._two_sided = single_faces(level)
        self.culled = Mesh.plain(level.vertices, level.faces)  # to be drawn without its back faces
        self.mesh = Mesh.plain(level.vertices, faces)  # with each face once
        self._normals = area_vectors(self.mesh.triangles)
        self._size = length(shape.bounds[1] - shape.bounds[0])
        self._pieces = shape.own if len(shape.own) > 1 else ()
        self._trimmed: dict[Look, Level] = {}

    def cast(self, origins: np.ndarray, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """As `Mesh.cast` of `self.mesh`, but the rays pass through inner sides."""
        distance = np.full(len(origins), np.inf)
        face = np.full(len(origins), -1)
        travelled = np.zeros(len(origins))
        going = np.arange(len(origins))
        for _ in range(MOST_LAYERS):
            along = directions[going]
            further, hit = self.mesh.cast(origins[going] + travelled[going, None] * along, along)
            travelled[going] += further
            ends = (hit < 0) | self._two_sided[hit] | (dot(self._normals[hit], along) < 0)
            distance[going[ends]] = travelled[going[ends]]
            face[going[ends]] = hit[ends]
            going = going[~ends]
            if not len(going):
                break
            travelled[going] += _STEP * self._size / length(directions[going])
        return distance, face

    def level(self, look: Look, tolerance: float = 0.0) -> Level:
        """As `look.within`. A look that is only a piece of the shape has inner sides too, and they are left out."""
        if look not in self._pieces:
            return look.within(tolerance)
        if look not in self._trimmed:
            level = look.levels[0]
            triangles = level.vertices[level.faces].astype(float)
            lift = _SAME_SURFACE * self._size * unit(area_vectors(triangles))
            distance, _ = self.cast(triangles.mean(axis=1) + lift, -lift)
            # A piece that is wholly inside keeps an empty triangle, since the engines take no mesh without faces.
            faces = level.faces[distance < 2] if (distance < 2).any() else np.zeros((1, 3), np.int32)
            self._trimmed[look] = replace(level, faces=faces)
        return self._trimmed[look]


def single_faces(level: Level) -> tuple[np.ndarray, np.ndarray]:
    """A level's (m, 3) faces without their doubles, and whether both sides of each are there."""
    first, rank = distinct_faces(distinct_rows(level.vertices)[1][level.faces])
    normals = area_vectors(level.vertices[level.faces].astype(float))
    two_sided = np.zeros(len(first), bool)
    two_sided[rank[dot(normals, normals[first][rank]) < 0]] = True
    return level.faces[first], two_sided
