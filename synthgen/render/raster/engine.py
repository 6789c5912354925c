"""The raster engine: a Blender render engine that draws every scene of a job within one render call."""

from collections.abc import Callable, Iterable
from typing import Any

import bpy
import gpu

from synthgen.errors import RenderError
from synthgen.render import lens
from synthgen.render.frame import Device, Frame, Sink
from synthgen.render.raster.label_plan import plan_labels
from synthgen.render.raster.labels import LabelPainter
from synthgen.render.raster.painter import Painter
from synthgen.render.raster.plan import plan
from synthgen.render.raster.target import check_read_back
from synthgen.render.sensor import develop
from synthgen.sampling.scene import Scene
from synthgen.sampling.world import World

_VIEWS_PER_PLAN = 100  # Enough to share NumPy's overhead, and few enough to stay in the processor's cache.
_SOFTWARE_RENDERERS = ("llvmpipe", "softpipe", "swrast")
_UNUSED_RESOLUTION = 4  # Pixels. Blender's own render result is never looked at, so it is as small as can be.


class RasterEngine:
    """Draws the colour image and the geometry buffers with OpenGL."""

    def __init__(self, world: World, buffers: tuple[str, ...]) -> None:
        self._world = world
        self._buffers = buffers
        self._canvas_size = lens.canvas_size(world.spec)
        self._distorts = world.spec.camera.distorts

    def run(self, scenes: Callable[[Device], Iterable[Scene]], sink: Sink) -> None:
        """Call `scenes` once the device is known, and pass every view of its batches to `sink`, in order."""
        draw_all = self._draw_all
        was_called = False
        failure: BaseException | None = None

        class ContextProvider(bpy.types.RenderEngine):
            """Blender has a GPU context open while it calls `render`."""

            bl_idname = bl_label = "SYNTHGEN"
            bl_use_gpu_context = True

            def render(self, depsgraph: Any) -> None:
                nonlocal was_called, failure
                was_called = True
                try:
                    draw_all(scenes, sink)
                except BaseException as error:  # Blender would print it and report success.
                    failure = error

        bpy.utils.register_class(ContextProvider)
        settings = bpy.context.scene.render
        settings.engine = ContextProvider.bl_idname
        settings.resolution_x = settings.resolution_y = _UNUSED_RESOLUTION
        bpy.ops.render.render()
        if not was_called:
            raise RenderError("Blender could not open a graphics context.")
        if failure is not None:
            raise failure

    def _draw_all(self, scenes: Callable[[Device], Iterable[Scene]], sink: Sink) -> None:
        device = _check_device()
        painter = Painter(self._world, self._canvas_size)
        labels = LabelPainter(self._world, self._buffers, device) if self._buffers else None
        scenes_per_plan = max(_VIEWS_PER_PLAN // self._world.spec.views, 1)
        for batch in scenes(device):
            for first_row in range(0, len(batch), scenes_per_plan):
                self._draw_scenes(painter, labels, batch[first_row : first_row + scenes_per_plan], first_row, sink)

    def _draw_scenes(
        self, painter: Painter, labels: LabelPainter | None, scenes: Scene, first_row: int, sink: Sink
    ) -> None:
        """Plan and draw every view of `scenes`, which begin at `first_row` of their batch."""
        world = self._world
        spec = world.spec
        views = range(spec.views)
        K = lens.canvas_intrinsics(spec, scenes.cameras)
        plans = [plan(world, scenes, view, K[:, view], self._canvas_size, painter.shadow_side) for view in views]
        label_plans = [plan_labels(world, scenes, view, K[:, view]) for view in views if labels]
        for row in range(len(scenes)):
            for view in views:
                camera = scenes.cameras[row, view]
                image = painter.paint(scenes, row, plans[view])
                if self._distorts:
                    image = lens.bend(image, K[row, view], camera, spec.image.width, spec.image.height)
                image = develop(image, camera)
                buffers = labels.paint(label_plans[view], row, camera) if labels else {}
                sink(Frame(row=first_row + row, view=view, camera=camera, image=image, buffers=buffers))


def _check_device() -> Device:
    """Return the device of the open GPU context, or raise if it cannot be drawn with."""
    backend = gpu.platform.backend_type_get()
    if backend != "OPENGL":
        raise RenderError(f"Blender chose {backend} to draw with, and the raster engine needs OpenGL.")
    check_read_back()
    name = gpu.platform.renderer_get()
    is_software = any(renderer in name.lower() for renderer in _SOFTWARE_RENDERERS)
    return Device("cpu" if is_software else "gpu", name, bpy.app.version_string)
