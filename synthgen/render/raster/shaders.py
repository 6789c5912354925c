"""Compiles the programs in glsl/."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import gpu

from synthgen.render.raster.shadows import CONTACT, FULLY_SOFT

_FLAT_ON = ("screen", "support", "shadow")
_FOLDER = Path(__file__).parent / "glsl"


class Shaders:
    def __init__(self, lights: int, geometry: bool) -> None:
        """`geometry` says that the label program is to write normals and coordinates too."""
        lit, light = {"LIGHTS": lights}, ["VEC3 v_unshadowed", "VEC2 v_key"]
        self.surface, self.own_surface = (
            _program(
                "surface",
                "surface",
                inputs=["VEC4 normal"] + ["VEC3 color", "VEC2 uv"] * own,
                between=[*light, "VEC3 v_shadow", "VEC2 v_uv"] + ["VEC3 v_color"] * own,
                samplers=["image", "shadow_depth"],
                constants=["FLOAT texels_squared"],
                defines=lit | ({"OWN_LOOK": 1} if own else {}),
            )
            for own in (False, True)
        )
        self.shadow = _program(
            "shadow",
            "shadow",
            between=["FLOAT v_distance"],
            constants=["VEC2 viewport", "FLOAT contact"],
            defines={"FULLY_SOFT": FULLY_SOFT, "CONTACT": CONTACT},
        )
        screen = ["VEC2 v_clip"]
        self.blur = _program("screen", "blur", between=screen, samplers=["sharp"])
        self.support, self.soft_support = (
            _program(
                "support",
                "support",
                between=[*light, "VEC3 v_uv", "VEC2 v_shadow", "VEC2 v_screen"],
                samplers=["image", "blurred", "supersampled"] + ["sharp"] * wide,
                constants=["FLOAT to_blurred"],
                defines=lit | ({"WIDE_PENUMBRA": 1} if wide else {}),
            )
            for wide in (False, True)
        )
        self.background = _program("screen", "background", between=screen, samplers=["image"])
        self.opening = _program("opening", "opening")
        self.labels = _program(
            "labels",
            "labels",
            inputs=["VEC3 normal"] * geometry,
            between=["VEC3 v_seen", "VEC3 v_coords", "VEC3 v_normal"],
            outputs=["VEC2 out_label"] + ["VEC4 out_normal", "VEC4 out_coords"] * geometry,
            defines={"GEOMETRY": 1} if geometry else {},
        )


def _program(
    vertex: str,
    fragment: str,
    inputs: Sequence[str] = (),
    between: Sequence[str] = (),
    outputs: Sequence[str] = ("VEC4 out_color",),
    samplers: Sequence[str] = (),
    constants: Sequence[str] = (),
    defines: Mapping[str, float] | None = None,
) -> Any:
    """Declarations are `TYPE name`. A program that defines LIGHTS gets light.glsl."""
    info, defines = gpu.types.GPUShaderCreateInfo(), defines or {}
    info.typedef_source((_FOLDER / "blocks.glsl").read_text())
    info.uniform_buf(0, "View", "view")
    info.uniform_buf(1, "Part", "part")
    for slot, declaration in enumerate(["VEC3 position", *inputs]):
        info.vertex_in(slot, *declaration.split())
    if between:
        interface = gpu.types.GPUStageInterfaceInfo("between")
        for declaration in between:
            # Where w is always 1, the division for perspective is wasted.
            (interface.no_perspective if vertex in _FLAT_ON else interface.smooth)(*declaration.split())
        info.vertex_out(interface)
    for slot, declaration in enumerate(outputs):
        info.fragment_out(slot, *declaration.split())
    for slot, name in enumerate(samplers):
        info.sampler(slot, "FLOAT_2D", name)
    for declaration in constants:
        info.push_constant(*declaration.split())
    for name, value in defines.items():
        info.define(name, str(value))
    common = (_FOLDER / "light.glsl").read_text() if "LIGHTS" in defines else ""
    info.vertex_source(common + (_FOLDER / f"{vertex}.vert.glsl").read_text())
    info.fragment_source(common + (_FOLDER / f"{fragment}.frag.glsl").read_text())
    return gpu.shader.create_from_info(info)
