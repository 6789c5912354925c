"""The parts network with its card: it predicts for windows, and validates itself in training.

A cell is a small square of a window's pixels, for which the network makes one prediction.
"""

import numpy as np
import torch
from torch import Tensor, nn

from synthgen.dataset.reader import Dataset
from synthgen.methods.jointed.card import PartsCard
from synthgen.methods.jointed.network import PartsNetwork
from synthgen.training.model import TrainableModel, trial_images
from synthgen.training.moved_files import MovedFiles
from synthgen.training.recipe import Recipe

_SUCCESS_ERROR = 0.2  # In normalized coordinates, which makes it a tenth of a part's longest side.
_VALIDATION_BATCH = 16  # Samples, or up to twice as many. It bounds the memory that validation takes.


class PartsModel(TrainableModel):
    """A network for one jointed object, whose meshes and joints are on its card."""

    card_type = PartsCard
    designs = ("parts",)
    passes = ("mask", "depth", "sensor_depth")
    crops_on_cpu = True
    card: PartsCard

    @classmethod
    def card_for(cls, data: Dataset, recipe: Recipe, moved: MovedFiles) -> PartsCard:
        """Return the card of a new network for a dataset's object, which has no tool."""
        return PartsCard.of(data, recipe, moved.robot)

    def build_network(self, fresh: bool) -> nn.Module:
        """Return an untrained network. No part of it is pretrained."""
        return PartsNetwork(self.card)

    def infer(self, graph: str, *inputs: Tensor) -> dict[str, Tensor]:
        """Return a `PartsOutput`'s probabilities, normalized coordinates and expected errors, for `crop_inputs`."""
        output = self.network(*inputs)
        return {"probabilities": output.logits.softmax(dim=1), "coords": output.coords, "std": output.log_std.exp()}

    def trial_inputs(self, graph: str) -> list[tuple[np.ndarray, ...]]:
        """Return windows of two sizes, whose depths are steps with some holes."""
        inputs: list[tuple[np.ndarray, ...]] = []
        for width, height in ((96, 64), (128, 160)):
            color = trial_images(1, width, height)
            depth = (color[..., 0] > color[..., 1] // 4) * (1 + color[..., 2] / np.float32(1000))
            inputs.append((color, depth, np.ones(1, np.float32)))
        return inputs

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
            output, labels, _, batch_errors = self.network.compare([data[index] for index in indices], rng)
            predicted_labels = output.logits.max(dim=1).indices.cpu()
            label_is_right += (predicted_labels == labels)[labels > 0].tolist()
            errors += batch_errors.tolist()
        if not errors:
            return {}
        return {
            "success/labels": float(np.mean(label_is_right)),
            "success/coords": float(np.mean(np.array(errors) < _SUCCESS_ERROR)),
            "median/coords": float(np.median(errors)),
        }
