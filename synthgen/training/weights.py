"""Files of weights and checkpoints: safetensors, with our metadata as JSON under one key. Nothing is pickled."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import ValidationError

from synthgen.errors import InputError, require_train_extra, suggest
from synthgen.files import SHIPPED_ROOT, write_atomically
from synthgen.training.card import FORMAT_VERSION, ModelCard

if TYPE_CHECKING:
    from torch import Tensor

Card = TypeVar("Card", bound=ModelCard)

WEIGHTS = "model.safetensors"
_METADATA_KEY = "synthgen"
_SHIPPED_PREFIX = "shipped:"


def shipped_weights() -> dict[str, Path]:
    """Return the files of the shipped networks, by the names that follow `shipped:`."""
    return {file.stem: file for file in sorted((SHIPPED_ROOT / "assets/weights").iterdir())}


def weights_file(source: str | os.PathLike[str]) -> Path:
    """Return the file that a run's folder, a path, or `shipped:` and a name such as `fine` stands for."""
    source = os.fspath(source)
    if source.startswith(_SHIPPED_PREFIX):
        name = source.removeprefix(_SHIPPED_PREFIX)
        shipped = shipped_weights()
        if name not in shipped:
            raise InputError(
                f"There are no weights called {source}. {suggest(name, shipped)} Give your own with --model."
            )
        return shipped[name]
    file = Path(source, WEIGHTS) if Path(source).is_dir() else Path(source)
    if not file.is_file():
        raise InputError(f"There are no weights at {file}. Give the --out folder of `synthgen train`.")
    return file


def read_card(file: Path) -> dict[str, Any]:
    """Return the model card in a file of weights, as JSON data whose version and design have been checked for."""
    match read_metadata(file):
        case {"card": {"format_version": int(version)}} if version > FORMAT_VERSION:
            raise InputError(f"{file} has format {version}, which needs a newer synthgen.")
        case {"card": {"format_version": int(), "recipe": {"network": {"design": str()}}} as card}:
            return card
    raise InputError(f"{file} does not describe a network. Give the --out folder of `synthgen train`.")


def load_card(source: str | os.PathLike[str], card_type: type[Card], designs: Sequence[str]) -> tuple[Path, Card]:
    """Return the file that `source` stands for, and its card. Raise unless that is of one of the `designs`."""
    file = weights_file(source)
    stored_card = read_card(file)
    design = design_of(stored_card)
    if design not in designs:
        raise InputError(f"{source} holds a {design} network, and this needs a {' or '.join(designs)} one.")
    try:
        return file, card_type.model_validate(stored_card)
    except ValidationError as error:
        raise InputError(f"{file} has a damaged description: {error}") from None


def design_of(card: dict[str, Any]) -> str:
    """Return the recipe's `network.design` from what `read_card` gives."""
    return card["recipe"]["network"]["design"]


def read_metadata(file: Path) -> dict[str, Any]:
    """Return the metadata that `write_tensors` stored, without reading its tensors or importing torch."""
    require_train_extra("safetensors")
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(file, "np") as opened:
            return json.loads(opened.metadata()[_METADATA_KEY])
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{file} is damaged, or was not written by `synthgen train`: {error}") from None


def read_tensors(file: Path) -> dict[str, "Tensor"]:
    """Return the tensors of a file whose metadata could be read."""
    from safetensors.torch import load_file

    return load_file(file)


def write_tensors(file: Path, tensors: dict[str, "Tensor"], metadata: dict[str, Any]) -> None:
    """Write a file that appears only when it is whole."""
    require_train_extra("safetensors")
    from safetensors.torch import save

    on_cpu = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    write_atomically(file, save(on_cpu, {_METADATA_KEY: json.dumps(metadata)}))
