"""Finds the files that a mesh file refers to: its materials, textures and buffers."""

import os
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from synthgen.bodies.sources import record_file

# Where a texture is looked for by its name alone, from the mesh's folder. The last is the layout of Gazebo's models.
_TEXTURE_FOLDERS = ("textures", "../textures", "../materials/textures")


def find_referenced(reference: str, folder: Path) -> Path | None:
    """Return the file that a mesh in `folder` means by `reference`, or None if there is none.

    The reference may be a URI, or a path from its author's machine, where neither case nor the kind of slash mattered.
    It is tried whole, and then with ever fewer of its leading folders.
    """
    for spelling in dict.fromkeys([reference, unquote(reference)]):
        parts = PurePosixPath(spelling.strip(' \t"').removeprefix("file://").replace("\\", "/")).parts
        candidates = [parts[start:] for start in range(len(parts))]
        candidates += [(*textures.split("/"), *parts[-1:]) for textures in _TEXTURE_FOLDERS]
        for candidate in candidates:
            path = _find_in_any_case(folder, candidate)
            if path is not None:
                return path
    return None


def read_referenced(path: Path) -> bytes:
    """Return a referenced file's bytes, and record it as one of the model's sources."""
    content = path.read_bytes()
    record_file(path, content)
    return content


def _find_in_any_case(folder: Path, parts: tuple[str, ...]) -> Path | None:
    path = folder
    try:
        for part in parts:
            if not (path / part).exists():
                matches = sorted(name for name in os.listdir(path) if name.casefold() == part.casefold())
                if not matches:
                    return None
                part = matches[0]
            path = path / part
        return path if path.is_file() else None
    except (OSError, ValueError):  # The name is too long, or a folder is not one or may not be read.
        return None
