"""Changes of colour: to bring images to a common range, and to vary them in ways that leave their labels true."""

import functools
import math

import torch
from torch import Tensor

from synthgen.training.recipe import Augmentation


def normalized(
    images: Tensor, augmentation: Augmentation | None = None, mean_and_spread: tuple[Tensor, Tensor] | None = None
) -> Tensor:
    """(n, 3, H, W) images from 0 to 255, less a mean and over a spread: by default each image's own."""
    _, _, height, width = images.shape
    pixels, device = images.permute(0, 2, 3, 1), images.device
    few = pixels[:, 1 :: max(height // 12, 1), 1 :: max(width // 12, 1)].flatten(1, 2)
    mix = torch.eye(3, device=device).expand(few.shape[0], 3, 3)
    if augmentation and augmentation.color:
        n, amount = len(images), augmentation.color
        mix = mix[0][torch.rand(n, 3, device=device).argsort(dim=1)]
        mix = mix + amount * torch.rand(n, 1, 1, device=device) * torch.randn(n, 3, 3, device=device)
        mix = mix * (2 * amount * torch.randn(n, 1, 1, device=device)).exp().clamp(max=1.3)
    if mean_and_spread:
        mean, spread = (each.expand(few.shape[0], 1, 3) for each in mean_and_spread)
    else:
        few = (few @ mix).float()
        mean = few.mean(dim=1, keepdim=True)
        spread = (few - mean).abs().mean(dim=(1, 2), keepdim=True) + 8
    # Several pixels are mixed at a time, since a product with a 3 x 3 matrix leaves most of a vector unit idle.
    run = math.gcd(height * width, 16)
    wide = (torch.eye(run, device=device)[:, None, :, None] * (mix / spread)[:, None, :, None]).flatten(3).flatten(1, 2)
    pixels = torch.baddbmm((-mean / spread).repeat(1, 1, run), pixels.reshape(-1, height * width // run, 3 * run), wide)
    if augmentation and augmentation.noise:
        start, size = int(torch.randint(1 << 16, ())), pixels.numel()
        noise = _noise(size + (1 << 16), device, pixels.dtype)[start : start + size].view_as(pixels)
        strength = 255 * augmentation.noise * torch.rand(len(images), 1, 1, device=device) ** 2 / spread[..., :1]
        pixels += noise * strength.to(pixels.dtype)
    return pixels.view(-1, height, width, 3).permute(0, 3, 1, 2)


@functools.cache
def _noise(size: int, device: torch.device, kind: torch.dtype) -> Tensor:
    """Drawing it afresh for every batch would take as long as a layer of the network."""
    return torch.randn(size, generator=torch.Generator().manual_seed(0)).to(device, kind)
