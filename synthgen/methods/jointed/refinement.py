"""Moves a jointed object's pose and all its joints together, until its surface lies on the measured depth."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import cKDTree

from synthgen.geometry.transforms import apply, dot, length, unit
from synthgen.methods.jointed.linkage import Configuration, Hits, Linkage
from synthgen.methods.jointed.matches import Maps, Matches
from synthgen.methods.jointed.rgbd import Rgbd, at

_NOISE = 0.003  # metres at 1 m: a depth camera's, which grows with the square of the distance
_LEAST = 0.002  # metres, for what a model lacks
_MATCHES = 400
_WORTH = 0.1  # of a match against a measured point, since a network's errors go together
_SLIDING = 0.3  # likewise of a point beside the surface, which pulls it over


class DepthCells(NamedTuple):
    """The cells of a window that have a depth."""

    rays: np.ndarray
    depth: np.ndarray
    on: np.ndarray  # the chance that each shows what is being fitted
    part: np.ndarray  # and which part of it
    noise: np.ndarray
    spacing: float  # between neighbouring rays

    @classmethod
    def of(cls, image: Rgbd, maps: Maps) -> "DepthCells":
        depth = at(image.depth, maps.pixels)
        kept, ends = depth > 0, image.rays(maps.pixels[0, [0, -1]])
        spacing = float(length(ends[1] - ends[0])) / (maps.pixels.shape[1] - 1)
        noise = _LEAST + _NOISE * depth[kept] ** 2
        return cls(image.rays(maps.pixels[kept]), depth[kept], maps.on[kept], maps.part[kept], noise, spacing)

    def behind(self, hits: Hits) -> np.ndarray:
        """How far behind the surface each cell's depth is, in units of its noise. A slant makes for more noise."""
        slant = np.maximum(np.abs(dot(hits.normal, unit(self.rays))), 0.3)
        return (self.depth - hits.depth) * slant / self.noise

    def score(self, hits: Hits) -> float:
        """Cells on the surface count for it, most if they are that part's, and those seen through count against."""
        behind = self.behind(hits)
        lying, through = np.maximum(1 - (behind / 2.5) ** 2, 0), (behind / 2.5 - 1).clip(0, 1)
        before = np.isfinite(hits.depth) & (behind < -2.5)
        worth = 0.3 + self.on * np.where(hits.part == self.part, 1, 0.7)
        return float((lying * worth).sum() - 1.5 * through.sum() - 0.1 * before.sum())


def to_matches(linkage: Linkage, state: Configuration, found: Matches, steps: int) -> Configuration:
    """With the network's coordinates alone."""
    found = found.thinned(_MATCHES)
    for _ in range(steps):
        state = _step(linkage, state, [_match_terms(linkage, state, found, 1.0)])
    return state


def to_depth(
    linkage: Linkage, state: Configuration, found: Matches, view: DepthCells, reaches: tuple[float, ...]
) -> Configuration:
    """Each measured point pulls at the nearest of the surface that shows. Each step's reach is in units of noise."""
    found, own = found.thinned(_MATCHES), np.flatnonzero(view.on > 0.1)
    measured, noise = view.rays[own] * view.depth[own, None], view.noise[own]
    for reach in reaches:
        hits = linkage.cast(linkage.poses(state), view.rays)
        shown = np.flatnonzero(hits.part >= 0)
        if len(shown) < 3:
            break
        surface = view.rays[shown] * hits.depth[shown, None]
        nearest = cKDTree(surface, balanced_tree=False, compact_nodes=False).query(measured)[1]
        points, normal, part = surface[nearest], hits.normal[shown[nearest]], hits.part[shown[nearest]]
        off = dot(measured - points, normal)
        aside = measured - points - off[:, None] * normal
        gap = view.spacing * points[:, 2] / np.maximum(np.abs(dot(normal, unit(points))), 0.3)
        beside = np.maximum(length(aside) - 0.7 * gap, 0)
        weight = view.on[own] / noise**2 / (1 + (off**2 + beside**2) / (reach * noise) ** 2) ** 2
        terms = [
            _Terms(points, part, normal[:, None], off[:, None], weight),
            _Terms(points, part, unit(aside)[:, None], beside[:, None], _SLIDING * weight * (beside > 0)),
            _match_terms(linkage, state, found, _WORTH * len(own) / len(found.part)),
        ]
        state = _step(linkage, state, terms)
    return state


class _Terms(NamedTuple):
    """Points on parts, each of which should move by some amounts along some directions."""

    points: np.ndarray  # (n, 3)
    part: np.ndarray
    directions: np.ndarray  # (n, k, 3)
    amounts: np.ndarray  # (n, k)
    weight: np.ndarray  # (n,)


def _match_terms(linkage: Linkage, state: Configuration, found: Matches, worth: float) -> _Terms:
    points = apply(linkage.poses(state)[found.part], found.coords[:, None])[:, 0]
    miss = found.points - points
    weight = worth / found.doubt**2 / (1 + dot(miss, miss) / (1.5 * found.doubt) ** 2)
    return _Terms(points, found.part, np.broadcast_to(np.eye(3), (len(points), 3, 3)), miss, weight)


def _step(linkage: Linkage, state: Configuration, every: list[_Terms]) -> Configuration:
    """Gauss-Newton's. A joint that is pushed against a limit stays there."""
    pivot, count = every[0].points.mean(axis=0), 6 + len(state.joints)
    curvature, pull = np.zeros((count, count)), np.zeros(count)
    for terms in every:
        slopes = (terms.directions @ linkage.motions(state, pivot, terms.points, terms.part)).reshape(-1, count)
        weighted = slopes * terms.weight.repeat(terms.amounts.shape[1])[:, None]
        curvature, pull = curvature + weighted.T @ slopes, pull + terms.amounts.ravel() @ weighted
    (lower, upper), step = linkage.limits, np.zeros(count)
    stuck = np.where(pull[6:] < 0, state.joints <= lower, state.joints >= upper) & (upper - lower < 2 * np.pi)
    free = np.append(np.ones(6, bool), ~stuck)
    step[free] = np.linalg.solve(curvature[np.ix_(free, free)] + 10 * np.eye(free.sum()), pull[free])
    return linkage.moved(state, pivot, step)
