"""Crops of a batch of images on its own device, for use inside a network, where OpenCV cannot run.

A window is (u, v, log side): a point and the side of a square around it. All three are in units of the image's
shorter side, and u and v count from the image's centre.
"""

import torch
from torch import Tensor
from torch.nn import functional


def crop_batch(images: Tensor, windows: Tensor, side: int, rise: float = 0.0) -> Tensor:
    """Return (n k, 3, side, side) bilinear crops of (n, 3, H, W) images, for their (n, k, 3) windows.

    A crop is centred `rise` of its side above its window's point. Beyond the image, its border repeats.
    """
    height, width = images.shape[2:]
    shorter = min(height, width)
    steps = (torch.arange(side, device=images.device) + 0.5) / side - 0.5
    sides = windows[..., 2:].exp()
    # grid_sample measures from -1 to 1 along each of the image's axes.
    u = (windows[..., :1] + sides * steps) * (2 * shorter / width)
    v = (windows[..., 1:2] + sides * (steps - rise)) * (2 * shorter / height)
    grid = torch.stack(torch.broadcast_tensors(u[:, :, None, :], v[:, :, :, None]), dim=-1)
    stacked = functional.grid_sample(images, grid.flatten(1, 2), padding_mode="border", align_corners=False)
    # Splitting the stack with the channels last gives the memory layout that the convolutions are fastest with.
    return stacked.permute(0, 2, 3, 1).reshape(-1, side, side, 3).permute(0, 3, 1, 2)
