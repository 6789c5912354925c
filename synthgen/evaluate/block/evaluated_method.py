"""What is scored: a method, a file of predictions or the marker baseline, behind one interface."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from PIL import Image

from synthgen.dataset.cases import Case, CaseImage, TestSet
from synthgen.methods.estimators import STAGE_BY_TARGET, BlockEstimate


class EvaluatedMethod(ABC):
    """Gives the block's pose from some of a case's photographs.

    Each of its `stages` is scored in a table of its own:

    - `coarse`: from whole views, with the arm in any pose.
    - `single_step`: from whole views, with the tool above the block.
    - `fine`: from close-ups, with the tool above the block.
    - `tool`: the tip's place, as a share of the image.
    - `marker`: from a marker on the block.
    """

    stages: frozenset[str]
    models: dict[str, Any]  # For the report: the `source` of each network or file, and how it was trained.
    answers_per_view = True  # Whether it answers for some of a scene's views, and not only for all together.

    def __init__(self, test_set: TestSet) -> None:
        self.test_set = test_set
        self.cases = test_set.cases  # Those that are scored.

    @abstractmethod
    def estimate(self, stage: str, scene: int, shots: Sequence[CaseImage]) -> BlockEstimate:
        """Return the pose in the frame of the truth. All the calls for one scene come before those for the next."""

    def find_clamp(self, scene: int, shot: CaseImage) -> tuple[float, float] | None:
        """Return a pixel that should lie inside the tool's box, or None if it never looks for the tool."""
        return None

    def draw(self, stage: str, case: Case, shots: Sequence[CaseImage]) -> Image.Image | None:
        """Return a picture of its estimate from these photographs, or None if it has no way to show one."""
        return None


def available_stages(test_set: TestSet) -> frozenset[str]:
    """Return the stages that a test set has images for."""
    if test_set.has_later_steps and not test_set.coarse_only:
        return frozenset(["coarse", "single_step", "fine"])
    return frozenset([STAGE_BY_TARGET[test_set.target]])
