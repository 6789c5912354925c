"""The pose of every part of a jointed object: as one chain under its joints and limits, or each part on its own."""

from typing import NamedTuple

import numpy as np

from synthgen.geometry.transforms import X, Y, Z, apply, invert, length
from synthgen.methods.estimators import Articulation
from synthgen.methods.jointed import hypotheses, refinement
from synthgen.methods.jointed.linkage import Configuration, Linkage
from synthgen.methods.jointed.matches import Maps, Matches, matches
from synthgen.methods.jointed.refinement import DepthCells
from synthgen.methods.jointed.rgbd import Rgbd

_DRAWN = 200  # hypotheses
_TRIED = 4  # of them, which are refined
_FEWEST = 8  # matches
_ROUGH, _FINE = (6.0, 4.0, 3.0), (3.0, 2.0, 2.0, 1.5, 1.5)
_SWEPT = 16  # values of a joint
_SEEN = 6  # cells that lie on a part
_AGREES = 0.8  # the share of the surface that lies on the depth, at which the confidence has halved
_CLOSE = 0.1  # of a part's size, between a match and the fit
SURE = 0.55  # the least confidence of an answer. Below it, the fit is mostly of another thing


def fit_chain(linkage: Linkage, image: Rgbd, windows: list[Maps], least: float = SURE) -> Articulation:
    """A fit with less confidence than `least` is no answer."""
    fits = [fit for maps in windows if (fit := _fit(linkage, image, maps))]
    if not (sure := [fit for fit in fits if fit.confidence >= least]):
        return Articulation({}, {}, max((fit.confidence for fit in fits), default=0.0))
    _, state, confidence, seen = max(sure, key=lambda fit: fit.score)
    poses = linkage.poses(state)
    joints = {joint.name: value for joint, value in zip(linkage.body.joints, state.joints.tolist(), strict=True)}
    hidden = tuple(name for name, cells in zip(linkage.names, seen, strict=True) if cells < _SEEN)
    return Articulation(dict(zip(linkage.names, poses, strict=True)), joints, confidence, hidden)


def fit_parts(linkage: Linkage, image: Rgbd, windows: list[Maps], least: float = SURE) -> Articulation:
    """The same fit, of each part as a rigid object. A joint's value is read off the two parts that it joins."""
    poses, confidences = {}, []
    for part, link in enumerate(linkage.links):
        own = [maps._replace(on=maps.on * (maps.part == part), part=0 * maps.part) for maps in windows]
        if (alone := fit_chain(linkage.alone(part), image, own, least)).found:
            (poses[link],) = alone.camera_from_part.values()
            confidences.append(alone.confidence)
    joints, around = {}, np.array([X, Y, Z, -X, -Y, -Z])
    for i in reversed(linkage.moved_by):
        link = linkage.body.links[i]
        if i in poses and link.parent in poses and link.gain:
            motion = invert(poses[link.parent] @ link.parent_from_link) @ poses[i]
            values = np.zeros(len(linkage.turns))
            values[link.joint] = (linkage.travel(i, around, apply(motion, around)) - link.offset) / link.gain
            joints[linkage.body.joints[link.joint].name] = float(linkage.within_limits(values)[link.joint])
    named = {linkage.body.names[link]: pose for link, pose in poses.items()}
    return Articulation(named, dict(reversed(joints.items())), float(np.mean(confidences or [0])))


class _WindowFit(NamedTuple):
    score: float
    state: Configuration
    confidence: float
    seen: np.ndarray  # how many cells lie on each part


def _fit(linkage: Linkage, image: Rgbd, maps: Maps) -> _WindowFit | None:
    """The best pose in one window."""
    found = matches(image, maps)
    if not len(found.part) or np.bincount(found.part).max() < _FEWEST:
        return None
    view, drawn = DepthCells.of(image, maps), hypotheses.draw(linkage, found, _DRAWN, np.random.default_rng(0))

    def refined(state: Configuration, reaches: tuple[float, ...]) -> tuple[float, Configuration]:
        state = refinement.to_depth(linkage, state, found, view, reaches)
        return view.score(linkage.cast(linkage.poses(state), view.rays)), state

    starts = [drawn.of(i) for i in _distinct(linkage, drawn, hypotheses.quick_scores(linkage, drawn, found, image))]
    starts[0] = refinement.to_matches(linkage, starts[0], found, 3)
    best = refined(max((refined(state, _ROUGH) for state in starts), key=lambda fit: fit[0])[1], _FINE)
    for joint, limits in enumerate(linkage.limits.T):  # the network may be right about all parts but one
        joints = np.tile(best[1].joints, (_SWEPT + 1, 1))
        joints[1:, joint] = np.linspace(limits[0], limits[1], _SWEPT)
        swept = Configuration(np.broadcast_to(best[1].camera_from_base, (len(joints), 4, 4)), joints)
        other = swept.of(int(hypotheses.quick_scores(linkage, swept, found, image).argmax()))
        if abs(other.joints[joint] - best[1].joints[joint]) > np.ptp(limits) / _SWEPT:
            best = max(best, refined(other, _FINE), key=lambda fit: fit[0])
    return _WindowFit(*best, *_evidence(linkage, linkage.poses(best[1]), view, found))


def _distinct(linkage: Linkage, states: Configuration, scores: np.ndarray) -> list[int]:
    """The best few, without any that is near to a better one."""
    corners = apply(linkage.poses(states), np.array([mesh.bounds for mesh in linkage.meshes]))
    chosen, left = list[int](), np.argsort(-scores)
    while len(left) and len(chosen) < _TRIED:
        chosen.append(int(left[0]))
        left = left[(length(corners[left] - corners[left[0]]).max(axis=2) / linkage.sizes).max(axis=1) > 0.2]
    return chosen


def _evidence(linkage: Linkage, poses: np.ndarray, view: DepthCells, found: Matches) -> tuple[float, np.ndarray]:
    """The confidence, and how many cells lie on each part. Depth alone would let a flat part lie on a table."""
    hits = linkage.cast(poses, view.rays)
    behind = view.behind(hits)
    lying = np.abs(behind) < 2.5
    agreement = lying.sum() / max((behind > -2.5).sum(), 1)
    named = view.on[lying & (hits.part == view.part)].sum() / max(lying.sum(), 1)
    explained = view.on[lying].sum() / view.on.sum()
    miss = length(apply(poses[found.part], found.coords[:, None])[:, 0] - found.points)
    close = np.mean(miss < _CLOSE * linkage.sizes[found.part])
    confidence = named * explained * np.sqrt(close) * np.clip(0.5 + 5 * (agreement - _AGREES), 0, 1)
    return float(confidence), np.bincount(hits.part[lying], minlength=len(poses))
