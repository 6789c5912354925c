"""Draws one planned view: its shadow map, its parts at 2x2 samples a pixel, and the support.

The support is the floor or the table's top, and is a scene's last part. It fills most of an image, so it is shaded
only once a pixel, and the supersampled parts are laid over it.
"""

from collections.abc import Iterable
from typing import Any

import gpu
import numpy as np

from synthgen.render.picture_cache import PictureCache
from synthgen.render.raster import resources
from synthgen.render.raster.atlas import atlas_uniform
from synthgen.render.raster.plan import DrawPlan
from synthgen.render.raster.shaders import Shaders
from synthgen.render.raster.shadows import NARROW_BLUR, shadow_map_side
from synthgen.render.raster.target import RenderTarget
from synthgen.render.raster.uniforms import PART_FLOATS, VIEW_FLOATS
from synthgen.render.weak_cache import weak_cache
from synthgen.sampling.scene import Scene
from synthgen.sampling.world import World

_TRANSPARENT = (0.0, 0.0, 0.0, 0.0)
_SUPPORT_GRID_CELLS = 4  # Along each side of the image. The support's highlight is computed at the grid's vertices.
_CONTACT_COARSENESS = 3  # Contact shadows are always blurred, so their meshes may have this many times the error.


class Painter:
    """Must be made and used inside a render engine's `render`, where there is a GPU context.

    `size` is the canvas' width and height.
    """

    def __init__(self, world: World, size: tuple[int, int]) -> None:
        self._world = world
        self._support = len(world.parts) - 1
        spec = world.spec
        self._can_be_below_support = bool(spec.scene.table or spec.randomizers or world.backgrounds)
        self._shaders = Shaders(len(spec.lights))

        width, height = size
        self.shadow_side = side = shadow_map_side(size)
        self._sharp_shadows = RenderTarget((side, side), "RGBA8", depth="16")
        self._blurred_shadows = RenderTarget((side // NARROW_BLUR, side // NARROW_BLUR), "RGBA8")
        self._supersampled = RenderTarget((2 * width, 2 * height), "RGBA8", depth="32F")
        self._image = RenderTarget(size, "RGBA8")

        self._view_block = gpu.types.GPUUniformBuf(np.zeros(VIEW_FLOATS, np.float32))
        self._part_blocks = [gpu.types.GPUUniformBuf(np.zeros(PART_FLOATS, np.float32)) for _ in world.parts]
        self._screen_triangle = resources.screen_triangle()
        self._screen_grid = resources.screen_grid(_SUPPORT_GRID_CELLS)
        self._meshes = resources.GpuMeshes()
        self._textures = PictureCache(world.textures, resources.upload_texture)
        self._backgrounds = PictureCache(world.backgrounds, resources.upload_background)
        self._model_texture = weak_cache(resources.upload_model_texture)

    def paint(self, scenes: Scene, row: int, plan: DrawPlan) -> np.ndarray:
        """Draw the plan's view of a scene, and return it as (H, W, 4) uint8. The next call overwrites the array."""
        self._view_block.update(plan.view_blocks[row])
        for part in {*plan.in_view[row], *plan.casters[row], self._support}:
            self._part_blocks[part].update(plan.part_blocks[row, part])
        shapes = scenes.shape[row].tolist()
        textures = scenes.materials.texture[row].tolist()
        keeps_model_look = scenes.materials.own[row].tolist()
        background = int(scenes.background[row])

        gpu.state.depth_mask_set(True)
        self._paint_shadows(shapes, row, plan)
        with self._supersampled.buffer.bind():
            self._paint_parts(shapes, textures, keeps_model_look, row, plan)
            if background >= 0:
                self._paint_background(background)
        with self._image.buffer.bind():
            self._paint_support(textures[self._support], plan.shadow_blur[row])
            return self._image.read(0, 4, "UBYTE")

    def _bind(self, shader: Any) -> None:
        shader.bind()
        shader.uniform_block("view", self._view_block)

    def _bind_textured(self, shader: Any, part: int, atlas: Any) -> None:
        self._bind(shader)
        shader.uniform_block("part", self._part_blocks[part])
        shader.uniform_sampler("image", atlas)
        shader.uniform_float("atlas", atlas_uniform(atlas.width, atlas.height))

    def _paint_shadows(self, shapes: list[int], row: int, plan: DrawPlan) -> None:
        """Draw the shadow map from the first light, and then a smaller, blurred copy of it."""
        width, height = plan.shadow_size[row]
        tolerances = plan.shadow_tolerance[row]
        with self._sharp_shadows.buffer.bind():
            self._sharp_shadows.buffer.clear(color=_TRANSPARENT, depth=1.0)
            gpu.state.viewport_set(0, 0, width, height)
            self._bind(self._shaders.shadow)
            self._shaders.shadow.uniform_float("viewport", (width, height))
            # Only the faces turned from the light are drawn, so lit faces cannot shadow themselves.
            gpu.state.face_culling_set("BACK")
            gpu.state.depth_test_set("LESS")
            self._paint_casters(plan.casters[row], shapes, tolerances, contact=False)
            # Contact goes into the blue channel alone, and must show under whatever else casts a shadow there.
            gpu.state.depth_test_set("NONE")
            gpu.state.color_mask_set(False, False, True, False)
            self._paint_casters(plan.on_support[row], shapes, tolerances, contact=True)
            gpu.state.color_mask_set(True, True, True, True)

        blur = plan.shadow_blur[row]
        blurred_size = (width // blur, height // blur)
        gpu.state.face_culling_set("NONE")
        with self._blurred_shadows.buffer.bind():
            self._blurred_shadows.buffer.clear(color=_TRANSPARENT)
            gpu.state.viewport_set(0, 0, *blurred_size)
            shader = self._shaders.blur(blur)
            self._bind(shader)
            shader.uniform_float("viewport", blurred_size)
            shader.uniform_sampler("sharp", self._sharp_shadows.colors[0])
            self._screen_triangle.draw(shader)

    def _paint_casters(self, parts: Iterable[int], shapes: list[int], tolerances: list[float], contact: bool) -> None:
        """Draw parts into the shadow map. With `contact`, only where they touch the support."""
        shader = self._shaders.shadow
        shader.uniform_float("contact", contact)
        coarseness = _CONTACT_COARSENESS if contact else 1
        for part in parts:
            shader.uniform_block("part", self._part_blocks[part])
            level = self._world.shapes[shapes[part]].plain.level_within(tolerances[part] * coarseness)
            self._meshes.positions_only(level).draw(shader)

    def _paint_parts(
        self, shapes: list[int], textures: list[int], keeps_model_look: list[bool], row: int, plan: DrawPlan
    ) -> None:
        """Shade all parts in view but the support, each with a random texture or with those of its model's file."""
        self._supersampled.buffer.clear(color=_TRANSPARENT, depth=1.0)
        gpu.state.depth_test_set("LESS")
        gpu.state.face_culling_set("FRONT")  # With y down, the faces that we see wind the other way.
        for part in plan.in_view[row]:
            shape = self._world.shapes[shapes[part]]
            if part == self._support:
                if self._can_be_below_support:
                    self._bind(self._shaders.opening)
                    self._shaders.opening.uniform_block("part", self._part_blocks[part])
                    self._meshes.positions_only(shape.plain.levels[0]).draw(self._shaders.opening)
                continue

            tolerance = plan.tolerance[row][part]
            shadowed = plan.receives_shadows[part]
            has_model_look = keeps_model_look[part] and bool(shape.own)
            for look in shape.own if has_model_look else (shape.plain,):
                if has_model_look:
                    atlas = self._model_texture(look)
                    magnified = look.image is not None
                else:
                    atlas = self._textures[textures[part]]
                    magnified = plan.is_magnified[row][part]
                if has_model_look and plan.is_cut[row][part]:
                    level = self._world.outside(shapes[part]).level(look, tolerance)
                else:
                    level = look.level_within(tolerance)
                shader = self._shaders.surface(has_model_look, shadowed, magnified)
                self._bind_textured(shader, part, atlas)
                if shadowed:
                    shader.uniform_sampler("shadow_depth", self._sharp_shadows.depth)
                self._meshes.shaded(level, has_model_look).draw(shader)

    def _paint_background(self, background: int) -> None:
        """Fill the pixels that no part covers with a photograph."""
        gpu.state.face_culling_set("NONE")
        photograph = self._backgrounds[background]
        shader = self._shaders.background
        shader.bind()
        shader.uniform_sampler("image", photograph)
        self._screen_triangle.draw(shader)

    def _paint_support(self, texture: int, shadow_blur: int) -> None:
        """Shade the support with its shadows, and lay the supersampled parts over it."""
        gpu.state.depth_test_set("NONE")
        gpu.state.face_culling_set("NONE")
        wide_penumbra = shadow_blur > NARROW_BLUR
        shader = self._shaders.support(wide_penumbra)
        self._bind_textured(shader, self._support, self._textures[texture])
        shader.uniform_sampler("supersampled", self._supersampled.colors[0])
        shader.uniform_sampler("blurred", self._blurred_shadows.colors[0])
        if wide_penumbra:
            shader.uniform_sampler("sharp", self._sharp_shadows.colors[0])
        self._screen_grid.draw(shader)
