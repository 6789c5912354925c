"""The paper's network: a backbone, and a linear layer from its features to each head's bins."""

import torch
from torch import Tensor, nn

from synthgen.dataset.sample import Sample
from synthgen.methods.three_step.card import Card
from synthgen.training.augment import normalized
from synthgen.training.layers import OutputLayer, soft_targets, timm_model

_IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Classifier(nn.Module):
    def __init__(self, card: Card, fresh: bool) -> None:
        """Only a `fresh` one downloads pretrained weights."""
        super().__init__()
        self.card, spec = card, card.classifier
        self.backbone = timm_model(spec.backbone, spec.pretrained and fresh, num_classes=0)
        counts = card.bins.counts
        sizes = {"separate": counts, "x": {"x": counts["x"]}, "grid": {"xy": counts["x"] * counts["y"]}}[spec.heads]
        self.heads = nn.ModuleDict({name: OutputLayer(self.backbone.head_hidden_size, n) for name, n in sizes.items()})
        self.seen = round(card.height * spec.crop), round(card.width * spec.crop)
        self.register_buffer("mean_and_std", 255 * torch.tensor(_IMAGENET), persistent=False)

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        """Log-probabilities of the bins, for (n, H, W, 3) uint8 images."""
        found = {name: logits.log_softmax(dim=1) for name, logits in self._logits(images).items()}
        if "xy" in found:
            found["xy"] = found["xy"].unflatten(1, (self.card.bins.counts["x"], -1))
        return found

    def losses(self, batch: Sample) -> dict[str, Tensor]:
        logits, softness = self._logits(batch.image), self.card.recipe.bins.softness
        wanted = {
            name: soft_targets((batch.target[name] - low) / step, count, softness, name == "theta").to(
                batch.image.device
            )
            for name, (low, step, count) in self.card.axes.items()
        }
        if "xy" in logits:
            wanted["xy"] = (wanted["x"][:, :, None] * wanted["y"][:, None]).flatten(1)
        return {name: nn.functional.cross_entropy(values, wanted[name]) for name, values in logits.items()}

    def _logits(self, images: Tensor) -> dict[str, Tensor]:
        (height, width), spare = self.seen, (self.card.height - self.seen[0], self.card.width - self.seen[1])
        if self.card.task == "tool_in_image":  # a crop would move the target
            pixels = nn.functional.interpolate(images.float().permute(0, 3, 1, 2), self.seen, mode="bilinear")
        elif self.training:
            corners = (torch.rand(len(images), 2) * (torch.tensor(spare) + 1)).long().tolist()
            crops = [image[v : v + height, u : u + width] for image, (v, u) in zip(images, corners, strict=True)]
            pixels = torch.stack(crops).float().permute(0, 3, 1, 2)
        else:
            pixels = images[:, spare[0] // 2 :, spare[1] // 2 :][:, :height, :width].float().permute(0, 3, 1, 2)
        augmentation = self.card.recipe.augmentation if self.training else None
        features = self.backbone(normalized(pixels, augmentation, self.mean_and_std.unbind()))
        return {name: head(features) for name, head in self.heads.items()}
