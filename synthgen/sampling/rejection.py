"""Bounded rejection sampling that keeps count of why candidates fail."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

_HOPELESS = 2500  # failures without one success, after which a pilot gives up


@dataclass
class Tally:
    """What was drawn and what was rejected, by stage (`arm`, `camera`, a thing's name) and constraint."""

    pilot: bool = False  # a pilot may give up early, which makes its scenes depend on their batch
    watch: Callable[[int], None] = lambda scene: None  # told of each round (-1), and of each scene in a user's hands
    scenes: int = 0
    redrawn: int = 0  # scenes that were drawn more than once
    drawn: Counter[str] = field(default_factory=Counter)
    rejected: Counter[tuple[str, str]] = field(default_factory=Counter)
    exhausted: Counter[str] = field(default_factory=Counter)
    asked: Counter[str] = field(default_factory=Counter)  # copies of each distractor, in the scenes that were kept
    missing: Counter[str] = field(default_factory=Counter)  # those of them that found no place

    def summary(self) -> dict[str, Any]:
        """As JSON data."""
        stages = {stage: {"drawn": count, "rejected": {}} for stage, count in sorted(self.drawn.items())}
        for (stage, why), count in sorted((+self.rejected).items()):
            stages[stage]["rejected"][why] = count  # type: ignore[index]
        shortfalls = {
            name: {"asked": self.asked[name], "missing": self.missing[name]} for name in sorted(+self.missing)
        }
        return {"scenes": self.scenes, "redrawn": self.redrawn, "stages": stages, "shortfalls": shortfalls}

    def worst(self) -> str:
        """The constraints that rejected the most, in the stage that most often ran out of tries."""
        return self.causes(self.exhausted.most_common(1)[0][0])

    def causes(self, stage: str) -> str:
        """The constraints that rejected the most in one stage."""
        causes = [(why, count) for (at, why), count in self.rejected.most_common() if at == stage and count]
        listed = "; ".join(f"{count / self.drawn[stage]:.0%}: {why}" for why, count in causes[:3])
        return f"Of {self.drawn[stage]:,} draws of the {stage}, these failed. {listed}."


class Candidates:
    """Draws for some rows of a batch, in rising order. A row may have several. Constraints take them away."""

    def __init__(self, rows: np.ndarray, attempt: int, stage: str, tally: Tally) -> None:
        self.rows = rows
        self.numbers = np.arange(len(rows))  # where those that are left stood at first
        self.attempt = attempt
        self._stage = stage
        self._tally = tally

    def reject(self, failed: np.ndarray, why: str) -> np.ndarray:
        """Drop the rows marked in `failed`. Returns the mask of those that stay."""
        self._tally.rejected[self._stage, why] += int(failed.sum())
        return self._keep(~failed)

    def keep_first(self, count: int) -> np.ndarray:
        """Drop all but each row's first `count` candidates, as if never drawn. Returns the mask of those that stay."""
        rank = np.arange(len(self.rows)) - np.searchsorted(self.rows, self.rows)
        self._tally.drawn[self._stage] -= int((rank >= count).sum())
        return self._keep(rank < count)

    def _keep(self, kept: np.ndarray) -> np.ndarray:
        self.rows = self.rows[kept]
        self.numbers = self.numbers[kept]
        return kept


def redraw(
    rows: np.ndarray,
    tries: int,
    stage: str,
    tally: Tally,
    draw: Callable[[Candidates], None],
    needed: bool = True,
) -> np.ndarray:
    """Call `draw` until every row has passed or `tries` are spent. Returns the rows that passed.

    `draw` writes its candidates into the batch, and rejects those that break a constraint.
    """
    left, drawn = rows, 0
    for attempt in range(tries):
        if not len(left) or (tally.pilot and len(left) == len(rows) and drawn > _HOPELESS):
            break
        drawn += len(left)
        tally.watch(-1)
        candidates = Candidates(left, attempt, stage, tally)
        draw(candidates)
        left = np.setdiff1d(left, candidates.rows, assume_unique=True)
    tally.drawn[stage] += drawn
    if needed and len(left):
        tally.exhausted[stage] += len(left)
    return np.setdiff1d(rows, left, assume_unique=True)
