"""A simplified mesh with colours at its vertices, packed as text for a model card."""

import base64
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, model_validator

from synthgen.bodies.mesh import Mesh, weld_geometry
from synthgen.bodies.texels import texels_at

_MAX_FACES = 8000  # It bounds the size of the weights, and the time that a refinement takes.


class StoredMesh(BaseModel):
    """Each field is an array in Base64. The fields' names are keys in stored weights, and must stay as they are."""

    model_config = ConfigDict(frozen=True)

    vertices: str  # (n, 3) little-endian float32, in metres
    faces: str  # (m, 3) little-endian uint32
    colors: str  # (n, 3) uint8 sRGB

    @classmethod
    def of(cls, mesh: Mesh) -> Self:
        """Simplify a mesh, and keep its colours or its texture as colours of the vertices."""
        from scipy.spatial import cKDTree

        from synthgen.bodies.simplify import simplify_progressively

        simplified = weld_geometry([mesh])
        if len(simplified.faces) > _MAX_FACES:
            for simplified in simplify_progressively(weld_geometry([mesh])):
                if len(simplified.faces) <= _MAX_FACES:
                    break
        colors = mesh.colors if mesh.image is None else mesh.colors / 255 * texels_at(mesh.image, mesh.uv)
        _, nearest = cKDTree(mesh.vertices).query(simplified.vertices)
        return cls(
            vertices=_encode(simplified.vertices, "<f4"),
            faces=_encode(simplified.faces, "<u4"),
            colors=_encode(colors[nearest], "u1"),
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


def _encode(rows: np.ndarray, dtype: str) -> str:
    return base64.b64encode(np.ascontiguousarray(rows, dtype)).decode()


def _decode(text: str, dtype: str) -> np.ndarray:
    return np.frombuffer(base64.b64decode(text, validate=True), dtype).reshape(-1, 3)
