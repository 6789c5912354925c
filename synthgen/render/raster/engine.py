"""The raster engine: a Blender render engine that draws every scene of a job within one render call."""

from collections.abc import Callable, Iterable
from typing import Any

import bpy
import gpu

from synthgen.errors import RenderError
from synthgen.render import lens
from synthgen.render.frame import Device, Frame, Sink
from synthgen.render.raster.painter import Painter
from synthgen.render.raster.plan import plan
from synthgen.render.raster.target import check_reading
from synthgen.render.sensor import develop
from synthgen.render.traced import trace_passes
from synthgen.sampling.scene import Scene
from synthgen.sampling.world import World

_PLANNED_VIEWS = 100  # at a time: enough to share NumPy's overhead, few enough to stay in the cache
_SOFTWARE = ("llvmpipe", "softpipe", "swrast")


class RasterEngine:
    def __init__(self, world: World, passes: tuple[str, ...]) -> None:
        self._world, self._passes = world, passes

    def run(self, scenes: Callable[[Device], Iterable[Scene]], sink: Sink) -> None:
        outcome: list[BaseException | None] = []
        draw = self._draw

        class Raster(bpy.types.RenderEngine):
            bl_idname = bl_label = "SYNTHGEN"
            bl_use_gpu_context = True

            def render(self, depsgraph: Any) -> None:
                try:
                    draw(scenes, sink)
                    outcome.append(None)
                except BaseException as error:  # Blender would print it and report success
                    outcome.append(error)

        bpy.utils.register_class(Raster)
        settings = bpy.context.scene.render
        settings.engine, settings.resolution_x, settings.resolution_y = Raster.bl_idname, 4, 4
        bpy.ops.render.render()
        if not outcome:
            raise RenderError("Blender could not open a graphics context.")
        if outcome[0]:
            raise outcome[0]

    def _draw(self, scenes: Callable[[Device], Iterable[Scene]], sink: Sink) -> None:
        if (backend := gpu.platform.backend_type_get()) != "OPENGL":
            raise RenderError(f"Blender chose {backend} to draw with, and the raster engine needs OpenGL.")
        check_reading()
        world, spec, name = self._world, self._world.spec, gpu.platform.renderer_get()
        kind = "cpu" if any(word in name.lower() for word in _SOFTWARE) else "gpu"
        size, bends = lens.canvas_size(spec), spec.camera.distorts
        painter = Painter(world, size, () if bends else self._passes)
        views = range(spec.views)
        step = max(_PLANNED_VIEWS // len(views), 1)
        for batch in scenes(Device(kind, name, bpy.app.version_string)):
            for first in range(0, len(batch), step):
                some = batch[first : first + step]
                K = lens.canvas_intrinsics(spec, some.cameras)
                plans = [plan(world, some, view, K[:, view], size, painter.shadow_side) for view in views]
                for row in range(len(some)):
                    for view in views:
                        image, camera = painter.paint(some, row, plans[view]), some.cameras[row, view]
                        if bends:
                            image = lens.bend(image, K[row, view], camera, spec.image.width, spec.image.height)
                            passes = trace_passes(world, some, row, view, self._passes)
                        else:
                            passes = painter.paint_labels(some, row, plans[view])
                        sink(Frame(first + row, view, develop(image, camera), passes))
