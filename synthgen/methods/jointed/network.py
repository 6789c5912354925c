"""The network that segments an RGB-D window into parts and regresses object coordinates, with its losses.

A cell is a small square of a window's pixels, for which the network makes one prediction.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from synthgen.dataset.sample import Sample
from synthgen.methods.jointed.card import PartsCard
from synthgen.methods.jointed.prediction import crop_inputs
from synthgen.methods.jointed.rgbd import WINDOW_SPAN
from synthgen.methods.jointed.training_windows import LabelledWindow, sample_windows
from synthgen.training.augment import normalize_images
from synthgen.training.devices import to_device
from synthgen.training.layers import Decoder, conv, stage

# Trained weights depend on the constants of the input and the output.
_INPUT_CHANNELS = 8  # Three of colour, and five that are made of the depth.
_DEPTH_GAIN = 3  # This and the next bring the depth's channels to about the range of the normalized colours.
_SLOPE_GAIN = 2
_STEP_SLOPE = 5  # A slope above about this, which is 78 degrees, is marked as a step in depth.
_COORDS_GAIN = 0.25  # This and the next scale the last layer's outputs, and so how fast each changes in training.
_LOG_STD_GAIN = 0.5
_INITIAL_LOG_STD = -2.0  # What a new network predicts: a usual error, of 0.14 in normalized coordinates.

_COORDS_LOSS_WEIGHT = 3  # Against the labels' cross-entropy.
_STD_LOSS_WEIGHT = 0.05  # Small, so that predicting the error takes little from lowering it.
_AREA_OFFSET = 30.0  # Cells that are added to each part's area, so that a sliver does not get a huge weight.
_SQUARED_ERROR_OFFSET = 1e-4  # Rounds off the distance at zero, where it has no gradient.
_ERROR_OFFSET = 0.01  # In normalized coordinates. It keeps the logarithm of a tiny error from dominating.


class PartsOutput(NamedTuple):
    """The prediction for n windows and P parts.

    Coordinates are normalized: they count from the centre of a part's bounds, in halves of their longest side.
    """

    logits: Tensor  # (n, 1 + P, rows, columns): the background, and then each part
    coords: Tensor  # (n, P, 3, rows, columns): where on each part the cell would be
    log_std: Tensor  # (n, rows, columns): the logarithm of the coordinates' expected error

    def coords_for(self, labels: Tensor) -> Tensor:
        """Return (n, rows, columns, 3): the coordinates on the part that each of (n, rows, columns) labels names."""
        part = (labels - 1).clamp(min=0)
        index = part[:, None, None].expand(-1, 1, 3, -1, -1)
        return self.coords.gather(1, index)[:, 0].permute(0, 2, 3, 1)


class PartsComparison(NamedTuple):
    """A prediction beside the truth. The m cells are those that truly show the object, in the order of `labels`."""

    output: PartsOutput
    labels: Tensor  # (n, rows, columns): 0 for the background, or 1 + the true part's index; on the CPU
    object_cells: Tensor  # (m,) indices into the flattened labels. Selecting by a mask would wait for a GPU.
    errors: Tensor  # (m,) the distance from the true coordinates to those predicted for the true part, normalized


class PartsNetwork(nn.Module):
    """An encoder of four stages and a decoder with skip connections, which predicts for every 2 x 2 pixels."""

    def __init__(self, card: PartsCard) -> None:
        super().__init__()
        self.card = card
        width = card.settings.width
        channels = [2 * width, 4 * width, 6 * width, 8 * width]
        stem = conv(_INPUT_CHANNELS, width, stride=2, kernel=4)
        stages = [nn.Sequential(stem, stage(width, channels[0], depth=1))]
        stages += [stage(inputs, outputs, depth=2) for inputs, outputs in pairwise(channels)]
        self.stages = nn.ModuleList(stages)
        part_count = len(card.part_scales)
        self._output_channels = [1 + part_count, 3 * part_count, 1]  # logits, coordinates and log std
        self.head = Decoder(channels, channels[:-1], sum(self._output_channels), 2)

    def forward(self, color: Tensor, depth: Tensor, distances: Tensor) -> PartsOutput:
        """Return the prediction for the cells of some windows, which are given as `crop_inputs` returns them."""
        x = self._input(color, depth, distances)
        features = []
        for layers in self.stages:
            x = layers(x)
            features.append(x)
        logits, coords, log_std = self.head(features).split(self._output_channels, dim=1)
        return PartsOutput(
            logits=logits,
            coords=_COORDS_GAIN * coords.view(coords.shape[0], -1, 3, *coords.shape[2:]),
            log_std=_LOG_STD_GAIN * log_std[:, 0] + _INITIAL_LOG_STD,
        )

    def _input(self, color: Tensor, depth: Tensor, distances: Tensor) -> Tensor:
        """Return (n, 8, H, W), with the channels last in memory."""
        augmentation = self.card.recipe.augmentation if self.training else None
        color = normalize_images(color.permute(0, 3, 1, 2).float(), augmentation)
        depth_features = self._depth_features(depth, distances).to(color.dtype)
        return torch.cat([color.permute(0, 2, 3, 1), depth_features], dim=3).permute(0, 3, 1, 2)

    def _depth_features(self, depth: Tensor, distances: Tensor) -> Tensor:
        """Return (n, H, W, 5): the depth behind the expected distance, the holes, the normal's x and y, and steps."""
        has_depth = (depth > 0).float()
        relative_depth = (depth - distances[:, None, None]) / (WINDOW_SPAN * self.card.figure.length)  # in sides
        side = self.card.settings.side
        change_x = functional.pad(relative_depth[:, :, 1:] - relative_depth[:, :, :-1], (0, 1))
        change_y = functional.pad(relative_depth[:, 1:] - relative_depth[:, :-1], (0, 0, 0, 1))
        # A slope is zero unless the pixel and the next one both have a depth.
        slope_x = change_x * side * has_depth * has_depth.roll(-1, 2)
        slope_y = change_y * side * has_depth * has_depth.roll(-1, 1)
        normal_z = (1 + slope_x**2 + slope_y**2).rsqrt()
        steps = (1 - _STEP_SLOPE * normal_z).clamp(min=0)
        channels = [
            _DEPTH_GAIN * relative_depth.clamp(-1, 1) * has_depth,
            1 - has_depth,
            _SLOPE_GAIN * slope_x * normal_z,
            _SLOPE_GAIN * slope_y * normal_z,
            _SLOPE_GAIN * steps,
        ]
        return torch.stack(channels, dim=3)

    def losses(self, batch: Sample) -> dict[str, Tensor]:
        """Return the losses on random windows of a batch: of the `labels`, the `coords`, and the expected error.

        The last is called `doubt`, which is its key in the curves of every run.
        """
        rng = np.random.default_rng(int(torch.randint(1 << 62, ())))
        output, labels, object_cells, errors = self.compare(_split_batch(batch), rng)
        device = errors.device
        weights = to_device(_cell_weights(labels, class_count=output.logits.shape[1]), device)
        cross_entropy = functional.cross_entropy(output.logits, to_device(labels, device), reduction="none")
        object_weights = weights.flatten()[object_cells]
        object_weights = object_weights / object_weights.sum().clamp(min=1e-6)
        label_loss = (weights * cross_entropy).sum() / weights.sum()
        coords_loss = (object_weights * errors).sum()
        log_errors = (errors.detach() + _ERROR_OFFSET).log()
        std_loss = (object_weights * (output.log_std.flatten()[object_cells] - log_errors).abs()).sum()
        return {
            "labels": label_loss,
            "coords": _COORDS_LOSS_WEIGHT * coords_loss,
            "doubt": _STD_LOSS_WEIGHT * std_loss,
        }

    def compare(self, samples: list[Sample], rng: np.random.Generator) -> PartsComparison:
        """Predict for random windows of rendered samples, and return that with the true labels and the errors."""
        windows = [window for sample in samples for window in sample_windows(sample, self.card, rng)]
        device = self.head.output.weight.device
        inputs = crop_inputs([(labelled.image, labelled.window) for labelled in windows])
        output = self(*(to_device(values, device) for values in inputs))
        labels = torch.from_numpy(np.stack([window.labels for window in windows]))
        object_cells = to_device(np.flatnonzero(labels), device)
        true_coords = to_device(np.concatenate([self._normalized_coords(window) for window in windows]), device)
        offsets = output.coords_for(to_device(labels, device)).flatten(0, 2)[object_cells] - true_coords
        errors = (offsets.square().sum(dim=1) + _SQUARED_ERROR_OFFSET).sqrt()
        return PartsComparison(output, labels, object_cells, errors)

    def _normalized_coords(self, window: LabelledWindow) -> np.ndarray:
        part = window.labels[window.labels > 0] - 1
        return (window.coords - self.card.part_centres[part]) / self.card.part_scales[part, None]


def _split_batch(batch: Sample) -> list[Sample]:
    """Return a batch's samples, with NumPy arrays."""
    arrays = {name: value.numpy() for name, value in batch.items() if isinstance(value, Tensor)}
    samples = []
    for row, label in enumerate(batch.label):
        samples.append(Sample({name: array[row] for name, array in arrays.items()}, label=label))
    return samples


def _cell_weights(labels: Tensor, class_count: int) -> Tensor:
    """Return a weight for each of (n, rows, columns) labels.

    In each window a part counts by the square root of its area, so that the background does not drown a small one.
    """
    window_indices = torch.arange(len(labels), device=labels.device)[:, None, None]
    regions = labels + window_indices * class_count
    areas = torch.bincount(regions.flatten())
    return (areas + _AREA_OFFSET).rsqrt()[regions]
