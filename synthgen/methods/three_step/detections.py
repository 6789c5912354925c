"""What the factored network found in a batch of images, before it is summed into bins."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from synthgen.methods.three_step.detector import WindowCandidates
from synthgen.methods.three_step.regressor import ANGLE_BINS, CropPrediction
from synthgen.methods.three_step.relation import TYPICAL_VIEWPOINT, ViewFramePosition


class Found(NamedTuple):
    """The k candidates for one thing in each of n images: the detector's peaks, and what their crops show."""

    peaks: WindowCandidates
    crops: CropPrediction

    def features(self) -> Tensor:
        """Return (n, k, features) for a `Verifier`.

        The peaks' probabilities are left out, since the best place in an empty image has as much as a real thing.
        """
        log_probabilities = self.crops.angle_logits.log_softmax(dim=-1)
        angle_entropy = -(log_probabilities.exp() * log_probabilities).sum(dim=-1, keepdim=True)
        # The logits are a mean of several crops' log-probabilities, so this is zero only if those agree.
        angle_agreement = self.crops.angle_logits.logsumexp(dim=-1, keepdim=True)
        features = [self.peaks.features, self.crops.features, self.crops.log_errors, angle_entropy, angle_agreement]
        return torch.cat(features, dim=-1)


class Detections(NamedTuple):
    """One reference and several subjects in each image. targets.py defines the terms."""

    reference: Found
    subjects: Found
    position: ViewFramePosition  # of each subject

    def summary(self, grid_radius: float, period: float) -> dict[str, Tensor]:
        """Return what an `Evidence` is made of, in metres and radians, for each image or for each of its subjects.

        `grid_radius` is the positions' unit in metres, and `period` that of a heading.
        """
        reference, subjects, position = self
        return {
            "reference_features": reference.features(),
            "azimuth": _most_probable_angles(reference.crops, 2 * np.pi)[:, 0],
            "elevation": reference.crops.values[:, 0, 2] + TYPICAL_VIEWPOINT[2],
            "subject_features": subjects.features(),
            "windows": subjects.crops.windows,
            "headings": _most_probable_angles(subjects.crops, period) + position.parallax,
            "places": grid_radius * position.mean,
            "scales": grid_radius * position.log_scale.exp(),
        }


def _most_probable_angles(crops: CropPrediction, period: float) -> Tensor:
    return (crops.angle_logits.argmax(dim=-1).float() + 0.5) * (period / ANGLE_BINS)
