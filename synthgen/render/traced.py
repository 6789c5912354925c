"""Label passes from one ray through each pixel's centre. Exact for any lens, and needs no GPU."""

from collections.abc import Collection

import numpy as np

from synthgen.bodies.mesh import area_vectors
from synthgen.geometry.camera import NEAR, rays
from synthgen.geometry.transforms import dot, invert, rotate, unit
from synthgen.sampling.scene import Scene
from synthgen.sampling.sight import cast
from synthgen.sampling.world import World

_CHUNK = 1 << 16  # rays at a time


def trace_passes(world: World, scenes: Scene, row: int, view: int, passes: Collection[str]) -> dict[str, np.ndarray]:
    if not passes:
        return {}
    width, height = world.spec.image.width, world.spec.image.height
    pixels = np.indices((height, width), float)[::-1].reshape(2, -1).T
    chunks = [
        _trace(world, scenes[row : row + 1], view, pixels[i : i + _CHUNK], passes)
        for i in range(0, len(pixels), _CHUNK)
    ]
    joined = {name: np.concatenate([chunk[name] for chunk in chunks]) for name in passes}
    return {name: values.reshape(height, width, *values.shape[1:]) for name, values in joined.items()}


def _trace(world: World, scene: Scene, view: int, pixels: np.ndarray, passes: Collection[str]) -> dict[str, np.ndarray]:
    camera, count = scene.cameras[0, view], len(pixels)
    seen = rays(pixels, camera.K, camera.distortion)
    directions = rotate(invert(camera.camera_from_world), seen)
    depth, owner, face = np.full(count, np.inf, np.float32), np.full(count, -1), np.zeros(count, int)
    everything = list(range(len(world.parts)))
    for part, (_, ray), distance, hit in cast(
        world, scene, view, directions[None], everything, np.ones((1, count), bool), NEAR
    ):
        nearer = distance < depth[ray]
        ray = ray[nearer]
        depth[ray], owner[ray], face[ray] = distance[nearer], part, hit[nearer]
    depth[owner < 0] = 0
    ids = np.array([*(world.mask_ids[name] for name in world.names), 0])
    normals, coords = np.zeros((2, count, 3), np.float32)
    for part in np.unique(owner[owner >= 0]) if {"normals", "coords"} & set(passes) else ():
        here, shape, scale = owner == part, world.shapes[scene.shape[0, part]], scene.scale[0, part]
        camera_from_part = camera.camera_from_world @ scene.world_from_part[0, view, part]
        normal = unit(rotate(camera_from_part, area_vectors(shape.mesh.vertices[shape.mesh.faces[face[here]]]) / scale))
        normals[here] = normal * -np.sign(dot(normal, seen[here]))[:, None]
        local = (seen[here] * depth[here, None] - camera_from_part[:3, 3]) @ camera_from_part[:3, :3] / scale
        coords[here] = (local - shape.bounds[0]) * shape.per_extent
    return {"mask": ids[owner], "depth": depth, "normals": normals, "coords": coords}
