"""A world's shapes. Those of a large folder stay in their files, and only the ones in use are held in memory."""

from collections import OrderedDict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from synthgen.bodies.mesh_files import read_in_metres
from synthgen.bodies.outside import OuterSurface
from synthgen.bodies.shape import Shape, build_shape
from synthgen.bodies.sources import ignoring_missing_files
from synthgen.errors import InputError

MODEL_WINDOW = 32  # A scene draws from at most this many models of a thing. A thing with more is loaded on demand.
MAX_SCENES_AT_ONCE = 16  # In a batch that loads shapes on demand. Each further scene brings one more model.


@dataclass(frozen=True, eq=False)
class StoredShape:
    """A mesh file that has been checked, with what is needed of it before it is loaded."""

    file: str
    unit: float  # Metres in one unit of the file's coordinates, unless it states its own.
    own_looks: bool  # Whether a scene can want the colours of its file.
    bounds: np.ndarray  # (2, 3)
    geometry_digest: str
    face_count: int
    texel_count: int

    def load(self) -> Shape:
        """Read the file again, and build its shape."""
        with ignoring_missing_files():  # They were reported when the file was checked.
            meshes = read_in_metres(Path(self.file), self.unit)
        # It is drawn too few times to repay the work of simplifying it.
        shape = build_shape(meshes, self.own_looks, finest_only=True)
        if shape.mesh.digest != self.geometry_digest:
            raise InputError(f"{self.file} is not what it was when the job began.")
        return shape


class ShapeLibrary:
    """Gives a `Shape` for each index. Of the stored ones it keeps the `capacity` that were used last.

    Attributes:
        class_info: For each class that is a file, by its name, its bounds, diameter and symmetries.
    """

    def __init__(self) -> None:
        self.entries: list[Shape | StoredShape] = []
        self.class_info: dict[str, dict[str, Any]] = {}
        self.capacity = 0
        self._loaded: OrderedDict[int, Shape] = OrderedDict()
        self._outsides: dict[int, OuterSurface] = {}

    def add(self, shapes: list[Shape] | list[StoredShape]) -> range:
        """Add the shapes of one model or one thing, and return their indices."""
        first = len(self.entries)
        self.entries += shapes
        if shapes and isinstance(shapes[0], StoredShape):
            self.capacity += min(len(shapes), MODEL_WINDOW + MAX_SCENES_AT_ONCE)
        return range(first, len(self.entries))

    @property
    def loads_on_demand(self) -> bool:
        """Whether any shape stays in its file until a scene has it."""
        return self.capacity > 0

    def __len__(self) -> int:
        return len(self.entries)

    def __getitem__(self, index: int) -> Shape:
        entry = self.entries[index]
        if isinstance(entry, Shape):
            return entry
        if index not in self._loaded:
            if len(self._loaded) >= self.capacity:
                oldest, _ = self._loaded.popitem(last=False)
                self._outsides.pop(oldest, None)
            self._loaded[index] = entry.load()
        self._loaded.move_to_end(index)
        return self._loaded[index]

    def outside(self, index: int) -> OuterSurface:
        """Return a shape's outer surface."""
        if index not in self._outsides:
            self._outsides[index] = OuterSurface(self[index])
        return self._outsides[index]

    def __getstate__(self) -> dict[str, Any]:
        """Leave out what was loaded on demand, which a worker may never need."""
        return vars(self) | {"_loaded": OrderedDict(), "_outsides": {}}
