"""Works out what the support and the room hide in each view, so that nothing is drawn for nothing."""

from dataclasses import dataclass

import numpy as np

from synthgen.geometry.camera import NEAR
from synthgen.geometry.transforms import invert, transform_points
from synthgen.sampling.scene import SUPPORT, Scene
from synthgen.sampling.world import World

_TOLERANCE = 1e-4  # Metres by which a part may pass through the support or a wall, and count as touching it.
_RIM_SHARE = 1.02  # The support fills a view if it would fill one that is this much wider. Its rim is then outside.


@dataclass
class RoomView:
    """For n views of scenes with P parts."""

    support_fills_view: np.ndarray  # (n,)
    is_hidden: np.ndarray  # (n, P) whether the part is a piece of the room that lies wholly behind the support
    hides_others: np.ndarray  # (n, P) whether another part may lie behind this one


def view_room(
    world: World,
    scenes: Scene,
    view: int,
    corners: np.ndarray,
    in_view: np.ndarray,
    camera_position: np.ndarray,
    frustum_edges: np.ndarray,
) -> RoomView:
    """`corners` (n, P, 8, 3), `camera_position` (n, 3) and `frustum_edges` (n, 4, 3) are in the world."""
    walls = scenes.part("walls")
    floor = scenes.part("floor")

    def reach(part: int, points: np.ndarray) -> np.ndarray:
        """Return how far (n, k, 3) points lie beyond the part's bounds, along each of its axes."""
        in_part = transform_points(invert(scenes.world_from_part[:, view, part]), points)
        bounds = world.bounds[world.parts[part].shape] * scenes.scale[:, part, None]
        return np.maximum(bounds[:, :1] - in_part, in_part - bounds[:, 1:])

    centre = frustum_edges.mean(axis=1, keepdims=True)
    edges = centre + _RIM_SHARE * (frustum_edges - centre)
    depths = camera_position[:, 2:] / np.maximum(-edges[..., 2], 1e-9)
    footprint = camera_position[:, None] + edges * depths[..., None]
    fills = (reach(SUPPORT, footprint)[..., :2] < 0).all(axis=(1, 2)) & (depths > NEAR).all(axis=1)
    fills &= in_view[:, SUPPORT]

    is_camera_inside = (reach(walls, camera_position[:, None]) < 0).all(axis=(1, 2))
    # The corners of a tilted thing's box lie below the floor, so they are lifted to it.
    lifted = np.maximum(corners, [-np.inf, -np.inf, 0]).reshape(len(corners), -1, 3)
    is_inside = (reach(walls, lifted) < _TOLERANCE).reshape(*in_view.shape, -1).all(axis=2)
    is_room = np.array([part.group in ("floor", "table") for part in world.parts[:SUPPORT]] + [False])
    is_hidden = fills[:, None] & is_room
    is_hidden[:, walls] = fills & is_camera_inside & is_inside[:, SUPPORT]

    is_shown = in_view & ~is_hidden
    hides_others = np.ones_like(in_view)
    is_enclosed = is_camera_inside & (is_inside | ~is_shown).all(axis=1)
    hides_others[:, walls] = hides_others[:, floor] = ~is_enclosed
    is_below = is_shown & (corners[..., 2].min(axis=2) < -_TOLERANCE) & _may_sink(world)
    hides_others[:, SUPPORT] = is_below.any(axis=1) | (camera_position[:, 2] <= 0)
    return RoomView(support_fills_view=fills, is_hidden=is_hidden, hides_others=hides_others)


def _may_sink(world: World) -> np.ndarray:
    """Return (P,): the parts that may reach below the support. The sampler keeps things and moving links above it."""
    if world.spec.randomizers:
        return np.ones(len(world.parts), bool)
    may_sink = np.array([part.link not in world.collider.moving for part in world.parts])
    may_sink[[slot.part for slot in world.slots]] = False
    return may_sink
