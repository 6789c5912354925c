"""The network that gives each pixel a part and a place on it, and the windows that it learns from."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from synthgen.dataset.sample import Sample, measured_pass
from synthgen.geometry.transforms import apply, invert
from synthgen.methods.jointed.card import PartsCard
from synthgen.methods.jointed.rgbd import SPAN, Patch, Rgbd, around, at
from synthgen.training.augment import normalized
from synthgen.training.layers import Decoder, conv, stage

_ELSEWHERE = 0.12  # the share of windows that are not aimed at the object
_ASIDE = 0.12  # the deviation of the others' aim, as a share of their side
_NEARER = 0.2  # the most that the logarithm of the expected distance is off by
_TURN = 0.3
_USUAL_DOUBT = -2.0


class PartsOutput(NamedTuple):
    """For P parts. Coordinates are from the middle of a part's bounds, in halves of their longest side."""

    logits: Tensor  # (n, 1 + P, rows, columns), the first being for anything else
    coords: Tensor  # (n, P, 3, rows, columns)
    doubt: Tensor  # (n, rows, columns) the logarithm of the coordinates' likely error

    def coords_of(self, labels: Tensor) -> Tensor:
        """(n, rows, columns, 3), on the part that each cell's label names."""
        index = (labels - 1).clamp(min=0)[:, None, None].expand(-1, 1, 3, -1, -1)
        return self.coords.gather(1, index)[:, 0].permute(0, 2, 3, 1)


class Parts(nn.Module):
    def __init__(self, card: PartsCard) -> None:
        super().__init__()
        self.card, width = card, card.settings.width
        bounds = np.array([mesh.bounds for mesh in card.figure.meshes.values()])
        self.middles, self.units = bounds.mean(axis=1), np.ptp(bounds, axis=1).max(axis=1) / 2
        a, b, c, d = channels = [width * factor for factor in (2, 4, 6, 8)]
        first = nn.Sequential(conv(8, width, 2, 4), stage(width, a, 1))
        self.stages = nn.ModuleList([first, stage(a, b, 2), stage(b, c, 2), stage(c, d, 2)])
        self.head = Decoder(channels, [a, b, c], 4 * len(bounds) + 2, 2)

    def forward(self, windows: Sequence[tuple[Rgbd, Patch]]) -> PartsOutput:
        device, count = self.head.output.weight.device, len(self.units)
        cuts = zip(*(image.cut(patch) for image, patch in windows), strict=True)
        color, depth = (torch.from_numpy(np.stack(each)).to(device) for each in cuts)
        color = normalized(color.permute(0, 3, 1, 2).float(), self.card.recipe.augmentation if self.training else None)
        shape = self._shape(depth, depth.new_tensor([patch.distance for _, patch in windows]))
        features = [torch.cat([color.permute(0, 2, 3, 1), shape.to(color.dtype)], dim=3).permute(0, 3, 1, 2)]
        for layers in self.stages:
            features.append(layers(features[-1]))
        logits, coords, doubt = self.head(features[1:]).split([1 + count, 3 * count, 1], dim=1)
        return PartsOutput(logits, 0.25 * coords.unflatten(1, (count, 3)), 0.5 * doubt[:, 0] + _USUAL_DOUBT)

    def _shape(self, depth: Tensor, distance: Tensor) -> Tensor:
        """(n, H, W, 5): how far behind the expected distance, the holes, the normal, and the steps in depth."""
        known = (depth > 0).float()
        behind = (depth - distance[:, None, None]) / (SPAN * self.card.figure.length)
        slopes = [
            functional.pad(behind.diff(dim=axis) * self.card.settings.side, pad) * known * known.roll(-1, axis)
            for axis, pad in ((2, (0, 1)), (1, (0, 0, 0, 1)))
        ]
        flat = (1 + slopes[0] ** 2 + slopes[1] ** 2).rsqrt()
        steps = (1 - 5 * flat).clamp(min=0)
        return torch.stack([3 * behind.clamp(-1, 1) * known, 1 - known, *(2 * s * flat for s in slopes), 2 * steps], 3)

    def losses(self, batch: Sample) -> dict[str, Tensor]:
        rng = np.random.default_rng(int(torch.randint(1 << 62, ())))
        arrays = {name: value.cpu().numpy() for name, value in batch.items() if isinstance(value, Tensor)}
        samples = [Sample({k: v[i] for k, v in arrays.items()}, label=label) for i, label in enumerate(batch.label)]
        answer, labels, miss = self.tried(samples, rng)
        # A part counts by the root of its area, so that a small one is not drowned by the background.
        groups = labels + torch.arange(len(labels), device=labels.device)[:, None, None] * answer.logits.shape[1]
        weight = (torch.bincount(groups.flatten()) + 30.0).rsqrt()[groups]
        surprise, on = functional.cross_entropy(answer.logits, labels, reduction="none"), labels > 0
        share = weight[on] / weight[on].sum().clamp(min=1e-6)
        return {
            "labels": (weight * surprise).sum() / weight.sum(),
            "coords": 3 * (share * miss).sum(),
            "doubt": 0.05 * (share * (answer.doubt[on] - (miss.detach() + 0.01).log()).abs()).sum(),
        }

    def tried(self, samples: list[Sample], rng: np.random.Generator) -> tuple[PartsOutput, Tensor, Tensor]:
        """The answer for random windows, each cell's true label, and the coordinates' error in the object's cells."""
        windows, labels, coords = zip(*(each for sample in samples for each in self._windows(sample, rng)), strict=True)
        answer = self(windows)
        true = torch.from_numpy(np.stack(labels)).to(answer.logits.device)
        apart = answer.coords_of(true)[true > 0] - answer.logits.new_tensor(np.concatenate(coords))
        return answer, true, (apart.square().sum(dim=1) + 1e-4).sqrt()

    def _windows(
        self, sample: Sample, rng: np.random.Generator
    ) -> list[tuple[tuple[Rgbd, Patch], np.ndarray, np.ndarray]]:
        """The parts come first among a mask's ids. Their coordinates follow from their poses and the true depth."""
        spec, camera, links = self.card.settings, sample.label["camera"], sample.label["objects"]["robot"]
        lens = np.array(camera["K"]), np.array(camera.get("distortion", [0] * 5))
        image, mask = Rgbd(sample.image, sample[measured_pass(sample)], *lens), sample.mask
        poses = [link["base_from_link"] for link in links["links"].values()]
        part_from_camera = invert(np.array(camera["camera_from_base"]) @ poses)
        few = max(len(mask) // 120, 1)
        rows, columns = (few * i for i in np.nonzero((mask[::few, ::few] > 0) & (mask[::few, ::few] <= len(poses))))
        found, size = [], image.pyramid.size
        middle, distance = size / 2, 2 * self.card.figure.length
        if len(rows):
            middle, distance = around(np.column_stack([columns, rows]), sample.depth[rows, columns])
        for _ in range(spec.windows):
            expected, aim = distance * np.exp(rng.uniform(-_NEARER, _NEARER)), middle
            if rng.random() < _ELSEWHERE:
                aim = rng.random(2) * size
                expected = float(at(sample.depth, aim.astype(int))) or expected
            patch = image.patch(aim, expected, self.card.figure.length, spec.side, rng.uniform(-_TURN, _TURN))
            patch = patch._replace(middle=aim + rng.normal(0, _ASIDE * spec.side * patch.step, 2))
            cells = patch.cells()
            labels = at(mask, cells).astype(np.int64)
            labels[labels > len(poses)] = 0
            part, pixels = labels[labels > 0] - 1, cells[labels > 0]
            points = apply(part_from_camera, image.rays(pixels) * at(sample.depth, pixels)[:, None])
            coords = (points[part, np.arange(len(part))] - self.middles[part]) / self.units[part, None]
            found.append(((image, patch), labels, coords))
        return found
