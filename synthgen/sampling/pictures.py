"""Prepares textures, backgrounds and panoramas, generated or from a user's folder, as files in the cache.

A cached file's name holds a digest of the source code that makes it, so that a change to that code is never missed.
"""

import functools
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from synthgen.errors import InputError
from synthgen.files import cache_folder, cached_file, digest, source_digest
from synthgen.folders import files_below
from synthgen.images import PHOTO_SUFFIXES, encode_image, read_rgb
from synthgen.resources import map_in_threads
from synthgen.sampling.draws import Draws
from synthgen.sampling.pbr import color_pictures, parse_name
from synthgen.sampling.pbr_maps import PbrMaps, find_maps

TEXTURE_SIDE = 512  # Pixels.
PICTURE_WINDOW = (
    128  # Neighbouring scenes draw from a window of this many pictures, so that a worker need hold no more.
)
_TEXTURE_CODE = [f"sampling/{name}.py" for name in ("families", "patterns", "pictures", "printed", "worktops")]
_SURFACE_VARIANTS = 3  # Of each kind of microstructure.
_SCENES_PER_NEW_PICTURE = 8  # A window that slides faster gives more variety, and makes workers load more often.
_PANORAMA_SUFFIXES = (".hdr", ".exr")
_MAX_PICTURES = 200_000  # In one folder. Each is read for its digest whenever a world is built.
_SEAM_WIDTH = 64  # Pixels over which a photograph's opposite borders are faded into each other.
_MAX_BACKGROUND_SIDE = 720  # Pixels. Larger backgrounds would be sharper, and take more memory in every worker.
_MAX_THREADS = 16  # Each holds a decoded picture, so this bounds the memory.
_JPEG_QUALITY = 95  # Files stay small, with little visible loss.
_VERSION_DIGITS = 16  # Of the source code's digest, in the name of a cache folder.
_CONTENT_DIGITS = 32  # Of a picture's digest, in the name of its file. The digests in manifests depend on this.


@dataclass(frozen=True)
class SurfaceFile:
    """The surface map of a texture, as a PNG file in the cache. bodies/surface_maps.py says what it holds."""

    name: str
    absolute: tuple[str, ...] = ()  # Such as "roughness": what it gives outright, and not as a factor.


@dataclass(frozen=True)
class Pictures:
    """A library of image files in the cache. Pictures that only some materials use come last, in named sections."""

    names: tuple[str, ...] = ()  # Paths within the cache folder.
    digest: str = ""  # Identifies the library in a dataset's manifest.
    surfaces: dict[int, SurfaceFile] = field(default_factory=dict)  # By the picture's index.
    sections: dict[str, range] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.names)

    @property
    def files(self) -> tuple[str, ...]:
        """The paths, within the cache folder, of the pictures and of their surface maps."""
        return self.names + tuple(surface.name for surface in self.surfaces.values())

    @property
    def in_use(self) -> int:
        """How many pictures neighbouring scenes draw from."""
        return sum(min(len(self._indices(section)), PICTURE_WINDOW) for section in ("", *self.sections))

    @cached_property
    def has_surface_map(self) -> np.ndarray:
        """(T,): whether each picture has a surface map."""
        return np.isin(np.arange(len(self)), list(self.surfaces))

    def path(self, index: int) -> Path:
        """Return the file of one picture."""
        return cache_folder() / self.names[index]

    def surface_path(self, index: int) -> Path:
        """Return the file of the surface map of a picture that has one."""
        return cache_folder() / self.surfaces[index].name

    def surface_map(self, index: int) -> np.ndarray | None:
        """Return a picture's (h, w, 4) uint8 surface map, or None if it has none."""
        if index not in self.surfaces:
            return None
        with Image.open(self.surface_path(index)) as image:
            return np.array(image)

    def extended(self, section: str, other: "Pictures") -> "Pictures":
        """Return this library with another one as a new section."""
        return Pictures(
            names=self.names + other.names,
            digest=digest(self.digest, other.digest),
            surfaces=self.surfaces | {len(self) + index: surface for index, surface in other.surfaces.items()},
            sections=self.sections | {section: range(len(self), len(self) + len(other))},
        )

    def draw(self, draws: Draws, scene_indices: np.ndarray, stream: str, count: int, section: str = "") -> np.ndarray:
        """Draw (n, count) indices of pictures for n scenes, from a section or else from those that are in none.

        Of many pictures they come from a window that slides along as the scene's index rises.
        """
        indices = self._indices(section)
        if len(indices) <= PICTURE_WINDOW:
            return indices.start + draws.integer(stream, len(indices), count)
        window_start = scene_indices[:, None] // _SCENES_PER_NEW_PICTURE
        return indices.start + (window_start + draws.integer(stream, PICTURE_WINDOW, count)) % len(indices)

    def _indices(self, section: str) -> range:
        if section:
            return self.sections[section]
        return range(min((each.start for each in self.sections.values()), default=len(self)))


def generated_textures(seed: int, count: int, families: str = "training") -> Pictures:
    """Return `count` procedural textures. Those that the cache lacks are painted."""

    def paint(index: int) -> np.ndarray:
        from synthgen.sampling.families import paint_texture

        return paint_texture(seed, index, families)

    version = digest(source_digest(*_TEXTURE_CODE), np.__version__)
    names = _cache_paintings(f"patterns/{version[:_VERSION_DIGITS]}/{families}-{seed}", count, paint)
    return Pictures(names, digest(f"{families} {seed} {count}"))


def microstructures(surface: str) -> Pictures:
    """Return the variants of a machined, brushed, cast or smooth surface. Those that the cache lacks are painted."""

    @functools.cache
    def paint(variant: int) -> tuple[np.ndarray, np.ndarray]:
        from synthgen.sampling.microstructure import paint_microstructure

        return paint_microstructure(surface, variant)

    def store_map(variant: int) -> SurfaceFile:
        name = f"{prefix}-{variant}.png"
        cached_file(name, lambda: _encode_png(paint(variant)[1]))
        return SurfaceFile(name)

    code = source_digest("sampling/microstructure.py", "sampling/patterns.py", "bodies/surface_maps.py")
    prefix = f"microstructure/{digest(code, np.__version__)[:_VERSION_DIGITS]}/{surface}"
    names = _cache_paintings(prefix, _SURFACE_VARIANTS, lambda variant: paint(variant)[0])
    return Pictures(names, digest(surface), {variant: store_map(variant) for variant in range(_SURFACE_VARIANTS)})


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
    """Return the photographs and the PBR materials in and below a folder as square textures that tile."""

    def read(path: Path) -> np.ndarray:
        return _make_tileable(read_rgb(folder / path, TEXTURE_SIDE + _SEAM_WIDTH))

    def store_maps(maps: PbrMaps) -> SurfaceFile:
        files = [f"{name} {file.role} {digest((folder / file.path).read_bytes())}" for name, file in maps.found.items()]
        code = source_digest("images.py", "sampling/pictures.py", "sampling/pbr_maps.py", "bodies/surface_maps.py")
        name = f"surfaces/{digest(code, *files)[:_CONTENT_DIGITS]}.png"
        cached_file(name, lambda: _encode_png(maps.pack(read, TEXTURE_SIDE)))
        return SurfaceFile(name, absolute=tuple(maps.found))

    used, others = _find_pictures(folder, PHOTO_SUFFIXES)
    maps = find_maps(used, others)
    surfaces = dict(zip(maps, map_in_threads(store_maps, list(maps.values()), _MAX_THREADS), strict=True))
    # A download of a PBR material always holds more than is needed, which is no cause for a warning.
    materials = {parse_name(path).material for path in maps}
    _warn_of_unused(folder, [path for path in others if parse_name(path).material not in materials])
    return _import_files(folder, used, others, "textures", lambda path: _encode_jpeg(read(path)), surfaces=surfaces)


def backgrounds_from(folder: Path, width: int, height: int) -> Pictures:
    """Return the photographs in and below a folder, cropped to stand behind images of this size."""
    size = _background_size(width, height)

    def convert(path: Path) -> bytes:
        photo = read_rgb(folder / path, max(size))
        return _encode_jpeg(np.asarray(ImageOps.fit(photo, size)))

    used, others = _find_pictures(folder, PHOTO_SUFFIXES)
    _warn_of_unused(folder, others)
    return _import_files(folder, used, others, f"backgrounds/{size[0]}x{size[1]}", convert)


def panoramas_from(folder: Path) -> Pictures:
    """Return unchanged copies of the HDR panoramas in and below a folder."""
    used, _ = _find_pictures(folder, _PANORAMA_SUFFIXES)
    return _import_files(folder, used, [], "panoramas", lambda path: (folder / path).read_bytes(), cached_suffix=None)


def _background_size(width: int, height: int) -> tuple[int, int]:
    scale = min(1.0, _MAX_BACKGROUND_SIDE / max(width, height))
    return round(width * scale), round(height * scale)


def _cache_paintings(prefix: str, count: int, paint: Callable[[int], np.ndarray]) -> tuple[str, ...]:
    """Make sure that the cache holds the first `count` images that `paint` makes, and return their names."""

    def store(index: int) -> str:
        name = f"{prefix}-{index}.jpg"
        cached_file(name, lambda: _encode_jpeg(paint(index)))
        return name

    return tuple(map_in_threads(store, range(count), _MAX_THREADS))


def _import_files(
    folder: Path,
    used: list[Path],
    others: list[Path],
    cache_subfolder: str,
    convert: Callable[[Path], bytes],
    cached_suffix: str | None = ".jpg",
    surfaces: dict[Path, SurfaceFile] | None = None,
) -> Pictures:
    """Convert the `used` pictures of a folder into the cache. With no `cached_suffix`, each keeps its own.

    They are ordered by their content's digest, so that the files' names do not matter.
    """
    version = source_digest("images.py", "sampling/pictures.py")[:_VERSION_DIGITS]

    def cached_name(path: Path) -> str:
        content = digest((folder / path).read_bytes())[:_CONTENT_DIGITS]
        return f"{cache_subfolder}/{version}/{content}{cached_suffix or path.suffix.lower()}"

    def store(path: Path) -> str:
        name = cached_name(path)
        cached_file(name, lambda: convert(path))
        return name

    name_of_path = dict(zip(used, map_in_threads(store, used, _MAX_THREADS), strict=True))
    names = sorted(set(name_of_path.values()))
    surface_of_name = {name_of_path[path]: surface for path, surface in sorted((surfaces or {}).items())}
    # Manifests record the digest. It covers all the pictures, so that it does not depend on how they are used.
    all_names = set(names).union(map_in_threads(cached_name, others, _MAX_THREADS))
    return Pictures(
        names=tuple(names),
        digest=digest(*(Path(name).stem for name in sorted(all_names))),
        surfaces={index: surface_of_name[name] for index, name in enumerate(names) if name in surface_of_name},
    )


def _find_pictures(folder: Path, suffixes: Sequence[str]) -> tuple[list[Path], list[Path]]:
    """Return the relative paths of the colour pictures, and of the previews and other maps of PBR materials."""
    paths = [path.relative_to(folder) for path in files_below(folder) if path.suffix.lower() in suffixes]
    if not 0 < len(paths) <= _MAX_PICTURES:
        raise InputError(
            f"{folder} holds {len(paths):,} pictures ({', '.join(suffixes)}), and needs 1 to {_MAX_PICTURES:,}."
        )
    used = color_pictures(paths) if suffixes == PHOTO_SUFFIXES else paths
    if not used:
        raise InputError(f"{folder} holds no colour picture, only other maps of PBR materials, such as {paths[0]}.")
    return used, sorted(set(paths) - set(used))


def _warn_of_unused(folder: Path, unused: list[Path]) -> None:
    if unused:
        warnings.warn(
            f"Left out {len(unused):,} of the pictures in {folder}, such as {unused[0]}: by their names they are "
            "previews of PBR materials, or maps that hold no colour.",
            stacklevel=3,
        )


def _make_tileable(photo: Image.Image) -> np.ndarray:
    """Return the photograph's central square, with opposite borders faded into each other."""
    side = TEXTURE_SIDE + _SEAM_WIDTH
    pixels = np.asarray(ImageOps.fit(photo, (side, side)), np.float32)
    fade = np.linspace(0, 1, _SEAM_WIDTH, dtype=np.float32)[:, None, None]
    for _ in ("rows", "columns"):
        seam = pixels[:_SEAM_WIDTH] * fade + pixels[TEXTURE_SIDE:] * (1 - fade)
        pixels = np.concatenate([seam, pixels[_SEAM_WIDTH:TEXTURE_SIDE]]).swapaxes(0, 1)
    return np.round(pixels).astype(np.uint8)


def _encode_jpeg(pixels: np.ndarray) -> bytes:
    return encode_image(Image.fromarray(pixels), "JPEG", quality=_JPEG_QUALITY, subsampling=0)


def _encode_png(pixels: np.ndarray) -> bytes:
    return encode_image(Image.fromarray(pixels), "PNG", compress_level=1)
