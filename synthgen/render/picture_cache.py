"""Keeps the pictures that neighbouring scenes use loaded, however many there are in all."""

from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path
from typing import Any

from synthgen.sampling.pictures import PICTURE_WINDOW, Pictures

_SPARE_PLACES = 16  # They keep the pictures in use loaded while the selection moves on.
MAX_LOADED = PICTURE_WINDOW + _SPARE_PLACES  # Of a library without sections.


class PictureCache:
    """The most recently used pictures, each as what `load` makes of its file. `release` is called on eviction.

    With `surface_maps`, it holds the pictures' surface maps instead.
    """

    def __init__(
        self,
        pictures: Pictures,
        load: Callable[[Path], Any],
        release: Callable[[Any], None] = lambda loaded: None,
        surface_maps: bool = False,
    ) -> None:
        self._path = pictures.surface_path if surface_maps else pictures.path
        self._capacity = pictures.in_use + _SPARE_PLACES
        self._load = load
        self._release = release
        self._loaded: OrderedDict[int, Any] = OrderedDict()

    def __getitem__(self, index: int) -> Any:
        if index not in self._loaded:
            if len(self._loaded) >= self._capacity:
                _, oldest = self._loaded.popitem(last=False)
                self._release(oldest)
            self._loaded[index] = self._load(self._path(index))
        self._loaded.move_to_end(index)
        return self._loaded[index]
