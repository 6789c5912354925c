"""A mask's bounding box and run-length encoding, as the COCO and BOP exports store them."""

from typing import Any

import cv2
import numpy as np


def coco_region(mask: np.ndarray) -> dict[str, Any]:
    """Return the box, area and run-length segmentation of an (H, W) boolean mask, as a COCO annotation holds them."""
    # The runs go down the columns, and alternate between background and object, beginning with background.
    pixels = mask.ravel(order="F")
    run_ends = np.flatnonzero(np.diff(pixels, prepend=False, append=not pixels[-1]))
    run_lengths = np.diff(run_ends, prepend=0)
    return {
        "bbox": bounding_box(mask),
        "area": int(run_lengths[1::2].sum()),
        "iscrowd": 0,
        "segmentation": {"size": mask.shape, "counts": run_lengths.tolist()},
    }


def bounding_box(mask: np.ndarray) -> list[int] | None:
    """Return the left, top, width and height of an (H, W) boolean mask's pixels, or None if it has none."""
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    return [left, top, width, height] if width else None
