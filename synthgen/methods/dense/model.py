"""The dense method's networks, which are asked about windows and answer with peaks."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from synthgen.dataset.reader import Dataset
from synthgen.fitting.peaks import Peaks
from synthgen.methods.dense.card import DenseCard
from synthgen.methods.dense.heatmaps import log_chances
from synthgen.methods.dense.network import Dense
from synthgen.training.augment import normalized
from synthgen.training.model import TrainableModel
from synthgen.training.recipe import Recipe

_PEAKS = {"robot": (2, 2), "block": (6, 1)}  # how many for each keypoint, and how many cells each one reaches
_NEAR = 0.03  # of a window's side: a success in validation
_BATCH = 16


class DenseModel(TrainableModel):
    card_type = DenseCard
    designs = ("dense",)
    card: DenseCard

    @classmethod
    def card_for(cls, data: Dataset, recipe: Recipe, robot: Path | None, tool: Path | None) -> DenseCard:
        return DenseCard.of(data, recipe, robot, tool)

    def build_network(self, fresh: bool) -> nn.Module:
        return Dense(self.card, fresh)

    def __call__(self, part: str, windows: Sequence[np.ndarray]) -> list[Peaks]:
        """What the `robot` or the `block` network sees in (H, W, 3) uint8 windows of one size."""
        return self._peaks(part, torch.from_numpy(np.stack(windows)).to(self.device).permute(0, 3, 1, 2))

    @torch.no_grad()
    def _peaks(self, part: str, windows: Tensor) -> list[Peaks]:
        network, found = getattr(self.network, part), []
        for batch in windows.split(_BATCH):
            for maps in log_chances(network(normalized(batch.float())))[0].clamp(min=-30).exp().cpu().numpy():
                found.append(Peaks.from_heatmaps(maps, network.stride, *_PEAKS[part]))
        return found

    def validate(self, data: Dataset, count: int) -> dict[str, float]:
        """How often a keypoint's likeliest place is right, in windows like training's."""
        rng, misses = np.random.default_rng(0), defaultdict[str, list[float]](list)
        for rows in np.array_split(np.arange(min(count, len(data))), max(min(count, len(data)) // 64, 1)):
            samples = [data[i] for i in np.resize(rows, max(len(rows), 2))]
            images = torch.from_numpy(np.stack([sample.image for sample in samples])).to(self.device)
            for part, windows in self.network.windows(images, [sample.label for sample in samples], rng).items():
                best = np.array([peaks.pixels[:, :1] for peaks in self._peaks(part, windows.pixels)])
                shares = windows.shares.cpu().numpy()
                apart = np.linalg.norm((best + 0.5) / windows.pixels.shape[-1] - shares, axis=-1).min(axis=-1)
                shown = (windows.shown.cpu().numpy() & (np.abs(shares - 0.5) < 0.5).all(axis=-1)).all(axis=-1)
                misses[part] += apart[shown].tolist()
        point = {f"success/{part}": float(np.mean(np.array(apart) < _NEAR)) for part, apart in misses.items() if apart}
        return point | {f"median/{part}": float(np.median(apart)) for part, apart in misses.items() if apart}
