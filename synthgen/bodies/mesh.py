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
_MAX_KEY = 2**62  # A row's key must fit 64 bits, even as the product of a row number and one column's digit.
_MAX_DIGIT = 2**31
_GOLDEN_RATIO = 0.6180339887498949  # Its multiples, modulo 1, fill the unit interval evenly.


@dataclass(frozen=True, eq=False)
class Surface:
    """How a mesh reflects light, apart from its colour. None is what its file does not say."""

    metallic: float | None = None
    roughness: float | None = None
    map: np.ndarray | None = None  # (h, w, 4) uint8, as large as the mesh's image. See surface_maps.py.
    is_glass: bool = False

    def factors(self, metallic: float, roughness: float) -> tuple[float, float]:
        """Return the file's metallic value and roughness, or the given ones where it has none."""
        return (
            metallic if self.metallic is None else self.metallic,
            roughness if self.roughness is None else self.roughness,
        )


@dataclass(frozen=True, eq=False)
class Mesh:
    """Triangles that share one surface, and one texture or none. Lengths are in metres."""

    vertices: np.ndarray  # (n, 3)
    faces: np.ndarray  # (m, 3)
    colors: np.ndarray  # (n, 3) uint8 sRGB, which multiply the image
    uv: np.ndarray  # (n, 2), with v up
    image: np.ndarray | None = None  # (h, w, 3) uint8
    surface: Surface = Surface()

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
            surface=self.surface,
        )

    @property
    def triangles(self) -> np.ndarray:
        """(m, 3, 3): the corners of each face."""
        return self.vertices.take(self.faces, axis=0)  # Several times as fast as indexing.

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
        barycentric = [1 - from_corner, from_corner * (1 - across), from_corner * across]
        corners = np.ascontiguousarray(triangles.transpose(1, 2, 0))
        first, second, third = (corners[index].take(faces, axis=1) * barycentric[index] for index in range(3))
        return np.ascontiguousarray((first + second + third).T), faces

    def cast(self, origins: np.ndarray, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Cast (n, 3) rays. Return each first hit as a multiple of the direction, and its face, or inf and -1."""
        origins = np.ascontiguousarray(origins, np.float32)
        directions = np.ascontiguousarray(directions, np.float32)
        hits = self._embree.run(origins, directions, output=1)
        faces = hits["primID"]
        return np.where(faces >= 0, hits["tfar"], np.inf), faces

    def blocks(self, origins: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """Return (n,): whether each of (n, 3) rays hits the mesh at all, which is quicker to find than where."""
        origins = np.ascontiguousarray(origins, np.float32)
        directions = np.ascontiguousarray(directions, np.float32)
        return self._embree.run(origins, directions, query="OCCLUDED") >= 0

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
    # The cross product is spelt out by components, since NumPy is slow along short axes.
    first, second, third = triangles.transpose(1, 2, 0)
    ax, ay, az = (second[axis] - first[axis] for axis in range(3))
    bx, by, bz = (third[axis] - first[axis] for axis in range(3))
    return np.column_stack([ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx]) / 2


def has_area(triangles: np.ndarray) -> np.ndarray:
    """Return (m,): whether each of (m, 3, 3) triangles is more than a line or a point."""
    return length(area_vectors(triangles)) > _MIN_AREA


def distinct_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `first`, the index at which each distinct row first appears, in ascending order, and `inverse`.

    As with `np.unique`, `rows[first][inverse]` equals `rows`.
    """
    keys = _row_keys(rows)
    order = np.argsort(keys)
    sorted_keys = keys[order]
    starts_run = np.ones(len(keys), bool)
    starts_run[1:] = sorted_keys[1:] != sorted_keys[:-1]
    first_of_row = np.empty(len(keys), np.intp)
    first_of_row[order] = np.minimum.reduceat(order, np.flatnonzero(starts_run))[np.cumsum(starts_run) - 1]
    is_first = first_of_row == np.arange(len(keys))
    return np.flatnonzero(is_first), (np.cumsum(is_first) - 1)[first_of_row]


def _row_keys(rows: np.ndarray) -> np.ndarray:
    """Return a key for each row that is equal for equal rows only. Integers sort many times faster than bytes."""
    columns = np.ascontiguousarray(rows.T, float) + 0  # Adding zero turns -0.0 into 0.0.
    keys = np.zeros(len(rows), np.int64)
    key_count = 1
    for column in columns:
        digits, base = _as_digits(column)
        if key_count * base > _MAX_KEY:
            distinct, keys = np.unique(keys, return_inverse=True)
            key_count = len(distinct)
        keys = keys * base + digits
        key_count *= base
    return keys


def _as_digits(column: np.ndarray) -> tuple[np.ndarray, int]:
    """Return whole numbers from zero that are equal where the values are, and a bound that they all lie below."""
    if len(column) and np.ptp(column) < _MAX_DIGIT and (column == np.rint(column)).all():
        digits = (column - column.min()).astype(np.int64)
    else:
        _, digits = np.unique(column, return_inverse=True)
    return digits, int(digits.max(initial=0)) + 1


def distinct_faces(faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `distinct_rows` of (m, 3) faces, where the order of a face's vertices does not count."""
    a, b, c = faces.T.astype(np.int64)
    lowest = np.minimum(np.minimum(a, b), c)
    highest = np.maximum(np.maximum(a, b), c)
    return distinct_rows(np.stack([lowest, a + b + c - lowest - highest, highest]).T)


def concatenate_meshes(meshes: Sequence[Mesh]) -> Mesh:
    """Concatenate several meshes into one, which has the first one's image and surface."""
    offsets = np.cumsum([0] + [len(mesh.vertices) for mesh in meshes[:-1]])
    faces = [mesh.faces + offset for mesh, offset in zip(meshes, offsets, strict=True)]
    return Mesh(
        vertices=np.concatenate([mesh.vertices for mesh in meshes]),
        faces=np.concatenate(faces).astype(np.int32),
        colors=np.concatenate([mesh.colors for mesh in meshes]),
        uv=np.concatenate([mesh.uv for mesh in meshes]),
        image=meshes[0].image,
        surface=meshes[0].surface,
    )


def merge_by_texture(meshes: Sequence[Mesh]) -> tuple[Mesh, ...]:
    """Return one mesh for each distinct pair of an image, or none, and a surface."""
    groups: dict[tuple[Any, ...], list[Mesh]] = {}
    # Hundreds of meshes may share one picture.
    images = {id(image): image for mesh in meshes for image in (mesh.image, mesh.surface.map)}
    digests = {identity: "" if image is None else digest(image.tobytes()) for identity, image in images.items()}
    for mesh in meshes:
        surface = mesh.surface
        key = (digests[id(mesh.image)], digests[id(surface.map)], surface.metallic, surface.roughness, surface.is_glass)
        groups.setdefault(key, []).append(mesh)
    return tuple(concatenate_meshes(group) for group in groups.values())


def weld_geometry(meshes: Sequence[Mesh]) -> Mesh:
    """Weld the meshes' geometry into one white mesh, without their colours and textures."""
    combined = concatenate_meshes(meshes)
    return Mesh.plain(combined.vertices, combined.faces, WHITE).welded()
