"""Keeps the pictures that neighbouring scenes use loaded, however many there are in all."""

from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path
from typing import Any

from synthgen.sampling.pictures import IN_USE, Pictures

MOST_LOADED = IN_USE + 16


class Library:
    """The most recently used pictures, each as what `load` makes of its file."""

    def __init__(
        self, pictures: Pictures, load: Callable[[Path], Any], release: Callable[[Any], None] = lambda loaded: None
    ) -> None:
        self._pictures, self._load, self._release = pictures, load, release
        self._loaded: OrderedDict[int, Any] = OrderedDict()

    def __getitem__(self, index: int) -> Any:
        if index not in self._loaded:
            if len(self._loaded) >= MOST_LOADED:
                self._release(self._loaded.popitem(last=False)[1])
            self._loaded[index] = self._load(self._pictures.path(index))
        self._loaded.move_to_end(index)
        return self._loaded[index]
