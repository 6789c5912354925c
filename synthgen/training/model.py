"""What the training loop needs of a method: a network with its card, which can be validated, saved and loaded."""

import os
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor, nn

from synthgen.dataset.reader import Dataset
from synthgen.errors import InputError
from synthgen.training.card import ModelCard
from synthgen.training.devices import choose_device, reproducible_kernels, to_device
from synthgen.training.moved_files import MovedFiles
from synthgen.training.recipe import Recipe
from synthgen.training.weights import load_card, read_tensors, write_tensors

_INFERENCE_BATCH = 16  # Inputs in one pass of the network. More need more memory.
_TRIAL_PATCH_PX = 16


class TrainableModel(ABC):
    """Its `network` has a method `losses(batch)`, which returns a scalar tensor for each term of the loss by name."""

    card_type: ClassVar[type[ModelCard]]
    designs: ClassVar[tuple[str, ...]]  # the values of a recipe's `network.design` that it builds
    passes: ClassVar[tuple[str, ...]] = ()  # those that it learns from, where a dataset has them
    crops_on_cpu: ClassVar[bool] = False  # whether `losses` takes a batch's images on the CPU, and not on the device

    def __init__(self, card: Any, device: torch.device, fresh: bool = False) -> None:
        """Build the network in evaluation mode. Only a `fresh` one downloads the pretrained weights of its recipe."""
        self.card = card
        self.device = device
        self.network = self.build_network(fresh).to(device, memory_format=torch.channels_last).eval()

    @classmethod
    @abstractmethod
    def card_for(cls, data: Dataset, recipe: Recipe, moved: MovedFiles) -> ModelCard:
        """Return the card of a new network for a dataset, or raise if the method cannot learn from it."""

    @abstractmethod
    def build_network(self, fresh: bool) -> nn.Module:
        """Return the network that `self.card` describes."""

    @abstractmethod
    def validate(self, data: Dataset, count: int) -> dict[str, float]:
        """Return rates under `success/...` and errors under `median/...`, on the first `count` samples."""

    def infer(self, graph: str, *inputs: Tensor) -> dict[str, Tensor]:
        """Return the outputs of one of the computations that the method's answers need, by name, for a batch."""
        raise NotImplementedError

    def trial_inputs(self, graph: str) -> list[tuple[np.ndarray, ...]]:
        """Return two batches of one, on which `infer` is converted to ONNX. They differ in each axis that may vary."""
        raise NotImplementedError

    @torch.no_grad()
    def run(self, graph: str, *inputs: np.ndarray) -> dict[str, np.ndarray]:
        """Return what `infer` does, for arrays and for a batch of any size."""
        batches = []
        with reproducible_kernels(self.device):
            for first in range(0, len(inputs[0]), _INFERENCE_BATCH):
                tensors = [to_device(values[first : first + _INFERENCE_BATCH], self.device) for values in inputs]
                batches.append({name: values.cpu().numpy() for name, values in self.infer(graph, *tensors).items()})
        return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}

    def starting_tensors(self, source: Self) -> dict[str, Tensor]:
        """Return the tensors of another model, on the CPU and by name, as this untrained one should begin with them."""
        return source.network.state_dict()

    def finish(self, data: Dataset) -> bool:
        """Put on the card whatever is fitted to `data` once training has ended. Returns whether the card changed."""
        return False

    @classmethod
    def load(cls, path: str | os.PathLike[str], device: str = "auto") -> Self:
        """Load a run's folder, a .safetensors file, or `shipped:` and a name such as `fine`."""
        file, card = load_card(path, cls.card_type, cls.designs)
        model = cls(card, choose_device(device))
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


def trial_images(count: int, width: int, height: int) -> np.ndarray:
    """Return (count, height, width, 3) uint8 squares of random colours, which unlike noise survive being shrunk."""
    shape = (count, height // _TRIAL_PATCH_PX + 1, width // _TRIAL_PATCH_PX + 1, 3)
    colors = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    images = colors.repeat(_TRIAL_PATCH_PX, axis=1).repeat(_TRIAL_PATCH_PX, axis=2)
    return images[:, :height, :width].copy()
