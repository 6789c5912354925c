"""Picks known keys out of data that other programs wrote, in whatever case they spell them."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from synthgen.errors import InputError


def pick_keys(source: Any, known: Iterable[str], prefix: str, keep_nulls: bool = False) -> dict[str, Any]:
    """Return the values of the `known` keys in a mapping, or of such attributes of a ROS message.

    Case is ignored, and so are other keys and, by default, null values. An error begins with `prefix`.
    """
    picked: dict[str, Any] = {}
    spellings: dict[str, str] = {}
    for key, spelling, value in _matches(source, known):
        if value is None and not keep_nulls:
            continue
        if key in picked and not np.array_equal(np.array(picked[key], object), np.array(value, object)):
            raise InputError(f"{prefix}{spellings[key]} and {spelling} are the same key, and differ. Keep one.")
        picked[key] = value
        spellings[key] = spelling
    return picked


def has_key(source: Any, known: Iterable[str]) -> bool:
    """Return whether `pick_keys` would find any of the `known` keys."""
    return any(value is not None for _, _, value in _matches(source, known))


def _matches(source: Any, known: Iterable[str]) -> Iterator[tuple[str, str, Any]]:
    """Yield each known key that is there, with its spelling and its value."""
    by_lower_case = {key.lower(): key for key in known}
    is_mapping = isinstance(source, Mapping)
    for spelling in source if is_mapping else dir(source):
        key = by_lower_case.get(str(spelling).lower())
        if key is not None:
            yield key, spelling, source[spelling] if is_mapping else getattr(source, spelling)
