"""Makes Blender draw on a chosen GPU, on a machine that has several.

Blender asks EGL for its default display. NVIDIA's driver ignores CUDA_VISIBLE_DEVICES for that, and older releases of
Mesa ignore DRI_PRIME, so every process lands on one GPU. The way to choose is EGL_EXT_platform_device, which Blender
does not offer. But it calls EGL through libepoxy, which keeps each function's address in a variable. So a worker opens
its GPU's display itself, and points the variable of `eglGetDisplay` at a function that returns that display.
"""

import ctypes
import functools
import mmap
import os
import struct
from ctypes import POINTER, byref, c_char_p, c_int, c_ssize_t, c_uint, c_void_p
from importlib.util import find_spec
from typing import Any

import numpy as np

from synthgen.errors import RenderError

DEVICE_VARIABLE = "SYNTHGEN_EGL_DEVICE"  # The parent sets it to a render node's path, or to `cuda`.
_CUDA = "cuda"  # The first GPU in CUDA_VISIBLE_DEVICES.

_EGL_EXTENSIONS = 0x3055
_EGL_PLATFORM_DEVICE = 0x313F
_EGL_DRM_RENDER_NODE_FILE = 0x3377
_EGL_CUDA_DEVICE = 0x323A
_MAX_DEVICES = 256

_ELF_SYMBOL_TABLE = 2  # A section's type.
_ELF_SECTION = np.dtype(
    {
        "names": ["type", "offset", "size", "link"],
        "formats": ["<u4", "<u8", "<u8", "<u4"],
        "offsets": [4, 24, 32, 40],
        "itemsize": 64,
    }
)
_ELF_SYMBOL = np.dtype({"names": ["name", "address"], "formats": ["<u4", "<u8"], "offsets": [0, 8], "itemsize": 24})

_EPOXY_VARIABLE = "epoxy_eglGetDisplay"
_EXPORTED_SYMBOL = "PyInit_bpy"  # Its address tells where Blender's library was loaded.
_BLENDER = find_spec("bpy")  # Once bpy is imported, this would find the scripts that take its place.

_callbacks: list[Any] = []  # C keeps their addresses, so they must never be freed.


def variables_for(render_node: str) -> dict[str, str]:
    """Return the environment variables that make a worker draw on one of Mesa's GPUs, or with "" on NVIDIA's."""
    return {DEVICE_VARIABLE: render_node or _CUDA}


def can_choose_device() -> bool:
    """Return whether the installed Blender has kept the symbols by which its variable is found. It is not imported."""
    return _symbol_offset(_EPOXY_VARIABLE) is not None


def use_assigned_device() -> None:
    """Make Blender, which must have been imported, draw on the device that the environment names, if it names one.

    If EGL does not offer that GPU, it draws on the processor, and never on a GPU that may be another job's.
    """
    wanted = os.environ.get(DEVICE_VARIABLE)
    if not wanted:
        return
    egl = _Egl()
    devices = egl.devices()
    matches = [device for device in devices if egl.is_device(device, wanted)]
    matches += [device for device in devices if "EGL_MESA_device_software" in egl.string(device, _EGL_EXTENSIONS)]
    if not matches:
        raise RenderError("OpenGL offers neither the GPU that this job was given, nor Mesa's renderer for the CPU.")
    display = egl.display(matches[0])
    callback = ctypes.CFUNCTYPE(c_void_p, c_void_p)(lambda native_display: display)
    _callbacks.append(callback)
    c_void_p.from_address(_symbol_address(_EPOXY_VARIABLE)).value = ctypes.cast(callback, c_void_p).value


class _Egl:
    """The functions of EGL's device extensions."""

    def __init__(self) -> None:
        self._get_address = ctypes.CDLL("libEGL.so.1").eglGetProcAddress
        self._get_address.restype = c_void_p

    def devices(self) -> list[int]:
        """Return a handle for each device of each installed driver."""
        handles = (c_void_p * _MAX_DEVICES)()
        count = c_int()
        query = self._function("eglQueryDevicesEXT", c_uint, c_int, c_void_p, POINTER(c_int))
        query(_MAX_DEVICES, handles, byref(count))
        return [handle for handle in handles if handle]

    def is_device(self, device: int, wanted: str) -> bool:
        """Return whether a device is the one that a value of `DEVICE_VARIABLE` names."""
        if "EGL_NV_device_cuda" not in self.string(device, _EGL_EXTENSIONS):
            return self.string(device, _EGL_DRM_RENDER_NODE_FILE) == wanted
        cuda_index = c_ssize_t(-1)  # A GPU that is hidden from CUDA has none.
        query = self._function("eglQueryDeviceAttribEXT", c_uint, c_void_p, c_int, POINTER(c_ssize_t))
        query(device, _EGL_CUDA_DEVICE, byref(cuda_index))
        return wanted == _CUDA and cuda_index.value == 0

    def string(self, device: int, name: int) -> str:
        """Return one of a device's strings, or an empty one if it lacks it."""
        query = self._function("eglQueryDeviceStringEXT", c_char_p, c_void_p, c_int)
        return (query(device, name) or b"").decode()

    def display(self, device: int) -> int:
        """Return the handle of a device's display."""
        get_display = self._function("eglGetPlatformDisplayEXT", c_void_p, c_uint, c_void_p, c_void_p)
        return get_display(_EGL_PLATFORM_DEVICE, device, None)

    def _function(self, name: str, result: Any, *arguments: Any) -> Any:
        return ctypes.CFUNCTYPE(result, *arguments)(self._get_address(name.encode()))


def _symbol_address(name: str) -> int:
    """Return where Blender's loaded library keeps a symbol that it does not export."""
    offset = _symbol_offset(name)
    exported_offset = _symbol_offset(_EXPORTED_SYMBOL)
    assert _BLENDER and offset and exported_offset, "The parent has asked `can_choose_device`."
    exported_address = ctypes.cast(ctypes.CDLL(_BLENDER.origin)[_EXPORTED_SYMBOL], c_void_p).value or 0
    return exported_address - exported_offset + offset


@functools.cache
def _symbol_offset(name: str) -> int | None:
    """Return a symbol's value in the symbol table of Blender's library, which is a 64-bit ELF file."""
    if _BLENDER is None or _BLENDER.origin is None:
        return None
    with open(_BLENDER.origin, "rb") as file:
        content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    (sections_offset,) = struct.unpack_from("<Q", content, 0x28)
    (section_count,) = struct.unpack_from("<H", content, 0x3C)
    sections = np.frombuffer(content, _ELF_SECTION, section_count, sections_offset)
    for table in sections[sections["type"] == _ELF_SYMBOL_TABLE]:
        symbol_count = int(table["size"]) // _ELF_SYMBOL.itemsize
        symbols = np.frombuffer(content, _ELF_SYMBOL, symbol_count, int(table["offset"]))
        names = sections[table["link"]]
        start = int(names["offset"])
        position = content.find(f"{name}\0".encode(), start, start + int(names["size"]))
        for symbol in symbols[symbols["name"] == position - start]:
            return int(symbol["address"])
    return None
