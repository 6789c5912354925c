"""Textures and backgrounds, generated or from a user's folder, as small JPEG files in the cache."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from synthgen.errors import InputError
from synthgen.files import cache_folder, cached, digest, source_digest
from synthgen.images import encoded, read_rgb
from synthgen.resources import cores
from synthgen.sampling.draws import Draws
from synthgen.sampling.folders import files_below
from synthgen.sampling.pbr import color_pictures

PHOTOS = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff", ".tga", ".gif")
PANORAMAS = (".hdr", ".exr")
MOST_PICTURES = 200_000
IN_USE = 128  # neighbouring scenes draw from this many pictures, so that a worker need hold no more
_SCENES_PER_NEW_PICTURE = 8
TEXTURE_SIDE = 512
_OVERLAP = 64


@dataclass(frozen=True)
class Pictures:
    names: tuple[str, ...] = ()  # within the cache folder
    digest: str = ""

    def __len__(self) -> int:
        return len(self.names)

    def path(self, index: int) -> Path:
        return cache_folder() / self.names[index]

    def draw(self, draws: Draws, scenes: np.ndarray, name: str, count: int) -> np.ndarray:
        """(n, count) indices. In a large library they come from a window that slides as the scenes go on."""
        if len(self) <= IN_USE:
            return draws.integer(name, len(self), count)
        return (draws.integer(name, IN_USE, count) + scenes[:, None] // _SCENES_PER_NEW_PICTURE) % len(self)


def generated(seed: int, count: int, families: str = "training") -> Pictures:
    key = digest(source_digest("sampling/patterns.py", "sampling/pictures.py"), np.__version__)[:16]

    def one(index: int) -> str:
        def build() -> bytes:
            from synthgen.sampling.patterns import pattern

            return _jpeg(Image.fromarray(pattern(seed, index, families)))

        return _stored(f"patterns/{key}/{families}-{seed}-{index}.jpg", build)

    return Pictures(tuple(_in_parallel(one, range(count))), digest(f"{families} {seed} {count}"))


def textures_from(folder: Path) -> Pictures:
    return _from_folder(
        folder, PHOTOS, "textures", lambda path: _jpeg(_tiling(read_rgb(path, TEXTURE_SIDE + _OVERLAP)))
    )


def _background_size(width: int, height: int) -> tuple[int, int]:
    shrink = min(1.0, 720 / max(width, height))
    return round(width * shrink), round(height * shrink)


def painted_rooms(seed: int, count: int, width: int, height: int) -> Pictures:
    size = _background_size(width, height)
    key = digest(source_digest("sampling/rooms.py", "sampling/pictures.py"), np.__version__, str(size))[:16]

    def one(index: int) -> str:
        def build() -> bytes:
            from synthgen.sampling.rooms import room

            return _jpeg(Image.fromarray(room(seed, index, *size)))

        return _stored(f"rooms/{key}/{seed}-{index}.jpg", build)

    return Pictures(tuple(_in_parallel(one, range(count))), digest(f"rooms {seed} {count}"))


def backgrounds_from(folder: Path, width: int, height: int) -> Pictures:
    size = _background_size(width, height)

    def prepare(path: Path) -> bytes:
        return _jpeg(ImageOps.fit(read_rgb(path, max(size)), size))

    return _from_folder(folder, PHOTOS, f"backgrounds/{size[0]}x{size[1]}", prepare)


def panoramas_from(folder: Path) -> Pictures:
    return _from_folder(folder, PANORAMAS, "panoramas", Path.read_bytes, suffix="")


def _from_folder(
    folder: Path, suffixes: Sequence[str], kind: str, prepare: Callable[[Path], bytes], suffix: str = ".jpg"
) -> Pictures:
    """The pictures in and below `folder`, ordered by content, without a PBR material's maps other than colour."""
    paths = [path.relative_to(folder) for path in files_below(folder) if path.suffix.lower() in suffixes]
    if not 0 < len(paths) <= MOST_PICTURES:
        raise InputError(
            f"{folder} holds {len(paths):,} pictures ({', '.join(suffixes)}), and needs 1 to {MOST_PICTURES:,}."
        )
    used = color_pictures(paths) if suffixes == PHOTOS else paths
    if not used:
        raise InputError(f"{folder} holds no colour picture, only other maps of PBR materials, such as {paths[0]}.")
    if left_out := sorted(set(paths) - set(used)):
        warnings.warn(
            f"Left out {len(left_out):,} of the {len(paths):,} pictures in {folder}, such as {left_out[0]}: by their "
            "names they are previews of PBR materials, or maps that hold no colour.",
            stacklevel=2,
        )
    version = source_digest("images.py", "sampling/pictures.py")[:16]

    def name_of(path: Path) -> str:
        return f"{kind}/{version}/{digest((folder / path).read_bytes())[:32]}{suffix or path.suffix.lower()}"

    def store(path: Path) -> str:
        return _stored(name_of(path), lambda: prepare(folder / path))

    names = set(_in_parallel(store, used))
    # Manifests record the digest. It covers unused pictures too, so that it does not depend on which are chosen.
    every_name = names.union(_in_parallel(name_of, left_out))
    return Pictures(tuple(sorted(names)), digest(*(Path(name).stem for name in sorted(every_name))))


def _stored(name: str, build: Callable[[], bytes]) -> str:
    cached(name, build)
    return name


def _in_parallel(work: Callable[[Any], str], items: Iterable[Any]) -> list[str]:
    with ThreadPoolExecutor(min(cores(), 16)) as pool:
        return list(pool.map(work, items))


def _tiling(photo: Image.Image) -> Image.Image:
    """The photograph's central square, with opposite borders faded into each other so that it tiles."""
    pixels = np.asarray(ImageOps.fit(photo, (TEXTURE_SIDE + _OVERLAP, TEXTURE_SIDE + _OVERLAP)), np.float32)
    fade = np.linspace(0, 1, _OVERLAP, dtype=np.float32)[:, None, None]
    for _ in range(2):
        blended = pixels[:_OVERLAP] * fade + pixels[TEXTURE_SIDE:] * (1 - fade)
        pixels = np.concatenate([blended, pixels[_OVERLAP:TEXTURE_SIDE]]).swapaxes(0, 1)
    return Image.fromarray(np.round(pixels).astype(np.uint8))


def _jpeg(image: Image.Image) -> bytes:
    return encoded(image, "JPEG", quality=95, subsampling=0)
