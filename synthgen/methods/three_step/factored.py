"""The default network. It gives the paper's bins, from factors that are each learnt from a label of their own.

The reference is the robot's base or its tool, and the subject is the object. A window is (u, v, log side): a square
in the image. A thing's foot is where the image shows the point of the support below it. targets.py defines the other
terms.

1. The detector (detector.py) finds the windows of the reference and the subject in the image.
2. A regressor (regressor.py), on a crop of the reference, gives its scale, the camera's elevation and roll, and the
   azimuth from which it is seen. On a crop of the subject, another gives its foot and its angle to the line of sight.
3. The relation head (relation.py) gives the subject's position in the view frame, by weak perspective and a learnt
   correction.
4. A fine network for a box then aligns the edges of the tool and of the box with the image (edge_alignment.py).
5. A sum over all azimuths (azimuth.py) takes that into the reference's frame. So a reference that looks the same
   from two sides gives two peaks, and the uncertainty in depth lies along the line of sight.

The network that finds the tool in the image has the tool as its subject. It has no reference, and ends after stage 2.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from synthgen.dataset.sample import Sample
from synthgen.methods.three_step.azimuth import AzimuthMarginalizer, bin_centres
from synthgen.methods.three_step.card import ThreeStepCard
from synthgen.methods.three_step.densities import mix_densities, student_t_log_density
from synthgen.methods.three_step.detections import Detections, Found
from synthgen.methods.three_step.detector import WindowDetector
from synthgen.methods.three_step.edge_alignment import EdgeAligner
from synthgen.methods.three_step.regressor import ANGLE_BINS, CropPrediction, CropRegressor
from synthgen.methods.three_step.relation import TYPICAL_VIEWPOINT, RelationHead
from synthgen.methods.three_step.strips import CloseUp
from synthgen.methods.three_step.targets import factor_targets, reference_window_side
from synthgen.training.augment import normalize_images
from synthgen.training.devices import to_device
from synthgen.training.layers import soft_targets

# The detector's classes.
_SUBJECT = 0
_REFERENCE = 1
_SUBJECT_CANDIDATES = 3  # Another thing may be mistaken for the subject. Each costs a pass of its regressor.

# Pixels, by task. More show finer detail and take more time. The object is smallest in the coarse step's images.
_DETECTOR_INPUT_SIDE = {"object_in_base": 256, "tool_in_image": 192, "object_from_tool": 128}
_SUBJECT_CROP_SIDE = {"object_in_base": 48, "tool_in_image": 48, "object_from_tool": 64}
_REFERENCE_CROP_SIDE = 80
_ROBOT_CROP_RISE = 0.15  # Of a crop's side. The base and the tool stand above their origins, so their crops do too.

_FOOT_VALUES = 2  # u and v
_HINTS = 4  # The length of `_subject_hints`.
_HINT_ANGLE_GAIN = 5  # For each radian. It brings the elevation and the roll to order one.
# In the image's shorter sides. The subject's place is rounded to this, so that the hint does not give its window away.
_HINT_PLACE_STEP = 1 / 8
_HINT_PLACE_GAIN = 2  # It brings the rounded place to order one.

_ANGLE_TARGET_STD = math.radians(2)  # Of the soft targets. Wider ones are easier to learn, and blur the answer.
_AZIMUTH_LOSS_WEIGHT = 2  # An error in the azimuth spoils both the position and the heading.
_PARALLAX_LOSS_WEIGHT = 10  # For each radian. The parallax is some tenths of a radian at most.


class FactoredNetwork(nn.Module):
    """Maps images to log-probabilities over the bins of a pose, or of the tool's place, in the stages above.

    The names of its layers are keys in stored weights, and those of its losses are keys in a run's curves.
    """

    def __init__(self, card: ThreeStepCard) -> None:
        super().__init__()
        self.card = card
        self.has_reference = card.task != "tool_in_image"
        settings = card.factored
        width = settings.width
        crop_side = _SUBJECT_CROP_SIDE[card.task]

        # `finder` is the detector. `reference` and `subject` are the regressors of those two things.
        self.finder = WindowDetector(
            classes=2 if self.has_reference else 1,
            width=width,
            image_shape=(card.height, card.width),
            input_side=_DETECTOR_INPUT_SIDE[card.task],
        )
        if self.has_reference:
            self.reference = CropRegressor(_REFERENCE_CROP_SIDE, _ROBOT_CROP_RISE, settings, len(TYPICAL_VIEWPOINT))
            self.subject = CropRegressor(crop_side, rise=0.0, settings=settings, values=_FOOT_VALUES, hints=_HINTS)
            self.marginalizer = AzimuthMarginalizer(card.bins)
            self.relation = RelationHead(reference_window_side(card), self.marginalizer.grid_radius)
            self.edges = EdgeAligner(card, self.subject.output.in_features) if card.edge_model else None
        else:
            self.subject = CropRegressor(crop_side, _ROBOT_CROP_RISE, settings, values=0)
            # The tool's bins are shares of the image's width and height. These are in the units of a window.
            centres = (bin_centres(card.bins) - 0.5) * [card.width, card.height] / min(card.width, card.height)
            self.register_buffer("bin_centres", torch.tensor(centres, dtype=torch.float32), persistent=False)

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        """Return the log-probabilities of the bins, for (n, H, W, 3) uint8 images.

        `xy` is (n, x bins, y bins), and `x` and `y` are its marginals. With a reference there is `theta` too.
        """
        heads, _ = self.predict(images)
        return heads

    def predict(self, images: Tensor) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
        """Return what `forward` does, and with a reference also the summary that an `Evidence` is made of."""
        pixels = images.float().permute(0, 3, 1, 2)
        if self.has_reference:
            detections = self.detect(pixels)
            heads = self._pose_probabilities(detections)
            summary = detections.summary()
        else:
            summary = {}
            heads = {"xy": self._pixel_probabilities(pixels)}
        heads["x"] = heads["xy"].sum(dim=2)
        heads["y"] = heads["xy"].sum(dim=1)
        return {name: probabilities.log() for name, probabilities in heads.items()}, summary

    def detect(self, pixels: Tensor) -> Detections:
        """Take all but the last stage of a network with a reference, on (n, 3, H, W) images from 0 to 255."""
        heatmaps = self.finder(normalize_images(self.finder.resize(pixels)))
        subjects = self.finder.find_peaks(heatmaps, _SUBJECT, _SUBJECT_CANDIDATES)
        references = self.finder.find_peaks(heatmaps, _REFERENCE, count=1)
        reference = self.reference.predict(pixels, references.windows)
        # Every candidate for the subject is related to the one reference.
        repeated = CropPrediction(*[field.expand(-1, _SUBJECT_CANDIDATES, -1) for field in reference])
        subject = self.subject.predict(pixels, subjects.windows, _subject_hints(repeated, subjects.windows))
        detections = Detections(
            reference=Found(references, reference),
            subjects=Found(subjects, subject),
            position=self.relation(repeated, subject),
            azimuth=reference.angle_logits.softmax(dim=-1)[:, 0],
            view_angles=subject.angle_logits.softmax(dim=-1),
            grid_radius=self.relation.grid_radius,
            period=self.card.bins.period,
        )
        if self.edges:
            return detections.aligned(self.edges(pixels, detections.alignment_start()))
        return detections

    def true_windows(self, labels: list[dict[str, Any]]) -> dict[str, np.ndarray]:
        """Return the (n, 3) windows of the `subject` and of the `reference`, among other targets."""
        return factor_targets(self.card, labels)

    def losses(self, batch: Sample) -> dict[str, Tensor]:
        """Return each term of the loss, as a scalar. The regressors learn from crops near the true windows."""
        pixels = batch.image.float().permute(0, 3, 1, 2)
        arrays = factor_targets(self.card, batch.label)
        targets = {name: to_device(values, pixels.device) for name, values in arrays.items()}
        losses = {"finder": self._detector_loss(pixels, targets)}
        if self.has_reference:
            return losses | self._pose_losses(pixels, targets)
        no_values = pixels.new_zeros(len(pixels), 0)
        losses["subject"], _ = self.subject.loss(pixels, targets["subject"], no_values, self.card.recipe.augmentation)
        return losses

    def _pixel_probabilities(self, pixels: Tensor) -> Tensor:
        """Return the (n, x bins, y bins) probabilities of the subject's place in the image."""
        heatmaps = self.finder(normalize_images(self.finder.resize(pixels)))
        subjects = self.finder.find_peaks(heatmaps, _SUBJECT, _SUBJECT_CANDIDATES)
        subject = self.subject.predict(pixels, subjects.windows)
        # The predicted errors are in sides of their window. Adding its log side puts them in the image's shorter sides.
        log_sides = subject.windows[..., 2:]
        log_scales = subject.log_errors[..., :2] + log_sides
        # No density may be narrower than the bins can resolve.
        _, bin_width, _ = self.card.axes["x"]
        log_scales = log_scales.clamp(min=math.log(bin_width / 2))
        errors = self.bin_centres - subject.windows[:, :, None, None, :2]
        densities = student_t_log_density(errors, log_scales[:, :, None, None]).exp()
        return mix_densities(densities, subjects.probabilities)

    def _pose_probabilities(self, detections: Detections) -> dict[str, Tensor]:
        """Return the probabilities of `xy` and `theta` in the reference's frame."""
        position = detections.position
        azimuth = detections.azimuth
        view_angle = detections.view_angles
        weights = detections.subjects.peaks.probabilities * detections.reference.peaks.probabilities
        return {
            "xy": self.marginalizer.position_probabilities(position, weights, azimuth),
            "theta": self.marginalizer.theta_probabilities(view_angle, position.parallax, weights, azimuth),
        }

    def _detector_loss(self, pixels: Tensor, targets: dict[str, Tensor]) -> Tensor:
        if self.has_reference:
            true_windows = torch.stack([targets["subject"], targets["reference"]], dim=1)
            count = len(pixels) // 2  # Detection is learnt sooner than regression, so half of the batch will do.
        else:
            true_windows = targets["subject"][:, None]
            count = len(pixels)
        inputs = normalize_images(self.finder.resize(pixels[:count]), self.card.recipe.augmentation)
        return self.finder.loss(inputs, true_windows[:count])

    def _pose_losses(self, pixels: Tensor, targets: dict[str, Tensor]) -> dict[str, Tensor]:
        augmentation = self.card.recipe.augmentation
        viewpoint = targets["viewpoint"] - self.relation.typical_viewpoint
        reference_loss, reference = self.reference.loss(pixels, targets["reference"], viewpoint, augmentation)
        hints = _subject_hints(reference, targets["subject"])
        subject_loss, subject = self.subject.loss(pixels, targets["subject"], targets["foot"], augmentation, hints)
        with torch.autocast(pixels.device.type, enabled=False):
            position = self.relation(reference, subject)
        position_errors = targets["position"] / self.relation.grid_radius - position.mean
        losses = {
            "reference": reference_loss,
            "subject": subject_loss,
            "azimuth": _AZIMUTH_LOSS_WEIGHT * _angle_loss(reference.angle_logits, targets["azimuth"], 2 * math.pi),
            "angle": _angle_loss(subject.angle_logits, targets["view_angle"], self.card.bins.period),
            "place": -student_t_log_density(position_errors, position.log_scale).mean(),
            "parallax": _PARALLAX_LOSS_WEIGHT * (position.parallax - targets["parallax"]).abs().mean(),
        }
        if self.edges:
            scene = CloseUp(*(targets[name] for name in CloseUp._fields))
            losses["edges"] = self.edges.strips.loss(pixels, scene, targets["reference"][:, 2].exp(), augmentation)
            losses["proportions"] = self.edges.proportions_loss(subject.features, targets)
        return losses


def _subject_hints(reference: CropPrediction, subject_windows: Tensor) -> Tensor:
    """Return (..., 4): the elevation and the roll at the reference, and roughly where the subject is from there.

    Both angles differ from place to place in the image, and the subject's small crop shows little of them.
    """
    elevation_and_roll = reference.values[..., 2:]
    displacement = (subject_windows - reference.windows)[..., :2]
    rounded = (displacement / _HINT_PLACE_STEP).round() * _HINT_PLACE_STEP
    return torch.cat([_HINT_ANGLE_GAIN * elevation_and_roll, _HINT_PLACE_GAIN * rounded], dim=-1)


def _angle_loss(log_probabilities: Tensor, true_angles: Tensor, period: float) -> Tensor:
    """Return the cross-entropy of (n, ANGLE_BINS) log-probabilities against soft targets at (n,) angles in radians."""
    true_bins = true_angles * (ANGLE_BINS / period)
    std_in_bins = _ANGLE_TARGET_STD * ANGLE_BINS / period
    targets = soft_targets(true_bins, ANGLE_BINS, std_in_bins, circular=True)
    return -(targets * log_probabilities).sum(dim=1).mean()
