"""The verdict for networks that have no verifier, which can only check that the views agree."""

from collections.abc import Sequence

import numpy as np

from synthgen.fitting.tolerances import COARSE, GRASP
from synthgen.geometry.planar import Pose
from synthgen.methods.three_step.belief import Belief
from synthgen.methods.three_step.verdict import Verdict

# Metres on each axis. The object counts as near a coarse estimate within twice the coarse step's tolerance.
MAX_COARSE_ERROR = 2 * COARSE.distance
_WARNING = (
    "A network has no verifier, so a missing block, a second block or another robot may go unnoticed. A factored "
    "network gets one when its training ends, and one of release 0.1.0 when its `synthgen train` command is repeated."
)


def judge_unverified(pose: Pose, beliefs: Sequence[Belief], overviews: Sequence[Belief], step: str) -> Verdict:
    """Return the verdict on the pose that `beliefs` give together. `overviews` go with those of close-ups."""
    fused = Belief.fuse(beliefs)
    if step == "coarse":
        # A product of many vague beliefs has a sharp peak wherever they happen to overlap, so half must agree with it.
        confidence = min(fused.chance_within(COARSE.distance), _chance_in_best_half(beliefs, pose))
    else:
        confidence = fused.chance_within(GRASP.distance, GRASP.angle)
        if overviews:
            # A close-up has some most probable place even if the object is not in it, so the overviews must agree.
            confidence *= Belief.fuse(overviews).chance_within(MAX_COARSE_ERROR, of=pose)
    return Verdict(confidence, candidates=(pose,), warnings=(_WARNING,))


def _chance_in_best_half(overviews: Sequence[Belief], pose: Pose) -> float:
    """Return the chance of the object being near `pose` according to the median view, or the better of two."""
    chances = [belief.chance_within(MAX_COARSE_ERROR, of=pose) for belief in overviews]
    return float(np.quantile(chances, 0.5, method="higher"))
