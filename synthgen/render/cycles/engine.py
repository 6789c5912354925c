"""The Cycles engine: path-traced, denoised colour. Its label passes are ray cast, and so unfiltered."""

import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import bpy
import cv2
import numpy as np

from synthgen.bodies.outside import MOST_LAYERS
from synthgen.render import lens
from synthgen.render.cycles.blender_scene import BlenderScene
from synthgen.render.frame import Device, Frame, Sink
from synthgen.render.sensor import develop
from synthgen.render.traced import trace_passes
from synthgen.sampling.scene import Scene
from synthgen.sampling.world import World

_BACKENDS = ("OPTIX", "CUDA", "HIP", "ONEAPI")


class CyclesEngine:
    def __init__(self, world: World, passes: tuple[str, ...], device: str, threads: int) -> None:
        self._world, self._passes = world, passes
        self._stage = BlenderScene(world, lens.canvas_size(world.spec))
        self._scene = scene = bpy.context.scene
        scene.render.engine, scene.view_settings.view_transform = "CYCLES", "Standard"
        scene.render.dither_intensity, scene.render.film_transparent = 0, bool(world.backgrounds)
        scene.render.image_settings.file_format, scene.render.image_settings.color_mode = "TIFF", "RGBA"
        scene.render.image_settings.color_depth, scene.render.image_settings.tiff_codec = "8", "NONE"
        scene.render.filepath = str(Path(tempfile.gettempdir(), "frame.tif"))
        scene.render.threads_mode, scene.render.threads = "FIXED", threads
        self._device = _choose_device(scene, device)
        tune(scene, world.spec.cycles.samples)

    def run(self, scenes: Callable[[Device], Iterable[Scene]], sink: Sink) -> None:
        world, spec = self._world, self._world.spec
        for batch in scenes(self._device):
            K = lens.canvas_intrinsics(spec, batch.cameras)
            for row, view in np.ndindex(len(batch), spec.views):
                scene, camera = batch[row], batch.cameras[row, view]
                self._stage.pose(scene, view, K[row, view])
                image = self._traced(int(scene.background))
                if spec.camera.distorts:
                    image = lens.bend(image, K[row, view], camera, spec.image.width, spec.image.height)
                sink(Frame(row, view, develop(image, camera), trace_passes(world, batch, row, view, self._passes)))

    def _traced(self, background: int) -> np.ndarray:
        bpy.ops.render.render(write_still=True)
        pixels = cv2.cvtColor(cv2.imread(self._scene.render.filepath, cv2.IMREAD_UNCHANGED), cv2.COLOR_BGRA2RGBA)
        if background < 0:
            return pixels
        photo = cv2.resize(cv2.imread(str(self._world.backgrounds.path(background))), pixels.shape[1::-1])
        alpha = pixels[..., 3] / np.float32(255)
        return cv2.blendLinear(pixels, cv2.cvtColor(photo, cv2.COLOR_BGR2RGBA), alpha, 1 - alpha)


def tune(scene: Any, samples: int) -> None:
    """Spend the time where it lowers the error most. benchmarks/path_tracing.py measures the trade."""
    cycles = scene.cycles
    scene.render.use_persistent_data = True
    cycles.samples, cycles.use_adaptive_sampling, cycles.use_light_tree = samples, False, False
    cycles.max_bounces, cycles.diffuse_bounces, cycles.glossy_bounces = 4, 3, 2
    cycles.transparent_max_bounces = MOST_LAYERS
    cycles.caustics_reflective = cycles.caustics_refractive = False
    cycles.use_denoising, cycles.denoising_prefilter, cycles.denoising_quality = True, "FAST", "FAST"


def save_blend(path: str) -> None:
    """The view last rendered, with its images inside the file."""
    for thing in [thing for thing in bpy.data.objects if thing.hide_render]:
        bpy.data.objects.remove(thing)
    bpy.data.orphans_purge(do_recursive=True)
    for image in bpy.data.images:
        if image.type != "RENDER_RESULT":
            image.pack()
            _set_path(image, "filepath_raw", f"//{image.name}")
            for packed in image.packed_files:
                _set_path(packed, "filepath", f"//{image.name}")
    bpy.context.scene.render.threads_mode = "AUTO"
    _set_path(bpy.context.scene.render, "filepath", "//")
    bpy.context.preferences.filepaths.save_version = 0
    bpy.ops.wm.save_as_mainfile(filepath=path, compress=True, relative_remap=False)


def _set_path(owner: Any, name: str, path: str) -> None:
    """Blender saves a path's whole buffer, so the end of the old path is wiped first. People share these files."""
    setattr(owner, name, " " * 1023)
    setattr(owner, name, path)


def _choose_device(scene: Any, wanted: str) -> Device:
    preferences = bpy.context.preferences.addons["cycles"].preferences
    for backend in _BACKENDS if wanted != "cpu" else ():
        gpus = [device for device in preferences.get_devices_for_type(backend) if device.type == backend]
        if gpus:
            preferences.compute_device_type = backend
            for device in preferences.devices:
                device.use = device.id == gpus[0].id
            scene.cycles.device, scene.cycles.denoising_use_gpu = "GPU", True
            return Device("gpu", f"{gpus[0].name} through {backend}", bpy.app.version_string)
    return Device("cpu", "Cycles on the processor", bpy.app.version_string)
