"""Finding things in an image, and reading each from a close-up of a fixed size.

A window is (u, v, log span): a point and the side of a square around it, in units of the image's shorter side,
from the image's centre.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from synthgen.training.layers import OutputLayer, Residual, conv, soft_targets, stage

ANGLES = 360  # bins in one period of an angle
_KNOTS = 90  # of which a network gives this many, and the rest are blended from them
_STRIDE = 8
_UNIT = 0.1  # a reader's outputs are in tenths, so that they are of order one
_TYPICAL_LOG_SPAN = -1.2


def shifted(windows: Tensor, by: Tensor) -> Tensor:
    """Windows moved by shares of their span, and grown."""
    return torch.cat([windows[..., :2] + by[..., :2] * windows[..., 2:].exp(), windows[..., 2:] + by[..., 2:]], -1)


def difference(windows: Tensor, goals: Tensor) -> Tensor:
    """What `shifted` takes the windows to the goals with."""
    return torch.cat([(goals - windows)[..., :2] / windows[..., 2:].exp(), (goals - windows)[..., 2:]], -1)


class Finder(nn.Module):
    """For each kind of thing, and each cell of the image: how likely the thing is there, and its window."""

    def __init__(self, kinds: int, width: int, shape: tuple[int, int], side: int) -> None:
        """It looks at images of `shape` shrunk so that their shorter side is about `side`."""
        super().__init__()
        self.kinds, self.shape = kinds, [max(round(s * side / min(shape) / 32), 1) * 32 for s in shape]
        self.fine = nn.Sequential(conv(3, width, 4, 4), conv(width, 2 * width, 2, 4), Residual(2 * width))
        self.middle, self.coarse = stage(2 * width, 4 * width, 1), stage(4 * width, 6 * width, 2)
        self.to_middle = conv(6 * width, 4 * width, kernel=1)
        self.to_fine = nn.Sequential(Residual(4 * width), conv(4 * width, 2 * width, kernel=1))
        self.last, self.output = conv(2 * width, 2 * width), OutputLayer(2 * width, 4 * kinds)
        rows, columns = (
            ((torch.arange(n // _STRIDE) + 0.5) / (n // _STRIDE) - 0.5) * whole / min(shape)
            for n, whole in zip(self.shape, shape, strict=True)
        )
        self.cell = _STRIDE / min(self.shape)
        cells = torch.stack(torch.meshgrid(columns, rows, indexing="xy"), dim=-1).flatten(0, 1)
        self.register_buffer("cells", cells, persistent=False)

    def shrunk(self, pixels: Tensor) -> Tensor:
        return (
            pixels
            if list(pixels.shape[2:]) == self.shape
            else functional.interpolate(pixels, self.shape, mode="bilinear")
        )

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """Log-probabilities (n, kinds, cells) and windows (n, kinds, cells, 3), for shrunk and normalized images."""
        fine = self.fine(pixels)
        middle = self.middle(fine)
        middle = middle + functional.interpolate(self.to_middle(self.coarse(middle)), scale_factor=2.0)
        fine = self.last(fine + functional.interpolate(self.to_fine(middle), scale_factor=2.0))
        raw = self.output(fine.permute(0, 2, 3, 1).flatten(1, 2)).unflatten(2, (self.kinds, 4)).transpose(1, 2)
        windows = torch.cat([self.cells + self.cell * raw[..., 1:3], _TYPICAL_LOG_SPAN + 0.3 * raw[..., 3:]], dim=-1)
        return raw[..., 0].log_softmax(dim=2), windows

    def loss(self, pixels: Tensor, true: Tensor) -> Tensor:
        """`true` holds (n, kinds, 3) windows."""
        log_chance, windows = self(pixels)
        away = ((self.cells - true[:, :, None, :2]) / self.cell).square().sum(dim=-1)
        near = (-away / (2 * 0.6**2)).clamp(min=-40).softmax(dim=2)
        miss = (windows - true[:, :, None]).abs() / windows.new_tensor([self.cell, self.cell, 0.3])
        return (near * (0.5 * miss.sum(dim=-1) - log_chance)).sum(dim=(1, 2)).mean()

    def best(self, log_chance: Tensor, windows: Tensor, count: int) -> tuple[Tensor, Tensor]:
        """The chances (n, count) and windows (n, count, 3) of one kind's likeliest places."""
        left, chances, found = log_chance.exp() + 1e-12, [], []
        for _ in range(count):
            peak = self.cells[left.argmax(dim=1)]
            taken = left * ((self.cells - peak[:, None]).abs().amax(dim=-1) < 2.5 * self.cell)
            sharp = taken.square() + 1e-30
            chances.append(taken.sum(dim=1))
            found.append((sharp[..., None] * windows).sum(dim=1) / sharp.sum(dim=1, keepdim=True))
            left = left - taken
        return torch.stack(chances, dim=1), torch.stack(found, dim=1)


class Reader(nn.Module):
    """From a close-up: corrections to its window and further numbers, the doubt about each, and an angle."""

    def __init__(self, side: int, rise: float, width: int, numbers: int, hints: int = 0) -> None:
        super().__init__()
        self.side, self.rise, self.numbers = side, rise, 3 + numbers
        self.trunk = nn.Sequential(
            conv(3, width, 2, 4),
            stage(width, 2 * width, 1),
            stage(2 * width, 4 * width, 2),
            stage(4 * width, 6 * width, 1),
            conv(6 * width, 3 * width, kernel=1),
        )
        hidden = 16 * width
        self.flat = nn.Sequential(nn.Linear(3 * width * (side // 16) ** 2, hidden, False), nn.BatchNorm1d(hidden))
        self.hinted = nn.Linear(hints, hidden) if hints else None
        self.deep = nn.Sequential(nn.Linear(hidden, hidden, False), nn.BatchNorm1d(hidden), nn.SiLU())
        self.output, self.angle = OutputLayer(hidden, 2 * self.numbers), OutputLayer(hidden, _KNOTS)
        blend = soft_targets(torch.arange(ANGLES) * (_KNOTS / ANGLES), _KNOTS, 0.8, circular=True)
        self.register_buffer("blend", blend.T.contiguous(), persistent=False)

    def forward(self, close: Tensor, hints: Tensor | None = None) -> tuple[Tensor, Tensor, Tensor]:
        """The numbers, the logarithms of their likely errors, and the angle's log-probabilities."""
        hidden = self.flat(self.trunk(close).permute(0, 2, 3, 1).flatten(1))
        hidden = functional.silu(hidden if self.hinted is None else hidden + self.hinted(hints))
        hidden = hidden + self.deep(hidden)
        with torch.autocast(close.device.type, enabled=False):
            numbers, doubt = self.output(hidden).chunk(2, dim=1)
            return _UNIT * numbers, doubt - 3.5, (self.angle(hidden) @ self.blend).log_softmax(dim=1)

    @staticmethod
    def loss(numbers: Tensor, doubt: Tensor, true: Tensor) -> Tensor:
        miss = (numbers - true).abs()
        # The doubt follows the error, and has no say in the numbers.
        misjudged = functional.smooth_l1_loss(doubt, (miss.detach() + 1e-3).log(), reduction="none")
        return (miss / _UNIT + 0.05 * misjudged).sum(dim=1).mean()
