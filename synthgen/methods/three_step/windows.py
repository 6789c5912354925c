"""The square regions of an image that the factored network predicts and crops.

A window is (u, v, log side): a point, and the side of a square around it. All three are in units of the image's
shorter side, and u and v count from the image's centre. An offset is (du, dv, d log side), where du and dv are in
units of the window's own side, so that it means the same in a crop of any scale.
"""

import torch
from torch import Tensor

WINDOW_VALUES = 3  # The length of a window, and of an offset.


def apply_offsets(windows: Tensor, offsets: Tensor) -> Tensor:
    """Return (..., 3) windows, moved and scaled by (..., 3) offsets."""
    points = windows[..., :2] + offsets[..., :2] * windows[..., 2:].exp()
    log_sides = windows[..., 2:] + offsets[..., 2:]
    return torch.cat([points, log_sides], dim=-1)


def offsets_between(windows: Tensor, goals: Tensor) -> Tensor:
    """Return the (..., 3) offsets with which `apply_offsets` takes `windows` to `goals`."""
    differences = goals - windows
    shifts = differences[..., :2] / windows[..., 2:].exp()
    return torch.cat([shifts, differences[..., 2:]], dim=-1)
