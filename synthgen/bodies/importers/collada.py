"""COLLADA, through Assimp. Its up axis is ignored, as in RViz."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from lxml import etree

from synthgen.bodies.importers.assimp import NO_MATERIAL, import_scene
from synthgen.bodies.importers.isolation import run_isolated
from synthgen.bodies.importers.model import (
    MIN_VISIBLE_ALPHA,
    FormatError,
    Model,
    Primitive,
    TruncatedError,
    stated_unit,
)
from synthgen.bodies.importers.polygons import clip_ears
from synthgen.bodies.importers.text import parse_numbers, with_standard_nan

# Assimp gives a geometry that has no material the one whose id sorts first, even if that is transparent.
_STAND_IN_MATERIAL = (
    b'<library_effects><effect id="!"><profile_COMMON/></effect></library_effects><library_materials>'
    b'<material id="!" name="%s"><instance_effect url="#!"/></material></library_materials>' % NO_MATERIAL.encode()
)
_END_TAG = b"</COLLADA"
_ROTATION = re.compile(rb"(<rotate\b[^>]*>)([^<]+)(?=</rotate)")


def load(path: Path, content: bytes) -> Model:
    """Import a .dae file."""
    # Like Assimp's parser, this one overlooks such faults as a stray `&` in a name.
    parser = etree.XMLParser(recover=True, huge_tree=True, resolve_entities=False)
    document = etree.fromstring(content.lstrip(), parser)
    if document is None or etree.QName(document).localname != "COLLADA":
        raise TruncatedError("it has no <COLLADA> element")
    polygons_with_holes = list(document.iter("{*}ph"))
    if polygons_with_holes and not parser.error_log:
        for polygon in polygons_with_holes:
            _replace_by_triangles(polygon)
        content = etree.tostring(document)

    content = with_standard_nan(content).replace(_END_TAG, _STAND_IN_MATERIAL + _END_TAG)
    content = _ROTATION.sub(_with_unit_axis, content)
    scene = run_isolated(import_scene, content, "dae")
    _check_references(document)
    _check_skews(document)
    unit = document.find("{*}asset/{*}unit")
    metres = 1.0 if unit is None else float(unit.get("meter", "1").replace(",", "."))
    return Model(_opaque_if_inverted(scene.primitives), stated_unit(metres))


def _with_unit_axis(rotation: re.Match[bytes]) -> bytes:
    """Return a <rotate> with an axis of length one. Assimp would stretch the part by any other."""
    numbers = parse_numbers(rotation[2])
    axis_length = np.linalg.norm(numbers[:3])
    if len(numbers) != 4 or axis_length == 1:
        return rotation[0]
    axis = numbers[:3] / axis_length if axis_length else [0, 0, 1]
    angle = numbers[3] if axis_length else 0
    return rotation[1] + b"%.9f %.9f %.9f %.9f" % (*axis, angle)


def _check_skews(document: Any) -> None:
    """Assimp overlooks a <skew>, whose first number is its angle."""
    for skew in document.iter("{*}skew"):
        if parse_numbers((skew.text or "").encode())[:1].any():
            raise FormatError("has a <skew>, which cannot be read. Export it with its transforms baked into matrices.")


def _opaque_if_inverted(primitives: list[Primitive]) -> list[Primitive]:
    """Old versions of SketchUp and FBX's converter write a transparency of 0 for opaque, which hides every material."""
    alphas = [primitive.material.alpha for primitive in primitives if primitive.material.color is not None]
    if max(alphas, default=1) >= MIN_VISIBLE_ALPHA:
        return primitives
    return [replace(primitive, material=replace(primitive.material, alpha=1.0)) for primitive in primitives]


def _check_references(document: Any) -> None:
    """Assimp leaves out a part that it cannot find, such as one in another file."""
    targets = document.iter("{*}geometry", "{*}node", "{*}controller", "{*}visual_scene")
    known = {f"#{target.get(key)}" for target in targets for key in ("id", "name")}
    for instance in document.iter("{*}instance_geometry", "{*}instance_node", "{*}instance_controller"):
        if instance.get("url") not in known:
            raise FormatError(f"places the part {instance.get('url')}, which is not in the file.")


def _replace_by_triangles(polygon: Any) -> None:
    """Replace a <ph>, a polygon with holes as SketchUp writes it, which Assimp refuses."""
    group = polygon.getparent()
    mesh = group.getparent()
    offsets = {each.get("semantic"): int(each.get("offset")) for each in group.iterfind("{*}input")}
    stride = max(int(each.get("offset")) for each in group.iterfind("{*}input")) + 1
    source_id = mesh.find("{*}vertices/{*}input[@semantic='POSITION']").get("source").removeprefix("#")
    source = next(each for each in mesh.iterfind("{*}source") if each.get("id") == source_id)
    positions = parse_numbers(source.findtext("{*}float_array").encode()).reshape(-1, 3)

    rings = [np.array(ring.text.split(), int).reshape(-1, stride) for ring in polygon.iterchildren("{*}p", "{*}h")]
    corners = np.concatenate(rings)
    triangles = clip_ears(positions[corners[:, offsets["VERTEX"]]], [len(ring) for ring in rings])
    for triangle in triangles:
        element = etree.Element(polygon[0].tag)
        element.text = " ".join(map(str, corners[triangle].ravel()))
        polygon.addprevious(element)
    group.remove(polygon)
    group.set("count", str(int(group.get("count")) + len(triangles) - 1))
