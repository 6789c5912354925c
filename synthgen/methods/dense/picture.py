"""Photographs with the robot's outline, and the block's, where fitted cameras have them."""

from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image

from synthgen.fitting.crops import Crop, crop_image
from synthgen.methods.dense import box
from synthgen.methods.dense.calibration import Calibration, RobotView
from synthgen.viewing.sheet import tiled

_TILE = 512
_MOST_SIGHTS = 24
_GREEN, _RED, _YELLOW = (0, 255, 60), (255, 40, 40), (255, 230, 0)
_BITS = 4  # of a pixel's fraction, in OpenCV's drawing


def outlines(calibrations: Sequence[Calibration], block: np.ndarray | None = None) -> Image.Image:
    """The outline is red in a photograph that does not agree with its camera. A close-up shows the block."""
    return tiled(
        _tile(each, sight, agrees, block)
        for each in calibrations
        for sight, agrees in [*zip(each.sights, each.agrees, strict=True)][: max(_MOST_SIGHTS // len(calibrations), 1)]
    )


def _tile(calibration: Calibration, sight: RobotView, agrees: bool, block: np.ndarray | None) -> np.ndarray:
    camera, rig, size = calibration.camera, calibration.rig, sight.image.size

    def drawn(middle: np.ndarray, step: float, shape: np.ndarray) -> np.ndarray:
        crop = Crop(middle, step, tuple(shape.tolist()))
        tile = crop_image(sight.image, crop)
        first = crop.image_from_crop()[:, 2]
        if not calibration.found:
            return cv2.putText(tile, "robot not found", (8, 24), cv2.FONT_HERSHEY_SIMPLEX, 0.7, _RED, 2, cv2.LINE_AA)

        def draw(lines: np.ndarray, color: tuple[int, int, int]) -> None:
            pixels = (camera.project(lines[camera.in_view(lines).any(axis=1)])[0] - first) / step
            cv2.polylines(
                tile, (pixels.clip(-1e4, 1e4) * 2**_BITS).astype(np.int32), False, color, 1, cv2.LINE_AA, _BITS
            )

        draw(dashes, _GREEN if agrees else _RED)
        if block is not None:
            draw(box.points(block, box.edges_seen(block, camera.position).reshape(-1, 3)).reshape(-1, 2, 3), _YELLOW)
        return tile

    if calibration.found:
        points, tangents, _ = rig.outline(sight.poses, camera.position, 3000)
        dashes = points[:, None] + np.array([[-1e-3], [1e-3]]) * rig.length * tangents[:, None]
    step = size.max() / _TILE
    whole = drawn((size - 1) / 2, step, np.ceil(size / step - 1e-6).astype(int))
    if calibration.found and block is not None and camera.in_view(box.points(block))[-1]:
        corners, side = camera.project(box.points(block))[0], max(min(whole.shape[:2]) // 3, 1)
        close = drawn(corners[-1], 1.5 * np.ptp(corners, axis=0).max() / side, np.full(2, side))
        whole[:side, :side] = close
    return whole
