"""Turns an imported primitive and its material into a `Mesh`, with vertex colours and repeating textures."""

import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from synthgen.bodies.cutouts import cut_out
from synthgen.bodies.importers.model import MAX_UNIT_CHANNEL, MIN_VISIBLE_ALPHA, Material, Primitive, Texture
from synthgen.bodies.importers.references import find_referenced, read_referenced
from synthgen.bodies.mesh import Mesh, Surface
from synthgen.bodies.mesh_pictures import Picture, as_repeating, decode_picture, with_maps, with_mask
from synthgen.bodies.sources import report_missing


def is_invisible(material: Material) -> bool:
    """Return whether a material is too transparent to be drawn anywhere."""
    return material.alpha < (material.alpha_cutoff or MIN_VISIBLE_ALPHA)


class MaterialPainter:
    """Applies the materials of one file. It reads each picture once, and warns of those that it cannot."""

    def __init__(self, path: Path, default_color: tuple[int, ...]) -> None:
        self._path = path
        self._default_color = default_color
        self._pictures: dict[str | bytes, Picture | None] = {}
        self._combined: dict[Material, tuple[Picture, Texture] | None] = {}

    def paint(self, primitive: Primitive) -> Mesh:
        """Return the primitive as a mesh in its own frame, without the parts that are transparent."""
        material = primitive.material
        mesh = Mesh.plain(primitive.vertices, primitive.faces, self._default_color)
        if primitive.uv is not None:
            mesh.uv[:] = np.nan_to_num(primitive.uv, posinf=0, neginf=0)
        combined = self._combine_textures(material)
        picture, texture = combined if combined and primitive.uv is not None else (None, None)

        has_texture = picture and material.texture and self._picture(material.texture)
        if has_texture and not material.multiplies_colors:
            mesh.colors[:] = 255
        elif material.color is not None or primitive.colors is not None:
            mesh.colors[:] = _vertex_colors(primitive)
        if picture and texture:
            transform = texture.transform
            uv, picture = as_repeating(mesh.uv @ transform[:2, :2].T + transform[:2, 2], picture, texture.wrap)
            mesh = replace(mesh, uv=uv, image=picture.rgb)
        mesh = replace(mesh, surface=self._surface(material, texture, picture))

        if material.alpha_cutoff is None:
            return mesh
        alpha = np.full(len(mesh.vertices), material.alpha)
        if primitive.colors is not None and primitive.colors.shape[1] == 4:
            alpha *= primitive.colors[:, 3]
        return cut_out(mesh, alpha, picture.alpha if picture else None, material.alpha_cutoff)

    def _combine_textures(self, material: Material) -> tuple[Picture, Texture] | None:
        """Return all of a material's pictures as one, and the texture that says how that lies on a mesh."""
        if material not in self._combined:
            textures = [material.texture, material.mask, *_maps_of(material)]
            leading = next((texture for texture in textures if texture and self._picture(texture)), None)
            self._combined[material] = (self._combine(material, leading), leading) if leading else None
        return self._combined[material]

    def _combine(self, material: Material, leading: Texture) -> Picture:
        picture = self._picture(material.texture) if material.texture else None
        if material.mask and (mask := self._picture(material.mask)):
            picture = with_mask(picture, mask)
        picture = picture or Picture(np.full((1, 1, 3), 255, np.uint8), None)
        normals, roughness, metallic = (self._map(texture, leading) for texture in _maps_of(material))
        if any(texture and not _is_aligned(texture, leading) for texture in _maps_of(material)):
            message = f"{self._path}: a map is left out, since it is not scaled and placed as its colour texture is."
            warnings.warn(message, stacklevel=2)
        return with_maps(picture, normals, roughness, metallic, material.normal_scale)

    def _map(self, texture: Texture | None, leading: Texture | None) -> np.ndarray | None:
        """Return the pixels of a map, if it can be read and shares the texture coordinates of `leading`."""
        picture = self._picture(texture) if texture and leading and _is_aligned(texture, leading) else None
        return picture.rgb if picture else None

    def _surface(self, material: Material, leading: Texture | None, picture: Picture | None) -> Surface:
        def factor(value: float | None, texture: Texture | None) -> float | None:
            if texture and self._map(texture, leading) is None:
                return None  # It is a factor on a map that is not there, and means little alone.
            if value is None:
                return 1.0 if texture else None
            return float(np.nan_to_num(value).clip(0, 1))

        return Surface(
            metallic=factor(material.metallic, material.metallic_texture),
            roughness=factor(material.roughness, material.roughness_texture),
            map=picture.surface_map if picture else None,
            is_glass=material.is_glass,
        )

    def _picture(self, texture: Texture) -> Picture | None:
        if texture.source not in self._pictures:
            self._pictures[texture.source] = self._read_picture(texture.source)
        return self._pictures[texture.source]

    def _read_picture(self, source: str | bytes) -> Picture | None:
        name = source if isinstance(source, str) else f"inside {self._path.name}"
        try:
            if isinstance(source, bytes):
                return decode_picture(source)
            if file := find_referenced(source, self._path.parent):
                return decode_picture(read_referenced(file))
            problem = "is missing"
        except Image.UnidentifiedImageError:
            problem = "is not in a format that can be read, such as PNG or JPEG"
        except (OSError, ValueError, SyntaxError, EOFError) as error:
            problem = f"cannot be read ({error})"
        report_missing(name, f"{self._path}: its texture {name} {problem}, so that part gets a plain colour.")
        return None


def _maps_of(material: Material) -> list[Texture | None]:
    return [material.normal_texture, material.roughness_texture, material.metallic_texture]


def _is_aligned(texture: Texture, other: Texture) -> bool:
    return np.allclose(texture.transform, other.transform)


def _vertex_colors(primitive: Primitive) -> np.ndarray:
    """Return uint8 sRGB from the material's colour and the vertices' own.

    Only glTF says how the two combine. Elsewhere the vertices' colours win, unless they are greys: those are an
    exporter's default or baked shading, and only darken the material's colour where they vary.
    """
    material = primitive.material
    colors = np.ones(3) if material.color is None else np.array(material.color, float)
    if primitive.colors is not None:
        own = primitive.colors[:, :3]
        if own.max() > MAX_UNIT_CHANNEL:  # OBJ has no rule, and 0 to 255 is in use too.
            own = own / 255
        if material.multiplies_colors or material.color is None:
            colors = colors * own
        elif (own != own[:, :1]).any():
            colors = own
        elif own.any():
            colors = colors * own / own.max()
    colors = np.nan_to_num(colors).clip(0, 1)
    if material.is_linear:
        colors = np.where(colors <= 0.0031308, 12.92 * colors, 1.055 * colors ** (1 / 2.4) - 0.055)
    return np.round(255 * colors).astype(np.uint8)
