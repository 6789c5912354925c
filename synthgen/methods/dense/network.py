"""The dense method's two networks as one module, with their losses."""

import numpy as np
import torch
from torch import Tensor, nn

from synthgen.dataset.sample import Sample
from synthgen.methods.dense.card import DenseCard
from synthgen.methods.dense.heatmaps import BlockNet, heatmap_cross_entropy
from synthgen.methods.dense.training_windows import draw_training_windows
from synthgen.training.augment import normalize_images
from synthgen.training.devices import to_device
from synthgen.training.pyramid import ResNetPyramid

# At strides of 4, 8 and 16. The finest are the costliest, and so the fewest.
_ROBOT_DECODER_CHANNELS = [48, 64, 128]


class DenseNetworks(nn.Module):
    """The `robot`'s network, and the `block`'s unless it is trained for calibration alone."""

    def __init__(self, card: DenseCard, fresh: bool) -> None:
        super().__init__()
        self.card = card
        settings = card.settings
        self.robot = ResNetPyramid(
            settings.backbone, settings.pretrained, fresh, _ROBOT_DECODER_CHANNELS, len(card.rig.keypoints)
        )
        self.block = BlockNet(settings.width) if card.block else None

    def losses(self, batch: Sample) -> dict[str, Tensor]:
        """Return each network's mean cross-entropy on random windows of the batch, under the network's name."""
        # The training loop seeds PyTorch for every step, so the windows' generator takes its seed from there.
        rng = np.random.default_rng(int(torch.randint(1 << 62, ())))
        losses: dict[str, Tensor] = {}
        for name, windows in draw_training_windows(self.card, batch.image, batch.label, rng).items():
            network = getattr(self, name)
            logits = network(normalize_images(windows.pixels, self.card.recipe.augmentation))
            targets = to_device(windows.targets, logits.device)
            in_image = to_device(windows.in_image, logits.device)
            with torch.autocast(logits.device.type, enabled=False):
                losses[name] = heatmap_cross_entropy(logits, targets, in_image).mean()
        return losses
