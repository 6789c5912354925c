"""The rigid method's network, and its losses. Modules' attribute names are keys in stored weights."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from synthgen.dataset.sample import Sample
from synthgen.methods.rigid.backbone import Backbone, Task, select_task, split_norms
from synthgen.methods.rigid.card import RigidCard
from synthgen.methods.rigid.surface_loss import surface_cross_entropy
from synthgen.methods.rigid.surface_points import KEY_SIZE, POINT_COUNT, point_keys, spread_points
from synthgen.methods.rigid.training_windows import CloseUps, Overviews, draw_windows, training_image
from synthgen.training.augment import normalize_images
from synthgen.training.devices import to_device
from synthgen.training.layers import OutputLayer, Residual, conv
from synthgen.training.recipe import Augmentation

_IMAGENET_MEAN = (123.7, 116.3, 103.5)
_IMAGENET_STD = 57.6
_BACKGROUND_LOGIT = 3.0  # A fresh network starts by expecting mostly background.
_VOTE_TOLERANCE = 0.03  # Below this error, a vote's loss is quadratic.
_QUERY_GAIN = 0.4  # Slows the query layers, whose steps would otherwise shake the logits. Trained weights depend on it.
# The weight of each term of the loss. Surface points are by far the hardest to learn, so the shared layers serve them.
_WEIGHTS = {"class": 0.7, "vote": 0.3, "mask": 0.8, "surface": 1.0}
_CLOSE_UP_DETECTION_WEIGHT = 0.5


class RigidNetwork(nn.Module):
    """`points` holds each class' surface points, from its centre and in diameters, and `keys` their keys."""

    points: Tensor
    keys: Tensor
    mean: Tensor
    std: Tensor

    def __init__(self, card: RigidCard, fresh: bool) -> None:
        super().__init__()
        self.card = card
        class_count = len(card.objects)
        width = card.settings.width
        self.backbone = Backbone(card.settings, fresh)
        fine, middle, coarse = self.backbone.channels

        self.from_coarse = conv(coarse, 2 * width, kernel=1)
        self.from_middle = conv(middle, 2 * width, kernel=1)
        self.mix_middle = Residual(2 * width)
        self.mix_detector = conv(2 * width, 3 * width // 4)
        for layer in (self.from_coarse, self.from_middle, self.mix_middle, self.mix_detector):
            split_norms(layer)
        self.detector = OutputLayer(3 * width // 4, 1 + class_count + 3)
        with torch.no_grad():
            self.detector.bias[0] = _BACKGROUND_LOGIT

        self.to_fine = conv(2 * width, width, kernel=1)
        self.from_fine = conv(fine, width, kernel=1)
        self.mix_fine = Residual(width)
        self.mix_mask = conv(width, width // 2, kernel=1)
        self.hidden = nn.Linear(width, 3 * width)
        # These have a row for each class. The last column of an output layer is its bias.
        self.class_features = nn.Parameter(torch.zeros(class_count, width))
        self.class_hidden = nn.Parameter(torch.zeros(class_count, 3 * width))
        self.mask_layers = nn.Parameter(torch.zeros(class_count, 1, width // 2 + 1))
        self.query_layers = nn.Parameter(torch.zeros(class_count, KEY_SIZE, 3 * width + 1))
        self.shared_mask = OutputLayer(width // 2, 1)

        self.register_buffer("points", torch.zeros(class_count, POINT_COUNT, 3))
        self.register_buffer("keys", torch.zeros(class_count, POINT_COUNT, KEY_SIZE))
        self.register_buffer("mean", torch.tensor(_IMAGENET_MEAN), persistent=False)
        self.register_buffer("std", torch.tensor(_IMAGENET_STD), persistent=False)
        if fresh:
            self.spread_surface_points()

    def spread_surface_points(self) -> None:
        """Fill `points` and `keys` from the card's meshes."""
        for index, obj in enumerate(self.card.objects):
            points = spread_points(obj)
            self.points[index] = torch.from_numpy(points)
            self.keys[index] = torch.from_numpy(point_keys(points))

    def encode(self, pixels: Tensor, task: Task, augmentation: Augmentation | None = None) -> tuple[Tensor, Tensor]:
        """Return the features of (n, H, W, 3) uint8 windows at strides of 4 and 8."""
        select_task(self, task)
        images = normalize_images(pixels.float().permute(0, 3, 1, 2), augmentation, (self.mean, self.std))
        fine, middle, coarse = self.backbone(images)
        return fine, self.mix_middle(self.from_middle(middle) + _upsample(self.from_coarse(coarse)))

    def detect(self, middle: Tensor) -> tuple[Tensor, Tensor]:
        """Return the (n, rows, columns, 1 + classes) logits, from the background's on, and the cells' 3 votes."""
        outputs = self.detector(self.mix_detector(middle).permute(0, 2, 3, 1))
        return outputs[..., :-3], outputs[..., -3:]

    def decode(self, fine: Tensor, middle: Tensor, class_indices: Tensor) -> tuple[Tensor, Tensor]:
        """Return a close-up's (n, cells, width) features, and the (n, cells) logits of its copy's visible mask."""
        features = self.from_fine(fine) + _upsample(self.to_fine(middle))
        features = self.mix_fine(features + self.class_features[class_indices][..., None, None])
        mask_features = _by_cell(self.mix_mask(features))
        mask_logits = self.shared_mask(mask_features) + _apply_layers(self.mask_layers[class_indices], mask_features)
        return _by_cell(features), mask_logits[..., 0]

    def queries(self, features: Tensor, class_indices: Tensor) -> Tensor:
        """Return (n, cells, KEY_SIZE) queries for some cells' features."""
        hidden = functional.relu(self.hidden(features) + self.class_hidden[class_indices][:, None])
        return _QUERY_GAIN * _apply_layers(self.query_layers[class_indices], hidden)

    def losses(self, batch: Sample) -> dict[str, Tensor]:
        """Return the terms of the loss on random windows of the batch."""
        # The training loop seeds PyTorch for every step, so the windows' generator takes its seed from there.
        rng = np.random.default_rng(int(torch.randint(1 << 62, ())))
        samples = zip(batch.image.numpy(), batch.mask.numpy(), batch.label, batch.manifests, strict=True)
        overviews, close_ups = draw_windows(self.card, [training_image(self.card, *each) for each in samples], rng)
        device = self.points.device
        noise = Augmentation(noise=self.card.recipe.augmentation.noise)

        _, middle = self.encode(to_device(overviews.pixels, device), "detect", noise)
        losses = self._detection_losses(middle, overviews)
        fine, middle = self.encode(to_device(close_ups.pixels, device), "close_up", noise)
        for name, loss in self._detection_losses(middle, close_ups).items():
            losses[name] = losses[name] + _CLOSE_UP_DETECTION_WEIGHT * loss

        class_indices = to_device(close_ups.class_indices, device)
        features, mask_logits = self.decode(fine, middle, class_indices)
        masks = to_device(close_ups.masks, device).flatten(1)
        losses["mask"] = functional.binary_cross_entropy_with_logits(mask_logits, masks)
        losses["surface"] = self._surface_loss(features, class_indices, close_ups)
        return {name: _WEIGHTS[name] * loss for name, loss in losses.items()}

    def _detection_losses(self, middle: Tensor, windows: Overviews | CloseUps) -> dict[str, Tensor]:
        logits, votes = self.detect(middle)
        classes = to_device(windows.classes, logits.device).flatten()
        true_votes = to_device(windows.votes, logits.device).flatten(0, 1)
        errors = functional.smooth_l1_loss(votes.flatten(0, 2), true_votes, reduction="none", beta=_VOTE_TOLERANCE)
        return {
            "class": functional.cross_entropy(logits.flatten(0, 2), classes),
            "vote": _masked_mean(errors.sum(dim=1), classes > 0),
        }

    def _surface_loss(self, features: Tensor, class_indices: Tensor, close_ups: CloseUps) -> Tensor:
        """Return the cross-entropy of the chosen cells' distributions over their objects' surface points."""
        device = features.device
        cells = to_device(close_ups.cells, device)
        queries = self.queries(features.take_along_dim(cells[..., None], dim=1), class_indices)
        with torch.autocast(device.type, enabled=False):
            true_points = to_device(close_ups.points, device)
            losses = surface_cross_entropy(queries, self.keys[class_indices], self.points[class_indices], true_points)
        return _masked_mean(losses, to_device(close_ups.has_point, device))


def _upsample(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2.0)


def _by_cell(features: Tensor) -> Tensor:
    """Return (n, channels, rows, columns) features as (n, cells, channels)."""
    return features.permute(0, 2, 3, 1).flatten(1, 2)


def _apply_layers(layers: Tensor, features: Tensor) -> Tensor:
    """Return float32 (n, cells, outputs) for (n, cells, inputs) features and (n, outputs, inputs + 1) layers."""
    with torch.autocast(features.device.type, enabled=False):
        return features.float() @ layers[..., :-1].transpose(1, 2) + layers[:, None, :, -1]


def _masked_mean(values: Tensor, counts: Tensor) -> Tensor:
    return (values * counts).sum() / counts.sum().clamp(min=1)
