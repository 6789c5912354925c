"""The container of a glTF file: its JSON, and the arrays and pictures in its buffers, however they are compressed."""

import base64
import json
import struct
from pathlib import Path
from typing import Any
from urllib.parse import unquote_to_bytes

import numpy as np

from synthgen.bodies.importers.isolation import run_isolated
from synthgen.bodies.importers.model import FormatError, TruncatedError
from synthgen.bodies.importers.references import find_referenced, read_referenced

Json = dict[str, Any]

DRACO = "KHR_draco_mesh_compression"
MESHOPT = ("EXT_meshopt_compression", "KHR_meshopt_compression")

_COMPONENT_TYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_COMPONENT_COUNTS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
_MAX_ROWS = 50_000_000  # Of an array that takes no room in the file, and whose size nothing else bounds.
_GLB_HEADER = struct.Struct("<4sII")  # The word glTF, the version and the file's size.
_CHUNK_HEADER = struct.Struct("<I4s")  # Its size and its type.


def extension(owner: Json, *names: str) -> Json:
    """Return the first of the named extensions that a part of the document has, or an empty object."""
    extensions = owner.get("extensions", {})
    return next((extensions[name] for name in names if name in extensions), {})


class Document:
    """A .gltf or .glb file.

    Attributes:
        json: Its description of the scene.
    """

    def __init__(self, content: bytes, folder: Path) -> None:
        chunks = _split_glb(content) if content.startswith(b"glTF") else {b"JSON": content}
        try:
            self.json: Json = json.loads(chunks[b"JSON"].rstrip(b"\0"))
        except ValueError as error:
            raise TruncatedError(f"it is not valid JSON ({error})") from None
        version = str(self.json.get("asset", {}).get("version", "2.0"))
        if not version.startswith("2"):
            raise FormatError(f"is glTF {version}. Export it as glTF 2.0.")
        self._folder = folder
        self._own_buffer = chunks.get(b"BIN\0", b"")
        self._buffers: dict[int, bytes] = {}
        self._views: dict[int, memoryview] = {}

    def array(self, index: int) -> np.ndarray:
        """Return an accessor's (count, components) values. Normalized integers become floats."""
        accessor = self.json["accessors"][index]
        component_type = _COMPONENT_TYPES[accessor["componentType"]]
        width = _COMPONENT_COUNTS[accessor["type"]]
        if "bufferView" in accessor:
            values = self._rows(accessor, component_type, accessor["count"], width)
        else:
            values = np.zeros((_checked_count(accessor["count"]), width), component_type)
        if "sparse" in accessor:
            sparse = accessor["sparse"]
            rows = self._rows(
                sparse["indices"], _COMPONENT_TYPES[sparse["indices"]["componentType"]], sparse["count"], 1
            )
            values[rows[:, 0]] = self._rows(sparse["values"], component_type, sparse["count"], width)
        return _normalized(values, accessor)

    def vertex_data(self, primitive: Json) -> tuple[dict[str, np.ndarray], np.ndarray | None]:
        """Return a primitive's attributes by name, and its indices in one row, if it has any."""
        draco = extension(primitive, DRACO)
        attributes = {}
        indices = None
        if draco:
            decoded, indices = run_isolated(_decode_draco, bytes(self._view(draco["bufferView"])))
            for name, unique_id in draco["attributes"].items():
                attributes[name] = _normalized(
                    decoded[unique_id], self.json["accessors"][primitive["attributes"][name]]
                )
        elif "indices" in primitive:
            indices = self.array(primitive["indices"])[:, 0]
        for name, index in primitive["attributes"].items():
            if name not in attributes and name.startswith(("POSITION", "TEXCOORD", "COLOR", "JOINTS", "WEIGHTS")):
                attributes[name] = self.array(index)
        return attributes, indices

    def picture(self, index: int) -> str | bytes:
        """Return an image's bytes if the file holds them, and otherwise its URI."""
        image = self.json["images"][index]
        if "bufferView" in image:
            return bytes(self._view(image["bufferView"]))
        return _decode_data_uri(image["uri"]) if image["uri"].startswith("data:") else image["uri"]

    def _rows(self, place: Json, component_type: str, count: int, width: int) -> np.ndarray:
        view = self._view(place["bufferView"])
        item_size = np.dtype(component_type).itemsize
        stride = self.json["bufferViews"][place["bufferView"]].get("byteStride") or item_size * width
        offset = place.get("byteOffset", 0)
        if offset + (count - 1) * stride + item_size * width > len(view):
            raise TruncatedError("an accessor reaches beyond its buffer view")
        return np.ndarray((count, width), component_type, view, offset, (stride, item_size)).copy()

    def _view(self, index: int) -> memoryview:
        if index not in self._views:
            view = self.json["bufferViews"][index]
            packed = extension(view, *MESHOPT)
            place = packed or view
            start = place.get("byteOffset", 0)
            data = memoryview(self._buffer(place["buffer"]))[start : start + place["byteLength"]]
            if len(data) < place["byteLength"]:
                raise TruncatedError("a buffer view reaches beyond its buffer")
            self._views[index] = memoryview(run_isolated(_decode_meshopt, bytes(data), packed)) if packed else data
        return self._views[index]

    def _buffer(self, index: int) -> bytes:
        if index not in self._buffers:
            uri = self.json["buffers"][index].get("uri")
            if uri is None:
                self._buffers[index] = self._own_buffer
            elif uri.startswith("data:"):
                self._buffers[index] = _decode_data_uri(uri)
            elif path := find_referenced(uri, self._folder):
                self._buffers[index] = read_referenced(path)
            else:
                raise FormatError(f"its buffer {uri} is missing. Copy that file too.")
        return self._buffers[index]


def _split_glb(content: bytes) -> dict[bytes, bytes]:
    """Return the first chunk of each type."""
    _, version, size = _GLB_HEADER.unpack_from(content)
    if version != 2:
        raise FormatError(f"is glTF {version}. Export it as glTF 2.0.")
    if size > len(content):
        raise TruncatedError(f"it has {len(content):,} of its {size:,} bytes")
    chunks: dict[bytes, bytes] = {}
    offset = _GLB_HEADER.size
    while offset + _CHUNK_HEADER.size <= size:
        chunk_size, chunk_type = _CHUNK_HEADER.unpack_from(content, offset)
        offset += _CHUNK_HEADER.size
        chunks.setdefault(chunk_type, content[offset : offset + chunk_size])
        offset += chunk_size
    return chunks


def _decode_data_uri(uri: str) -> bytes:
    header, _, data = uri.partition(",")
    return base64.b64decode(data + "==") if header.endswith(";base64") else unquote_to_bytes(data)


def _checked_count(count: int) -> int:
    if count > _MAX_ROWS:
        raise FormatError(f"has an array of {count:,} rows, and the limit is {_MAX_ROWS:,}.")
    return count


def _normalized(values: np.ndarray, accessor: Json) -> np.ndarray:
    if accessor.get("normalized") and values.dtype.kind in "iu":
        return np.maximum(values / np.iinfo(_COMPONENT_TYPES[accessor["componentType"]]).max, -1)
    return values


def _decode_draco(data: bytes) -> tuple[dict[int, np.ndarray], np.ndarray]:
    """Return a Draco mesh's attributes by their ids, and its indices."""
    import DracoPy

    mesh = DracoPy.decode(data)
    return {attribute["unique_id"]: attribute["data"] for attribute in mesh.attributes}, np.ravel(mesh.faces)


def _decode_meshopt(data: bytes, view: Json) -> bytes:
    import meshopt

    count = _checked_count(view["count"])
    return meshopt.decode_gltf_buffer(data, count, view["byteStride"], view["mode"], view.get("filter")).tobytes()
