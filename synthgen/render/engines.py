"""Chooses an engine, and the environment that its process must start in."""

import importlib.util
import os
import platform
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from synthgen.errors import InputError, RenderError
from synthgen.files import SHIPPED_ROOT

if TYPE_CHECKING:
    from synthgen.render.frame import Engine
    from synthgen.sampling.world import World

ENGINES = ("raster", "cycles")
DEVICES = ("auto", "cpu", "gpu")
INSTALL_HINT = (
    "Blender needs these system libraries. On Debian and Ubuntu:\n"
    f"  sudo apt-get install {(SHIPPED_ROOT / 'assets/debian-packages.txt').read_text()}"
    "If they are there and a GPU's driver is at fault, try --device cpu."
)
# Seconds without a frame, after which a worker counts as hung. Both are far above a frame's usual time.
FRAME_TIMEOUT_S = {"raster": 120.0, "cycles": 3600.0}
_BLENDER_PYTHONS = ("3.11", "3.13")  # Blender publishes each release for one Python only.
_MAX_LLVMPIPE_THREADS = 4  # Only drawing runs on them, so further cores are better spent on further workers.
_THREAD_COUNTS = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")
_MESA_EGL_VENDOR = Path("/usr/share/glvnd/egl_vendor.d/50_mesa.json")
_MESA_DRIVER_CHOICES = ("GALLIUM_DRIVER", "MESA_LOADER_DRIVER_OVERRIDE")


def require_blender() -> None:
    """Raise an InputError that says what to do if bpy is not installed. This does not import it."""
    if importlib.util.find_spec("bpy"):
        return
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        cause = "synthgen renders on x86-64 Linux only. Render there"
    elif python in _BLENDER_PYTHONS:
        cause = "it is not installed. Run `pip install bpy`"
    else:
        cause = (
            f"there is none for Python {python}. Install synthgen under Python 3.11 or 3.13 "
            "(`python3.13 -m venv .venv`, or `uv venv --python 3.13`) and render there"
        )
    raise InputError(f"Rendering needs Blender's bpy, and {cause}. Reading datasets works without it.")


def import_blender() -> None:
    """Import bpy, or raise a RenderError that names the libraries that it needs. Call it only in a worker."""
    from synthgen.render import egl  # It needs NumPy, which `--help` does not import. It must come before bpy.

    try:
        import bpy  # noqa: F401
    except ImportError as error:
        raise RenderError(f"Blender cannot be loaded: {error}.\n{INSTALL_HINT}") from error
    egl.use_assigned_device()


def environment(device: str, threads: int, scratch: str) -> dict[str, str]:
    """Return all environment variables for a worker process.

    The worker has `threads` cores to itself, and `scratch` is a folder that is removed after it.
    """
    variables = dict(os.environ)
    variables |= dict.fromkeys(_THREAD_COUNTS, "1")  # Idle BLAS threads spin.
    # With no threads of its own, llvmpipe draws on the caller's.
    variables["LP_NUM_THREADS"] = str(min(threads, _MAX_LLVMPIPE_THREADS) if threads > 1 else 0)
    variables["TMPDIR"] = scratch
    variables["BLENDER_USER_RESOURCES"] = scratch  # This keeps the user's own settings out.

    # Blender 5.3 takes Vulkan wherever it finds a driver, and bpy ignores the preference for OpenGL. Through Vulkan
    # it leaks memory with every frame, and reads back more channels than were asked. So it must find no driver.
    variables = {name: value for name, value in variables.items() if not name.startswith("VK_")}
    variables |= dict.fromkeys(("VK_DRIVER_FILES", "VK_ICD_FILENAMES"), os.path.join(scratch, "no-driver.json"))
    for name in _MESA_DRIVER_CHOICES:
        # These can name a GPU's driver in spite of LIBGL_ALWAYS_SOFTWARE. Zink is OpenGL on top of Vulkan.
        if device == "cpu" or variables.get(name) == "zink":
            variables.pop(name, None)
    if device == "cpu":
        variables["LIBGL_ALWAYS_SOFTWARE"] = "1"
        if _MESA_EGL_VENDOR.exists():
            variables["__EGL_VENDOR_LIBRARY_FILENAMES"] = str(_MESA_EGL_VENDOR)
    return variables


def create(name: str, world: "World", buffers: tuple[str, ...], device: str, threads: int) -> "Engine":
    """Return an engine that fills these geometry buffers. This imports Blender, so call it only in a worker."""
    if name == "cycles":
        from synthgen.render.cycles.engine import CyclesEngine

        return CyclesEngine(world, buffers, device, threads)
    from synthgen.render.raster.engine import RasterEngine

    return RasterEngine(world, buffers)


def save_blend(path: str) -> None:
    """Save the view that the Cycles engine last rendered. Call it only in a worker process."""
    from synthgen.render.cycles import engine

    engine.save_blend(path)
