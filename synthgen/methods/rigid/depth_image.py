"""A depth image with an estimate of its noise, and the lattice of its pixels on which one copy is fitted."""

from typing import NamedTuple

import cv2
import numpy as np

from synthgen.fitting.crops import sample_pixels
from synthgen.geometry.camera import rays
from synthgen.geometry.points import even_indices
from synthgen.geometry.transforms import dot, stack_components, unit
from synthgen.methods.rigid.objects import RigidObject
from synthgen.methods.rigid.pose_fit import VisibleMask

_NOISE_LAG_PX = 4  # Sensors match patches, so nearer pixels share their errors.
_NOISE_QUANTILE = 0.68  # Of the errors' sizes. Steps in depth lie above it, and a quantized sensor's zeros below.
_EDGE_KERNEL = np.ones((3, 3), np.uint8)  # A depth may belong to a pixel's neighbour.
_FAR_AWAY = 1e9  # Metres. It stands for a hole where the least depth is sought.
_MODEL_STD = 0.006  # In diameters, for the detail that a simplified mesh lacks.
_MIN_SPACING = 1 / 48  # Of the cells, in diameters.
_WINDOW_REACH = 0.9  # In diameters, from the middle of what is visible of a copy.
_PATCH_OFFSETS = np.indices((5, 5)).reshape(2, -1).T - 2  # The pixels, in strides, to which a normal is fitted.
_PATCH_STRIDE = 1.2  # In standard deviations of the depth. Less would leave the normals noisy.
_MAX_PATCH_SLOPE = 4  # A steeper neighbour lies across a step in depth.
_MIN_PATCH_PIXELS = 10
_MIN_PATCH_DETERMINANT = 0.1  # Of the covariance of a patch's pixels, in strides. Below it they lie along a line.


class OrientedPoints(NamedTuple):
    points: np.ndarray  # (n, 3) metres
    normals: np.ndarray  # (n, 3) of unit length, which point out of the surface

    def thinned(self, count: int) -> "OrientedPoints":
        """Return at most `count` of them, at even steps."""
        kept = even_indices(len(self.points), count)
        return OrientedPoints(self.points[kept], self.normals[kept])


class DepthImage:
    """`depth` is (H, W) float32 metres along the optical axis of a camera without distortion. 0 is a hole."""

    def __init__(self, depth: np.ndarray, K: np.ndarray) -> None:
        has_depth = np.isfinite(depth) & (depth > 0)
        self.depth = np.where(has_depth, depth, 0).astype(np.float32)
        self.K = K
        self.focal_length = float(np.sqrt(K[0, 0] * K[1, 1]))
        self.noise_at_one_metre = _estimate_noise(self.depth)
        # The least depth around each pixel, so that a frayed edge does not count as empty space.
        self.nearest = cv2.erode(np.where(has_depth, self.depth, np.float32(_FAR_AWAY)), _EDGE_KERNEL)

    def std(self, distance: float, diameter: float) -> float:
        """Return how far a measured point may lie from the surface of a rightly placed object, in metres."""
        sensor_std = self.noise_at_one_metre * distance**2
        pixel_width = distance / self.focal_length
        return float(np.linalg.norm([sensor_std, pixel_width, _MODEL_STD * diameter]))

    def oriented_points(self, pixels: np.ndarray, distance: float, std: float) -> OrientedPoints:
        """Return the points at those of (n, 2) whole pixels, all with a depth, around which the surface is smooth."""
        pixel_width = distance / self.focal_length
        stride = max(round(_PATCH_STRIDE * std / pixel_width), 1)
        depths = sample_pixels(self.depth, pixels)
        patches = sample_pixels(self.depth, pixels[:, None] + stride * _PATCH_OFFSETS)
        rises = patches - depths[:, None]
        max_rises = _MAX_PATCH_SLOPE * stride * pixel_width * np.hypot(*_PATCH_OFFSETS.T) + std
        slopes, errors = _fit_planes(rises, (patches > 0) & (np.abs(rises) <= max_rises))

        directions = rays(pixels, self.K)
        normal_xy = slopes / stride * self.K[[0, 1], [0, 1]]
        normal_z = -depths - (normal_xy * directions[:, :2]).sum(axis=1)
        normals = unit(stack_components(normal_xy[:, 0], normal_xy[:, 1], normal_z))
        is_smooth = errors * np.abs(dot(normals, directions)) < std
        return OrientedPoints((directions * depths[:, None])[is_smooth], normals[is_smooth])


class DepthWindow:
    """The measurements around one copy, in (rows, columns) arrays. A cell is one pixel of a square lattice."""

    def __init__(
        self, image: DepthImage, rigid_object: RigidObject, visible: VisibleMask, centre: np.ndarray, distance: float
    ) -> None:
        """`centre` is the (2,) pixel in the window's middle, and `distance` is about the depth of the copy."""
        self.image = image
        self.object = rigid_object
        self.distance = distance
        self.std = image.std(distance, rigid_object.diameter)
        diameter_px = rigid_object.diameter * image.focal_length / distance
        step_px = max(_MIN_SPACING * diameter_px, 1.0)
        self.spacing = step_px * distance / image.focal_length  # metres between cells

        reach = np.ceil(_WINDOW_REACH * diameter_px / step_px)
        offsets = step_px * np.arange(-reach, reach + 1)
        self.columns = np.rint(centre[0] + offsets).astype(int)
        self.rows = np.rint(centre[1] + offsets).astype(int)
        self.pixels = np.stack(np.meshgrid(self.columns, self.rows), axis=-1)
        self.depth = sample_pixels(image.depth, self.pixels)
        self.nearest = sample_pixels(image.nearest, self.pixels)
        self.rays = rays(self.pixels, image.K)
        self.mask = visible.at(self.pixels.reshape(-1, 2)).reshape(self.depth.shape)


def _estimate_noise(depth: np.ndarray) -> float:
    """Return the sensor's standard deviation at 1 m, taking it to grow with the square of the distance."""
    lattice = depth[::_NOISE_LAG_PX, ::_NOISE_LAG_PX]
    triples = np.stack([lattice[:, :-2], lattice[:, 1:-1], lattice[:, 2:]]).reshape(3, -1)
    triples = triples[:, (triples > 0).all(axis=0)]
    if not triples.size:
        return 0.0
    # On a plane, one over the depth is linear in the pixel. Its second difference has six times the noise's variance.
    left, middle, right = 1 / triples
    return float(np.quantile(np.abs(left - 2 * middle + right), _NOISE_QUANTILE) / np.sqrt(6))


def _fit_planes(rises: np.ndarray, is_used: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fit a plane to each of n patches. Return its (n, 2) slopes, and the (n,) RMS error: inf if it has no plane."""
    design = np.column_stack([_PATCH_OFFSETS, np.ones(len(_PATCH_OFFSETS))])
    products = (design[:, :, None] * design[:, None, :]).reshape(len(design), -1)
    hessians = (is_used @ products).reshape(-1, 3, 3)
    counts = is_used.sum(axis=1)
    has_plane = (counts >= _MIN_PATCH_PIXELS) & (np.linalg.det(hessians) > _MIN_PATCH_DETERMINANT * counts**3)
    hessians[~has_plane] = np.eye(3)
    planes = np.linalg.solve(hessians, ((is_used * rises) @ design)[..., None])[..., 0]
    squared_errors = (is_used * (rises - planes @ design.T) ** 2).sum(axis=1) / np.maximum(counts, 1)
    return planes[:, :2], np.where(has_plane, np.sqrt(squared_errors), np.inf)
