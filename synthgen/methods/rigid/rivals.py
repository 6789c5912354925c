"""Chooses among the rival poses of one copy, such as a part and the same part turned round."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from synthgen.methods.rigid.pose_fit import PoseFit

MAX_MARGIN = 1.5  # Of merit. A rival that is further behind is as good as none.

_SAME_POSE_ANGLE = np.radians(20)
# What the photograph adds to the network's likelihood. It shows details that the network's cells are too coarse for.
_IMAGE_WEIGHTS = {"shading_correlation": 4.0, "edge_support": 2.0}


def merit(fit: PoseFit) -> float:
    """Return a number by which the rivals of one copy can be compared, if all or none of them are refined."""
    from_image = sum(weight * fit.evidence.get(name, 0.0) for name, weight in _IMAGE_WEIGHTS.items())
    return fit.evidence["likelihood"] + from_image


def rank_rivals(fits: Sequence[PoseFit], count: int) -> list[PoseFit]:
    """Return up to `count` different poses that have a chance. The best is first, with its lead as `rival_margin`."""
    best, *others = sorted(fits, key=merit, reverse=True)
    kept = [best]
    for fit in others:
        has_a_chance = merit(best) - merit(fit) < MAX_MARGIN
        if has_a_chance and all(_differ(fit, other) for other in kept):
            kept.append(fit)
    margin = merit(best) - merit(kept[1]) if len(kept) > 1 else MAX_MARGIN
    return [replace(best, evidence={**best.evidence, "rival_margin": margin}), *kept[1:count]]


def _differ(fit: PoseFit, other: PoseFit) -> bool:
    _, [angle] = fit.object.nearest_symmetries(fit.camera_from_object, other.camera_from_object[None, :3, :3])
    return bool(angle > _SAME_POSE_ANGLE)
