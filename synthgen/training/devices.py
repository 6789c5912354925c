"""Where a network runs."""

import contextlib
import ctypes
import functools
import os

import torch

from synthgen.errors import InputError

# The numbers of two of glibc's settings for malloc.
_M_TRIM_THRESHOLD = -1
_M_MMAP_MAX = -4


def choose_device(device: str) -> torch.device:
    """Return the device for `auto`, `cpu` or `gpu`. Under torchrun, each rank on a machine gets a GPU of its own."""
    if device == "gpu" and not torch.cuda.is_available():
        raise InputError("--device gpu: PyTorch finds no CUDA device here.")
    if device != "cpu" and torch.cuda.is_available():
        return torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
    return torch.device("cpu")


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
