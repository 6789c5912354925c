"""What the factored network found in a batch of images, before it is summed into bins, and the evidence in that."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from synthgen.geometry.planar import Pose
from synthgen.methods.three_step.detector import WindowCandidates
from synthgen.methods.three_step.evidence import Evidence, Sighting
from synthgen.methods.three_step.regressor import ANGLE_BINS, CropPrediction
from synthgen.methods.three_step.relation import TYPICAL_VIEWPOINT, ViewFramePosition
from synthgen.methods.three_step.verifier import Verifier

# In sides of a window. The regressor often moves several candidates onto one thing, and then they are this close.
_SAME_THING_DISTANCE = 0.4


class Found(NamedTuple):
    """The k candidates for one thing in each of n images: the detector's peaks, and what their crops show."""

    peaks: WindowCandidates
    crops: CropPrediction

    def features(self) -> np.ndarray:
        """Return (n, k, features) for a `Verifier`.

        The peaks' probabilities are left out, since the best place in an empty image has as much as a real thing.
        """
        log_probabilities = self.crops.angle_logits.log_softmax(dim=-1)
        angle_entropy = -(log_probabilities.exp() * log_probabilities).sum(dim=-1, keepdim=True)
        # The logits are a mean of several crops' log-probabilities, so this is zero only if those agree.
        angle_agreement = self.crops.angle_logits.logsumexp(dim=-1, keepdim=True)
        features = [self.peaks.features, self.crops.features, self.crops.log_errors, angle_entropy, angle_agreement]
        return torch.cat(features, dim=-1).cpu().numpy()


class Detections(NamedTuple):
    """One reference and several subjects in each image. targets.py defines the terms."""

    reference: Found
    subjects: Found
    position: ViewFramePosition  # of each subject


def gather_evidence(detections: Detections, verifier: Verifier, grid_radius: float, period: float) -> list[Evidence]:
    """Return each image's evidence. `grid_radius` is the positions' unit in metres, and `period` that of a heading."""
    reference, subjects, position = detections
    reference_log_odds = verifier.reference.log_odds(reference.features())[:, 0]
    subject_log_odds = verifier.subject.log_odds(subjects.features())
    azimuths = _most_probable_angles(reference.crops, 2 * np.pi)[:, 0]
    elevations = reference.crops.values[:, 0, 2].cpu().numpy() + TYPICAL_VIEWPOINT[2]
    headings = _most_probable_angles(subjects.crops, period) + position.parallax.cpu().numpy()
    places = grid_radius * position.mean.cpu().numpy()
    scales = grid_radius * position.log_scale.exp().cpu().numpy()
    windows = subjects.crops.windows.cpu().numpy()

    evidence = []
    for image, (azimuth, elevation) in enumerate(zip(azimuths.tolist(), elevations.tolist(), strict=True)):
        sightings = []
        for index in _distinct_candidates(windows[image], subject_log_odds[image]):
            x, y = places[image, index].tolist()
            pose = Pose(x, y, float(headings[image, index]))
            in_view_frame = Sighting(pose, np.diag(scales[image, index] ** 2), float(subject_log_odds[image, index]))
            sightings.append(in_view_frame.in_parent_frame(Pose(0, 0, azimuth), period))
        level_part = np.cos(elevation) * np.array([np.cos(azimuth), np.sin(azimuth)])
        line_of_sight = np.append(level_part, -np.sin(elevation))
        log_odds = float(reference_log_odds[image])
        evidence.append(Evidence(log_odds, line_of_sight, tuple(sightings), period, verifier.angle_exponent))
    return evidence


def _most_probable_angles(crops: CropPrediction, period: float) -> np.ndarray:
    best_bins: Tensor = crops.angle_logits.argmax(dim=-1)
    return (best_bins.cpu().numpy() + 0.5) * period / ANGLE_BINS


def _distinct_candidates(windows: np.ndarray, log_odds: np.ndarray) -> list[int]:
    """Return the indices of one image's (k, 3) windows that are left by non-maximum suppression."""
    kept: list[int] = []
    for index in np.argsort(-log_odds).tolist():
        distances = np.linalg.norm(windows[kept, :2] - windows[index, :2], axis=1) / np.exp(windows[kept, 2])
        if (distances > _SAME_THING_DISTANCE).all():
            kept.append(index)
    return kept
