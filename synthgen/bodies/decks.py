"""Finds a mesh's decks: the flat surfaces that things can stand on, such as the boards of a shelf.

A deck may have gaps, as between slats or rollers. A thing can span a gap that is narrower than half of itself.
"""

import functools
from dataclasses import dataclass

import numpy as np

from synthgen.bodies.cache import cached_arrays
from synthgen.bodies.interior import is_inside
from synthgen.bodies.mesh import Mesh, area_vectors
from synthgen.bodies.outside import OuterSurface
from synthgen.geometry.transforms import dot, rigid_transform, transform_points, unit

MAX_SLOPE = np.radians(20)  # Things would slide off a steeper surface.
FLATNESS = 1e-3  # Metres by which a deck may differ from its plane.
SPANNED_SHARE = 0.5  # Of a thing's width: the widest gap that it can stand across.
_MAX_GAP = 0.1  # Metres. A wider gap is no part of the deck.
_MAX_DECKS = 32
_SAMPLES = 20_000  # Points on the faces that look up. The planes are fitted to them.
_MIN_SAMPLES = 20  # On one deck.
_TRIED_POINTS = 64  # In the search for each plane.
_MIN_CREST_COSINE = np.cos(np.radians(15))  # Between a plane and the facets on top of a roller or a wire.
_MIN_PARALLEL_COSINE = np.cos(np.radians(3))
_FLANK_DEPTH = 0.01  # Metres below a plane in which slanted facets are the flanks of its rollers, and no deck.
_AXIS_PREFERENCE = 1.2  # A plane that is level, or square to the mesh's axes, wins over one that fits hardly better.
_MIN_PIXEL = 1e-3  # Metres.
_MAX_PIXELS = 1000  # Along a deck's longer side.
_BORDER = 3  # Pixels around a deck.


@dataclass(frozen=True, eq=False)
class Deck:
    """A map of one flat surface. Pixel (i, j) lies at (i, j, 0) * pixel in the deck's frame, whose z is its normal."""

    mesh_from_deck: np.ndarray  # (4, 4)
    pixel: float  # Metres.
    gaps: np.ndarray  # The width of the gap that each pixel lies in: 0 on the surface, and infinity beyond its edge.

    @functools.cached_property
    def pixels(self) -> np.ndarray:
        """The flat indices of the pixels that belong to the deck."""
        return np.flatnonzero(np.isfinite(self.gaps))

    @property
    def area(self) -> float:
        """Square metres, with its gaps."""
        return len(self.pixels) * self.pixel**2

    @functools.cached_property
    def centre(self) -> np.ndarray:
        """(3,): the middle of the map, in the mesh's frame."""
        middle = np.append(self.pixel * (np.array(self.gaps.shape) - 1) / 2, 0.0)
        return transform_points(self.mesh_from_deck, middle[None])[0]

    @functools.cached_property
    def thing_widths(self) -> tuple[float, float]:
        """The narrowest thing that spans its usual gap, and the widest that it has room for, in metres."""
        from scipy import ndimage

        usual_gap = float(np.median(self.gaps.flat[self.pixels]))
        radius = float(ndimage.distance_transform_edt(np.isfinite(self.gaps)).max())
        return usual_gap / SPANNED_SHARE, 2 * radius * self.pixel

    def point(self, lottery: np.ndarray) -> np.ndarray:
        """Return (n, 3) points in the mesh's frame, spread evenly over the deck by (n, 3) numbers in [0, 1)."""
        chosen = self.pixels[(lottery[:, 0] * len(self.pixels)).astype(int)]
        positions = np.column_stack(np.unravel_index(chosen, self.gaps.shape)) + lottery[:, 1:] - 0.5
        return transform_points(self.mesh_from_deck, np.pad(positions * self.pixel, [(0, 0), (0, 1)]))

    def gap_at(self, points: np.ndarray) -> np.ndarray:
        """Return the width of the gap below (..., 3) points of the mesh's frame."""
        positions = (points - self.mesh_from_deck[:3, 3]) @ self.mesh_from_deck[:3, :2] / self.pixel
        indices = np.clip(np.rint(positions), 0, np.array(self.gaps.shape) - 1).astype(int)
        return self.gaps[indices[..., 0], indices[..., 1]]


def find_decks(surface: OuterSurface, up: np.ndarray) -> list[Deck]:
    """Return the decks of a mesh whose (3,) direction `up` points up, the lowest first. They are cached on disk."""

    def build() -> dict[str, np.ndarray]:
        decks = [_map_deck(surface, *plane) for plane in _find_planes(surface.culled, up)]
        decks = sorted((deck for deck in decks if len(deck.pixels)), key=lambda deck: deck.centre @ up)
        arrays = {f"gaps{index}": deck.gaps for index, deck in enumerate(decks)}
        arrays["poses"] = np.array([deck.mesh_from_deck for deck in decks])
        arrays["pixels"] = np.array([deck.pixel for deck in decks])
        return arrays

    arrays = cached_arrays("decks", f"{surface.culled.digest} {up.tolist()}", build)
    poses_and_pixels = zip(arrays["poses"], arrays["pixels"].tolist(), strict=True)
    return [Deck(pose, pixel, arrays[f"gaps{index}"]) for index, (pose, pixel) in enumerate(poses_and_pixels)]


def _find_planes(mesh: Mesh, up: np.ndarray) -> list[tuple[np.ndarray, float, np.ndarray]]:
    """Return the planes that hold the most of the faces that look up: each one's normal, height and (m, 3) vertices."""
    face_normals = unit(area_vectors(mesh.triangles))
    looks_up = face_normals @ up > np.cos(MAX_SLOPE)
    if not looks_up.any():
        return []
    upward = Mesh.plain(mesh.vertices, mesh.faces[looks_up])
    points, faces = upward.sample(_SAMPLES)
    normals = face_normals[looks_up][faces]
    triangles = upward.triangles[faces]
    nearest_axis = np.sign(up) * (np.arange(3) == np.abs(up).argmax())

    planes: list[tuple[np.ndarray, float, np.ndarray]] = []
    while len(points) >= _MIN_SAMPLES and len(planes) < _MAX_DECKS:
        normal, is_on = _best_plane(points, normals, [nearest_axis, up])
        if is_on.sum() < _MIN_SAMPLES:
            break
        height = float(np.median((triangles[is_on] @ normal).max(axis=1)))
        planes.append((normal, height, triangles[is_on].reshape(-1, 3)))
        is_flank = (np.abs(points @ normal - height) < _FLANK_DEPTH) & (normals @ normal < _MIN_PARALLEL_COSINE)
        is_left = ~is_on & ~is_flank
        points = points[is_left]
        normals = normals[is_left]
        triangles = triangles[is_left]
    return planes


def _best_plane(points: np.ndarray, normals: np.ndarray, axes: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return the normal of the plane that fits most of the (n, 3) points, and (n,) whether each lies on it."""
    tried = np.linspace(0, len(points) - 1, _TRIED_POINTS).astype(int)
    plane_normals = np.vstack([normals[tried], np.repeat(axes, len(tried), axis=0)])
    heights = dot(plane_normals, np.tile(points[tried], (1 + len(axes), 1)))
    closeness = np.maximum(1 - np.abs(plane_normals @ points.T - heights[:, None]) / FLATNESS, 0)
    closeness *= plane_normals @ normals.T > _MIN_CREST_COSINE
    scores = closeness.sum(axis=1)
    scores[len(tried) :] *= _AXIS_PREFERENCE
    best = scores.argmax()
    return plane_normals[best], closeness[best] > 0


def _map_deck(surface: OuterSurface, normal: np.ndarray, height: float, vertices: np.ndarray) -> Deck:
    """Cast a grid of short rays through a plane, to find where the mesh lies in it."""
    from scipy import ndimage

    mesh_axis = np.eye(3)[np.abs(normal).argmin()]
    x_axis = unit(mesh_axis - normal * (mesh_axis @ normal))
    rotation = np.column_stack([x_axis, np.cross(normal, x_axis), normal])
    # The samples may have missed the small faces at the deck's rim, so all the vertices in its plane count.
    all_vertices = surface.mesh.vertices
    in_plane = np.vstack([vertices, all_vertices[np.abs(all_vertices @ normal - height) < FLATNESS]]) @ rotation[:, :2]
    extent = np.ptp(in_plane, axis=0)
    pixel = max(_MIN_PIXEL, float(extent.max()) / _MAX_PIXELS)
    # With half a pixel more, no ray runs along the deck's very edge.
    origin = np.append(in_plane.min(axis=0) - (_BORDER - 0.5) * pixel, height)
    mesh_from_deck = rigid_transform(rotation, rotation @ origin)

    shape = tuple(np.ceil(extent / pixel).astype(int) + 2 * _BORDER)
    grid = np.moveaxis(np.indices(shape), 0, -1) * pixel
    starts = transform_points(mesh_from_deck, np.dstack([grid, np.full(shape, FLATNESS)]))
    depths, _ = surface.mesh.cast(starts.reshape(-1, 3), np.broadcast_to(-normal, (starts[..., 0].size, 3)))
    is_surface = depths.reshape(shape) < 2 * FLATNESS

    gaps = pixel * np.minimum(_gap_lengths(is_surface), _gap_lengths(is_surface.T).T)
    is_beyond = gaps > _MAX_GAP
    # The deck gives up its outermost pixels, which may be half in the air. At the foot of a wall it keeps them.
    is_rim = is_beyond & ndimage.binary_dilation(~is_beyond, np.ones((3, 3)))
    is_drop = is_beyond.copy()
    is_drop[is_rim] = ~is_inside(surface, starts[is_rim])
    gaps[is_beyond | ndimage.binary_dilation(is_drop, np.ones((3, 3)))] = np.inf
    return Deck(mesh_from_deck, pixel, gaps.astype(np.float32))


def _gap_lengths(is_surface: np.ndarray) -> np.ndarray:
    """Return the length of the run of empty pixels, down its column, that each pixel is in. An open run is infinite."""
    positions = np.arange(len(is_surface), dtype=float)[:, None]
    before = np.maximum.accumulate(np.where(is_surface, positions, -np.inf))
    after = np.minimum.accumulate(np.where(is_surface, positions, np.inf)[::-1])[::-1]
    return after - before
