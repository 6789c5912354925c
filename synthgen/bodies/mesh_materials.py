"""Turns an imported primitive and its material into a `Mesh`, with vertex colours and one repeating texture."""

import io
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image

from synthgen.bodies.cutouts import cut_out
from synthgen.bodies.importers.model import MAX_UNIT_CHANNEL, MIN_VISIBLE_ALPHA, Material, Primitive, Texture, Wrap
from synthgen.bodies.importers.references import find_referenced, read_referenced
from synthgen.bodies.mesh import Mesh
from synthgen.bodies.sources import report_missing
from synthgen.images import check_image_size, pillow_limit, to_rgb

MAX_TEXTURE_SIDE = 1024  # Pixels. Larger textures are scaled down, since every worker holds them all in memory.

_UV_TOLERANCE = 1e-3  # Coordinates that leave the picture by less than this are only rounded.
_MAX_CLAMPED_MARGIN = 4  # In sides of the picture. Farther out a clamped picture does not change, so uv is clipped.
# Not all that Pillow knows: it hands some formats to other programs.
_PICTURE_FORMATS = ("PNG", "JPEG", "WEBP", "AVIF", "BMP", "TGA", "TIFF", "GIF", "DDS", "PPM", "PSD", "JPEG2000")


@dataclass(frozen=True, eq=False)
class _Picture:
    rgb: np.ndarray  # (h, w, 3) uint8
    alpha: np.ndarray | None  # (h, w) uint8


def texture_array(image: Image.Image) -> np.ndarray:
    """Return an image as an (h, w, 3) uint8 texture, scaled down to `MAX_TEXTURE_SIDE` if it is larger."""
    check_image_size(image, "A mesh's texture")
    image = to_rgb(image)
    image.thumbnail((MAX_TEXTURE_SIDE, MAX_TEXTURE_SIDE))
    return np.array(image)


def is_invisible(material: Material) -> bool:
    """Return whether a material is too transparent to be drawn anywhere."""
    return material.alpha < (material.alpha_cutoff or MIN_VISIBLE_ALPHA)


class MaterialPainter:
    """Applies the materials of one file. It reads each picture once, and warns of those that it cannot."""

    def __init__(self, path: Path, default_color: tuple[int, ...]) -> None:
        self._path = path
        self._default_color = default_color
        self._pictures: dict[str | bytes, _Picture | None] = {}

    def paint(self, primitive: Primitive) -> Mesh:
        """Return the primitive as a mesh in its own frame, without the parts that are transparent."""
        material = primitive.material
        mesh = Mesh.plain(primitive.vertices, primitive.faces, self._default_color)
        if primitive.uv is not None:
            mesh.uv[:] = np.nan_to_num(primitive.uv, posinf=0, neginf=0)
        picture = self._picture(material.texture) if material.texture else None
        mask = self._picture(material.mask) if material.mask else None
        if primitive.uv is None:
            picture = mask = None
        if mask:
            picture = _with_mask(picture, mask)

        if picture and material.texture and not material.multiplies_colors:
            mesh.colors[:] = 255
        elif material.color is not None or primitive.colors is not None:
            mesh.colors[:] = _vertex_colors(primitive)
        texture = material.texture or material.mask
        if picture and texture:
            transform = texture.transform
            uv, picture = _as_repeating(mesh.uv @ transform[:2, :2].T + transform[:2, 2], picture, texture.wrap)
            mesh = replace(mesh, uv=uv, image=picture.rgb)

        if material.alpha_cutoff is None:
            return mesh
        alpha = np.full(len(mesh.vertices), material.alpha)
        if primitive.colors is not None and primitive.colors.shape[1] == 4:
            alpha *= primitive.colors[:, 3]
        return cut_out(mesh, alpha, picture.alpha if picture else None, material.alpha_cutoff)

    def _picture(self, texture: Texture) -> _Picture | None:
        if texture.source not in self._pictures:
            self._pictures[texture.source] = self._read_picture(texture.source)
        return self._pictures[texture.source]

    def _read_picture(self, source: str | bytes) -> _Picture | None:
        name = source if isinstance(source, str) else f"inside {self._path.name}"
        try:
            if isinstance(source, bytes):
                return _decode_picture(source)
            if file := find_referenced(source, self._path.parent):
                return _decode_picture(read_referenced(file))
            problem = "is missing"
        except Image.UnidentifiedImageError:
            problem = "is not in a format that can be read, such as PNG or JPEG"
        except (OSError, ValueError, SyntaxError, EOFError) as error:
            problem = f"cannot be read ({error})"
        report_missing(name, f"{self._path}: its texture {name} {problem}, so that part gets a plain colour.")
        return None


def _decode_picture(content: bytes) -> _Picture:
    with pillow_limit.lifted(), Image.open(io.BytesIO(content), formats=_PICTURE_FORMATS) as image:
        check_image_size(image, "A mesh's texture")
        image.draft(None, (MAX_TEXTURE_SIDE, MAX_TEXTURE_SIDE))  # A large JPEG then decodes several times faster.
        if not image.has_transparency_data:
            return _Picture(texture_array(image), None)
        # The colour under transparent texels counts, since an opaque material ignores alpha.
        rgba = image.convert("RGBA")
        rgb = texture_array(rgba.convert("RGB"))
        return _Picture(rgb, np.array(rgba.getchannel("A").resize((rgb.shape[1], rgb.shape[0]), Image.Resampling.BOX)))


def _with_mask(picture: _Picture | None, mask: _Picture) -> _Picture:
    """Return the picture, or a white one, with the mask as its alpha."""
    rgb = np.full_like(mask.rgb, 255) if picture is None else picture.rgb
    alpha = mask.rgb.max(axis=2) if mask.alpha is None else mask.alpha
    return _Picture(rgb, np.array(Image.fromarray(alpha).resize((rgb.shape[1], rgb.shape[0]))))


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


def _as_repeating(uv: np.ndarray, picture: _Picture, wraps: tuple[Wrap, Wrap]) -> tuple[np.ndarray, _Picture]:
    """Return uv and a picture that look, when repeated, as the given ones do when clamped or mirrored."""
    uv = uv.copy()
    for axis, wrap in enumerate(wraps):
        coordinates = uv[:, axis]
        if wrap == "repeat" or np.abs(coordinates - 0.5).max() <= 0.5 + _UV_TOLERANCE:
            continue
        side = picture.rgb.shape[1 - axis]
        if wrap == "mirror":
            texels = np.concatenate([np.arange(side), np.arange(side)[::-1]])
            coordinates /= 2
        else:
            # One more texel at each end keeps the far edge from bleeding in.
            in_texels = coordinates.clip(-_MAX_CLAMPED_MARGIN, 1 + _MAX_CLAMPED_MARGIN) * side
            first = int(np.floor(in_texels.min())) - 1
            texels = np.arange(first, int(np.ceil(in_texels.max())) + 1).clip(0, side - 1)
            coordinates[:] = (in_texels - first) / len(texels)
        if len(texels) > MAX_TEXTURE_SIDE:
            texels = texels[((np.arange(MAX_TEXTURE_SIDE) + 0.5) * len(texels) / MAX_TEXTURE_SIDE).astype(int)]
        if axis == 1:  # Rows run against v.
            texels = side - 1 - texels[::-1]
        alpha = None if picture.alpha is None else picture.alpha.take(texels, 1 - axis)
        picture = _Picture(picture.rgb.take(texels, 1 - axis), alpha)
    return uv, picture
