"""Where a network runs, and how many processes share the work."""

import contextlib
import ctypes
import os
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import distributed

from synthgen.errors import InputError
from synthgen.resources import cores

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def choose(device: str) -> torch.device:
    if device == "gpu" and not torch.cuda.is_available():
        raise InputError("--device gpu: PyTorch finds no CUDA device here.")
    if device != "cpu" and torch.cuda.is_available():
        return torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
    return torch.device("cpu")


def has_bf16(device: torch.device) -> bool:
    """In hardware. Emulated, it is slower than fp32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    if hasattr(torch.cpu, "get_capabilities"):
        return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return bool(torch.cpu._is_avx512_bf16_supported())


def keep_freed_memory() -> None:
    """glibc hands every large tensor's pages back to the kernel, and faulting them in again takes a fifth of a step."""
    with contextlib.suppress(AttributeError, OSError):
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


@dataclass(frozen=True)
class Team:
    """The processes that torchrun started, or this one alone."""

    device: torch.device
    rank: int
    size: int
    threads: int

    def leaders(self, value: list[int]) -> list[int]:
        """The first rank's `value`, on every rank."""
        shared = [value]
        if self.size > 1:
            distributed.broadcast_object_list(shared)
        return shared[0]

    def average(self, tensors: list[torch.Tensor]) -> None:
        """In place, over the ranks."""
        if self.size > 1:
            flat = torch.cat([tensor.flatten() for tensor in tensors])
            distributed.all_reduce(flat)
            for tensor, part in zip(tensors, flat.split([t.numel() for t in tensors]), strict=True):
                tensor.copy_(part.view(tensor.shape) / self.size)


@contextlib.contextmanager
def join(device: str) -> Iterator[Team]:
    place, size = choose(device), int(os.environ.get("WORLD_SIZE", 1))
    threads = max(cores() // int(os.environ.get("LOCAL_WORLD_SIZE", 1)), 1)
    if place.type == "cuda":
        torch.cuda.set_device(place)
    elif size > 1 or "OMP_NUM_THREADS" not in os.environ:  # torchrun sets it to 1, however many cores there are
        torch.set_num_threads(threads)
    starts = size > 1 and not distributed.is_initialized()
    if starts:
        distributed.init_process_group("nccl" if place.type == "cuda" else "gloo")
    try:
        yield Team(place, int(os.environ.get("RANK", 0)), size, threads)
    finally:
        if starts:
            distributed.destroy_process_group()
