"""The factored network's third stage: the subject's position relative to the reference, from their two crops.

A window is (u, v, log side): a square in the image. A thing's foot is where the image shows the point of the support
below it. Positions are in grid radii: one is the distance from the reference to the bin that is furthest out.
targets.py defines the reference, the subject, the view frame, the viewpoint and the parallax.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from synthgen.methods.three_step.regressor import CropPrediction
from synthgen.training.layers import OutputLayer

# The reference's regressor gives the difference from this viewpoint: foot u and v in window sides, then elevation and
# roll in radians. Its last layer starts at zero, so an untrained network predicts exactly this viewpoint.
TYPICAL_VIEWPOINT = (0.0, 0.3, 0.5, 0.0)

_INPUTS = 23  # The length of `_features`.
_HIDDEN = 128
_OUTPUTS = 7  # A gain, a shift and a log scale for each of x and y, and the parallax.

# These bound the weak-perspective position, which a wrong elevation or a wrong window could make huge.
_MIN_ELEVATION_SINE = 0.1  # About 6 degrees.
_MAX_POSITION = 2  # Grid radii.

# The perceptron's outputs are of order one. These factors scale them down to the small corrections that are needed.
_GAIN_UNIT = 0.2
_SHIFT_UNIT = 0.05  # Grid radii.
_PARALLAX_UNIT = 0.1  # Radians.
_INITIAL_LOG_SCALE = -1.5  # The last layer starts at zero, which stands for an uncertainty of 0.22 grid radii.
_LOG_SCALE_RANGE = (-6, 1)  # From 0.0025 to 2.7 grid radii, which keeps the likelihood and its gradient finite.


class ViewFramePosition(NamedTuple):
    """Where the subject is in the view frame. Lengths are in grid radii."""

    mean: Tensor  # (..., 2)
    log_scale: Tensor  # (..., 2), of a Student's t distribution around the mean
    parallax: Tensor  # (...,) radians


class RelationHead(nn.Sequential):
    """Weak perspective gives a rough position, and a small perceptron corrects it and says how uncertain it is.

    It is a `Sequential` because its layers' numbers are keys in stored weights.
    """

    def __init__(self, reference_side: float, grid_radius: float) -> None:
        """Both are in metres: the side of the reference's window, and the distance to the bin that is furthest out."""
        super().__init__(
            nn.Linear(_INPUTS, _HIDDEN),
            nn.SiLU(),
            nn.Linear(_HIDDEN, _HIDDEN),
            nn.SiLU(),
            OutputLayer(_HIDDEN, _OUTPUTS),
        )
        self.reference_side = reference_side
        self.grid_radius = grid_radius
        self.register_buffer("typical_viewpoint", torch.tensor(TYPICAL_VIEWPOINT), persistent=False)

    def forward(self, reference: CropPrediction, subject: CropPrediction) -> ViewFramePosition:
        """Return the subject's position, from two predictions with the same leading dimensions."""
        rough = self._weak_perspective_position(reference, subject)
        outputs = super().forward(_features(rough, reference, subject))
        return ViewFramePosition(
            mean=rough * (1 + _GAIN_UNIT * outputs[..., :2]) + _SHIFT_UNIT * outputs[..., 2:4],
            log_scale=(outputs[..., 4:6] + _INITIAL_LOG_SCALE).clamp(*_LOG_SCALE_RANGE),
            parallax=_PARALLAX_UNIT * outputs[..., 6],
        )

    def _weak_perspective_position(self, reference: CropPrediction, subject: CropPrediction) -> Tensor:
        """Return the (..., 2) position in grid radii, taking the subject to be as far from the camera as the reference.

        It is in the view frame: x points away from the camera along the support, and y to the left.
        """
        viewpoint = reference.values + self.typical_viewpoint
        reference_foot = viewpoint[..., :2]
        elevation = viewpoint[..., 2]
        roll = viewpoint[..., 3]

        reference_point = reference.windows[..., :2]
        reference_window_side = reference.windows[..., 2:].exp()
        subject_point = subject.windows[..., :2]
        subject_window_side = subject.windows[..., 2:].exp()

        # A regressor gives a foot as an offset from its window's point, in that window's sides.
        subject_foot = subject_point + subject.values * subject_window_side
        # From the reference's foot to the subject's in the image: in sides of the reference's window, then grid radii.
        between_feet = (subject_foot - reference_point) / reference_window_side - reference_foot
        u, v = (between_feet * self.reference_side / self.grid_radius).unbind(-1)

        # Undo the roll, and then the foreshortening of the support along the line of sight.
        cosine = roll.cos()
        sine = roll.sin()
        forward = (u * sine - v * cosine) / elevation.sin().clamp(min=_MIN_ELEVATION_SINE)
        left = -u * cosine - v * sine
        return torch.stack([forward, left], dim=-1).clamp(-_MAX_POSITION, _MAX_POSITION)


def _features(rough: Tensor, reference: CropPrediction, subject: CropPrediction) -> Tensor:
    """Return the perceptron's inputs. The numbers bring each to order one, and stored weights depend on them."""
    features = [
        2 * rough,
        4 * reference.values[..., 2:],  # elevation and roll
        3 * reference.windows[..., :2],
        3 * subject.windows[..., :2],
        2 * reference.windows[..., 2:] + 2,  # log side
        4 * subject.values,  # foot
        reference.log_errors + 4,
        subject.log_errors + 4,
    ]
    return torch.cat(features, dim=-1)
