"""A network with its card, as a safetensors file."""

import json
import os
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from pydantic import ValidationError
from torch import Tensor, nn

from synthgen.dataset.reader import Dataset
from synthgen.errors import InputError, require_train_extra, suggest
from synthgen.files import SHIPPED, write_atomically
from synthgen.methods.three_step.card import FORMAT_VERSION, AnyCard, Card, DenseCard, PartsCard
from synthgen.training.devices import choose

WEIGHTS = "model.safetensors"
_KEY = "synthgen"
_METHODS: dict[type, str] = {Card: "bins", DenseCard: "dense", PartsCard: "chain"}


class Weights:
    method: ClassVar[str]  # as --method names it
    passes: ClassVar[tuple[str, ...]] = ()  # that it learns from, where a dataset has them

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
        """From a run's folder, a .safetensors file, or `shipped:` and a name such as `fine`."""
        file = _file(path)
        tensors, notes = read_tensors(file)
        card = _card_in(notes, file)
        if (method := _METHODS[type(card)]) != cls.method:
            raise InputError(f"{path} is for --method {method}, and this needs weights for {cls.method}.")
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
    """`bins`, `dense` or `chain`."""
    return _METHODS[type(_card_in(read_tensors(file := _file(path), notes_only=True)[1], file))]


def _file(path: str | os.PathLike[str]) -> Path:
    if (name := os.fspath(path).removeprefix("shipped:")) != os.fspath(path):
        shipped = {file.stem: file for file in sorted((SHIPPED / "assets/weights").iterdir())}
        if name not in shipped:
            raise InputError(
                f"There are no weights called {path}. {suggest(name, shipped)} Give your own with --model."
            )
        return shipped[name]
    file = Path(path, WEIGHTS) if Path(path).is_dir() else Path(path)
    if not file.is_file():
        raise InputError(f"There are no weights at {file}. Give the --out folder of `synthgen train`.")
    return file


def write_tensors(path: Path, tensors: dict[str, Tensor], notes: dict) -> None:
    require_train_extra("safetensors")
    from safetensors.torch import save

    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    write_atomically(path, save(plain, {_KEY: json.dumps(notes)}))


def read_tensors(path: Path, notes_only: bool = False) -> tuple[dict[str, Tensor], dict]:
    require_train_extra("safetensors")
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, "pt") as file:
            names = [] if notes_only else file.keys()
            return {name: file.get_tensor(name) for name in names}, json.loads(file.metadata()[_KEY])
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged, or was not written by `synthgen train`: {error}") from None


def _card_in(notes: dict, path: Path) -> AnyCard:
    try:
        if notes["card"]["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path} has format {notes['card']['format_version']}, which needs a newer synthgen.")
        kind = DenseCard if "rig" in notes["card"] else PartsCard if "figure" in notes["card"] else Card
        return kind.model_validate(notes["card"])
    except (ValidationError, KeyError, TypeError) as error:
        raise InputError(f"{path} has a damaged description: {error}") from None
