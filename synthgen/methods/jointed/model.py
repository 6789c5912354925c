"""The parts network with its card: it predicts for a window in metres, and validates itself in training.

A cell is a small square of a window's pixels, for which the network makes one prediction.
"""

from pathlib import Path

import numpy as np
import torch
from torch import nn

from synthgen.dataset.reader import Dataset
from synthgen.methods.jointed.card import PartsCard
from synthgen.methods.jointed.correspondences import PartMaps
from synthgen.methods.jointed.network import PartsNetwork
from synthgen.methods.jointed.rgbd import RgbdImage, RgbdWindow
from synthgen.training.model import TrainableModel
from synthgen.training.recipe import Recipe

_SUCCESS_ERROR = 0.2  # In normalized coordinates, which makes it a tenth of a part's longest side.
_VALIDATION_BATCH = 16  # Samples, or up to twice as many. It bounds the memory that validation takes.


class PartsModel(TrainableModel):
    """A network for one jointed object, whose meshes and joints are on its card."""

    card_type = PartsCard
    designs = ("parts",)
    passes = ("mask", "depth", "sensor_depth")
    card: PartsCard

    @classmethod
    def card_for(cls, data: Dataset, recipe: Recipe, robot: Path | None, tool: Path | None) -> PartsCard:
        """Return the card of a new network for a dataset's object, which has no tool."""
        return PartsCard.of(data, recipe, robot)

    def build_network(self, fresh: bool) -> nn.Module:
        """Return an untrained network. No part of it is pretrained."""
        return PartsNetwork(self.card)

    @torch.no_grad()
    def predict(self, image: RgbdImage, window: RgbdWindow) -> PartMaps:
        """Return each cell's foreground probability, its most probable part, and its coordinates on that in metres."""
        output = self.network([(image, window)])
        probabilities = output.logits.softmax(dim=1)
        best_parts = probabilities[:, 1:].max(dim=1).indices
        part = best_parts[0].cpu().numpy()
        normalized_coords = output.coords_for(best_parts + 1)[0].cpu().numpy()
        scales = self.network.part_scales[part]
        return PartMaps(
            pixels=window.cell_pixels(),
            foreground=1 - probabilities[0, 0].cpu().numpy(),
            part=part,
            coords=normalized_coords * scales[..., None] + self.network.part_centres[part],
            std=output.log_std[0].exp().cpu().numpy() * scales,
        )

    @torch.no_grad()
    def validate(self, data: Dataset, count: int) -> dict[str, float]:
        """Return how often a cell of the object gets the right part, and the right coordinates, and their median error.

        The windows are like training's, from the first `count` samples. The result is empty if none shows the object.
        """
        rng = np.random.default_rng(0)
        count = min(count, len(data))
        batch_count = max(count // _VALIDATION_BATCH, 1)
        label_is_right = []
        errors = []
        for indices in np.array_split(np.arange(count), batch_count):
            output, labels, batch_errors = self.network.compare([data[index] for index in indices], rng)
            predicted_labels = output.logits.max(dim=1).indices
            label_is_right += (predicted_labels == labels)[labels > 0].tolist()
            errors += batch_errors.tolist()
        if not errors:
            return {}
        return {
            "success/labels": float(np.mean(label_is_right)),
            "success/coords": float(np.mean(np.array(errors) < _SUCCESS_ERROR)),
            "median/coords": float(np.median(errors)),
        }
