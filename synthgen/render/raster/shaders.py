"""Compiles the programs in glsl/. Blender wants their inputs and outputs declared here, and not in their source."""

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import gpu

_FOLDER = Path(__file__).parent / "glsl"
_BLOCK_TYPES = {"view": "View", "part": "Part"}  # In blocks.glsl. A block has the same slot in every program.


def compile_program(
    program: str,
    attributes: Sequence[str] = (),
    varyings: Sequence[str] = (),
    outputs: Sequence[str] = ("VEC4 out_color",),
    samplers: Sequence[str] = (),
    images: Sequence[str] = (),
    blocks: Sequence[str] = (),
    constants: Sequence[str] = (),
    defines: Mapping[str, float | str] | None = None,
    shared_uniforms: Mapping[str, str] | None = None,
    vertex_includes: Sequence[str] = (),
    fragment_includes: Sequence[str] = (),
) -> Any:
    """Return the GPUShader of `program`.vert.glsl and `program`.frag.glsl, each preceded by the files it includes.

    Declarations are `TYPE name`. A varying's may begin with its interpolation, and an image's type is its format.
    Every program has the attribute `position`. A define that is False is left out.

    `shared_uniforms` has the vec4 uniforms that both stages know as `u_NAME`, by that name. The vertex shader hands
    them on with COPY_UNIFORMS, and the linker drops those that the fragment shader does not read.
    """
    shared_uniforms = shared_uniforms or {}
    info = gpu.types.GPUShaderCreateInfo()
    if blocks:
        info.typedef_source(_read_source("blocks"))
    for name in blocks:
        info.uniform_buf(list(_BLOCK_TYPES).index(name), _BLOCK_TYPES[name], name)
    for slot, declaration in enumerate(["VEC3 position", *attributes]):
        info.vertex_in(slot, *declaration.split())
    varyings = [*varyings, *(f"flat VEC4 v_{name}" for name in shared_uniforms)]
    if varyings:
        info.vertex_out(_declare_varyings(varyings))
    for slot, declaration in enumerate(outputs):
        info.fragment_out(slot, *declaration.split())
    for slot, name in enumerate(samplers):
        info.sampler(slot, "FLOAT_2D", name)
    for slot, declaration in enumerate(images):
        format, name = declaration.split()
        if format == "R32UI":  # For atomic operations.
            info.image(slot, format, "UINT_2D", name, qualifiers={"READ", "WRITE"})
        else:
            info.image(slot, format, "FLOAT_2D", name, qualifiers={"READ"})
    for declaration in constants:
        info.push_constant(*declaration.split())
    for name, value in (defines or {}).items():
        if value is not False:
            info.define(name, str(value))

    vertex_lines = [f"#define u_{name} {source}" for name, source in shared_uniforms.items()]
    vertex_lines.append("#define COPY_UNIFORMS " + " ".join(f"v_{name} = u_{name};" for name in shared_uniforms))
    fragment_lines = [f"#define u_{name} v_{name}" for name in shared_uniforms]
    info.vertex_source("\n".join([*vertex_lines, *map(_read_source, [*vertex_includes, f"{program}.vert"])]))
    info.fragment_source("\n".join([*fragment_lines, *map(_read_source, [*fragment_includes, f"{program}.frag"])]))
    return gpu.shader.create_from_info(info)


def _declare_varyings(varyings: Sequence[str]) -> Any:
    interface = gpu.types.GPUStageInterfaceInfo("varyings")
    for declaration in varyings:
        *qualifiers, glsl_type, name = declaration.split()
        interpolation = qualifiers[0] if qualifiers else "smooth"
        getattr(interface, interpolation)(glsl_type, name)
    return interface


@functools.cache
def _read_source(name: str) -> str:
    return (_FOLDER / f"{name}.glsl").read_text()
