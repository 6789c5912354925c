"""The Muon optimizer, which replaces each weight matrix's momentum with the nearest orthogonal matrix.

`torch.optim.Muon` always does that in bfloat16. A CPU without bfloat16 emulates it, which takes several times as long
as the rest of a training step. This one takes the same steps in the precision that the device has.
"""

import math
from collections.abc import Iterable

import torch
from torch import Tensor

from synthgen.training.devices import has_bf16

# Keller Jordan's quintic, which takes every singular value to about one in this many Newton-Schulz iterations.
_COEFFICIENTS = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 5
_MIN_NORM = 1e-7
_ADAM_RMS = 0.2  # Updates are scaled to the root mean square that AdamW's have, so that one rate serves both.


class Muon(torch.optim.Optimizer):
    """Muon with Nesterov momentum and decoupled weight decay, for matrices."""

    def __init__(self, matrices: Iterable[Tensor], lr: float, momentum: float, weight_decay: float) -> None:
        super().__init__(matrices, {"lr": lr, "momentum": momentum, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:
        """Update each matrix that has a gradient."""
        for group in self.param_groups:
            for matrix in group["params"]:
                if matrix.grad is None:
                    continue
                state = self.state[matrix]
                if not state:
                    state["momentum_buffer"] = torch.zeros_like(matrix)
                average = state["momentum_buffer"].lerp_(matrix.grad, 1 - group["momentum"])
                update = _orthogonalize(matrix.grad.lerp(average, group["momentum"]))
                matrix.mul_(1 - group["lr"] * group["weight_decay"])
                matrix.add_(update, alpha=-group["lr"] * _ADAM_RMS * math.sqrt(max(matrix.shape)))


def _orthogonalize(matrix: Tensor) -> Tensor:
    """Return a matrix with the same singular vectors, whose singular values are all near one."""
    rows, columns = matrix.shape
    if rows > columns:
        return _orthogonalize(matrix.T).T  # Its Gram matrix is the smaller one.
    if has_bf16(matrix.device):
        matrix = matrix.bfloat16()
    matrix = matrix / matrix.norm().clamp(min=_MIN_NORM)
    linear, cubic, quintic = _COEFFICIENTS
    for _ in range(_ITERATIONS):
        gram = matrix @ matrix.T
        polynomial = torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic)
        matrix = torch.addmm(matrix, polynomial, matrix, beta=linear)
    return matrix
