"""Rejection sampling over a batch of scenes, with a bounded number of tries and a count of why candidates fail."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

MAX_TRIES = 100  # For one stage of a scene. After these, the whole scene is drawn again.
NO_SCENE = -1  # For `Tally.watch`, when no randomizer is running.
_MAX_PILOT_FAILURES = 2500  # A pilot run gives up on a stage after this many draws without one success.
_CAUSES_LISTED = 3  # In a message. More would bury the main one.


@dataclass
class Tally:
    """Counts what was drawn and what was rejected, by stage (`arm`, `camera`, a thing's name) and constraint."""

    is_pilot: bool = False  # A pilot run may give up early, which makes its scenes depend on their batch.
    # A heartbeat. It gets NO_SCENE in each round of draws, and a scene's index before a user's randomizer runs on it.
    watch: Callable[[int], None] = lambda scene: None
    scenes: int = 0
    redrawn: int = 0  # Scenes that were drawn more than once.
    drawn: Counter[str] = field(default_factory=Counter)  # Candidates, by stage.
    rejected: Counter[tuple[str, str]] = field(default_factory=Counter)  # Candidates, by stage and reason.
    exhausted: Counter[str] = field(default_factory=Counter)  # Scenes that ran out of tries, by stage.
    asked: Counter[str] = field(default_factory=Counter)  # Copies of each distractor, in the scenes that were kept.
    missing: Counter[str] = field(default_factory=Counter)  # Those of the copies that found no place.
    # The links that were at fault, by stage and reason. Only a pilot run counts them.
    culprits: defaultdict[tuple[str, str], Counter[str]] = field(default_factory=lambda: defaultdict(Counter))

    def summary(self) -> dict[str, Any]:
        """Return the counts as JSON data, as a shard's receipt holds them."""
        stages: dict[str, dict[str, Any]] = {}
        for stage, count in sorted(self.drawn.items()):
            stages[stage] = {"drawn": count, "rejected": {}}
        for (stage, reason), count in sorted(self.rejected.items()):
            if count:
                stages[stage]["rejected"][reason] = count
        shortfalls = {}
        for name, missing in sorted(self.missing.items()):
            if missing:
                shortfalls[name] = {"asked": self.asked[name], "missing": missing}
        return {"scenes": self.scenes, "redrawn": self.redrawn, "stages": stages, "shortfalls": shortfalls}

    def explain_worst_stage(self) -> str:
        """Return `explain` of the stage that most often ran out of tries."""
        stage, _ = self.exhausted.most_common(1)[0]
        return self.explain(stage)

    def explain(self, stage: str) -> str:
        """Return a message that lists the constraints that rejected the most candidates in one stage."""
        causes = []
        for (rejected_in, reason), count in self.rejected.most_common():
            if rejected_in == stage and count:
                culprits = [name for name, _ in self.culprits[stage, reason].most_common(_CAUSES_LISTED)]
                named = f" (most often {', then '.join(culprits)})" if culprits else ""
                causes.append(f"{count / self.drawn[stage]:.0%}: {reason}{named}")
        return f"Of {self.drawn[stage]:,} draws of the {stage}, these failed. {'; '.join(causes[:_CAUSES_LISTED])}."


class Candidates:
    """The candidates of one round of draws that no constraint has rejected yet."""

    def __init__(self, rows: np.ndarray, attempt: int, stage: str, tally: Tally) -> None:
        self.rows = rows  # Each candidate's row in the batch, in rising order. A row may have several.
        self.ids = np.arange(len(rows))  # Each candidate's position before any was rejected.
        self.attempt = attempt
        self._stage = stage
        self._tally = tally

    def __len__(self) -> int:
        return len(self.rows)

    def reject(self, failed: np.ndarray, reason: str) -> np.ndarray:
        """Drop the candidates that are marked in `failed`. Returns the mask of those that stay."""
        self._tally.rejected[self._stage, reason] += int(failed.sum())
        return self._keep(~failed)

    def reject_each(self, faults: dict[str, np.ndarray]) -> np.ndarray:
        """Drop the candidates that any mask marks, each for its first reason. Returns the mask of those that stay."""
        kept = np.ones(len(self), bool)
        for reason, failed in faults.items():
            kept[kept] = self.reject(failed[kept], reason)
        return kept

    def blame(self, reason: str, culprits: Iterable[str]) -> None:
        """Note which links were at fault for a reason, so that a message can name them."""
        if self._tally.is_pilot:
            self._tally.culprits[self._stage, reason].update(culprits)

    def keep_first(self, count: int) -> np.ndarray:
        """Drop all but each row's first `count` candidates, as if never drawn. Returns the mask of those that stay."""
        rank_in_row = np.arange(len(self.rows)) - np.searchsorted(self.rows, self.rows)
        self._tally.drawn[self._stage] -= int((rank_in_row >= count).sum())
        return self._keep(rank_in_row < count)

    def _keep(self, kept: np.ndarray) -> np.ndarray:
        self.rows = self.rows[kept]
        self.ids = self.ids[kept]
        return kept


def draw_until_accepted(
    rows: np.ndarray,
    max_tries: int,
    stage: str,
    tally: Tally,
    draw: Callable[[Candidates], None],
    is_last_resort: bool = True,
) -> np.ndarray:
    """Call `draw` until every row has passed or `max_tries` are spent. Returns the rows that passed.

    `draw` writes its candidates into the batch, and rejects those that break a constraint. Rows that never pass are
    counted as exhausted, unless `is_last_resort` is false because the caller has another way to try.
    """
    pending = rows
    drawn = 0
    for attempt in range(max_tries):
        is_hopeless = tally.is_pilot and len(pending) == len(rows) and drawn > _MAX_PILOT_FAILURES
        if not len(pending) or is_hopeless:
            break
        drawn += len(pending)
        tally.watch(NO_SCENE)  # A sign of life, so that a long search is not taken for a hang.
        candidates = Candidates(pending, attempt, stage, tally)
        draw(candidates)
        pending = np.setdiff1d(pending, candidates.rows, assume_unique=True)
    tally.drawn[stage] += drawn
    if is_last_resort and len(pending):
        tally.exhausted[stage] += len(pending)
    return np.setdiff1d(rows, pending, assume_unique=True)
