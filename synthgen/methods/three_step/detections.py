"""What the factored network found in a batch of images, before it is summed into bins."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from synthgen.methods.three_step.detector import WindowCandidates
from synthgen.methods.three_step.edge_alignment import Alignment, Start
from synthgen.methods.three_step.regressor import ANGLE_BINS, CropPrediction
from synthgen.methods.three_step.relation import TYPICAL_VIEWPOINT, ViewFramePosition

_MODE_RADIUS = math.radians(15)  # An aligned angle takes over the probability that the regressor puts this near it.
_KEPT_SHARE = 0.05  # Of the regressor's probabilities, for the case that the alignment has gone wrong.
_MIN_ANGLE_STD = math.radians(0.6)  # The bins can resolve nothing narrower.
# In grid radii, and so 1.5 mm for the paper's bins. It stands for what the fit leaves out, such as a tilted block.
_MODEL_ERROR = 0.018
_MIN_MASS = 1e-9
_SIDES_STD = 0.03  # Of the logarithm of the ratio of the block's sides. It decides which is the long one.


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
    azimuth: Tensor  # (n, ANGLE_BINS) probabilities
    view_angles: Tensor  # (n, k, ANGLE_BINS) probabilities
    grid_radius: float  # the positions' unit in metres
    period: float  # of a heading, in radians

    def summary(self) -> dict[str, Tensor]:
        """Return what an `Evidence` is made of, in metres and radians, for each image or for each of its subjects."""
        return {
            "reference_features": self.reference.features(),
            "reference_windows": self.reference.crops.windows,
            "azimuth": _most_probable_angles(self.azimuth, 2 * math.pi),
            "elevation": self.reference.crops.values[:, 0, 2] + TYPICAL_VIEWPOINT[2],
            "subject_features": self.subjects.features(),
            "windows": self.subjects.crops.windows,
            "headings": _most_probable_angles(self.view_angles, self.period) + self.position.parallax,
            "places": self.grid_radius * self.position.mean,
            "scales": self.grid_radius * self.position.log_scale.exp(),
        }

    def alignment_start(self) -> Start:
        """Return what the edges' alignment starts from. It takes the detector's first candidate."""
        return Start(
            reference=CropPrediction(*(field[:, 0] for field in self.reference.crops)),
            subject=CropPrediction(*(field[:, 0] for field in self.subjects.crops)),
            position=self.grid_radius * self.position.mean[:, 0],
            azimuth=_most_probable_angles(self.azimuth, 2 * math.pi),
            view_angle=_most_probable_angles(self.view_angles[:, 0], self.period),
            parallax=self.position.parallax[:, 0],
        )

    def aligned(self, alignment: Alignment) -> "Detections":
        """Return these detections with the azimuth and the first candidate's pose that the edges give."""
        values, stds, azimuth_log_odds = alignment
        mean = torch.stack([values.x, values.y], dim=1) / self.grid_radius
        variances = (torch.stack([stds.x, stds.y], dim=1) / self.grid_radius).square() + _MODEL_ERROR**2
        log_scale = variances.log() / 2
        position = self.position._replace(
            mean=_with_first(self.position.mean, mean), log_scale=_with_first(self.position.log_scale, log_scale)
        )

        # A nearly symmetric tool fits from the opposite side too. The regressor and the edges both have a say in that.
        azimuths = torch.stack([values.azimuth, values.azimuth + math.pi], dim=1)
        peaks, is_near = _peaks_at(azimuths, stds.azimuth, 2 * math.pi)
        masses = (self.azimuth[:, None] * is_near).sum(dim=-1)
        log_masses = (masses + _MIN_MASS).log()
        is_this_side = (log_masses[:, 0] - log_masses[:, 1] + azimuth_log_odds).sigmoid()
        azimuth = _sharpened(self.azimuth, peaks, is_near, is_this_side)

        view_angle = values.heading - self.position.parallax[:, 0]
        peaks, is_near = _peaks_at(
            torch.stack([view_angle, view_angle + math.pi / 2], dim=1), stds.heading, self.period
        )
        sides_std = (stds.log_length.square() + stds.log_width.square() + _SIDES_STD**2).sqrt()
        is_longer = (2 * (values.log_length - values.log_width) / sides_std).sigmoid()
        first = _sharpened(self.view_angles[:, 0], peaks, is_near, is_longer)
        return self._replace(position=position, azimuth=azimuth, view_angles=_with_first(self.view_angles, first))


def _most_probable_angles(probabilities: Tensor, period: float) -> Tensor:
    return (probabilities.argmax(dim=-1).float() + 0.5) * (period / ANGLE_BINS)


def _with_first(candidates: Tensor, first: Tensor) -> Tensor:
    return torch.cat([first[:, None], candidates[:, 1:]], dim=1)


def _peaks_at(angles: Tensor, std: Tensor, period: float) -> tuple[Tensor, Tensor]:
    """Return (n, m, ANGLE_BINS) probabilities around (n, m) angles with an (n,) `std`, and which bins are near each."""
    centres = (torch.arange(ANGLE_BINS, device=angles.device) + 0.5) * (period / ANGLE_BINS)
    turns = (centres - angles[..., None]) / period
    distances = period * (turns - turns.round())
    squared = (distances / std.clamp(min=_MIN_ANGLE_STD)[:, None, None]).square()
    return (-2.5 * torch.log1p(squared / 4)).softmax(dim=-1), distances.abs() < _MODE_RADIUS  # It is a Student's t.


def _sharpened(probabilities: Tensor, peaks: Tensor, is_near: Tensor, first_share: Tensor) -> Tensor:
    """Move those of (n, ANGLE_BINS) probabilities that are near either of two peaks into them, by an (n,) share."""
    shares = torch.stack([first_share, 1 - first_share], dim=1)
    moved = (1 - _KEPT_SHARE) * probabilities * is_near.any(dim=1)
    return probabilities - moved + moved.sum(dim=-1, keepdim=True) * (shares[..., None] * peaks).sum(dim=1)
