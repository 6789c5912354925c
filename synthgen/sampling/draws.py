"""Random numbers that depend on the seed, the scene's index and the value's name, and on nothing else.

A scene is therefore the same in any batch, and changing one key of a preset leaves the other draws alone. There is no
state that advances: asking twice under one name gives the same numbers. Changing a name changes every dataset.
"""

import functools
import hashlib
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from synthgen.spec.values import Number, Section

_INCREMENT = np.uint64(0x9E3779B97F4A7C15)  # SplitMix64's step: 2**64 divided by the golden ratio.
_MANTISSA_BITS = 52  # Of a float64.


def _mix_bits(state: np.ndarray) -> np.ndarray:
    """Apply SplitMix64's output function."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@functools.lru_cache(maxsize=8192)
def _hash_name(name: str) -> np.uint64:
    hashed = hashlib.blake2b(name.encode(), digest_size=8).digest()
    return np.uint64(int.from_bytes(hashed, "little"))


def _si_factor(key: str) -> float:
    """Return what turns the value of a preset's key into metres or radians."""
    if key.endswith("_mm"):
        return 1e-3
    if key.endswith("_deg"):
        return np.pi / 180
    return 1.0


@dataclass(frozen=True)
class Draws:
    """One random stream for each of the n rows of a batch. A draw has shape (n,), or (n, count) given a `count`."""

    state: np.ndarray  # (n,) uint64
    robot_size: float
    object_size: np.ndarray  # (n,)

    @classmethod
    def of(cls, seed: int, indices: np.ndarray, robot_size: float = 1.0) -> "Draws":
        """Return the streams of the scenes with these (n,) indices."""
        state = indices.astype(np.uint64) * _INCREMENT + _hash_name(f"seed {seed}")
        return cls(_mix_bits(state), robot_size, np.ones(len(state)))

    def __len__(self) -> int:
        return len(self.state)

    def __getitem__(self, rows: np.ndarray) -> "Draws":
        return Draws(self.state[rows], self.robot_size, self.object_size[rows])

    def fork(self, name: str | int) -> "Draws":
        """Return streams that are independent of these, and of their forks under other names."""
        return Draws(_mix_bits(self.state ^ _hash_name(str(name))), self.robot_size, self.object_size)

    def fork_each(self, names: Iterable[str | int]) -> "Draws":
        """Fork under k names at once. The n * k rows are the first row under each name, then the second, and so on."""
        hashes = np.array([_hash_name(str(name)) for name in names])
        state = _mix_bits(self.state[:, None] ^ hashes).ravel()
        return Draws(state, self.robot_size, np.repeat(self.object_size, len(hashes)))

    def uniform(self, name: str, count: int | None = None) -> np.ndarray:
        """Draw numbers strictly between 0 and 1."""
        columns = 1 if count is None else count
        steps = np.arange(1, columns + 1, dtype=np.uint64) * _INCREMENT
        bits = _mix_bits(self.fork(name).state[:, None] + steps) >> np.uint64(64 - _MANTISSA_BITS)
        values = (bits + 0.5) * 2.0**-_MANTISSA_BITS
        return values[:, 0] if count is None else values

    def integer(self, name: str, below: int, count: int | None = None) -> np.ndarray:
        """Draw whole numbers from 0 to `below` - 1."""
        return (self.uniform(name, count) * below).astype(int)

    def number(self, name: str, number: Number, count: int | None = None) -> np.ndarray:
        """Draw from a preset's distribution, in the unit in which it is written."""
        factor: float | np.ndarray = self.robot_size if number.times == "robot_size" else 1.0
        if number.times == "object_size":
            factor = self.object_size if count is None else self.object_size[:, None]
        if number.constant is not None:
            shape = (len(self),) if count is None else (len(self), count)
            values = np.full(shape, number.constant * factor)
        else:
            values = number.quantile(self.uniform(name, count)) * factor
        return values if number.at_least is None else np.maximum(values, number.at_least)

    def get(self, section: Section, key: str, count: int | None = None) -> np.ndarray:
        """Draw the value of a key in a preset's section. Keys that end in `_mm` or `_deg` give metres or radians."""
        return self.number(f"{section.stream}.{key}", getattr(section, key), count) * _si_factor(key)

    def in_disc(self, name: str, radius: np.ndarray) -> np.ndarray:
        """Draw (n, 3) points evenly from discs of (n,) radii around the origin, at z = 0."""
        uniform = self.uniform(name, 2)
        distance = radius * np.sqrt(uniform[:, 0])
        angle = 2 * np.pi * uniform[:, 1]
        return np.column_stack([distance * np.cos(angle), distance * np.sin(angle), np.zeros(len(self))])
