"""Which back end and device Blender draws with. `make test-py313` runs these beside a Vulkan driver."""

import os
from importlib.metadata import version
from pathlib import Path

import numpy as np
import psutil
import pytest

import synthgen
from synthgen.errors import RenderError
from synthgen.farm.job import make_job
from synthgen.farm.local import Pool
from synthgen.farm.stream import stream
from synthgen.passes.registry import PASSES
from synthgen.render import engines, traced
from synthgen.sampling.sampler import sample

pytestmark = pytest.mark.slow

SMALL = {"textures.count": 4, "image.width": 161, "image.height": 120}
VULKAN_DRIVERS = sorted(map(str, Path("/usr/share/vulkan/icd.d").glob("lvp*.json")))


@pytest.mark.parametrize(("device", "mesa_driver"), [("auto", "zink"), ("cpu", "d3d12")])
def test_a_cabinet_has_every_pass_whatever_drivers_the_environment_names(monkeypatch, device, mesa_driver):
    for name in ("VK_DRIVER_FILES", "VK_ICD_FILENAMES", "VK_ADD_DRIVER_FILES"):
        monkeypatch.setenv(name, os.pathsep.join(VULKAN_DRIVERS))
    monkeypatch.setenv("VK_LOADER_DRIVERS_SELECT", "*")
    monkeypatch.setenv("GALLIUM_DRIVER", mesa_driver)
    job = make_job(synthgen.load_spec("cabinet", SMALL), 1, PASSES, "raster", device)
    with Pool(1, device, 120) as pool:
        samples = list(stream(pool, job, range(3)))
        loaded = [mapped.path for mapped in psutil.Process(pool.workers[0].process.pid).memory_maps()]
    assert not [path for path in loaded if "libvulkan_" in path]
    assert device == "auto" or "llvmpipe" in pool.device.name

    scenes = sample(job.world, 1, range(3))
    for row, drawn in enumerate(samples):
        cast = traced.trace_buffers(job.world, scenes, row, 0, job.buffers)
        assert drawn.image.std() > 5
        assert drawn.sensor_depth.any()
        assert set(cast) == {"mask", "depth", "normals", "coords"}
        for name, expected in cast.items():
            assert np.isclose(drawn[name], expected, atol=0.01).mean() > 0.98, name


def test_a_worker_that_finds_vulkan_all_the_same_refuses_to_draw(monkeypatch):
    if version("bpy").startswith("5.0") or not VULKAN_DRIVERS:
        pytest.skip("needs a Blender that prefers Vulkan, and a Vulkan driver")
    environment = engines.environment
    driver = {"VK_DRIVER_FILES": VULKAN_DRIVERS[0]}
    monkeypatch.setattr(engines, "environment", lambda *given: environment(*given) | driver)
    with pytest.raises(RenderError, match="chose VULKAN"):
        next(synthgen.generate(synthgen.load_spec("fine", SMALL), 1))
