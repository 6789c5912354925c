"""What is known of each class that is a file: its bounds, its diameter and its symmetries."""

import logging
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from synthgen.bodies.cache import cached_arrays
from synthgen.bodies.mesh import Mesh, weld_geometry
from synthgen.bodies.symmetry import Symmetries, expand_symmetries, rounded_list, surface_centroid
from synthgen.errors import InputError
from synthgen.files import digest, source_digest
from synthgen.geometry.points import diameter
from synthgen.spec.layout import Thing
from synthgen.spec.mesh_folders import BOP_MODELS_INFO
from synthgen.spec.scene_file import METRES_PER_UNIT

ClassInfo = dict[str, Any]  # JSON data, in metres, for the mesh in its own frame and before the object's `scale`.

_THIS_FILE = "sampling/class_info.py"
_BOP_FILE_STEM = re.compile(r"obj_(?P<obj_id>\d{6})", re.IGNORECASE)
_MAX_TABLE_ROWS = 20
_ROWS_ABOVE_SUMMARY = 5
_MAX_KINDS_IN_SUMMARY = 6

_log = logging.getLogger("synthgen.sampling")


def bop_number(path: Path) -> int | None:
    """Return the number in the name of a file like obj_000005.ply, or None for any other."""
    match = _BOP_FILE_STEM.fullmatch(path.stem)
    return int(match["obj_id"]) if match else None


class ListedSymmetries:
    """Looks files up in the models_info.json beside them. Each of those is read once."""

    def __init__(self) -> None:
        self._entries_by_file: dict[Path, dict[int, Any]] = {}

    def of(self, mesh_file: Path, metres_per_unit: float) -> Symmetries | None:
        """Return a mesh's symmetries in metres, or None if no such file lists it."""
        obj_id = bop_number(mesh_file)
        path = mesh_file.with_name(BOP_MODELS_INFO)
        if obj_id is None or not path.is_file():
            return None
        try:
            if path not in self._entries_by_file:
                entries = orjson.loads(path.read_text(encoding="utf-8-sig"))
                self._entries_by_file[path] = {int(key): entry for key, entry in entries.items()}
            entry = self._entries_by_file[path].get(obj_id)
            return None if entry is None else Symmetries.from_entries(entry).scaled(metres_per_unit)
        except (OSError, UnicodeError, orjson.JSONDecodeError) as error:
            raise InputError(f"Cannot read {path} as JSON in UTF-8: {error}.") from error
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path}: the symmetries of object {obj_id} are not in BOP's form ({error!r}).") from error


class ClassDescriber:
    """Describes the files of one thing. Unless it `has_classes`, there is nothing to say, and no work is done."""

    def __init__(self, thing: Thing, has_classes: bool) -> None:
        self._thing = thing
        self._has_classes = has_classes
        self._classes: dict[str, ClassInfo] = {}
        listed = ListedSymmetries()
        self._listed = [
            None if thing.symmetry or not has_classes else listed.of(Path(file), METRES_PER_UNIT[thing.unit_of(index)])
            for index, file in enumerate(thing.shape)
        ]

    def cache_key(self, index: int) -> str:
        """Return all that `measure` depends on, besides the meshes."""
        return f"{self._has_classes} {self._thing.symmetry} {self._listed[index] is None} {source_digest(_THIS_FILE)}"

    def measure(self, index: int, meshes: Sequence[Mesh]) -> dict[str, np.ndarray]:
        """Do the slow work on one file's meshes, and return it as arrays that can be cached."""
        if not self._has_classes:
            return {}
        geometry = weld_geometry(meshes)
        symmetries = Symmetries.none()
        if self._thing.symmetry:
            generators = [declared.turn for declared in self._thing.symmetry]
            symmetries = expand_symmetries(generators, surface_centroid(geometry))
        elif self._listed[index] is None:
            from synthgen.bodies.symmetry_search import find_symmetries  # SciPy's part of it is slow to import.

            symmetries = find_symmetries(meshes)
        info = {
            "bounds": [rounded_list(corner) for corner in geometry.bounds],
            "diameter": diameter(geometry.vertices),
            "triangles": len(geometry.faces),
        }
        return {"class_info": np.array(orjson.dumps(info | symmetries.entries()))}

    def measure_once(self, index: int, meshes: Sequence[Mesh]) -> dict[str, np.ndarray]:
        """Return what `measure` does, from the cache if that has seen these meshes."""
        if not self._has_classes:
            return {}
        key = " ".join([self.cache_key(index), *map(_digest_with_finish, meshes)])
        return cached_arrays("classes", key, lambda: self.measure(index, meshes))

    def add(self, index: int, measures: Mapping[str, np.ndarray]) -> None:
        """Take note of what `measure` returned for a file."""
        if not self._has_classes:
            return
        info = orjson.loads(measures["class_info"].item())
        info["symmetries_from"] = "preset" if self._thing.symmetry else "mesh"
        if listed := self._listed[index]:
            info |= {"symmetries_from": BOP_MODELS_INFO} | listed.entries()
        self._classes[Path(self._thing.shape[index]).stem] = info

    def describe(self, scale: float) -> dict[str, ClassInfo]:
        """Return each class that was added, by its name, and tell the user. `scale` is the thing's usual one."""
        if self._classes:
            _log.info(class_table(self._classes, scale))
        return self._classes


def _digest_with_finish(mesh: Mesh) -> str:
    surface = mesh.surface
    surface_map = b"" if surface.map is None else surface.map.tobytes()
    return digest(mesh.digest, f"{surface.metallic} {surface.roughness} {surface.is_glass}", surface_map)


def class_table(classes: Mapping[str, ClassInfo], scale: float = 1.0) -> str:
    """Return the lines that tell a user each class' size and symmetry. A long list is summed up."""
    symmetries = {name: Symmetries.from_entries(info).in_words() for name, info in classes.items()}
    shown = list(classes) if len(classes) <= _MAX_TABLE_ROWS else list(classes)[:_ROWS_ABOVE_SUMMARY]
    rows = [("Class", "Size (mm)", "Triangles", "Symmetry")]
    for name in shown:
        info = classes[name]
        size = " x ".join(f"{side:.1f}" for side in 1000 * scale * np.ptp(info["bounds"], axis=0))
        source = {"mesh": "", "preset": " (as the preset declares)"}.get(
            info["symmetries_from"], f" ({BOP_MODELS_INFO})"
        )
        rows.append((name, size, f"{info['triangles']:,}", symmetries[name] + source))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for name, size, triangles, symmetry in rows:
        lines.append(f"{name:<{widths[0]}}  {size:<{widths[1]}}  {triangles:>{widths[2]}}  {symmetry}")

    if len(shown) < len(classes):
        diameters = [1000 * scale * info["diameter"] for info in classes.values()]
        kinds = Counter(symmetries.values()).most_common()
        counts = [f"{words} ({count:,})" for words, count in kinds[:_MAX_KINDS_IN_SUMMARY]]
        if others := sum(count for _, count in kinds[_MAX_KINDS_IN_SUMMARY:]):
            counts.append(f"others ({others:,})")
        lines.append(
            f"... {len(classes):,} classes in all, {min(diameters):.1f} to {max(diameters):.1f} mm across. "
            "The manifest's `classes` lists them."
        )
        lines.append(f"Their symmetries: {'; '.join(counts)}.")
    return "\n".join(lines)
