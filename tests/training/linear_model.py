"""A model with no batch norm and no randomness, so that its weights depend only on the samples of each whole batch.

As a script, it is what torchrun starts: `linear_model.py DATASET OUT IMAGES`.
"""

import sys
from pathlib import Path

import torch
from torch import nn

from synthgen.methods.interface import file_names
from synthgen.training.card import ModelCard
from synthgen.training.model import TrainableModel
from synthgen.training.recipe import Recipe
from synthgen.training.trainer import train_model

# Plain SGD, since Adam would hide gradients that were summed where they should be averaged.
RECIPE = Recipe.model_validate(
    {"network": {"design": "linear"}, "batch_size": 8, "optimizer": {"kind": "sgd", "rate": 0.05}, "precision": "fp32"}
)


class LinearNetwork(nn.Linear):
    """Regresses the target's angle from the mean colours of an image's quarters."""

    def __init__(self):
        super().__init__(2 * 2 * 3, 1)

    def losses(self, batch):
        pixels = batch.image.permute(0, 3, 1, 2) / 255
        colours = nn.functional.adaptive_avg_pool2d(pixels, 2).flatten(1)
        return {"theta": nn.functional.mse_loss(self(colours)[:, 0], batch.target["theta"])}


class LinearModel(TrainableModel):
    card_type = ModelCard
    designs = ("linear",)

    @classmethod
    def card_for(cls, data, recipe, moved):
        return ModelCard(recipe=recipe)

    def build_network(self, fresh):
        return LinearNetwork()

    def validate(self, data, count):
        return {}


def train_linear(dataset, out, **budget):
    return train_model(LinearModel, file_names(dataset), Path(out), RECIPE, device="cpu", **budget)


def weights_of(run):
    """All of a run's weights, as one NumPy vector."""
    parameters = LinearModel.load(run, "cpu").network.parameters()
    return torch.nn.utils.parameters_to_vector(parameters).detach().numpy()


if __name__ == "__main__":
    dataset, out, images = sys.argv[1:]
    train_linear(dataset, out, images=int(images))
