"""Asks the parts network about a window, and gives its prediction in metres. It does not import PyTorch."""

from collections.abc import Sequence

import numpy as np

from synthgen.methods.jointed.card import PartsCard
from synthgen.methods.jointed.correspondences import PartMaps
from synthgen.methods.jointed.rgbd import RgbdImage, RgbdWindow
from synthgen.training.inference import RunGraph

GRAPH = "parts"


def crop_inputs(windows: Sequence[tuple[RgbdImage, RgbdWindow]]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the network's inputs for windows of one size: (n, H, W, 3) colours, (n, H, W) depths, (n,) distances."""
    crops = [image.crop(window) for image, window in windows]
    colors = np.stack([color for color, _ in crops])
    depths = np.stack([depth for _, depth in crops])
    return colors, depths, np.array([window.distance for _, window in windows], depths.dtype)


def predict_parts(card: PartsCard, run: RunGraph, image: RgbdImage, window: RgbdWindow) -> PartMaps:
    """Return each cell's foreground probability, its most probable part, and its coordinates on that in metres."""
    outputs = {name: values[0] for name, values in run(GRAPH, *crop_inputs([(image, window)])).items()}
    probabilities = outputs["probabilities"]
    part = probabilities[1:].argmax(axis=0)
    rows, columns = np.indices(part.shape, sparse=True)
    scales = card.part_scales[part]
    return PartMaps(
        pixels=window.cell_pixels(),
        foreground=1 - probabilities[0],
        part=part,
        coords=outputs["coords"][part, :, rows, columns] * scales[..., None] + card.part_centres[part],
        std=outputs["std"] * scales,
    )
