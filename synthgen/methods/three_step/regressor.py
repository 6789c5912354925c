"""The factored network's second stage: it refines a window, and regresses further values and an angle from its crop.

Windows and their offsets are as windows.py describes.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from synthgen.methods.three_step.settings import FactoredSettings
from synthgen.methods.three_step.windows import WINDOW_VALUES, apply_offsets, offsets_between
from synthgen.training.augment import normalize_images
from synthgen.training.crops import crop_batch
from synthgen.training.devices import to_device
from synthgen.training.layers import OutputLayer, conv, soft_targets, stage
from synthgen.training.recipe import Augmentation

ANGLE_BINS = 360  # In one period of an angle.
_ANGLE_KNOTS = 90  # The layer gives this many logits, from which the bins' are interpolated, so that they are smooth.
_KNOT_STD = 0.8  # Knots. The width of the Gaussian that interpolates them.
_TRUNK_STRIDE = 16  # Pixels of a crop to one cell of the last features.

_VALUE_UNIT = 0.1  # The layer gives its values in tenths, so that they are of order one.
_INITIAL_LOG_ERROR = -3.5  # The layer starts at zero, which stands for an error of about 0.03.
_MIN_ERROR = 1e-3  # It is added to an error before its logarithm is taken, so that an exact hit is no outlier.
_LOG_ERROR_LOSS_WEIGHT = 0.05  # It is small, so that predicting the errors takes little of the shared features.

# The largest standard deviation of the random offset of a training crop. It must cover the detector's errors.
_MAX_JITTER_STD = (0.09, 0.09, 0.18)
# Predictions are averaged over crops at these offsets, which add up to zero. Each costs one pass of the network.
_TEST_TIME_OFFSETS = (
    (0, 0, 0),
    (0.02, 0.02, 0.04),
    (-0.02, 0.02, -0.04),
    (0.02, -0.02, -0.04),
    (-0.02, -0.02, 0.04),
)


class CropPrediction(NamedTuple):
    """What a `CropRegressor` makes of some windows. The leading dimensions are those of the windows."""

    windows: Tensor  # (..., 3), refined
    values: Tensor  # (..., values)
    log_errors: Tensor  # (..., 3 + values), the expected errors of the windows' offsets and of the values
    angle_logits: Tensor  # (..., ANGLE_BINS), which are log-probabilities where they come from a single crop
    features: Tensor  # (..., hidden), the last layer's inputs


class CropRegressor(nn.Module):
    """From a crop around one thing, it gives the offset to the thing's true window, further values, and an angle."""

    def __init__(self, side: int, rise: float, settings: FactoredSettings, values: int, hints: int = 0) -> None:
        """Crops are `side` pixels wide at a `detail` of 1, and centred `rise` of their side above their window's point.

        `values` counts the outputs beyond the window's offset, and `hints` the inputs beside the crop.
        """
        super().__init__()
        width = settings.width
        cells = round(side * settings.detail / _TRUNK_STRIDE)
        self.side = cells * _TRUNK_STRIDE
        cell_channels = round(3 * width / settings.detail**2)  # More cells do not make the next layer larger.
        self.rise = rise

        # The layers' names are keys in stored weights. `flat` takes the flattened features, `hinted` takes the
        # hints, and `deep` is one more hidden layer, which is residual.
        self.trunk = nn.Sequential(
            conv(3, width, stride=2, kernel=4),
            stage(width, 2 * width, depth=1),
            stage(2 * width, 4 * width, depth=2),
            stage(4 * width, 6 * width, depth=1),
            conv(6 * width, cell_channels, kernel=1),
        )
        features = cell_channels * cells**2
        hidden = 16 * width
        self.flat = nn.Sequential(nn.Linear(features, hidden, bias=False), nn.BatchNorm1d(hidden))
        self.hinted = nn.Linear(hints, hidden) if hints else None
        self.deep = nn.Sequential(nn.Linear(hidden, hidden, bias=False), nn.BatchNorm1d(hidden), nn.SiLU())
        self.output = OutputLayer(hidden, 2 * (WINDOW_VALUES + values))  # each with its log error
        self.angle = OutputLayer(hidden, _ANGLE_KNOTS)

        bins_in_knots = torch.arange(ANGLE_BINS) * (_ANGLE_KNOTS / ANGLE_BINS)
        interpolation = soft_targets(bins_in_knots, _ANGLE_KNOTS, _KNOT_STD, circular=True)
        self.register_buffer("knots_to_bins", interpolation.T.contiguous(), persistent=False)
        self.register_buffer("test_time_offsets", torch.tensor(_TEST_TIME_OFFSETS), persistent=False)

    def forward(self, crops: Tensor, hints: Tensor | None = None) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Return the outputs, their log errors, the angle's log-probabilities and the features, for n normalized crops.

        The first two are (n, 3 + values), and begin with the window's offset. The third is (n, ANGLE_BINS).
        """
        features = self.trunk(crops).permute(0, 2, 3, 1).flatten(1)
        hidden = self.flat(features)
        if self.hinted is not None:
            hidden = hidden + self.hinted(hints)
        hidden = functional.silu(hidden)
        hidden = hidden + self.deep(hidden)
        with torch.autocast(crops.device.type, enabled=False):
            outputs, log_errors = self.output(hidden).chunk(2, dim=1)
            outputs = _VALUE_UNIT * outputs
            log_errors = log_errors + _INITIAL_LOG_ERROR
            angle_logits = self.angle(hidden) @ self.knots_to_bins
            return outputs, log_errors, angle_logits.log_softmax(dim=1), hidden

    def predict(self, pixels: Tensor, windows: Tensor, hints: Tensor | None = None) -> CropPrediction:
        """Centre each of (n, k, 3) windows on its thing, and then average the predictions of several crops of it.

        `pixels` holds (n, 3, H, W) images from 0 to 255, and `hints` is (n, k, hints).
        """
        centred = self._average_over_crops(pixels, windows, self.test_time_offsets[:1], hints)
        return self._average_over_crops(pixels, centred.windows, self.test_time_offsets, hints)

    def loss(
        self,
        pixels: Tensor,
        true_windows: Tensor,
        true_values: Tensor,
        augmentation: Augmentation,
        hints: Tensor | None = None,
    ) -> tuple[Tensor, CropPrediction]:
        """Return the loss on randomly offset crops of (n, 3) true windows, and the prediction from those crops.

        The loss leaves out the angle, which with the features is the part of the prediction that has a gradient.
        """
        jitter_stds = torch.rand_like(true_windows[:, :1]) * to_device(_MAX_JITTER_STD, pixels.device)
        windows = apply_offsets(true_windows, torch.randn_like(jitter_stds) * jitter_stds)
        crops = crop_batch(pixels, windows[:, None], self.side, self.rise)
        outputs, log_errors, angle_logits, features = self(normalize_images(crops, augmentation), hints)

        targets = torch.cat([offsets_between(windows, true_windows), true_values], dim=1)
        errors = (outputs - targets).abs()
        # The predicted errors follow the real ones. Detaching keeps them from having any say in the outputs.
        true_log_errors = (errors.detach() + _MIN_ERROR).log()
        log_error_losses = functional.smooth_l1_loss(log_errors, true_log_errors, reduction="none")
        loss = (errors / _VALUE_UNIT + _LOG_ERROR_LOSS_WEIGHT * log_error_losses).sum(dim=1).mean()

        outputs = outputs.detach()
        return loss, CropPrediction(
            windows=apply_offsets(windows, outputs[:, :WINDOW_VALUES]),
            values=outputs[:, WINDOW_VALUES:],
            log_errors=log_errors.detach(),
            angle_logits=angle_logits,
            features=features,
        )

    def _average_over_crops(
        self, pixels: Tensor, windows: Tensor, offsets: Tensor, hints: Tensor | None
    ) -> CropPrediction:
        """Crop each of (n, k, 3) windows at each of (m, 3) offsets, and return the mean of its m predictions."""
        crop_windows = apply_offsets(windows[:, :, None], offsets)
        crops = crop_batch(pixels, crop_windows.flatten(1, 2), self.side, self.rise)
        if hints is not None:
            hints = hints[:, :, None].expand(-1, -1, len(offsets), -1).flatten(0, 2)
        outputs, log_errors, angle_logits, features = self(normalize_images(crops), hints)

        leading_shape = (-1, *crop_windows.shape[1:3])  # (n, k, m)
        outputs = outputs.unflatten(0, leading_shape)
        return CropPrediction(
            windows=apply_offsets(crop_windows, outputs[..., :WINDOW_VALUES]).mean(dim=2),
            values=outputs[..., WINDOW_VALUES:].mean(dim=2),
            log_errors=log_errors.unflatten(0, leading_shape).mean(dim=2),
            angle_logits=angle_logits.unflatten(0, leading_shape).mean(dim=2),
            features=features.unflatten(0, leading_shape).mean(dim=2),
        )
