"""Framebuffers, and reading their pixels back."""

import math
from typing import Any

import gpu
import numpy as np

from synthgen.errors import RenderError

_MOST_CHANNELS = 4


class RenderTarget:
    """A framebuffer with its textures."""

    def __init__(self, size: tuple[int, int], *formats: str, depth: str = "") -> None:
        self.size = size
        self.colors = [gpu.types.GPUTexture(size, format=format) for format in formats]
        self.depth = gpu.types.GPUTexture(size, format=f"DEPTH_COMPONENT{depth}") if depth else None
        self.buffer = gpu.types.GPUFrameBuffer(depth_slot=self.depth, color_slots=self.colors)
        self._read: dict[int, tuple[Any, np.ndarray]] = {}

    def read(self, slot: int, channels: int, kind: str) -> np.ndarray:
        """The bound target's (H, W, channels) pixels, in an array that the next read overwrites."""
        if slot not in self._read:
            width, height = self.size
            # Some back ends write every channel, whatever was asked. Room that is never written takes no memory.
            room = np.zeros(height * width * _MOST_CHANNELS, np.uint8 if kind == "UBYTE" else np.float32)
            shape = (height, width, channels)
            pixels = room[: math.prod(shape)].reshape(shape)
            self._read[slot] = gpu.types.Buffer(kind, shape, pixels), pixels
        buffer, pixels = self._read[slot]
        self.buffer.read_color(0, 0, *self.size, channels, slot, kind, data=buffer)
        return pixels


def check_reading() -> None:
    """Raise unless a known colour comes back from each kind of target that the painter reads."""
    color = (0.2, 0.4, 0.6, 0.8)
    for format, channels, kind, white in (
        ("RGBA8", 4, "UBYTE", 255),
        ("RG32F", 2, "FLOAT", 1),
        ("RGBA32F", 3, "FLOAT", 1),
    ):
        target = RenderTarget((5, 3), format)  # An odd width shows up padded rows.
        with target.buffer.bind():
            target.buffer.clear(color=color)
            pixels = target.read(0, channels, kind)
        if not np.allclose(pixels / white, color[:channels], atol=0.01):
            raise RenderError(
                f"{gpu.platform.renderer_get()} gives back other {format} pixels than were drawn. "
                "Try --device cpu, or another graphics driver."
            )
