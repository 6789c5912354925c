"""The factored network's first stage: a heat-map detector that finds things in the whole image.

Windows are (u, v, log side), as windows.py describes.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from synthgen.methods.three_step.windows import WINDOW_VALUES
from synthgen.training.devices import to_device
from synthgen.training.layers import OutputLayer, Residual, conv, stage

_STRIDE = 8  # Input pixels to one cell of the heat map.
_COARSEST_STRIDE = 32  # Input pixels to one cell of the deepest features. The input's sides are multiples of it.
_OUTPUTS_PER_CLASS = 1 + WINDOW_VALUES  # A logit and a window.

# The output layer starts at zero, which stands for a window of about 0.3 of the image's shorter side.
_TYPICAL_LOG_SIDE = -1.2
_LOG_SIDE_UNIT = 0.3  # One unit of the output changes the log side by this much, so that outputs are of order one.

_TARGET_STD_CELLS = 0.6  # Of the Gaussian that the heat map is trained towards. A wider one trains more cells' windows.
_MIN_TARGET_LOGIT = -40  # It keeps the Gaussian's tails from becoming denormal numbers, which are slow.
_WINDOW_LOSS_WEIGHT = 0.5  # Of the windows' L1 error, against the heat map's cross-entropy.

_PEAK_RADIUS_CELLS = 2.5  # A peak is made of the 5 x 5 cells around its highest, which hold a whole target Gaussian.
# These keep a peak's mean window defined where no probability is left for it.
_MIN_PROBABILITY = 1e-12
_MIN_WEIGHT = 1e-30


class WindowCandidates(NamedTuple):
    """The k most probable places of one thing, in each of n images."""

    probabilities: Tensor  # (n, k)
    windows: Tensor  # (n, k, 3)
    features: Tensor  # (n, k, channels), the last layer's inputs at each peak


class Heatmaps(NamedTuple):
    """The detector's answer for each cell of n images."""

    log_probabilities: Tensor  # (n, classes, cells)
    windows: Tensor  # (n, classes, cells, 3)
    features: Tensor  # (n, cells, channels)


class WindowDetector(nn.Module):
    """For each class of thing and each cell of the image, it gives the probability that it is there, and its window.

    It is a small feature pyramid. Each image is taken to show exactly one thing of each class.
    """

    def __init__(self, classes: int, width: int, image_shape: tuple[int, int], input_side: int) -> None:
        """Images of (height, width) `image_shape` are resized so that their shorter side is about `input_side`.

        `width` is the number of channels of the first layer.
        """
        super().__init__()
        self.classes = classes
        self.input_shape = [
            max(round(side * input_side / min(image_shape) / _COARSEST_STRIDE), 1) * _COARSEST_STRIDE
            for side in image_shape
        ]

        # The layers' names are keys in stored weights. `fine`, `middle` and `coarse` are the levels of the pyramid,
        # at strides of 8, 16 and 32, and have nothing to do with the method's coarse and fine steps.
        self.fine = nn.Sequential(
            conv(3, width, stride=4, kernel=4),
            conv(width, 2 * width, stride=2, kernel=4),
            Residual(2 * width),
        )
        self.middle = stage(2 * width, 4 * width, depth=1)
        self.coarse = stage(4 * width, 6 * width, depth=2)
        self.to_middle = conv(6 * width, 4 * width, kernel=1)
        self.to_fine = nn.Sequential(Residual(4 * width), conv(4 * width, 2 * width, kernel=1))
        self.last = conv(2 * width, 2 * width)
        self.output = OutputLayer(2 * width, _OUTPUTS_PER_CLASS * classes)

        self.cell_side = _STRIDE / min(self.input_shape)  # in units of the image's shorter side
        self.register_buffer("cell_centres", _cell_centres(self.input_shape, image_shape), persistent=False)

    def resize(self, pixels: Tensor) -> Tensor:
        """Return (n, 3, H, W) images at the size that the detector takes."""
        if list(pixels.shape[2:]) == self.input_shape:
            return pixels
        return functional.interpolate(pixels, self.input_shape, mode="bilinear")

    def forward(self, pixels: Tensor) -> Heatmaps:
        """Return the heat maps of (n, 3, H, W) images that are resized and normalized."""
        fine = self.fine(pixels)
        middle = self.middle(fine)
        coarse = self.coarse(middle)
        middle = middle + functional.interpolate(self.to_middle(coarse), scale_factor=2.0)
        fine = fine + functional.interpolate(self.to_fine(middle), scale_factor=2.0)
        cell_features = self.last(fine).permute(0, 2, 3, 1).flatten(1, 2)

        outputs = self.output(cell_features).unflatten(2, (self.classes, _OUTPUTS_PER_CLASS)).transpose(1, 2)
        points = self.cell_centres + self.cell_side * outputs[..., 1:3]
        log_sides = _TYPICAL_LOG_SIDE + _LOG_SIDE_UNIT * outputs[..., 3:]
        windows = torch.cat([points, log_sides], dim=-1)
        return Heatmaps(outputs[..., 0].log_softmax(dim=2), windows, cell_features)

    def loss(self, pixels: Tensor, true_windows: Tensor) -> Tensor:
        """Return the heat maps' cross-entropy plus the L1 error of the windows near (n, classes, 3) true ones."""
        log_probabilities, windows, _ = self(pixels)
        offsets_in_cells = (self.cell_centres - true_windows[:, :, None, :2]) / self.cell_side
        target_logits = -offsets_in_cells.square().sum(dim=-1) / (2 * _TARGET_STD_CELLS**2)
        targets = target_logits.clamp(min=_MIN_TARGET_LOGIT).softmax(dim=2)

        output_units = to_device([self.cell_side, self.cell_side, _LOG_SIDE_UNIT], windows.device)
        errors = (windows - true_windows[:, :, None]).abs() / output_units
        cell_losses = _WINDOW_LOSS_WEIGHT * errors.sum(dim=-1) - log_probabilities
        return (targets * cell_losses).sum(dim=(1, 2)).mean()

    def find_peaks(self, heatmaps: Heatmaps, kind: int, count: int) -> WindowCandidates:
        """Return the `count` highest peaks of the heat maps of the class `kind`, after non-maximum suppression.

        A peak's probability is the sum over its cells, and its window and features are weighted means of theirs.
        """
        windows = heatmaps.windows[:, kind]
        remaining = heatmaps.log_probabilities[:, kind].exp() + _MIN_PROBABILITY
        peak_probabilities = []
        peak_windows = []
        peak_features = []
        for _ in range(count):
            highest = self.cell_centres[remaining.argmax(dim=1)]
            distances = (self.cell_centres - highest[:, None]).abs().amax(dim=-1)
            peak = remaining * (distances < _PEAK_RADIUS_CELLS * self.cell_side)
            # Squaring favours the cells nearest to the thing, whose windows were trained most.
            weights = peak.square() + _MIN_WEIGHT
            weights = (weights / weights.sum(dim=1, keepdim=True))[..., None]
            peak_probabilities.append(peak.sum(dim=1))
            peak_windows.append((weights * windows).sum(dim=1))
            peak_features.append((weights * heatmaps.features).sum(dim=1))
            remaining = remaining - peak
        return WindowCandidates(
            probabilities=torch.stack(peak_probabilities, dim=1),
            windows=torch.stack(peak_windows, dim=1),
            features=torch.stack(peak_features, dim=1),
        )


def _cell_centres(input_shape: list[int], image_shape: tuple[int, int]) -> Tensor:
    """Return the (cells, 2) u and v of the heat map's cells, row by row, in the units of a window."""
    axes = []
    for input_side, image_side in zip(input_shape, image_shape, strict=True):
        cells = input_side // _STRIDE
        shares_from_centre = (torch.arange(cells) + 0.5) / cells - 0.5
        axes.append(shares_from_centre * image_side / min(image_shape))
    v, u = axes
    return torch.stack(torch.meshgrid(u, v, indexing="xy"), dim=-1).flatten(0, 1)
