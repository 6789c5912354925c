"""The factored network's last stage: from the view frame to the bins in the reference's frame.

The two frames differ by a rotation, the azimuth, of which the network knows only a distribution. So it sums over all
azimuths. On a polar grid a rotation is a shift, and that sum is a circular convolution. targets.py defines the terms.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from synthgen.dataset.bins import Bins
from synthgen.methods.three_step.densities import mix_densities, student_t_log_density
from synthgen.methods.three_step.regressor import ANGLE_BINS
from synthgen.methods.three_step.relation import ViewFramePosition

_RINGS = 96  # Of the polar grid. More resolve the position more finely, and take more time.
# A density must be no narrower than the polar grid can resolve, and the grid's cells widen with the radius.
_MIN_SCALE = 0.006  # Grid radii. It is a little over half of the distance between two rings.
_MIN_SCALE_PER_RADIUS = 0.006  # It is about a third of the angle between two spokes, in radians.


def bin_centres(bins: Bins) -> np.ndarray:
    """Return the (x bins, y bins, 2) centres of the bins of position."""
    return np.stack(np.meshgrid(bins.middles("x"), bins.middles("y"), indexing="ij"), axis=-1)


class AzimuthMarginalizer(nn.Module):
    """It has no weights. It is a module so that its tables move to the network's device."""

    def __init__(self, bins: Bins) -> None:
        super().__init__()
        centres = bin_centres(bins)
        radii = np.hypot(centres[..., 0], centres[..., 1])
        self.grid_radius = float(radii.max())  # metres to the bin that is furthest out
        self.period = bins.period

        azimuths = (np.arange(ANGLE_BINS) + 0.5) * (2 * np.pi / ANGLE_BINS)
        directions = np.column_stack([np.cos(azimuths), np.sin(azimuths)])
        self._register_table("azimuths", azimuths)
        self._register_table("thetas", bins.middles("theta"))
        self._register_table("polar_points", np.linspace(0, 1, _RINGS)[:, None, None] * directions)

        # Spoke i and azimuth j both lie at their bins' centres, so their sum, spoke i + j, is at i + j + 1 bins.
        spokes = (np.arctan2(centres[..., 1], centres[..., 0]) * ANGLE_BINS / (2 * np.pi) - 1) % ANGLE_BINS
        polar_shares = np.stack([spokes / ANGLE_BINS, radii / self.grid_radius], axis=-1)
        self._register_table("bins_in_polar_grid", 2 * polar_shares - 1)  # grid_sample measures from -1 to 1

        # Entry (i, j) is the azimuth that turns spoke i into spoke j.
        indices = torch.arange(ANGLE_BINS)
        self.register_buffer("circulant_indices", (indices - indices[:, None]) % ANGLE_BINS, persistent=False)

    def position_probabilities(self, position: ViewFramePosition, weights: Tensor, azimuth: Tensor) -> Tensor:
        """Return the (n, x bins, y bins) probabilities of the subject's position in the reference's frame.

        Each image has k candidates for the subject, with (n, k) `weights`. `azimuth` is (n, ANGLE_BINS) probabilities.
        """
        min_scale = _MIN_SCALE + _MIN_SCALE_PER_RADIUS * position.mean.norm(dim=-1, keepdim=True)
        log_scale = torch.maximum(position.log_scale, min_scale.log())
        errors = self.polar_points - position.mean[:, :, None, None]
        densities = student_t_log_density(errors, log_scale[:, :, None, None]).exp()
        in_view_frame = (densities * weights[:, :, None, None]).sum(dim=1)  # (n, rings, spokes)
        in_reference_frame = in_view_frame @ azimuth[:, self.circulant_indices]

        # Repeating the first spoke closes the circle for the interpolation.
        closed = torch.cat([in_reference_frame, in_reference_frame[..., :1]], dim=2)[:, None]
        sample_points = self.bins_in_polar_grid.expand(closed.shape[0], -1, -1, -1)
        in_bins = functional.grid_sample(closed, sample_points, align_corners=True)
        return mix_densities(in_bins, weights.sum(dim=1, keepdim=True))

    def theta_probabilities(self, view_angle: Tensor, parallax: Tensor, weights: Tensor, azimuth: Tensor) -> Tensor:
        """Return the (n, theta bins) probabilities of the subject's heading in the reference's frame.

        The heading is the sum of the view angle, the parallax and the azimuth. `view_angle` is (n, k, ANGLE_BINS)
        probabilities, `parallax` is (n, k) radians, and the rest are as for `position_probabilities`.
        """
        # For each candidate, heading and azimuth: the view angle that they imply, and its probability.
        implied_angles = self.thetas[:, None] - self.azimuths - parallax.flatten()[:, None, None]
        implied_bins = implied_angles * (ANGLE_BINS / self.period)
        likelihoods = _interpolate_circular(view_angle.flatten(0, 1), implied_bins.flatten(1))
        likelihoods = likelihoods.unflatten(1, (-1, ANGLE_BINS)).unflatten(0, (-1, weights.shape[1]))
        densities = (likelihoods * azimuth[:, None, None]).sum(dim=3)
        return mix_densities(densities, weights)

    def _register_table(self, name: str, values: np.ndarray) -> None:
        self.register_buffer(name, torch.tensor(values, dtype=torch.float32), persistent=False)


def _interpolate_circular(values: Tensor, positions: Tensor) -> Tensor:
    """Interpolate (n, ANGLE_BINS) values around a circle at (n, m) positions, where the first bin is from 0 to 1."""
    from_first_centre = positions - 0.5
    lower = from_first_centre.floor()
    lower_values = values.gather(1, lower.long() % ANGLE_BINS)
    upper_values = values.gather(1, (lower.long() + 1) % ANGLE_BINS)
    return torch.lerp(lower_values, upper_values, from_first_centre - lower)
