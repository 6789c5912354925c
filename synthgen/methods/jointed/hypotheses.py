"""Poses of a whole jointed object, each from a few matches, and a quick score of many against the depth."""

import numpy as np

from synthgen.fitting.rigid_fit import fit_rigid_transform
from synthgen.geometry.transforms import apply, dot, invert, length, rotate
from synthgen.methods.jointed.linkage import Configuration, Linkage
from synthgen.methods.jointed.matches import Matches
from synthgen.methods.jointed.rgbd import Rgbd, at

_FEW = 3  # matches on each part
_CHECKED = 300  # matches that every hypothesis is held against
_QUICK = 0.06  # of a part's size: how far off a hypothesis may be, and still count as lying on the depth


def draw(linkage: Linkage, found: Matches, count: int, rng: np.random.Generator) -> Configuration:
    """One part is placed by three matches, and each joint from there on by three on the next part."""
    rows = {part: np.flatnonzero(found.part == part) for part in range(len(linkage.links))}
    trust = {part: found.doubt[own] ** -2.0 for part, own in rows.items() if len(own) >= _FEW}
    drawn = {part: rng.choice(rows[part], (count, _FEW), p=each / each.sum()) for part, each in trust.items()}
    odds = np.array([np.sqrt(each.sum()) * linkage.sizes[part] for part, each in trust.items()])
    anchors, joints = rng.choice([*drawn], count, p=odds / odds.sum()), np.zeros((count, linkage.limits.shape[1]))
    for anchor in np.unique(anchors):
        own = anchors == anchor
        seen = {linkage.links[part]: found.of(chosen[own]) for part, chosen in drawn.items()}
        joints[own] = _joints(linkage, linkage.links[anchor], seen, rng)
    poses = linkage.body.forward(joints)
    placed = [apply(poses[:, linkage.links[part]], found.coords[chosen]) for part, chosen in drawn.items()]
    weights = np.repeat(odds, _FEW)
    return Configuration(
        fit_rigid_transform(np.hstack(placed), found.points[np.hstack([*drawn.values()])], weights), joints
    )


def _joints(linkage: Linkage, anchor: int, seen: dict[int, Matches], rng: np.random.Generator) -> np.ndarray:
    """A joint with nothing seen beyond it is drawn within its limits."""
    links, poses = linkage.body.links, {anchor: fit_rigid_transform(seen[anchor].coords, seen[anchor].points)}
    (low, high), order = linkage.limits, [anchor]
    joints = rng.uniform(low, high, (len(poses[anchor]), len(low)))
    for known in order:
        for other, link in enumerate(links):
            if other in poses or (link.parent != known and links[known].parent != other):
                continue
            child = links[lower := max(known, other)]
            if child.joint >= 0 and child.gain and other in seen:
                points, coords = apply(invert(poses[known]), seen[other].points), seen[other].coords
                on_child, on_parent = (coords, points) if lower == other else (points, coords)
                value = linkage.travel(lower, on_child, apply(invert(child.parent_from_link), on_parent))
                joints[:, child.joint] = (value - child.offset) / child.gain
                joints = linkage.within_limits(joints)
            poses[other] = poses[known] @ (child.posed(joints) if lower == other else invert(child.posed(joints)))
            order.append(other)
    return joints


def quick_scores(linkage: Linkage, states: Configuration, found: Matches, image: Rgbd) -> np.ndarray:
    """Surface that lies on the measured depth counts for a pose, and surface that the camera sees through against it.

    So does the share of the matches that it explains.
    """
    poses, some = linkage.poses(states), found.thinned(_CHECKED)
    lying, whole, explained = np.zeros((3, len(poses)))
    for part, (samples, areas) in enumerate(linkage.samples):
        points, own = apply(poses[:, part], samples), some.of(some.part == part)
        facing = np.maximum(-dot(rotate(poses[:, part], areas), points), 0) / length(points)
        depth = at(image.depth, np.rint(image.pixels(points).clip(-1e6, 1e6)).astype(int))
        behind = (depth - points[..., 2]) / (_QUICK * linkage.sizes[part])
        lying += (facing * (depth > 0) * (np.maximum(1 - behind**2, 0) - (behind - 1).clip(0, 1))).sum(axis=1)
        whole += facing.sum(axis=1)
        miss = length(apply(poses[:, part], own.coords) - own.points) / (own.doubt + _QUICK * linkage.sizes[part])
        explained += (1 / (1 + miss**2)).sum(axis=1)
    return lying / (whole.mean() + 1e-12) + explained / len(some.part)
