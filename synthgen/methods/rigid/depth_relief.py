"""Tells where a depth image shows a flat surface in place of an object.

A sensor looks through glass, and its driver may fill the hole that a black or shiny part leaves with the table around
it. Some pose would fit even that depth: one that is sunk into the table, with a flat side showing.
"""

import cv2
import numpy as np

from synthgen.methods.rigid.depth_comparison import INLIER_STDS
from synthgen.methods.rigid.depth_image import DepthWindow

_SURROUNDINGS_KERNEL = np.ones((9, 9), np.uint8)  # In cells.
_MIN_CELLS = 12
_RELIEF_QUANTILE = 0.8  # Of the distances from a plane. The other cells may show a neighbour.
_MIN_RELIEF_RATIO = 2.0  # Between the relief that the object has and the one that is measured.


def misses_object(window: DepthWindow, camera_from_object: np.ndarray) -> bool:
    """Return whether the depth is flat on and around the mask, where the colour image's pose has a relief."""
    in_mask = window.mask > 0.5
    is_near = cv2.dilate(in_mask.astype(np.uint8), _SURROUNDINGS_KERNEL) > 0
    is_measured = is_near & (window.depth > 0)
    measured_relief = _relief(window.pixels[is_measured], window.depth[is_measured])
    if measured_relief > INLIER_STDS * window.std:
        return False

    pixels = window.pixels[in_mask]
    depths, faces = window.object.cast(camera_from_object, window.image.K, pixels)
    is_hit = faces >= 0
    expected_relief = _relief(pixels[is_hit], depths[is_hit])
    return expected_relief > max(_MIN_RELIEF_RATIO * measured_relief, window.std)


def _relief(pixels: np.ndarray, depths: np.ndarray) -> float:
    """Return how many metres the (n,) depths of (n, 2) pixels depart from a plane, or 0 if they are too few."""
    if len(depths) < _MIN_CELLS:
        return 0.0
    # On a plane, one over the depth is linear in the pixel.
    design = np.column_stack([pixels - pixels.mean(axis=0), np.ones(len(pixels))])
    is_used = np.ones(len(depths), bool)
    for _ in range(3):
        plane, *_ = np.linalg.lstsq(design[is_used], 1 / depths[is_used], rcond=None)
        distances = np.abs(design @ plane - 1 / depths) * depths**2
        relief = float(np.quantile(distances, _RELIEF_QUANTILE))
        is_used = distances <= relief
    return relief
