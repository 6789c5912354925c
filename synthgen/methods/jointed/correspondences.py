"""What the network predicts for a window, and the 3D-3D correspondences between the depth and the parts that follow.

A cell is a small square of a window's pixels, for which the network makes one prediction.
"""

import math
from typing import NamedTuple

import numpy as np

from synthgen.fitting.crops import sample_pixels
from synthgen.geometry.transforms import transform_points
from synthgen.methods.jointed.rgbd import RgbdImage

FOREGROUND_THRESHOLD = 0.5  # A cell is the object's if that is more probable than not.


class PartMaps(NamedTuple):
    """The network's prediction for each cell of a window."""

    pixels: np.ndarray  # (rows, columns, 2): the image's pixel (u, v) at the cell's centre
    foreground: np.ndarray  # (rows, columns): the probability that the cell shows the object
    part: np.ndarray  # (rows, columns): the most probable part, if it does
    coords: np.ndarray  # (rows, columns, 3): the point that it shows, in that part's frame and in metres
    std: np.ndarray  # (rows, columns): the expected error of `coords`, in metres


class Correspondences(NamedTuple):
    """Points that the depth camera measured, each paired with the point on a part that the network takes it for."""

    points: np.ndarray  # (n, 3) in the camera's frame, in metres
    part: np.ndarray  # (n,) indices of parts
    coords: np.ndarray  # (n, 3) in the part's frame, in metres
    std: np.ndarray  # (n,) the expected error of `coords`, in metres

    @classmethod
    def from_maps(cls, image: RgbdImage, maps: PartMaps) -> "Correspondences":
        """Return one correspondence for each foreground cell that has a depth."""
        depth = sample_pixels(image.depth, maps.pixels)
        usable = (maps.foreground > FOREGROUND_THRESHOLD) & (depth > 0)
        points = image.rays(maps.pixels[usable]) * depth[usable, None]
        return cls(points=points, part=maps.part[usable], coords=maps.coords[usable], std=maps.std[usable])

    def select(self, rows: np.ndarray) -> "Correspondences":
        """Return those that a mask or an array of indices picks. The indices' shape takes the place of n."""
        return Correspondences(self.points[rows], self.part[rows], self.coords[rows], self.std[rows])

    def subsample(self, max_count: int) -> "Correspondences":
        """Return at most `max_count` of them, at even intervals."""
        count = len(self.part)
        return self.select(np.arange(0, count, math.ceil(count / max_count)))

    def model_points(self, camera_from_part: np.ndarray) -> np.ndarray:
        """Return (n, 3): `coords` in the camera's frame, for the parts' (P, 4, 4) poses."""
        return transform_points(camera_from_part[self.part], self.coords[:, None])[:, 0]
