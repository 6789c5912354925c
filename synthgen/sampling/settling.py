"""Pours one pile and lets it settle. A part that ends badly is taken out and dropped again."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from synthgen.geometry.transforms import transform_points
from synthgen.sampling.height_map import Pourer
from synthgen.sampling.loads import Solid
from synthgen.sampling.physics import STILL, Contacts, Simulation
from synthgen.sampling.sites import Site

_MAX_ROUNDS = 12  # Of dropping parts again, before the whole pile is given up.
_MAX_POURS = 20  # Tries to find room for one part, each with several poses.
_MIN_LIFT = 0.05  # A contact holds a part up if its normal has at least this much of a vertical component.


@dataclass(frozen=True)
class Drop:
    """One copy of a thing, and where it is let go."""

    solid: Solid
    zone: np.ndarray  # (2, 2) bounds in the site's x and y
    is_disc: bool  # Whether only the disc within those bounds counts.


class PileFailed(Exception):
    """A pile could not be made. The message says why, as a cause in the tally."""


def settle(
    drops: Sequence[Drop],
    site: Site,
    friction: float,
    is_blocked: Callable[[np.ndarray], np.ndarray],
    rng: np.random.Generator,
    heartbeat: Callable[[], None],
) -> np.ndarray:
    """Return the (k, 4, 4) `site_from_part` of parts at rest, or raise `PileFailed`.

    `is_blocked` takes such poses, and returns (k,) whether each part is in something that the site does not know of.
    """
    solids = [drop.solid for drop in drops]
    simulation = Simulation(solids, site, friction, heartbeat)
    poses = np.tile(np.eye(4), (len(drops), 1, 1))
    is_pending = np.ones(len(drops), bool)
    for _ in range(_MAX_ROUNDS):
        if is_pending.any():
            _pour(drops, site, poses, is_pending, rng)
        poses, is_at_rest = simulation.settle(poses)
        contacts = simulation.contacts(poses)
        hulls = [transform_points(pose, solid.body.hull) for pose, solid in zip(poses, solids, strict=True)]
        faults = {
            "a part does not stay where it is dropped": ~np.array([site.holds(hull) for hull in hulls]),
            "a part lies in the robot, its mount or another pile": is_blocked(poses),
            "a part is stuck in another": _upper_of_deep_contacts(contacts, hulls),
            "a part rests on no real surface": ~_is_held_up(contacts, len(drops)) & is_at_rest,
        }
        is_pending = np.any(list(faults.values()), axis=0)
        if is_at_rest.all() and not is_pending.any():
            return poses
    raise PileFailed(next((cause for cause, parts in faults.items() if parts.any()), "the parts do not come to rest"))


def _pour(
    drops: Sequence[Drop], site: Site, poses: np.ndarray, is_pending: np.ndarray, rng: np.random.Generator
) -> None:
    """Give the pending parts poses on top of the others, in a random order."""
    top = site.ground.copy()
    pourer_of = functools.cache(lambda solid: Pourer(solid, top.half_size, rng))

    def cover(index: int) -> None:
        body = drops[index].solid.body
        top.raise_to(transform_points(poses[index], np.vstack([body.points, body.vertices])))

    for index in np.flatnonzero(~is_pending):
        cover(index)
    for index in rng.permutation(np.flatnonzero(is_pending)):
        drop = drops[index]
        tries = (pourer_of(drop.solid).pour(top, drop.zone, drop.is_disc) for _ in range(_MAX_POURS))
        pose = next((pose for pose in tries if pose is not None), None)
        if pose is None:
            raise PileFailed("a part is too large for what it is dropped into")
        poses[index] = pose
        cover(index)


def _upper_of_deep_contacts(contacts: Contacts, hulls: list[np.ndarray]) -> np.ndarray:
    """Return (k,): whether each part is the upper one of two that overlap too far."""
    heights = np.array([*(hull[:, 2].mean() for hull in hulls), -np.inf])  # STILL indexes the last.
    pairs = contacts.parts[contacts.is_too_deep]
    upper = pairs[np.arange(len(pairs)), heights[pairs].argmax(axis=1)]
    return np.isin(np.arange(len(hulls)), upper)


def _is_held_up(contacts: Contacts, count: int) -> np.ndarray:
    """Return (count,): whether a chain of real contacts, each of which pushes upward, leads from the site to a part."""
    lift = contacts.normals[:, 2]
    upward = contacts.parts[contacts.is_real & (lift > _MIN_LIFT)]
    downward = contacts.parts[contacts.is_real & (lift < -_MIN_LIFT)]
    lower, upper = np.vstack([upward, downward[:, ::-1]]).T
    is_held = np.zeros(count + 1, bool)
    is_held[STILL] = True
    while (is_held[lower] & ~is_held[upper]).any():
        is_held[upper[is_held[lower]]] = True
    return is_held[:count]
