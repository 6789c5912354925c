"""Where a network runs."""

import contextlib
import ctypes
import functools
import os
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from synthgen.errors import InputError

# The numbers of two of glibc's settings for malloc.
_M_TRIM_THRESHOLD = -1
_M_MMAP_MAX = -4


def choose_device(device: str) -> torch.device:
    """Return the device for `auto`, `cpu` or `gpu`. Each rank on a machine gets a GPU of its own."""
    if device == "gpu" and not torch.cuda.is_available():
        raise InputError("--device gpu: PyTorch finds no CUDA device here.")
    if device == "cpu" or not torch.cuda.is_available():
        return torch.device("cpu")
    if "LOCAL_RANK" not in os.environ:
        return torch.device("cuda", torch.cuda.current_device())
    gpu_count = torch.cuda.device_count()
    local_rank = int(os.environ["LOCAL_RANK"])
    # torchrun shows all its ranks the same GPUs. Slurm and Ray may show each rank only its own.
    if gpu_count == 1 and not torch.distributed.is_torchelastic_launched():
        return torch.device("cuda", 0)
    local_ranks = int(os.environ.get("LOCAL_WORLD_SIZE", local_rank + 1))
    if local_ranks > gpu_count:
        raise InputError(
            f"{local_ranks} ranks cannot share {gpu_count} GPU(s). Start one for each, or use --device cpu."
        )
    return torch.device("cuda", local_rank)


def to_device(values: Any, device: torch.device) -> Tensor:
    """Return numbers, an array or a tensor of the CPU on a device, with float32 for float64.

    Unlike `new_tensor` or a plain `to`, it does not wait for a GPU to finish the work that is queued.
    """
    tensor = torch.as_tensor(values)
    if tensor.dtype == torch.float64:
        tensor = tensor.float()
    if device.type == "cuda":
        tensor = tensor.pin_memory()  # A tensor that is pinned already is not copied.
    return tensor.to(device, non_blocking=True)


@contextlib.contextmanager
def reproducible_kernels(device: torch.device) -> Iterator[None]:
    """Within the block, a GPU gives the same results on every run, and its float32 has full precision."""
    if device.type != "cuda":
        yield
        return
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # cuBLAS reads it when it is first used.
    was_deterministic = torch.are_deterministic_algorithms_enabled()
    was_warning_only = torch.is_deterministic_algorithms_warn_only_enabled()
    # A backbone of the user's choice may have an operation without a deterministic kernel, and must still train.
    torch.use_deterministic_algorithms(True, warn_only=was_warning_only or not was_deterministic)
    try:
        # By default, convolutions round their float32 inputs to the ten bits of TF32.
        with torch.backends.cudnn.flags(enabled=True, benchmark=False, deterministic=True, allow_tf32=False):
            yield
    finally:
        torch.use_deterministic_algorithms(was_deterministic, warn_only=was_warning_only)


@functools.cache
def has_bf16(device: torch.device) -> bool:
    """Whether the device computes bfloat16 in hardware. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    if hasattr(torch.cpu, "get_capabilities"):
        return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return bool(torch.cpu._is_avx512_bf16_supported())


def keep_freed_memory() -> None:
    """Stop glibc from returning large tensors' pages to the kernel. Faulting them in again takes a fifth of a step."""
    with contextlib.suppress(AttributeError, OSError):
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
