"""Random numbers that depend on the seed, the scene's index and the value's name, and on nothing else.

A scene is therefore the same in any batch, and changing one key of a preset leaves the other draws alone.
"""

import functools
import hashlib
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from synthgen.spec.values import Number, Section

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def _mixed(state: np.ndarray) -> np.ndarray:
    """SplitMix64's output function."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@functools.lru_cache(maxsize=8192)
def _hashed(name: str) -> np.uint64:
    return np.uint64(int.from_bytes(hashlib.blake2b(name.encode(), digest_size=8).digest(), "little"))


@dataclass(frozen=True)
class Draws:
    """One stream for each row of a batch."""

    state: np.ndarray
    robot_size: float = 1.0

    @classmethod
    def of(cls, seed: int, indices: np.ndarray, robot_size: float = 1.0) -> "Draws":
        return cls(_mixed(indices.astype(np.uint64) * _GOLDEN + _hashed(f"seed {seed}")), robot_size)

    def __len__(self) -> int:
        return len(self.state)

    def __getitem__(self, rows: np.ndarray) -> "Draws":
        return Draws(self.state[rows], self.robot_size)

    def under(self, name: object) -> "Draws":
        """Streams independent of these."""
        return Draws(_mixed(self.state ^ _hashed(str(name))), self.robot_size)

    def under_each(self, names: Iterable[object]) -> "Draws":
        """As `under`, for several names: the first row under each of them, then the second row, and so on."""
        hashes = np.array([_hashed(str(name)) for name in names])
        return Draws(_mixed(self.state[:, None] ^ hashes).ravel(), self.robot_size)

    def uniform(self, name: str, count: int | None = None) -> np.ndarray:
        """(n,) or (n, count) numbers in (0, 1)."""
        steps = np.arange(1, 2 if count is None else count + 1, dtype=np.uint64) * _GOLDEN
        bits = _mixed(self.under(name).state[:, None] + steps) >> np.uint64(12)
        values = (bits + 0.5) * 2.0**-52
        return values[:, 0] if count is None else values

    def integer(self, name: str, below: int, count: int | None = None) -> np.ndarray:
        return (self.uniform(name, count) * below).astype(int)

    def number(self, name: str, number: Number, count: int | None = None) -> np.ndarray:
        factor = self.robot_size if number.times else 1.0
        if number.constant is not None:
            return np.full(len(self) if count is None else (len(self), count), number.constant * factor)
        return number.quantile(self.uniform(name, count)) * factor

    def get(self, section: Section, key: str, count: int | None = None) -> np.ndarray:
        """A draw of a section's number, in metres or radians if its key ends in `_mm` or `_deg`."""
        unit = 1e-3 if key.endswith("_mm") else np.pi / 180 if key.endswith("_deg") else 1.0
        return self.number(f"{section.stream}.{key}", getattr(section, key), count) * unit

    def in_disc(self, name: str, radius: np.ndarray) -> np.ndarray:
        """(n, 3) points spread evenly over discs at z = 0."""
        u = self.uniform(name, 2)
        distance, angle = radius * np.sqrt(u[:, 0]), 2 * np.pi * u[:, 1]
        return np.column_stack([distance * np.cos(angle), distance * np.sin(angle), np.zeros(len(self))])
