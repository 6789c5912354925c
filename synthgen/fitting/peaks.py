"""Where a network sees each keypoint: a few places for each, since any of them may be wrong."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage

SOFTNESS = 0.8  # cells: the deviation of the Gaussians that the networks learn to draw
_LEAST_SPREAD = 0.3  # cells


@dataclass(frozen=True)
class Peaks:
    pixels: np.ndarray  # (keypoints, places, 2), the likeliest first
    chances: np.ndarray  # (keypoints, places)
    spreads: np.ndarray  # (keypoints, places), in pixels

    @classmethod
    def of(cls, maps: np.ndarray, stride: int, places: int, reach: int) -> Self:
        """From (keypoints, rows, columns) probabilities. A peak is made of the cells within `reach` of its top."""
        count, side = len(maps), 2 * reach + 1
        masses = ndimage.uniform_filter(maps, (1, side, side), mode="constant") * side**2
        tops = np.where(maps == ndimage.maximum_filter(maps, (1, 3, 3)), masses.clip(0), 0).reshape(count, -1)
        best = np.argsort(-tops, axis=1)[:, :places]
        rows, columns = np.unravel_index(best, maps.shape[1:])
        padded = np.pad(maps, ((0, 0), (reach, reach), (reach, reach))).astype(float) + 1e-30
        near = np.lib.stride_tricks.sliding_window_view(padded, (1, side, side))
        near = near[np.arange(count)[:, None], rows, columns, 0]
        sharp, steps = near**2 / (near**2).sum(axis=(2, 3), keepdims=True), np.arange(side) - reach
        cells = np.stack([columns + sharp.sum(axis=2) @ steps, rows + sharp.sum(axis=3) @ steps], axis=-1)
        variances = near.sum(axis=(2, 3)) / near[..., reach, reach] / (2 * np.pi)
        spreads = np.sqrt((variances - SOFTNESS**2).clip(0) + _LEAST_SPREAD**2)
        return cls((cells + 0.5) * stride - 0.5, np.take_along_axis(tops, best, 1), spreads * stride)

    @classmethod
    def pooled(cls, several: list[Self], share: float | None = None) -> Self:
        """Several looks at the same things, each of which counts as a `share` of one: by default an equal one."""
        pixels, chances, spreads = (np.hstack([getattr(p, name) for p in several]) for name in vars(several[0]))
        return cls(pixels, chances * (share or 1 / len(several)), spreads)

    @classmethod
    def joined(cls, several: list[Self]) -> Self:
        """The keypoints of each, one after another."""
        return cls(*(np.concatenate([getattr(p, name) for p in several]) for name in vars(several[0])))

    def __getitem__(self, keypoints: slice | list[int]) -> Self:
        return type(self)(self.pixels[keypoints], self.chances[keypoints], self.spreads[keypoints])

    def distinct(self, most: int) -> Self:
        """The likeliest places of a single keypoint, each only once."""
        left, kept = self.chances[0].copy(), list[int]()
        while len(kept) < most and left.max() >= 0:
            kept.append(best := int(left.argmax()))
            left[np.hypot(*(self.pixels[0] - self.pixels[0, best]).T) < 6 * self.spreads[0, best]] = -1
        return type(self)(self.pixels[:, kept], self.chances[:, kept], self.spreads[:, kept])

    def scaled(self, scale: float, shift: np.ndarray) -> Self:
        return type(self)(self.pixels * scale + shift, self.chances, self.spreads * scale)

    def support(self, pixels: np.ndarray, slack: float = 0.0) -> np.ndarray:
        """(..., keypoints, places): each peak's chance, lessened by its distance from (..., keypoints, 2) pixels."""
        across, down = (pixels[..., None, axis] - self.pixels[..., axis] for axis in (0, 1))
        return self.chances / (1 + (across**2 + down**2) / (9 * self.spreads**2 + slack**2)) ** 2
