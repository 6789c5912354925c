"""A network of the paper's method, which is asked about images and answers with bins."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import nn

from synthgen.dataset.reader import Dataset
from synthgen.errors import InputError
from synthgen.fitting.tolerances import TOLERANCES, planar_errors, successes
from synthgen.methods.three_step.belief import Belief
from synthgen.methods.three_step.card import Card
from synthgen.methods.three_step.classifier import Classifier
from synthgen.methods.three_step.factored import Factored
from synthgen.training.model import TrainableModel
from synthgen.training.recipe import Recipe

_BATCH = 16


class Model(TrainableModel):
    """One trained network. Call it with images of its size to get a `Belief` about each."""

    card_type = Card
    designs = ("factored", "classifier")
    card: Card

    @classmethod
    def card_for(cls, data: Dataset, recipe: Recipe, robot: Path | None, tool: Path | None) -> Card:
        if robot or tool:
            raise InputError("--robot and --tool are for --method dense. The other networks need no meshes.")
        return Card.of(data.manifest, recipe)

    def build_network(self, fresh: bool) -> nn.Module:
        return Factored(self.card) if self.card.recipe.network.design == "factored" else Classifier(self.card, fresh)

    @property
    def size(self) -> tuple[int, int]:
        return self.card.width, self.card.height

    @torch.no_grad()
    def __call__(self, images: Sequence[np.ndarray]) -> list[Belief]:
        wanted = self.card.height, self.card.width, 3
        for image in map(np.asarray, images):
            if image.shape != wanted or image.dtype != np.uint8:
                raise InputError(
                    f"This network takes uint8 images of shape {wanted}, not {image.dtype} {image.shape}. "
                    "synthgen.Locator takes photographs of any size."
                )
        beliefs = []
        for first in range(0, len(images), _BATCH):
            batch = torch.from_numpy(np.stack(images[first : first + _BATCH])).to(self.device)
            heads = {name: values.cpu().numpy() for name, values in self.network(batch).items()}
            beliefs += [Belief.of(self.card.bins, {k: v[i] for k, v in heads.items()}) for i in range(len(batch))]
        return beliefs

    def validate(self, data: Dataset, count: int) -> dict[str, float]:
        estimates, truths, periods, turns = [], [], [], "theta" in self.card.axes
        for first in range(0, min(count, len(data)), 64):
            samples = [data[i] for i in range(first, min(first + 64, count, len(data)))]
            estimates += [belief.best() for belief in self([sample.image for sample in samples])]
            truths += [[s.label["target"].get(key, np.nan) for key in ("x", "y", "theta")] for s in samples]
            periods += [s.label.get("theta_period", self.card.bins.period if turns else np.pi) for s in samples]
        apart = planar_errors(estimates, truths, periods)
        found = successes(apart, TOLERANCES[self.card.task])
        point = {f"success/{k}": float(v.mean()) for k, v in found.items() if turns or k not in ("theta", "all")}
        medians = np.median(np.abs(apart), axis=0).tolist()
        return point | {f"median/{k}": v for k, v in zip(("x", "y", "theta"), medians, strict=True) if np.isfinite(v)}
