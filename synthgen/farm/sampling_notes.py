"""What a shard's receipt says of how its scenes were drawn. The notes of a shard's pieces add up to the shard's."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from synthgen.sampling.rejection import Tally


@dataclass
class SamplingNotes:
    """The counts of what was drawn and rejected, and the random values of the dataset's first scenes by name."""

    counts: dict[str, Any] = field(default_factory=dict)  # The numbers and the counters of a `Tally`, by their names.
    values: dict[str, list[float]] = field(default_factory=dict)

    def add_tally(self, tally: Tally) -> None:
        """Add the counts of further scenes."""
        counts = {name: value for name, value in vars(tally).items() if type(value) in (int, Counter)}
        self._add_counts(counts)

    def add_values(self, values: dict[str, list[float]]) -> None:
        """Append the values of the next scenes."""
        for name, column in values.items():
            self.values.setdefault(name, []).extend(column)

    def add(self, following: "SamplingNotes") -> None:
        """Add the notes of the next scenes."""
        self._add_counts(following.counts)
        self.add_values(following.values)

    def for_receipt(self) -> dict[str, Any]:
        """Return the receipt's entries."""
        return {"sampling": Tally(**self.counts).summary(), "values": self.values}

    def _add_counts(self, counts: dict[str, Any]) -> None:
        for name, value in counts.items():
            if isinstance(value, Counter):
                self.counts.setdefault(name, Counter()).update(value)  # Unlike `+`, this keeps the counts of zero.
            else:
                self.counts[name] = self.counts.get(name, 0) + value
