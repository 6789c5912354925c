"""The layers and training targets that the networks share. Modules' attribute names are keys in stored weights."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from synthgen.errors import InputError, require_train_extra, suggest

_DECODER_GAIN = 2  # Scales the outputs, and so how fast they grow from zero. Trained weights depend on it.
_MIN_LOG_TARGET = -40  # Keeps a Gaussian's tails from becoming denormal numbers, which are slow.


def create_timm_model(name: str, pretrained: bool, **options: Any) -> Any:
    """Return `timm.create_model(name, ...)`. An unknown name or a failed download raises an InputError."""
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
    """Return a convolution from `inputs` to `outputs` channels, followed by a batch norm and a ReLU.

    With an even kernel, the output's cells are centred on the input's blocks of `stride` pixels.
    """
    padding = (kernel - stride + 1) // 2
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class Residual(nn.Module):
    """A 3 x 3 convolution with a skip connection."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.change = conv(channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        """Return features of the same (n, channels, H, W) shape."""
        return x + self.change(x)


def stage(inputs: int, outputs: int, depth: int) -> nn.Sequential:
    """Return a stage of an encoder: a convolution that halves the resolution, and `depth` residual blocks."""
    downsampling = conv(inputs, outputs, stride=2)
    blocks = [Residual(outputs) for _ in range(depth)]
    return nn.Sequential(downsampling, *blocks)


class OutputLayer(nn.Linear):
    """A last layer: it starts at zero, is left to AdamW where the others get Muon, and computes in full precision."""

    def reset_parameters(self) -> None:
        """Set the weights and the biases to zero."""
        nn.init.zeros_(self.weight)
        nn.init.zeros_(self.bias)

    def forward(self, x: Tensor) -> Tensor:
        """Return float32 (..., outputs) for (..., inputs), even under autocast."""
        with torch.autocast(x.device.type, enabled=False):
            return super().forward(x.float())


class Decoder(nn.Module):
    """A feature pyramid's top-down path, which turns an encoder's features into dense outputs.

    `channels` are those of the encoder's levels, from the finest on. Each level has half the resolution of the last.
    `widths` are the decoder's channels at every level but the coarsest. Each cell of the finest level is divided into
    `split` x `split` cells of `outputs` channels.
    """

    def __init__(self, channels: list[int], widths: list[int], outputs: int, split: int) -> None:
        super().__init__()
        skip_channels = channels[:-1]
        coarser_channels = [*widths[1:], channels[-1]]
        # For each level: the lateral connection, the connection from the coarser level, and a block for their sum.
        self.across = _pointwise_convs(skip_channels, widths)
        self.up = _pointwise_convs(coarser_channels, widths)
        self.mix = nn.ModuleList(Residual(width) for width in widths)
        self.output = OutputLayer(widths[0], outputs * split**2)
        self.split = split

    def forward(self, features: list[Tensor]) -> Tensor:
        """Return (n, outputs, split H, split W) for the encoder's features, of which the first is (n, C, H, W)."""
        x = features[-1]
        for level in reversed(range(len(self.mix))):
            lateral = self.across[level](features[level])
            upsampled = functional.interpolate(self.up[level](x), scale_factor=2.0)
            x = self.mix[level](lateral + upsampled)
        outputs = self.output(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
        return functional.pixel_shuffle(_DECODER_GAIN * outputs, self.split)


def _pointwise_convs(inputs: list[int], outputs: list[int]) -> nn.ModuleList:
    return nn.ModuleList(conv(before, after, kernel=1) for before, after in zip(inputs, outputs, strict=True))


def soft_targets(place: Tensor, count: int, softness: float, circular: bool = False) -> Tensor:
    """Return (n, count) target probabilities: a Gaussian over `count` bins around each of the (n,) values `place`.

    The values are in bins, of which the first runs from 0 to 1. `softness` is the standard deviation in bins, and 0
    gives one-hot targets. With `circular`, the last bin is next to the first.
    """
    if not softness:
        return functional.one_hot(place.long().clamp(0, count - 1), count).float()
    bin_centres = torch.arange(count, device=place.device) + 0.5
    offsets = bin_centres - place[:, None]
    if circular:
        offsets = (offsets + count / 2) % count - count / 2
    log_targets = -0.5 * (offsets / softness) ** 2
    return log_targets.clamp(min=_MIN_LOG_TARGET).softmax(dim=1)
