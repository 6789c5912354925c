"""The variants of the program that shades surfaces. llvmpipe runs both sides of a branch, so each is compiled apart."""

from typing import Any, Literal, NamedTuple

from synthgen.render.raster import environment, panels
from synthgen.render.raster.shaders import compile_program
from synthgen.spec.model import Spec

# What is drawn. Small faces have no texture and are a few pixels across, so they are shaded at their vertices.
Faces = Literal["small", "large", "rim", "interior"]
# A part looks shadows up by depth. The support has blurred ones, which a wide penumbra blends with the sharp ones.
Shadows = Literal["none", "part", "support", "wide support"]

_SHARED_VIEW_MEMBERS = (
    *("shadow_x", "shadow_y", "shadow_z", "shadow_w", "shadow", "caster"),
    *("camera_position", "focus", "ambient", "ambient_direction", "size"),
)


class Style(NamedTuple):
    """How a piece of a part is shaded."""

    model_look: bool  # Whether it has the colours and texture coordinates of its model's file.
    textured: bool
    magnified: bool  # Whether single texels would show.
    shadows: Shadows
    reflective: bool  # Whether it mirrors its surroundings.
    all_metal: bool
    surface_map: bool

    def is_filtered(self, faces: Faces) -> bool:
        """Return whether texels are interpolated. Otherwise a pixel's four samples each take the nearest."""
        return self.magnified or faces == "interior"


def compile_surface(spec: Spec, style: Style, faces: Faces) -> Any:
    """Return the GPUShader that shades such faces in this style."""
    kinds = [light.kind for light in spec.lights.values()]
    is_panel = faces in ("rim", "interior")
    is_flat = is_panel and style.shadows != "part"  # The room's panels are. A bin's may be shaded round.
    has_lamps = set(kinds) != {"distant"}
    lights_fragments = is_panel or style.reflective or has_lamps
    defines = {
        **{f"LIGHT_{index}": kind.upper() for index, kind in enumerate(kinds)},
        **environment.DEFINES,
        "PANEL": is_panel,
        "RIM": faces == "rim",
        "INTERIOR": faces == "interior",
        "INSET": panels.RIM_WIDTH_PX if faces == "rim" else panels.INTERIOR_INSET_PX,
        "SHADE_VERTICES": faces == "small",
        "LIGHT_FRAGMENTS": lights_fragments,
        "FLAT": is_flat,
        "EVEN_LIGHT": is_flat and not has_lamps,
        "MODEL_LOOK": style.model_look,
        "TEXTURED": style.textured,
        "BILINEAR": style.is_filtered(faces),
        "PART_SHADOWS": style.shadows == "part",
        "SUPPORT_SHADOWS": "support" in style.shadows,
        "WIDE_PENUMBRA": style.shadows == "wide support",
        "REFLECTIVE": style.reflective,
        "ALL_METAL": style.all_metal,
        "SURFACE_MAP": style.surface_map,
        "CONTACT_SHADING": spec.raster.contact_shading > 0,
    }

    attributes = ["VEC4 normal"]
    if style.model_look:
        attributes += ["VEC3 color", "VEC2 uv"]
    if is_panel:
        attributes += panels.CORNER_ATTRIBUTES
    varyings = ["VEC3 v_color", "VEC2 v_uv"]
    if lights_fragments:
        varyings += ["flat VEC3 v_unshadowed"]
        varyings += ["VEC3 v_point", "flat VEC3 v_normal" if is_flat else "VEC3 v_normal"]
    else:
        varyings += ["VEC3 v_unshadowed", "VEC2 v_key", "VEC4 v_shadow_position"]

    images = ["nearness"]
    samplers = ["shadow_depth", "blurred", "sharp", "supersampled", "contact_shade"]
    atlases = samplers if style.is_filtered(faces) else images
    atlases += ["image", "surface_map"]
    sky = images if style.surface_map else samplers
    sky += ["sky"]
    lighting = ["light", "shadow_lookup", "reflection"]
    return compile_program(
        "surface",
        attributes=attributes,
        varyings=varyings,
        samplers=samplers,
        images=[f"RGBA8 {name}" for name in images],
        blocks=["view", "part"],
        constants=["VEC4 atlas", "VEC4 finish", "VEC4 ground"],
        defines=defines,
        shared_uniforms=_shared_uniforms(len(kinds)),
        vertex_includes=[*lighting, "panel"] if is_panel else lighting,
        fragment_includes=[*lighting, "atlas", "compose"],
    )


def _shared_uniforms(lights: int) -> dict[str, str]:
    uniforms = {name: f"view.{name}" for name in _SHARED_VIEW_MEMBERS}
    uniforms |= {name: f"part.{name}" for name in ("gain", "offset")}
    uniforms |= {name: name for name in ("atlas", "finish", "ground")}
    for index in range(lights):
        for name in ("light_direction", "light_color"):
            uniforms[f"{name}_{index}"] = f"view.{name}[{index}]"
    return uniforms
