"""Draws one planned view: its shadow map, its parts at 2x2 samples a pixel, the support, the label passes."""

import functools
from collections.abc import Collection, Iterable
from typing import Any

import gpu
import numpy as np

from synthgen.render.library import Library
from synthgen.render.raster import atlas, resources
from synthgen.render.raster.plan import PART_FLOATS, VIEW_FLOATS, Plan
from synthgen.render.raster.shaders import Shaders
from synthgen.render.raster.target import RenderTarget
from synthgen.sampling.scene import Scene
from synthgen.sampling.world import World

_CLEAR = (0.0, 0.0, 0.0, 0.0)


class Painter:
    """Must be made and used inside a render engine's `render`, where there is a GPU context."""

    def __init__(self, world: World, size: tuple[int, int], passes: Collection[str]) -> None:
        self._world, self._passes = world, passes
        self._geometry = bool({"normals", "coords"} & set(passes))
        self._shaders = Shaders(len(world.spec.lights))
        self.shadow_side = int(np.clip(9 * max(size) // 16, 128, 2048)) * 2
        self._shadow = RenderTarget((self.shadow_side,) * 2, "RGBA8", depth="16")
        self._blurred = RenderTarget((self.shadow_side // 2,) * 2, "RGBA8")
        self._supersampled = RenderTarget((2 * size[0], 2 * size[1]), "RGBA8", depth="32F")
        self._image = RenderTarget(size, "RGBA8")
        self._labels = RenderTarget(size, "RG32F", *["RGBA32F"] * 2 * self._geometry, depth="32F") if passes else None
        self._view = gpu.types.GPUUniformBuf(np.zeros(VIEW_FLOATS, np.float32))
        self._parts = [gpu.types.GPUUniformBuf(np.zeros(PART_FLOATS, np.float32)) for _ in world.parts]
        self._screen = resources.batch(None, position=np.array([[-1, -1, 0], [3, -1, 0], [-1, 3, 0]]))
        self._grid = resources.screen_grid(4)
        self._meshes = resources.Meshes()
        self._textures = Library(world.textures, resources.texture)
        self._backgrounds = Library(world.backgrounds, resources.picture)
        self._own_texture = functools.cache(resources.own_texture)
        spec = world.spec
        self._anything_below = bool(spec.scene.table or spec.randomizers or world.backgrounds)

    def paint(self, scenes: Scene, row: int, plan: Plan) -> np.ndarray:
        """The (H, W, 4) image of the plan's view of a scene."""
        self._view.update(plan.views[row])
        for part in {*plan.drawn[row], *plan.casters[row], len(self._parts) - 1}:
            self._parts[part].update(plan.parts[row, part])
        shapes, textures = scenes.shape[row].tolist(), scenes.materials.texture[row].tolist()
        gpu.state.depth_mask_set(True)
        self._paint_shadows(shapes, row, plan)
        with self._supersampled.buffer.bind():
            self._paint_parts(shapes, textures, scenes.materials.own[row].tolist(), row, plan)
            if scenes.background[row] >= 0:
                gpu.state.face_culling_set("NONE")
                self._fill(self._shaders.background, self._screen, image=self._backgrounds[int(scenes.background[row])])
        with self._image.buffer.bind():
            self._paint_support(textures[-1], plan.blur[row])
            return self._image.read(0, 4, "UBYTE")

    def paint_labels(self, scenes: Scene, row: int, plan: Plan) -> dict[str, np.ndarray]:
        """The passes of the view just painted, from the full meshes at one sample a pixel."""
        if self._labels is None:
            return {}
        with self._labels.buffer.bind():
            self._paint_labels(self._labels, scenes.shape[row].tolist(), plan.drawn[row], plan.cut[row])
            label = self._labels.read(0, 2, "FLOAT")
            passes = {"mask": label[..., 0], "depth": label[..., 1]}
            for slot, name in enumerate(("normals", "coords"), 1):
                if name in self._passes:
                    passes[name] = self._labels.read(slot, 3, "FLOAT")
        return {name: passes[name] for name in self._passes}

    def _use(self, shader: Any) -> Any:
        shader.bind()
        shader.uniform_block("view", self._view)
        return shader

    def _textured(self, shader: Any, part: int, texture: Any) -> Any:
        self._use(shader).uniform_block("part", self._parts[part])
        shader.uniform_sampler("image", texture)
        shader.uniform_float("atlas", atlas.measures(texture.width, texture.height))
        return shader

    def _fill(self, shader: Any, mesh: Any, **samplers: Any) -> None:
        shader.bind()
        for name, texture in samplers.items():
            shader.uniform_sampler(name, texture)
        mesh.draw(shader)

    def _paint_shadows(self, shapes: list[int], row: int, plan: Plan) -> None:
        def draw(parts: Iterable[int], contact: bool) -> None:
            shader.uniform_float("contact", contact)
            for part in parts:
                shader.uniform_block("part", self._parts[part])
                level = self._world.shapes[shapes[part]].plain.within(
                    plan.shadow_tolerance[row][part] * (1 + 2 * contact)
                )
                self._meshes.outline(level).draw(shader)

        size, blur = plan.shadow_size[row], plan.blur[row]
        with self._shadow.buffer.bind():
            self._shadow.buffer.clear(color=_CLEAR, depth=1.0)
            gpu.state.viewport_set(0, 0, *size)
            shader = self._use(self._shaders.shadow)
            shader.uniform_float("viewport", size)
            # Only the faces turned from the light are drawn, so lit faces cannot shadow themselves.
            gpu.state.face_culling_set("BACK")
            gpu.state.depth_test_set("LESS")
            draw(plan.casters[row], contact=False)
            # Contact must show under whatever else casts a shadow there.
            gpu.state.depth_test_set("NONE")
            gpu.state.color_mask_set(False, False, True, False)
            draw(plan.standing[row], contact=True)
            gpu.state.color_mask_set(True, True, True, True)
        gpu.state.face_culling_set("NONE")
        with self._blurred.buffer.bind():
            self._blurred.buffer.clear(color=_CLEAR)
            gpu.state.viewport_set(0, 0, size[0] // blur, size[1] // blur)
            shader = self._use(self._shaders.blur(blur))
            shader.uniform_float("viewport", (size[0] // blur, size[1] // blur))
            self._fill(shader, self._screen, sharp=self._shadow.colors[0])

    def _paint_parts(self, shapes: list[int], textures: list[int], own: list[bool], row: int, plan: Plan) -> None:
        self._supersampled.buffer.clear(color=_CLEAR, depth=1.0)
        gpu.state.depth_test_set("LESS")
        gpu.state.face_culling_set("FRONT")  # with y down, the faces that we see wind the other way
        for part in plan.drawn[row]:
            shape = self._world.shapes[shapes[part]]
            if part == len(shapes) - 1:
                if self._anything_below:
                    shader = self._use(self._shaders.opening)
                    shader.uniform_block("part", self._parts[part])
                    self._meshes.outline(shape.plain.levels[0]).draw(shader)
                continue
            keeps = own[part] and bool(shape.own)
            for look in shape.own if keeps else (shape.plain,):
                texture = self._own_texture(look) if keeps else self._textures[textures[part]]
                shadowed, magnified = (
                    plan.shadowed[part],
                    look.image is not None if keeps else plan.magnified[row][part],
                )
                shader = self._textured(self._shaders.surface(keeps, shadowed, magnified), part, texture)
                if shadowed:
                    shader.uniform_sampler("shadow_depth", self._shadow.depth)
                if keeps and plan.cut[row][part]:
                    level = self._world.outside(shapes[part]).level(look, plan.tolerance[row][part])
                else:
                    level = look.within(plan.tolerance[row][part])
                self._meshes.shaded(level, keeps).draw(shader)

    def _paint_support(self, texture: int, blur: int) -> None:
        gpu.state.depth_test_set("NONE")
        gpu.state.face_culling_set("NONE")
        shader = self._textured(self._shaders.support(blur > 2), -1, self._textures[texture])
        maps = {"blurred": self._blurred.colors[0]} | ({"sharp": self._shadow.colors[0]} if blur > 2 else {})
        self._fill(shader, self._grid, supersampled=self._supersampled.colors[0], **maps)

    def _paint_labels(self, target: RenderTarget, shapes: list[int], drawn: list[int], cut: list[bool]) -> None:
        gpu.state.depth_test_set("LESS")
        target.buffer.clear(color=_CLEAR, depth=1.0)
        shader = self._use(self._shaders.labels(self._geometry))
        for part in drawn:
            shader.uniform_block("part", self._parts[part])
            if cut[part]:
                gpu.state.face_culling_set("FRONT")
                self._meshes.exact(self._world.outside(shapes[part]).culled, self._geometry).draw(shader)
                gpu.state.face_culling_set("NONE")
            else:
                self._meshes.exact(self._world.shapes[shapes[part]].mesh, self._geometry).draw(shader)
