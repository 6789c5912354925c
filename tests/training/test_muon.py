"""Our Muon takes the steps of PyTorch's, which is the oracle."""

import pytest
import torch

from synthgen.training.muon import Muon


@pytest.mark.parametrize("shape", [(8, 40), (40, 8)])
def test_steps_equal_pytorchs_up_to_its_rounding(shape):
    generator = torch.Generator().manual_seed(0)
    start = torch.randn(shape, generator=generator)
    ours = start.clone()
    theirs = start.clone()
    settings = {"lr": 0.1, "momentum": 0.9, "weight_decay": 0.05}
    optimizers = [Muon([ours], **settings), torch.optim.Muon([theirs], adjust_lr_fn="match_rms_adamw", **settings)]

    for _ in range(4):
        ours.grad = torch.randn(shape, generator=generator)
        theirs.grad = ours.grad.clone()
        for optimizer in optimizers:
            optimizer.step()

    assert (ours - theirs).norm() < 0.05 * (theirs - start).norm()
