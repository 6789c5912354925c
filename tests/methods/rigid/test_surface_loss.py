import torch

from synthgen.methods.rigid.surface_loss import surface_cross_entropy


def test_the_losses_and_their_gradient_are_those_of_pytorchs_cross_entropy():
    torch.manual_seed(0)
    queries = torch.randn(2, 5, 6, dtype=torch.float64, requires_grad=True)
    keys = torch.randn(2, 40, 6, dtype=torch.float64)
    points = 0.1 * torch.rand(2, 40, 3, dtype=torch.float64)
    true_points = 0.1 * torch.rand(2, 5, 3, dtype=torch.float64)
    weights = torch.rand(2, 5, dtype=torch.float64)

    targets = (-0.5 * (torch.cdist(true_points, points) / 0.022) ** 2).softmax(dim=2)
    logits = queries @ keys.mT
    expected = torch.nn.functional.cross_entropy(logits.mT, targets.mT, reduction="none")
    losses = surface_cross_entropy(queries, keys, points, true_points)

    torch.testing.assert_close(losses, expected)
    gradients = [torch.autograd.grad((weights * each).sum(), queries)[0] for each in (losses, expected)]
    torch.testing.assert_close(*gradients)
