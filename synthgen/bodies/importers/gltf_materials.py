"""The materials and textures of a glTF file."""

import numpy as np

from synthgen.bodies.importers.gltf_document import Document, Json, extension
from synthgen.bodies.importers.model import CUTOUT_ALPHA, MIN_VISIBLE_ALPHA, Material, Texture, Wrap

PICTURE_EXTENSIONS = ("EXT_texture_webp", "EXT_texture_avif", "MSFT_texture_dds")  # Pillow reads all of these.

# glTF's default is a wholly rough metal. Exporters that know only colours, such as those of CAD, do not mean that.
_MAX_METAL_ROUGHNESS = 0.9
_WRAPS: dict[int, Wrap] = {33071: "clamp", 33648: "mirror"}
_FLIP_V = np.array([[1.0, 0, 0], [0, -1, 1], [0, 0, 1]])  # glTF's v points down.


def convert_material(document: Document, index: int) -> tuple[Material, int]:
    """Return a material, and the number of the set of texture coordinates that its textures use."""
    material = document.json["materials"][index]
    pbr = material.get("pbrMetallicRoughness", {})
    if glossy := extension(material, "KHR_materials_pbrSpecularGlossiness"):
        pbr = {
            "baseColorFactor": glossy.get("diffuseFactor"),
            "baseColorTexture": glossy.get("diffuseTexture"),
            "metallicFactor": 0.0,
            "roughnessFactor": 1 - glossy.get("glossinessFactor", 1.0),
        }
    factor = pbr.get("baseColorFactor") or [1.0] * 4
    cutoffs = {"MASK": material.get("alphaCutoff", CUTOUT_ALPHA), "BLEND": MIN_VISIBLE_ALPHA}
    cutoff = cutoffs.get(material.get("alphaMode"))
    color_texture = pbr.get("baseColorTexture") or {}
    packed = pbr.get("metallicRoughnessTexture") or {}
    normal = material.get("normalTexture") or {}
    # A mesh keeps one set of texture coordinates, so a map that needs another is left out.
    uv_set = _uv_set(color_texture or packed or normal)
    packed_texture, normal_texture = (
        _convert_texture(document, use) if _uv_set(use) == uv_set else None for use in (packed, normal)
    )
    metallic, roughness = _factors(pbr, packed_texture is not None)
    converted = Material(
        color=tuple(factor[:3]),
        is_linear=True,
        texture=_convert_texture(document, color_texture),
        multiplies_colors=True,
        alpha=factor[3] if cutoff and len(factor) > 3 else 1.0,
        alpha_cutoff=cutoff or None,
        metallic=metallic,
        roughness=roughness,
        metallic_texture=packed_texture,
        roughness_texture=packed_texture,
        normal_texture=normal_texture,
        normal_scale=normal.get("scale", 1.0),
        is_glass=extension(material, "KHR_materials_transmission").get("transmissionFactor", 0) > 0.5,
    )
    return converted, uv_set


def _uv_set(use: Json) -> int:
    usual: int = use.get("texCoord", 0)
    return extension(use, "KHR_texture_transform").get("texCoord", usual)


def _factors(pbr: Json, has_map: bool) -> tuple[float | None, float | None]:
    """Return a material's metallic value and roughness, or None for what its exporter evidently left open."""
    roughness = pbr.get("roughnessFactor", 1.0)
    if "metallicFactor" not in pbr and not has_map and roughness > _MAX_METAL_ROUGHNESS:
        return None, pbr.get("roughnessFactor")
    return pbr.get("metallicFactor", 1.0), roughness


def _convert_texture(document: Document, use: Json | None) -> Texture | None:
    if not use:
        return None
    texture = document.json["textures"][use["index"]]
    image = texture.get("source", extension(texture, *PICTURE_EXTENSIONS, "KHR_texture_basisu").get("source"))
    if image is None:
        return None
    sampler = document.json["samplers"][texture["sampler"]] if "sampler" in texture else {}
    wrap = (_WRAPS.get(sampler.get("wrapS", 0), "repeat"), _WRAPS.get(sampler.get("wrapT", 0), "repeat"))

    placement = extension(use, "KHR_texture_transform")
    offset_u, offset_v = placement.get("offset", (0, 0))
    cosine = np.cos(placement.get("rotation", 0))
    sine = np.sin(placement.get("rotation", 0))
    rigid = np.array([[cosine, sine, offset_u], [-sine, cosine, offset_v], [0, 0, 1]])
    scaling = np.diag([*placement.get("scale", (1, 1)), 1])
    return Texture(document.picture(image), _FLIP_V @ rigid @ scaling @ _FLIP_V, wrap)
