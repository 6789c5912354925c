"""Numbers that tell a right pose from a wrong one, once it has been refined on an image. None depends on its scale."""

from typing import NamedTuple

import numpy as np

from synthgen.methods.rigid.contour_edges import ContourEdges
from synthgen.methods.rigid.contours import Contours
from synthgen.methods.rigid.image_patch import ImagePatch, sample

_BESIDE = 0.025  # Of the diameter: how far to either side of the outline its colours are compared.


class ImageEvidence(NamedTuple):
    """The defaults are those of an object of which nothing could be compared."""

    edge_support: float = 0.0  # how much more the visible contours lie on edges than lines beside them do
    outline_contrast: float = 0.0  # how much more the inside of the visible outline has the object's colours
    shading_correlation: float = 0.0
    mask_inside: float = 0.0  # the share of the network's mask that lies within the silhouette
    silhouette_visible: float = 0.0  # the share of the silhouette that lies within the mask
    refinement_shift: float = 0.0  # the root mean square of how far the contours moved, over the diameter


def edge_support(edges: ContourEdges, change: np.ndarray) -> float:
    return _share(edges.candidates.edge_scores(change), edges.weights)


def outline_contrast(patch: ImagePatch, probabilities: np.ndarray, contours: Contours, weights: np.ndarray) -> float:
    outwards = _BESIDE * patch.diameter_px * contours.normals
    inside, outside = sample(probabilities, [contours.pixels - outwards, contours.pixels + outwards])
    return _share(inside - outside, weights * contours.is_outline)


def mask_overlaps(patch: ImagePatch, silhouette: np.ndarray) -> tuple[float, float]:
    """Return the share of the mask that lies within the silhouette, and that of the silhouette within the mask."""
    return _share(silhouette, patch.visible), _share(patch.visible, silhouette)


def _share(values: np.ndarray, weights: np.ndarray) -> float:
    """Return the weighted mean, which is zero without any weight."""
    return float((values * weights).sum() / (weights.sum() + 1e-6))
