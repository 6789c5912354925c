"""Finds every copy of the object in an image.

The network expects one copy in the middle of a window. So once a copy is fitted, the image is searched again with its
cells taken for background, which centres the windows on whatever is left.

A cell is a small square of a window's pixels, for which the network makes one prediction.
"""

from collections.abc import Callable

import cv2
import numpy as np

from synthgen.fitting.crops import sample_pixels
from synthgen.methods.jointed.correspondences import FOREGROUND_THRESHOLD, PartMaps
from synthgen.methods.jointed.depth_cells import INLIER_STDS, DepthCells
from synthgen.methods.jointed.linkage import Linkage
from synthgen.methods.jointed.rgbd import RgbdImage, RgbdWindow
from synthgen.methods.jointed.search import PredictMaps
from synthgen.methods.jointed.window_fit import MIN_AGREEMENT, WindowFit, fit_best_window

_MAX_COPIES = 8
_MIN_POSSIBLE_AGREEMENT = 0.3  # Of a further copy. The network is at its worst on one that stands beside another.
# A window is fitted only if it has this many cells of foreground left, as a share of the first copy's inliers.
_MIN_SHARE_LEFT = 0.25
_OUTLINE_KERNEL = np.ones((3, 3), np.uint8)  # The cells beside a copy's inliers are its frayed outline.


class InstanceSearch:
    """`search` returns the windows that may hold the object, according to the predictions that it is given."""

    def __init__(
        self, linkage: Linkage, image: RgbdImage, predict: PredictMaps, search: Callable[[PredictMaps], list[PartMaps]]
    ) -> None:
        self._linkage = linkage
        self._image = image
        self._predict = predict
        self._search = search
        self._predictions: dict[tuple[float, ...], PartMaps] = {}  # Every search repeats the same scans.

    def find_all(self) -> list[WindowFit]:
        """Return the fit of each copy that agrees with the image, and perhaps a last one that agrees only in part."""
        first = self._best_fit_besides([])
        if first is not None and first.agreement < MIN_AGREEMENT:
            # Its window may have lain between two copies, and then the other can be found without it.
            first = self._best_fit_besides([first])
        copies: list[WindowFit] = []
        fit = first
        while fit is not None and fit.agreement >= MIN_AGREEMENT:
            copies.append(fit)
            fit = self._best_fit_besides(copies) if len(copies) < _MAX_COPIES else None
        if copies and fit is not None and fit.agreement >= _MIN_POSSIBLE_AGREEMENT:
            copies.append(fit)
        return copies

    def _best_fit_besides(self, known: list[WindowFit]) -> WindowFit | None:
        def predict(image: RgbdImage, window: RgbdWindow) -> PartMaps:
            key = (*window.centre, window.distance, *window.size)
            if key not in self._predictions:
                self._predictions[key] = self._predict(image, window)
            return self._without(self._predictions[key], known)

        min_cells = _MIN_SHARE_LEFT * known[0].inlier_counts.sum() if known else 0
        windows = [
            maps for maps in self._search(predict) if (maps.foreground > FOREGROUND_THRESHOLD).sum() >= min_cells
        ]
        return fit_best_window(self._linkage, self._image, windows, present=False)

    def _without(self, maps: PartMaps, known: list[WindowFit]) -> PartMaps:
        """Return the maps with the cells that some fits explain as background."""
        if not known:
            return maps
        cells = DepthCells.from_maps(self._image, maps)
        has_depth = sample_pixels(self._image.depth, maps.pixels) > 0
        is_explained = np.zeros(has_depth.shape, np.uint8)
        for fit in known:
            hits = self._linkage.cast_rays(self._linkage.part_poses(fit.state), cells.rays)
            is_explained[has_depth] |= np.abs(cells.residuals(hits)) < INLIER_STDS
        is_left = has_depth & (cv2.dilate(is_explained, _OUTLINE_KERNEL) == 0)
        return maps._replace(foreground=maps.foreground * is_left)
