"""A texture's mip levels side by side in one image, as glsl/atlas.glsl reads them.

Blender's plain textures have no mip levels, and llvmpipe is slower with those of its image textures.
"""

import cv2
import numpy as np

_BORDERS = 24  # rows, which is two for each level
_NARROWEST = 16  # times longer than wide. The levels end when the shorter side is one texel


def atlas(pixels: np.ndarray) -> np.ndarray:
    """Of an (H, W, 3) image that repeats, with its rows running upward. Each level has a border from its far side."""
    sides = [1 << (side - 1).bit_length() for side in pixels.shape[:2]]
    height, width = (max(side, max(sides) // _NARROWEST, 2) for side in sides)
    level, sheet = (
        cv2.resize(pixels[::-1], (width, height)),
        np.zeros((height + _BORDERS, width * 3 // 2 + 4, 3), np.uint8),
    )
    for number in range(min(width, height).bit_length()):
        wide, high = width >> number, height >> number
        left, top = (width + 2, height - 2 * high + 2 * number - 2) if number else (0, 0)
        level = cv2.resize(level, (wide, high), interpolation=cv2.INTER_AREA)
        sheet[top : top + high + 2, left : left + wide + 2] = cv2.copyMakeBorder(level, 1, 1, 1, 1, cv2.BORDER_WRAP)
    return sheet


def measures(width: int, height: int) -> tuple[float, float, float, float]:
    """`v_atlas`, for an atlas of this size."""
    return 2 * (width - 4) / 3, height - _BORDERS, 1 / width, 1 / height
