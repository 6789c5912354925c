"""Depth as a structured-light or stereo camera measures it, from the true depth."""

from statistics import NormalDist

import cv2
import numpy as np

from synthgen.render.sensor import noise_field
from synthgen.sampling.scene import Cameras

_GRAIN = 3  # pixels: such a camera matches small patches, so neighbours err together
_STEP = 0.02  # of the depth, between neighbours, that makes an edge
_SQUARE = np.ones((3, 3), np.uint8)


def sensed(depth: np.ndarray, camera: Cameras) -> np.ndarray:
    """(H, W) metres, with 0 for a hole."""
    noise, step, lateral, edge_holes, grazing, near, far = camera.depth_sensor.tolist()
    height, width = depth.shape
    coarse = noise_field((4, height // _GRAIN, width // _GRAIN), int(camera.noise_seed) // 7)
    # Interpolating leaves two thirds of the deviation.
    along, across, down, luck = (cv2.resize(1.5 * field, (width, height)) for field in coarse)
    depth = np.ascontiguousarray(depth, np.float32)
    u, v = np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32)[:, None]
    (fx, _, cx), (_, fy, cy), _ = camera.K.tolist()

    # On a plane, disparity is linear in the pixel, and its coefficients are the plane's normal.
    disparity = np.divide(1, depth, out=np.zeros_like(depth), where=depth > 0)
    right, below = (cv2.Sobel(disparity, -1, *axis, ksize=1, scale=0.5) for axis in ((1, 0), (0, 1)))
    normal = (fx * right) ** 2 + (fy * below) ** 2 + (disparity - right * (u - cx) - below * (v - cy)) ** 2
    sight = 1 + ((u - cx) / fx) ** 2 + ((v - cy) / fy) ** 2
    bend = np.abs(cv2.Laplacian(disparity, -1, borderType=cv2.BORDER_REPLICATE))
    edge = cv2.dilate((bend > _STEP * disparity).view(np.uint8), _SQUARE).view(bool)
    steep = disparity**2 < np.cos(grazing) ** 2 * normal * sight * (1 + 0.2 * luck)
    lost = np.where(edge, luck < _quantile(edge_holes), steep) | (depth < near) | (depth > far)

    disparity[lost] = 0
    moved = u + lateral * across, v + lateral * down
    disparity = cv2.remap(disparity, *moved, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
    # An even error in disparity grows in depth with the square of the distance.
    measured = disparity + noise * along
    if step:
        measured = np.round(measured / step) * step
    return np.divide(1, measured, out=np.zeros_like(depth), where=(disparity > 0) & (measured > 0))


def _quantile(share: float) -> float:
    """Of the standard normal distribution."""
    return NormalDist().inv_cdf(min(max(share, 1e-15), 1 - 1e-15))
