"""The places on which a pile can form: the built-in bin, a mesh of the cell, and the support.

A site has a frame of its own, with z up, in which its pile is poured and settled.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from synthgen.bodies.rigid_body import rigid_body
from synthgen.geometry.transforms import (
    Z,
    box_corners,
    heading,
    invert,
    rigid_transform,
    rotate,
    rotation_about,
    transform_points,
)
from synthgen.sampling.bins import LARGEST_BIN, PlacedBin
from synthgen.sampling.fixtures import is_over_support
from synthgen.sampling.height_map import HeightMap
from synthgen.sampling.loads import Solid, typical_diagonal
from synthgen.sampling.scene import Scene
from synthgen.sampling.world import World

_CELLS_PER_PART = 12  # Of a height map, along a typical part's diagonal.
_CELLS_PER_LARGEST_PART = 24  # The points on a part would not cover more.
_MAX_CELLS = 300  # Along a side.
_CLEARANCE = 1e-3  # Metres. A part that is lower lies on the support, and one that is nearer to a wall leans on it.


@dataclass(frozen=True)
class SiteMesh:
    """A mesh of the scenery that a pile can touch."""

    solid: Solid
    site_from_mesh: np.ndarray  # (4, 4)
    pieces: list[np.ndarray]  # Those of its convex pieces that are near the pile, in the site's frame.


@dataclass(frozen=True)
class Site:
    """What a pile lies on and in."""

    world_from_site: np.ndarray  # (4, 4)
    ground: HeightMap  # Its heights are infinite where nothing may be poured.
    planes: list[tuple[np.ndarray, np.ndarray]]  # A point on each, and its normal. Nothing gets behind them.
    meshes: list[SiteMesh]
    depth: float  # From its floor to its rim, or infinite if it has none.
    holds: Callable[[np.ndarray], bool]  # Whether a part with these (k, 3) vertices has stayed where it belongs.


def bin_site(world: World, scene: Scene, placed: PlacedBin, solids: Sequence[Solid]) -> Site:
    """Return the inside of the built-in bin. `scene` is a batch of one."""
    design = placed.design
    floor = design.floor_height * placed.size[2]
    rim = floor + placed.size[2]
    points, normals = design.walls(placed.size)
    offsets = (points * normals).sum(axis=1)

    def holds(vertices: np.ndarray) -> bool:
        # The planes go on above the rim, where the real walls have ended.
        above_rim = vertices[vertices[:, 2] > rim]
        leans_on_air = (above_rim @ normals.T - offsets < _CLEARANCE).any()
        return bool(vertices[:, 2].mean() < rim + _overhang(vertices, placed.size[2]) and not leans_on_air)

    ground = _flat_ground(design.clear_floor * placed.size[:2] / 2, floor, solids)
    others = [part for name, part in world.scenery_parts.items() if name != "bin"]
    bounds = np.array([[*-placed.size[:2] / 2, floor], [*placed.size[:2] / 2, rim]])
    meshes = _meshes_within(world, scene, others, placed.world_from_bin, bounds)
    _raise_to_meshes(ground, meshes, rim)
    planes = [(floor * Z, Z), *zip(points, normals, strict=True)]
    return Site(placed.world_from_bin, ground, planes, meshes, placed.size[2], holds)


def _overhang(vertices: np.ndarray, depth: float) -> float:
    """Return how far above the rim a part's middle may be. It is zero unless the bin is a tray for this part."""
    return max(0.0, float(np.ptp(vertices[:, 2])) - depth)


def container_site(world: World, scene: Scene, name: str, reach: float, solids: Sequence[Solid]) -> Site:
    """Return the hollow of a mesh of the cell, or its top if it has none, within `reach` metres of its middle."""
    part = world.scenery_parts[name]
    world_from_mesh = scene.world_from_part[0, 0, part]
    world_from_site = rigid_transform(rotation_about(Z, heading(world_from_mesh)))
    hull = transform_points(invert(world_from_site) @ world_from_mesh, world.shapes[scene.shape[0, part]].hull)
    low = hull.min(axis=0)
    high = hull.max(axis=0)
    world_from_site = world_from_site @ rigid_transform(translation=(low + high) / 2 * [1, 1, 0])
    half_size = np.minimum((high - low)[:2] / 2, max(reach, LARGEST_BIN[0]))
    bounds = np.array([[*-half_size, low[2]], [*half_size, high[2] + reach]])

    ground = _flat_ground(half_size, -np.inf, solids)
    _raise_to_meshes(ground, _meshes_within(world, scene, [part], world_from_site, bounds), high[2])
    _, width, thickness = np.median([solid.extents for solid in solids], axis=0)
    ground.bridge(width)
    hollow = ground.hollow(low[2], thickness / 4)
    has_hollow = hollow.any()
    is_allowed = hollow if has_hollow else np.isfinite(ground.heights)
    ground.heights[:] = np.where(is_allowed, ground.heights.clip(min=low[2]), np.inf)
    meshes = _meshes_within(world, scene, list(world.scenery_parts.values()), world_from_site, bounds)
    _raise_to_meshes(ground, meshes, high[2])
    lowest = ground.heights.min()

    def holds(vertices: np.ndarray) -> bool:
        middle = vertices.mean(axis=0)
        is_over_it = (np.abs(middle[:2]) < half_size).all() and is_allowed.flat[ground.cells(middle)]
        if not has_hollow:
            return bool(is_over_it and middle[2] > lowest)
        return bool(is_over_it and middle[2] < high[2] + _overhang(vertices, high[2] - lowest))

    # The plane catches what falls out, and is the floor of a frame that stands on the support.
    return Site(world_from_site, ground, [(low[2] * Z, Z)], meshes, high[2] - lowest if has_hollow else np.inf, holds)


def support_site(world: World, scene: Scene, bounds: np.ndarray, solids: Sequence[Solid]) -> Site:
    """Return the support within (2, 2) bounds in the world's x and y, with the scenery that stands there."""
    world_from_site = rigid_transform(translation=[*bounds.mean(axis=0), 0.0])
    half_size = np.ptp(bounds, axis=0) / 2
    near = np.array([[*-half_size, -_CLEARANCE], [*half_size, np.inf]])
    meshes = _meshes_within(world, scene, list(world.scenery_parts.values()), world_from_site, near)
    ground = _flat_ground(half_size, 0.0, solids)
    _raise_to_meshes(ground, meshes, max((piece[:, 2].max() for mesh in meshes for piece in mesh.pieces), default=0))

    def holds(vertices: np.ndarray) -> bool:
        lowest = transform_points(world_from_site, vertices[vertices[:, 2] < _CLEARANCE])
        is_on_support = is_over_support(scene, np.zeros(1, int), lowest[None])[0]
        return bool(is_on_support and (np.abs(vertices[:, :2]) < half_size).all())

    return Site(world_from_site, ground, [(np.zeros(3), Z)], meshes, np.inf, holds)


def _flat_ground(half_size: np.ndarray, height: float, solids: Sequence[Solid]) -> HeightMap:
    cell = max(
        typical_diagonal(solids) / _CELLS_PER_PART,
        max(solid.diagonal for solid in solids) / _CELLS_PER_LARGEST_PART,
        2 * half_size.max() / _MAX_CELLS,
    )
    return HeightMap.flat(half_size, cell, height)


def scenery_solid(world: World, shape: int, scale: np.ndarray) -> Solid:
    """Return a mesh of the cell, or the built-in bin as it is seen from outside."""
    loaded = world.shapes[shape]
    max_scale = 2.0 ** np.ceil(np.log2(scale.max()))  # Bins of about one size share their pieces.
    return Solid(shape, scale, loaded.mesh, rigid_body(loaded, max_scale, is_still=True).scaled(scale))


def _meshes_within(
    world: World, scene: Scene, parts: list[int], world_from_site: np.ndarray, bounds: np.ndarray
) -> list[SiteMesh]:
    """Return those of these parts of the scenery that reach into (2, 3) bounds in the site's frame."""

    def reaches_in(points: np.ndarray) -> bool:
        return bool((points.max(axis=0) > bounds[0]).all() and (points.min(axis=0) < bounds[1]).all())

    meshes = []
    for part in parts:
        shape = scene.shape[0, part]
        scale = scene.scale[0, part]
        site_from_mesh = invert(world_from_site) @ scene.world_from_part[0, 0, part]
        if reaches_in(transform_points(site_from_mesh, box_corners(world.bounds[shape] * scale))):
            solid = scenery_solid(world, shape, scale)
            pieces = [transform_points(site_from_mesh, piece) for piece in solid.body.pieces]
            meshes.append(SiteMesh(solid, site_from_mesh, list(filter(reaches_in, pieces))))
    return meshes


def _raise_to_meshes(ground: HeightMap, meshes: list[SiteMesh], ceiling: float) -> None:
    """Raise the ground to what the meshes have below the ceiling. Rays find their floors, and points their walls."""
    start = ceiling + _CLEARANCE
    for mesh in meshes:
        solid = mesh.solid
        mesh_from_site = invert(mesh.site_from_mesh)
        origins = transform_points(mesh_from_site, ground.centres(start))
        down = np.broadcast_to(rotate(mesh_from_site, -Z[None]), origins.shape)
        depths, _ = solid.mesh.cast(origins / solid.scale, down / solid.scale)
        np.maximum(ground.heights, start - depths.reshape(ground.heights.shape), out=ground.heights)
        points = transform_points(mesh.site_from_mesh, solid.body.points)
        ground.raise_to(points[points[:, 2] < start])
