"""A triangle mesh as plain arrays, and rays cast against it."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from synthgen.files import digest
from synthgen.geometry import points
from synthgen.geometry.transforms import apply, length

GREY = (180, 180, 180)


@dataclass(frozen=True, eq=False)
class Mesh:
    """Triangles that share one texture, or have none. Lengths are in metres."""

    vertices: np.ndarray  # (n, 3)
    faces: np.ndarray  # (m, 3)
    colors: np.ndarray  # (n, 3) uint8 sRGB, which multiply the image
    uv: np.ndarray  # (n, 2), with v up
    image: np.ndarray | None = None  # (h, w, 3) uint8

    @classmethod
    def plain(cls, vertices: np.ndarray, faces: np.ndarray, color: Sequence[int] = GREY) -> "Mesh":
        colors = np.tile(np.array(color, np.uint8), (len(vertices), 1))
        return cls(np.array(vertices, float), np.array(faces, np.int32), colors, np.zeros((len(vertices), 2)))

    @classmethod
    def grid(cls, points: np.ndarray, color: Sequence[int] = GREY) -> "Mesh":
        """Quads between the rows and columns of (rows, columns, 3) points."""
        index = np.arange(points[..., 0].size).reshape(points.shape[:2])
        a, b, c, d = (corner.ravel() for corner in (index[:-1, :-1], index[1:, :-1], index[1:, 1:], index[:-1, 1:]))
        faces = np.concatenate([np.column_stack([a, b, c]), np.column_stack([a, c, d])])
        return cls.plain(points.reshape(-1, 3), faces, color)

    def moved(self, matrix: np.ndarray) -> "Mesh":
        """Under an affine 4x4 matrix. A mirror image keeps its faces pointing out."""
        faces = self.faces if np.linalg.det(matrix[:3, :3]) > 0 else self.faces[:, ::-1]
        return replace(self, vertices=apply(matrix, self.vertices), faces=faces)

    def welded(self) -> "Mesh":
        """With vertices merged where position, colour and uv agree, and without empty triangles."""
        keys = np.column_stack([np.round(self.vertices * 1e6), self.colors, np.round(self.uv * 1e5)])
        first, merged = distinct_rows(keys)
        faces = merged[self.faces].astype(np.int32)
        faces = faces[length(area_vectors(self.vertices[first][faces])) > 1e-14]
        used, faces = np.unique(faces, return_inverse=True)
        keep = first[used]
        faces = faces.reshape(-1, 3).astype(np.int32)
        return Mesh(self.vertices[keep], faces, self.colors[keep], self.uv[keep], self.image)

    @property
    def triangles(self) -> np.ndarray:
        return self.vertices[self.faces]

    @functools.cached_property
    def bounds(self) -> np.ndarray:
        return np.array([self.vertices.min(axis=0), self.vertices.max(axis=0)])

    @property
    def hull(self) -> np.ndarray:
        return points.hull(self.vertices)

    @functools.cached_property
    def digest(self) -> str:
        arrays = [self.vertices, self.faces, self.colors, self.uv, self.image]
        return digest(*(array.tobytes() for array in arrays if array is not None))

    def sample(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Points spread evenly by area, always the same ones, and the face of each."""
        triangles = self.triangles
        areas = np.cumsum(length(area_vectors(triangles)))
        steps = np.arange(count) + 0.5
        face = np.searchsorted(areas, steps / count * areas[-1])
        before = np.concatenate([[0.0], areas])[face]
        along = np.sqrt((steps / count * areas[-1] - before) / (areas[face] - before))
        across = (steps * 0.6180339887498949) % 1.0
        weights = np.column_stack([1 - along, along * (1 - across), along * across])
        return (triangles[face] * weights[..., None]).sum(axis=1), face

    def cast(self, origins: np.ndarray, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For (n, 3) rays: the first hit as a multiple of the direction (inf for none), and its face."""
        hits = self._embree.run(
            np.ascontiguousarray(origins, np.float32), np.ascontiguousarray(directions, np.float32), output=1
        )
        return np.where(hits["primID"] >= 0, hits["tfar"], np.inf), hits["primID"]

    @functools.cached_property
    def _embree(self) -> Any:
        from embreex import mesh_construction, rtcore_scene

        scene = rtcore_scene.EmbreeScene(robust=True)
        mesh_construction.TriangleMesh(scene, self.vertices.astype(np.float32), self.faces.astype(np.int32))
        return scene

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_embree"}


def area_vectors(triangles: np.ndarray) -> np.ndarray:
    """The normals of (m, 3, 3) triangles, each as long as its triangle is large."""
    return np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]) / 2


def distinct_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first index of each distinct row, in order of appearance, and every row's rank among those."""
    rows = np.ascontiguousarray(rows + 0)  # adding zero turns -0.0 into 0.0
    packed = rows.view(np.dtype((np.void, rows.itemsize * rows.shape[1]))).ravel()
    _, first, inverse = np.unique(packed, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return first[order], np.argsort(order)[inverse]


def distinct_faces(faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `distinct_rows`, where the order of a face's vertices does not count."""
    return distinct_rows(np.sort(faces, axis=1))


def joined(meshes: Sequence[Mesh]) -> Mesh:
    """Several meshes as one, with the first one's image."""
    starts = np.cumsum([0] + [len(mesh.vertices) for mesh in meshes])
    return Mesh(
        np.concatenate([mesh.vertices for mesh in meshes]),
        np.concatenate([mesh.faces + start for mesh, start in zip(meshes, starts, strict=False)]).astype(np.int32),
        np.concatenate([mesh.colors for mesh in meshes]),
        np.concatenate([mesh.uv for mesh in meshes]),
        meshes[0].image,
    )


def by_texture(meshes: Sequence[Mesh]) -> tuple[Mesh, ...]:
    """One mesh for each distinct image, and one for everything without."""
    groups: dict[str, list[Mesh]] = {}
    for mesh in meshes:
        groups.setdefault("" if mesh.image is None else digest(mesh.image.tobytes()), []).append(mesh)
    return tuple(joined(group) for group in groups.values())


def bare(meshes: Sequence[Mesh]) -> Mesh:
    """The meshes' geometry alone, welded into one."""
    whole = joined(meshes)
    return Mesh.plain(whole.vertices, whole.faces, (255, 255, 255)).welded()
