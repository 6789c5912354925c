"""A network with its card, as a safetensors file."""

import json
import os
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from pydantic import ValidationError
from torch import Tensor, nn

from synthgen.dataset.reader import Dataset
from synthgen.errors import InputError
from synthgen.files import SHIPPED, write_atomically
from synthgen.learn import need
from synthgen.learn.card import FORMAT_VERSION, NAMES, Card, DenseCard
from synthgen.learn.devices import choose

WEIGHTS = "model.safetensors"
_KEY = "synthgen"


class Weights:
    method: ClassVar[str]  # as --method names it

    def __init__(self, card: Any, device: torch.device, fresh: bool = False) -> None:
        """Only a `fresh` one downloads pretrained weights."""
        self.card, self.device = card, device
        self.network = self._network(fresh).to(device, memory_format=torch.channels_last).eval()

    def _network(self, fresh: bool) -> nn.Module:
        raise NotImplementedError

    def validate(self, data: Dataset, count: int) -> dict[str, float]:
        """`success/...` and `median/...` on the first `count` samples, one view each."""
        raise NotImplementedError

    @classmethod
    def load(cls, path: str | os.PathLike[str], device: str = "auto") -> Self:
        """From a run's folder, a .safetensors file, or `shipped:` and one of `coarse`, `tool`, `fine` and `dense`."""
        file = _file(path)
        tensors, notes = read_tensors(file)
        card = _card_in(notes, file)
        if _method(card) != cls.method:
            raise InputError(f"{path} is for --method {_method(card)}, and this needs weights for {cls.method}.")
        model = cls(card, choose(device))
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


def method_of(path: str | os.PathLike[str]) -> str:
    """`bins` or `dense`."""
    return _method(_card_in(read_tensors(file := _file(path))[1], file))


def _method(card: Card | DenseCard) -> str:
    return "dense" if isinstance(card, DenseCard) else "bins"


def _file(path: str | os.PathLike[str]) -> Path:
    name = os.fspath(path).removeprefix("shipped:")
    if name != os.fspath(path) and name in (*NAMES.values(), DenseCard.name):
        path = SHIPPED / "assets" / "weights" / f"{name}.safetensors"
    file = Path(path, WEIGHTS) if Path(path).is_dir() else Path(path)
    if not file.is_file():
        raise InputError(f"There are no weights at {file}. Give the --out folder of `synthgen train`.")
    return file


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


def _card_in(notes: dict, path: Path) -> Card | DenseCard:
    try:
        if notes["card"]["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path} has format {notes['card']['format_version']}, which needs a newer synthgen.")
        return (DenseCard if "rig" in notes["card"] else Card).model_validate(notes["card"])
    except (ValidationError, KeyError, TypeError) as error:
        raise InputError(f"{path} has a damaged description: {error}") from None
