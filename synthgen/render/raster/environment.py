"""Prepares the upper half of a panorama for surfaces to mirror, as glsl/reflection.glsl reads it.

The texture is a column of tiles, from polished to rough. Each is a stereographic view of the sky from below. That
projection keeps circles round, so a plain blur of it stands for a rough surface's lobe.
"""

import cv2
import numpy as np

_TILES = 10
_TILE_SIDE = 128  # Texels.
_EXTENT = 1.05  # From a tile's centre to its side. The horizon is at 1, so no lookup reaches into the next tile.
_WHITE = 6.0  # The radiance of a full texel. Texels hold the square root of their share of it.
DEFINES = {"SKY_TILES": float(_TILES), "SKY_SIDE": float(_TILE_SIDE), "SKY_EXTENT": _EXTENT, "SKY_WHITE": _WHITE}

# These Gaussians stand for GGX's long-tailed lobe: their weights, and their widths in radians for an alpha of 1.
_LOBE = ((0.7, 1.1), (0.3, 3.5))
_RADIANS_PER_UNIT = 1.5  # In a tile. It is 2 at the zenith, and 1 at the horizon.
_MAX_SIGMA_TEXELS = 3  # A wider blur is made on a smaller copy.


def build_sky(panorama: np.ndarray) -> np.ndarray:
    """Return the (tiles * side, side, 3) uint8 texture of a panorama in linear light, whose bottom row is first."""
    sky = _project(panorama)
    texels_per_radian = _TILE_SIDE / (2 * _EXTENT * _RADIANS_PER_UNIT)
    tiles = []
    for roughness in (np.arange(_TILES) + 0.5) / _TILES:
        tiles.append(sum(weight * _blur(sky, width * roughness**2 * texels_per_radian) for weight, width in _LOBE))
    return np.rint(255 * np.sqrt((np.concatenate(tiles) / _WHITE).clip(0, 1))).astype(np.uint8)


def _project(panorama: np.ndarray) -> np.ndarray:
    """Return one unblurred tile. Beyond the horizon it has the sky's mirror image, and not the panorama's ground."""
    steps = ((np.arange(_TILE_SIDE, dtype=np.float32) + 0.5) / _TILE_SIDE * 2 - 1) * _EXTENT
    x, y = np.meshgrid(steps, steps)
    elevation = np.abs(np.pi / 2 - 2 * np.arctan(np.hypot(x, y)))
    height, width = panorama.shape[:2]
    columns = (0.5 - np.arctan2(y, x) / (2 * np.pi)) * width - 0.5
    rows = np.minimum((0.5 + elevation / np.pi) * height - 0.5, height - 1)
    return cv2.remap(panorama, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)


def _blur(tile: np.ndarray, sigma: float) -> np.ndarray:
    side = int(np.clip(_TILE_SIDE * _MAX_SIGMA_TEXELS / sigma, 8, _TILE_SIDE))
    small = cv2.resize(tile, (side, side), interpolation=cv2.INTER_AREA)
    blurred = cv2.GaussianBlur(small, (0, 0), sigma * side / _TILE_SIDE)
    return cv2.resize(blurred, (_TILE_SIDE, _TILE_SIDE))
