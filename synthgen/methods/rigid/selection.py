"""Chooses the fits that are of different things in the image."""

from collections.abc import Mapping, Sequence

import numpy as np

from synthgen.methods.rigid.confidence import presence
from synthgen.methods.rigid.near_symmetries import are_distinct
from synthgen.methods.rigid.pose_fit import PoseFit

_MAX_SHARED = 0.5  # Of a fit's visible mask. A pixel shows only one object, so more belongs to the better fit.


def distinct_fits(fits: Sequence[PoseFit], min_score: float) -> list[PoseFit]:
    """Return the best fit of each thing whose score is at least `min_score`, the highest score first."""
    kept: list[PoseFit] = []
    for fit in sorted(fits, key=presence, reverse=True):
        if presence(fit) >= min_score and not any(_is_duplicate(fit, other) for other in kept):
            kept.append(fit)
    return kept


def counted_fits(fits: Sequence[PoseFit], counts: Mapping[str, int]) -> list[PoseFit]:
    """Return the best fits of each class, up to its count, the highest score first.

    A fit whose pixels a better one of another class claims is taken only if its class has no other.
    """
    unclaimed = distinct_fits(fits, min_score=0)
    kept = []
    for name, count in counts.items():
        of_class = distinct_fits([fit for fit in fits if fit.object.name == name], min_score=0)
        kept += sorted(of_class, key=lambda fit: fit not in unclaimed)[:count]
    return sorted(kept, key=presence, reverse=True)


def _is_duplicate(fit: PoseFit, better: PoseFit) -> bool:
    """Return whether `fit` has the pose of a `better` one, or mostly claims the same pixels."""
    directions = [each.centre / each.centre[2] for each in (fit, better)]
    reach = sum(each.object.diameter / each.centre[2] for each in (fit, better)) / 2
    if np.linalg.norm(directions[0] - directions[1]) > reach:
        return False
    is_same_class = fit.object is better.object
    if is_same_class and not are_distinct(fit.object, better.camera_from_object, fit.camera_from_object[None])[0]:
        return True
    pixels = fit.visible.pixels_above(0.5 * fit.visible.probabilities.max())
    return bool(better.visible.at(pixels).sum() > _MAX_SHARED * len(pixels))
