"""Beliefs about known poses, in place of a network's."""

import numpy as np

from synthgen.dataset.bins import Bins
from synthgen.geometry.planar import Pose
from synthgen.methods.three_step.belief import Belief
from synthgen.methods.three_step.steps import View, Window

FINE = Bins({"x": (-0.06, 0.002, 60), "y": (-0.06, 0.002, 60), "theta": (0, np.pi / 90, 90)})
COARSE = Bins({"x": (-0.505, 0.005, 202), "y": (-0.505, 0.005, 202), "theta": (0, np.pi / 36, 36)})
TOOL = Bins({"x": (0, 0.02, 50), "y": (0, 0.02, 50)})
NOTHING = np.zeros((4, 4, 3), np.uint8), Window(0, 0, 4, 4)


def around(bins, *values):
    """A belief that is a Gaussian, one bin wide, on each axis."""
    heads = {}
    for (name, (_, step, _)), value in zip(bins.axes.items(), values, strict=True):
        away = bins.middles(name) - value
        heads[name] = np.maximum(-0.5 * ((np.sin(away) if name == "theta" else away) / step) ** 2, -30)
    return Belief.of(bins, heads)


def close(belief, tool):
    return View(*NOTHING, belief, Pose(*tool), (0, 0))


def seen_from(tool, block):
    """With complex numbers, unlike the product."""
    place = complex(block[0] - tool[0], block[1] - tool[1]) * np.exp(-1j * tool[2])
    return place.real, place.imag, (block[2] - tool[2]) % np.pi
