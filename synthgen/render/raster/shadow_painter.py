"""Draws the shadow map of the first light, and a smaller, blurred copy of it for the support."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any

import gpu

from synthgen.render.raster.meshes import upload_positions
from synthgen.render.raster.plan import DrawPlan
from synthgen.render.raster.resources import screen_triangle
from synthgen.render.raster.shaders import compile_program
from synthgen.render.raster.shadows import NARROW_BLUR
from synthgen.render.raster.target import RenderTarget
from synthgen.render.weak_cache import weak_cache
from synthgen.sampling.world import World

_TRANSPARENT = (0.0, 0.0, 0.0, 0.0)
_CONTACT_COARSENESS = 3  # Contact shadows are always blurred, so their meshes may have this many times the error.


class ShadowPainter:
    """For a map with this side in texels. It reads the painter's uniform blocks, and leaves its maps in `textures`."""

    def __init__(self, world: World, side: int, view_block: Any, part_blocks: Sequence[Any]) -> None:
        self._world = world
        self._view_block = view_block
        self._part_blocks = part_blocks
        self._sharp = RenderTarget((side, side), "RGBA8", depth="16")
        self._blurred = RenderTarget((side // NARROW_BLUR, side // NARROW_BLUR), "RGBA8")
        self._screen_triangle = screen_triangle()
        self._batch = weak_cache(upload_positions)
        self._caster_shader = functools.cache(_compile_caster)
        self._blur_shader = functools.cache(_compile_blur)
        self.nearness = self._sharp.colors[0]
        # The samplers that glsl/shadow_lookup.glsl reads, for each kind of shadows that styles.py names.
        self.textures = {
            "none": {},
            "part": {"shadow_depth": self._sharp.depth},
            "support": {"blurred": self._blurred.colors[0]},
            "wide support": {"blurred": self._blurred.colors[0], "sharp": self._sharp.colors[0]},
        }

    def paint(self, shapes: list[int], row: int, plan: DrawPlan) -> None:
        """Draw the maps for one of the plan's views, whose parts have these shapes."""
        width, height = plan.shadow_size[row]
        blur = plan.shadow_blur[row]
        tolerances = plan.shadow_tolerance[row]
        with self._sharp.buffer.bind():
            self._sharp.buffer.clear(color=_TRANSPARENT, depth=1.0)
            gpu.state.viewport_set(0, 0, width, height)
            # Lookups outside the map find its border, which must stay empty even where a caster reaches beyond it.
            gpu.state.scissor_set(blur, blur, width - 2 * blur, height - 2 * blur)
            gpu.state.scissor_test_set(True)
            # Only the faces turned from the light are drawn, so lit faces cannot shadow themselves.
            gpu.state.face_culling_set("BACK")
            gpu.state.depth_test_set("LESS")
            self._paint_casters(plan.casters[row], shapes, tolerances, contact=False)
            if plan.on_support[row]:
                # Contact goes into the blue channel alone, and must show under whatever else casts a shadow there.
                gpu.state.depth_test_set("NONE")
                gpu.state.color_mask_set(False, False, True, False)
                self._paint_casters(plan.on_support[row], shapes, tolerances, contact=True)
                gpu.state.color_mask_set(True, True, True, True)
            gpu.state.scissor_test_set(False)

        blurred_size = (width // blur, height // blur)
        gpu.state.depth_test_set("NONE")
        gpu.state.face_culling_set("NONE")
        with self._blurred.buffer.bind():
            self._blurred.buffer.clear(color=_TRANSPARENT)
            gpu.state.viewport_set(0, 0, *blurred_size)
            shader = self._blur_shader(blur)
            shader.bind()
            shader.uniform_block("view", self._view_block)
            shader.uniform_float("viewport", blurred_size)
            shader.uniform_sampler("sharp", self._sharp.colors[0])
            self._screen_triangle.draw(shader)

    def _paint_casters(self, parts: Iterable[int], shapes: list[int], tolerances: list[float], contact: bool) -> None:
        """Draw parts into the shadow map. With `contact`, only where they touch the support."""
        shader = self._caster_shader(contact)
        shader.bind()
        shader.uniform_block("view", self._view_block)
        coarseness = _CONTACT_COARSENESS if contact else 1
        for part in parts:
            shader.uniform_block("part", self._part_blocks[part])
            level = self._world.shapes[shapes[part]].plain.level_within(tolerances[part] * coarseness)
            self._batch(level).draw(shader)


def _compile_caster(contact: bool) -> Any:
    return compile_program("shadow", blocks=["view", "part"], defines={"CONTACT": contact})


def _compile_blur(taps: int) -> Any:
    """Blurs and shrinks the shadow map, with `taps` lookups along each axis."""
    return compile_program(
        "blur",
        varyings=["VEC2 v_centre", "flat FLOAT v_texel"],
        samplers=["sharp"],
        blocks=["view"],
        constants=["VEC2 viewport"],
        defines={"TAPS": taps},
    )
