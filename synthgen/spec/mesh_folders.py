"""Turns the folders in a thing's `shape` into their mesh files, and gives BOP's models their unit."""

import os
from pathlib import Path
from typing import Any

from synthgen.folders import files_below
from synthgen.spec.values import NamedPath, validation_error

BOP_MODELS_INFO = "models_info.json"  # A folder that has this file holds BOP's models, which are in millimetres.
MAX_MESH_FILES = 20_000  # Of one thing. Each is read for its digest whenever a job starts.


def expand_folders(thing: dict[str, Any], built_in: tuple[str, ...]) -> dict[str, Any]:
    """Return a thing's keys with each folder in `shape` replaced by the mesh files in and below it.

    A folder of meshes sets `class_per_file`, unless that is given. `built_in` are the shapes that are no paths.
    """
    typed = thing.get("shape")
    entries = [typed] if isinstance(typed, str) else typed
    if not isinstance(entries, list) or not all(isinstance(entry, str) for entry in entries):
        return thing

    shapes: list[str] = []
    has_folder = False
    for entry in entries:
        if entry not in built_in and _path_of(entry).is_dir():
            shapes += _mesh_files(_path_of(entry))
            has_folder = True
        else:
            shapes.append(entry)
    if len(shapes) > MAX_MESH_FILES:
        raise validation_error(f"holds {len(shapes):,} meshes, and may hold {MAX_MESH_FILES:,}.", "shape")
    if not has_folder:
        return thing
    has_only_files = not any(shape in built_in for shape in shapes)
    expanded = {"class_per_file": has_only_files} | thing | {"shape": shapes}
    return with_bop_units(expanded)


def with_bop_units(thing: dict[str, Any]) -> dict[str, Any]:
    """Return a thing's keys with `unit` set to mm for those of its files that are BOP's models.

    The files keep their names, even those that are symbolic links.
    """
    typed = thing.get("shape")
    shapes = [typed] if isinstance(typed, str) else typed
    unit = thing.get("unit", "m")
    if not isinstance(shapes, list):
        return thing
    thing = thing | {"shape": [NamedPath(_path_of(shape)) if _is_file_name(shape) else shape for shape in shapes]}
    if not isinstance(unit, str):
        return thing
    units = ["mm" if _is_bop_model(shape) else unit for shape in shapes]
    return thing | {"unit": units[0] if len(set(units)) == 1 else units}


def _is_bop_model(shape: Any) -> bool:
    return _is_file_name(shape) and _path_of(shape).with_name(BOP_MODELS_INFO).is_file()


def _is_file_name(shape: Any) -> bool:
    return isinstance(shape, str) and bool(Path(shape).suffix)


def _path_of(typed: str) -> Path:
    """Return an absolute path. What was typed is relative to the file that it was typed in."""
    return getattr(typed, "folder", Path.cwd()) / os.path.expanduser(typed)


def _mesh_files(folder: Path) -> list[str]:
    from synthgen.bodies.mesh_files import FORMATS

    files = [str(path) for path in files_below(folder) if path.suffix.lower() in FORMATS]
    if not files:
        message = f"{folder.resolve()} holds no mesh files. These are read: {', '.join(FORMATS)}."
        raise validation_error(message, "shape")
    return files
