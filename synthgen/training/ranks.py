"""The processes that share a training run: those that torchrun started, or this one alone."""

import contextlib
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import timedelta

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from synthgen.dataset.sample import Sample
from synthgen.resources import cores
from synthgen.training.devices import choose_device, reproducible_kernels

_TIMEOUT = timedelta(hours=1)  # The other ranks wait while the first validates. NCCL's default is ten minutes.


@dataclass(frozen=True)
class Ranks:
    device: torch.device  # this rank's
    rank: int
    world_size: int
    threads: int  # the cores that this rank has to itself

    @property
    def is_first(self) -> bool:
        """Whether this is the rank that validates and writes files."""
        return self.rank == 0

    def loss_function(self, network: nn.Module) -> Callable[[Sample], dict[str, Tensor]]:
        """Return `network.losses`, wrapped so that a backward pass averages the gradients over the ranks."""
        if self.world_size == 1:
            return network.losses
        # Some networks have a head that their task does not use.
        return DistributedDataParallel(_Losses(network), find_unused_parameters=True)

    def mean(self, values: Tensor) -> Tensor:
        """Return the mean of a tensor over the ranks."""
        if self.world_size == 1:
            return values
        total = values.clone()
        distributed.all_reduce(total)
        return total / self.world_size

    def broadcast(self, numbers: list[int]) -> list[int]:
        """Return the first rank's `numbers`, on every rank."""
        shared = [numbers]
        if self.world_size > 1:
            distributed.broadcast_object_list(shared)
        return shared[0]


class _Losses(nn.Module):
    """DistributedDataParallel watches only `forward`, which our networks keep for inference."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, batch: Sample) -> dict[str, Tensor]:
        return self.network.losses(batch)


@contextlib.contextmanager
def join_ranks(device: str) -> Iterator[Ranks]:
    """Set up this process' device and threads, and join the other ranks if there are any."""
    own_device = choose_device(device)
    world_size = int(os.environ.get("WORLD_SIZE", 1))
    threads = max(cores() // int(os.environ.get("LOCAL_WORLD_SIZE", 1)), 1)
    if own_device.type == "cuda":
        torch.cuda.set_device(own_device)
    elif world_size > 1 or "OMP_NUM_THREADS" not in os.environ:
        # torchrun sets OMP_NUM_THREADS to 1, however many cores there are.
        torch.set_num_threads(threads)
    starts_group = world_size > 1 and not distributed.is_initialized()
    if starts_group:
        if own_device.type == "cuda":
            distributed.init_process_group("nccl", timeout=_TIMEOUT, device_id=own_device)
        else:
            distributed.init_process_group("gloo", timeout=_TIMEOUT)
    try:
        with reproducible_kernels(own_device):
            yield Ranks(own_device, int(os.environ.get("RANK", 0)), world_size, threads)
    finally:
        if starts_group:
            distributed.destroy_process_group()
