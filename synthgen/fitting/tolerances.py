"""The errors of a pose on the support, and the paper's tolerances for them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class Tolerance(NamedTuple):
    """The largest errors that count as a success."""

    distance: float  # on each of x and y, in metres unless it says otherwise
    angle: float  # radians


COARSE = Tolerance(0.06, float(np.radians(10)))  # Near enough for the block to be under the clamp.
GRASP = Tolerance(0.005, float(np.radians(2)))  # Near enough for the clamp to close on the block.
TOOL = Tolerance(0.02, np.inf)  # One bin of the tool's network, as a share of the image's side.
TOLERANCES = {"object_in_base": COARSE, "object_from_tool": GRASP, "tool_in_image": TOOL}  # by `labels.target`


def planar_errors(estimates: ArrayLike, truths: ArrayLike, period: ArrayLike = np.pi) -> np.ndarray:
    """Return (n, 3) estimates minus truths, of x, y and the angle. The error of a missing estimate is NaN.

    Angles are the same after `period` radians. With a period of 0, any angle is right.
    """
    errors = (np.asarray(estimates, float) - truths).reshape(-1, 3)
    period = np.maximum(period, 1e-12)
    errors[:, 2] = (errors[:, 2] + period / 2) % period - period / 2
    return errors


def successes(errors: np.ndarray, tolerance: Tolerance) -> dict[str, np.ndarray]:
    """Return (n,) booleans for (n, 3) errors: under `x`, `y`, `theta`, `position` (x and y) and `all`. NaN fails."""
    limits = np.array([tolerance.distance, tolerance.distance, tolerance.angle])
    x, y, theta = (np.abs(errors) <= limits + 1e-12).T
    return {"x": x, "y": y, "theta": theta, "position": x & y, "all": x & y & theta}
