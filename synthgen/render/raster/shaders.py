"""Compiles the programs in glsl/."""

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import gpu

from synthgen.render.raster.shadows import CONTACT, FULLY_SOFT

_FOLDER = Path(__file__).parent / "glsl"
_LIT = [
    "VEC3 v_unshadowed",
    "VEC2 v_key",
    "flat VEC3 v_light",
    "flat VEC3 v_gain",
    "flat VEC3 v_offset",
    "flat VEC4 v_atlas",
]


class Shaders:
    """Each variant is compiled when it is first used."""

    def __init__(self, lights: int) -> None:
        self._lights = {"LIGHTS": lights}
        self.surface, self.support = functools.cache(self._surface), functools.cache(self._support)
        self.blur, self.labels = functools.cache(_blur), functools.cache(_labels)
        self.shadow = _program(
            "shadow",
            "shadow",
            between=["FLOAT v_distance", "flat FLOAT v_contact"],
            constants=["VEC2 viewport", "FLOAT contact"],
            defines={"FULLY_SOFT": FULLY_SOFT, "CONTACT": CONTACT},
        )
        self.background = _program("screen", "background", between=["VEC2 v_clip"], samplers=["image"])
        self.opening = _program("opening", "opening")

    def _surface(self, own: bool, shadowed: bool, magnified: bool) -> Any:
        shadow = ["VEC3 v_shadow", "VEC3 v_pixel", "flat VEC2 v_lookup"]
        return _program(
            "surface",
            "surface",
            inputs=["VEC4 normal"] + ["VEC3 color", "VEC2 uv"] * own,
            between=[*_LIT, "VEC2 v_uv"] + shadow * shadowed + ["VEC3 v_color"] * own,
            samplers=["image"] + ["shadow_depth"] * shadowed,
            constants=["VEC4 atlas"],
            defines=self._lights | {"OWN_LOOK": own, "SHADOWED": shadowed, "MAGNIFIED": magnified},
        )

    def _support(self, wide: bool) -> Any:
        between = [*_LIT, "VEC3 v_uv", "VEC2 v_shadow", "VEC2 v_screen", "VEC2 v_pixel", "flat FLOAT v_blurred"]
        return _program(
            "support",
            "support",
            # Its grid is never clipped. In a triangle that is, llvmpipe can make such values NaN.
            between=[each if each.startswith("flat") else f"no_perspective {each}" for each in between],
            samplers=["image", "blurred", "supersampled"] + ["sharp"] * wide,
            constants=["VEC4 atlas"],
            defines=self._lights | {"WIDE_PENUMBRA": wide},
        )


def _blur(taps: int) -> Any:
    between = ["VEC2 v_middle", "flat FLOAT v_texel"]
    return _program(
        "blur", "blur", between=between, samplers=["sharp"], constants=["VEC2 viewport"], defines={"TAPS": taps}
    )


def _labels(geometry: bool) -> Any:
    """`geometry` says that it is to write normals and coordinates too."""
    return _program(
        "labels",
        "labels",
        inputs=["VEC3 normal"] * geometry,
        between=["VEC3 v_seen", "VEC3 v_coords", "VEC3 v_normal", "flat FLOAT v_id"],
        outputs=["VEC2 out_label"] + ["VEC4 out_normal", "VEC4 out_coords"] * geometry,
        defines={"GEOMETRY": geometry},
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
    """Declarations are `TYPE name`. A program that defines LIGHTS gets the shared files, and False defines nothing."""
    info, defines = gpu.types.GPUShaderCreateInfo(), defines or {}
    info.typedef_source((_FOLDER / "blocks.glsl").read_text())
    info.uniform_buf(0, "View", "view")
    info.uniform_buf(1, "Part", "part")
    for slot, declaration in enumerate(["VEC3 position", *inputs]):
        info.vertex_in(slot, *declaration.split())
    if between:
        interface = gpu.types.GPUStageInterfaceInfo("between")
        for kind, *declared in (f"smooth {declaration}".split()[-3:] for declaration in between):
            getattr(interface, kind)(*declared)
        info.vertex_out(interface)
    for slot, declaration in enumerate(outputs):
        info.fragment_out(slot, *declaration.split())
    for slot, name in enumerate(samplers):
        info.sampler(slot, "FLOAT_2D", name)
    for declaration in constants:
        info.push_constant(*declaration.split())
    for name, value in defines.items():
        if value is not False:
            info.define(name, str(value))

    def source(own: str, *shared: str) -> str:
        return "".join((_FOLDER / f"{name}.glsl").read_text() for name in (*shared * ("LIGHTS" in defines), own))

    info.vertex_source(source(f"{vertex}.vert", "light"))
    info.fragment_source(source(f"{fragment}.frag", "atlas", "shade"))
    return gpu.shader.create_from_info(info)
