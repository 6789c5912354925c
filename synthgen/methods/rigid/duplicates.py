"""Tells whether two fits are of one thing in the image."""

import numpy as np

from synthgen.methods.rigid.near_symmetries import are_distinct
from synthgen.methods.rigid.pose_fit import PoseFit

_MAX_SHARED = 0.5  # Of a fit's visible mask. A pixel shows only one object, so more belongs to the better fit.


def is_duplicate(fit: PoseFit, better: PoseFit) -> bool:
    """Return whether `fit` has the pose of a `better` one, or mostly claims the same pixels."""
    directions = [each.centre / each.centre[2] for each in (fit, better)]
    reach = sum(each.object.diameter / each.centre[2] for each in (fit, better)) / 2
    if np.linalg.norm(directions[0] - directions[1]) > reach:
        return False
    is_same_class = fit.object is better.object
    if is_same_class and not are_distinct(fit.object, better.camera_from_object, fit.camera_from_object[None])[0]:
        return True
    rows, columns = np.nonzero(fit.visible.probabilities > 0.5 * fit.visible.probabilities.max())
    pixels = np.column_stack([columns, rows, np.ones(len(rows))]) @ fit.visible.image_from_cell.T
    return bool(better.visible.at(pixels).sum() > _MAX_SHARED * len(pixels))
