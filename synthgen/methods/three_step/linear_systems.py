"""Solves small linear systems inside a network, in operations that have gradients and that ONNX has."""

import torch
from torch import Tensor


def solve_positive_definite(matrices: Tensor, values: Tensor) -> Tensor:
    """Return the (n, m, k) solutions for (n, m, m) matrices and (n, m, k) values, by Gauss-Jordan elimination."""
    size = matrices.shape[1]
    augmented = torch.cat([matrices, values], dim=2)
    row_numbers = torch.arange(size, device=matrices.device)[:, None]
    for pivot in range(size):
        column = augmented[:, :, pivot : pivot + 1]
        row = augmented[:, pivot : pivot + 1] / column[:, pivot : pivot + 1]
        augmented = torch.where(row_numbers == pivot, row, augmented - column * row)
    return augmented[..., size:]
