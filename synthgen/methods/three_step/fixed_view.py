"""A coarse network for one camera that is fixed in the cell, and only roughly measured. The cell calibrates it.

One pass over the image gives each of its cells two answers. The first is whether the object is there, and if so its
foot and its heading. The second is the cell's flow, which is well defined on the edges of the table and on whatever
else stands still. A homography is fitted to the flow, and takes the foot to the nominal camera's image and from there
to the plane. nominal_view.py defines these terms.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from synthgen.dataset.sample import Sample
from synthgen.methods.three_step.azimuth import bin_centres
from synthgen.methods.three_step.card import ThreeStepCard
from synthgen.methods.three_step.densities import mix_densities, student_t_log_density
from synthgen.methods.three_step.homography import HomographyFit, apply_homography, fit_homography
from synthgen.methods.three_step.labels import Label
from synthgen.training.augment import normalize_images
from synthgen.training.devices import to_device
from synthgen.training.layers import OutputLayer, soft_targets
from synthgen.training.pyramid import COARSEST_STRIDE, ResNetPyramid

_STRIDE = 8  # Input pixels to one cell.
_DECODER_CHANNELS = [96, 128]
_CANDIDATES = 3

# These are in cells, from the object's centre.
_POSITIVE_RADIUS = 1.1  # Nearer cells learn that the object is there, and where.
_NEGATIVE_RADIUS = 2.2  # Further cells learn that it is not.
_PEAK_RADIUS = 1.5  # A candidate is the mean of the cells this near to a peak.
_SUPPRESSION_RADIUS = 4  # No second candidate is this near to a peak.

# The output layers start at zero, which stands for these values. Lengths are in cells, unless their unit is named.
_INITIAL_LOGIT = -5
_INITIAL_FOOT_ERROR = 0.5
_INITIAL_FLOW_ERROR = 1.0
_INITIAL_POSITION_ERROR_M = 0.03
_LOG_ERROR_RANGE = (-4.0, 2.5)  # Around those, which keeps the likelihoods and their gradients finite.

# A real object's logit is lower than a rendered one's, while a false peak's is not higher. These allow for that.
_LOG_ODDS_PER_LOGIT = 0.6
_EVEN_ODDS_LOGIT = -2.5
_OUT_OF_RANGE_STD = 0.05  # Metres. A candidate this far beyond the bins loses half a unit of its logit.
_ANGLE_SOFTNESS = 0.7  # Bins.
_CAMERA_LOSS_WEIGHT = 4  # For each cell of error in the fitted homography.
_FOOT_LOSS_WEIGHT = 4
_ANCHOR_SHARES = (0.05, 0.5, 0.95)  # Of the bins' ranges. The homography's error is measured on this grid.
_UNCERTAINTY_INPUTS = 5
_UNCERTAINTY_HIDDEN = 32


class _Cells(NamedTuple):
    """What each cell of n images says."""

    logits: Tensor  # (n, cells), that the object is there
    feet: Tensor  # (n, cells, 2)
    foot_log_errors: Tensor  # (n, cells)
    angle_logits: Tensor  # (n, cells, theta bins)
    flow: Tensor  # (n, cells, 2)
    whitening: Tensor  # (n, cells, 2, 2), upper triangular
    weights: Tensor  # (n, cells), in the fit


class _Candidates(NamedTuple):
    """The k likeliest places of the object in each of n images."""

    log_odds: Tensor  # (n, k)
    places: Tensor  # (n, k, 2), of the peaks in the image
    positions: Tensor  # (n, k, 2), on the plane in metres
    log_scales: Tensor  # (n, k, 2), of a Student's t distribution around those
    angles: Tensor  # (n, k, theta bins) probabilities


class FixedViewNetwork(nn.Module):
    """Maps images to log-probabilities over the bins of a pose. The names of its layers are keys in stored weights."""

    has_reference = True  # It is the cell.

    def __init__(self, card: ThreeStepCard, fresh: bool) -> None:
        """Only a `fresh` one downloads pretrained weights."""
        super().__init__()
        assert card.nominal_view, "The card of this design has a nominal view."
        self.card = card
        self.view = card.nominal_view
        settings = card.fixed
        shorter_side = min(card.height, card.width)
        self.input_shape = [
            max(round(side * settings.side / shorter_side / COARSEST_STRIDE), 1) * COARSEST_STRIDE
            for side in (card.height, card.width)
        ]
        rows, columns = (side // _STRIDE for side in self.input_shape)
        self.cell_side = 1 / min(rows, columns)

        # The sizes are those of the fields of `_Cells`.
        self.output_sizes = [1, 2, 1, card.bins.counts["theta"], 2, 3, 1]
        self.pyramid = ResNetPyramid(
            settings.backbone, settings.pretrained, fresh, _DECODER_CHANNELS, sum(self.output_sizes)
        )
        # A cell's flow depends on where the cell is, which convolutions do not know.
        channels = self.pyramid.backbone.feature_info.channels()[-len(_DECODER_CHANNELS) :]
        self.position_encodings = nn.ModuleList(nn.Conv2d(2, count, kernel_size=1) for count in channels)
        self.uncertainty = nn.Sequential(
            nn.Linear(_UNCERTAINTY_INPUTS, _UNCERTAINTY_HIDDEN), nn.SiLU(), OutputLayer(_UNCERTAINTY_HIDDEN, 2)
        )

        centres = bin_centres(card.bins)
        bounds = np.array([centres[0, 0], centres[-1, -1]])
        shares = np.stack(np.meshgrid(_ANCHOR_SHARES, _ANCHOR_SHARES), axis=-1).reshape(-1, 2)
        nominal_from_plane = self.view.nominal_from_plane
        line_of_sight = np.array(self.view.camera_from_support)[2, :3]  # The camera's z axis.
        self.azimuth = math.atan2(line_of_sight[1], line_of_sight[0])
        self.elevation = math.asin(np.clip(-line_of_sight[2], -1, 1))
        tables = {
            "places": self.view.cell_places(rows, columns),
            "bin_centres": centres,
            "bounds": bounds,
            "anchors": bounds[0] + shares * (bounds[1] - bounds[0]),
            "thetas": card.bins.middles("theta"),
            "nominal_from_plane": nominal_from_plane,
            "plane_from_nominal": np.linalg.inv(nominal_from_plane),
        }
        for name, values in tables.items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32), persistent=False)

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        """Return the log-probabilities `xy`, `x`, `y` and `theta`, for (n, H, W, 3) uint8 images."""
        heads, _ = self.predict(images)
        return heads

    def predict(self, images: Tensor) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
        """Return what `forward` does, and the summary that an `Evidence` is made of."""
        cells = self._read_cells(normalize_images(self._resize(images)))
        fit = fit_homography(self.places, cells.flow, cells.whitening, cells.weights)
        candidates = self._find_candidates(cells, fit)

        # The last weight is that of none of the candidates being the object.
        weights = functional.pad(candidates.log_odds, (0, 1)).softmax(dim=1)[:, :-1]
        _, bin_width, _ = self.card.axes["x"]
        log_scales = candidates.log_scales.clamp(min=math.log(bin_width))  # The bins can resolve nothing narrower.
        errors = self.bin_centres - candidates.positions[:, :, None, None]
        xy = mix_densities(student_t_log_density(errors, log_scales[:, :, None, None]).exp(), weights)
        heads = {"xy": xy, "theta": mix_densities(candidates.angles, weights), "x": xy.sum(dim=2), "y": xy.sum(dim=1)}
        return {name: probabilities.log() for name, probabilities in heads.items()}, self._summary(candidates, fit)

    def true_windows(self, labels: list[Label]) -> dict[str, np.ndarray]:
        """Return the (n, 3) windows of the `subject`, and of the `reference`, which is the whole image."""
        centres = self.view.targets(labels)["centre"]
        log_sides = np.full(len(centres), self._window_log_side)
        return {"subject": np.column_stack([centres, log_sides]), "reference": np.zeros((len(centres), 3))}

    def losses(self, batch: Sample) -> dict[str, Tensor]:
        """Return each term of the loss, as a scalar."""
        device = batch.image.device
        targets = {name: to_device(values, device) for name, values in self.view.targets(batch.label).items()}
        cells = self._read_cells(normalize_images(self._resize(batch.image), self.card.recipe.augmentation))
        with torch.autocast(device.type, enabled=False):
            fit = fit_homography(self.places, cells.flow, cells.whitening, cells.weights)
            return self._object_losses(cells, fit, targets) | self._camera_losses(cells, fit, targets)

    @property
    def _window_log_side(self) -> float:
        return math.log(2 * _SUPPRESSION_RADIUS * self.cell_side)

    def _resize(self, images: Tensor) -> Tensor:
        """Return (n, H, W, 3) uint8 images as (n, 3, H, W) floats of the input's size."""
        pixels = images.float().permute(0, 3, 1, 2)
        factor = self.card.height // self.input_shape[0]
        if factor > 1:
            pixels = functional.adaptive_avg_pool2d(pixels, [self.card.height // factor, self.card.width // factor])
        return functional.interpolate(pixels, self.input_shape, mode="bilinear")

    def _read_cells(self, pixels: Tensor) -> _Cells:
        features = self.pyramid.encode(pixels)
        grid = self.places.T.unflatten(1, features[0].shape[2:])[None]
        for level, encoding in enumerate(self.position_encodings):
            features[level] = features[level] + encoding(functional.avg_pool2d(grid, 2**level))
        outputs = self.pyramid.head(features).permute(0, 2, 3, 1).flatten(1, 2)
        logits, offsets, foot_errors, angle_logits, flow, precision, weights = outputs.split(self.output_sizes, dim=-1)

        diagonal = (-precision[..., :2].clamp(*_LOG_ERROR_RANGE)).exp()
        first_row = diagonal[..., :1] * functional.pad(precision[..., 2:], (1, 0), value=1.0)
        second_row = functional.pad(diagonal[..., 1:], (1, 0))
        return _Cells(
            logits=logits[..., 0] + _INITIAL_LOGIT,
            feet=self.places + self.cell_side * offsets,
            foot_log_errors=foot_errors[..., 0].clamp(*_LOG_ERROR_RANGE) + math.log(_INITIAL_FOOT_ERROR),
            angle_logits=angle_logits,
            flow=self.cell_side * flow,
            whitening=torch.stack([first_row, second_row], dim=-2) / (_INITIAL_FLOW_ERROR * self.cell_side),
            weights=weights[..., 0].sigmoid(),
        )

    def _find_candidates(self, cells: _Cells, fit: HomographyFit) -> _Candidates:
        """Return the highest peaks, after non-maximum suppression. Things beyond the bins are not the object."""
        positions = apply_homography(self.plane_from_nominal @ fit.matrices, cells.feet)
        beyond = torch.maximum(self.bounds[0] - positions, positions - self.bounds[1]).clamp(0, 1)
        remaining = cells.logits - 0.5 * (beyond / _OUT_OF_RANGE_STD).square().sum(dim=-1)
        logits = []
        shares = []
        for _ in range(_CANDIDATES):
            logit, peak = remaining.max(dim=1)
            distances = (self.places - self.places[peak][:, None]).norm(dim=-1) / self.cell_side
            logits.append(logit)
            shares.append(cells.logits.masked_fill(distances > _PEAK_RADIUS, -math.inf).softmax(dim=1))
            remaining = remaining.masked_fill(distances < _SUPPRESSION_RADIUS, -math.inf)
        return self._pool(cells, fit, torch.stack(logits, dim=1), torch.stack(shares, dim=1))

    def _pool(self, cells: _Cells, fit: HomographyFit, logits: Tensor, shares: Tensor) -> _Candidates:
        """Return k candidates, each the mean of the cells with its (n, k, cells) `shares`."""
        feet = shares @ cells.feet
        fit_quality = torch.stack([fit.log_misfit, fit.log_precision / 10], dim=-1)[:, None]
        inputs = [feet, shares @ cells.foot_log_errors[..., None], fit_quality.expand(-1, shares.shape[1], -1)]
        log_scales = self.uncertainty(torch.cat(inputs, dim=-1).detach()).clamp(*_LOG_ERROR_RANGE)
        return _Candidates(
            log_odds=_LOG_ODDS_PER_LOGIT * (logits - _EVEN_ODDS_LOGIT),
            places=shares @ self.places,
            positions=apply_homography(self.plane_from_nominal @ fit.matrices, feet),
            log_scales=log_scales + math.log(_INITIAL_POSITION_ERROR_M),
            angles=(shares @ cells.angle_logits).softmax(dim=-1),
        )

    def _summary(self, candidates: _Candidates, fit: HomographyFit) -> dict[str, Tensor]:
        """Return what `Detections.summary` does. Its places and headings are in the view frame."""
        cosine = math.cos(self.azimuth)
        sine = math.sin(self.azimuth)
        base_from_view = to_device([[cosine, -sine], [sine, cosine]], self.places.device)
        zeros = torch.zeros_like(fit.log_misfit)
        return {
            "reference_features": torch.stack([fit.log_misfit, fit.log_precision], dim=-1)[:, None],
            "reference_windows": zeros[:, None, None].expand(-1, 1, 3),
            "azimuth": zeros + self.azimuth,
            "elevation": zeros + self.elevation,
            "subject_features": candidates.log_odds[..., None],
            "windows": functional.pad(candidates.places, (0, 1), value=self._window_log_side),
            "headings": self.thetas[candidates.angles.argmax(dim=-1)] - self.azimuth,
            "places": candidates.positions @ base_from_view,
            "scales": ((2 * candidates.log_scales).exp() @ base_from_view.square()).sqrt(),
        }

    def _object_losses(self, cells: _Cells, fit: HomographyFit, targets: dict[str, Tensor]) -> dict[str, Tensor]:
        # The object's centre may lie outside the image. Distances then count from the nearest cell.
        distances = (self.places - targets["centre"][:, None]).norm(dim=-1) / self.cell_side
        distances = distances - (distances.amin(dim=1, keepdim=True) - 0.5).clamp(min=0)
        is_positive = distances < _POSITIVE_RADIUS
        shares = is_positive / is_positive.sum(dim=1, keepdim=True)
        missed = shares * functional.softplus(-cells.logits)
        imagined = (distances > _NEGATIVE_RADIUS) * functional.softplus(cells.logits) / math.pi / _POSITIVE_RADIUS**2

        foot_errors = (cells.feet - targets["foot"][:, None]).abs().mean(dim=-1) / self.cell_side
        error_losses = foot_errors.detach() * (-cells.foot_log_errors).exp() + cells.foot_log_errors
        low, step, count = self.card.axes["theta"]
        angles = soft_targets((targets["pose"][:, 2] - low) / step, count, _ANGLE_SOFTNESS, circular=True)
        angle_losses = -(angles[:, None] * cells.angle_logits.log_softmax(dim=-1)).sum(dim=-1)

        found = self._pool(cells, fit, cells.logits[:, :1], shares[:, None])
        position_errors = (found.positions[:, 0] - targets["pose"][:, :2]).detach().clamp(-1, 1)
        return {
            "finder": (missed + imagined).sum(dim=1).mean(),
            "foot": (shares * (_FOOT_LOSS_WEIGHT * foot_errors + 0.1 * error_losses)).sum(dim=1).mean(),
            "angle": 0.3 * (shares * angle_losses).sum(dim=1).mean(),
            "place": -student_t_log_density(position_errors, found.log_scales[:, 0]).mean(),
        }

    def _camera_losses(self, cells: _Cells, fit: HomographyFit, targets: dict[str, Tensor]) -> dict[str, Tensor]:
        nominal_from_image = targets["nominal_from_image"]
        true_flow = apply_homography(nominal_from_image, self.places) - self.places
        errors = (cells.whitening @ (cells.flow - true_flow.clamp(-1, 1))[..., None])[..., 0]
        log_determinants = (self.cell_side * cells.whitening.diagonal(dim1=-2, dim2=-1)).log().sum(dim=-1)
        log_densities = student_t_log_density(errors, torch.zeros_like(errors)) + log_determinants

        nominal_anchors = apply_homography(self.nominal_from_plane, self.anchors)
        anchors = apply_homography(targets["image_from_nominal"], nominal_anchors).clamp(-1, 1)
        anchor_errors = apply_homography(fit.matrices, anchors) - apply_homography(nominal_from_image, anchors)
        return {
            "flow": -log_densities.mean(),
            "camera": _CAMERA_LOSS_WEIGHT * (anchor_errors / self.cell_side).abs().clamp(max=5).mean(),
        }
