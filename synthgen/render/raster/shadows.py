"""Fits each view's shadow map to the shadows that its camera can see."""

from dataclasses import dataclass

import numpy as np

from synthgen.geometry.transforms import apply, dot, rigid, unit

FULLY_SOFT = 0.25  # metres from the support at which a caster's shadow is as blurred as it gets
CONTACT = 0.006  # metres: a surface this close to the support darkens it all around
_TEXELS = 1.5, 2.4  # pixels at the distance of what the camera looks at, for a sharp and for a soft light
_WIDEST_BLUR = 4  # texels
_FAR = 50.0


@dataclass
class ShadowMaps:
    """For n views."""

    shadow_from_world: np.ndarray  # (n, 4, 4) to texels in x and y, and to a depth in [0, 1]
    size: np.ndarray  # (n, 2) texels in use
    texel: np.ndarray  # (n,) metres
    blur: np.ndarray  # (n,) texels in one texel of the blurred map
    spread: np.ndarray  # (n,) texels between the lookups on a surface
    casts: np.ndarray  # (n, P) whether each part reaches into the map


def fit(
    corners: np.ndarray,
    casters: np.ndarray,
    in_view: np.ndarray,
    world_from_camera: np.ndarray,
    edges: np.ndarray,
    pixel: np.ndarray,
    light: np.ndarray,
    softness: np.ndarray,
    side: int,
) -> ShadowMaps:
    """`corners` (n, P, 8, 3) bound the parts; `edges` (n, 4, 3) are the frustum's, in the world, at a depth of 1;
    `pixel` (n,) is in metres; `light` (n, 3) points to the light; `side` is the map's, in texels.
    """
    eye, forward = world_from_camera[:, :3, 3], world_from_camera[:, :3, 2]
    # With one axis along the view, the long footprint of a slanted camera fills the map best.
    across = unit(np.cross(forward, light) + 1e-6 * world_from_camera[:, :3, 0])
    light_from_world = rigid(np.stack([across, np.cross(across, light), -light], axis=1))

    def span(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        local = apply(light_from_world, points.reshape(len(eye), -1, 3)).reshape(points.shape)
        return local.min(axis=-2), local.max(axis=-2)

    def union(chosen: np.ndarray, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.where(chosen[..., None], low, _FAR).min(axis=1), np.where(chosen[..., None], high, -_FAR).max(axis=1)

    part_low, part_high = span(corners)
    depth = dot(corners - eye[:, None, None], forward[:, None, None])
    slab = np.stack([depth.min(axis=2).clip(0), depth.max(axis=2)], axis=2)[..., None, None] * edges[:, None, None]
    slab_low, slab_high = span(eye[:, None, None] + slab.reshape(*corners.shape))
    low, high = union(casters & in_view, np.maximum(part_low, slab_low), np.minimum(part_high, slab_high))
    reach = np.minimum(eye[:, 2:] / np.maximum(-edges[..., 2], 1e-9), _FAR)
    floor_low, floor_high = span((eye[:, None] + edges * reach[..., None]) * [1, 1, 0])
    low, high = np.minimum(low, floor_low), np.maximum(high, floor_high)
    penumbra = FULLY_SOFT * np.tan(softness)
    low, high = low - penumbra[:, None], high + penumbra[:, None]
    casts = casters & ((part_low < high[:, None]) & (part_high > low[:, None]))[..., :2].all(axis=-1)
    cast_low, cast_high = union(casts, part_low, part_high)
    low = np.maximum(low, cast_low)
    extent = np.maximum(np.minimum(high, cast_high) - low, 0)[:, :2]

    texel = np.clip(penumbra / 5, _TEXELS[0] * pixel, _TEXELS[1] * pixel)
    texel = np.maximum(texel, extent.max(axis=1) / (side - 5 * _WIDEST_BLUR))
    blur = np.where(penumbra > 6 * texel, _WIDEST_BLUR, 2)  # even, so that the blur's taps lie between texels
    margin = 2.5 * blur[:, None]  # left empty, since the border is what lookups outside the map find
    origin = np.column_stack([low[:, :2] - margin * texel[:, None], cast_low[:, 2] - 0.01])
    stretch = np.column_stack([1 / texel, 1 / texel, 1 / np.maximum(cast_high[:, 2] - origin[:, 2] + 0.01, 0.01)])
    shadow_from_light = rigid(stretch[:, None] * np.eye(3), -origin * stretch)
    size = np.minimum(np.ceil(extent / texel[:, None] + 2 * margin), side).astype(int)
    spread = np.clip(penumbra / (10 * texel), 0.4, 0.9)
    return ShadowMaps(shadow_from_light @ light_from_world, size, texel, blur, spread, casts)
