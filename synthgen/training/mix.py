"""Several datasets as one, and the check that one network can learn from them all."""

import bisect
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from synthgen.dataset.manifest import GEOMETRY_TOLERANCE_M, differences
from synthgen.dataset.reader import Dataset
from synthgen.errors import InputError

_MAX_DIFFERENCES_LISTED = 5


class DatasetMix:
    """The samples of `datasets`, one after another. A dataset that is listed twice has its samples twice."""

    def __init__(self, datasets: Sequence[Dataset]) -> None:
        self.datasets = list(datasets)
        self._starts = [0, *itertools.accumulate(map(len, datasets))]

    def __len__(self) -> int:
        return self._starts[-1]

    def __repr__(self) -> str:
        return " with ".join(map(repr, dict.fromkeys(self.datasets)))

    def locate(self, index: int) -> tuple[Dataset, int]:
        """Return the dataset that holds a sample, and the sample's index there."""
        place = bisect.bisect_right(self._starts, index) - 1
        return self.datasets[place], index - self._starts[place]


def sample_facts(data: Dataset, passes: Sequence[str]) -> dict[str, Any]:
    """Return what the samples of one batch must have in common. `passes` are those that the network can learn from."""
    spec = data.manifest["spec"]
    return {
        "image": f"{spec['image']['width']} x {spec['image']['height']}",
        "labels.target": spec["labels"]["target"],
        "passes": [name for name in passes if name in data.manifest["passes"]],
    }


def refuse_disagreement(facts_by_location: Mapping[str, Mapping[str, Any]]) -> None:
    """Raise unless every dataset has the same facts as the first."""
    (first, first_facts), *others = facts_by_location.items()
    for location, facts in others:
        found = differences(first_facts, facts, tolerance=GEOMETRY_TOLERANCE_M)
        listed = "".join(f"\n  {line}" for line in itertools.islice(found, _MAX_DIFFERENCES_LISTED))
        if listed:
            raise InputError(
                f"One network cannot learn from both {first} (there) and {location} (here):{listed}\n"
                "Render them with the same objects or robot, image size and passes."
            )
