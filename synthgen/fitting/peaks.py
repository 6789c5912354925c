"""The peaks of keypoint heat maps. Each keypoint keeps several, since its highest may be wrong."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage

from synthgen.fitting.subpixel import subpixel_offset

# Cells of a heat map. The networks are trained to draw Gaussians of this standard deviation, so only what exceeds it
# is uncertainty.
TARGET_STD = 0.8
_MIN_STD = 0.3  # Cells. Even the sharpest peak is off by about this much.
_SAME_PEAK_STDS = 6  # Peaks from overlapping crops that lie within this many standard deviations are one.
_LIKELIHOOD_STDS = 3  # At this many standard deviations from a peak, its likelihood has fallen to a quarter.


@dataclass(frozen=True)
class Peaks:
    """For K keypoints with P peaks each."""

    pixels: np.ndarray  # (K, P, 2)
    probabilities: np.ndarray  # (K, P)
    stds: np.ndarray  # (K, P) standard deviations, in pixels

    @classmethod
    def from_heatmaps(cls, heatmaps: np.ndarray, stride: int, count: int, radius: int) -> Self:
        """Find the `count` most probable peaks of (K, rows, columns) probabilities, the most probable first.

        A cell is `stride` pixels wide. A peak is made of the cells within `radius` of a local maximum.
        """
        keypoints = len(heatmaps)
        side = 2 * radius + 1
        masses = ndimage.uniform_filter(heatmaps, (1, side, side), mode="constant") * side**2
        is_maximum = heatmaps == ndimage.maximum_filter(heatmaps, (1, 3, 3))
        peak_masses = np.where(is_maximum, masses.clip(0), 0).reshape(keypoints, -1)
        best = np.argsort(-peak_masses, axis=1)[:, :count]
        rows, columns = np.unravel_index(best, heatmaps.shape[1:])

        padded = np.pad(heatmaps, ((0, 0), (radius, radius), (radius, radius))).astype(float) + 1e-30
        all_patches = np.lib.stride_tricks.sliding_window_view(padded, (1, side, side))
        patches = all_patches[np.arange(keypoints)[:, None], rows, columns, 0]
        # Squaring narrows a peak, so that the patch's border cuts less of it off.
        weights = patches**2 / (patches**2).sum(axis=(2, 3), keepdims=True)
        x = columns + subpixel_offset(weights.sum(axis=2), "centroid")
        y = rows + subpixel_offset(weights.sum(axis=3), "centroid")

        # A round Gaussian's mass is 2 pi times its variance times its height.
        variances = patches.sum(axis=(2, 3)) / patches[..., radius, radius] / (2 * np.pi)
        stds = np.sqrt((variances - TARGET_STD**2).clip(0) + _MIN_STD**2)
        pixels = (np.stack([x, y], axis=-1) + 0.5) * stride - 0.5
        return cls(pixels, np.take_along_axis(peak_masses, best, 1), stds * stride)

    @classmethod
    def pool(cls, several: list[Self], weight: float | None = None) -> Self:
        """Merge several detections of the same keypoints. Each has this `weight`, which by default averages them."""
        return cls(
            np.hstack([each.pixels for each in several]),
            np.hstack([each.probabilities for each in several]) * (weight or 1 / len(several)),
            np.hstack([each.stds for each in several]),
        )

    @classmethod
    def concatenate(cls, several: list[Self]) -> Self:
        """Return the keypoints of each, one after another."""
        return cls(
            np.concatenate([each.pixels for each in several]),
            np.concatenate([each.probabilities for each in several]),
            np.concatenate([each.stds for each in several]),
        )

    def __getitem__(self, keypoints: slice | list[int]) -> Self:
        return type(self)(self.pixels[keypoints], self.probabilities[keypoints], self.stds[keypoints])

    def suppress_duplicates(self, max_count: int) -> Self:
        """Return the most probable peaks of a single keypoint, after non-maximum suppression."""
        remaining = self.probabilities[0].copy()
        kept: list[int] = []
        while len(kept) < max_count and remaining.max() >= 0:
            best = int(remaining.argmax())
            kept.append(best)
            distances = np.hypot(*(self.pixels[0] - self.pixels[0, best]).T)
            remaining[distances < _SAME_PEAK_STDS * self.stds[0, best]] = -1
        return type(self)(self.pixels[:, kept], self.probabilities[:, kept], self.stds[:, kept])

    def transform(self, scale: float, shift: np.ndarray) -> Self:
        """Return the same peaks in other pixel coordinates, such as those of the image that a crop was cut from."""
        return type(self)(self.pixels * scale + shift, self.probabilities, self.stds * scale)

    def likelihoods(self, pixels: np.ndarray, slack_px: float = 0.0) -> np.ndarray:
        """Return (..., K, P): each peak's probability, lowered by its distance from (..., K, 2) pixels.

        The fall-off has heavy tails. `slack_px` widens it, for pixels that are themselves only roughly right.
        """
        dx = pixels[..., None, 0] - self.pixels[..., 0]
        dy = pixels[..., None, 1] - self.pixels[..., 1]
        squared_width = _LIKELIHOOD_STDS**2 * self.stds**2 + slack_px**2
        return self.probabilities / (1 + (dx**2 + dy**2) / squared_width) ** 2
