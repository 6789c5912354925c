"""Reads a mesh's texture at given coordinates."""

import numpy as np


def texels_at(image: np.ndarray, uv: np.ndarray) -> np.ndarray:
    """Return the (n, channels) nearest texels of a repeating texture at (n, 2) coordinates, with v up."""
    size = np.array(image.shape[1::-1])
    columns, rows = np.minimum(uv % 1 * size, size - 1).astype(int).T
    return image[::-1][rows, columns]
