"""Prepares textures, backgrounds and panoramas, generated or from a user's folder, as files in the cache.

A cached file's name holds a digest of the source code that makes it, so that a change to that code is never missed.
"""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from synthgen.errors import InputError
from synthgen.files import cache_folder, cached_file, digest, source_digest
from synthgen.folders import files_below
from synthgen.images import encode_image, read_rgb
from synthgen.resources import map_in_threads
from synthgen.sampling.draws import Draws
from synthgen.sampling.pbr import color_pictures

TEXTURE_SIDE = 512  # Pixels.
PICTURE_WINDOW = (
    128  # Neighbouring scenes draw from a window of this many pictures, so that a worker need hold no more.
)
_SCENES_PER_NEW_PICTURE = 8  # A window that slides faster gives more variety, and makes workers load more often.
_PHOTO_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff", ".tga", ".gif")
_PANORAMA_SUFFIXES = (".hdr", ".exr")
_MAX_PICTURES = 200_000  # In one folder. Each is read for its digest whenever a world is built.
_SEAM_WIDTH = 64  # Pixels over which a photograph's opposite borders are faded into each other.
_MAX_BACKGROUND_SIDE = 720  # Pixels. Larger backgrounds would be sharper, and take more memory in every worker.
_MAX_THREADS = 16  # Each holds a decoded picture, so this bounds the memory.
_JPEG_QUALITY = 95  # Files stay small, with little visible loss.
_VERSION_DIGITS = 16  # Of the source code's digest, in the name of a cache folder.
_CONTENT_DIGITS = 32  # Of a picture's digest, in the name of its file. The digests in manifests depend on this.


@dataclass(frozen=True)
class Pictures:
    """A library of image files in the cache."""

    names: tuple[str, ...] = ()  # Paths within the cache folder.
    digest: str = ""  # Identifies the library in a dataset's manifest.

    def __len__(self) -> int:
        return len(self.names)

    def path(self, index: int) -> Path:
        """Return the file of one picture."""
        return cache_folder() / self.names[index]

    def draw(self, draws: Draws, scene_indices: np.ndarray, stream: str, count: int) -> np.ndarray:
        """Draw (n, count) indices of pictures for n scenes.

        In a large library they come from a window that slides along as the scene's index rises.
        """
        if len(self) <= PICTURE_WINDOW:
            return draws.integer(stream, len(self), count)
        window_start = scene_indices[:, None] // _SCENES_PER_NEW_PICTURE
        return (window_start + draws.integer(stream, PICTURE_WINDOW, count)) % len(self)


def generated_textures(seed: int, count: int, families: str = "training") -> Pictures:
    """Return `count` procedural textures. Those that the cache lacks are painted."""

    def paint(index: int) -> np.ndarray:
        from synthgen.sampling.patterns import paint_texture

        return paint_texture(seed, index, families)

    version = digest(source_digest("sampling/patterns.py", "sampling/pictures.py"), np.__version__)
    names = _cache_paintings(f"patterns/{version[:_VERSION_DIGITS]}/{families}-{seed}", count, paint)
    return Pictures(names, digest(f"{families} {seed} {count}"))


def painted_rooms(seed: int, count: int, width: int, height: int) -> Pictures:
    """Return `count` procedural backgrounds for images of this size. Those that the cache lacks are painted."""
    size = _background_size(width, height)

    def paint(index: int) -> np.ndarray:
        from synthgen.sampling.rooms import paint_room

        return paint_room(seed, index, *size)

    version = digest(source_digest("sampling/rooms.py", "sampling/pictures.py"), np.__version__, str(size))
    names = _cache_paintings(f"rooms/{version[:_VERSION_DIGITS]}/{seed}", count, paint)
    return Pictures(names, digest(f"rooms {seed} {count}"))


def textures_from(folder: Path) -> Pictures:
    """Return the photographs in and below a folder as square textures that tile."""

    def convert(path: Path) -> bytes:
        photo = read_rgb(path, TEXTURE_SIDE + _SEAM_WIDTH)
        return _encode_jpeg(_make_tileable(photo))

    return _import_folder(folder, _PHOTO_SUFFIXES, "textures", convert)


def backgrounds_from(folder: Path, width: int, height: int) -> Pictures:
    """Return the photographs in and below a folder, cropped to stand behind images of this size."""
    size = _background_size(width, height)

    def convert(path: Path) -> bytes:
        photo = read_rgb(path, max(size))
        return _encode_jpeg(ImageOps.fit(photo, size))

    return _import_folder(folder, _PHOTO_SUFFIXES, f"backgrounds/{size[0]}x{size[1]}", convert)


def panoramas_from(folder: Path) -> Pictures:
    """Return unchanged copies of the HDR panoramas in and below a folder."""
    return _import_folder(folder, _PANORAMA_SUFFIXES, "panoramas", Path.read_bytes, cached_suffix=None)


def _background_size(width: int, height: int) -> tuple[int, int]:
    scale = min(1.0, _MAX_BACKGROUND_SIDE / max(width, height))
    return round(width * scale), round(height * scale)


def _cache_paintings(prefix: str, count: int, paint: Callable[[int], np.ndarray]) -> tuple[str, ...]:
    """Make sure that the cache holds the first `count` images that `paint` makes, and return their names."""

    def store(index: int) -> str:
        name = f"{prefix}-{index}.jpg"
        cached_file(name, lambda: _encode_jpeg(Image.fromarray(paint(index))))
        return name

    return tuple(map_in_threads(store, range(count), _MAX_THREADS))


def _import_folder(
    folder: Path,
    suffixes: Sequence[str],
    cache_subfolder: str,
    convert: Callable[[Path], bytes],
    cached_suffix: str | None = ".jpg",
) -> Pictures:
    """Convert the pictures in and below `folder` into the cache. With no `cached_suffix`, each keeps its own.

    They are ordered by their content's digest, so that the files' names do not matter.
    """
    used, left_out = _find_pictures(folder, suffixes)
    version = source_digest("images.py", "sampling/pictures.py")[:_VERSION_DIGITS]

    def cached_name(path: Path) -> str:
        content = digest((folder / path).read_bytes())[:_CONTENT_DIGITS]
        return f"{cache_subfolder}/{version}/{content}{cached_suffix or path.suffix.lower()}"

    def store(path: Path) -> str:
        name = cached_name(path)
        cached_file(name, lambda: convert(folder / path))
        return name

    names = set(map_in_threads(store, used, _MAX_THREADS))
    # Manifests record the digest. It covers unused pictures too, so that it does not depend on which are chosen.
    all_names = names.union(map_in_threads(cached_name, left_out, _MAX_THREADS))
    content_digests = [Path(name).stem for name in sorted(all_names)]
    return Pictures(tuple(sorted(names)), digest(*content_digests))


def _find_pictures(folder: Path, suffixes: Sequence[str]) -> tuple[list[Path], list[Path]]:
    """Return the relative paths of the pictures to use, and of the PBR maps and previews that are left out."""
    paths = [path.relative_to(folder) for path in files_below(folder) if path.suffix.lower() in suffixes]
    if not 0 < len(paths) <= _MAX_PICTURES:
        raise InputError(
            f"{folder} holds {len(paths):,} pictures ({', '.join(suffixes)}), and needs 1 to {_MAX_PICTURES:,}."
        )
    used = color_pictures(paths) if suffixes == _PHOTO_SUFFIXES else paths
    if not used:
        raise InputError(f"{folder} holds no colour picture, only other maps of PBR materials, such as {paths[0]}.")
    left_out = sorted(set(paths) - set(used))
    if left_out:
        warnings.warn(
            f"Left out {len(left_out):,} of the {len(paths):,} pictures in {folder}, such as {left_out[0]}: by their "
            "names they are previews of PBR materials, or maps that hold no colour.",
            stacklevel=3,
        )
    return used, left_out


def _make_tileable(photo: Image.Image) -> Image.Image:
    """Return the photograph's central square, with opposite borders faded into each other."""
    side = TEXTURE_SIDE + _SEAM_WIDTH
    pixels = np.asarray(ImageOps.fit(photo, (side, side)), np.float32)
    fade = np.linspace(0, 1, _SEAM_WIDTH, dtype=np.float32)[:, None, None]
    for _ in ("rows", "columns"):
        seam = pixels[:_SEAM_WIDTH] * fade + pixels[TEXTURE_SIDE:] * (1 - fade)
        pixels = np.concatenate([seam, pixels[_SEAM_WIDTH:TEXTURE_SIDE]]).swapaxes(0, 1)
    return Image.fromarray(np.round(pixels).astype(np.uint8))


def _encode_jpeg(image: Image.Image) -> bytes:
    return encode_image(image, "JPEG", quality=_JPEG_QUALITY, subsampling=0)
