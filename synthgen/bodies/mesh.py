"""A triangle mesh as plain arrays, and rays cast against it."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from synthgen.files import digest
from synthgen.geometry import points
from synthgen.geometry.transforms import length, transform_points

GREY = (180, 180, 180)  # The colour of a mesh whose file gives none.
WHITE = (255, 255, 255)

WELD_STEPS_PER_METRE = 1e6  # Vertices that round to the same micrometre are one, which absorbs a file's rounding.
_WELD_STEPS_PER_UV = 1e5  # The same for texture coordinates. A step is far less than a texel.
_MIN_AREA = 1e-14  # Square metres. A smaller triangle has no reliable normal.
_GOLDEN_RATIO = 0.6180339887498949  # Its multiples, modulo 1, fill the unit interval evenly.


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
        """Return a mesh of one colour, without a texture. The arrays are copied."""
        return cls(
            vertices=np.array(vertices, float),
            faces=np.array(faces, np.int32),
            colors=np.tile(np.array(color, np.uint8), (len(vertices), 1)),
            uv=np.zeros((len(vertices), 2)),
        )

    @classmethod
    def grid(cls, points: np.ndarray, color: Sequence[int] = GREY) -> "Mesh":
        """Return a mesh of one colour, with two triangles for each cell of a (rows, columns, 3) grid of points."""
        index = np.arange(points[..., 0].size).reshape(points.shape[:2])
        top_left = index[:-1, :-1].ravel()
        bottom_left = index[1:, :-1].ravel()
        bottom_right = index[1:, 1:].ravel()
        top_right = index[:-1, 1:].ravel()
        lower_faces = np.column_stack([top_left, bottom_left, bottom_right])
        upper_faces = np.column_stack([top_left, bottom_right, top_right])
        return cls.plain(points.reshape(-1, 3), np.concatenate([lower_faces, upper_faces]), color)

    def moved(self, matrix: np.ndarray) -> "Mesh":
        """Return the mesh transformed by an affine 4x4 matrix. A mirror image keeps its faces pointing out."""
        faces = self.faces if np.linalg.det(matrix[:3, :3]) > 0 else self.faces[:, ::-1]
        return replace(self, vertices=transform_points(matrix, self.vertices), faces=faces)

    def welded(self) -> "Mesh":
        """Return the mesh with vertices merged where position, colour and uv agree, and without empty triangles."""
        rounded_positions = np.round(self.vertices * WELD_STEPS_PER_METRE)
        rounded_uv = np.round(self.uv * _WELD_STEPS_PER_UV)
        first, merged_index = distinct_rows(np.column_stack([rounded_positions, self.colors, rounded_uv]))
        faces = merged_index[self.faces].astype(np.int32)
        faces = faces[has_area(self.vertices[first][faces])]
        used, corners = np.unique(faces, return_inverse=True)
        kept = first[used]
        return Mesh(
            vertices=self.vertices[kept],
            faces=corners.reshape(-1, 3).astype(np.int32),
            colors=self.colors[kept],
            uv=self.uv[kept],
            image=self.image,
        )

    @property
    def triangles(self) -> np.ndarray:
        """(m, 3, 3): the corners of each face."""
        return self.vertices[self.faces]

    @functools.cached_property
    def bounds(self) -> np.ndarray:
        """(2, 3): the lowest and the highest coordinates."""
        return np.array([self.vertices.min(axis=0), self.vertices.max(axis=0)])

    @property
    def diagonal(self) -> np.ndarray:
        """The length of the bounds' diagonal, as a scalar."""
        return length(np.ptp(self.bounds, axis=0))

    @property
    def hull(self) -> np.ndarray:
        """(k, 3): the vertices of the convex hull."""
        return points.hull(self.vertices)

    @functools.cached_property
    def digest(self) -> str:
        """A hash of all the mesh's arrays, which serves as its key in caches."""
        arrays = [self.vertices, self.faces, self.colors, self.uv, self.image]
        return digest(*(array.tobytes() for array in arrays if array is not None))

    def sample(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return (count, 3) points spread evenly by area, always the same ones, and the (count,) face of each."""
        triangles = self.triangles
        area_ends = np.cumsum(length(area_vectors(triangles)))
        area_starts = np.concatenate([[0.0], area_ends])
        # The points lie at equal steps of the cumulative area. The remainder places each within its face.
        steps = np.arange(count) + 0.5
        areas = steps / count * area_ends[-1]
        faces = np.searchsorted(area_ends, areas)
        share_of_face = (areas - area_starts[faces]) / (area_ends[faces] - area_starts[faces])
        from_corner = np.sqrt(share_of_face)
        across = (steps * _GOLDEN_RATIO) % 1.0
        barycentric = np.column_stack([1 - from_corner, from_corner * (1 - across), from_corner * across])
        return (triangles[faces] * barycentric[..., None]).sum(axis=1), faces

    def cast(self, origins: np.ndarray, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Cast (n, 3) rays. Return each first hit as a multiple of the direction, and its face, or inf and -1."""
        origins = np.ascontiguousarray(origins, np.float32)
        directions = np.ascontiguousarray(directions, np.float32)
        hits = self._embree.run(origins, directions, output=1)
        faces = hits["primID"]
        return np.where(faces >= 0, hits["tfar"], np.inf), faces

    @functools.cached_property
    def _embree(self) -> Any:
        from embreex import mesh_construction, rtcore_scene

        scene = rtcore_scene.EmbreeScene(robust=True)
        mesh_construction.TriangleMesh(scene, self.vertices.astype(np.float32), self.faces.astype(np.int32))
        return scene

    def __getstate__(self) -> dict[str, Any]:
        """Leave out Embree's scene, which cannot be pickled and is rebuilt on demand."""
        return {name: value for name, value in vars(self).items() if name != "_embree"}


def area_vectors(triangles: np.ndarray) -> np.ndarray:
    """Return the (m, 3) normals of (m, 3, 3) triangles, each with its triangle's area as its length."""
    return np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]) / 2


def has_area(triangles: np.ndarray) -> np.ndarray:
    """Return (m,): whether each of (m, 3, 3) triangles is more than a line or a point."""
    return length(area_vectors(triangles)) > _MIN_AREA


def distinct_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `first`, the index at which each distinct row first appears, in ascending order, and `inverse`.

    As with `np.unique`, `rows[first][inverse]` equals `rows`.
    """
    rows = np.ascontiguousarray(rows + 0)  # Adding zero turns -0.0 into 0.0.
    row_bytes = rows.view(np.dtype((np.void, rows.itemsize * rows.shape[1]))).ravel()
    _, first, inverse = np.unique(row_bytes, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return first[order], np.argsort(order)[inverse]


def distinct_faces(faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `distinct_rows` of (m, 3) faces, where the order of a face's vertices does not count."""
    return distinct_rows(np.sort(faces, axis=1))


def concatenate_meshes(meshes: Sequence[Mesh]) -> Mesh:
    """Concatenate several meshes into one, which has the first one's image."""
    offsets = np.cumsum([0] + [len(mesh.vertices) for mesh in meshes[:-1]])
    faces = [mesh.faces + offset for mesh, offset in zip(meshes, offsets, strict=True)]
    return Mesh(
        vertices=np.concatenate([mesh.vertices for mesh in meshes]),
        faces=np.concatenate(faces).astype(np.int32),
        colors=np.concatenate([mesh.colors for mesh in meshes]),
        uv=np.concatenate([mesh.uv for mesh in meshes]),
        image=meshes[0].image,
    )


def merge_by_texture(meshes: Sequence[Mesh]) -> tuple[Mesh, ...]:
    """Return one mesh for each distinct image, and one for all the meshes that have none."""
    groups: dict[str, list[Mesh]] = {}
    for mesh in meshes:
        image_key = "" if mesh.image is None else digest(mesh.image.tobytes())
        groups.setdefault(image_key, []).append(mesh)
    return tuple(concatenate_meshes(group) for group in groups.values())


def weld_geometry(meshes: Sequence[Mesh]) -> Mesh:
    """Weld the meshes' geometry into one white mesh, without their colours and textures."""
    combined = concatenate_meshes(meshes)
    return Mesh.plain(combined.vertices, combined.faces, WHITE).welded()
