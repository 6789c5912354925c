"""OpenCV's camera: x right, y down, z forward, and the top-left pixel's centre at (0, 0)."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from synthgen.geometry.transforms import Z, apply, invert, rigid, rotation_about, unit, vectors

NEAR = 0.01  # metres; nothing closer to the camera is drawn
_RADII = np.geomspace(0.05, 5, 96)  # tangents of the angles from the axis at which a lens polynomial is examined
_POWERS = _RADII ** np.array([[2], [4], [6]])
_MAX_MAGNIFICATION = 2.0


def intrinsics(focal_px: np.ndarray, width: int, height: int) -> np.ndarray:
    """(..., 3, 3) K with square pixels and the principal point at the image's centre."""
    K = np.zeros((*np.shape(focal_px), 3, 3))
    K[..., 0, 0] = K[..., 1, 1] = focal_px
    K[..., :, 2] = (width - 1) / 2, (height - 1) / 2, 1.0
    return K


def from_focal_and_centre(fx: float, fy: float, cx: float, cy: float) -> np.ndarray:
    return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]], float)


def check_intrinsics(K: Sequence[Sequence[float]]) -> None:
    """Raises ValueError for a user's K that is not of OpenCV's form."""
    (fx, skew, _), (zero, fy, _), last = K
    if fx <= 0 or fy <= 0 or skew or zero or tuple(last) != (0, 0, 1):
        raise ValueError("expected [[fx, 0, cx], [0, fy, cy], [0, 0, 1]], with fx and fy above zero")


def is_for_size(K: ArrayLike, size: np.ndarray) -> bool:
    """Whether the principal point is near enough to the middle of an image of that width and height."""
    return bool((np.abs(np.asarray(K)[:2, 2] / size - 0.5) <= 0.15).all())


def look_at(eye: np.ndarray, target: np.ndarray, roll: np.ndarray) -> np.ndarray:
    """`camera_from_world` for an upright camera in a world with z up, then rolled about its optical axis."""
    forward = unit(target - eye)
    right = np.cross(forward, Z)
    right[..., 1] -= 1e-12  # decides the matter when looking straight down
    right = unit(right)
    axes = np.stack([right, np.cross(forward, right), forward], axis=-1)
    return invert(rigid(axes @ rotation_about(Z, roll), eye))


def _lens_terms(xy: np.ndarray, distortion: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The radial factor and the tangential shift at (..., n, 2) points."""
    k1, k2, p1, p2, k3 = (distortion[..., i, None] for i in range(5))
    x, y = xy[..., 0], xy[..., 1]
    r2 = x * x + y * y
    shift = vectors(2 * p1 * x * y + p2 * (r2 + 2 * x * x), p1 * (r2 + 2 * y * y) + 2 * p2 * x * y)
    return (1 + r2 * (k1 + r2 * (k2 + r2 * k3)))[..., None], shift


def _valid_radius(distortion: np.ndarray) -> np.ndarray:
    """(..., 1): how far from the axis, at z = 1, the polynomial neither folds back nor magnifies absurdly."""
    radial = distortion[..., [0, 1, 4]]
    magnification = 1 + radial @ _POWERS
    slope = 1 + (radial * [3, 5, 7]) @ _POWERS
    tangential_slope = 6 * np.hypot(distortion[..., 2:3], distortion[..., 3:4]) * _RADII
    invalid = (slope <= tangential_slope) | (magnification > _MAX_MAGNIFICATION)
    # Where none is invalid, argmax gives 0, and the index -1 is then the largest radius.
    invalid[..., 0] = False
    return _RADII[invalid.argmax(axis=-1, keepdims=True) - 1]


def project(
    points: np.ndarray, camera_from_world: np.ndarray, K: np.ndarray, distortion: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Pixels (..., n, 2) and depths (..., n) of (..., n, 3) points. `distortion` is (k1, k2, p1, p2, k3).

    The lens is OpenCV's wherever that polynomial describes one. Further out, a point is magnified as much as the last
    valid one in its direction, so that it stays outside the image and as far away as a pinhole would roughly put it.
    """
    seen = apply(camera_from_world, points)
    depth = seen[..., 2]
    xy = seen[..., :2] / np.maximum(depth, 1e-9)[..., None]
    if distortion is not None and distortion.any():
        radius = np.sqrt(xy[..., 0] ** 2 + xy[..., 1] ** 2)
        excess = np.maximum(radius / _valid_radius(distortion), 1.0)[..., None]
        radial, shift = _lens_terms(xy / excess, distortion)
        xy = xy * radial + shift * excess
    return xy * K[..., None, [0, 1], [0, 1]] + K[..., None, :2, 2], depth


def rays(pixels: np.ndarray, K: np.ndarray, distortion: np.ndarray | None = None) -> np.ndarray:
    """The (..., n, 3) directions, with z = 1, that (..., n, 2) pixels see."""
    xy = distorted = (pixels - K[..., None, :2, 2]) / K[..., None, [0, 1], [0, 1]]
    if distortion is not None and distortion.any():
        for _ in range(20):
            radial, shift = _lens_terms(xy, distortion)
            xy = (distorted - shift) / radial
    return vectors(xy[..., 0], xy[..., 1], 1.0)


def image_corners(width: int, height: int) -> np.ndarray:
    """The (4, 2) outer corners of the image, in pixels."""
    return np.array([[0, 0], [width, 0], [width, height], [0, height]]) - 0.5


def unfolds(K: np.ndarray, distortion: np.ndarray, width: int, height: int) -> np.ndarray:
    """For (..., 3, 3) K and (..., 5) distortion: whether the lens can be inverted out to the image's corners."""
    corners = image_corners(width, height)
    with np.errstate(all="ignore"):
        back, _ = project(rays(corners, K, distortion), np.eye(4), K, distortion)
    return np.abs(back - corners).max(axis=(-2, -1)) < 0.01


def in_frame(pixels: np.ndarray, depth: np.ndarray, width: int, height: int, share: float = 1.0) -> np.ndarray:
    """Whether points lie in front of the camera and inside the central `share` of the image."""
    across = np.abs(pixels[..., 0] - (width - 1) / 2) < share * width / 2
    down = np.abs(pixels[..., 1] - (height - 1) / 2) < share * height / 2
    return across & down & (depth > NEAR)
