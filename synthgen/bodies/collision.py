"""Tests whether a robot's links go through the floor, a box or one another."""

import itertools
from collections.abc import Mapping

import numpy as np

from synthgen.bodies.arm import Arm
from synthgen.bodies.body import Body, sample_configurations
from synthgen.bodies.cache import cached_arrays
from synthgen.bodies.proxy import box_distance, build_proxy
from synthgen.bodies.shape import Shape
from synthgen.geometry.transforms import box_corners, invert

# Two links that touch in this share of random configurations, or more, do so by design and are never tested.
_CONTACT_RATE_BY_DESIGN = 0.9
_TRIAL_CONFIGURATIONS = 200  # They measure that share to about 2%.
_CONFIGURATIONS_IN_KEY = 4  # The link poses of a few tell one robot's kinematics from another's in the cache.


class Collider:
    """Batched collision tests on `world_from_link` arrays of shape (n, L, 4, 4).

    Links count as touching up to about 3% of their length apart, so no accepted pose has a collision.

    Attributes:
        fixed: The drawn links that no joint moves.
        moving: The other drawn links.
        pairs: The pairs of links that are tested against each other.
    """

    def __init__(self, arm: Arm, shapes: Mapping[int, Shape]) -> None:
        """`shapes` holds the shape of each drawn link, by the link's index."""
        self._shapes = dict(shapes)
        self._proxies = {link: build_proxy(shape.mesh) for link, shape in shapes.items()}
        self.fixed = [link for link in shapes if arm.body.head(link) == 0]
        self.moving = [link for link in shapes if arm.body.head(link) != 0]
        self.pairs = self._without_contacts_by_design(arm.body, _non_adjacent_pairs(arm, list(shapes)))

    def lowest(self, world_from_link: np.ndarray, links: list[int]) -> np.ndarray:
        """Return (n,): the height of the links' lowest point in metres, or a lower bound where that is above zero."""
        lowest = np.full(len(world_from_link), np.inf)
        for link in links:
            shape = self._shapes[link]
            up = world_from_link[:, link, 2:3, :3]
            origin_height = world_from_link[:, link, 2, 3]
            heights = (up @ box_corners(shape.bounds).T)[:, 0].min(axis=1) + origin_height
            # The convex hull is exact but slower, so it is used only where the bounding box reaches the floor.
            is_low = heights <= 0
            heights[is_low] = (up[is_low] @ shape.hull.T)[:, 0].min(axis=1) + origin_height[is_low]
            lowest = np.minimum(lowest, heights)
        return lowest

    def touches_itself(self, world_from_link: np.ndarray) -> np.ndarray:
        """Return (n,): whether the links of any of `pairs` touch."""
        touching = np.zeros(len(world_from_link), bool)
        for a, b in self.pairs:
            touching |= self._links_touch(world_from_link, a, b)
        return touching

    def touches_box(
        self,
        world_from_link: np.ndarray,
        links: list[int],
        world_from_box: np.ndarray,
        half_sizes: np.ndarray,
    ) -> np.ndarray:
        """Return (n,): whether any of `links` touches its row's box, of (n, 4, 4) poses and (n, 3) half sizes."""
        box_from_world = invert(world_from_box)
        distance_to_box = box_distance(half_sizes)
        touching = np.zeros(len(world_from_link), bool)
        for link in links:
            proxy = self._proxies[link]
            box_from_link = box_from_world @ world_from_link[:, link]
            touching |= proxy.touches(box_from_link, distance_to_box)
            # A small box can lie inside a link and touch none of its surface.
            box_centres = invert(box_from_link)[:, :3, 3]
            _, is_inside = proxy.distance(box_centres)
            touching |= is_inside
        return touching

    def _links_touch(self, world_from_link: np.ndarray, a: int, b: int) -> np.ndarray:
        small, large = sorted((a, b), key=lambda link: self._proxies[link].radius)
        large_from_small = invert(world_from_link[:, large]) @ world_from_link[:, small]
        return self._proxies[small].touches(large_from_small, self._proxies[large].distance)

    def _without_contacts_by_design(self, body: Body, pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
        """Leave out the pairs that touch in nearly every configuration."""
        poses = body.forward(sample_configurations(body.limits, _TRIAL_CONFIGURATIONS))

        def measure_contact_rates() -> dict[str, np.ndarray]:
            return {"rates": np.array([self._links_touch(poses, a, b).mean() for a, b in pairs])}

        digests = [shape.mesh.digest for shape in self._shapes.values()]
        kinematics = poses[:_CONFIGURATIONS_IN_KEY].round(9).tolist()
        rates = cached_arrays("pairs", f"{pairs} {digests} {kinematics}", measure_contact_rates)["rates"]
        return [pair for pair, rate in zip(pairs, rates, strict=True) if rate < _CONTACT_RATE_BY_DESIGN]


def _non_adjacent_pairs(arm: Arm, drawn_links: list[int]) -> list[tuple[int, int]]:
    """Return the pairs of links that are neither fixed to each other, nor neighbours, nor both part of the tool.

    Neighbours share a housing, and it is their joint's limits that keep them apart. The same goes for fingers.
    """
    body = arm.body
    drawn_heads = {body.head(link) for link in drawn_links}

    def drawn_head_above(link: int) -> int:
        """Return the head of the next rigid group toward the base that has something to draw."""
        head = body.head_above(link)
        while head != 0 and head not in drawn_heads:
            head = body.head_above(head)
        return head

    pairs = []
    for a, b in itertools.combinations(drawn_links, 2):
        move_as_one = body.head(a) == body.head(b)
        are_neighbours = body.head(a) == drawn_head_above(b) or body.head(b) == drawn_head_above(a)
        are_in_tool = a in arm.tool_links and b in arm.tool_links
        if not (move_as_one or are_neighbours or are_in_tool):
            pairs.append((a, b))
    return pairs
