"""Keeps the pictures that neighbouring scenes use loaded, however many there are in all."""

from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path
from typing import Any

from synthgen.sampling.pictures import PICTURE_WINDOW, Pictures

# Neighbouring scenes draw from IN_USE pictures. The spare places keep those loaded while the selection moves on.
MAX_LOADED = PICTURE_WINDOW + 16


class PictureCache:
    """The most recently used pictures, each as what `load` makes of its file. `release` is called on eviction."""

    def __init__(
        self, pictures: Pictures, load: Callable[[Path], Any], release: Callable[[Any], None] = lambda loaded: None
    ) -> None:
        self._pictures = pictures
        self._load = load
        self._release = release
        self._loaded: OrderedDict[int, Any] = OrderedDict()

    def __getitem__(self, index: int) -> Any:
        if index not in self._loaded:
            if len(self._loaded) >= MAX_LOADED:
                _, oldest = self._loaded.popitem(last=False)
                self._release(oldest)
            self._loaded[index] = self._load(self._pictures.path(index))
        self._loaded.move_to_end(index)
        return self._loaded[index]
