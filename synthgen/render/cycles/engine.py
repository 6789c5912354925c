"""The Cycles engine: path-traced, denoised colour. Its geometry buffers are ray cast, and so unfiltered."""

import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import bpy
import cv2
import numpy as np

from synthgen.bodies.outside import MAX_INNER_LAYERS
from synthgen.render import lens
from synthgen.render.cycles.blender_scene import BlenderScene
from synthgen.render.cycles.datablocks import restore_full_size
from synthgen.render.frame import Device, Frame, Sink
from synthgen.render.sensor import develop
from synthgen.render.traced import trace_buffers
from synthgen.sampling.scene import Scene
from synthgen.sampling.world import World

_GPU_BACKENDS = ("OPTIX", "CUDA", "HIP", "ONEAPI")  # in order of preference
# Cycles counts a sample for one pixel only. A narrow filter and then a slight blur are as soft as its own wide one,
# with less noise along edges.
_FILTER_WIDTH = 1.0  # Pixels.
_BLUR = np.array([0.04, 0.92, 0.04])
_MAX_PATH_LENGTH = 1023  # Characters in Blender's buffer for a path.


class CyclesEngine:
    """Renders each view with one call of Cycles, on a GPU unless `device` is "cpu" or there is none."""

    def __init__(self, world: World, buffers: tuple[str, ...], device: str, threads: int) -> None:
        self._world = world
        self._buffers = buffers
        self._blender_scene = BlenderScene(world, lens.canvas_size(world.spec))
        scene = bpy.context.scene
        scene.render.engine = "CYCLES"
        scene.render.threads_mode = "FIXED"
        scene.render.threads = threads
        self._frame_file = str(Path(tempfile.gettempdir(), "frame.tif"))
        _configure_output(scene, self._frame_file, transparent=bool(world.backgrounds))
        self._device = _choose_device(scene, device)
        _configure_sampling(scene, world.spec.cycles.samples)

    def run(self, scenes: Callable[[Device], Iterable[Scene]], sink: Sink) -> None:
        """Call `scenes` with the device, and pass every view of its batches to `sink`, in order."""
        spec = self._world.spec
        for batch in scenes(self._device):
            K = lens.canvas_intrinsics(spec, batch.cameras)
            for row, view in np.ndindex(len(batch), spec.views):
                scene = batch[row]
                camera = batch.cameras[row, view]
                self._blender_scene.pose(scene, view, K[row, view])
                image = self._render(int(scene.background))
                if spec.camera.distorts:
                    image = lens.bend(image, K[row, view], camera, spec.image.width, spec.image.height)
                image = develop(image, camera)
                buffers = trace_buffers(self._world, batch, row, view, self._buffers)
                sink(Frame(row=row, view=view, camera=camera, image=image, buffers=buffers))

    def _render(self, background: int) -> np.ndarray:
        """Return the posed view as (H, W, 4) uint8 RGBA, over a background photograph unless its index is -1."""
        _fit_to_view(bpy.context.scene.cycles, self._blender_scene)
        bpy.ops.render.render(write_still=True)
        pixels = cv2.cvtColor(cv2.imread(self._frame_file, cv2.IMREAD_UNCHANGED), cv2.COLOR_BGRA2RGBA)
        if background >= 0:
            pixels = self._over_background(pixels, background)
        return cv2.sepFilter2D(pixels, -1, _BLUR, _BLUR)

    def _over_background(self, pixels: np.ndarray, background: int) -> np.ndarray:
        height, width = pixels.shape[:2]
        photograph = cv2.imread(str(self._world.backgrounds.path(background)))
        photograph = cv2.cvtColor(cv2.resize(photograph, (width, height)), cv2.COLOR_BGR2RGBA)
        alpha = pixels[..., 3] / np.float32(255)
        return cv2.blendLinear(pixels, photograph, alpha, 1 - alpha)


def save_blend(path: str) -> None:
    """Save the view that was last rendered, with its images inside the file."""
    bpy.data.orphans_purge(do_recursive=True)
    for image in bpy.data.images:
        if image.type != "RENDER_RESULT":
            restore_full_size(image)
            image.pack()
            _replace_path(image, "filepath_raw", f"//{image.name}")
            for packed in image.packed_files:
                _replace_path(packed, "filepath", f"//{image.name}")
    bpy.context.scene.render.threads_mode = "AUTO"
    _replace_path(bpy.context.scene.render, "filepath", "//")
    bpy.context.preferences.filepaths.save_version = 0  # Blender would keep an older file as .blend1.
    bpy.ops.wm.save_as_mainfile(filepath=path, compress=True, relative_remap=False)


def _replace_path(owner: Any, name: str, path: str) -> None:
    """Blender saves a path's whole buffer, so the end of the old path is wiped first. People share these files."""
    setattr(owner, name, " " * _MAX_PATH_LENGTH)
    setattr(owner, name, path)


def _configure_output(scene: Any, path: str, transparent: bool) -> None:
    """Have each frame written to `path` as an uncompressed 8-bit sRGB TIFF, without tone mapping or dither."""
    scene.view_settings.view_transform = "Standard"
    scene.render.dither_intensity = 0
    scene.render.film_transparent = transparent
    settings = scene.render.image_settings
    settings.file_format = "TIFF"
    settings.color_mode = "RGBA"
    settings.color_depth = "8"
    settings.tiff_codec = "NONE"
    scene.render.filepath = path


def _configure_sampling(scene: Any, samples: int) -> None:
    """Spend the time where it lowers the error most. benchmarks/path_tracing.py measures the trade."""
    scene.render.use_persistent_data = True
    cycles = scene.cycles
    cycles.samples = samples
    cycles.use_adaptive_sampling = False
    cycles.use_light_tree = False
    cycles.sampling_pattern = "BLUE_NOISE"
    cycles.filter_width = _FILTER_WIDTH
    cycles.transparent_max_bounces = MAX_INNER_LAYERS
    cycles.caustics_reflective = False
    cycles.caustics_refractive = False
    cycles.use_denoising = True
    cycles.denoising_prefilter = "FAST"
    cycles.denoising_quality = "FAST"


def _fit_to_view(cycles: Any, posed: BlenderScene) -> None:
    """Do only the work that the view needs. Metals in a pile mirror each other, and glass has many faces."""
    has_mirrors = posed.has_metal or posed.has_glass
    cycles.diffuse_bounces = 2
    cycles.glossy_bounces = 5 if has_mirrors else 2
    cycles.max_bounces = cycles.transmission_bounces = 12 if posed.has_glass else cycles.glossy_bounces
    # Normals keep the edges of a mirror sharp. On matt surfaces, the denoiser does better without their noise.
    cycles.denoising_input_passes = "RGB_ALBEDO_NORMAL" if has_mirrors else "RGB_ALBEDO"


def _choose_device(scene: Any, requested: str) -> Device:
    """Select the first GPU that Cycles finds, unless the processor is requested, and return what was selected."""
    processor = Device("cpu", "Cycles on the processor", bpy.app.version_string)
    if requested == "cpu":
        return processor
    preferences = bpy.context.preferences.addons["cycles"].preferences
    for backend in _GPU_BACKENDS:
        gpus = [device for device in preferences.get_devices_for_type(backend) if device.type == backend]
        if gpus:
            preferences.compute_device_type = backend
            for device in preferences.devices:
                device.use = device.id == gpus[0].id
            scene.cycles.device = "GPU"
            scene.cycles.denoising_use_gpu = True
            return Device("gpu", f"{gpus[0].name} through {backend}", bpy.app.version_string)
    return processor
