"""A trained model of the dense method: it turns windows into heat maps, and validates itself."""

from collections import defaultdict

import numpy as np
import torch
from torch import Tensor, nn

from synthgen.dataset.reader import Dataset
from synthgen.methods.dense.card import DenseCard
from synthgen.methods.dense.detector import NetworkName, find_peaks
from synthgen.methods.dense.heatmaps import heatmap_log_probabilities
from synthgen.methods.dense.network import DenseNetworks
from synthgen.methods.dense.training_windows import TrainingWindows, draw_training_windows
from synthgen.training.augment import normalize_images
from synthgen.training.model import TrainableModel, trial_images
from synthgen.training.moved_files import MovedFiles
from synthgen.training.recipe import Recipe

_MIN_LOG_PROBABILITY = -30  # Keeps probabilities from becoming denormal numbers, which are slow.
_VALIDATION_BATCH = 64  # Images, roughly.
_MAX_SUCCESS_ERROR = 0.03  # Of a window's side, which is about one cell of a heat map.


class DenseModel(TrainableModel):
    """The robot's and the block's networks, with their card."""

    card_type = DenseCard
    designs = ("dense",)
    card: DenseCard

    @classmethod
    def card_for(cls, data: Dataset, recipe: Recipe, moved: MovedFiles) -> DenseCard:
        """Return the card of new networks for a dataset."""
        return DenseCard.from_dataset(data, recipe, moved.robot, moved.tool)

    def build_network(self, fresh: bool) -> nn.Module:
        """Return the networks that the card describes."""
        return DenseNetworks(self.card, fresh)

    def infer(self, graph: str, *inputs: Tensor) -> dict[str, Tensor]:
        """Return the `robot` or `block` network's (n, K, rows, columns) probabilities, for (n, H, W, 3) windows."""
        (windows,) = inputs
        logits = getattr(self.network, graph)(normalize_images(windows.float().permute(0, 3, 1, 2)))
        log_probabilities, _ = heatmap_log_probabilities(logits)
        return {"heatmaps": log_probabilities.clamp(min=_MIN_LOG_PROBABILITY).exp()}

    def trial_inputs(self, graph: str) -> list[tuple[np.ndarray, ...]]:
        """Return windows of two sizes."""
        return [(trial_images(1, 96, 64),), (trial_images(1, 128, 160),)]

    def validate(self, data: Dataset, count: int) -> dict[str, float]:
        """Measure how near each keypoint's most probable peak is to the truth, in windows like training's.

        Returns `success/NAME` and `median/NAME` for each network. The median error is a share of a window's side.
        """
        rng = np.random.default_rng(0)
        count = min(count, len(data))
        errors: dict[str, list[float]] = defaultdict(list)
        for indices in np.array_split(np.arange(count), max(count // _VALIDATION_BATCH, 1)):
            # The robot's network gets half of a batch, so a lone sample is repeated.
            samples = [data[index] for index in np.resize(indices, max(len(indices), 2))]
            images = torch.from_numpy(np.stack([sample.image for sample in samples])).to(self.device)
            labels = [sample.label for sample in samples]
            for name, windows in draw_training_windows(self.card, images, labels, rng).items():
                errors[name] += self._keypoint_errors(name, windows).tolist()

        measured = {name: np.array(values) for name, values in errors.items() if values}
        successes = {f"success/{name}": float(np.mean(e < _MAX_SUCCESS_ERROR)) for name, e in measured.items()}
        medians = {f"median/{name}": float(np.median(e)) for name, e in measured.items()}
        return successes | medians

    def _keypoint_errors(self, name: NetworkName, windows: TrainingWindows) -> np.ndarray:
        """Return the distance from each heat map's best peak to its nearest target, as a share of the window's side.

        Heat maps with a target out of view are left out.
        """
        pixels = windows.pixels.permute(0, 2, 3, 1).cpu().numpy()
        best_pixels = np.array([peaks.pixels[:, :1] for peaks in find_peaks(self.run, name, pixels)])
        estimates = (best_pixels + 0.5) / windows.pixels.shape[-1]
        targets = windows.targets
        errors = np.linalg.norm(estimates - targets, axis=-1).min(axis=-1)
        in_window = (np.abs(targets - 0.5) < 0.5).all(axis=-1)
        in_view = windows.in_image & in_window
        return errors[in_view.all(axis=-1)]
