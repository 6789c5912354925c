"""The paper's network: a backbone, and a linear layer from its features to each head's bins."""

import torch
from torch import Tensor, nn

from synthgen.dataset.sample import Sample
from synthgen.methods.three_step.card import ThreeStepCard
from synthgen.training.augment import normalize_images
from synthgen.training.devices import to_device
from synthgen.training.layers import OutputLayer, create_timm_model, soft_targets

# Of ImageNet's red, green and blue, from 0 to 1. Pretrained backbones expect images that are normalized with these.
_IMAGENET_MEAN = (0.485, 0.456, 0.406)
_IMAGENET_STD = (0.229, 0.224, 0.225)


class BinClassifier(nn.Module):
    """Its heads are `x`, `y` and `theta`; or `x` alone; or `xy`, as the recipe says."""

    def __init__(self, card: ThreeStepCard, fresh: bool) -> None:
        """Only a `fresh` one downloads pretrained weights."""
        super().__init__()
        self.card = card
        settings = card.classifier
        self.backbone = create_timm_model(settings.backbone, settings.pretrained and fresh, num_classes=0)
        features = self.backbone.head_hidden_size
        self.heads = nn.ModuleDict({name: OutputLayer(features, size) for name, size in _head_sizes(card).items()})
        self.input_shape = (round(card.height * settings.crop), round(card.width * settings.crop))
        self.register_buffer("mean_and_std", 255 * torch.tensor([_IMAGENET_MEAN, _IMAGENET_STD]), persistent=False)

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        """Return each head's log-probabilities, for (n, H, W, 3) uint8 images. `xy` is (n, x bins, y bins)."""
        heads = {name: logits.log_softmax(dim=1) for name, logits in self._logits(images).items()}
        if "xy" in heads:
            heads["xy"] = heads["xy"].unflatten(1, (self.card.bins.counts["x"], -1))
        return heads

    def losses(self, batch: Sample) -> dict[str, Tensor]:
        """Return each head's cross-entropy, as a scalar."""
        heads = self._logits(batch.image)
        softness = self.card.recipe.bins.softness
        targets = {}
        for name, (low, step, count) in self.card.axes.items():
            true_bins = to_device((batch.target[name] - low) / step, batch.image.device)
            targets[name] = soft_targets(true_bins, count, softness, circular=name == "theta")
        if "xy" in heads:
            targets["xy"] = (targets["x"][:, :, None] * targets["y"][:, None]).flatten(1)
        return {name: nn.functional.cross_entropy(logits, targets[name]) for name, logits in heads.items()}

    def _logits(self, images: Tensor) -> dict[str, Tensor]:
        if self.card.task == "tool_in_image":  # A crop would move the target, so the image is shrunk.
            pixels = nn.functional.interpolate(images.float().permute(0, 3, 1, 2), self.input_shape, mode="bilinear")
        else:
            pixels = self._crop(images).float().permute(0, 3, 1, 2)
        augmentation = self.card.recipe.augmentation if self.training else None
        features = self.backbone(normalize_images(pixels, augmentation, self.mean_and_std.unbind()))
        return {name: head(features) for name, head in self.heads.items()}

    def _crop(self, images: Tensor) -> Tensor:
        """Crop (n, H, W, 3) images to the backbone's input: at random in training, and otherwise in the middle."""
        height, width = self.input_shape
        max_top = self.card.height - height
        max_left = self.card.width - width
        if not self.training:
            top = max_top // 2
            left = max_left // 2
            return images[:, top : top + height, left : left + width]
        corners = (torch.rand(len(images), 2) * torch.tensor([max_top + 1, max_left + 1])).long().tolist()
        crops = []
        for image, (top, left) in zip(images, corners, strict=True):
            crops.append(image[top : top + height, left : left + width])
        return torch.stack(crops)


def _head_sizes(card: ThreeStepCard) -> dict[str, int]:
    """Return the number of bins of each head, by its name."""
    counts = card.bins.counts
    if card.classifier.heads == "x":
        return {"x": counts["x"]}
    if card.classifier.heads == "grid":
        return {"xy": counts["x"] * counts["y"]}
    return counts
