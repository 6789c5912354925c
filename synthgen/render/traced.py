"""Label passes from one ray through each pixel's centre. It follows any lens, and needs no GPU."""

from collections.abc import Collection

import numpy as np

from synthgen.bodies.mesh import area_vectors
from synthgen.geometry.camera import NEAR
from synthgen.geometry.transforms import apply, box_corners, dot, invert, unit, vectors
from synthgen.render.lens import pinhole_places
from synthgen.sampling.scene import Scene
from synthgen.sampling.world import World

_PAD = 1e-5  # of a box's size, for rounding
_BAND_PIXELS = 1 << 20  # Rays are cast this many at a time, since each takes a few hundred bytes on its way.


def trace_passes(world: World, scenes: Scene, row: int, view: int, passes: Collection[str]) -> dict[str, np.ndarray]:
    if not passes:
        return {}
    scene, size = scenes[row], (world.spec.image.width, world.spec.image.height)
    camera = scene.cameras[view]
    x, y = np.ascontiguousarray(np.moveaxis(pinhole_places(camera, np.eye(3), *size), 2, 0))
    poses = camera.camera_from_world @ scene.world_from_part[view]
    if x.size <= _BAND_PIXELS:
        return _trace(world, scene, poses, x, y, passes)
    found: dict[str, np.ndarray] = {}
    band_height = _BAND_PIXELS // x.shape[1]
    for top in range(0, len(x), band_height):
        rows = slice(top, top + band_height)
        for name, band in _trace(world, scene, poses, x[rows], y[rows], passes).items():
            if name not in found:
                found[name] = np.empty((len(x), *band.shape[1:]), band.dtype)
            found[name][rows] = band
    return found


def _trace(
    world: World, scene: Scene, poses: np.ndarray, x: np.ndarray, y: np.ndarray, passes: Collection[str]
) -> dict[str, np.ndarray]:
    """The passes along the rays (x, y, 1). `poses` are the parts' in the camera's frame."""
    local_from_camera = invert(poses)[:, :3] / scene.scale[..., None]
    corners = apply(poses, box_corners(world.bounds[scene.shape] * scene.scale[:, None]))
    cut = world.cut_parts(corners[..., 2])
    depth, owner, face = _nearest(world, scene, corners, cut, local_from_camera, x, y)
    depth[owner < 0] = 0
    found = {"mask": np.array([*map(world.mask_ids.get, world.names), 0], np.uint16)[owner], "depth": depth}
    if {"normals", "coords"} & set(passes):
        found |= dict(zip(("normals", "coords"), np.zeros((2, *x.shape, 3), np.float32), strict=True))
        for part in np.flatnonzero(np.bincount(owner[owner >= 0])):
            here, shape = np.nonzero(owner == part), world.shapes[scene.shape[part]]
            rays, matrix = vectors(x[here], y[here], 1.0), local_from_camera[part]
            if "normals" in passes:
                faces, which = np.unique(face[here], return_inverse=True)
                mesh = world.outside(scene.shape[part]).mesh if cut[part] else shape.mesh
                normal = unit(area_vectors(mesh.vertices[mesh.faces[faces]]) @ matrix[:, :3])[which]
                found["normals"][here] = normal * -np.sign(dot(normal, rays))[:, None]
            found["coords"][here] = (apply(matrix, rays * depth[here][:, None]) - shape.bounds[0]) * shape.per_extent
    return {name: found[name] for name in passes}


def _nearest(
    world: World,
    scene: Scene,
    corners: np.ndarray,
    cut: np.ndarray,
    local_from_camera: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For the rays (x, y, 1): the depth, the part and the face. A ray is cast only at parts whose boxes it enters.

    The (P, 8, 3) `corners` are those of the boxes. The faces of a `cut` part are numbered as in its `Outside`.
    """
    depth, (owner, face) = np.full(x.shape, np.inf, np.float32), np.full((2, *x.shape), -1, np.int32)
    ahead, places = corners[..., 2].min(axis=1) > NEAR, corners[..., :2] / corners[..., 2:].clip(NEAR)
    low, high = np.where(ahead[:, None], [places.min(axis=1), places.max(axis=1)], [[[-np.inf]], [[np.inf]]])
    columns = (x.max(axis=0) >= low[:, :1]) & (x.min(axis=0) <= high[:, :1])
    rows = (y.max(axis=1) >= low[:, 1:]) & (y.min(axis=1) <= high[:, 1:])
    shown = (scene.shape >= 0) & (corners[..., 2].max(axis=1) > NEAR) & columns.any(axis=1) & rows.any(axis=1)
    # The support first, since it hides the most. Then from near to far, and last the room around it all.
    order = corners[..., 2].mean(axis=1)
    order[world.room_parts] = 1e9 - np.array(world.room_parts)
    order[-1] = -np.inf
    walls = scene.part("walls")
    inner = apply(local_from_camera[walls], corners[shown & (np.arange(len(shown)) != walls)])
    enclosed = (np.abs(inner[..., :2]) < 0.5 + _PAD).all() and (inner[..., 2] < 1).all()
    for part in (part for part in np.argsort(order).tolist() if shown[part]):
        area = tuple(slice(*np.flatnonzero(each[part])[[0, -1]] + [0, 1]) for each in (rows, columns))
        mesh, matrix, nearest = world.shapes[scene.shape[part]].mesh, local_from_camera[part], depth[area]
        around = part == walls and enclosed  # and so behind all else
        if around and not (open_ := np.isinf(nearest)).any():
            continue
        steps = [a * x[area] + b * y[area] + c for a, b, c in matrix[:, :3].tolist()]
        enters, leaves = _crossing(mesh.bounds, matrix[:, 3], steps)
        tried = (enters <= leaves) & (open_ if around else enters < nearest * np.float32(1 - 4 * _PAD))
        if part in world.room_parts and not np.ptp(mesh.bounds[:, 2]):  # a floor or a table's top is all of its box
            nearest[tried], owner[area][tried], face[area][tried] = enters[tried], part, 0
        elif len((chosen := np.nonzero(tried))[0]):
            directions = np.column_stack([step[tried] for step in steps])
            cast = world.outside(scene.shape[part]).cast if cut[part] else mesh.cast
            distance, hit = cast(np.float32(matrix[:, 3]) + np.float32(NEAR) * directions, directions)
            nearer = (distance := distance + NEAR) < nearest[chosen]
            won = chosen[0][nearer], chosen[1][nearer]
            nearest[won], owner[area][won], face[area][won] = distance[nearer], part, hit[nearer]
    return depth, owner, face


def _crossing(bounds: np.ndarray, origin: np.ndarray, steps: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The depths at which rays enter and leave a box, given their steps along each of its axes."""
    enters, leaves = np.full_like(steps[0], NEAR), np.full_like(steps[0], np.inf)
    sides = (bounds + _PAD * np.ptp(bounds, axis=0) * [[-1], [1]] - origin).T.tolist()
    with np.errstate(divide="ignore", invalid="ignore"):
        for (low, high), step in zip(sides, steps, strict=True):
            first, second = low / step, high / step
            np.maximum(enters, np.minimum(first, second), out=enters)
            np.minimum(leaves, np.maximum(first, second), out=leaves)
    return enters, leaves
