"""Draws one planned view: its shadow map, its parts at 2x2 samples a pixel, and then the image itself.

The image has the panels' interiors and the background, which are shaded once a pixel, with the parts laid over them.
"""

import functools
from typing import Any

import gpu
import numpy as np

from synthgen.render.picture_cache import PictureCache
from synthgen.render.raster import panels, resources
from synthgen.render.raster.contact import ContactShading
from synthgen.render.raster.pieces import Piece, Pieces, Surroundings
from synthgen.render.raster.plan import DrawPlan
from synthgen.render.raster.shaders import compile_program
from synthgen.render.raster.shadow_painter import ShadowPainter
from synthgen.render.raster.shadows import shadow_map_side
from synthgen.render.raster.styles import Faces, compile_surface
from synthgen.render.raster.target import RenderTarget
from synthgen.render.raster.uniforms import PART_FLOATS, VIEW_FLOATS
from synthgen.sampling.scene import ABSENT, Scene
from synthgen.sampling.world import World

_TRANSPARENT = (0.0, 0.0, 0.0, 0.0)
_CLIP_DISTANCES = {"small": 0, "large": 0, "rim": 1, "interior": 4}  # That glsl/panel.glsl writes.


class Painter:
    """Must be made and used inside a render engine's `render`, where there is a GPU context.

    `size` is the canvas' width and height.
    """

    def __init__(self, world: World, size: tuple[int, int]) -> None:
        width, height = size
        self._supersampled = RenderTarget((2 * width, 2 * height), "RGBA8", depth="32F")
        # llvmpipe writes depths alone at twice the rate if no colour is attached.
        self._depth_only = gpu.types.GPUFrameBuffer(depth_slot=self._supersampled.depth)
        self._image = RenderTarget(size, "RGBA8", depth="32F")
        self._view_block = gpu.types.GPUUniformBuf(np.zeros(VIEW_FLOATS, np.float32))
        self._part_blocks = [gpu.types.GPUUniformBuf(np.zeros(PART_FLOATS, np.float32)) for _ in world.parts]

        self.shadow_side = shadow_map_side(size)
        self._shadows = ShadowPainter(world, self.shadow_side, self._view_block, self._part_blocks)
        self._contact = ContactShading(size) if world.spec.raster.contact_shading > 0 else None
        # The samplers that glsl/compose.glsl reads.
        self._layers = {"supersampled": self._supersampled.colors[0]}
        if self._contact:
            self._layers["contact_shade"] = self._contact.shade

        self._pieces = Pieces(world)
        self._surroundings = Surroundings(None, ())
        self._backgrounds = PictureCache(world.backgrounds, resources.upload_background)
        self._screen_triangle = resources.screen_triangle()
        self._surface_shader = functools.cache(functools.partial(compile_surface, world.spec))
        self._background_shader = functools.cache(functools.partial(_compile_background, list(self._layers)))
        self._opening_shader = functools.cache(_compile_opening)

    def paint(self, scenes: Scene, row: int, plan: DrawPlan) -> np.ndarray:
        """Draw the plan's view of a scene, and return it as (H, W, 4) uint8. The next call overwrites the array."""
        self._view_block.update(plan.view_blocks[row])
        for part in {*plan.in_view[row], *plan.casters[row]}:
            self._part_blocks[part].update(plan.part_blocks[row, part])
        pieces = self._pieces.in_view(scenes, row, plan)
        with_panels = [piece for piece in pieces if piece.batches.interior]
        if any(piece.style.reflective for piece in pieces):
            self._surroundings = self._pieces.surroundings(scenes, row)

        gpu.state.depth_mask_set(True)
        self._shadows.paint(scenes.shape[row].tolist(), row, plan)
        self._paint_parts(pieces, [piece for piece in with_panels if plan.hides_others[row][piece.part]])
        if self._contact:
            self._contact.paint(self._view_block, self._supersampled.depth)
        with self._image.buffer.bind():
            self._paint_image(with_panels, int(scenes.background[row]), plan.support_fills_view[row])
            return self._image.read(0, 4, "UBYTE")

    def _paint_parts(self, pieces: list[Piece], with_openings: list[Piece]) -> None:
        """Shade all but the panels' interiors."""
        gpu.state.depth_test_set("LESS")
        gpu.state.face_culling_set("FRONT")  # With y down, the faces that we see wind the other way.
        if with_openings:
            with self._depth_only.bind():
                self._depth_only.clear(depth=1.0)
                self._paint_openings(with_openings)
        with self._supersampled.buffer.bind():
            # llvmpipe clears each tile just before it draws there, which leaves the tile in the cache.
            self._supersampled.buffer.clear(color=_TRANSPARENT, depth=None if with_openings else 1.0)
            for piece in pieces:
                if piece.batches.small:
                    self._paint_faces(piece, "small", piece.batches.small)
                if piece.batches.large:
                    self._paint_faces(piece, "large", piece.batches.large)
            for piece in pieces:
                if piece.batches.rim:
                    self._paint_faces(piece, "rim", piece.batches.rim)
        gpu.state.clip_distances_set(0)

    def _paint_openings(self, pieces: list[Piece]) -> None:
        gpu.state.clip_distances_set(_CLIP_DISTANCES["interior"])
        shader = self._opening_shader()
        shader.bind()
        shader.uniform_block("view", self._view_block)
        for piece in pieces:
            shader.uniform_block("part", self._part_blocks[piece.part])
            piece.batches.interior.draw(shader)

    def _paint_image(self, with_panels: list[Piece], background: int, support_fills_view: bool) -> None:
        """Shade the panels' interiors and the background. Both lay the supersampled parts over themselves."""
        if support_fills_view and len(with_panels) == 1:
            gpu.state.depth_test_set("NONE")
        else:
            gpu.state.depth_test_set("LESS")
            self._image.buffer.clear(depth=1.0)
        gpu.state.face_culling_set("FRONT")
        for piece in with_panels:
            self._paint_faces(piece, "interior", piece.batches.interior)
        gpu.state.clip_distances_set(0)
        if support_fills_view:
            return

        gpu.state.face_culling_set("NONE")
        has_photograph = background != ABSENT
        shader = self._background_shader(has_photograph)
        shader.bind()
        _bind_samplers(shader, self._layers)
        if has_photograph:
            shader.uniform_sampler("image", self._backgrounds[background])
        self._screen_triangle.draw(shader)

    def _paint_faces(self, piece: Piece, faces: Faces, batch: Any) -> None:
        style = piece.style
        shader = self._surface_shader(style, faces)
        shader.bind()
        shader.uniform_block("view", self._view_block)
        shader.uniform_block("part", self._part_blocks[piece.part])
        if style.shadows == "part" and faces != "small":
            shader.image("nearness", self._shadows.nearness)
        else:
            _bind_samplers(shader, self._shadows.textures[style.shadows])
        bind_atlas = shader.uniform_sampler if style.is_filtered(faces) else shader.image
        if piece.atlas:
            bind_atlas("image", piece.atlas.texture)
            shader.uniform_float("atlas", piece.atlas.uniform)
        if piece.surface_map:
            bind_atlas("surface_map", piece.surface_map.texture)
        if style.reflective:
            bind_sky = shader.image if style.surface_map else shader.uniform_sampler
            bind_sky("sky", self._surroundings.sky)
            shader.uniform_float("ground", self._surroundings.ground)
            shader.uniform_float("finish", piece.finish)
        if faces == "interior":
            _bind_samplers(shader, self._layers)
        gpu.state.clip_distances_set(_CLIP_DISTANCES[faces])
        batch.draw(shader)


def _bind_samplers(shader: Any, textures: dict[str, Any]) -> None:
    for name, texture in textures.items():
        shader.uniform_sampler(name, texture)


def _compile_background(layers: list[str], photograph: bool) -> Any:
    return compile_program(
        "background",
        varyings=["no_perspective VEC2 v_uv"],
        samplers=["image", *layers],
        defines={"PHOTOGRAPH": photograph, "CONTACT_SHADING": "contact_shade" in layers},
        fragment_includes=["compose"],
    )


def _compile_opening() -> Any:
    return compile_program(
        "opening",
        attributes=panels.CORNER_ATTRIBUTES,
        outputs=[],
        blocks=["view", "part"],
        defines={"INSET": panels.OPENING_INSET_PX},
        vertex_includes=["panel"],
    )
