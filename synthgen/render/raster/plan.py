"""Works out, for many views at once, all that the draw loop needs: uniforms, order and levels of detail.

Here `things` are all parts but the walls, the floor and the table: links, objects, distractors, bins, cells.
"""

from dataclasses import dataclass

import numpy as np

from synthgen.geometry.camera import NEAR, image_corners, rays
from synthgen.geometry.transforms import box_corners, invert, length, rotate, stack_components, transform_points
from synthgen.render.raster import panels
from synthgen.render.raster.room_view import view_room
from synthgen.render.raster.shadows import CONTACT_HEIGHT, NARROW_BLUR, fit_shadow_maps
from synthgen.render.raster.uniforms import pack_part_blocks, pack_view_blocks
from synthgen.sampling.pictures import TEXTURE_SIDE
from synthgen.sampling.scene import Scene
from synthgen.sampling.world import World, object_size_of
from synthgen.spec.layout import SHEETS

_FAR = 200.0  # Metres to the far plane, which lies beyond any room.
_NEAR_PLANE_SHARE = 0.1  # Of the distance to the nearest thing. The rest is a margin, so that nothing is clipped.
_MIN_SUBJECT_DISTANCE = 0.1  # Metres, times the scene's size. It stands in where no thing is in view.
_BEHIND_ALL = 1e6  # Metres. A sort key beyond the depth of any thing.
_SHADOW_ERROR_TEXELS = 1.8  # The error of a shadow's mesh, for each pixel of error that the image's mesh may have.
# A face that is no longer than a shadow's edge is wide looks its shadows up at its vertices.
_SHARP_SMALL_EDGE_PX = 7
_SOFT_SMALL_EDGE_PX = 12
_MAGNIFIED_PX = 1.25 * TEXTURE_SIDE  # Across one repeat of a texture. Beyond this, single texels would show.


@dataclass
class DrawPlan:
    """For n views of scenes with P parts. Most fields are lists, which the draw loop indexes faster than arrays."""

    view_blocks: np.ndarray  # (n, VIEW_FLOATS)
    part_blocks: np.ndarray  # (n, P, PART_FLOATS)
    in_view: list[list[int]]  # the parts to draw in each view, nearest first
    casters: list[list[int]]  # the parts that cast a shadow into each view
    on_support: list[list[int]]  # the casters that touch the support
    receives_shadows: list[bool]  # (P,) whether the part looks shadows up by depth. The support has blurred ones.
    support_fills_view: list[bool]  # (n,)
    hides_others: list[list[bool]]  # (n, P) whether another part may lie behind this one
    may_have_panels: list[list[bool]]  # (n, P) whether the part is large enough in the image for that
    middle_pixel_size: list[list[float]]  # (n, P) the metres that a pixel covers at the part's middle
    max_small_edge: list[list[float]]  # (n, P) the longest edge of a face that is lit at its vertices, in shape units
    finish: list[list[list[float]]]  # (n, P, 5) metallic, roughness, specular, relief and transmission
    is_cut: list[list[bool]]  # (n, P) whether the near plane cuts the part, so that the camera may see into it
    is_magnified: list[list[bool]]  # (n, P) whether the part is so near that single texels of its texture would show
    tolerance: list[list[float]]  # (n, P) the error that a level of detail may have, in its shape's units
    shadow_tolerance: list[list[float]]  # (n, P) the same, for the shadow map
    shadow_size: list[list[int]]  # (n, 2) the shadow map's texels in use
    shadow_blur: list[int]  # (n,) how many texels of the shadow map lie across one texel of its blurred copy


def plan(world: World, scenes: Scene, view: int, K: np.ndarray, size: tuple[int, int], shadow_side: int) -> DrawPlan:
    """Plan one view of each of n scenes, through the (n, 3, 3) pinholes `K` onto a canvas of `size`.

    `shadow_side` is the side of the shadow map, in texels.
    """
    camera_from_world = scenes.cameras.camera_from_world[:, view]
    world_from_camera = invert(camera_from_world)
    world_from_part = scenes.world_from_part[:, view]
    focal = K[:, [0, 1], [0, 1]].max(axis=1)
    is_present = scenes.shape >= 0
    is_thing = np.array([part.group not in ("walls", "floor", "table") for part in world.parts])

    corners = transform_points(world_from_part, box_corners(world.bounds[scenes.shape] * scenes.scale[:, :, None]))
    in_frustum, corner_depths = _cull(corners, _projection(K, size, NEAR) @ camera_from_world)
    frustum_edges = rotate(world_from_camera, rays(image_corners(*size), K))
    in_view = is_present & in_frustum
    room = view_room(world, scenes, view, corners, in_view, world_from_camera[:, :3, 3], frustum_edges)
    in_view &= ~room.is_hidden

    extents = np.ptp(world.bounds, axis=1)[scenes.shape] * scenes.scale
    object_size = _object_size(world, extents, is_present)
    scene_size = np.ones(len(scenes)) if world.spec.scene.has_robot else object_size
    # A bench or a conveyor can be far larger than what lies on it. It counts only where nothing else is in view.
    is_scenery = np.isin(np.arange(len(world.parts)), list(world.scenery_parts.values()))
    is_subject = in_view & is_thing & ~is_scenery
    is_subject |= in_view & is_scenery & ~is_subject.any(axis=1, keepdims=True)
    min_depth = np.maximum(corner_depths.min(axis=2), NEAR)
    mean_depth = corner_depths.mean(axis=2)
    subject_distance = (mean_depth * is_subject).sum(axis=1) / np.maximum(is_subject.sum(axis=1), 1)
    subject_distance = np.maximum(subject_distance, _MIN_SUBJECT_DISTANCE * scene_size)

    # A near plane as far out as it can be keeps depth fine enough to tell paper from the floor.
    camera_height = world_from_camera[:, 2, 3]
    clearance = np.minimum(np.where(in_view & is_thing, min_depth, _FAR).min(axis=1), camera_height)
    near = np.maximum(_NEAR_PLANE_SHARE * clearance, NEAR)

    shadow_maps = fit_shadow_maps(
        corners=corners,
        can_cast=is_present & is_thing,
        in_view=in_view,
        is_subject=is_subject if world.spec.scene.cell else None,
        world_from_camera=world_from_camera,
        frustum_edges=frustum_edges,
        pixel_size=subject_distance / focal,
        lights=scenes.lights,
        scene_size=scene_size,
        side=shadow_side,
    )
    view_blocks = pack_view_blocks(
        clip_from_camera=_projection(K, size, near),
        camera_from_world=camera_from_world,
        K=K,
        lights=scenes.lights,
        shadow_maps=shadow_maps,
        scene_size=scene_size,
        object_size=object_size,
        contact_shading=world.spec.raster.contact_shading,
        size=size,
        shadow_side=shadow_side,
    )

    touches_support = (corners[..., 2].min(axis=2) < CONTACT_HEIGHT * scene_size[:, None]) & _can_stand(world)
    touches_support &= not world.spec.raster.contact_shading  # That darkens the support too.
    texture_depth = np.where(is_thing, min_depth, subject_distance[:, None])
    is_magnified = scenes.materials.tile * focal[:, None] > _MAGNIFIED_PX * texture_depth
    # A part's scale is in metres for each unit of its shape. So this, times the metres that a pixel covers at the part,
    # is the error that its mesh may have in the shape's units.
    scaled_error_px = world.spec.raster.mesh_error_px / scenes.scale.max(axis=2)
    # Of a part that is out of view only a blurred shadow shows, so its mesh may differ more.
    shadow_error_texels = np.where(in_view, _SHADOW_ERROR_TEXELS, 1 + 2 * shadow_maps.blur[:, None])
    middle_pixel_size = np.maximum(mean_depth, NEAR) / focal[:, None]
    near_pixel_size = (min_depth / focal[:, None] + middle_pixel_size) / 2
    small_edge_px = np.where(shadow_maps.blur > NARROW_BLUR, _SOFT_SMALL_EDGE_PX, _SHARP_SMALL_EDGE_PX)[:, None]
    largest_side_area = np.sort(extents, axis=2)[..., 1:].prod(axis=2)
    materials = scenes.materials
    finish = stack_components(
        materials.metallic, materials.roughness, materials.specular, materials.relief, materials.transmission
    )
    return DrawPlan(
        view_blocks=view_blocks,
        part_blocks=pack_part_blocks(scenes, world_from_part, shadow_maps),
        in_view=_drawing_order(in_view, is_thing & ~is_scenery, is_scenery, mean_depth),
        casters=_true_indices(shadow_maps.casts),
        on_support=_true_indices(shadow_maps.casts & touches_support),
        receives_shadows=is_thing.tolist(),
        support_fills_view=room.support_fills_view.tolist(),
        hides_others=room.hides_others.tolist(),
        may_have_panels=(largest_side_area > panels.MIN_AREA_PX * middle_pixel_size**2).tolist(),
        middle_pixel_size=middle_pixel_size.tolist(),
        max_small_edge=(small_edge_px * near_pixel_size / scenes.scale.max(axis=2)).tolist(),
        finish=finish.tolist(),
        is_cut=world.cut_parts(corner_depths).tolist(),
        is_magnified=is_magnified.tolist(),
        tolerance=(scaled_error_px * min_depth / focal[:, None]).tolist(),
        shadow_tolerance=(shadow_error_texels * shadow_maps.texel_size[:, None] * scaled_error_px).tolist(),
        shadow_size=shadow_maps.size.tolist(),
        shadow_blur=shadow_maps.blur.astype(int).tolist(),
    )


def _object_size(world: World, extents: np.ndarray, is_present: np.ndarray) -> np.ndarray:
    """Return (n,): the size of each scene's objects, as `times: object_size` has it. `extents` is (n, P, 3) metres."""
    objects = [slot.part for slot in world.slots if slot.labelled]
    counts = is_present[:, objects].sum(axis=1)
    squares = (np.square(length(extents[:, objects])) * is_present[:, objects]).sum(axis=1)
    return np.where(counts > 0, object_size_of(np.sqrt(squares / np.maximum(counts, 1))), world.max_object_size)


def _projection(K: np.ndarray, size: tuple[int, int], near: np.ndarray | float) -> np.ndarray:
    """Return (n, 4, 4) `clip_from_camera`. The image's top row is the framebuffer's first, so nothing is flipped."""
    matrix = np.zeros((len(K), 4, 4))
    for axis, side in enumerate(size):
        matrix[:, axis, axis] = 2 * K[:, axis, axis] / side
        matrix[:, axis, 2] = 2 * (K[:, axis, 2] + 0.5) / side - 1
    matrix[:, 2, 2] = (_FAR + near) / (_FAR - near)
    matrix[:, 2, 3] = -2 * _FAR * near / (_FAR - near)
    matrix[:, 3, 2] = 1
    return matrix


def _cull(corners: np.ndarray, clip_from_world: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return whether each of (n, P, 8, 3) boxes may reach into the frustum, and the (n, P, 8) depths of its corners."""
    clip = transform_points(clip_from_world[:, None, [0, 1, 3]], corners)
    xy = clip[..., :2]
    w = clip[..., 2:]
    beyond_a_side = (xy > w).all(axis=2) | (xy < -w).all(axis=2)
    depths = w[..., 0]
    return ~beyond_a_side.any(axis=-1) & (depths.max(axis=2) > NEAR), depths


def _drawing_order(
    in_view: np.ndarray, is_thing: np.ndarray, is_scenery: np.ndarray, depth: np.ndarray
) -> list[list[int]]:
    """Return each view's things from near to far, then its scenery and its room, so that hidden pixels go unshaded."""
    # The world lists walls, floor and table from the outside in. Subtracting the index draws them from the inside out.
    keys = np.where(is_thing, depth, _BEHIND_ALL - np.arange(len(is_thing)))
    keys = np.where(is_scenery, _BEHIND_ALL / 2 + depth, keys)
    orders = np.argsort(keys, axis=1, kind="stable")
    return [order[is_in_view[order]].tolist() for order, is_in_view in zip(orders, in_view, strict=True)]


def _can_stand(world: World) -> np.ndarray:
    """Return (P,): the parts that can stand on the support. Moving links cannot, nor can sheets that lie flat on it."""
    can_stand = np.array([part.link not in world.collider.moving for part in world.parts])
    can_stand[[slot.part for slot in world.slots if not set(SHEETS).isdisjoint(slot.thing.shape)]] = False
    return can_stand


def _true_indices(flags: np.ndarray) -> list[list[int]]:
    """Return the indices of the true entries in each row."""
    return [[index for index, flag in enumerate(row) if flag] for row in flags.tolist()]
