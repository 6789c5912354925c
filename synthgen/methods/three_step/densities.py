"""The distributions with which the factored network turns its predictions into probabilities of bins."""

import math

import torch
from torch import Tensor

_DEGREES_OF_FREEDOM = 4  # Fewer give heavier tails, which forgive more outliers.
_OUTLIER_PROBABILITY = 1e-3  # It is always left for the network being wholly wrong, so that no view can veto a bin.
_MIN_DENSITY = 1e-20  # A density that is zero in every bin becomes uniform.


def student_t_log_density(errors: Tensor, log_scales: Tensor) -> Tensor:
    """Return the (...,) log density of a two-dimensional Student's t, for (..., 2) errors and log scales."""
    squared_distances = (errors * (-log_scales).exp()).square().sum(dim=-1)
    exponent = -(_DEGREES_OF_FREEDOM + 2) / 2
    log_kernel = exponent * torch.log1p(squared_distances / _DEGREES_OF_FREEDOM)
    return log_kernel - log_scales.sum(dim=-1) - math.log(2 * math.pi)


def mix_densities(densities: Tensor, weights: Tensor) -> Tensor:
    """Return the (n, ...) probabilities of a mixture of (n, k, ...) densities, which need not be normalized.

    What the (n, k) weights lack of one is spread evenly over the bins.
    """
    flat = densities.flatten(2) + _MIN_DENSITY
    weights = weights * (1 - _OUTLIER_PROBABILITY)
    mixture = (flat * (weights / flat.sum(dim=2))[..., None]).sum(dim=1)
    uniform = (1 - weights.sum(dim=1, keepdim=True)) / flat.shape[2]
    return (mixture + uniform).unflatten(1, densities.shape[2:])
