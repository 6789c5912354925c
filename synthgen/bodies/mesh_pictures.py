"""The pictures of a mesh's material: its colours, its holes and its surface map, all of one size."""

import io
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from synthgen.bodies.importers.model import Wrap
from synthgen.bodies.surface_maps import pack_surface_map, scale_normals
from synthgen.images import check_image_size, pillow_limit, to_rgb

MAX_TEXTURE_SIDE = 1024  # Pixels. Larger textures are scaled down, since every worker holds them all in memory.

_UV_TOLERANCE = 1e-3  # Coordinates that leave the picture by less than this are only rounded.
_MAX_CLAMPED_MARGIN = 4  # In sides of the picture. Farther out a clamped picture does not change, so uv is clipped.
# Not all that Pillow knows: it hands some formats to other programs.
_PICTURE_FORMATS = ("PNG", "JPEG", "WEBP", "AVIF", "BMP", "TGA", "TIFF", "GIF", "DDS", "PPM", "PSD", "JPEG2000")


@dataclass(frozen=True, eq=False)
class Picture:
    """Layers that share their texture coordinates."""

    rgb: np.ndarray  # (h, w, 3) uint8
    alpha: np.ndarray | None  # (h, w) uint8
    surface_map: np.ndarray | None = None  # (h, w, 4) uint8


def texture_array(image: Image.Image) -> np.ndarray:
    """Return an image as an (h, w, 3) uint8 texture, scaled down to `MAX_TEXTURE_SIDE` if it is larger."""
    check_image_size(image, "A mesh's texture")
    image = to_rgb(image)
    image.thumbnail((MAX_TEXTURE_SIDE, MAX_TEXTURE_SIDE))
    return np.array(image)


def decode_picture(content: bytes) -> Picture:
    """Return the colours and any alpha of a picture file's bytes."""
    with pillow_limit.lifted(), Image.open(io.BytesIO(content), formats=_PICTURE_FORMATS) as image:
        check_image_size(image, "A mesh's texture")
        image.draft(None, (MAX_TEXTURE_SIDE, MAX_TEXTURE_SIDE))  # A large JPEG then decodes several times faster.
        if not image.has_transparency_data:
            return Picture(texture_array(image), None)
        # The colour under transparent texels counts, since an opaque material ignores alpha.
        rgba = image.convert("RGBA")
        rgb = texture_array(rgba.convert("RGB"))
        return Picture(rgb, np.array(rgba.getchannel("A").resize((rgb.shape[1], rgb.shape[0]), Image.Resampling.BOX)))


def with_mask(picture: Picture | None, mask: Picture) -> Picture:
    """Return the picture, or a white one, with the mask as its alpha."""
    rgb = np.full_like(mask.rgb, 255) if picture is None else picture.rgb
    alpha = mask.rgb.max(axis=2) if mask.alpha is None else mask.alpha
    return Picture(rgb, np.array(Image.fromarray(alpha).resize((rgb.shape[1], rgb.shape[0]))))


def with_maps(
    picture: Picture,
    normals: np.ndarray | None,
    roughness: np.ndarray | None,
    metallic: np.ndarray | None,
    normal_scale: float,
) -> Picture:
    """Return the picture with a surface map of these (h, w, 3) maps. All take the size of the largest."""
    maps = [pixels for pixels in (normals, roughness, metallic) if pixels is not None]
    if not maps:
        return picture
    height, width, _ = max((pixels.shape for pixels in (picture.rgb, *maps)), key=np.prod)
    size = (width, height)
    surface_map = pack_surface_map(
        size,
        normals=None if normals is None else scale_normals(normals, (normal_scale, normal_scale)),
        roughness=None if roughness is None else roughness[..., 1],
        metallic=None if metallic is None else metallic[..., 2],
    )
    alpha = None if picture.alpha is None else _resized(picture.alpha, size)
    return Picture(_resized(picture.rgb, size), alpha, surface_map)


def _resized(pixels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return np.array(Image.fromarray(pixels).resize(size, Image.Resampling.BILINEAR))


def as_repeating(uv: np.ndarray, picture: Picture, wraps: tuple[Wrap, Wrap]) -> tuple[np.ndarray, Picture]:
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
        layers = {name: layer.take(texels, 1 - axis) for name, layer in vars(picture).items() if layer is not None}
        picture = replace(picture, **layers)
    return uv, picture
