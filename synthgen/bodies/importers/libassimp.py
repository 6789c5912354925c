"""The few structures and functions of Assimp 6's C interface that importing needs."""

import contextlib
import ctypes
import functools
from collections.abc import Iterator, Mapping
from ctypes import POINTER, Structure, c_char, c_char_p, c_float, c_int, c_uint, c_void_p
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import numpy as np

from synthgen.bodies.importers.model import FormatError

_TRIANGULATE = 0x8  # aiProcess_Triangulate
_MAX_CHANNELS = 8  # Of a mesh's colours, and of its texture coordinates.
_FLOAT, _DOUBLE, _STRING = 1, 2, 3  # aiPropertyTypeInfo. The others are integers and plain bytes.
_METADATA_TYPES: dict[int, Any] = {1: c_int, 3: c_float, 4: ctypes.c_double}  # The numbers of aiMetadataType.
_FACE = np.dtype([("count", np.uint32), ("address", np.uintp)], align=True)  # aiFace


class _String(Structure):
    _fields_ = (("length", c_uint), ("data", c_char * 1024))


class _Property(Structure):
    _fields_ = (
        ("key", _String),
        ("texture_type", c_uint),
        ("texture_index", c_uint),
        ("size", c_uint),
        ("type", c_int),
        ("data", c_void_p),
    )

    def value(self) -> Any:
        data = ctypes.string_at(self.data, self.size)
        if self.type == _STRING:
            return data[4:-1].decode(errors="surrogateescape")  # It lies between its length and a zero.
        if self.type in (_FLOAT, _DOUBLE) or self.size > 4:
            return np.frombuffer(data, np.float64 if self.type == _DOUBLE else np.float32).astype(float)
        return int.from_bytes(data, "little")


class Material(Structure):
    """aiMaterial"""

    _fields_ = (("_properties", POINTER(POINTER(_Property))), ("_count", c_uint))

    def properties(self) -> dict[tuple[str, int], Any]:
        """Return the values by key and texture type. Of a stack of textures, only the first counts."""
        entries = [pointer.contents for pointer in self._properties[: self._count]]
        return {
            (entry.key.data.decode(errors="replace"), entry.texture_type): entry.value()
            for entry in entries
            if entry.texture_index == 0 and not entry.key.data.startswith(b"$raw.")
        }


class Mesh(Structure):
    """The start of aiMesh."""

    _fields_ = (
        ("_primitive_types", c_uint),
        ("_vertex_count", c_uint),
        ("_face_count", c_uint),
        ("_vertices", POINTER(c_float)),
        ("_normals_and_tangents", c_void_p * 3),
        ("_colors", POINTER(c_float) * _MAX_CHANNELS),
        ("_uv", POINTER(c_float) * _MAX_CHANNELS),
        ("_uv_components", c_uint * _MAX_CHANNELS),
        ("_faces", c_void_p),
        ("_bone_count", c_uint),
        ("_bones", c_void_p),
        ("material_index", c_uint),
    )

    def vertices(self) -> np.ndarray:
        """Return (n, 3) positions."""
        return self._rows(self._vertices, 3) if self._vertices else np.zeros((0, 3))

    def colors(self) -> np.ndarray | None:
        """Return the first set of (n, 4) vertex colours, if there is one."""
        return self._rows(self._colors[0], 4) if self._colors[0] else None

    def uv(self, channel: int) -> np.ndarray | None:
        """Return a set of (n, 2) texture coordinates, or the first set if there is no such one, or else None."""
        pointer = self._uv[channel] if channel < _MAX_CHANNELS and self._uv[channel] else self._uv[0]
        return self._rows(pointer, 3)[:, :2] if pointer else None

    def triangles(self) -> np.ndarray:
        """Return the (m, 3) faces, without the points and the lines."""
        faces = np.frombuffer(ctypes.string_at(self._faces, self._face_count * _FACE.itemsize), _FACE)
        addresses = faces["address"][faces["count"] == 3].astype(np.int64)
        if not len(addresses):
            return np.zeros((0, 3), np.uint32)
        # Each face is an allocation of its own. Indexing one view that spans them all saves a loop in Python.
        first = int(addresses.min())
        starts = (addresses - first) // 4
        span = np.ctypeslib.as_array((c_uint * (int(starts.max()) + 3)).from_address(first))
        return span[starts[:, None] + np.arange(3)]

    def _rows(self, pointer: Any, width: int) -> np.ndarray:
        return np.ctypeslib.as_array(pointer, (self._vertex_count, width)).copy()


class Node(Structure):
    """The start of aiNode."""

    _fields_ = (
        ("_name", _String),
        ("_matrix", c_float * 16),
        ("_parent", c_void_p),
        ("_child_count", c_uint),
        ("_children", POINTER(c_void_p)),
        ("_mesh_count", c_uint),
        ("_meshes", POINTER(c_uint)),
    )

    def parent_from_node(self) -> np.ndarray:
        """Return the node's 4x4 transform."""
        return np.array(self._matrix, float).reshape(4, 4)

    def children(self) -> list["Node"]:
        """Return the nodes that hang from this one."""
        return [Node.from_address(address) for address in self._children[: self._child_count]]

    def mesh_indices(self) -> list[int]:
        """Return the indices into the scene's meshes of those that this node places."""
        return self._meshes[: self._mesh_count]


class _Texture(Structure):
    _fields_ = (("width", c_uint), ("height", c_uint), ("format", c_char * 9), ("data", c_void_p))


class _MetadataEntry(Structure):
    _fields_ = (("type", c_int), ("data", c_void_p))


class _Metadata(Structure):
    _fields_ = (("count", c_uint), ("keys", POINTER(_String)), ("values", POINTER(_MetadataEntry)))


class _Unused(Structure):
    _fields_ = (("count", c_uint), ("items", c_void_p))


class Scene(Structure):
    """The start of aiScene."""

    _fields_ = (
        ("_flags", c_uint),
        ("root", POINTER(Node)),
        ("_mesh_count", c_uint),
        ("meshes", POINTER(POINTER(Mesh))),
        ("_material_count", c_uint),
        ("materials", POINTER(POINTER(Material))),
        ("_animations_textures_lights_and_cameras", _Unused * 4),
        ("_metadata", POINTER(_Metadata)),
    )

    def numbers(self) -> dict[str, float]:
        """Return the numbers among the file's metadata, by name."""
        metadata = self._metadata.contents if self._metadata else _Metadata()
        numbers = {}
        for key, entry in zip(metadata.keys[: metadata.count], metadata.values[: metadata.count], strict=True):
            if entry.type in _METADATA_TYPES:
                numbers[key.data.decode(errors="replace")] = _METADATA_TYPES[entry.type].from_address(entry.data).value
        return numbers

    def embedded_picture(self, name: str) -> bytes | None:
        """Return the bytes of the picture file that the scene holds under this name, if it does."""
        texture = _library().aiGetEmbeddedTexture(ctypes.byref(self), name.encode(errors="surrogateescape"))
        if not texture or texture.contents.height:  # A height marks raw texels, which these formats never hold.
            return None
        return ctypes.string_at(texture.contents.data, texture.contents.width)


@contextlib.contextmanager
def imported_scene(content: bytes, extension: str, settings: Mapping[str, int]) -> Iterator[Scene]:
    """Yield the triangulated scene in a file's bytes. It is freed after the block."""
    library = _library()
    store = c_void_p(library.aiCreatePropertyStore())
    for name, value in settings.items():
        library.aiSetImportPropertyInteger(store, name.encode(), value)
    scene = library.aiImportFileFromMemoryWithProperties(content, len(content), _TRIANGULATE, extension.encode(), store)
    library.aiReleasePropertyStore(store)
    if not scene:
        reason = library.aiGetErrorString().decode(errors="replace").replace("$$$___magic___$$$", "*").strip(". \n")
        raise FormatError(f"cannot be read, and may be truncated (Assimp says: {reason}).")
    try:
        yield scene.contents
    finally:
        library.aiReleaseImport(scene)


@functools.cache
def _library() -> ctypes.CDLL:
    folder = Path(str(distribution("cmeel-assimp").locate_file("cmeel.prefix/lib")))
    library = ctypes.CDLL(str(min(folder.glob("libassimp.*"))))
    library.aiCreatePropertyStore.restype = c_void_p
    library.aiImportFileFromMemoryWithProperties.restype = POINTER(Scene)
    library.aiGetEmbeddedTexture.restype = POINTER(_Texture)
    library.aiGetErrorString.restype = c_char_p
    return library
