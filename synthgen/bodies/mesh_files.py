"""Reads a mesh file of any format as `Mesh`es, and refuses those that cannot be drawn."""

import importlib
import struct
import warnings
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np

from synthgen.bodies.importers.model import FormatError, Model, Primitive
from synthgen.bodies.mesh import GREY, Mesh, area_vectors, concatenate_meshes, merge_by_texture
from synthgen.bodies.mesh_materials import MaterialPainter, is_invisible
from synthgen.bodies.sources import record_file
from synthgen.errors import InputError

# The module in `importers` for each suffix. It is imported on first use.
_IMPORTERS = {
    ".stl": "stl",
    ".obj": "obj",
    ".dae": "collada",
    ".glb": "gltf",
    ".gltf": "gltf",
    ".ply": "ply",
    ".off": "off",
    ".3mf": "three_mf",
    ".step": "step",
    ".stp": "step",
    ".fbx": "fbx",
}
FORMATS = tuple(_IMPORTERS)
MIN_OBJECT_SIZE = 0.002  # Metres. A smaller object surely has the wrong unit.

_DEFAULT_3MF_UNIT = 0.001
_MAX_TRIANGLES = 1_000_000  # In one link or object. This bounds the time and the memory that simplifying takes.
_MAX_FILE_SIZE = 2**30  # Bytes.
_MAX_DISTANCE_FROM_ORIGIN = 10_000  # In lengths of the mesh itself. Rays and drawing have only single precision.
_Z_UP_FROM_Y_UP = np.array([[1.0, 0, 0, 0], [0, 0, -1, 0], [0, 1, 0, 0], [0, 0, 0, 1]])
_LFS_POINTER = b"version https://git-lfs"
# What an importer raises when a part of a file is absent, or is not of the type or the size that its format demands.
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, OverflowError, RuntimeError, struct.error, zlib.error)


class EmptyMeshError(InputError):
    """A mesh file is whole, and holds no triangles."""


def read_meshes(path: Path, color: tuple[int, ...] = GREY, gltf_y_up: bool = False) -> list[Mesh]:
    """Return a link's meshes, in the file's own frame. Those that bring no colour get `color`.

    The file's unit is applied, except for 3MF's: RViz ignores that, so a URDF has a `scale` for it. `gltf_y_up` turns
    glTF from y up to z up. A file that is whole and has no triangles raises `EmptyMeshError`.
    """
    suffix = path.suffix.lower()
    meshes, stated_unit = _read(path, color)
    transform = _scaling(1.0 if suffix == ".3mf" else stated_unit or 1.0)
    if gltf_y_up and suffix in (".glb", ".gltf"):
        transform = _Z_UP_FROM_Y_UP @ transform
    return [mesh.moved(transform) for mesh in meshes]


def read_in_metres(path: Path, unit: float) -> tuple[Mesh, ...]:
    """Read a file that is one rigid object, and return one mesh for each texture.

    Its coordinates count `unit` metres each, unless the file states a unit of its own. So do glTF's, which should be
    metres and often are not, unless that would make it too small.
    """
    if path.resolve().suffix.lower() == path.suffix.lower():  # A link's materials lie beside its target.
        path = path.resolve()
    meshes, stated_unit = _read(path, GREY)
    if path.suffix.lower() == ".3mf" and stated_unit == _DEFAULT_3MF_UNIT != unit:
        size = np.ptp(concatenate_meshes(meshes).bounds, axis=0).max()
        if size * stated_unit < MIN_OBJECT_SIZE <= size * unit:  # Some exporters write the default for any mesh.
            message = f"{path} would be {size:.3g} mm long in the unit that it states, so `unit` is used instead."
            warnings.warn(message, stacklevel=2)
            stated_unit = None
    if _IMPORTERS[path.suffix.lower()] == "gltf":
        size = np.ptp(concatenate_meshes(meshes).bounds, axis=0).max()
        if size * unit < MIN_OBJECT_SIZE <= size:  # The unit is meant for other files of its folder.
            stated_unit = 1.0
    return merge_by_texture([mesh.moved(_scaling(stated_unit or unit)) for mesh in meshes])


def read_stated_unit(path: Path) -> float | None:
    """Return the metres in one unit of a file's coordinates, if the file states that."""
    return _import(path).unit


def check_triangle_count(count: int, where: str) -> None:
    """Raise an error that begins with `where` if `count` triangles are too many for one link or object."""
    if count > _MAX_TRIANGLES:
        raise InputError(
            f"{where}: {count:,} triangles, and a link or an object may have {_MAX_TRIANGLES:,}. "
            "Export it with a coarser tolerance, or decimate it."
        )


def _scaling(factor: float) -> np.ndarray:
    return np.diag([factor, factor, factor, 1.0])


def _read(path: Path, color: tuple[int, ...]) -> tuple[list[Mesh], float | None]:
    """Return each visible primitive's instances as one mesh in the file's coordinates, and the stated unit."""
    model = _import(path)
    primitives = [primitive for primitive in model.primitives if len(primitive.faces) and len(primitive.placements)]
    check_triangle_count(sum(len(each.faces) * len(each.placements) for each in primitives), str(path))
    painter = MaterialPainter(path, color)
    meshes = []
    for primitive in _visible(primitives):
        mesh = painter.paint(_without_unused_vertices(primitive, path))
        meshes.append(concatenate_meshes([mesh.moved(placement) for placement in primitive.placements]))
    meshes = [mesh for mesh in meshes if area_vectors(mesh.triangles).any()]
    if not meshes:
        reason = "It is wholly transparent, or has no area." if primitives else "It may be a point cloud, or truncated."
        raise EmptyMeshError(f"{path}: holds no triangles to draw. {reason}")
    _check_near_origin(meshes, path)
    return meshes, model.unit


def _import(path: Path) -> Model:
    suffix = path.suffix.lower()
    if suffix not in FORMATS:
        raise InputError(f"{path}: not a mesh format that can be read. Convert it to one of {', '.join(FORMATS)}.")
    importer = importlib.import_module(f"synthgen.bodies.importers.{_IMPORTERS[suffix]}")
    try:
        return importer.load(path, _read_bytes(path))
    except FormatError as error:
        raise InputError(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"{path}: cannot read {error.filename or 'it'}: {error.strerror}.") from error
    except _MALFORMED as error:
        raise InputError(f"{path}: is truncated or damaged ({error!r:.200}).") from error


def _read_bytes(path: Path) -> bytes:
    size = path.stat().st_size
    if size > _MAX_FILE_SIZE:
        raise FormatError(f"has {size:,} bytes, and a mesh file may have {_MAX_FILE_SIZE:,}.")
    if not size:
        raise EmptyMeshError(f"{path}: is an empty file.")
    content = path.read_bytes()
    if content.startswith(_LFS_POINTER):
        raise FormatError("is only a Git LFS pointer. Run `git lfs pull` in its repository.")
    if content[:100].lstrip().lower().startswith((b"<!doctype html", b"<html")):
        raise FormatError("is a web page. Download the raw file instead.")
    record_file(path, content)
    return content


def _visible(primitives: list[Primitive]) -> list[Primitive]:
    """Return the primitives that are not transparent."""
    visible = [primitive for primitive in primitives if not is_invisible(primitive.material)]
    if visible:
        return visible
    # Outside glTF, exporters disagree on whether 0 or 1 is opaque. None means to write a file that shows nothing.
    return [primitive for primitive in primitives if primitive.material.alpha_cutoff is None]


def _without_unused_vertices(primitive: Primitive, path: Path) -> Primitive:
    """Check a primitive's arrays, and drop the vertices that no face uses, which would count in its bounds."""
    count = len(primitive.vertices)
    arrays = {name: getattr(primitive, name) for name in ("vertices", "colors", "uv")}
    arrays = {name: array for name, array in arrays.items() if array is not None}
    widths = {"vertices": (3,), "colors": (3, 4), "uv": (2,)}
    is_whole = all(len(array) == count and array.shape[1] in widths[name] for name, array in arrays.items())
    if not is_whole or not 0 <= primitive.faces.min() <= primitive.faces.max() < count:
        raise InputError(f"{path}: has faces whose vertices are missing.")
    is_used = np.zeros(count, bool)
    is_used[primitive.faces] = True
    arrays = {name: array[is_used] for name, array in arrays.items()}
    if not np.isfinite(arrays["vertices"]).all() or not np.isfinite(primitive.placements).all():
        raise InputError(f"{path}: has coordinates that are not numbers.")
    return replace(primitive, faces=(np.cumsum(is_used) - 1)[primitive.faces], **arrays)


def _check_near_origin(meshes: list[Mesh], path: Path) -> None:
    corners = np.vstack([mesh.bounds for mesh in meshes])
    distance = np.abs(corners).max() / np.ptp(corners, axis=0).max()
    if distance > _MAX_DISTANCE_FROM_ORIGIN:
        raise InputError(f"{path}: lies {distance:,.0f} times its own length from its origin. Move it to the origin.")
