"""How PyTorch's default collation batches samples. Left to itself, it looks only at the first one's keys."""

import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

# The home of `default_collate_fn_map`, PyTorch's documented way to extend `default_collate`.
_TORCH_COLLATE = "torch.utils.data._utils.collate"


def register_collation(sample_type: type) -> None:
    """Teach PyTorch's default collation to batch this type.

    It does nothing unless the program has imported PyTorch, which reading a dataset must not pay for.
    """
    functions = getattr(sys.modules.get(_TORCH_COLLATE), "default_collate_fn_map", None)
    if functions is not None:
        functions.setdefault(sample_type, _collate_samples)


def _collate_samples(samples: Sequence[Any], *, collate_fn_map: Any) -> Any:
    """Return the usual form of a batch, with a (B,) tensor for each number of the padded labels.

    A worker hands each tensor's memory over as an open file, and a label with many objects has more numbers than a
    process may have open files. So the numbers of one type are rows of one tensor.
    """
    torch_collate = sys.modules[_TORCH_COLLATE]
    padded = [_with_padded_label(sample) for sample in samples]
    columns: dict[type, list[Sequence[Any]]] = defaultdict(list)

    def gather(values: Sequence[Any]) -> None:
        kind = _number_type(values)
        if kind is not None:
            columns[kind].append(values)

    _transpose(padded, gather)
    rows = {kind: iter(torch_collate.default_convert(np.array(table, kind))) for kind, table in columns.items()}

    def collate(values: Sequence[Any]) -> Any:
        kind = _number_type(values)
        if kind is not None:
            return next(rows[kind])
        return torch_collate.collate(values, collate_fn_map=collate_fn_map)

    return type(samples[0])(_transpose(padded, collate))


def _with_padded_label(sample: Any) -> dict[str, Any]:
    padding = getattr(sample, "padding", None)
    label = sample.get("label")
    # A user's transform may have put something else in the label's place.
    if padding and isinstance(label, dict) and label.keys() >= {"camera", "objects"}:
        return {**sample, "label": padding.pad(label)}
    return dict(sample)


def _number_type(values: Sequence[Any]) -> type | None:
    """Return the narrowest of bool, int and float that holds all values, or None if they are not all numbers."""
    kinds = set(map(type, values))
    if not kinds <= {bool, int, float}:
        return None
    if float in kinds:
        return float
    return int if int in kinds else bool


def _transpose(values: Sequence[Any], leaf: Callable[[Sequence[Any]], Any]) -> Any:
    """Turn B nested dicts and lists into one, whose leaves are `leaf` of the B values.

    What the samples of different datasets do not share stays a list of B values, with None where one lacks it.
    """
    if any(value is None for value in values):
        return list(values)
    if type(values[0]) is dict:
        keys = dict.fromkeys(key for value in values for key in value)
        return {key: _transpose([value.get(key) for value in values], leaf) for key in keys}
    if type(values[0]) is list:
        if len(set(map(len, values))) > 1:
            return list(values)
        return [_transpose(column, leaf) for column in zip(*values, strict=True)]
    return leaf(values)
