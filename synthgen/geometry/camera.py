"""OpenCV's camera: x right, y down, z forward, and the top-left pixel's centre at (0, 0)."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from synthgen.geometry.transforms import (
    Z,
    invert,
    rigid_transform,
    rotation_about,
    stack_components,
    transform_points,
    unit,
)

NEAR = 0.01  # Metres. Nothing closer to the camera is drawn.

# The distances from the optical axis, at z = 1, at which a lens polynomial is checked: about 3 to 79 degrees.
_RADII = np.geomspace(0.05, 5, 96)
_POWERS = _RADII ** np.array([[2], [4], [6]])  # What k1, k2 and k3 multiply.
_MAX_MAGNIFICATION = 2.0  # A polynomial that magnifies more has left the range in which it was calibrated.
_MAX_CENTRE_OFFSET = 0.15  # Share of the image's side. A principal point further out suggests another resolution.
_UNDISTORT_ITERATIONS = 20  # Of a fixed-point iteration. `is_lens_invertible` tells whether they are enough for a lens.
_MAX_ROUND_TRIP_ERROR = 0.01  # Pixels, from undistorting and distorting again. It is too small to show in a label.


def centred_intrinsics(focal_px: np.ndarray, width: int, height: int) -> np.ndarray:
    """Return (..., 3, 3) K for focal lengths in pixels, with square pixels and a central principal point."""
    K = np.zeros((*np.shape(focal_px), 3, 3))
    K[..., 0, 0] = K[..., 1, 1] = focal_px
    K[..., :, 2] = (width - 1) / 2, (height - 1) / 2, 1.0
    return K


def make_intrinsics(fx: float, fy: float, cx: float, cy: float) -> np.ndarray:
    """Return the 3x3 K with these focal lengths and this principal point, all in pixels."""
    return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]], float)


def check_intrinsics(K: Sequence[Sequence[float]]) -> None:
    """Raise ValueError for a user's K that is not of OpenCV's form."""
    first_row, second_row, last_row = K
    fx, skew, _ = first_row
    below_diagonal, fy, _ = second_row
    if fx <= 0 or fy <= 0 or skew or below_diagonal or tuple(last_row) != (0, 0, 1):
        raise ValueError("expected [[fx, 0, cx], [0, fy, cy], [0, 0, 1]], with fx and fy above zero")


def fits_image_size(K: ArrayLike, size: np.ndarray) -> bool:
    """Return whether K's principal point is near the middle of an image whose (width, height) is `size`."""
    offset = np.asarray(K)[:2, 2] / size - 0.5
    return bool((np.abs(offset) <= _MAX_CENTRE_OFFSET).all())


def look_at(position: np.ndarray, target: np.ndarray, roll: np.ndarray) -> np.ndarray:
    """Return (..., 4, 4) `camera_from_world` for cameras at (..., 3) positions that look at (..., 3) targets.

    Each is upright in a world with z up, and is then rolled by `roll` radians about its optical axis.
    """
    forward = unit(target - position)
    right = np.cross(forward, Z)
    right[..., 1] -= 1e-12  # The cross product is zero for a camera that looks straight down.
    right = unit(right)
    down = np.cross(forward, right)
    upright = np.stack([right, down, forward], axis=-1)
    world_from_camera = rigid_transform(upright @ rotation_about(Z, roll), position)
    return invert(world_from_camera)


def _distortion_terms(xy: np.ndarray, distortion: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the (..., n, 1) radial factor and the (..., n, 2) tangential shift at (..., n, 2) points on z = 1."""
    k1, k2, p1, p2, k3 = (distortion[..., i, None] for i in range(5))
    x, y = xy[..., 0], xy[..., 1]
    r2 = x * x + y * y
    radial = 1 + r2 * (k1 + r2 * (k2 + r2 * k3))
    shift_x = 2 * p1 * x * y + p2 * (r2 + 2 * x * x)
    shift_y = p1 * (r2 + 2 * y * y) + 2 * p2 * x * y
    return radial[..., None], stack_components(shift_x, shift_y)


def valid_radius(distortion: np.ndarray) -> np.ndarray:
    """Return (..., 1): how far from the axis, at z = 1, the polynomial neither folds back nor magnifies absurdly."""
    radial = distortion[..., [0, 1, 4]]
    magnification = 1 + radial @ _POWERS
    # The derivatives of the distorted radius: of r + k1 r^3 + k2 r^5 + k3 r^7, and of a shift of at most 3 |p| r^2.
    radial_slope = 1 + (radial * [3, 5, 7]) @ _POWERS
    tangential_slope = 6 * np.hypot(distortion[..., 2:3], distortion[..., 3:4]) * _RADII
    invalid = (radial_slope <= tangential_slope) | (magnification > _MAX_MAGNIFICATION)
    # Where none is invalid, argmax gives 0, and the index -1 is then the largest radius.
    invalid[..., 0] = False
    first_invalid = invalid.argmax(axis=-1, keepdims=True)
    return _RADII[first_invalid - 1]


def max_lens_curvature(distortion: np.ndarray, radius: np.ndarray) -> np.ndarray:
    """Return a bound on the distortion's second derivative along any line within (..., n) radii of the axis, at z = 1.

    So no point of a straight edge of length s lands further than this times s^2 / 8 from where the chord has it.
    """
    k1, k2, p1, p2, k3 = (np.abs(distortion[..., i, None]) for i in range(5))
    return 6 * k1 * radius + 20 * k2 * radius**3 + 42 * k3 * radius**5 + 6 * np.hypot(p1, p2)


def project(
    points: np.ndarray, camera_from_world: np.ndarray, K: np.ndarray, distortion: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (..., n, 2) pixels and (..., n) depths of (..., n, 3) points. `distortion` is (k1, k2, p1, p2, k3).

    The lens is OpenCV's wherever that polynomial describes one. Further out, a point is magnified as much as the last
    valid one in its direction, so that it stays outside the image and as far away as a pinhole would roughly put it.
    """
    in_camera = transform_points(camera_from_world, points)
    depth = in_camera[..., 2]
    xy = in_camera[..., :2] / np.maximum(depth, 1e-9)[..., None]
    if distortion is not None and distortion.any():
        radius = np.sqrt(xy[..., 0] ** 2 + xy[..., 1] ** 2)
        excess = np.maximum(radius / valid_radius(distortion), 1.0)[..., None]
        radial, shift = _distortion_terms(xy / excess, distortion)
        xy = xy * radial + shift * excess
    focal_lengths = K[..., None, [0, 1], [0, 1]]
    principal_point = K[..., None, :2, 2]
    return xy * focal_lengths + principal_point, depth


def rays(pixels: np.ndarray, K: np.ndarray, distortion: np.ndarray | None = None) -> np.ndarray:
    """Unproject (..., n, 2) pixels to (..., n, 3) directions in the camera's frame, with z = 1."""
    focal_lengths = K[..., None, [0, 1], [0, 1]]
    principal_point = K[..., None, :2, 2]
    distorted = (pixels - principal_point) / focal_lengths
    xy = distorted
    if distortion is not None and distortion.any():
        for _ in range(_UNDISTORT_ITERATIONS):
            radial, shift = _distortion_terms(xy, distortion)
            xy = (distorted - shift) / radial
    directions = np.ones((*xy.shape[:-1], 3))
    directions[..., :2] = xy
    return directions


def image_corners(width: int, height: int) -> np.ndarray:
    """Return the (4, 2) outer corners of the image, in pixels."""
    return np.array([[0, 0], [width, 0], [width, height], [0, height]]) - 0.5


def is_lens_invertible(K: np.ndarray, distortion: np.ndarray, width: int, height: int) -> np.ndarray:
    """Return whether lenses, of (..., 3, 3) K and (..., 5) distortion, can be inverted out to the image's corners."""
    corners = image_corners(width, height)
    with np.errstate(all="ignore"):
        reprojected, _ = project(rays(corners, K, distortion), np.eye(4), K, distortion)
    return np.abs(reprojected - corners).max(axis=(-2, -1)) < _MAX_ROUND_TRIP_ERROR


def in_frame(pixels: np.ndarray, depth: np.ndarray, width: int, height: int, share: float = 1.0) -> np.ndarray:
    """Return whether projected points lie in front of the camera and inside the central `share` of the image."""
    across = np.abs(pixels[..., 0] - (width - 1) / 2) < share * width / 2
    down = np.abs(pixels[..., 1] - (height - 1) / 2) < share * height / 2
    return across & down & (depth > NEAR)
