"""Packs a texture's mip levels into one image, as glsl/atlas.glsl reads them.

Blender's plain textures have no mip levels, and llvmpipe is slower with those of its image textures.
The finest level is on the left, and the others are in a column beside it. The texture repeats, so each level has a
border of one texel that is copied from its far side.
"""

import cv2
import numpy as np

_BORDER_ROWS = 24  # Two for each level in the column.
_BORDER_COLUMNS = 4  # Two for the finest level, and two for the column.
# The levels end when the shorter side is one texel. A narrower texture is widened, so that it gets enough of them.
_MAX_ASPECT_RATIO = 16


def build_atlas(pixels: np.ndarray) -> np.ndarray:
    """Return the atlas of an (H, W, C) uint8 texture. Its rows run upward, as OpenGL's do."""
    width, height = _finest_size(pixels)
    atlas = np.zeros((height + _BORDER_ROWS, width * 3 // 2 + _BORDER_COLUMNS, pixels.shape[2]), np.uint8)
    level = cv2.resize(pixels[::-1], (width, height))
    for number in range(min(width, height).bit_length()):
        level_width, level_height = width >> number, height >> number
        level = cv2.resize(level, (level_width, level_height), interpolation=cv2.INTER_AREA)
        left = top = 0
        if number:
            left = width + 2
            top = height - 2 * level_height + 2 * (number - 1)  # Below the column's finer levels and their borders.
        bordered = cv2.copyMakeBorder(level, 1, 1, 1, 1, cv2.BORDER_WRAP)
        atlas[top : top + level_height + 2, left : left + level_width + 2] = bordered
    return atlas


def atlas_uniform(width: int, height: int) -> tuple[float, float, float, float]:
    """Return the shaders' `atlas` for an atlas of this size: its finest level's size, and one over its own."""
    return 2 * (width - _BORDER_COLUMNS) / 3, height - _BORDER_ROWS, 1 / width, 1 / height


def _finest_size(pixels: np.ndarray) -> tuple[int, int]:
    """Return the width and height of the finest level, which are powers of two."""
    width = _next_power_of_two(pixels.shape[1])
    height = _next_power_of_two(pixels.shape[0])
    min_side = max(max(width, height) // _MAX_ASPECT_RATIO, 2)
    return max(width, min_side), max(height, min_side)


def _next_power_of_two(number: int) -> int:
    return 1 << (number - 1).bit_length()
