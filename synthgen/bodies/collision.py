"""Whether a robot's links go through the floor, a box or one another."""

import itertools
from collections.abc import Mapping

import numpy as np

from synthgen.bodies.arm import Arm
from synthgen.bodies.body import spread_within
from synthgen.bodies.proxy import box_distance, proxy
from synthgen.bodies.shape import Shape
from synthgen.bodies.stored import stored
from synthgen.geometry.transforms import box_corners, invert

_ALWAYS = 0.9  # a pair that touches in more of the configurations than this does so by design


class Collider:
    """Batched tests on `world_from_link` arrays of shape (n, L, 4, 4).

    Links count as touching up to about 3% of their length apart, so no accepted pose has a collision.
    """

    def __init__(self, arm: Arm, shapes: Mapping[int, Shape]) -> None:
        body = arm.body
        self._shapes = dict(shapes)
        self._proxies = {link: proxy(shape.mesh) for link, shape in shapes.items()}
        self.fixed = [link for link in shapes if body.head(link) == 0]
        self.moving = [link for link in shapes if body.head(link) != 0]

        def drawn_above(link: int) -> int:
            """The next rigid group toward the base that has something to draw."""
            head = body.head_above(link)
            return head if head == 0 or any(body.head(i) == head for i in shapes) else drawn_above(head)

        # Neighbours share a housing, and it is their joint's limits that keep them apart; so with fingers.
        candidates = [
            (a, b)
            for a, b in itertools.combinations(shapes, 2)
            if body.head(a) not in (body.head(b), drawn_above(b))
            and body.head(b) != drawn_above(a)
            and not {a, b} <= set(arm.tool_links)
        ]
        poses = body.forward(spread_within(body.limits, 200))
        key = f"{candidates} {[s.mesh.digest for s in shapes.values()]} {poses[:4].round(9).tolist()}"
        rates = stored("pairs", key, lambda: {"rates": np.array([self._pair(poses, *p).mean() for p in candidates])})
        self.pairs = [pair for pair, rate in zip(candidates, rates["rates"], strict=True) if rate < _ALWAYS]

    def lowest(self, world_from_link: np.ndarray, links: list[int]) -> np.ndarray:
        """(n,): the height of the links' lowest point; a lower bound on it where that is above zero."""
        lowest = np.full(len(world_from_link), np.inf)
        for link in links:
            up, shape = world_from_link[:, link, 2:3, :3], self._shapes[link]
            height = world_from_link[:, link, 2, 3]
            low = (up @ box_corners(shape.bounds).T)[:, 0].min(axis=1) + height
            unsure = low <= 0
            low[unsure] = (up[unsure] @ shape.hull.T)[:, 0].min(axis=1) + height[unsure]
            lowest = np.minimum(lowest, low)
        return lowest

    def touches_itself(self, world_from_link: np.ndarray) -> np.ndarray:
        touching = np.zeros(len(world_from_link), bool)
        for a, b in self.pairs:
            touching |= self._pair(world_from_link, a, b)
        return touching

    def touches_box(
        self,
        world_from_link: np.ndarray,
        links: list[int],
        world_from_box: np.ndarray,
        half_sizes: np.ndarray,
    ) -> np.ndarray:
        """Whether any of `links` touches a box, of which each row has its own."""
        box_from_world, distance = invert(world_from_box), box_distance(half_sizes)
        touching = np.zeros(len(world_from_link), bool)
        for link in links:
            box_from_link = box_from_world @ world_from_link[:, link]
            touching |= self._proxies[link].touches(box_from_link, distance)
            # A small box can lie inside a link and touch none of its surface.
            touching |= self._proxies[link].distance(invert(box_from_link)[:, :3, 3])[1]
        return touching

    def _pair(self, world_from_link: np.ndarray, a: int, b: int) -> np.ndarray:
        small, large = sorted((a, b), key=lambda link: self._proxies[link].radii[0][0])
        large_from_small = invert(world_from_link[:, large]) @ world_from_link[:, small]
        return self._proxies[small].touches(large_from_small, self._proxies[large].distance)
