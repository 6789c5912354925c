"""The convolutional pieces that the small networks share."""

from typing import Any

import torch
from torch import Tensor, nn

from synthgen.errors import InputError, require_train_extra, suggest


def timm_model(name: str, pretrained: bool, **options: Any) -> Any:
    require_train_extra("timm")
    import timm

    if not timm.is_model(name):
        raise InputError(f"timm has no model '{name}'. {suggest(name, timm.list_models())}")
    try:
        return timm.create_model(name, pretrained=pretrained, **options)
    except (OSError, RuntimeError) as error:
        raise InputError(
            f"Cannot get the pretrained weights of {name}: {error}\nA recipe with pretrained: false needs none."
        ) from None


def conv(inputs: int, outputs: int, stride: int = 1, kernel: int = 3) -> nn.Sequential:
    """With an even kernel, the output's cells are centred on the input's blocks of `stride` pixels."""
    padding = (kernel - stride + 1) // 2
    layers = nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False), nn.BatchNorm2d(outputs)
    return nn.Sequential(*layers, nn.ReLU(inplace=True))


class Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.change = conv(channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.change(x)


def stage(inputs: int, outputs: int, depth: int) -> nn.Sequential:
    """Halves the resolution."""
    return nn.Sequential(conv(inputs, outputs, 2), *(Residual(outputs) for _ in range(depth)))


class OutputLayer(nn.Linear):
    """A last layer: it starts at zero, is left to AdamW, and is always computed in full precision."""

    def reset_parameters(self) -> None:
        nn.init.zeros_(self.weight)
        nn.init.zeros_(self.bias)

    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):
            return super().forward(x.float())


class Decoder(nn.Module):
    """From features at ever coarser strides to outputs, for a cell of the finest or for each quarter of one."""

    def __init__(self, channels: list[int], widths: list[int], outputs: int, split: int) -> None:
        super().__init__()
        self.across = nn.ModuleList(conv(c, w, kernel=1) for c, w in zip(channels[:-1], widths, strict=True))
        self.up = nn.ModuleList(conv(a, w, kernel=1) for a, w in zip([*widths[1:], channels[-1]], widths, strict=True))
        self.mix = nn.ModuleList(Residual(width) for width in widths)
        self.output, self.split = OutputLayer(widths[0], outputs * split**2), split

    def forward(self, features: list[Tensor]) -> Tensor:
        *finer, x = features
        for feature, across, up, mix in reversed([*zip(finer, self.across, self.up, self.mix, strict=True)]):
            x = mix(across(feature) + nn.functional.interpolate(up(x), scale_factor=2.0))
        return nn.functional.pixel_shuffle(2 * self.output(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2), self.split)


def soft_targets(place: Tensor, count: int, softness: float, circular: bool = False) -> Tensor:
    """(n, count) probabilities around places that are given in bins, with the first bin from 0 to 1."""
    if not softness:
        return nn.functional.one_hot(place.long().clamp(0, count - 1), count).float()
    away = torch.arange(count, device=place.device) + 0.5 - place[:, None]
    if circular:
        away = (away + count / 2) % count - count / 2
    # The floor keeps the tails from becoming denormal numbers, which are slow.
    return (-0.5 * (away / softness) ** 2).clamp(min=-40).softmax(dim=1)
