"""Points on a body's links, from which its parts are recognised by their shapes."""

import functools
from collections.abc import Iterable

import numpy as np

from synthgen.bodies.body import Body
from synthgen.bodies.mesh import concatenate_meshes
from synthgen.geometry.transforms import transform_points

_POINTS_PER_LINK = 2000  # About 2 mm apart on a finger, and 5 mm on a hand that is one mesh.


class LinkPoints:
    """Evenly spread points on the surfaces of a body's links. Those of a link are made when they are first needed."""

    def __init__(self, body: Body) -> None:
        self.body = body
        self._of_link = functools.cache(self._sample)

    def at(self, poses: np.ndarray, links: Iterable[int]) -> np.ndarray:
        """Return the (n, 3) points of these links, given the (L, 4, 4) poses of all. n is 0 if none is drawn."""
        points = [transform_points(poses[link], self._of_link(link)) for link in links if self.body.links[link].meshes]
        return np.vstack([np.zeros((0, 3)), *points])

    def _sample(self, link: int) -> np.ndarray:
        points, _ = concatenate_meshes(self.body.links[link].meshes).sample(_POINTS_PER_LINK)
        return points


def farthest_along(body: Body, poses: np.ndarray, links: Iterable[int], direction: np.ndarray) -> float | None:
    """Return exactly how far the links' meshes reach along a unit vector, or None if none of them is drawn."""
    extents = []
    for link in links:
        for mesh in body.links[link].meshes:
            extents.append(float((transform_points(poses[link], mesh.vertices) @ direction).max()))
    return max(extents, default=None)


def subtree(body: Body, top: int) -> list[int]:
    """Return the link `top` and all the links below it."""
    links = [top]
    for index in range(top + 1, len(body.links)):
        if body.links[index].parent in links:
            links.append(index)
    return links


def joints_above(body: Body, link: int) -> set[int]:
    """Return the indices of the joints that move a link."""
    return {body.links[step].joint for step in body.chain(link)} - {-1}


def rest_joints(body: Body) -> np.ndarray:
    """Return the (J,) joint values that are nearest to zero within the limits."""
    return np.clip(0.0, *body.limits)
