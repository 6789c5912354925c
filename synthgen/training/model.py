"""What the training loop needs of a method: a network with its card, which can be validated, saved and loaded."""

import os
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from pydantic import ValidationError
from torch import nn

from synthgen.dataset.reader import Dataset
from synthgen.errors import InputError
from synthgen.training.card import ModelCard
from synthgen.training.devices import choose_device
from synthgen.training.recipe import Recipe
from synthgen.training.weights import design_of, read_card, read_tensors, weights_file, write_tensors


class TrainableModel(ABC):
    """Its `network` has a method `losses(batch)`, which returns a scalar tensor for each term of the loss by name."""

    card_type: ClassVar[type[ModelCard]]
    designs: ClassVar[tuple[str, ...]]  # the values of a recipe's `network.design` that it builds
    passes: ClassVar[tuple[str, ...]] = ()  # those that it learns from, where a dataset has them

    def __init__(self, card: Any, device: torch.device, fresh: bool = False) -> None:
        """Build the network in evaluation mode. Only a `fresh` one downloads the pretrained weights of its recipe."""
        self.card = card
        self.device = device
        self.network = self.build_network(fresh).to(device, memory_format=torch.channels_last).eval()

    @classmethod
    @abstractmethod
    def card_for(cls, data: Dataset, recipe: Recipe, robot: Path | None, tool: Path | None) -> ModelCard:
        """Return the card of a new network for a dataset, or raise if the method cannot learn from it.

        `robot` and `tool` say where the dataset's files are now.
        """

    @abstractmethod
    def build_network(self, fresh: bool) -> nn.Module:
        """Return the network that `self.card` describes."""

    @abstractmethod
    def validate(self, data: Dataset, count: int) -> dict[str, float]:
        """Return rates under `success/...` and errors under `median/...`, on the first `count` samples."""

    def finish(self, data: Dataset) -> bool:
        """Put on the card whatever is fitted to `data` once training has ended. Returns whether the card changed."""
        return False

    @classmethod
    def load(cls, path: str | os.PathLike[str], device: str = "auto") -> Self:
        """Load a run's folder, a .safetensors file, or `shipped:` and a name such as `fine`."""
        file = weights_file(path)
        stored_card = read_card(file)
        design = design_of(stored_card)
        if design not in cls.designs:
            raise InputError(f"{path} holds a {design} network, and this needs a {' or '.join(cls.designs)} one.")
        try:
            model = cls(cls.card_type.model_validate(stored_card), choose_device(device))
        except ValidationError as error:
            raise InputError(f"{file} has a damaged description: {error}") from None
        try:
            model.network.load_state_dict(read_tensors(file))
        except RuntimeError as error:
            raise InputError(f"{file} does not hold the network that it describes: {error}") from None
        return model

    def save(self, path: Path, half: bool = False) -> None:
        """Write the weights with their card. With `half`, the matrices are stored in 16 bits."""
        tensors = self.network.state_dict()
        if half:
            # Vectors keep their precision, since a batch norm's variances may not fit in 16 bits.
            tensors = {name: tensor.half() if tensor.ndim > 1 else tensor for name, tensor in tensors.items()}
        write_tensors(path, tensors, {"card": self.card.model_dump(mode="json")})
