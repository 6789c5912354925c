"""Tests whether a robot's links go through the floor, a box, a mesh or one another."""

import itertools
from collections.abc import Callable, Mapping

import numpy as np

from synthgen.bodies.arm import Arm
from synthgen.bodies.body import sample_configurations
from synthgen.bodies.cache import cached_arrays
from synthgen.bodies.proxy import MIN_VOXEL_SIZE, box_distance, build_proxy
from synthgen.bodies.shape import MAX_MESH_THREADS, Shape
from synthgen.geometry.transforms import box_corners, invert, length, transform_points
from synthgen.resources import map_in_threads

# Two links that touch in this share of random configurations, or more, do so by design and are never tested.
_CONTACT_RATE_BY_DESIGN = 0.9
_TRIAL_CONFIGURATIONS = 200  # They measure that share to about 2%.
_CONFIGURATIONS_IN_KEY = 4  # The link poses of a few tell one robot's kinematics from another's in the cache.
# A robot with many links has small ones, such as the joints of fingers, and each grid takes time to build.
_MAX_FINELY_TESTED_LINKS = 12
_COARSE_VOXELS_PER_ARM = 400
_BOUNDING_MARGIN = 5  # Voxels around a link's bounding sphere. The exact test never reports a contact beyond them.
NO_CONTACT = -1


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
        min_voxel_size = MIN_VOXEL_SIZE
        if len(shapes) > _MAX_FINELY_TESTED_LINKS:
            min_voxel_size = max(arm.length / _COARSE_VOXELS_PER_ARM, MIN_VOXEL_SIZE)
        proxies = map_in_threads(
            lambda shape: build_proxy(shape.mesh, min_voxel_size), shapes.values(), MAX_MESH_THREADS
        )
        self._proxies = dict(zip(shapes, proxies, strict=True))
        self.fixed = [link for link in shapes if arm.is_fixed(link)]
        self.moving = [link for link in shapes if link not in self.fixed]

        # Each link's bounding sphere, in its own frame.
        self._centres = np.zeros((len(arm.body.links), 3))
        self._radii = np.zeros(len(arm.body.links))
        for link, shape in shapes.items():
            self._centres[link] = shape.bounds.mean(axis=0)
            margin = _BOUNDING_MARGIN * self._proxies[link].voxel_size
            self._radii[link] = length(shape.hull - self._centres[link]).max() + margin

        pairs = [pair for pair in _non_adjacent_pairs(arm, list(shapes)) if not set(pair).isdisjoint(self.moving)]
        self.pairs = self._without_contacts_by_design(arm, pairs)

    def link_below(self, world_from_link: np.ndarray, height: float) -> np.ndarray:
        """Return (n,): the first moving link that reaches below a `height` of at most zero, or NO_CONTACT."""
        found = np.full(len(world_from_link), NO_CONTACT)
        is_near = self._sphere_centres(world_from_link)[..., 2] < self._radii
        for link in self.moving:
            rows = np.flatnonzero(is_near[:, link] & (found == NO_CONTACT))
            if not len(rows):
                continue
            shape = self._shapes[link]
            up = world_from_link[rows, link, 2:3, :3]
            origin_height = world_from_link[rows, link, 2, 3]
            heights = (up @ box_corners(shape.bounds).T)[:, 0].min(axis=1) + origin_height
            # The convex hull is exact but slower, so it is used only where the bounding box reaches the floor.
            is_low = heights <= 0
            heights[is_low] = (up[is_low] @ shape.hull.T)[:, 0].min(axis=1) + origin_height[is_low]
            found[rows[heights < height]] = link
        return found

    def touching_pair(self, world_from_link: np.ndarray) -> np.ndarray:
        """Return (n,): the index of the first of `pairs` whose links touch, or NO_CONTACT."""
        found = np.full(len(world_from_link), NO_CONTACT)
        is_near = self._spheres_overlap(world_from_link, self.pairs)
        for pair in np.flatnonzero(is_near.any(axis=0)):
            rows = np.flatnonzero(is_near[:, pair] & (found == NO_CONTACT))
            if len(rows):
                found[rows[self._links_touch(world_from_link, rows, *self.pairs[pair])]] = pair
        return found

    def link_in_box(
        self,
        world_from_link: np.ndarray,
        links: list[int],
        world_from_box: np.ndarray,
        half_sizes: np.ndarray,
    ) -> np.ndarray:
        """Return (n,): the first of `links` that touches its row's box, or NO_CONTACT.

        The boxes have (n, 4, 4) poses and (n, 3) half sizes.
        """
        found = np.full(len(world_from_link), NO_CONTACT)
        box_from_world = invert(world_from_box)
        centres_in_box = transform_points(box_from_world, self._sphere_centres(world_from_link))
        is_near = length(np.maximum(np.abs(centres_in_box) - half_sizes[:, None], 0)) < self._radii
        for link in links:
            rows = np.flatnonzero(is_near[:, link] & (found == NO_CONTACT))
            if not len(rows):
                continue
            proxy = self._proxies[link]
            box_from_link = box_from_world[rows] @ world_from_link[rows, link]
            # A small box can lie inside a link and touch none of its surface.
            _, is_inside = proxy.distance(invert(box_from_link)[:, :3, 3])
            found[rows[is_inside | proxy.touches(box_from_link, box_distance(half_sizes[rows]))]] = link
        return found

    def link_in_surface(
        self,
        world_from_link: np.ndarray,
        touches_spheres: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray],
        cuts_link: Callable[[int, np.ndarray, np.ndarray], np.ndarray],
    ) -> np.ndarray:
        """Return (n,): the first moving link that touches its row's surface, or NO_CONTACT.

        `touches_spheres` tests the surface against spheres, given their centres, radii and rows. `cuts_link` is a
        quicker test that finds most deep contacts, given a link, its poses and their rows.
        """
        found = np.full(len(world_from_link), NO_CONTACT)
        all_rows = np.repeat(np.arange(len(found)), len(self.moving))
        centres = self._sphere_centres(world_from_link)[:, self.moving].reshape(-1, 3)
        radii = np.tile(self._radii[self.moving], len(found))
        is_near = touches_spheres(centres, radii, all_rows).reshape(len(found), len(self.moving))

        def touches(link: int, poses: np.ndarray, rows: np.ndarray) -> np.ndarray:
            def test(points: np.ndarray, radii: np.ndarray, among: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
                return touches_spheres(points, radii, rows[among]), np.zeros(len(among), bool)

            return self._proxies[link].search(poses, test)

        for test in (cuts_link, touches):
            for column, link in enumerate(self.moving):
                rows = np.flatnonzero(is_near[:, column] & (found == NO_CONTACT))
                if len(rows):
                    found[rows[test(link, world_from_link[rows, link], rows)]] = link
        return found

    def _sphere_centres(self, world_from_link: np.ndarray) -> np.ndarray:
        """Return the (n, L, 3) centres of the links' bounding spheres in the world."""
        return np.einsum("nlij,lj->nli", world_from_link[..., :3, :3], self._centres) + world_from_link[..., :3, 3]

    def _spheres_overlap(self, world_from_link: np.ndarray, pairs: list[tuple[int, int]]) -> np.ndarray:
        """Return (n, pairs): whether the bounding spheres of each pair of links overlap."""
        first, second = np.array(pairs, int).reshape(-1, 2).T
        centres = self._sphere_centres(world_from_link)
        return length(centres[:, first] - centres[:, second]) < self._radii[first] + self._radii[second]

    def _links_touch(self, world_from_link: np.ndarray, rows: np.ndarray, a: int, b: int) -> np.ndarray:
        small, large = sorted((a, b), key=lambda link: self._proxies[link].radius)
        large_from_small = invert(world_from_link[rows, large]) @ world_from_link[rows, small]
        return self._proxies[small].touches(large_from_small, self._proxies[large].distance)

    def _without_contacts_by_design(self, arm: Arm, pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
        """Leave out the pairs that touch in nearly every configuration."""
        poses = arm.body.forward(sample_configurations(arm.limits, _TRIAL_CONFIGURATIONS))

        def measure_contact_rates() -> dict[str, np.ndarray]:
            is_near = self._spheres_overlap(poses, pairs)
            rates = np.zeros(len(pairs))
            for pair in np.flatnonzero(is_near.mean(axis=0) >= _CONTACT_RATE_BY_DESIGN):  # The others' are lower.
                rows = np.flatnonzero(is_near[:, pair])
                rates[pair] = self._links_touch(poses, rows, *pairs[pair]).sum() / len(poses)
            return {"rates": rates}

        digests = [shape.mesh.digest for shape in self._shapes.values()]
        kinematics = poses[:_CONFIGURATIONS_IN_KEY].round(9).tolist()
        rates = cached_arrays("pairs", f"{pairs} {digests} {kinematics}", measure_contact_rates)["rates"]
        return [pair for pair, rate in zip(pairs, rates, strict=True) if rate < _CONTACT_RATE_BY_DESIGN]


def _non_adjacent_pairs(arm: Arm, drawn_links: list[int]) -> list[tuple[int, int]]:
    """Return the pairs of links that are neither fixed to each other, nor neighbours, nor both part of one hand.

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
        are_in_one_hand = any(a in hand and b in hand for hand in (arm.tool_links, *arm.hands))
        if not (move_as_one or are_neighbours or are_in_one_hand):
            pairs.append((a, b))
    return pairs
