"""Moves a model's lines onto the edges of full-resolution images."""

from typing import NamedTuple, Self

import cv2
import numpy as np

from synthgen.fitting.crops import Pyramid
from synthgen.fitting.least_squares import Gaussian

_ACROSS = np.arange(-12, 13)  # steps from a line, at which an image is sampled
_ALONG = np.arange(-2, 3) * 1.5  # ... and along it: their mean keeps a straight edge and loses a texture
_CANDIDATES = 4
_FAINT = 4.0  # grey levels over two steps
_CLUTTER = 0.1  # the weight of none of the candidates being the line
_ASTRAY = 1.5  # deviations, by which the other tries begin elsewhere
_SPREADS = np.geomspace(5, 1.5, 8)  # steps, in which a candidate counts, from round to round


class Edges(NamedTuple):
    """For each point on a line: the nearby edges, and how the point moves across the line with each value."""

    offsets: np.ndarray  # (n, candidates), in steps
    strengths: np.ndarray  # (n, candidates), from 0 to 1
    moves: np.ndarray  # (n, values), in steps

    @classmethod
    def near(cls, image: Pyramid, pixels: np.ndarray, tangents: np.ndarray, moves: np.ndarray, step: float) -> Self:
        """Of (n, 2) points with their tangents and (n, 2, values) derivatives. `step` is in pixels."""
        margin = 3 * step
        inside = ((pixels > margin) & (pixels < image.size - 1 - margin)).all(axis=1)
        if not len(pixels):
            return cls(np.zeros((0, _CANDIDATES)), np.zeros((0, _CANDIDATES)), moves[:, 0])
        tangents = tangents / (np.hypot(*tangents.T)[:, None] + 1e-12)
        normals = tangents[:, ::-1] * [1, -1]
        level, shrunk = image.level(step)
        grid = np.stack([*np.meshgrid(_ACROSS * step, _ALONG * step), np.ones((len(_ALONG), len(_ACROSS)))])
        frames, grid = (np.stack([normals, tangents, pixels], axis=2) / shrunk).astype("f4"), grid.reshape(3, -1)
        u, v = (frames[:, axis] @ grid.astype("f4") for axis in (0, 1))
        samples = cv2.remap(level, u, v, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        profiles = samples.reshape(len(pixels), len(_ALONG), -1).sum(axis=1, dtype=np.int16).astype("f4")
        slopes = cv2.transform(np.square(profiles[:, 6:] - profiles[:, :-6]).reshape(len(u), -1, 3), np.ones((1, 3)))
        slopes = np.sqrt(slopes.reshape(len(u), -1) / 3) / len(_ALONG)
        before, at, after = slopes[:, :-2], slopes[:, 1:-1], slopes[:, 2:]
        heights = at * ((at > before) & (at >= after))
        best = np.arange(len(at))[:, None], np.argsort(-heights, axis=1)[:, :_CANDIDATES]
        before, at, after, heights = before[best], at[best], after[best], heights[best]
        between = (0.5 * (after - before) / np.maximum(2 * at - before - after, 1e-6)).clip(-0.5, 0.5)
        across = np.einsum("nx,nxp->np", normals, moves) / step
        return cls(_ACROSS[2:-2][best[1]] + between, inside[:, None] * heights / (heights[:, :1] + _FAINT), across)

    def closeness(self, change: np.ndarray) -> np.ndarray:
        """For each point: how much more it lies on an edge than those a little to either side, after a change."""
        apart = (self.offsets - (self.moves @ change)[:, None]) + np.array([0, -5, 5])[:, None, None]
        on, *beside = (self.strengths * np.exp(-0.5 * (apart / _SPREADS[-1]) ** 2)).max(axis=2)
        return on - np.mean(beside, axis=0)

    @classmethod
    def joined(cls, several: list[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*several, strict=True)))


def snap(edges: Edges, start: np.ndarray, prior: Gaussian, worth: float, tries: int = 1) -> Gaussian:
    """Fits the values, from the `start` at which the edges were looked for, and in more `tries` from around it.

    Each point is drawn to all of its candidates, less and less to the far ones. It counts as `worth` of a measurement.
    """
    changes = np.random.default_rng(0).normal(size=(tries, len(start))) * (np.arange(tries) > 0)[:, None]
    seen = edges.moves.T @ edges.moves / max(len(edges.moves), 1)  # no try begins beyond where edges were looked for
    changes = np.linalg.solve(np.linalg.cholesky(prior.information / _ASTRAY**2 + seen / 16).T, changes.T).T
    offsets, strengths = edges.offsets.T.astype("f4"), edges.strengths.T.astype("f4")
    for spread in _SPREADS[len(_SPREADS) // 4 * (tries > 1) :]:
        apart = offsets - (changes @ edges.moves.T).astype("f4")[:, None]
        pulls = strengths * np.exp(np.maximum(apart**2 * np.float32(-0.5 / spread**2), -30))
        likelihoods = pulls.sum(axis=1) + _CLUTTER
        weights, scale = 1 - _CLUTTER / likelihoods, worth / spread**2
        information = prior.information + scale * (edges.moves.T * weights[:, None]) @ edges.moves
        astray = prior.mean - start - changes
        forces = scale * ((pulls * apart).sum(axis=1) / likelihoods) @ edges.moves + astray @ prior.information
        changes += np.linalg.solve(information, forces[..., None])[..., 0]
    best = np.argmax(worth * np.log(likelihoods).sum(axis=1) - 0.1 * (astray @ prior.information * astray).sum(axis=1))
    return Gaussian(start + changes[best], information[best])
