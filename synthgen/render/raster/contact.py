"""Contact shading: darkens corners, pockets and the gaps in a pile, as far as the camera's depth buffer shows them.

It takes three steps, on a map that is coarser than the image. The first finds each texel's depth, the second how
hollow the surface around it is, and the third blurs that into a factor on the colour.
"""

import math
from typing import Any

import gpu

from synthgen.render.raster.resources import screen_triangle
from synthgen.render.raster.shaders import compile_program
from synthgen.render.raster.target import RenderTarget

_PIXELS_PER_TEXEL = 2.5
_SHARED_VIEW_MEMBERS = ("size", "contact", "depth_buffer", "support_plane")


class ContactShading:
    """For images of this width and height. `shade` is the GPUTexture of the factors that `paint` draws."""

    def __init__(self, size: tuple[int, int]) -> None:
        width, height = (math.ceil(side / _PIXELS_PER_TEXEL) for side in size)
        self._screen_triangle = screen_triangle()
        self._steps = [
            (_compile_step(step, width, height), RenderTarget((width, height), format), step == "OCCLUSION")
            for step, format in (("DEPTH", "R32F"), ("OCCLUSION", "RGBA8"), ("BLUR", "RGBA8"))
        ]
        self.shade = self._steps[-1][1].colors[0]

    def paint(self, view_block: Any, depth: Any) -> None:
        """Draw the factors of a view, from the GPUTexture with the depths of its supersampled parts."""
        gpu.state.depth_test_set("NONE")
        gpu.state.face_culling_set("NONE")
        source = depth
        for shader, target, reads_image in self._steps:
            with target.buffer.bind():
                shader.bind()
                shader.uniform_block("view", view_block)
                if reads_image:
                    shader.image("source", source)
                else:
                    shader.uniform_sampler("source", source)
                self._screen_triangle.draw(shader)
            source = target.colors[0]


def _compile_step(step: str, width: int, height: int) -> Any:
    reads_image = step == "OCCLUSION"
    return compile_program(
        "contact",
        varyings=["no_perspective VEC2 v_uv"],
        samplers=[] if reads_image else ["source"],
        images=["R32F source"] if reads_image else [],
        blocks=["view"],
        defines={step: True, "MAP_WIDTH": float(width), "MAP_HEIGHT": float(height)},
        shared_uniforms={name: f"view.{name}" for name in _SHARED_VIEW_MEMBERS},
    )
