"""Tells an object from its surroundings by the colours that each has in this one photograph."""

import cv2
import numpy as np
from scipy import ndimage

from synthgen.methods.rigid.image_patch import ImagePatch

_BINS = 16  # For each of brightness and the two chroma channels.
_CHROMA_GAIN = 2.0  # Chroma gets finer bins than brightness, which shading changes.
_SMOOTHING_BINS = 0.6
_FLOOR = 1e-4  # A colour that has a smaller share of both regions says nothing.
_HIDDEN_DISCOUNT = 0.8  # What seems to hide the object may be a part of it that the mask has missed.


def object_probabilities(patch: ImagePatch, silhouette: np.ndarray) -> np.ndarray:
    """Return (h, w) float32: the probability of each pixel's colour being the object's, from even odds."""
    inside = (silhouette * patch.visible) ** 2
    outside = (1 - patch.visible) ** 2 * (1 - silhouette * _HIDDEN_DISCOUNT) * patch.in_frame

    bins = _color_bins(patch.image)
    foreground = _histogram(bins, inside)
    background = _histogram(bins, outside)
    return (foreground / (foreground + background)).astype(np.float32)[bins]


def _color_bins(image: np.ndarray) -> np.ndarray:
    scale = np.array([1, _CHROMA_GAIN, _CHROMA_GAIN])
    stretch = np.column_stack([np.diag(scale), 128 * (1 - scale)])
    digits = cv2.transform(cv2.cvtColor(image, cv2.COLOR_RGB2YCrCb), stretch) // (256 // _BINS)
    return (digits[..., 0].astype(np.intp) * _BINS + digits[..., 1]) * _BINS + digits[..., 2]


def _histogram(bins: np.ndarray, weights: np.ndarray) -> np.ndarray:
    counts = np.bincount(bins.ravel(), weights.ravel(), _BINS**3).reshape(_BINS, _BINS, _BINS)
    return ndimage.gaussian_filter(counts, _SMOOTHING_BINS, radius=1).ravel() / max(counts.sum(), 1) + _FLOOR
