"""The paper's measures of a pose's error."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class Tolerance(NamedTuple):
    distance: float  # on each of x and y
    angle: float


COARSE = Tolerance(0.06, float(np.radians(10)))  # near enough for the block to be under the clamp
GRASP = Tolerance(0.005, float(np.radians(2)))
TOOL = Tolerance(0.02, np.inf)  # one bin, as a share of the image
SAME_ROBOT = 0.002  # metres, and about radians: how far the frames of two models of one robot may differ
TOLERANCES = {"object_in_base": COARSE, "object_from_tool": GRASP, "tool_in_image": TOOL}


def errors(estimates: ArrayLike, truths: ArrayLike, period: ArrayLike = np.pi) -> np.ndarray:
    """(n, 3) estimates less truths, of x, y and the angle. NaN is a miss. With a period of 0, any angle is right."""
    apart = (np.asarray(estimates, float) - truths).reshape(-1, 3)
    turn = np.maximum(period, 1e-12)
    apart[:, 2] = (apart[:, 2] + turn / 2) % turn - turn / 2
    return apart


def within(apart: np.ndarray, tolerance: Tolerance) -> dict[str, np.ndarray]:
    """Which errors are a success: on each axis, in `position` (x and y), and in `all` three. A miss never is."""
    x, y, theta = (np.abs(apart) <= np.array([tolerance.distance, *tolerance]) + 1e-12).T
    return {"x": x, "y": y, "theta": theta, "position": x & y, "all": x & y & theta}
