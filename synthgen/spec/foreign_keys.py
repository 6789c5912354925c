"""Picks known keys out of data that other programs wrote, in whatever case they spell them."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from synthgen.errors import InputError


def pick_keys(source: Any, known: Iterable[str], prefix: str, keep_nulls: bool = False) -> dict[str, Any]:
    """Return the values of the `known` keys in a mapping, or of such attributes of a ROS message.

    Case is ignored, and so are other keys and, by default, null values. An error begins with `prefix`.
    """
    by_lower_case = {key.lower(): key for key in known}
    is_mapping = isinstance(source, Mapping)
    picked: dict[str, Any] = {}
    spellings: dict[str, str] = {}
    for spelling in source if is_mapping else dir(source):
        key = by_lower_case.get(str(spelling).lower())
        if key is None:
            continue
        value = source[spelling] if is_mapping else getattr(source, spelling)
        if value is None and not keep_nulls:
            continue
        if key in picked and not np.array_equal(picked[key], value):
            raise InputError(f"{prefix}{spellings[key]} and {spelling} are the same key, and differ. Keep one.")
        picked[key] = value
        spellings[key] = spelling
    return picked
