"""Edge alignment: moves the projected lines of a model onto the edges of full-resolution images.

Each point on a line searches along its normal, once, for a few candidate edges. The fit then runs on those alone.
Distances along a normal are in samples, whose spacing in pixels the caller chooses.
"""

from typing import NamedTuple, Self

import cv2
import numpy as np
from numpy.typing import ArrayLike

from synthgen.fitting.crops import ImagePyramid
from synthgen.fitting.least_squares import Gaussian
from synthgen.fitting.subpixel import subpixel_offset

_NORMAL_OFFSETS = np.arange(-12, 13)  # Samples. The search reaches this far to either side of a line.
# Samples. Averaging along the line keeps a straight edge and washes out a texture.
_TANGENT_OFFSETS = np.arange(-2, 3) * 1.5
_BORDER_MARGIN = 3  # Samples. Nearer to the image's border than this, a point finds no edge.
_MAX_CANDIDATES = 4  # Edges kept for each point. The strongest is often a shadow or a texture.
_FAINT_GRADIENT = 4.0  # Grey levels over two samples. An edge this faint, about as strong as noise, counts half.
_OUTLIER_LIKELIHOOD = 0.1  # The likelihood that none of a point's candidates is its true edge.
# Samples. The Gaussian kernel around a line narrows with each iteration, so that far edges lose their weight.
_KERNEL_STDS = np.geomspace(5, 1.5, 8)
_MIN_KERNEL_EXPONENT = -30  # Far lower ones would give denormal float32 numbers, on which arithmetic is slow.
_CONTROL_OFFSET = 5  # Samples. Lines this far to either side show how much of an edge score is chance.
_RESTART_PRIOR_STDS = 1.5  # Restarts scatter by this many standard deviations of the prior...
_RESTART_SAMPLES = 4  # ...but move the lines by only about this many samples, which is inside the search.
# Scales the prior's cost when the best start is chosen. It is small, so that the fit to the edges mostly decides.
_RESTART_PRIOR_WEIGHT = 0.1


class EdgeCandidates(NamedTuple):
    """The edges that n points on a model's lines have found, C for each."""

    offsets: np.ndarray  # (n, C) along the normal, in samples
    strengths: np.ndarray  # (n, C) from 0 to 1
    jacobian: np.ndarray  # (n, parameters): how each point moves along its normal, in samples

    @classmethod
    def search(
        cls, image: ImagePyramid, pixels: np.ndarray, tangents: np.ndarray, jacobian: np.ndarray, step_px: ArrayLike
    ) -> Self:
        """Look for edges around (n, 2) pixels, given their lines' (n, 2) tangents, with samples `step_px` apart.

        `jacobian` is (n, 2, parameters): how the pixels move with the model's parameters. The step is one number, or
        one for each point.
        """
        if not len(pixels):
            return cls(np.zeros((0, _MAX_CANDIDATES)), np.zeros((0, _MAX_CANDIDATES)), jacobian[:, 0])
        tangents = tangents / (np.hypot(*tangents.T)[:, None] + 1e-12)
        normals = tangents[:, ::-1] * [1, -1]
        steps = np.broadcast_to(step_px, len(pixels))[:, None]
        gradients = np.empty((len(pixels), len(_NORMAL_OFFSETS) - 2), np.float32)
        octaves = np.log2(steps[:, 0].clip(min=1)).astype(int)
        for octave in np.unique(octaves):
            chosen = octaves == octave
            across = (steps * normals)[chosen]
            along = (steps * tangents)[chosen]
            gradients[chosen] = _gradients_along_normals(*image.level(2.0**octave), pixels[chosen], across, along)

        triples = np.lib.stride_tricks.sliding_window_view(gradients, 3, axis=1)
        before, middle, after = np.moveaxis(triples, -1, 0)
        maxima = middle * ((middle > before) & (middle >= after))
        points = np.arange(len(pixels))[:, None]
        strongest = np.argsort(-maxima, axis=1)[:, :_MAX_CANDIDATES]
        # The gradient and the test for a maximum have each used up one sample at either end.
        offsets = _NORMAL_OFFSETS[2:-2][strongest] + subpixel_offset(triples[points, strongest])

        margin = _BORDER_MARGIN * steps
        inside = ((pixels > margin) & (pixels < image.size - 1 - margin)).all(axis=1)
        heights = maxima[points, strongest]
        strengths = inside[:, None] * heights / (heights[:, :1] + _FAINT_GRADIENT)
        return cls(offsets, strengths, np.einsum("nx,nxp->np", normals, jacobian) / steps)

    @classmethod
    def concatenate(cls, several: list[Self]) -> Self:
        """Return the points of each, one after another."""
        return cls(*map(np.concatenate, zip(*several, strict=True)))

    def edge_scores(self, change: np.ndarray) -> np.ndarray:
        """Return (n,): how much more each point lies on an edge than points beside it, after a change of parameters.

        A score is 0 by chance, and near 1 on a lone, strong edge.
        """
        residuals = self.offsets - (self.jacobian @ change)[:, None]
        shifted = residuals + np.array([0, -_CONTROL_OFFSET, _CONTROL_OFFSET])[:, None, None]
        on_line, *beside = (self.strengths * np.exp(-0.5 * (shifted / _KERNEL_STDS[-1]) ** 2)).max(axis=2)
        return on_line - np.mean(beside, axis=0)

    def measurements(self, change: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the (n,) offset of each point's own edge, and its (n,) precision, after a change of parameters.

        Offsets are in samples, from where the search began. A point that lies on no edge has a precision of zero.
        """
        moved = self.jacobian @ change
        residuals = self.offsets - moved[:, None]
        kernels = self.strengths * np.exp(-0.5 * (residuals / _KERNEL_STDS[-1]) ** 2)
        total = kernels.sum(axis=1)
        offsets = moved + (kernels * residuals).sum(axis=1) / (total + 1e-12)
        return offsets, total / (total + _OUTLIER_LIKELIHOOD) / _KERNEL_STDS[-1] ** 2


def align_to_edges(
    edges: EdgeCandidates, start: np.ndarray, prior: Gaussian, point_weight: float, start_count: int = 1
) -> Gaussian:
    """Return the posterior of the parameters that put the lines on edges, by iteratively reweighted least squares.

    `start` holds the parameters at which the edges were searched for. The fit runs `start_count` times: once from
    there, and otherwise from random places around it. A point counts as `point_weight` of an independent measurement,
    since its neighbours share its errors.
    """
    # The widest kernels would draw all the starts to one minimum.
    kernel_stds = _KERNEL_STDS[len(_KERNEL_STDS) // 4 :] if start_count > 1 else _KERNEL_STDS
    weights = np.full(len(edges.offsets), point_weight)
    fits = fit_from_starts(edges, Gaussian(prior.mean - start, prior.information), weights, kernel_stds, start_count)
    best = np.argmax(fits.log_likelihoods - _RESTART_PRIOR_WEIGHT * fits.prior_costs)
    return Gaussian(start + fits.changes[best], fits.hessians[best])


class EdgeFits(NamedTuple):
    """Where each of s starts of an alignment has ended."""

    changes: np.ndarray  # (s, parameters)
    hessians: np.ndarray  # (s, parameters, parameters), with the prior's
    log_likelihoods: np.ndarray  # (s,)
    prior_costs: np.ndarray  # (s,) squared Mahalanobis distances


def fit_from_starts(
    edges: EdgeCandidates, prior: Gaussian, weights: np.ndarray, kernel_stds: np.ndarray, start_count: int
) -> EdgeFits:
    """Run an iteration for each kernel, from every start. The prior is that of a change, and the weights are (n,)."""
    changes = _initial_changes(edges, prior, start_count)
    offsets = edges.offsets.T.astype(np.float32)
    strengths = edges.strengths.T.astype(np.float32)
    for std in kernel_stds:
        # The axes are starts, candidates and points.
        residuals = offsets - (changes @ edges.jacobian.T).astype(np.float32)[:, None]
        kernels = strengths * np.exp(np.maximum(residuals**2 * np.float32(-0.5 / std**2), _MIN_KERNEL_EXPONENT))
        likelihoods = kernels.sum(axis=1) + _OUTLIER_LIKELIHOOD
        inlier_probabilities = 1 - _OUTLIER_LIKELIHOOD / likelihoods
        precisions = weights / std**2
        weighted_jacobians = edges.jacobian.T * (precisions * inlier_probabilities)[:, None]
        hessians = prior.information + weighted_jacobians @ edges.jacobian
        to_prior = prior.mean - changes
        mean_residuals = (kernels * residuals).sum(axis=1) / likelihoods
        negative_gradient = (precisions * mean_residuals) @ edges.jacobian + to_prior @ prior.information
        changes += np.linalg.solve(hessians, negative_gradient[..., None])[..., 0]
    prior_costs = (to_prior @ prior.information * to_prior).sum(axis=1)
    return EdgeFits(changes, hessians, np.log(likelihoods) @ weights, prior_costs)


def _gradients_along_normals(
    level: np.ndarray, factor: int, pixels: np.ndarray, normals: np.ndarray, tangents: np.ndarray
) -> np.ndarray:
    """Return (n, samples - 2): the size of the colour gradient along each normal, in grey levels over two samples.

    `level` is the image, made smaller by `factor`. The normals and the tangents are one sample long.
    """
    across, along = np.meshgrid(_NORMAL_OFFSETS, _TANGENT_OFFSETS)
    grid = np.stack([across, along, np.ones_like(across)]).reshape(3, -1).astype(np.float32)
    level_from_grid = (np.stack([normals, tangents, pixels], axis=2) / factor).astype(np.float32)
    u = level_from_grid[:, 0] @ grid
    v = level_from_grid[:, 1] @ grid
    samples = cv2.remap(level, u, v, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    count = len(pixels)
    profiles = samples.reshape(count, len(_TANGENT_OFFSETS), -1).sum(axis=1, dtype=np.int16).astype(np.float32)
    # A row holds R, G and B of each sample in turn, so six places apart are two samples apart.
    squares = np.square(profiles[:, 6:] - profiles[:, :-6]).reshape(count, -1, 3)
    summed_over_channels = cv2.transform(squares, np.ones((1, 3))).reshape(count, -1)
    return np.sqrt(summed_over_channels / 3) / len(_TANGENT_OFFSETS)


def _initial_changes(edges: EdgeCandidates, prior: Gaussian, start_count: int) -> np.ndarray:
    """Return (start_count, parameters) changes to begin from. The first is zero, and the others are random."""
    noise = np.random.default_rng(0).normal(size=(start_count, len(prior.mean)))
    noise[0] = 0
    motion = edges.jacobian.T @ edges.jacobian / max(len(edges.jacobian), 1)
    information = prior.information / _RESTART_PRIOR_STDS**2 + motion / _RESTART_SAMPLES**2
    return np.linalg.solve(np.linalg.cholesky(information).T, noise.T).T
