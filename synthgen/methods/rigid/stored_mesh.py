"""A simplified mesh with colours at its vertices, packed as text for a model card."""

import base64
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, model_validator

from synthgen.bodies.mesh import Mesh, area_vectors, weld_geometry
from synthgen.bodies.texels import texels_at
from synthgen.geometry.transforms import unit
from synthgen.geometry.triangles import interpolate, subdivide

_MAX_FACES = 8000  # It bounds the size of the weights, and the time that a refinement takes.
_MAX_COLORED_FACES = 13_000  # Large faces are cut up until there are this many, so that they can show a texture.
_EDGES_PER_DIAGONAL = (40, 32, 24, 16, 12, 8)  # The finest of these cuts that stays within that number is taken.
_SAMPLES_PER_VERTEX = 12  # Of the original's colours. Fewer would leave a fine texture as noise.
_NORMAL_DISTANCE = 0.02  # Of the diagonal: what a unit of difference in normals counts as. It parts a wall's two sides.


class StoredMesh(BaseModel):
    """Each field is an array in Base64. The fields' names are keys in stored weights, and must stay as they are."""

    model_config = ConfigDict(frozen=True)

    vertices: str  # (n, 3) little-endian float32, in metres
    faces: str  # (m, 3) little-endian uint32
    colors: str  # (n, 3) uint8 sRGB

    @classmethod
    def of(cls, mesh: Mesh) -> Self:
        """Simplify a mesh, and keep its colours or its texture as colours of the vertices."""
        stored = _simplify(weld_geometry([mesh]))
        if mesh.image is None and (mesh.colors == mesh.colors[0]).all():
            colors = np.tile(mesh.colors[0], (len(stored.vertices), 1))
        else:
            stored = _subdivide(stored)
            colors = _average_colors(mesh, stored)
        return cls(
            vertices=_encode(stored.vertices, "<f4"),
            faces=_encode(stored.faces, "<u4"),
            colors=_encode(colors, "u1"),
        )

    def to_mesh(self) -> Mesh:
        vertices = _decode(self.vertices, "<f4").astype(float)
        faces = _decode(self.faces, "<u4").astype(np.int32)
        return Mesh(vertices, faces, _decode(self.colors, "u1"), uv=np.zeros((len(vertices), 2)))

    @model_validator(mode="after")
    def _check_arrays(self) -> Self:
        mesh = self.to_mesh()
        if not len(mesh.faces) or mesh.faces.min() < 0 or mesh.faces.max() >= len(mesh.vertices):
            raise ValueError("The mesh has no faces, or a face whose vertex does not exist.")
        if len(mesh.colors) != len(mesh.vertices) or not np.isfinite(mesh.vertices).all():
            raise ValueError("The mesh has a vertex without a colour, or without a finite position.")
        return self


def _simplify(mesh: Mesh) -> Mesh:
    from synthgen.bodies.simplify import simplify_progressively

    coarser_meshes = simplify_progressively(mesh)
    while len(mesh.faces) > _MAX_FACES and (coarser := next(coarser_meshes, None)):
        mesh = coarser
    return mesh


def _subdivide(mesh: Mesh) -> Mesh:
    for count in _EDGES_PER_DIAGONAL:
        cut = subdivide(mesh.vertices, mesh.faces, np.full(3, count / mesh.diagonal), _MAX_COLORED_FACES)
        if cut is not None:
            return Mesh.plain(*cut).welded()
    return mesh


def _average_colors(original: Mesh, stored: Mesh) -> np.ndarray:
    """Return (n, 3): the mean colour of the part of the original's surface that is nearest to each stored vertex."""
    from scipy.spatial import cKDTree

    points, face_indices = original.sample(_SAMPLES_PER_VERTEX * len(stored.vertices))
    faces = original.faces[face_indices]
    colors = interpolate(original.vertices, original.colors, faces, points)
    if original.image is not None:
        colors *= texels_at(original.image, interpolate(original.vertices, original.uv, faces, points)) / 255

    vertex_normals = np.zeros_like(stored.vertices)
    np.add.at(vertex_normals, stored.faces, area_vectors(stored.triangles)[:, None])
    normal_scale = _NORMAL_DISTANCE * stored.diagonal
    vertices = np.hstack([stored.vertices, normal_scale * unit(vertex_normals)])
    samples = np.hstack([points, normal_scale * unit(area_vectors(original.vertices[faces]))])
    _, owners = cKDTree(vertices).query(samples)
    sums = np.column_stack([np.bincount(owners, channel, len(vertices)) for channel in colors.T])
    counts = np.bincount(owners, minlength=len(vertices))
    means = sums / np.maximum(counts, 1)[:, None]
    # A vertex among tiny faces may be the nearest to no sample.
    _, nearest = cKDTree(samples).query(vertices[counts == 0])
    means[counts == 0] = colors[nearest]
    return np.rint(means)


def _encode(rows: np.ndarray, dtype: str) -> str:
    return base64.b64encode(np.asarray(rows, dtype).tobytes()).decode()


def _decode(text: str, dtype: str) -> np.ndarray:
    return np.frombuffer(base64.b64decode(text, validate=True), dtype).reshape(-1, 3)
