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
from synthgen.geometry.transforms import length, unit
from synthgen.geometry.triangles import sort_for_vertex_cache, subdivide
from synthgen.render.raster.resources import upload_triangles

_MAX_ADDED_FACES = 40_000  # By subdivision. Casting rays is quicker than building and drawing more.
_MAX_SUBDIVISIONS = 64  # Of one shape, that are kept. A shape that is stretched anew for each scene has many.

Piece = tuple[np.ndarray, np.ndarray]  # (n, 3) vertices and (m, 3) faces


@dataclass(eq=False)
class LabelMesh:
    """A mesh in the unit cube. It is uploaded in each form when it is first drawn in it."""

    pieces: dict[str, Piece]  # By the faces to cull in them. With y down, the faces that we see wind the other way.
    extent: np.ndarray  # (3,) of the cube, in the shape's units

    @functools.cached_property
    def face_count(self) -> int:
        """The number of its triangles."""
        return sum(len(faces) for _, faces in self.pieces.values())

    @functools.cached_property
    def edge_lengths(self) -> tuple[float, float]:
        """The root mean square and the maximum of the faces' longest edges, in the shape's units."""
        triangles = np.concatenate([vertices.take(faces, axis=0) for vertices, faces in self.pieces.values()])
        longest = self._longest_edges(triangles)
        return float(np.sqrt(np.mean(longest**2))), float(longest.max())

    @functools.cached_property
    def indexed(self) -> dict[str, Any]:
        """A GPUBatch of positions for each piece."""
        batches = {}
        for culling, piece in self.pieces.items():
            vertices, faces = sort_for_vertex_cache(*piece)
            batches[culling] = upload_triangles(faces, position=vertices)
        return batches

    @functools.cached_property
    def with_normals(self) -> dict[str, Any]:
        """A GPUBatch for each piece. The normals are those of the faces, so faces share no vertices."""
        batches = {}
        for culling, (vertices, faces) in self.pieces.items():
            triangles = vertices.take(faces, axis=0)
            normals = np.repeat(unit(area_vectors(triangles)), 3, axis=0)
            batches[culling] = upload_triangles(None, position=triangles.reshape(-1, 3), normal=normals)
        return batches

    @functools.cached_property
    def faces_as_vertices(self) -> Any:
        """A GPUBatch with a vertex for each side of a face that can be seen. Its attributes are the three corners."""
        sides = []
        for culling, piece in self.pieces.items():
            vertices, faces = sort_for_vertex_cache(*piece)
            sides.append(vertices.take(faces, axis=0))
            if culling == "NONE":
                sides.append(sides[-1][:, ::-1])
        triangles = np.concatenate(sides)
        # Vertices that are shaded together wait for the slowest, so faces of a like size stay together.
        _, size_classes = np.frexp(self._longest_edges(triangles))
        triangles = triangles[np.argsort(size_classes, kind="stable")]
        # OpenGL skips the vertices that are left over from its own triangles.
        triangles = np.pad(triangles, [(0, -len(triangles) % 3), (0, 0), (0, 0)], mode="edge")
        return upload_triangles(None, position=triangles[:, 0], second=triangles[:, 1], third=triangles[:, 2])

    def _longest_edges(self, triangles: np.ndarray) -> np.ndarray:
        return length((np.roll(triangles, 1, axis=1) - triangles) * self.extent).max(axis=1)


class LabelMeshes:
    """The meshes of one shape."""

    def __init__(self, shape: Shape) -> None:
        self._mesh = shape.mesh
        self._extent = np.ptp(shape.bounds, axis=0)
        self._cut: LabelMesh | None = None
        self._subdivisions: dict[tuple[float, ...], LabelMesh | None] = {}

    def cut(self, outside: OuterSurface) -> LabelMesh:
        """Return the mesh for a camera that may look into the shape, and must not see its inside."""
        if self._cut is None:
            self._cut = self._in_unit_cube(outside.culled.vertices, {"FRONT": outside.culled.faces})
        return self._cut

    @functools.cached_property
    def whole(self) -> LabelMesh:
        """The mesh for a camera outside the shape."""
        closed_faces, open_faces = split_faces(self._mesh)
        return self._in_unit_cube(self._mesh.vertices, {"FRONT": closed_faces, "NONE": open_faces})

    def subdivided(self, cells: tuple[float, ...]) -> LabelMesh | None:
        """Return `whole` with no edge longer than one of these cells of the unit cube, or None if that is too fine."""
        if cells not in self._subdivisions:
            if len(self._subdivisions) >= _MAX_SUBDIVISIONS:
                del self._subdivisions[next(iter(self._subdivisions))]
            self._subdivisions[cells] = self._subdivide(cells)
        return self._subdivisions[cells]

    def _subdivide(self, cells: tuple[float, ...]) -> LabelMesh | None:
        pieces = {}
        for culling, (vertices, faces) in self.whole.pieces.items():
            piece = subdivide(vertices, faces, np.array(cells), len(faces) + _MAX_ADDED_FACES)
            if piece is None:
                return None
            pieces[culling] = piece
        mesh = LabelMesh(pieces, self._extent)
        return self.whole if mesh.face_count == self.whole.face_count else mesh

    def _in_unit_cube(self, vertices: np.ndarray, faces_by_culling: dict[str, np.ndarray]) -> LabelMesh:
        bounds = self._mesh.bounds
        vertices = (vertices - bounds[0]) * inverse_extent(bounds)
        pieces = {culling: (vertices, faces) for culling, faces in faces_by_culling.items() if len(faces)}
        return LabelMesh(pieces, self._extent)
