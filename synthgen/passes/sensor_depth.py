"""The `sensor_depth` pass: depth as a structured-light or stereo camera measures it. 0 is a hole.

It is stored and shown like the true depth. A preset's `camera.depth_sensor` holds the model's parameters.
"""

import dataclasses
from statistics import NormalDist

import cv2
import numpy as np

from synthgen.noise import noise_field
from synthgen.passes import depth as true_depth
from synthgen.passes.interface import PassCamera

_PATCH_PX = 3  # Such a camera matches small patches, so the errors of pixels this close are correlated.
_INTERPOLATION_GAIN = 1.5  # Enlarging the noise to full size leaves two thirds of its standard deviation.
_SEED_DIVISOR = 7  # Gives the depth other noise than the colour image, which has the same seed.
_EDGE_STEP = 0.02  # Neighbours whose depths jump by this share lie across an edge.
_EDGE_KERNEL = np.ones((3, 3), np.uint8)  # Widens an edge by one pixel on each side.
_GRAZING_JITTER = 0.2  # The relative standard deviation of the grazing limit, which frays the rims of holes.


def simulate_depth_sensor(depth: np.ndarray, camera: PassCamera) -> np.ndarray:
    """Return (H, W) float32 metres as the camera measures the true `depth`, with 0 for a hole."""
    noise_std, disparity_step, lateral_std_px, edge_hole_share, grazing_angle, near, far = camera.depth_sensor.tolist()
    height, width = depth.shape
    axial_noise, u_noise, v_noise, hole_noise = _patch_noise(4, width, height, int(camera.noise_seed))
    depth = np.ascontiguousarray(depth, np.float32)
    disparity = true_depth.reciprocal(depth)
    u = np.arange(width, dtype=np.float32)
    v = np.arange(height, dtype=np.float32)[:, None]

    is_edge = _is_edge(disparity)
    lost_at_edge = is_edge & (hole_noise < _normal_quantile(edge_hole_share))
    lost_on_surface = ~is_edge & _is_grazing(disparity, u, v, camera.K, grazing_angle, hole_noise)
    out_of_range = (depth < near) | (depth > far)
    disparity[lost_at_edge | lost_on_surface | out_of_range] = 0

    source_u = u + lateral_std_px * u_noise
    source_v = v + lateral_std_px * v_noise
    disparity = cv2.remap(disparity, source_u, source_v, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)

    # A constant error in disparity grows in depth with the square of the distance.
    measured = cv2.scaleAdd(axial_noise, noise_std, disparity)
    measured[disparity == 0] = 0
    if disparity_step:
        measured /= disparity_step
        np.rint(measured, out=measured)
        measured *= disparity_step
    return true_depth.reciprocal(measured)


def _patch_noise(count: int, width: int, height: int, seed: int) -> list[np.ndarray]:
    """Return `count` (H, W) fields of standard normal noise that is smooth within a patch."""
    coarse = noise_field((count, height // _PATCH_PX, width // _PATCH_PX), seed // _SEED_DIVISOR)
    return [cv2.resize(_INTERPOLATION_GAIN * field, (width, height)) for field in coarse]


def _is_edge(disparity: np.ndarray) -> np.ndarray:
    """Return (H, W): whether each pixel lies at or next to a step in depth."""
    laplacian = np.abs(cv2.Laplacian(disparity, -1, borderType=cv2.BORDER_REPLICATE))
    is_step = laplacian > _EDGE_STEP * disparity
    return cv2.dilate(is_step.view(np.uint8), _EDGE_KERNEL).view(bool)


def _is_grazing(
    disparity: np.ndarray, u: np.ndarray, v: np.ndarray, K: np.ndarray, max_angle: float, noise: np.ndarray
) -> np.ndarray:
    """Return (H, W): whether each pixel's normal is further than about `max_angle` radians from its viewing ray."""
    (fx, _, cx), (_, fy, cy), _ = K.tolist()
    x = (u - cx) / fx
    y = (v - cy) / fy
    # On a plane, disparity is linear in the ray (x, y, 1), and its coefficients are the plane's normal.
    normal_x = cv2.Sobel(disparity, -1, 1, 0, ksize=1, scale=fx / 2)
    normal_y = cv2.Sobel(disparity, -1, 0, 1, ksize=1, scale=fy / 2)
    normal_z = disparity - normal_x * x
    normal_z -= normal_y * y
    # The dot product of that normal and the ray is the disparity itself. This is its square at the limit.
    limit = np.square(normal_z, out=normal_z)
    cv2.accumulateSquare(normal_x, limit)
    cv2.accumulateSquare(normal_y, limit)
    limit *= 1 + x**2 + y**2
    cosine_squared = np.cos(max_angle) ** 2
    limit *= cv2.addWeighted(noise, cosine_squared * _GRAZING_JITTER, noise, 0.0, cosine_squared)
    return disparity**2 < limit


def _normal_quantile(probability: float) -> float:
    """Return the quantile of the standard normal distribution, kept finite at 0 and 1."""
    return NormalDist().inv_cdf(min(max(probability, 1e-15), 1 - 1e-15))


PASS = dataclasses.replace(
    true_depth.PASS,
    compute=lambda inputs: simulate_depth_sensor(inputs.buffers["depth"], inputs.camera),
    bytes_per_pixel=50,
)
