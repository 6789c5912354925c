"""Works out, for many views at once, all that the draw loop needs: uniforms, order and levels of detail."""

from dataclasses import dataclass

import numpy as np

from synthgen.geometry.camera import NEAR, image_corners, rays
from synthgen.geometry.transforms import apply, box_corners, invert, rotate, unit, vectors
from synthgen.render.raster import shadows
from synthgen.sampling.pictures import TEXTURE_SIDE
from synthgen.sampling.scene import Scene
from synthgen.sampling.world import World
from synthgen.spec.model import MOST_LIGHTS

_SHADOW_ERROR = 2.4  # texels for each pixel of a mesh's error. A part out of view is a blur, and may differ more
_MAGNIFIED = 1.25 * TEXTURE_SIDE  # pixels across a texture, beyond which single texels would show
_FAR = 200.0
VIEW_FLOATS, PART_FLOATS = 116, 44


@dataclass
class Plan:
    """For n views of scenes with P parts."""

    views: np.ndarray  # (n, VIEW_FLOATS) the View block of glsl/blocks.glsl
    parts: np.ndarray  # (n, P, PART_FLOATS) the Part blocks
    drawn: list[list[int]]  # the parts in view, nearest first
    cut: list[list[bool]]  # for each part, whether the camera may see into it
    casters: list[list[int]]
    standing: list[list[int]]  # the casters that touch the support
    shadowed: list[bool]  # for each part, whether shadows fall on it
    magnified: list[list[bool]]  # likewise, whether its texture is
    tolerance: list[list[float]]  # for each part's level of detail, in its shape's units
    shadow_tolerance: list[list[float]]
    shadow_size: list[list[int]]
    blur: list[int]


def plan(world: World, scenes: Scene, view: int, K: np.ndarray, size: tuple[int, int], shadow_side: int) -> Plan:
    """One view of each scene, through the pinholes `K` onto a canvas of `size`."""
    n, camera_from_world = len(scenes), scenes.cameras.camera_from_world[:, view]
    world_from_camera, poses = invert(camera_from_world), scenes.world_from_part[:, view]
    clip_from_world = _projection(K, size, NEAR) @ camera_from_world
    corners = apply(poses, box_corners(world.bounds[scenes.shape] * scenes.scale[:, :, None]))
    clip = apply(clip_from_world[:, None, [0, 1, 3]], corners)
    depth, present = clip[..., 2:], scenes.shape >= 0
    outside = (clip[..., :2] > depth).all(axis=2) | (clip[..., :2] < -depth).all(axis=2)
    in_view = present & ~outside.any(axis=-1) & (depth.max(axis=(2, 3)) > NEAR)

    things = np.array([part.group not in ("walls", "floor", "table") for part in world.parts])
    focal, nearest = K[:, [0, 1], [0, 1]].max(axis=1), np.maximum(depth.min(axis=(2, 3)), NEAR)
    # A near plane as far out as it can be keeps depth fine enough to tell paper from the floor.
    closest = np.minimum(np.where(in_view & things, nearest, _FAR).min(axis=1), world_from_camera[:, 2, 3])
    clip_from_world = _projection(K, size, np.maximum(0.1 * closest, NEAR)) @ camera_from_world
    middle = depth.mean(axis=(2, 3))
    subjects = in_view & things
    distance = np.maximum((middle * subjects).sum(axis=1) / np.maximum(subjects.sum(axis=1), 1), 0.1)
    edges = rotate(world_from_camera, rays(image_corners(*size), K))
    lights = scenes.lights
    maps = shadows.fit(
        corners,
        present & things,
        in_view,
        world_from_camera,
        edges,
        distance / focal,
        lights.direction[:, 0],
        lights.softness[:, 0],
        shadow_side,
    )

    support_from_clip = np.zeros((n, 4, 4))
    support_from_clip[:, :3, :3] = np.linalg.inv(clip_from_world[:, [0, 1, 3]][:, :, [0, 1, 3]])
    padded = np.zeros((2, n, MOST_LIGHTS, 4))
    padded[:, :, : lights.color.shape[1], :3] = lights.direction, lights.color
    brightest = unit(vectors(np.cos(lights.ambient_heading), np.sin(lights.ambient_heading), 1.6))
    views = _block(
        *(m.swapaxes(1, 2) for m in (clip_from_world, maps.shadow_from_world, camera_from_world, support_from_clip)),
        world_from_camera[:, :, 3],
        *padded,
        *(np.pad(v, ((0, 0), (0, 1))) for v in (lights.ambient, brightest)),
        np.tile([*size, 0, 0], (n, 1)),
        vectors(maps.texel, 1 / shadow_side, maps.blur, maps.spread),
        leading=(n,),
    )
    order = np.argsort(np.where(things, middle, 1e6 - np.arange(len(things))), axis=1, kind="stable")
    allowed = world.spec.raster.mesh_error_px / scenes.scale.max(axis=2)
    return Plan(
        views=views,
        parts=_part_blocks(world, scenes, poses),
        drawn=[row[shown[row]].tolist() for row, shown in zip(order, in_view, strict=True)],
        cut=world.cut_parts(depth[..., 0]).tolist(),
        casters=_listed(maps.casts),
        standing=_listed(maps.casts & (corners[..., 2].min(axis=2) < shadows.CONTACT) & _solid(world)),
        shadowed=things.tolist(),
        magnified=(
            scenes.materials.tile * focal[:, None] > _MAGNIFIED * np.where(things, nearest, distance[:, None])
        ).tolist(),
        tolerance=(allowed * nearest / focal[:, None]).tolist(),
        shadow_tolerance=(
            np.where(in_view, _SHADOW_ERROR, 1 + 2 * maps.blur[:, None]) * maps.texel[:, None] * allowed
        ).tolist(),
        shadow_size=maps.size.tolist(),
        blur=maps.blur.astype(int).tolist(),
    )


def _solid(world: World) -> np.ndarray:
    """The parts that can stand on the support: not the moving links, and not sheets that lie flat on it."""
    solid = np.array([part.link not in world.collider.moving for part in world.parts])
    solid[[slot.part for slot in world.slots if "paper" in slot.thing.shape]] = False
    return solid


def _listed(chosen: np.ndarray) -> list[list[int]]:
    return [[part for part, yes in enumerate(row) if yes] for row in chosen.tolist()]


def _block(*members: np.ndarray, leading: tuple[int, ...]) -> np.ndarray:
    return np.concatenate([member.reshape(*leading, -1) for member in members], axis=-1, dtype=np.float32)


def _projection(K: np.ndarray, size: tuple[int, int], near: np.ndarray | float) -> np.ndarray:
    """`clip_from_camera`. The image's top row comes out as the framebuffer's first, so nothing is flipped later."""
    matrix = np.zeros((len(K), 4, 4))
    for axis, side in enumerate(size):
        matrix[:, axis, axis] = 2 * K[:, axis, axis] / side
        matrix[:, axis, 2] = 2 * (K[:, axis, 2] + 0.5) / side - 1
    matrix[:, 2, 2], matrix[:, 2, 3] = (_FAR + near) / (_FAR - near), -2 * _FAR * near / (_FAR - near)
    matrix[:, 3, 2] = 1
    return matrix


def _part_blocks(world: World, scenes: Scene, poses: np.ndarray) -> np.ndarray:
    m, leading = scenes.materials, scenes.shape.shape

    def with_w(xyz: np.ndarray, w: np.ndarray | float) -> np.ndarray:
        return vectors(xyz[..., 0], xyz[..., 1], xyz[..., 2], w)

    cosine, sine = np.cos(m.rotation) / m.tile, np.sin(m.rotation) / m.tile
    contrast = np.where(m.own, 1.0, m.contrast)[..., None]
    exponent = np.clip(2 / m.roughness**4 - 2, 2, 250)
    ids = world.mask_ids
    return _block(
        poses.swapaxes(-1, -2),
        with_w(scenes.scale, np.array([ids[name] for name in world.names])),
        vectors(cosine, -sine, sine, cosine),
        vectors(m.shift[..., 0], m.shift[..., 1], 0.0, 0.0),
        with_w(m.tint * contrast, (m.specular * np.minimum(0.1 + exponent / 60, 1.6)) ** 0.25),
        with_w(m.tint * m.color * (1 - contrast), exponent),
        with_w(world.bounds[scenes.shape, 0], 0.0),
        with_w(np.array([shape.per_extent for shape in world.shapes])[scenes.shape], 0.0),
        leading=leading,
    )
