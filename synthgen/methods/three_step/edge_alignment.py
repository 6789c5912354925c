"""The fine network's last stage: it fits the camera and the block to the edges of the tool and of the block.

Along the line of sight, one percent of the tool's scale or one degree of the camera's elevation moves the block by
about 3 mm. A regressor cannot tell them so exactly, but a hundred pieces of edge together can. The regressors give the
start of the fit, and its prior. targets.py defines the view frame and the viewpoint, and strips.py finds the edges.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from synthgen.methods.three_step.card import ThreeStepCard
from synthgen.methods.three_step.edgelets import block_edgelets
from synthgen.methods.three_step.linear_systems import solve_positive_definite
from synthgen.methods.three_step.regressor import CropPrediction
from synthgen.methods.three_step.relation import TYPICAL_VIEWPOINT
from synthgen.methods.three_step.strips import OFFSETS, CloseUp, StripNetwork, Strips
from synthgen.methods.three_step.targets import SUBJECT_WINDOW_MARGIN, reference_window_side
from synthgen.training.devices import to_device
from synthgen.training.layers import OutputLayer

# For each look at the strips, the blur in samples of their likelihoods at each step of the fit. A wide one reaches far.
_BLURS = ((4.0, 2.0), (2.0, 1.0), (1.0, 0.6, 0.5))
_OUTLIER_SHARE = 0.1  # Of the strips, whose answers are taken to be at random.
_STRIP_WEIGHT = 0.8  # Neighbouring strips share their errors, so each counts for less than one measurement.
_MIN_DAMPING = 0.02  # Of a step's curvature, as a share of that of a strip that is sure.
# For telling the tool's two sides apart. Most of its edges look alike from both, and add only noise.
_SIDE_WEIGHT = 0.3
_SIDE_BLUR = 0.8
_DIFFERENCE_STEP = 0.1  # In the prior's standard deviations.

# The prior's standard deviations. They are wider than the regressors' usual errors, since those have heavy tails.
_STD_PER_EXPECTED_ERROR = 3.5
_AZIMUTH_STD = 0.06  # Radians.
_HEADING_STD = 0.1
_POSITION_STD = 0.15  # In sides of the tool's close-up. The block's foot is the better guide.
_LOG_SIZE_STD = 0.18
_MIN_HEIGHT_STD = 1e-4  # Metres.
_MIN_SQUARED_SIDE = 0.02  # Of a block whose diagonal is one.
_TYPICAL_HEIGHT = 0.55  # Likewise. The layer that predicts the block's proportions starts at zero.
_PROPORTIONS_LOSS_WEIGHT = 5


class Unknowns(NamedTuple):
    """What is fitted. Lengths are in metres and angles in radians, and the block's pose is in the view frame."""

    u: Tensor  # of the tip
    v: Tensor
    log_side: Tensor  # of the tool's window
    elevation: Tensor
    roll: Tensor
    azimuth: Tensor
    log_focal: Tensor
    tip_height: Tensor
    x: Tensor
    y: Tensor
    heading: Tensor
    log_length: Tensor  # along the heading
    log_width: Tensor
    log_height: Tensor


class Alignment(NamedTuple):
    """The (n,) fitted values, and their standard deviations."""

    values: Unknowns
    stds: Unknowns
    azimuth_log_odds: Tensor  # by the edges alone, that the tool is seen from this side and not from the opposite one


class Start(NamedTuple):
    """What the earlier stages have found in n images, for the likeliest subject."""

    reference: CropPrediction
    subject: CropPrediction
    position: Tensor  # (n, 2) metres
    azimuth: Tensor  # (n,)
    view_angle: Tensor  # (n,)
    parallax: Tensor  # (n,)


class _Prior(NamedTuple):
    """Independent Gaussians over the unknowns, and one over where the image shows the block's foot."""

    mean: Tensor  # (n, unknowns)
    std: Tensor
    foot: Tensor  # (n, 2)
    foot_std: Tensor


class EdgeAligner(nn.Module):
    """The names of its layers are keys in stored weights."""

    def __init__(self, card: ThreeStepCard, subject_features: int) -> None:
        super().__init__()
        assert card.edge_model, "Only a card with an edge model has this stage."
        self.edge_model = card.edge_model
        self.span = reference_window_side(card)
        self.tip_heights = card.tool_frame.heights
        tool = torch.tensor(card.edge_model.tool_edgelets).reshape(-1, 9)
        self.strips = StripNetwork(tool, torch.tensor(block_edgelets()).float(), (card.height, card.width))
        self.proportions = OutputLayer(subject_features, 3)

    def proportions_loss(self, subject_features: Tensor, targets: dict[str, Tensor]) -> Tensor:
        """Return the error of the block's proportions.

        For a unit diagonal they are its height, and the difference of its squared sides in the direction of twice its
        view angle. Unlike the sides themselves, those do not jump where the long side becomes the short one.
        """
        size = functional.normalize(targets["size"], dim=1)
        oblongness = (size[:, 0].square() - size[:, 1].square()).abs()
        angle = 2 * targets["view_angle"]
        true = torch.stack([oblongness * angle.cos(), oblongness * angle.sin(), size[:, 2] - _TYPICAL_HEIGHT], dim=1)
        return _PROPORTIONS_LOSS_WEIGHT * (self.proportions(subject_features) - true).abs().sum(dim=1).mean()

    def forward(self, pixels: Tensor, start: Start) -> Alignment:
        """Return the fit to (n, 3, H, W) images from 0 to 255."""
        prior = self._prior(start)
        # `change` is from the prior's mean, in its standard deviations. First it moves the block onto its foot.
        change = torch.zeros_like(prior.mean)
        curvature, gradient = _prior_equations(prior, change, self._close_up(_nearby_values(prior, change)))
        change = solve_positive_definite(curvature, gradient)[..., 0]
        for blurs in _BLURS:
            change, curvature, support = self._fit_to_strips(pixels, prior, change, blurs)

        identity = torch.eye(change.shape[1], device=change.device)
        covariance = solve_positive_definite(curvature, identity.expand_as(curvature))
        stds = prior.std * (covariance * identity).sum(dim=2).clamp(min=1e-8).sqrt()
        values = Unknowns(*(prior.mean + prior.std * change).unbind(dim=1))
        azimuth_log_odds = _SIDE_WEIGHT * (support - self._support_from_behind(pixels, values))
        return Alignment(values, Unknowns(*stds.unbind(dim=1)), azimuth_log_odds)

    def _fit_to_strips(
        self, pixels: Tensor, prior: _Prior, change: Tensor, blurs: tuple[float, ...]
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Look at the strips where `change` puts them, and take a Newton step for each blur.

        Returns the new change, the (n, unknowns, unknowns) curvature there, and the (n,) support for the tool's pose.
        """
        nearby = _nearby_values(prior, change)
        scenes = self._close_up(nearby)
        prior_curvature, prior_gradient = _prior_equations(prior, change, scenes)
        strips = self.strips.strips(CloseUp(*(field[:, 0] for field in scenes)), nearby.log_side[:, 0].exp())
        likelihoods = self.strips(pixels, strips).exp() + _OUTLIER_SHARE / OFFSETS
        places = scenes.project(self.strips.points(scenes))
        per_sample = strips.across / strips.across.square().sum(dim=-1, keepdim=True)
        jacobian = _derivatives((places * per_sample[:, None]).sum(dim=-1))  # (n, unknowns, strips)

        step = torch.zeros_like(prior_gradient)
        for blur in blurs:
            expected = (step * jacobian).sum(dim=1)
            slopes, curvatures, damped = self._likelihood_derivatives(likelihoods, expected, blur, strips)
            gradient = jacobian @ slopes[..., None] + prior_gradient - prior_curvature @ step
            step = step + solve_positive_definite(_weighted_square(jacobian, damped) + prior_curvature, gradient)
        support = self._tool_support(likelihoods, (step * jacobian).sum(dim=1), strips)
        return change + step[..., 0], _weighted_square(jacobian, curvatures) + prior_curvature, support

    def _support_from_behind(self, pixels: Tensor, values: Unknowns) -> Tensor:
        """Return the (n,) support for the tool being turned by half a turn from its fitted pose."""
        count = len(self.edge_model.tool_edgelets)
        if not count:
            return torch.zeros_like(values.azimuth)
        turned = self._close_up(values._replace(azimuth=values.azimuth + math.pi))
        strips = Strips(*(field[:, :count] for field in self.strips.strips(turned, values.log_side.exp())))
        likelihoods = self.strips(pixels, strips).exp() + _OUTLIER_SHARE / OFFSETS
        return self._tool_support(likelihoods, torch.zeros_like(strips.places[..., 0]), strips)

    def _tool_support(self, likelihoods: Tensor, expected: Tensor, strips: Strips) -> Tensor:
        """Return the (n,) log-likelihood ratio of the tool's edges being at the `expected` offsets."""
        distances = (self.strips.offsets - expected[..., None]) / _SIDE_BLUR
        ratios = OFFSETS * (likelihoods * (-distances.square() / 2).softmax(dim=-1)).sum(dim=-1)
        return (ratios.log() * (strips.is_usable & (strips.kinds > 0))).sum(dim=1)

    def _likelihood_derivatives(
        self, likelihoods: Tensor, expected: Tensor, blur: float, strips: Strips
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return the (n, k) slopes and curvatures of blurred log-likelihoods, and curvatures that make a step safe.

        They are at the (n, k) offsets that are `expected`. A strip that shows no edge has neither slope nor curvature.
        """
        distances = (self.strips.offsets - expected[..., None]) / blur
        posterior = (likelihoods.log() - distances.square() / 2).softmax(dim=-1)
        shift = (posterior * distances).sum(dim=-1)
        variance = (posterior * distances.square()).sum(dim=-1) - shift.square()
        weights = _STRIP_WEIGHT * (strips.is_usable & (expected.abs() < OFFSETS / 2 - blur))
        curvatures = (1 - variance).clamp(min=0)
        damped = torch.maximum(curvatures, _MIN_DAMPING + shift.abs().clamp(max=2) / 2)
        return weights * shift / blur, weights * curvatures / blur**2, weights * damped / blur**2

    def _prior(self, start: Start) -> _Prior:
        """Return what the regressors and the training set say of the unknowns."""
        reference = start.reference
        subject = start.subject
        u, v, log_side = reference.windows.unbind(dim=1)
        _, _, elevation, roll = (reference.values + to_device(TYPICAL_VIEWPOINT, u.device)).unbind(dim=1)
        u_std, v_std, log_side_std, _, _, elevation_std, roll_std = (
            _STD_PER_EXPECTED_ERROR * reference.log_errors.exp()
        ).unbind(dim=1)
        x, y = start.position.unbind(dim=1)
        ones = torch.ones_like(u)
        lowest, highest = self.tip_heights
        tip_height = (lowest + highest) / 2

        # The subject's window gives the block's diagonal, once its greater depth is allowed for.
        distance = self.span * (self.edge_model.log_focal - log_side).exp()
        depth = distance + x * elevation.cos() + tip_height * elevation.sin()
        diagonal = self.span * (subject.windows[:, 2] - log_side).exp() * (depth / distance) / SUBJECT_WINDOW_MARGIN
        cosine_part, sine_part, height = self.proportions(subject.features).unbind(dim=1)
        height = height + _TYPICAL_HEIGHT
        oblongness = cosine_part * (2 * start.view_angle).cos() + sine_part * (2 * start.view_angle).sin()
        footprint = 1 - height.square()
        squares = torch.stack([(footprint + oblongness) / 2, (footprint - oblongness) / 2, height.square()], dim=1)
        log_sizes = diagonal.clamp(min=1e-3).log()[:, None] + squares.clamp(min=_MIN_SQUARED_SIDE).log() / 2

        pairs = Unknowns(
            u=(u, u_std * log_side.exp()),
            v=(v, v_std * log_side.exp()),
            log_side=(log_side, log_side_std),
            elevation=(elevation, elevation_std),
            roll=(roll, roll_std),
            azimuth=(start.azimuth, _AZIMUTH_STD * ones),
            log_focal=(self.edge_model.log_focal * ones, self.edge_model.log_focal_std * ones),
            tip_height=(tip_height * ones, max((highest - lowest) / 4, _MIN_HEIGHT_STD) * ones),
            x=(x, _POSITION_STD * self.span * ones),
            y=(y, _POSITION_STD * self.span * ones),
            heading=(start.view_angle + start.parallax, _HEADING_STD * ones),
            log_length=(log_sizes[:, 0], _LOG_SIZE_STD * ones),
            log_width=(log_sizes[:, 1], _LOG_SIZE_STD * ones),
            log_height=(log_sizes[:, 2], _LOG_SIZE_STD * ones),
        )
        means, stds = zip(*pairs, strict=True)
        subject_side = subject.windows[:, 2:].exp()
        return _Prior(
            mean=torch.stack(means, dim=1),
            std=torch.stack(stds, dim=1),
            foot=subject.windows[:, :2] + subject.values * subject_side,
            foot_std=_STD_PER_EXPECTED_ERROR * 2**0.5 * subject_side * subject.log_errors[:, :2].exp(),
        )

    def _close_up(self, values: Unknowns) -> CloseUp:
        """Return the scene that the unknowns describe, for a camera that looks at the tip."""
        zeros = torch.zeros_like(values.u)
        sine = values.elevation.sin()
        cosine = values.elevation.cos()
        # The rows are the directions to the right, down and forward, before the roll.
        level_from_view = _matrices([zeros, zeros - 1, zeros], [-sine, zeros, -cosine], [cosine, zeros, -sine])
        camera_from_view = _rotations_about_z(values.roll) @ level_from_view
        distance = self.span * (values.log_focal - values.log_side).exp()
        tip = torch.stack([zeros, zeros, distance], dim=-1)[..., None]

        tool_axes = _rotations_about_z(-values.azimuth) * to_device([1.0, -1.0, -1.0], zeros.device)  # Its z is down.
        size = torch.stack([values.log_length, values.log_width, values.log_height], dim=-1).exp()
        block_axes = _rotations_about_z(values.heading) * size[..., None, :]
        from_tip = torch.stack([values.x, values.y, -values.tip_height], dim=-1)[..., None]
        return CloseUp(
            camera_from_tool=torch.cat([camera_from_view @ tool_axes, tip], dim=-1),
            camera_from_block=torch.cat([camera_from_view @ block_axes, tip + camera_from_view @ from_tip], dim=-1),
            focal=values.log_focal.exp()[..., None],
            principal_point=torch.stack([values.u, values.v], dim=-1),
        )


def _nearby_values(prior: _Prior, change: Tensor) -> Unknowns:
    """Return (n, 1 + unknowns) values: those at an (n, unknowns) `change`, and those a step along each unknown."""
    steps = _DIFFERENCE_STEP * functional.pad(torch.eye(change.shape[1], device=change.device), (0, 0, 1, 0))
    return Unknowns(*(prior.mean[:, None] + prior.std[:, None] * (change[:, None] + steps)).unbind(dim=-1))


def _prior_equations(prior: _Prior, change: Tensor, nearby: CloseUp) -> tuple[Tensor, Tensor]:
    """Return the prior's (n, unknowns, unknowns) curvature and (n, unknowns, 1) gradient at a `change`."""
    feet = nearby.project(nearby.camera_from_block[..., None, :, 3])[:, :, 0] / prior.foot_std[:, None]
    jacobian = _derivatives(feet)
    curvature = torch.eye(change.shape[1], device=change.device) + jacobian @ jacobian.transpose(1, 2)
    return curvature, jacobian @ (prior.foot / prior.foot_std - feet[:, 0])[..., None] - change[..., None]


def _derivatives(values: Tensor) -> Tensor:
    """Return (n, unknowns, k) forward differences, from values at a point and then at a step along each unknown."""
    return (values[:, 1:] - values[:, :1]) / _DIFFERENCE_STEP


def _weighted_square(rows: Tensor, weights: Tensor) -> Tensor:
    return (rows * weights[:, None]) @ rows.transpose(1, 2)


def _matrices(*rows: list[Tensor]) -> Tensor:
    return torch.stack([torch.stack(row, dim=-1) for row in rows], dim=-2)


def _rotations_about_z(angles: Tensor) -> Tensor:
    zeros = torch.zeros_like(angles)
    sine = angles.sin()
    cosine = angles.cos()
    return _matrices([cosine, -sine, zeros], [sine, cosine, zeros], [zeros, zeros, zeros + 1])
