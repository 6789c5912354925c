"""The check of a GPU against the processor. Mesa's software device, chosen as a GPU would be, stands in for one."""

import subprocess
import sys

import numpy as np
import pytest

from synthgen.dataset.sample import Sample
from synthgen.errors import RenderError
from synthgen.farm import self_test
from synthgen.render import egl, engines
from synthgen.render.frame import Device

pytestmark = pytest.mark.slow

GPU = Device("gpu", "A described GPU", "5.0.1")
SLOT = egl.variables_for("/dev/dri/absent")
FAULTS = {
    "mask": lambda mask: np.roll(mask, 1, axis=1),
    "depth": lambda depth: depth * 1.005,
    "normals": lambda normals: normals * [1, -1, 1],
    "coords": lambda coords: coords[..., ::-1],
    "image": lambda image: (255 * (image / 255) ** 2.2).astype(np.uint8),
}
# It prints whether Blender's context is on the display of one of EGL's devices, and not on the default display.
WHICH_DISPLAY = """
import ctypes, os
from synthgen.render import egl, engines
engines.import_blender()
import bpy

class Probe(bpy.types.RenderEngine):
    bl_idname = bl_label = "PROBE"
    bl_use_gpu_context = True

    def render(self, depsgraph):
        current = ctypes.CDLL("libEGL.so.1").eglGetCurrentDisplay
        current.restype = ctypes.c_void_p
        library = egl._Egl()
        print("chosen:", current() in map(library.display, library.devices()), flush=True)
        os._exit(0)

bpy.utils.register_class(Probe)
bpy.context.scene.render.engine = "PROBE"
bpy.ops.render.render()
"""


@pytest.fixture(scope="module")
def samples():
    return self_test.render_trial("raster", "auto", SLOT)[1]


def check_with(monkeypatch, on_gpu, on_cpu):
    trials = {"gpu": (GPU, on_gpu), "cpu": (None, on_cpu)}
    monkeypatch.setattr(self_test, "render_trial", lambda engine, device, slot: trials[device])
    self_test.check_gpu_once(GPU, "raster", SLOT)


@pytest.mark.parametrize("name", FAULTS)
def test_one_wrong_frame_fails_every_time(samples, monkeypatch, tmp_path, name):
    monkeypatch.setenv("SYNTHGEN_CACHE", str(tmp_path))
    wrong = Sample(samples[-1] | {name: FAULTS[name](samples[-1][name])})
    for _ in range(2):
        with pytest.raises(RenderError, match="colours differ" if name == "image" else f"`{name}` differs"):
            check_with(monkeypatch, [*samples[:-1], wrong], samples)


def test_a_gpu_that_only_rounds_otherwise_passes_and_is_remembered(samples, monkeypatch, tmp_path):
    monkeypatch.setenv("SYNTHGEN_CACHE", str(tmp_path))
    rounded = [Sample(sample | {"image": sample.image | 1, "depth": sample.depth + 0.001}) for sample in samples]
    check_with(monkeypatch, rounded, samples)
    monkeypatch.setattr(self_test, "render_trial", None)
    self_test.check_gpu_once(GPU, "raster", SLOT)
    assert len(list(tmp_path.glob("self-test-*.txt"))) == 1


def test_blender_draws_on_the_device_that_is_chosen(tmp_path):
    variables = engines.environment("auto", 1, str(tmp_path)) | SLOT
    result = subprocess.run([sys.executable, "-c", WHICH_DISPLAY], env=variables, capture_output=True, text=True)
    assert "chosen: True" in result.stdout, result.stdout + result.stderr
