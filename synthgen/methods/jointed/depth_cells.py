"""The measured depth in a window, with its noise, and how well a posed object explains it.

A cell is a small square of a window's pixels, for which the network makes one prediction.
"""

from typing import NamedTuple

import numpy as np

from synthgen.fitting.crops import sample_pixels
from synthgen.geometry.transforms import dot, length, unit
from synthgen.methods.jointed.correspondences import PartMaps
from synthgen.methods.jointed.hypotheses import depth_agreement
from synthgen.methods.jointed.linkage import NearestHits
from synthgen.methods.jointed.rgbd import RgbdImage

INLIER_STDS = 2.5  # A depth within this many standard deviations of a surface lies on it.
_SENSOR_STD = 0.003  # Metres at 1 m. A depth camera's noise grows with the square of the distance.
_MODEL_STD = 0.002  # Metres, for the detail that the meshes lack.
_MIN_INCIDENCE_COSINE = 0.3  # Bounds the allowance for a slanted surface, which would be infinite edge-on.

# The weights of a cell in the score. One on the surface counts the first, and its foreground probability on top.
_ON_SURFACE_WEIGHT = 0.3
_OTHER_PART_SHARE = 0.7  # Of that probability, if the network named another part.
_SEEN_THROUGH_PENALTY = 1.5  # Only a wrong pose explains a depth behind the surface.
_OCCLUDED_PENALTY = 0.1  # Clutter explains a depth in front of it.


class DepthCells(NamedTuple):
    """The n cells of a window that have a depth."""

    rays: np.ndarray  # (n, 3) in the camera's frame, with z = 1
    depth: np.ndarray  # (n,) metres
    foreground: np.ndarray  # (n,) the probability that the cell shows what is being fitted
    part: np.ndarray  # (n,) the part that the network names
    std: np.ndarray  # (n,) of the depth, in metres
    ray_spacing: float  # metres between neighbouring rays, at a depth of 1 m

    @classmethod
    def from_maps(cls, image: RgbdImage, maps: PartMaps) -> "DepthCells":
        """Return the cells of a window's prediction at which the image has a depth."""
        depth = sample_pixels(image.depth, maps.pixels)
        has_depth = depth > 0
        first_ray, last_ray = image.rays(maps.pixels[0, [0, -1]])
        columns = maps.pixels.shape[1]
        return cls(
            rays=image.rays(maps.pixels[has_depth]),
            depth=depth[has_depth],
            foreground=maps.foreground[has_depth],
            part=maps.part[has_depth],
            std=_MODEL_STD + _SENSOR_STD * depth[has_depth] ** 2,
            ray_spacing=float(length(last_ray - first_ray)) / (columns - 1),
        )

    def residuals(self, hits: NearestHits) -> np.ndarray:
        """Return (n,): how far each depth is behind the surface that its ray hits, in standard deviations.

        A slanted surface is allowed more noise. A ray that misses gives minus infinity.
        """
        return (self.depth - hits.depth) * incidence_cosines(hits.normal, self.rays) / self.std

    def score(self, hits: NearestHits) -> float:
        """Return how well the surface that the cells' rays hit explains their depths. A higher score is better."""
        residuals = self.residuals(hits)
        on_surface, seen_through = depth_agreement(residuals / INLIER_STDS)
        is_occluded = np.isfinite(hits.depth) & (residuals < -INLIER_STDS)
        weights = _ON_SURFACE_WEIGHT + self.foreground * np.where(hits.part == self.part, 1, _OTHER_PART_SHARE)
        support = (on_surface * weights).sum()
        return float(support - _SEEN_THROUGH_PENALTY * seen_through.sum() - _OCCLUDED_PENALTY * is_occluded.sum())


def incidence_cosines(normals: np.ndarray, rays: np.ndarray) -> np.ndarray:
    """Return (n,): the cosine between each of (n, 3) unit normals and its ray, but never one near zero."""
    return np.maximum(np.abs(dot(normals, unit(rays))), _MIN_INCIDENCE_COSINE)
