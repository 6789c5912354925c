"""The built-in shapes. Each is made at unit size, and is stretched to its real size in a scene."""

import functools
from collections.abc import Callable

import numpy as np

from synthgen.bodies.cache import cached_arrays
from synthgen.bodies.mesh import Mesh, concatenate_meshes
from synthgen.geometry.transforms import Z, rigid_transform, stack_components, unit

_ROUND_SECTIONS = 48  # Sides of a cylinder or a cone, which keep it within 0.2% of its radius.
_SPHERE_SUBDIVISIONS = 3  # Of an icosahedron, which gives 1,280 triangles.
_LITTER_VARIANTS = 6  # Meshes of each kind. More give more variety, and take longer to prepare.
_FULL_TURN = 6.3  # Radians, roughly: the range of a random phase.

# The rest are proportions and colours that are chosen for their looks. Lengths are shares of the shape's size.
_BOARD_THICKNESS = 0.05
_LEG_CENTRE = (0.45, 0.44)
_LEG_HALF_SIZE = (0.017, 0.022)
_PAPER_COLOR = (245, 245, 240)
_PAPER_CURL = 0.02
_PAPER_SKEW_STD = 0.03
_CABLE_COLOR = (30, 30, 32)
_CABLE_SEGMENTS = 40
_CABLE_SIDES = 6
_CABLE_HARMONICS = (1, 2, 3, 5)
_CABLE_SWAY = 0.3
_CABLE_RADIUS = 0.005
_STONE_COUNT = 70
_STONE_SIDES = 5
_STONE_RADIUS_RANGE = (0.006, 0.02)
_STONE_SHADE_RANGE = (90, 200)
_STONE_TINT = (0, -6, -14)


def _cached(make: Callable[..., Mesh]) -> Callable[..., Mesh]:
    """Keep a grey mesh in the cache folder. Making it takes trimesh, which is slow to import."""

    @functools.wraps(make)
    def cached(*names: str) -> Mesh:
        def make_arrays() -> dict[str, np.ndarray]:
            mesh = make(*names)
            return {"vertices": mesh.vertices, "faces": mesh.faces}

        arrays = cached_arrays("primitives", f"{make.__name__} {names}", make_arrays, ["bodies/primitives.py"])
        return Mesh.plain(arrays["vertices"], arrays["faces"])

    return cached


@_cached
def solid(name: str) -> Mesh:
    """Return a box, a cylinder, a cone or a sphere that fills the unit cube around the origin."""
    import trimesh

    makers = {
        "box": trimesh.creation.box,
        "cylinder": lambda: trimesh.creation.cylinder(0.5, 1.0, sections=_ROUND_SECTIONS),
        "cone": lambda: trimesh.creation.cone(0.5, 1.0, sections=_ROUND_SECTIONS),
        "sphere": lambda: trimesh.creation.icosphere(_SPHERE_SUBDIVISIONS),
    }
    made = makers[name]()
    return _fit_unit_cube(Mesh.plain(made.vertices, made.faces))


def litter(name: str) -> list[Mesh]:
    """Return several different sheets of paper, cables or patches of gravel, each filling the unit cube.

    Of `sheet` there is only one.
    """
    if name == "sheet":
        return [_fit_unit_cube(_sheet())]
    make = {"paper": _paper, "cable": _cable, "gravel": _gravel}[name]
    return [_fit_unit_cube(make(np.random.default_rng(variant))) for variant in range(_LITTER_VARIANTS)]


def floor() -> Mesh:
    """Return the unit square at z = 0."""
    corners = np.array([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]]) / 2
    return Mesh.plain(corners, np.array([[0, 1, 2], [0, 2, 3]]))


@_cached
def walls() -> Mesh:
    """Return four walls and a ceiling, from z = 0 to z = 1."""
    import trimesh

    box = trimesh.creation.box()
    is_bottom = box.face_normals[:, 2] <= -0.5
    return Mesh.plain(box.vertices + Z / 2, box.faces[~is_bottom])


@_cached
def table_frame() -> Mesh:
    """Return what lies below a table's top, from z = -1 to z = 0: the board's edges and underside, and four legs."""
    import trimesh

    board = trimesh.creation.box(bounds=[[-0.5, -0.5, -_BOARD_THICKNESS], [0.5, 0.5, 0]])
    is_top = board.face_normals[:, 2] >= 0.5
    parts = [Mesh.plain(board.vertices, board.faces[~is_top])]
    leg_x, leg_y = _LEG_CENTRE
    half_x, half_y = _LEG_HALF_SIZE
    for x in (-leg_x, leg_x):
        for y in (-leg_y, leg_y):
            bounds = [[x - half_x, y - half_y, -1], [x + half_x, y + half_y, -_BOARD_THICKNESS]]
            leg = trimesh.creation.box(bounds=bounds)
            parts.append(Mesh.plain(leg.vertices, leg.faces))
    return concatenate_meshes(parts)


def _fit_unit_cube(mesh: Mesh) -> Mesh:
    centring = rigid_transform(translation=-mesh.bounds.mean(axis=0))
    scales = 1 / np.ptp(mesh.bounds, axis=0)
    return mesh.moved(np.diag([*scales, 1.0]) @ centring)


def _sheet() -> Mesh:
    """Return a flat rectangle, on which print is not distorted. It slopes, so that it has a height to be stretched."""
    x, y = np.meshgrid([0.0, 1.0], [0.0, 1.0], indexing="ij")
    return Mesh.grid(stack_components(x, y, x + y), _PAPER_COLOR)


def _paper(rng: np.random.Generator) -> Mesh:
    """Return a sheet with slightly skewed edges and one end curled."""
    x, y = np.meshgrid(np.linspace(0, 1, 5), np.linspace(0, 1, 3), indexing="ij")
    toward_curled_end = x * rng.uniform(0.6, 1) + y * rng.uniform(0, 0.4)
    height = _PAPER_CURL * toward_curled_end**3
    skewed_x = x + rng.normal(0, _PAPER_SKEW_STD) * y * x
    skewed_y = y + rng.normal(0, _PAPER_SKEW_STD) * x * y
    return Mesh.grid(stack_components(skewed_x, skewed_y, height), _PAPER_COLOR)


def _cable(rng: np.random.Generator) -> Mesh:
    """Return a meandering tube, which is as thick as it should be when stretched to about 100 x 30 x 1."""
    x = np.linspace(0, 1, _CABLE_SEGMENTS + 1)
    sway = np.zeros_like(x)
    for harmonic in _CABLE_HARMONICS:
        amplitude = rng.normal() / harmonic
        phase = rng.uniform(0, _FULL_TURN)
        sway += amplitude * np.sin(np.pi * harmonic * x + phase)
    path = stack_components(x, _CABLE_SWAY * sway / np.ptp(sway), 0.0)

    sideways = np.cross(Z, unit(np.gradient(path, axis=0)))
    angles = np.linspace(0, 2 * np.pi, _CABLE_SIDES + 1)[:, None]
    rings = sideways[:, None] * np.sin(angles) + Z * np.cos(angles)
    radii = np.where((x == 0) | (x == 1), 0.0, _CABLE_RADIUS)  # A radius of zero closes each end.
    return Mesh.grid(path[:, None] + radii[:, None, None] * rings, _CABLE_COLOR)


def _gravel(rng: np.random.Generator) -> Mesh:
    """Return stones that thin out toward the patch's edge, and are round when stretched to about 50 x 50 x 1."""
    return concatenate_meshes([_stone(rng) for _ in range(_STONE_COUNT)])


def _stone(rng: np.random.Generator) -> Mesh:
    """Return an irregular pyramid without a base, somewhere in the unit square."""
    even_angles = np.linspace(0, 2 * np.pi, _STONE_SIDES + 1)[:-1]
    angles = even_angles + rng.uniform(0, _FULL_TURN) + rng.normal(0, 0.2, _STONE_SIDES)
    base = stack_components(np.cos(angles), np.sin(angles), 0.0) * rng.uniform(0.7, 1.2, (_STONE_SIDES, 1))
    apex = [*rng.normal(0, 0.3, 2), rng.uniform(0.7, 1.1)]
    vertices = np.vstack([base, apex]) * rng.uniform(*_STONE_RADIUS_RANGE)
    faces = np.array([[side, (side + 1) % _STONE_SIDES, _STONE_SIDES] for side in range(_STONE_SIDES)])
    shade = int(rng.uniform(*_STONE_SHADE_RANGE))
    x, y = rng.triangular(-0.5, 0, 0.5, 2)
    return Mesh.plain(vertices + [x, y, 0], faces, [shade + tint for tint in _STONE_TINT])
