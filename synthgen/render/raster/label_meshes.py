"""The exact meshes on the GPU, for the geometry buffers.

Each is stretched to fill the unit cube, so that a vertex's position is its value in the `coords` pass.
"""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from synthgen.bodies.closed_faces import split_faces
from synthgen.bodies.mesh import area_vectors
from synthgen.bodies.outside import OuterSurface
from synthgen.bodies.shape import Shape, inverse_extent
from synthgen.geometry.transforms import unit
from synthgen.geometry.triangles import sort_for_vertex_cache, subdivide
from synthgen.render.raster.resources import upload_triangles

_MAX_ADDED_FACES = 40_000  # By subdivision. Casting rays is quicker than building and drawing more.
_MAX_SUBDIVISIONS = 48  # Of one shape, that are kept. A shape that is stretched anew for each scene has many.


@dataclass(frozen=True)
class LabelMesh:
    """A mesh that is ready to draw."""

    face_count: int
    batches: list[tuple[str, Any]]  # Each GPUBatch, after the faces to cull in it.


class LabelMeshes:
    """The meshes of one shape. With `with_normals` they have their faces' normals, and so share no vertices."""

    def __init__(self, shape: Shape, with_normals: bool) -> None:
        self._mesh = shape.mesh
        self._with_normals = with_normals
        self._cut: LabelMesh | None = None
        self._subdivisions: dict[tuple[float, ...], LabelMesh | None] = {}

    def cut(self, outside: OuterSurface) -> LabelMesh:
        """Return the mesh for a camera that may look into the shape, and must not see its inside."""
        if self._cut is None:
            self._cut = self._upload({"FRONT": (self._to_unit_cube(outside.culled.vertices), outside.culled.faces)})
        return self._cut

    @functools.cached_property
    def whole(self) -> LabelMesh:
        """The mesh for a camera outside the shape."""
        return self._upload(self._pieces)

    def subdivided(self, cells: tuple[float, ...]) -> LabelMesh | None:
        """Return `whole` with no edge longer than one of these cells of the unit cube, or None if that is too fine."""
        if cells not in self._subdivisions:
            if len(self._subdivisions) >= _MAX_SUBDIVISIONS:
                del self._subdivisions[next(iter(self._subdivisions))]
            self._subdivisions[cells] = self._subdivide(cells)
        return self._subdivisions[cells]

    def _subdivide(self, cells: tuple[float, ...]) -> LabelMesh | None:
        pieces = {}
        for culling, (vertices, faces) in self._pieces.items():
            piece = subdivide(vertices, faces, np.array(cells), len(faces) + _MAX_ADDED_FACES)
            if piece is None:
                return None
            pieces[culling] = piece
        is_unchanged = sum(len(faces) for _, faces in pieces.values()) == len(self._mesh.faces)
        return self.whole if is_unchanged else self._upload(pieces)

    @functools.cached_property
    def _pieces(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """The vertices and faces by what may be culled. With y down, the faces that we see wind the other way."""
        vertices = self._to_unit_cube(self._mesh.vertices)
        closed_faces, open_faces = split_faces(self._mesh)
        return {"FRONT": (vertices, closed_faces), "NONE": (vertices, open_faces)}

    def _to_unit_cube(self, vertices: np.ndarray) -> np.ndarray:
        bounds = self._mesh.bounds
        return (vertices - bounds[0]) * inverse_extent(bounds)

    def _upload(self, pieces: dict[str, tuple[np.ndarray, np.ndarray]]) -> LabelMesh:
        batches = []
        for culling, (vertices, faces) in pieces.items():
            if not len(faces):
                continue
            if self._with_normals:
                triangles = vertices.take(faces, axis=0)
                normals = np.repeat(unit(area_vectors(triangles)), 3, axis=0)
                batch = upload_triangles(None, position=triangles.reshape(-1, 3), normal=normals)
            else:
                sorted_vertices, sorted_faces = sort_for_vertex_cache(vertices, faces)
                batch = upload_triangles(sorted_faces, position=sorted_vertices)
            batches.append((culling, batch))
        return LabelMesh(sum(len(faces) for _, faces in pieces.values()), batches)
