"""Beliefs about known poses, in place of a network's."""

import numpy as np

from synthgen.dataset.bins import Bins
from synthgen.geometry.planar import Pose
from synthgen.methods.three_step.belief import Belief
from synthgen.methods.three_step.steps import View, Window

FINE = Bins({"x": (-0.06, 0.002, 60), "y": (-0.06, 0.002, 60), "theta": (0, np.pi / 90, 90)})
COARSE = Bins({"x": (-0.505, 0.005, 202), "y": (-0.505, 0.005, 202), "theta": (0, np.pi / 36, 36)})
TOOL = Bins({"x": (0, 0.02, 50), "y": (0, 0.02, 50)})
BLANK_IMAGE_AND_WINDOW = (
    np.zeros((4, 4, 3), np.uint8),
    Window(0, 0, 4, 4),
)  # a view's image and window, where they do not matter


def gaussian_belief(bins, *values):
    """A belief that is a Gaussian, one bin wide, around one value on each axis."""
    heads = {}
    for (name, (_, step, _)), value in zip(bins.axes.items(), values, strict=True):
        offsets = bins.middles(name) - value
        if name == "theta":
            offsets = np.sin(offsets)  # The angles repeat after pi.
        heads[name] = np.maximum(-0.5 * (offsets / step) ** 2, -30)
    return Belief.of(bins, heads)


def close_up_view(belief, tool):
    """A close-up with this belief, taken with the tool at (x, y, heading)."""
    return View(*BLANK_IMAGE_AND_WINDOW, belief, frame=Pose(*tool), tip=(0, 0))


def pose_in_tool_frame(tool, block):
    """The block's (x, y, theta) in the tool's frame. It uses complex numbers, to be independent of the product."""
    place = complex(block[0] - tool[0], block[1] - tool[1]) * np.exp(-1j * tool[2])
    return place.real, place.imag, (block[2] - tool[2]) % np.pi
