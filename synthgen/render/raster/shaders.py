"""Compiles the programs in glsl/. Blender wants their inputs and outputs declared here, and not in their source."""

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import gpu

from synthgen.render.raster.shadows import CONTACT_HEIGHT, FULLY_SOFT_DISTANCE

_FOLDER = Path(__file__).parent / "glsl"
# What light.glsl hands to shade.glsl and atlas.glsl.
_LIGHT_VARYINGS = ("VEC3 v_unshadowed", "VEC2 v_key")
_MATERIAL_VARYINGS = ("flat VEC3 v_light", "flat VEC3 v_gain", "flat VEC3 v_offset", "flat VEC4 v_atlas")


class Shaders:
    """The programs for scenes with this many lights. Those with variants compile each when it is first used."""

    def __init__(self, lights: int) -> None:
        self.surface = functools.cache(functools.partial(_compile_surface, lights))
        self.support = functools.cache(functools.partial(_compile_support, lights))
        self.blur = functools.cache(_compile_blur)
        self.shadow = compile_program(
            "shadow",
            varyings=["FLOAT v_distance", "flat FLOAT v_contact"],
            constants=["VEC2 viewport", "FLOAT contact"],
            defines={"FULLY_SOFT_DISTANCE": FULLY_SOFT_DISTANCE, "CONTACT_HEIGHT": CONTACT_HEIGHT},
        )
        self.background = compile_program("background", varyings=["VEC2 v_clip"], samplers=["image"])
        self.opening = compile_program("opening")


def _compile_surface(lights: int, model_look: bool, shadowed: bool, magnified: bool) -> Any:
    """Shades a part. With `model_look`, it has the colours and texture coordinates of its model's file."""
    attributes = ["VEC4 normal"]
    varyings = [*_LIGHT_VARYINGS, *_MATERIAL_VARYINGS, "VEC2 v_uv"]
    samplers = ["image"]
    if shadowed:
        varyings += ["VEC3 v_shadow", "VEC3 v_pixel", "flat VEC2 v_lookup"]
        samplers.append("shadow_depth")
    if model_look:
        attributes += ["VEC3 color", "VEC2 uv"]
        varyings.append("VEC3 v_color")
    return compile_program(
        "surface",
        attributes=attributes,
        varyings=varyings,
        samplers=samplers,
        constants=["VEC4 atlas"],
        defines={"LIGHTS": lights, "MODEL_LOOK": model_look, "SHADOWED": shadowed, "MAGNIFIED": magnified},
    )


def _compile_support(lights: int, wide_penumbra: bool) -> Any:
    """Shades the support. With `wide_penumbra`, it blends the sharp shadow map with the blurred one."""
    # Its grid is never clipped. In a triangle that is, llvmpipe can make `no_perspective` values NaN.
    interpolated = [*_LIGHT_VARYINGS, "VEC3 v_uv", "VEC2 v_shadow", "VEC2 v_screen", "VEC2 v_pixel"]
    varyings = [f"no_perspective {declaration}" for declaration in interpolated]
    varyings += [*_MATERIAL_VARYINGS, "flat FLOAT v_blurred"]
    samplers = ["image", "blurred", "supersampled"]
    if wide_penumbra:
        samplers.append("sharp")
    return compile_program(
        "support",
        varyings=varyings,
        samplers=samplers,
        constants=["VEC4 atlas"],
        defines={"LIGHTS": lights, "WIDE_PENUMBRA": wide_penumbra},
    )


def _compile_blur(taps: int) -> Any:
    """Blurs and shrinks the shadow map, with `taps` lookups along each axis."""
    return compile_program(
        "blur",
        varyings=["VEC2 v_centre", "flat FLOAT v_texel"],
        samplers=["sharp"],
        constants=["VEC2 viewport"],
        defines={"TAPS": taps},
    )


def compile_program(
    program: str,
    attributes: Sequence[str] = (),
    varyings: Sequence[str] = (),
    outputs: Sequence[str] = ("VEC4 out_color",),
    samplers: Sequence[str] = (),
    constants: Sequence[str] = (),
    defines: Mapping[str, float] | None = None,
) -> Any:
    """Return the GPUShader of `program`.vert.glsl and `program`.frag.glsl.

    Declarations are `TYPE name`, and a varying's may begin with its interpolation. Every program has the attribute
    `position`. A define that is False is left out. A program that defines LIGHTS gets the shared lighting files.
    """
    defines = defines or {}
    info = gpu.types.GPUShaderCreateInfo()
    info.typedef_source(_read_source("blocks"))
    info.uniform_buf(0, "View", "view")
    info.uniform_buf(1, "Part", "part")
    for slot, declaration in enumerate(["VEC3 position", *attributes]):
        info.vertex_in(slot, *declaration.split())
    if varyings:
        info.vertex_out(_declare_varyings(varyings))
    for slot, declaration in enumerate(outputs):
        info.fragment_out(slot, *declaration.split())
    for slot, name in enumerate(samplers):
        info.sampler(slot, "FLOAT_2D", name)
    for declaration in constants:
        info.push_constant(*declaration.split())
    for name, value in defines.items():
        if value is not False:
            info.define(name, str(value))

    vertex_source = _read_source(f"{program}.vert")
    fragment_source = _read_source(f"{program}.frag")
    if "LIGHTS" in defines:
        vertex_source = _read_source("light") + vertex_source
        fragment_source = _read_source("atlas") + _read_source("shade") + fragment_source
    info.vertex_source(vertex_source)
    info.fragment_source(fragment_source)
    return gpu.shader.create_from_info(info)


def _declare_varyings(varyings: Sequence[str]) -> Any:
    interface = gpu.types.GPUStageInterfaceInfo("varyings")
    for declaration in varyings:
        *qualifiers, glsl_type, name = declaration.split()
        interpolation = qualifiers[0] if qualifiers else "smooth"
        getattr(interface, interpolation)(glsl_type, name)
    return interface


def _read_source(name: str) -> str:
    return (_FOLDER / f"{name}.glsl").read_text()
