"""Numbers that tell a right pose from a wrong one, once it has been refined on an image. None depends on its scale."""

from typing import NamedTuple

import numpy as np

from synthgen.geometry.transforms import invert, transform_points, unit
from synthgen.methods.rigid.contour_edges import ContourEdges
from synthgen.methods.rigid.contours import Contours
from synthgen.methods.rigid.image_patch import ImagePatch, Rendering, sample
from synthgen.methods.rigid.objects import RigidObject
from synthgen.methods.rigid.shading import albedos_at

_BESIDE = 0.025  # Of the diameter: how far to either side of the outline its colours are compared.
_DARK_LEVEL = 10.0  # Grey levels that are added to each channel, since the hue of a darker pixel is noise.
_HUE_STD = 0.2  # Radians between two colours that still agree.


class ImageEvidence(NamedTuple):
    """The defaults are those of an object of which nothing could be compared. The names are keys in stored weights."""

    edge_support: float = 0.0  # how much more the visible contours lie on edges than lines beside them do
    outline_contrast: float = 0.0  # how much more the inside of the visible outline has the object's colours
    shading_correlation: float = 0.0
    color_agreement: float = 0.0  # the share of the visible surface that has the mesh's hue. It is 0 for a plain mesh.
    mask_inside: float = 0.0  # the share of the network's mask that lies within the silhouette
    silhouette_visible: float = 0.0  # the share of the silhouette that lies within the mask
    refinement_shift: float = 0.0  # the root mean square of how far the contours moved, over the diameter


def edge_support(edges: ContourEdges, change: np.ndarray) -> float:
    return _share(edges.candidates.edge_scores(change), edges.weights)


def outline_contrast(patch: ImagePatch, probabilities: np.ndarray, contours: Contours, weights: np.ndarray) -> float:
    outwards = _BESIDE * patch.diameter_px * contours.normals
    inside, outside = sample(probabilities, [contours.pixels - outwards, contours.pixels + outwards])
    return _share(inside - outside, weights * contours.is_outline)


def color_agreement(
    patch: ImagePatch, rigid: RigidObject, camera_from_object: np.ndarray, rendering: Rendering
) -> float:
    if not rigid.has_colors:
        return 0.0
    is_hit = rendering.faces >= 0
    points = transform_points(invert(camera_from_object), rendering.points[is_hit])
    expected = unit(albedos_at(rigid, rendering.faces[is_hit], points) + _DARK_LEVEL)
    observed = unit(sample(patch.image, rendering.pixels)[is_hit] + _DARK_LEVEL)
    agreements = np.exp(-0.5 * ((expected - observed) ** 2).sum(axis=1) / _HUE_STD**2)
    return _share(agreements, sample(patch.visible, rendering.pixels)[is_hit])


def mask_overlaps(patch: ImagePatch, silhouette: np.ndarray) -> tuple[float, float]:
    """Return the share of the mask that lies within the silhouette, and that of the silhouette within the mask."""
    return _share(silhouette, patch.visible), _share(patch.visible, silhouette)


def _share(values: np.ndarray, weights: np.ndarray) -> float:
    """Return the weighted mean, which is zero without any weight."""
    return float((values * weights).sum() / (weights.sum() + 1e-6))
