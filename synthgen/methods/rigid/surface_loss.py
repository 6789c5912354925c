"""The cross-entropy of cells' distributions over an object's surface points.

Its gradient is written out. Autograd would keep and revisit every cell's logit for every point, which takes a quarter
of a training step.
"""

import torch
from torch import Tensor

_TARGET_STD = 0.022  # In diameters. A cell's target is a Gaussian over the surface points around the true one.
_MIN_LOGIT = -30  # Below the greatest. It keeps probabilities from becoming denormal numbers, which are slow.


def surface_cross_entropy(queries: Tensor, keys: Tensor, points: Tensor, true_points: Tensor) -> Tensor:
    """Return (n, cells) losses, which have a gradient for the (n, cells, k) queries alone.

    The (n, m, 3) surface points have (n, m, k) keys, and the cells show the (n, cells, 3) true points.
    """
    with torch.no_grad():
        # These are half the negative squared distances, less a constant for each cell.
        closeness = torch.baddbmm(-0.5 * (points**2).sum(dim=2)[:, None], true_points, points.transpose(1, 2))
        target_keys, _ = _expected_keys(closeness.mul_(_TARGET_STD**-2), keys)
        predicted_keys, log_normalizers = _expected_keys(queries @ keys.transpose(1, 2), keys)
        losses = log_normalizers - (queries * target_keys).sum(dim=2)
    zeros_with_gradient = ((queries - queries.detach()) * (predicted_keys - target_keys)).sum(dim=2)
    return losses + zeros_with_gradient


def _expected_keys(logits: Tensor, keys: Tensor) -> tuple[Tensor, Tensor]:
    """Return the mean key under the softmax of the logits, and their log-sum-exp. The logits are overwritten."""
    greatest = logits.amax(dim=2, keepdim=True)
    odds = logits.sub_(greatest).clamp_(min=_MIN_LOGIT).exp_()
    sums = odds.sum(dim=2, keepdim=True)
    return odds @ keys / sums, (sums.log() + greatest)[..., 0]
