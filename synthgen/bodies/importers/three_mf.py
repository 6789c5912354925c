"""3MF, with its materials and production extensions. Assimp reads neither its unit nor the parts that slicers save."""

import functools
import io
import posixpath
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
from lxml import etree

from synthgen.bodies.importers.model import (
    MAX_INSTANCES,
    FormatError,
    Material,
    Model,
    Primitive,
    Texture,
    TruncatedError,
    Wrap,
    stated_unit,
)

_METRES_PER_UNIT = {"micron": 1e-6, "millimeter": 1e-3, "centimeter": 0.01, "inch": 0.0254, "foot": 0.3048, "meter": 1}
_PRODUCTION = "http://schemas.microsoft.com/3dmanufacturing/production/2015/06"
_IMPLEMENTED = (_PRODUCTION, "http://schemas.microsoft.com/3dmanufacturing/material/2015/02")
_WRAPS: dict[str, Wrap] = {"mirror": "mirror", "clamp": "clamp", "none": "clamp"}
_MAX_PART_SIZE = 2**30  # Bytes, unpacked. A million triangles take a tenth of this.
_MAX_DEPTH = 100  # Of objects within objects. Beyond it they surely contain themselves.


def load(path: Path, content: bytes) -> Model:
    """Import the objects that a .3mf file builds."""
    try:
        package = _Package(zipfile.ZipFile(io.BytesIO(content)))
        return package.build()
    except (zipfile.BadZipFile, etree.XMLSyntaxError) as error:
        raise TruncatedError(str(error)) from None


class _Package:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._members = {_part_name(member.filename): member for member in archive.infolist()}
        self._xml = functools.cache(self._parse)
        self._resources = functools.cache(self._resources_by_id)

    def build(self) -> Model:
        """Return the items of the main part's build."""
        part = self._main_part()
        root = self._xml(part)
        for prefix in root.get("requiredextensions", "").split():
            if root.nsmap.get(prefix) not in _IMPLEMENTED:
                raise FormatError(f"requires the extension {root.nsmap.get(prefix, prefix)}, which cannot be read.")
        placements: dict[tuple[str, str], list[np.ndarray]] = {}
        for count, (key, matrix) in enumerate(self._place(root.findall("{*}build/{*}item"), part, np.eye(4), 0)):
            if count >= MAX_INSTANCES:
                raise FormatError(f"has more than {MAX_INSTANCES:,} objects.")
            placements.setdefault(key, []).append(matrix)
        primitives = []
        for key, matrices in placements.items():
            primitives += [replace(each, placements=np.array(matrices)) for each in self._object_primitives(*key)]
        return Model(primitives, stated_unit(_METRES_PER_UNIT[root.get("unit", "millimeter")]))

    def _main_part(self) -> str:
        relationships = self._xml("_rels/.rels") if "_rels/.rels" in self._members else ()
        targets = [each.get("Target") for each in relationships if each.get("Type", "").endswith("/3dmodel")]
        return _part_name(targets[0] if targets else "3D/3dmodel.model")

    def _read(self, part: str) -> bytes:
        if part not in self._members:
            raise FormatError(f"lacks its part {part}.")
        if self._members[part].file_size > _MAX_PART_SIZE:
            raise FormatError(f"its part {part} unpacks to more than {_MAX_PART_SIZE:,} bytes.")
        return self._archive.read(self._members[part])

    def _parse(self, part: str) -> Any:
        return etree.fromstring(self._read(part), etree.XMLParser(huge_tree=True, resolve_entities=False))

    def _resources_by_id(self, part: str) -> dict[str, Any]:
        return {resource.get("id"): resource for resource in self._xml(part).iterfind("{*}resources/*")}

    def _place(
        self, references: list[Any], part: str, file_from_parent: np.ndarray, depth: int
    ) -> Iterator[tuple[tuple[str, str], np.ndarray]]:
        """Yield the part and id, and the transform, of every object below some items or components."""
        if depth > _MAX_DEPTH:
            raise FormatError("has objects that contain themselves.")
        for reference in references:
            parent_from_object = np.eye(4)
            if reference.get("transform"):
                parent_from_object[:3] = np.array(reference.get("transform").split(), float).reshape(4, 3).T
            file_from_object = file_from_parent @ parent_from_object
            object_part = _part_name(reference.get(f"{{{_PRODUCTION}}}path", part))
            yield (object_part, reference.get("objectid")), file_from_object
            components = self._resources(object_part)[reference.get("objectid")].findall("{*}components/{*}component")
            yield from self._place(components, object_part, file_from_object, depth + 1)

    def _object_primitives(self, part: str, object_id: str) -> list[Primitive]:
        """Return a primitive for each group of properties that an object's triangles use."""
        element = self._resources(part)[object_id]
        if element.get("type") in ("support", "solidsupport"):  # These are broken off after printing.
            return []
        points = element.iterfind("{*}mesh/{*}vertices/{*}vertex")
        vertices = np.array([(point.get("x"), point.get("y"), point.get("z")) for point in points], float)
        rows_by_group: dict[str | None, list[tuple]] = {}
        for triangle in element.iterfind("{*}mesh/{*}triangles/{*}triangle"):
            get = triangle.get
            first = get("p1", element.get("pindex", 0))
            group = get("pid", element.get("pid")) if get("p1") else element.get("pid")
            row = (get("v1"), get("v2"), get("v3"), first, get("p2", first), get("p3", first))
            rows_by_group.setdefault(group, []).append(row)

        primitives = []
        for group, rows in rows_by_group.items():
            faces, properties = np.hsplit(np.array(rows, int), 2)
            corners = vertices[faces.ravel()]
            plain = Primitive(corners, np.arange(len(corners)).reshape(-1, 3))
            primitives.append(self._with_properties(plain, part, group, properties.ravel()))
        return primitives

    def _with_properties(self, primitive: Primitive, part: str, group_id: str | None, indices: np.ndarray) -> Primitive:
        """Give each vertex the colour or the uv that has its index in a group."""
        resources = self._resources(part)
        if group_id is None or group_id not in resources:
            return primitive
        group = resources[group_id]
        entries = group.findall("*")
        match etree.QName(group).localname:
            case "basematerials" | "colorgroup":
                codes = [entry.get("displaycolor") or entry.get("color") for entry in entries]
                colors = np.array([list(bytes.fromhex(code[1:7])) for code in codes]) / 255
                return replace(primitive, colors=colors[indices])
            case "texture2dgroup":
                picture = resources[group.get("texid")]
                wrap = (
                    _WRAPS.get(picture.get("tilestyleu"), "repeat"),
                    _WRAPS.get(picture.get("tilestylev"), "repeat"),
                )
                name = _part_name(picture.get("path"))
                texture = Texture(self._read(name) if name in self._members else name, wrap=wrap)
                uv = np.array([(entry.get("u"), entry.get("v")) for entry in entries], float)
                return replace(primitive, material=Material(texture=texture), uv=uv[indices])
            case "multiproperties":  # Of several layers, the last lies on top.
                layers = group.get("pids").split()
                on_top = [(entry.get("pindices").split() + ["0"] * len(layers))[len(layers) - 1] for entry in entries]
                return self._with_properties(primitive, part, layers[-1], np.array(on_top, int)[indices])
        return primitive


def _part_name(name: str) -> str:
    """Return the form in which two names of one part of a package are equal."""
    return posixpath.normpath(unquote(name).replace("\\", "/")).lstrip("/").lower()
