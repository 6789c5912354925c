"""Finds the edges of a patch that may be an object's contours.

The colour gradient says exactly where an edge is. The colours on its two sides say whether it is the object's: they
are not used to place it, since a pixel that mixes both sides would count for one of them, and so change the size.
"""

from typing import NamedTuple

import cv2
import numpy as np

from synthgen.fitting.edges import EdgeCandidates
from synthgen.fitting.subpixel import subpixel_offset
from synthgen.methods.rigid.contours import Contours
from synthgen.methods.rigid.image_patch import ImagePatch, sample
from synthgen.methods.rigid.pose_fit import pixel_jacobians

_REACH = 9  # Samples to either side of a contour.
_SIDE = 3  # Samples beside an edge whose colours tell what lies there.
_TANGENT_PX = 1.5  # Three lines this far apart are averaged. More would cut the corners of a small object.
_MAX_CANDIDATES = 4
_CHROMA_GAIN = 2.5  # Shadows and shading change brightness, so an edge in chroma is more often a boundary.
_FAINT_GRADIENT = 6.0  # Grey levels over two samples. An edge this faint counts half.
_STRONGEST_SHARE = 0.5  # So does one that has this share of the strongest gradient on its line.
_INSIDE_LOG_ODDS = 4.0  # Against an edge whose inner side does not have the object's colours...
_OUTSIDE_LOG_ODDS = 3.0  # ...and against one whose outer side has them.
_NO_EDGE_STRENGTH = 0.2  # The strength that is kept for a contour that makes no edge.
_INNER_WEIGHT = 0.3  # An inner contour or a crease is fainter than the outline, and lies among highlights.
_MASK_INSETS = (0.03, 0.07)  # Of the diameter. The mask fades at the outline, so it is read this far inside.
_CORRELATION_LENGTH = 0.06  # Of the diameter. A stretch of contour this long counts as one measurement.

_OPPONENT_AXES = np.array([[1, 1, 1], [1, -1, 0], [1, 1, -2]]) / np.sqrt([[9], [6], [18]])


class ContourEdges(NamedTuple):
    """The parameters are a change of pose, and then how many pixels the outline lies outside the mesh's."""

    candidates: EdgeCandidates
    weights: np.ndarray  # (n,): the share of an independent measurement that each point is


def search_contours(
    patch: ImagePatch, probabilities: np.ndarray, contours: Contours, pivot: np.ndarray, step_px: float
) -> ContourEdges:
    """Search across each contour. `probabilities` say of each pixel whether it has the object's colours."""
    distances = step_px * np.arange(-_REACH - _SIDE, _REACH + _SIDE + 1)
    lines = np.dstack([contours.pixels[:, [axis]] + contours.normals[:, [axis]] * distances for axis in range(2)])
    lines = lines.astype(np.float32)

    gradients = _gradients(patch.image, lines, contours.normals)
    middle = gradients[:, 1:-1]
    peaks = middle * ((middle > gradients[:, :-2]) & (middle >= gradients[:, 2:]))
    strengths = peaks / (peaks + _FAINT_GRADIENT + _STRONGEST_SHARE * peaks.max(axis=1, keepdims=True))
    strengths *= _color_odds(sample(probabilities, lines), contours.is_outline)
    strengths /= strengths.sum(axis=1, keepdims=True) + _NO_EDGE_STRENGTH

    rows = np.arange(len(lines))[:, None]
    strongest = np.argsort(-strengths, axis=1, kind="stable")[:, :_MAX_CANDIDATES]
    triples = np.lib.stride_tricks.sliding_window_view(gradients, 3, axis=1)
    offsets = strongest - _REACH + subpixel_offset(triples[rows, strongest])
    by_pose = (contours.normals[:, None] @ pixel_jacobians(contours.points, pivot, patch.K))[:, 0]
    jacobian = np.column_stack([by_pose, contours.is_outline]) / step_px
    return ContourEdges(EdgeCandidates(offsets, strengths[rows, strongest], jacobian), _weights(patch, contours))


def _gradients(image: np.ndarray, lines: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """Return the size of the colour gradient at each place within the reach, and at one more on either side."""
    colors = cv2.transform(image.astype(np.float32), _OPPONENT_AXES * [[1], [_CHROMA_GAIN], [_CHROMA_GAIN]])
    sideways = (normals[:, None, ::-1] * [_TANGENT_PX, -_TANGENT_PX]).astype(np.float32)
    profiles = (sample(colors, lines - sideways) + sample(colors, lines) + sample(colors, lines + sideways)) / 3
    differences = profiles[:, _SIDE : 2 - _SIDE] - profiles[:, _SIDE - 2 : -_SIDE]
    return np.sqrt(cv2.transform(differences**2, np.ones((1, 3))))


def _color_odds(probabilities: np.ndarray, is_outline: np.ndarray) -> np.ndarray:
    """Return how well the colours on the two sides of each place suit its contour, from 0 to 1."""
    means = cv2.blur(probabilities, (_SIDE, 1), anchor=(0, 0))
    places = 2 * _REACH + 1
    inside = means[:, :places]
    outside = means[:, _SIDE + 1 : _SIDE + 1 + places]
    on_outline = _INSIDE_LOG_ODDS * (inside - 1) - _OUTSIDE_LOG_ODDS * outside
    within_object = _INSIDE_LOG_ODDS * (np.minimum(inside, outside) - 1)
    return np.exp(np.where(is_outline[:, None], on_outline, within_object))


def _weights(patch: ImagePatch, contours: Contours) -> np.ndarray:
    outwards = contours.normals * contours.is_outline[:, None]
    inside = [contours.pixels - inset * patch.diameter_px * outwards for inset in _MASK_INSETS]
    visible = sample(patch.visible, inside).max(axis=0)
    in_frame = sample(patch.in_frame, [contours.pixels + _SIDE * outwards])[0]
    share = contours.spacing_px / (_CORRELATION_LENGTH * patch.diameter_px)
    return share * visible * in_frame * np.where(contours.is_outline, 1, _INNER_WEIGHT)
