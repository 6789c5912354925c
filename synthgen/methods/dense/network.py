"""The dense method's two networks, and the windows of a dataset's images that they learn from."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from synthgen.dataset.sample import Sample
from synthgen.geometry.camera import in_frame, project
from synthgen.geometry.transforms import apply, invert
from synthgen.methods.dense import box
from synthgen.methods.dense.card import DenseCard
from synthgen.methods.dense.heatmaps import BlockNet, RobotNet, surprise
from synthgen.methods.dense.windows import BLOCK_SIDE, block_span, robot_window
from synthgen.training.augment import normalized
from synthgen.training.crops import crop_batch

# For each of the block's keypoints, the four of `box.CORNERS` that it is any of.
_KINDS = [np.resize(np.flatnonzero(np.equal(box.KINDS, kind)), 4) for kind in range(3)]
_ELSEWHERE = 0.375  # windows without the block, for each with it
_ROBOT_SCALES = -0.2, 0.6  # logarithms, from the tightest window
_BLOCK_SCALES = -0.3, 0.3


class Windows(NamedTuple):
    pixels: Tensor  # (n, 3, side, side), from 0 to 255
    shares: Tensor  # (n, keypoints, points, 2)
    shown: Tensor  # (n, keypoints, points)


class Dense(nn.Module):
    def __init__(self, card: DenseCard, fresh: bool) -> None:
        super().__init__()
        self.card, spec = card, card.settings
        self.robot = RobotNet(spec.backbone, spec.pretrained, fresh, len(card.rig.keypoints))
        self.block = BlockNet(spec.width) if card.block else None

    def losses(self, batch: Sample) -> dict[str, Tensor]:
        rng = np.random.default_rng(int(torch.randint(1 << 62, ())))
        losses = {}
        for name, windows in self.windows(batch.image, batch.label, rng).items():
            logits = getattr(self, name)(normalized(windows.pixels, self.card.recipe.augmentation))
            with torch.autocast(logits.device.type, enabled=False):
                losses[name] = surprise(logits, windows.shares, windows.shown).mean()
        return losses

    def windows(self, images: Tensor, labels: list[dict], rng: np.random.Generator) -> dict[str, Windows]:
        """Of (n, H, W, 3) uint8 images, for each network. Given a block, the costlier robot gets half of them."""
        pixels, rig, n = images.float().permute(0, 3, 1, 2), self.card.rig, len(labels)
        size = np.array([self.card.width, self.card.height])
        cameras = [label["camera"] for label in labels]
        K, camera_from_base = (np.array([camera[key] for camera in cameras]) for key in ("K", "camera_from_base"))
        distortion = np.array([camera.get("distortion", [0] * 5) for camera in cameras])
        camera_from_support = camera_from_base @ invert(np.array(rig.support_from_base))

        def taken(middle: np.ndarray, span: np.ndarray, side: int, seen: tuple) -> Windows:
            """One window of each of the first images."""
            rows = slice(len(span))
            places = np.column_stack([(middle + 0.5 - size / 2) / size.min(), np.log(span / size.min())])
            close = crop_batch(pixels[rows], pixels.new_tensor(places)[:, None], side, 0.0)
            shares = (seen[0][rows] - middle[:, None, None]) / span[:, None, None, None] + 0.5
            shown = torch.from_numpy(in_frame(*seen, *size)[rows]).to(pixels.device)
            return Windows(close, pixels.new_tensor(shares.clip(-1, 2)), shown)

        joints = np.array([[label["objects"]["robot"]["joints"][j.name] for j in rig.joints] for label in labels])
        at, depth = project(rig.points(rig.poses(joints)), camera_from_support, K, distortion)
        some = n // 2 if self.block else n
        middle, tightest = robot_window(at[:some], size)
        span = np.minimum(tightest * np.exp(rng.uniform(*_ROBOT_SCALES, some)), 1.1 * size.max())
        middle += rng.uniform(-1, 1, middle.shape) * (np.abs(span - tightest) / 2 + 0.08 * span)[:, None]
        side = self.card.settings.side
        found = {"robot": taken(middle, span, side, (at[:, :, None], depth[:, :, None]))}
        if not self.card.block:
            return found

        blocks = [label["objects"][self.card.block.name] for label in labels]
        half = np.array([block["size"] for block in blocks]) / 2
        points = apply(np.array([block["base_from_object"] for block in blocks]), box.CORNERS * half[:, None])
        at, depth = project(points, camera_from_base, K, distortion)
        span = block_span(self.card.block.sides[1], K, depth[:, -1]) * np.exp(rng.uniform(*_BLOCK_SCALES, n))
        middle = at[:, -1] + rng.uniform(-0.3, 0.3, (n, 2)) * span[:, None]
        seen, others = (at[:, _KINDS], depth[:, _KINDS]), round(_ELSEWHERE * n)
        near = taken(middle, span, BLOCK_SIDE, seen)
        far = taken(rng.uniform(0.1, 0.9, (others, 2)) * size, span[:others], BLOCK_SIDE, seen)
        return found | {"block": Windows(*map(torch.cat, zip(near, far, strict=True)))}
