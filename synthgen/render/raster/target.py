"""Framebuffers, and reading their pixels back."""

import math
from typing import Any

import gpu
import numpy as np

from synthgen.errors import RenderError

_MAX_CHANNELS = 4


class RenderTarget:
    """A framebuffer with a colour texture of each format, and with a depth texture if `depth` names its bits."""

    def __init__(self, size: tuple[int, int], *formats: str, depth: str = "") -> None:
        self.size = size
        self.colors = [gpu.types.GPUTexture(size, format=format) for format in formats]
        self.depth = gpu.types.GPUTexture(size, format=f"DEPTH_COMPONENT{depth}") if depth else None
        self.buffer = gpu.types.GPUFrameBuffer(depth_slot=self.depth, color_slots=self.colors)
        self._destinations: dict[int, tuple[Any, np.ndarray]] = {}

    def read(self, slot: int, channels: int, data_type: str) -> np.ndarray:
        """Return the (H, W, channels) pixels of a colour slot, in an array that the slot's next read overwrites.

        The target must be bound. `data_type` is "UBYTE" or "FLOAT".
        """
        if slot not in self._destinations:
            self._destinations[slot] = self._allocate(channels, data_type)
        buffer, pixels = self._destinations[slot]
        self.buffer.read_color(0, 0, *self.size, channels, slot, data_type, data=buffer)
        return pixels

    def _allocate(self, channels: int, data_type: str) -> tuple[Any, np.ndarray]:
        """Return a gpu Buffer and an array that share their memory."""
        width, height = self.size
        # Some back ends write every channel, whatever was asked. Room that is never written takes no memory.
        memory = np.zeros(height * width * _MAX_CHANNELS, np.uint8 if data_type == "UBYTE" else np.float32)
        shape = (height, width, channels)
        pixels = memory[: math.prod(shape)].reshape(shape)
        return gpu.types.Buffer(data_type, shape, pixels), pixels


def check_read_back() -> None:
    """Raise unless a known colour comes back from each kind of target that the painter reads."""
    color = (0.2, 0.4, 0.6, 0.8)
    for format, channels, data_type, white in (
        ("RGBA8", 4, "UBYTE", 255),
        ("RG32F", 2, "FLOAT", 1),
        ("RGBA32F", 3, "FLOAT", 1),
    ):
        target = RenderTarget((5, 3), format)  # An odd width shows up padded rows.
        with target.buffer.bind():
            target.buffer.clear(color=color)
            pixels = target.read(0, channels, data_type)
        if not np.allclose(pixels / white, color[:channels], atol=0.01):
            raise RenderError(
                f"{gpu.platform.renderer_get()} gives back other {format} pixels than were drawn. "
                "Try --device cpu, or another graphics driver."
            )
