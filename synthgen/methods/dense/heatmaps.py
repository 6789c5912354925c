"""Networks that say, for each keypoint, how likely it is in each cell of an image of any size."""

import torch
from torch import Tensor, nn

from synthgen.fitting.peaks import TARGET_STD
from synthgen.training.layers import Decoder, conv, stage, timm_model

_ABSENT = 7.0  # the logit of being in no cell, at which a fresh network gives that about an even chance


class RobotNet(nn.Module):
    """A backbone from timm. If it is pretrained, its layers down to a quarter of the image's size stay as they are."""

    stride = 4

    def __init__(self, backbone: str, pretrained: bool, fresh: bool, keypoints: int) -> None:
        super().__init__()
        self.backbone = timm_model(backbone, pretrained and fresh, features_only=True, out_indices=(1, 2, 3))
        channels, names = self.backbone.feature_info.channels(), [*self.backbone]
        last = self.backbone.feature_info.module_name(0).replace(".", "_")
        self._frozen = [self.backbone[name] for name in names[: names.index(last) + 1] if pretrained]
        for layer in self._frozen:
            layer.requires_grad_(False)
        self.context = nn.Sequential(conv(channels[-1], 128, kernel=1), stage(128, 128, 2))
        self.head = Decoder([*channels, 128], [48, 64, 128], keypoints, 1)

    def forward(self, pixels: Tensor) -> Tensor:
        for layer in self._frozen:
            layer.eval()
        features = self.backbone(pixels)
        return self.head([*features, self.context(features[-1])])


class BlockNet(nn.Module):
    """Its keypoints are a box's centre, its upper corners and its lower ones. A box's corners cannot be told apart."""

    stride = 2

    def __init__(self, width: int) -> None:
        super().__init__()
        first = nn.Sequential(conv(3, width, 2, 4), stage(width, 2 * width, 1))
        self.stages = nn.ModuleList([first, stage(2 * width, 4 * width, 2), stage(4 * width, 6 * width, 1)])
        self.head = Decoder([2 * width, 4 * width, 6 * width], [2 * width, 4 * width], 3, 2)

    def forward(self, pixels: Tensor) -> Tensor:
        features = [pixels]
        for layers in self.stages:
            features.append(layers(features[-1]))
        return self.head(features[1:])


def log_chances(logits: Tensor) -> tuple[Tensor, Tensor]:
    """Of each of (n, k, rows, columns) cells, and (n, k) of none of them."""
    whole = torch.logaddexp(logits.flatten(2).logsumexp(dim=2), logits.new_tensor(_ABSENT))
    return logits - whole[..., None, None], _ABSENT - whole


def surprise(logits: Tensor, shares: Tensor, shown: Tensor) -> Tensor:
    """The (n, k) cross-entropy, for (n, k, m, 2) points as shares of the image. A keypoint is any of its m points."""
    cells, absent = log_chances(logits)
    shown = shown & ((shares > 0) & (shares < 1)).all(dim=-1)
    across, down = (
        (-0.5 * ((torch.arange(n, device=shares.device) + 0.5 - n * shares[..., axis, None]) / TARGET_STD) ** 2)
        .clamp(min=-20)  # denormal numbers are slow
        .softmax(dim=-1)
        for axis, n in enumerate(logits.shape[:1:-1])
    )
    return -torch.where(shown, ((down @ cells) * across).sum(dim=-1), absent[..., None]).mean(dim=-1)
