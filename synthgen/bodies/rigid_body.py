"""A shape as the physics engine sees it: convex pieces and a distribution of mass. They are cached on disk."""

import weakref
from dataclasses import dataclass, fields, replace

import numpy as np

from synthgen.bodies.cache import cached_arrays, is_cached
from synthgen.bodies.mesh import Mesh, distinct_faces
from synthgen.bodies.shape import Shape
from synthgen.geometry.transforms import length

# The pieces stand out from the surface by this much, in metres or as a share of a small shape's diagonal. They do so by
# more only in narrow holes, and where the pieces have run out.
_TOLERANCE = 5e-4
_TOLERANCE_SHARE = 0.008
_THINNING = 0.5  # In tolerances. The surface stands out from the pieces by no more, which bounds how far parts overlap.
_MAX_PIECES = 24  # Of a shape that moves. Each one that touches another costs time in every step.
_MAX_PIECES_OF_LARGE = 48  # A large shape has the same tolerance, and so needs more.
_LARGE_DIAGONAL = 0.15  # Metres.
_MAX_STILL_PIECES = 160
_POINTS = 600  # On a shape that moves. They cover it at the resolution of a pile's height map.
_STILL_POINTS = 30_000
_MIN_VOLUME_SHARE = 1e-3  # Of the hull's volume. A mesh that holds less is a sheet, with its mass in its surface.
_CODE = [f"bodies/{name}.py" for name in ("convex_pieces", "levels", "mesh", "rigid_body", "solids", "surface")]


@dataclass(frozen=True, eq=False)
class RigidBody:
    """All is in the shape's own frame."""

    vertices: np.ndarray  # (n, 3) of all the convex pieces, one piece after another
    piece_starts: np.ndarray  # (pieces - 1,) where each piece but the first begins
    hull: np.ndarray  # (k, 3) the few vertices that give the convex hull of the whole
    points: np.ndarray  # (s, 3) spread over the surface and along its edges
    centre: np.ndarray  # (3,) of mass
    covariance: np.ndarray  # (3, 3) of the surface, which stands in for that of the mass

    @property
    def pieces(self) -> list[np.ndarray]:
        """The (k, 3) vertices of each convex piece."""
        return np.split(self.vertices, self.piece_starts)

    def scaled(self, scale: np.ndarray) -> "RigidBody":
        """Return the body stretched by (3,) factors."""
        return replace(
            self,
            vertices=self.vertices * scale,
            hull=self.hull * scale,
            points=self.points * scale,
            centre=self.centre * scale,
            covariance=self.covariance * np.outer(scale, scale),
        )


_loaded: weakref.WeakKeyDictionary[Shape, dict[str, RigidBody]] = weakref.WeakKeyDictionary()


def rigid_body(shape: Shape, max_scale: float = 1.0, is_still: bool = False) -> RigidBody:
    """Return the body of a shape that scenes scale by up to `max_scale`. One that `is_still` gets more detail."""
    key = _key(shape, max_scale, is_still)
    bodies = _loaded.setdefault(shape, {})
    if key not in bodies:
        bodies[key] = RigidBody(**cached_arrays("rigid", key, lambda: _build(shape, max_scale, is_still), _CODE))
    return bodies[key]


def has_cached_body(shape: Shape, max_scale: float = 1.0, is_still: bool = False) -> bool:
    """Return whether `rigid_body` has nothing to compute."""
    return is_cached("rigid", _key(shape, max_scale, is_still), _CODE)


def _key(shape: Shape, max_scale: float, is_still: bool) -> str:
    return f"{shape.mesh.digest} {max_scale:.6g} {is_still}"


def _build(shape: Shape, max_scale: float, is_still: bool) -> dict[str, np.ndarray]:
    from scipy.spatial import ConvexHull

    from synthgen.bodies.convex_pieces import convex_pieces, thinned_hull
    from synthgen.bodies.solids import volume_and_centroid

    finest = shape.plain.levels[0]  # It faces out, and has no buried faces. A sheet is in it once for each side.
    surface = Mesh.plain(finest.vertices, finest.faces[distinct_faces(finest.faces)[0]])
    diagonal = float(shape.mesh.diagonal) * max_scale
    tolerance = min(_TOLERANCE, _TOLERANCE_SHARE * diagonal) / max_scale
    max_pieces = _MAX_PIECES_OF_LARGE if diagonal > _LARGE_DIAGONAL else _MAX_PIECES
    pieces = convex_pieces(surface, tolerance, _MAX_STILL_PIECES if is_still else max_pieces)
    pieces = [thinned_hull(piece, _THINNING * tolerance) for piece in pieces]
    vertices = np.vstack(pieces)

    point_count = _STILL_POINTS if is_still else _POINTS
    on_faces, _ = surface.sample(point_count // 2)
    volume, centroid = volume_and_centroid(shape.mesh)
    is_solid = volume > _MIN_VOLUME_SHARE * ConvexHull(vertices, qhull_options="QJ").volume
    body = RigidBody(
        vertices=vertices,
        piece_starts=np.cumsum([len(piece) for piece in pieces])[:-1],
        hull=thinned_hull(vertices, tolerance),
        points=np.vstack([on_faces, _along_edges(surface, point_count // 2)]),
        centre=centroid if is_solid else on_faces.mean(axis=0),
        covariance=np.cov(on_faces.T),
    )
    return {field.name: getattr(body, field.name) for field in fields(body)}


def _along_edges(mesh: Mesh, count: int) -> np.ndarray:
    """Return (count, 3) points on the triangles' edges. They find the top of a thin wall, which has little area."""
    starts = mesh.triangles.reshape(-1, 3)
    vectors = np.roll(mesh.triangles, -1, axis=1).reshape(-1, 3) - starts
    rng = np.random.default_rng(0)
    edges = rng.choice(len(starts), count, p=length(vectors) / length(vectors).sum())
    return starts[edges] + vectors[edges] * rng.random((count, 1))
