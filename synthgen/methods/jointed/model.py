"""The parts network, which is asked about a window and answers with each cell's part and place on it."""

from pathlib import Path

import numpy as np
import torch
from torch import nn

from synthgen.dataset.reader import Dataset
from synthgen.methods.jointed.card import PartsCard
from synthgen.methods.jointed.matches import Maps
from synthgen.methods.jointed.network import Parts
from synthgen.methods.jointed.rgbd import Patch, Rgbd
from synthgen.training.model import TrainableModel
from synthgen.training.recipe import Recipe

_NEAR = 0.2  # a tenth of a part's longest side: a success in validation


class PartsModel(TrainableModel):
    card_type = PartsCard
    designs = ("parts",)
    passes = "mask", "depth", "sensor_depth"
    card: PartsCard

    @classmethod
    def card_for(cls, data: Dataset, recipe: Recipe, robot: Path | None, tool: Path | None) -> PartsCard:
        return PartsCard.of(data, recipe, robot)

    def build_network(self, fresh: bool) -> nn.Module:
        return Parts(self.card)

    @torch.no_grad()
    def __call__(self, image: Rgbd, patch: Patch) -> Maps:
        answer, network = self.network([(image, patch)]), self.network
        chances = answer.logits.softmax(dim=1)
        likeliest = chances[:, 1:].max(dim=1).indices
        on, part = 1 - chances[0, 0].cpu().numpy(), likeliest[0].cpu().numpy()
        coords = answer.coords_of(likeliest + 1)[0].cpu().numpy() * network.units[part, None] + network.middles[part]
        return Maps(patch.cells(), on, part, coords, answer.doubt[0].exp().cpu().numpy() * network.units[part])

    @torch.no_grad()
    def validate(self, data: Dataset, count: int) -> dict[str, float]:
        """How often a pixel of the object gets its part, and its place on it, in windows like training's."""
        rng, named, misses = np.random.default_rng(0), [], []
        for rows in np.array_split(np.arange(min(count, len(data))), max(min(count, len(data)) // 16, 1)):
            answer, labels, miss = self.network.tried([data[i] for i in rows], rng)
            named += (answer.logits.max(dim=1).indices == labels)[labels > 0].tolist()
            misses += miss.tolist()
        if not misses:
            return {}
        success = {"success/labels": np.mean(named), "success/coords": np.mean(np.array(misses) < _NEAR)}
        return {key: float(value) for key, value in (success | {"median/coords": np.median(misses)}).items()}
