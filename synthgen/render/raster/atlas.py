"""A texture's mip levels side by side in one image, as glsl/atlas.glsl reads them.

llvmpipe's own mip-mapping takes several times as long as working out the place in this.
"""

import cv2
import numpy as np


def atlas(pixels: np.ndarray) -> np.ndarray:
    """Of an (H, W, 3) image that repeats, with its rows running upward. Each level has a border from its far side."""
    side = 1 << max(int(np.ceil(np.log2(max(pixels.shape[:2])))), 1)
    level, count = cv2.resize(pixels[::-1], (side, side)), side.bit_length()
    sheet = np.zeros((side + 2 * count, side + side // 2 + 4, 3), np.uint8)
    for number in range(count):
        own = side >> number
        left, top = (side + 2, side - 2 * own + 2 * number - 2) if number else (0, 0)
        level = cv2.resize(level, (own, own), interpolation=cv2.INTER_AREA)
        sheet[top : top + own + 2, left : left + own + 2] = cv2.copyMakeBorder(level, 1, 1, 1, 1, cv2.BORDER_WRAP)
    return sheet


def measures(width: int, height: int) -> tuple[float, float, float]:
    """`v_atlas`, for an atlas of this size."""
    return 2 * (width - 4) / 3, 1 / width, 1 / height
