"""The collision tests that every pose of the arm must pass."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from synthgen.bodies.collision import NO_CONTACT
from synthgen.sampling.rejection import Candidates
from synthgen.sampling.scene import Scene
from synthgen.sampling.scenery import find_link_in_part
from synthgen.sampling.world import World

SELF_CONTACT = "a link goes through another link"
_SUPPORT_TOLERANCE = 1e-5  # Metres by which rounding may put a wheel that stands on the support into it.


class CollisionCheck(NamedTuple):
    """One test, with the reason that is given for a pose that fails it."""

    reason: str
    # From (n,) rows and their links' poses to (n,) numbers: that of the link or the pair at fault, or NO_CONTACT.
    find_contact: Callable[[np.ndarray, np.ndarray], np.ndarray]
    name_contact: Callable[[int], str]

    def collides(self, rows: np.ndarray, world_from_link: np.ndarray, candidates: Candidates) -> np.ndarray:
        """Return (n,): whether each pose fails this check. The links at fault are noted with the candidates."""
        contacts = self.find_contact(rows, world_from_link)
        collides = contacts != NO_CONTACT
        candidates.blame(self.reason, map(self.name_contact, contacts[collides]))
        return collides


def reject_collisions(
    world: World, checks: list[CollisionCheck], joints: np.ndarray, candidates: Candidates
) -> np.ndarray:
    """Reject the candidates whose (n, J) joints fail a check, and return the joints of the others."""
    world_from_link = world.world_from_link(joints)
    for check in checks:
        kept = candidates.reject(check.collides(candidates.rows, world_from_link, candidates), check.reason)
        joints = joints[kept]
        world_from_link = world_from_link[kept]
    return joints


def checks_on_bare_support(world: World) -> list[CollisionCheck]:
    """Return the tests of an arm's pose against the support and against itself."""
    collider = world.collider
    names = world.arm.body.names

    def link_in_support(rows: np.ndarray, world_from_link: np.ndarray) -> np.ndarray:
        return collider.link_below(world_from_link, -_SUPPORT_TOLERANCE)

    def touching_pair(rows: np.ndarray, world_from_link: np.ndarray) -> np.ndarray:
        return collider.touching_pair(world_from_link)

    def name_pair(pair: int) -> str:
        return " and ".join(names[link] for link in collider.pairs[pair])

    return [
        CollisionCheck("a link goes through the floor or the table", link_in_support, names.__getitem__),
        CollisionCheck(SELF_CONTACT, touching_pair, name_pair),
    ]


def collision_checks(world: World, scenes: Scene) -> list[CollisionCheck]:
    """Return the tests of an arm's pose against the support, against itself, and against its mount and the scenery."""
    collider = world.collider
    body = world.arm.body

    def link_in_mount(rows: np.ndarray, world_from_link: np.ndarray) -> np.ndarray:
        mount = scenes.part("mount")
        # The first moving link is left out, since it turns just above the mount, well within the test's margin.
        links = [link for link in collider.moving if body.head(body.links[link].parent) != 0]
        world_from_mount = scenes.world_from_part[rows, 0, mount]
        return collider.link_in_box(world_from_link, links, world_from_mount, scenes.scale[rows, mount] / 2)

    checks = checks_on_bare_support(world)
    if "mount" in scenes.names:
        reason = "a link goes through the pedestal or the wall (scene.robot.mount)"
        checks.append(CollisionCheck(reason, link_in_mount, body.names.__getitem__))
    for name, part in world.scenery_parts.items():
        link_in_part = functools.partial(find_link_in_part, world, scenes, part)
        checks.append(CollisionCheck(f"a link goes through {name}", link_in_part, body.names.__getitem__))
    return checks
