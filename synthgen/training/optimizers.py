"""A recipe's optimizer and its schedule, with a state that is tensors alone."""

import torch
from torch import Tensor, nn

from synthgen.training.layers import OutputLayer
from synthgen.training.recipe import Epochs, OptimizerSettings


def _matrix(weight: Tensor) -> Tensor:
    """A view of a weight, which is channels-last if it is a convolution's, with one row for each output."""
    return (weight.permute(0, 2, 3, 1) if weight.ndim == 4 else weight).view(len(weight), -1)


class ScheduledOptimizer:
    def __init__(self, network: nn.Module, spec: OptimizerSettings, epochs: Epochs | None) -> None:
        self._spec, self._network = spec, network
        self._full_rate = epochs.full_rate / (epochs.full_rate + epochs.half_rate) if epochs else 1.0
        self._flattened: list[tuple[Tensor, Tensor]] = []
        if spec.kind == "sgd":
            self._all = [
                torch.optim.SGD(network.parameters(), spec.rate, spec.momentum, weight_decay=spec.weight_decay)
            ]
            return
        layers = [
            m for m in network.modules() if isinstance(m, nn.Conv2d | nn.Linear) and not isinstance(m, OutputLayer)
        ]
        hidden = {layer.weight: None for layer in layers}
        groups = [{"params": [p for p in network.parameters() if p not in hidden], "weight_decay": 0.0}]
        if spec.kind == "adamw":
            groups.append({"params": list(hidden), "weight_decay": spec.weight_decay})
        self._all = [torch.optim.AdamW(groups, spec.rate, (spec.momentum, 0.99), fused=True)]
        if spec.kind == "muon":  # it takes matrices only, so it is given views of the weights
            self._flattened = [(weight, _matrix(weight.detach())) for weight in hidden]
            matrices = [matrix for _, matrix in self._flattened]
            settings = {"momentum": spec.momentum, "adjust_lr_fn": "match_rms_adamw"}
            self._all.append(torch.optim.Muon(matrices, spec.rate, spec.weight_decay, **settings))

    def rate(self, progress: float) -> float:
        spec = self._spec
        rising = (progress + 1e-4) / spec.warmup if spec.warmup else 1.0
        falling = (1 - progress) / spec.decay if spec.decay else 1.0
        return spec.rate * min(rising, falling, 1.0 if progress < self._full_rate else 0.5)

    def step(self, progress: float) -> None:
        """Use up the gradients, at the rate for this share of the run."""
        for weight, matrix in self._flattened:
            matrix.grad = None if weight.grad is None else _matrix(weight.grad)
        for optimizer in self._all:
            for group in optimizer.param_groups:
                group["lr"] = self.rate(progress)
            optimizer.step()
        self._network.zero_grad()

    def tensors(self) -> dict[str, Tensor]:
        return {
            f"{i}.{parameter}.{name}": value
            for i, optimizer in enumerate(self._all)
            for parameter, state in optimizer.state_dict()["state"].items()
            for name, value in state.items()
        }

    def restore(self, tensors: dict[str, Tensor]) -> None:
        for i, optimizer in enumerate(self._all):
            whole, parameters = optimizer.state_dict(), [p for group in optimizer.param_groups for p in group["params"]]
            for key, value in tensors.items():
                owner, index, name = key.split(".")
                if int(owner) == i:
                    like = parameters[int(index)]  # fused optimizers take the state to be laid out as its parameter is
                    laid_out = torch.empty_like(like).copy_(value) if value.shape == like.shape else value
                    whole["state"].setdefault(int(index), {})[name] = laid_out
            optimizer.load_state_dict(whole)
