"""What is evaluated: anything that gives an object's pose from some of a case's images."""

from collections.abc import Sequence
from typing import Any

from PIL import Image

from synthgen.dataset.cases import Case, CaseImage, TestSet
from synthgen.methods.estimators import STAGE_BY_TARGET, BlockEstimate


class Contestant:
    """Stages are `coarse` and `single_step`, from whole views, `fine`, from close-ups, `tool` and `marker`."""

    stages: frozenset[str]
    description: dict[str, Any]
    by_view = True  # whether it answers for some of a scene's views, and not only for all together

    def __init__(self, tests: TestSet) -> None:
        self.tests, self.cases = tests, tests.cases

    def estimate(self, stage: str, scene: int, shots: Sequence[CaseImage]) -> BlockEstimate:
        """In the frame of the truth. It is asked about one scene after another."""
        raise NotImplementedError

    def clamp(self, scene: int, shot: CaseImage) -> tuple[float, float] | None:
        """A pixel that should lie inside the tool's box, or None if this method never looks for the tool."""
        return None

    def picture(self, stage: str, case: Case, shots: Sequence[CaseImage]) -> Image.Image | None:
        """What it made of those images, if it has its own way to show that."""
        return None


def stages_of(tests: TestSet) -> frozenset[str]:
    """Those that a test set has images for."""
    if tests.moves and not tests.coarse_only:
        return frozenset(("coarse", "single_step", "fine"))
    return frozenset([STAGE_BY_TARGET[tests.target]])
