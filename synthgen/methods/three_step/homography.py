"""Fits a homography to the flow of an image's cells, in operations that have gradients and that ONNX has.

nominal_view.py defines places and their flow. A cell's `whitening` is a 2 x 2 matrix that scales the error of its flow
to unit variance. A cell on an edge knows its flow across the edge, and not along it.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from synthgen.methods.three_step.linear_systems import solve_positive_definite

_PARAMETERS = 8  # A homography's entries less the identity's, without the last.
_PRIOR_STD = 0.3  # Of each parameter. It only keeps the equations solvable.
_REWEIGHTINGS = 2
_DEGREES_OF_FREEDOM = 4  # Of the Student's t that weighs cells down if they disagree with the fit.


class HomographyFit(NamedTuple):
    """The fits for n images."""

    matrices: Tensor  # (n, 3, 3)
    log_misfit: Tensor  # (n,) of the cells' squared, whitened residuals
    log_precision: Tensor  # (n,) of all cells together


def apply_homography(matrices: Tensor, points: Tensor) -> Tensor:
    """Return the (..., k, 2) images of (..., k, 2) points under (..., 3, 3) matrices."""
    images = functional.pad(points, (0, 1), value=1.0) @ matrices.transpose(-1, -2)
    return images[..., :2] / images[..., 2:]


def fit_homography(places: Tensor, flow: Tensor, whitening: Tensor, weights: Tensor) -> HomographyFit:
    """Fit to (cells, 2) places, their (n, cells, 2) flow, its (n, cells, 2, 2) whitening, and (n, cells) weights."""
    rows = whitening @ _linear_equations(places, places + flow)  # (n, cells, 2, 8)
    values = whitening @ flow[..., None]
    prior = torch.eye(_PARAMETERS, device=places.device) / _PRIOR_STD**2

    robust_weights = weights
    for _ in range(_REWEIGHTINGS + 1):
        weighted = (rows * robust_weights[..., None, None]).flatten(1, 2).transpose(1, 2)
        parameters = solve_positive_definite(weighted @ rows.flatten(1, 2) + prior, weighted @ values.flatten(1, 2))
        squared_residuals = (rows @ parameters[:, None] - values).square().sum(dim=(2, 3)).detach()
        robust_weights = weights / (1 + squared_residuals / _DEGREES_OF_FREEDOM)

    matrices = functional.pad(parameters[..., 0], (0, 1)).unflatten(1, (3, 3)) + torch.eye(3, device=places.device)
    precisions = (weights * whitening.square().sum(dim=(2, 3))).detach()
    misfit = (precisions * torch.log1p(squared_residuals)).sum(dim=1) / precisions.sum(dim=1)
    return HomographyFit(matrices, (misfit + 1e-6).log(), precisions.sum(dim=1).log())


def _linear_equations(places: Tensor, moved: Tensor) -> Tensor:
    """Return (n, cells, 2, 8) rows whose products with the parameters are the flow from `places` to `moved`."""
    homogeneous = functional.pad(places, (0, 1), value=1.0)
    affine = torch.stack([functional.pad(homogeneous, (0, 3)), functional.pad(homogeneous, (3, 0))], dim=1)
    perspective = -moved[..., None] * places[:, None]
    return torch.cat([affine.expand(moved.shape[0], -1, -1, -1), perspective], dim=-1)
