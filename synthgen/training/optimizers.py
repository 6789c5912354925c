"""Builds a recipe's optimizer with its learning-rate schedule, and saves its state as plain tensors."""

import torch
from torch import Tensor, nn

from synthgen.training.layers import OutputLayer
from synthgen.training.muon import Muon
from synthgen.training.recipe import Epochs, OptimizerSettings

_ADAM_BETA2 = 0.99  # Averages the squared gradients over about 100 steps. PyTorch's default takes about 1000.
_WARMUP_HEAD_START = 1e-4  # As a share of the run. Without it, the first step's rate would be zero.


class ScheduledOptimizer:
    """SGD, AdamW, or Muon together with AdamW. Its rate follows the run's progress, from 0 to 1, and not its steps."""

    def __init__(self, network: nn.Module, spec: OptimizerSettings, epochs: Epochs | None) -> None:
        self._settings = spec
        self._network = network
        self._full_rate_share = epochs.full_rate / epochs.total if epochs else 1.0
        self._muon_views: list[tuple[Tensor, Tensor]] = []  # each weight, and the same memory as a matrix
        if spec.kind == "sgd":
            sgd = torch.optim.SGD(network.parameters(), spec.rate, spec.momentum, weight_decay=spec.weight_decay)
            self._optimizers: list[torch.optim.Optimizer] = [sgd]
            return

        # Only the hidden layers' weights decay. Biases, batch norms and output layers do not.
        hidden_weights = _hidden_weights(network)
        hidden_ids = {id(weight) for weight in hidden_weights}
        other_parameters = [parameter for parameter in network.parameters() if id(parameter) not in hidden_ids]
        groups = [{"params": other_parameters, "weight_decay": 0.0}]
        if spec.kind == "adamw":
            groups.append({"params": hidden_weights, "weight_decay": spec.weight_decay})
        self._optimizers = [torch.optim.AdamW(groups, spec.rate, betas=(spec.momentum, _ADAM_BETA2), fused=True)]
        if spec.kind == "muon":
            # It takes matrices only, so it is given views of the weights.
            self._muon_views = [(weight, _as_matrix(weight.detach())) for weight in hidden_weights]
            matrices = [matrix for _, matrix in self._muon_views]
            self._optimizers.append(Muon(matrices, spec.rate, spec.momentum, spec.weight_decay))

    def rate(self, progress: float) -> float:
        """Return the learning rate at this share of the run: the lowest that warm-up, decay and the epochs allow."""
        settings = self._settings
        warmup_factor = (progress + _WARMUP_HEAD_START) / settings.warmup if settings.warmup else 1.0
        decay_factor = (1 - progress) / settings.decay if settings.decay else 1.0
        epochs_factor = 1.0 if progress < self._full_rate_share else 0.5
        return settings.rate * min(warmup_factor, decay_factor, epochs_factor)

    def step(self, progress: float) -> None:
        """Update the weights at the rate for this share of the run, and clear the gradients."""
        for weight, matrix in self._muon_views:
            matrix.grad = None if weight.grad is None else _as_matrix(weight.grad)
        for optimizer in self._optimizers:
            for group in optimizer.param_groups:
                group["lr"] = self.rate(progress)
            optimizer.step()
        self._network.zero_grad()

    def tensors(self) -> dict[str, Tensor]:
        """Return the whole state. A key is the optimizer's index, the parameter's index and a name: `0.3.exp_avg`."""
        tensors = {}
        for optimizer_index, optimizer in enumerate(self._optimizers):
            for parameter_index, state in optimizer.state_dict()["state"].items():
                for name, value in state.items():
                    tensors[f"{optimizer_index}.{parameter_index}.{name}"] = value
        return tensors

    def restore(self, tensors: dict[str, Tensor]) -> None:
        """Go on from a state that `tensors` returned."""
        for optimizer_index, optimizer in enumerate(self._optimizers):
            state_dict = optimizer.state_dict()
            parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
            for key, value in tensors.items():
                owner_index, parameter_index, name = key.split(".")
                if int(owner_index) != optimizer_index:
                    continue
                parameter = parameters[int(parameter_index)]
                if value.shape == parameter.shape:
                    # Fused optimizers take the state to be laid out in memory as its parameter is.
                    value = torch.empty_like(parameter).copy_(value)
                parameter_state = state_dict["state"].setdefault(int(parameter_index), {})
                parameter_state[name] = value
            optimizer.load_state_dict(state_dict)


def _hidden_weights(network: nn.Module) -> list[Tensor]:
    """Return the weights of all convolutions and linear layers but the output layers. A shared one comes once."""
    weights = {}
    for module in network.modules():
        if isinstance(module, nn.Conv2d | nn.Linear) and not isinstance(module, OutputLayer):
            weights[id(module.weight)] = module.weight
    return list(weights.values())


def _as_matrix(weight: Tensor) -> Tensor:
    """Return a view of a weight with one row for each output. A convolution's must be channels-last in memory."""
    if weight.ndim == 4:
        weight = weight.permute(0, 2, 3, 1)
    return weight.view(len(weight), -1)
