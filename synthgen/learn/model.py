"""A network with its card: saved as safetensors, and asked about images."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np
import torch
from pydantic import ValidationError
from torch import Tensor

from synthgen.errors import InputError
from synthgen.files import SHIPPED, write_atomically
from synthgen.learn import need
from synthgen.learn.card import FORMAT_VERSION, NAMES, Card
from synthgen.learn.classifier import Classifier
from synthgen.learn.devices import choose
from synthgen.learn.factored import Factored
from synthgen.solve.belief import Belief

WEIGHTS = "model.safetensors"
_KEY = "synthgen"
_BATCH = 16


class Model:
    """One trained network. Call it with images of its size to get a `Belief` about each."""

    def __init__(self, card: Card, device: torch.device, fresh: bool = False) -> None:
        self.card, self.device = card, device
        network = Factored(card) if card.recipe.network.design == "factored" else Classifier(card, fresh)
        self.network = network.to(device, memory_format=torch.channels_last).eval()

    @property
    def size(self) -> tuple[int, int]:
        return self.card.width, self.card.height

    @classmethod
    def load(cls, path: str | os.PathLike[str], device: str = "auto") -> Self:
        """From a run's folder, a .safetensors file, or `shipped:coarse`, `shipped:tool` or `shipped:fine`."""
        if (step := os.fspath(path).removeprefix("shipped:")) != os.fspath(path) and step in NAMES.values():
            path = SHIPPED / "assets" / "weights" / f"{step}.safetensors"
        file = Path(path, WEIGHTS) if Path(path).is_dir() else Path(path)
        if not file.is_file():
            raise InputError(f"There are no weights at {file}. Give the --out folder of `synthgen train`.")
        tensors, notes = read_tensors(file)
        model = cls(card_in(notes, file), choose(device))
        try:
            model.network.load_state_dict(tensors)
        except RuntimeError as error:
            raise InputError(f"{file} does not hold the network that it describes: {error}") from None
        return model

    def save(self, path: Path, half: bool = False) -> None:
        tensors = self.network.state_dict()
        if half:
            tensors = {k: v.half() if v.ndim > 1 else v for k, v in tensors.items()}  # variances may not fit
        write_tensors(path, tensors, {"card": self.card.model_dump(mode="json")})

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


def write_tensors(path: Path, tensors: dict[str, Tensor], notes: dict) -> None:
    need("safetensors")
    from safetensors.torch import save

    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    write_atomically(path, save(plain, {_KEY: json.dumps(notes)}))


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict]:
    need("safetensors")
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, "pt") as file:
            return {name: file.get_tensor(name) for name in file.keys()}, json.loads(file.metadata()[_KEY])  # noqa: SIM118
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged, or was not written by `synthgen train`: {error}") from None


def card_in(notes: dict, path: Path) -> Card:
    try:
        if notes["card"]["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path} has format {notes['card']['format_version']}, which needs a newer synthgen.")
        return Card.model_validate(notes["card"])
    except (ValidationError, KeyError, TypeError) as error:
        raise InputError(f"{path} has a damaged description: {error}") from None
