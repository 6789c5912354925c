"""The geometry buffers while they are being filled."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from synthgen.passes.depth import reciprocal

# Three floats as one item. NumPy copies those through a mask ten times as quickly as rows of an array.
_VECTOR = np.dtype((np.void, 12))


@dataclass
class Hits:
    """The nearest hit so far of each ray in an array of any shape, or zeros. Indexing it indexes all its arrays."""

    ids: np.ndarray
    inverse_depth: np.ndarray  # In this, a plane is a linear function of the ray (x, y, 1), and a miss is farthest.
    surface: dict[str, np.ndarray]  # `normals` and `coords`, as far as they are wanted, from `pack_vectors`

    @classmethod
    def empty(cls, height: int, width: int, buffers: Collection[str]) -> "Hits":
        """Return an image of misses, with room for the named buffers."""
        surface = {name: np.zeros((height, width), _VECTOR) for name in surface_buffers(buffers)}
        return cls(np.zeros((height, width), np.float32), np.zeros((height, width), np.float32), surface)

    def __getitem__(self, rays: Any) -> "Hits":
        surface = {name: values[rays] for name, values in self.surface.items()}
        return Hits(self.ids[rays], self.inverse_depth[rays], surface)

    def __setitem__(self, rays: Any, other: "Hits") -> None:
        self.ids[rays] = other.ids
        self.inverse_depth[rays] = other.inverse_depth
        for name, values in self.surface.items():
            values[rays] = other.surface[name]

    def buffers(self, names: Collection[str]) -> dict[str, np.ndarray]:
        """Return the named geometry buffers, as synthgen/passes/interface.py describes them."""
        filled = {name: values[..., None].view(np.float32) for name, values in self.surface.items()}
        filled["mask"] = self.ids
        if "depth" in names:
            filled["depth"] = reciprocal(self.inverse_depth)
        return {name: filled[name] for name in names}


def surface_buffers(buffers: Collection[str]) -> list[str]:
    """Return those of the named buffers that have three channels."""
    return [name for name in ("normals", "coords") if name in buffers]


def pack_vectors(vectors: np.ndarray) -> np.ndarray:
    """Return (..., 3) vectors as (...) items for `Hits.surface`. Contiguous float32 ones are not copied."""
    return np.ascontiguousarray(vectors, np.float32).view(_VECTOR)[..., 0]
