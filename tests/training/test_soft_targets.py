"""The Gaussian targets that classifiers of bins are trained towards."""

import pytest


def test_soft_targets_wrap_around_for_angles_alone():
    import torch

    from synthgen.training.layers import soft_targets

    first_edge = torch.tensor([0.0])
    (circular,) = soft_targets(first_edge, 36, 1.5, circular=True)
    (straight,) = soft_targets(first_edge, 36, 1.5, circular=False)
    assert circular[-1] == pytest.approx(circular[0])
    assert straight[-1] < 1e-12
