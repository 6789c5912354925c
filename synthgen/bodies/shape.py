"""A link or an object, with all that sampling and rendering need of it."""

import bisect
import functools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from tqdm import tqdm

from synthgen.bodies.levels import Level, levels_of_detail
from synthgen.bodies.mesh import GREY, Mesh, Surface, area_vectors, weld_geometry
from synthgen.bodies.twin_faces import separate_twin_faces
from synthgen.geometry.transforms import length, unit
from synthgen.resources import map_in_threads

_VISIBILITY_POINTS = 240  # Each costs a ray for every camera. More measure the visible share more finely.
MAX_MESH_THREADS = 4  # More would mostly wait for the interpreter's lock, and each can take 1.5 GB.
_HEAVY_MODEL_FACES = 10_000  # A model with fewer triangles is simplified within a few seconds.
# What is written for a part that nobody has coloured: ours, SolidWorks', and a grey of 0.8 as sRGB and as linear light.
_DEFAULT_COLORS = (GREY, (202, 209, 238), (204, 204, 204), (231, 231, 231))


@dataclass(frozen=True, eq=False)
class Drawable:
    """A shape, or a piece of it that has one texture, ready to draw at several levels of detail."""

    levels: tuple[Level, ...]  # Finest first.
    image: np.ndarray | None = None  # (h, w, 3) uint8: the texture from the model's file.
    surface: Surface = field(default_factory=Surface)

    def level_within(self, tolerance: float) -> Level:
        """Return the coarsest level that is less than `tolerance` metres from the full mesh, or else the finest."""
        count_within = bisect.bisect_left(self._errors, tolerance)
        return self.levels[max(count_within - 1, 0)]

    @functools.cached_property
    def _errors(self) -> list[float]:
        return [level.error for level in self.levels]

    @property
    def pixels(self) -> np.ndarray:
        """The (h, w, 3) uint8 texture from the model's file, or one white pixel."""
        return np.full((1, 1, 3), 255, np.uint8) if self.image is None else self.image


@dataclass(frozen=True, eq=False)
class Shape:
    """The geometry of a link or an object, in its own frame and in metres."""

    mesh: Mesh  # The exact geometry, which all labels come from.
    plain: Drawable  # The whole shape, to be drawn in a random material.
    own: tuple[Drawable, ...]  # Its pieces in the colours and textures of its file. Empty if no scene can want those.
    hull: np.ndarray  # (n, 3) The convex hull's vertices.
    points: np.ndarray  # (s, 3) Spread evenly over the outside, to measure how much of it is visible.
    areas: np.ndarray  # (s, 3) The normal at each point, as long as the area that the point stands for.
    has_colors: bool  # Whether its file says more of its looks than an exporter's default colour.

    @property
    def bounds(self) -> np.ndarray:
        """(2, 3): the lowest and the highest coordinates."""
        return self.mesh.bounds

    @property
    def inverse_extent(self) -> np.ndarray:
        """(3,): one over the size of the bounds, or zero along an axis on which the shape is flat."""
        return inverse_extent(self.bounds)


def inverse_extent(bounds: np.ndarray) -> np.ndarray:
    """Return (..., 3): one over the size of (..., 2, 3) bounds, or zero along an axis on which they are flat."""
    extent = bounds[..., 1, :] - bounds[..., 0, :]
    return np.divide(1, extent, out=np.zeros(extent.shape), where=extent > 1e-9)


def build_shape(
    meshes: Sequence[Mesh], own_looks: bool = False, quick: bool = False, finest_only: bool = False
) -> Shape:
    """Build the shape that the meshes make together. `own_looks` also prepares them in their file's colours.

    With `finest_only`, it has no simplified levels of detail. With `quick`, it has them only if the cache does.
    """
    geometry = weld_geometry(meshes)
    make_levels = functools.partial(levels_of_detail, quick=quick, finest_only=finest_only)
    plain = Drawable(make_levels(geometry))
    color = _only_color(meshes)
    pieces = []
    if own_looks and color != GREY:
        welded = [mesh.welded() for mesh in meshes]
        for mesh in separate_twin_faces([mesh for mesh in welded if len(mesh.faces)]):
            pieces.append(Drawable(make_levels(mesh, keep_appearance=True), mesh.image, mesh.surface))
    elif own_looks:
        grey_levels = [replace(level, colors=np.full_like(level.colors, GREY)) for level in plain.levels]
        pieces.append(Drawable(tuple(grey_levels)))

    finest = plain.levels[0]
    outside = Mesh.plain(finest.vertices, finest.faces)
    points, point_faces = outside.sample(_VISIBILITY_POINTS)
    face_areas = area_vectors(outside.triangles)
    point_areas = unit(face_areas[point_faces]) * length(face_areas).sum() / _VISIBILITY_POINTS
    return Shape(
        mesh=geometry,
        plain=plain,
        own=tuple(pieces),
        hull=geometry.hull,
        points=points,
        areas=point_areas,
        has_colors=has_colors(meshes),
    )


def has_colors(meshes: Sequence[Mesh]) -> bool:
    """Return whether somebody has coloured the meshes, and not just an exporter by default."""
    return _only_color(meshes) not in _DEFAULT_COLORS


def _only_color(meshes: Sequence[Mesh]) -> tuple[int, ...] | None:
    """Return the one plain colour that the meshes have. None if they have several, a texture, a metal or glass."""
    color = meshes[0].colors[0]
    for mesh in meshes:
        if mesh.image is not None or mesh.surface.metallic or mesh.surface.is_glass or (mesh.colors != color).any():
            return None
    return tuple(color.tolist())


def build_shapes(parts: Sequence[Sequence[Mesh]], own_looks: bool, few_images: bool) -> list[Shape]:
    """Build a shape for each part of one model, on several cores.

    Simplifying a heavy model takes longer than drawing `few_images` from its full meshes, so it is then left out.
    """
    face_count = sum(len(mesh.faces) for meshes in parts for mesh in meshes)
    build = functools.partial(build_shape, own_looks=own_looks, quick=few_images and face_count > _HEAVY_MODEL_FACES)
    if len(parts) == 1 or face_count <= _HEAVY_MODEL_FACES:  # Work on small arrays holds the interpreter's lock.
        return [build(meshes) for meshes in parts]
    shapes = map_in_threads(build, parts, MAX_MESH_THREADS)
    return list(tqdm(shapes, "Preparing meshes, once", len(parts), delay=2, leave=False, disable=None))
