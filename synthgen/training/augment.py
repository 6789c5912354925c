"""Normalizes the colours of a batch of images, and in training varies them in ways that leave the labels true."""

import functools
import math

import torch
from torch import Tensor

from synthgen.training.recipe import Augmentation

_STATISTICS_GRID = 12  # An image's mean and spread come from about this many pixels on a side, to save time.
_SPREAD_OFFSET = 8  # Grey levels that are added to the spread, so that a flat image's noise is not blown up.
_MAX_GAIN = 1.3  # Of the random change in brightness. Darkening has no limit.
_MAX_GROUP = 16  # Pixels that one row of the matrix product holds: 48 values, which fill whole vector registers.
_NOISE_OFFSETS = 1 << 16  # A batch's noise begins at one of this many places in a fixed table.


def normalize_images(
    images: Tensor, augmentation: Augmentation | None = None, mean_and_spread: tuple[Tensor, Tensor] | None = None
) -> Tensor:
    """Return (n, 3, H, W) float images from 0 to 255, less a mean and divided by a spread.

    By default those are each image's own mean colour and mean absolute deviation. With `augmentation`, the colours are
    mixed at random before that, and noise is added. The result has its channels last in memory.
    """
    _, _, height, width = images.shape
    pixels = images.permute(0, 2, 3, 1)
    row_step = max(height // _STATISTICS_GRID, 1)
    column_step = max(width // _STATISTICS_GRID, 1)
    samples = pixels[:, 1::row_step, 1::column_step].flatten(1, 2)
    count = samples.shape[0]  # `len` would fix the batch size of an ONNX export.

    if augmentation and augmentation.color:
        color_matrices = _random_color_matrices(count, augmentation.color, images.device)
    else:
        color_matrices = torch.eye(3, device=images.device).expand(count, 3, 3)
    if mean_and_spread:
        mean, spread = (statistic.expand(count, 1, 3) for statistic in mean_and_spread)
    else:
        samples = (samples @ color_matrices).float()
        mean = samples.mean(dim=1, keepdim=True)
        spread = (samples - mean).abs().mean(dim=(1, 2), keepdim=True) + _SPREAD_OFFSET

    pixels = _transform_colors(pixels, color_matrices / spread, -mean / spread)
    if augmentation and augmentation.noise:
        _add_noise(pixels, augmentation.noise, spread)
    return pixels.view(-1, height, width, 3).permute(0, 3, 1, 2)


def _random_color_matrices(count: int, amount: float, device: torch.device) -> Tensor:
    """Return (count, 3, 3) matrices, each of which permutes the channels, mixes them and changes the brightness."""
    channel_orders = torch.rand(count, 3, device=device).argsort(dim=1)
    permutations = torch.eye(3, device=device)[channel_orders]
    mixing_stds = amount * torch.rand(count, 1, 1, device=device)
    matrices = permutations + mixing_stds * torch.randn(count, 3, 3, device=device)
    log_gains = 2 * amount * torch.randn(count, 1, 1, device=device)
    return matrices * log_gains.exp().clamp(max=_MAX_GAIN)


def _transform_colors(pixels: Tensor, matrices: Tensor, offsets: Tensor) -> Tensor:
    """Return `pixels @ matrices + offsets` for (n, H, W, 3), (n, 3, 3) and (n, 1, 3), with several pixels in a row.

    A product with a 3 x 3 matrix leaves most of a vector unit idle, so a block-diagonal matrix takes a group at a time.
    """
    _, height, width, _ = pixels.shape
    group = math.gcd(height * width, _MAX_GROUP)
    identity = torch.eye(group, device=pixels.device)
    blocks = identity[:, None, :, None] * matrices[:, None, :, None]  # (n, group, 3, group, 3)
    block_diagonals = blocks.flatten(3).flatten(1, 2)
    grouped_pixels = pixels.reshape(-1, height * width // group, 3 * group)
    return torch.baddbmm(offsets.repeat(1, 1, group), grouped_pixels, block_diagonals)


def _add_noise(pixels: Tensor, max_std: float, spread: Tensor) -> None:
    """Add Gaussian noise to normalized pixels in place. Most images get far less than `max_std`, where 1 is white."""
    start = int(torch.randint(_NOISE_OFFSETS, ()))
    size = pixels.numel()
    table = _noise_table(size + _NOISE_OFFSETS, pixels.device, pixels.dtype)
    noise = table[start : start + size].view_as(pixels)
    strengths = torch.rand(len(pixels), 1, 1, device=pixels.device) ** 2
    stds = 255 * max_std * strengths / spread[..., :1]
    pixels += noise * stds.to(pixels.dtype)


@functools.cache
def _noise_table(size: int, device: torch.device, dtype: torch.dtype) -> Tensor:
    """Return standard normal numbers. Drawing them for every batch would take as long as a layer of the network."""
    return torch.randn(size, generator=torch.Generator().manual_seed(0)).to(device, dtype)
