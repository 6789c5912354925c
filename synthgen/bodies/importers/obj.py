"""Wavefront OBJ, whose geometry is read through Assimp."""

import re
from dataclasses import replace
from pathlib import Path

from synthgen.bodies.importers.assimp import import_scene
from synthgen.bodies.importers.isolation import run_isolated
from synthgen.bodies.importers.model import FormatError, Material, Model, TruncatedError
from synthgen.bodies.importers.mtl import read_libraries, without_comment
from synthgen.bodies.importers.obj_truncation import check_last_line, check_vertices_are_used
from synthgen.bodies.importers.text import plain_text, with_standard_nan
from synthgen.bodies.sources import report_missing

_LIBRARY = re.compile(rb"\nmtllib ([^\n]*)")
_MATERIAL = re.compile(rb"\nusemtl\b([^\n]*)")
_VERTEX = re.compile(rb"\nv ([^\n]*)")
# Names, normals, lines and points add nothing to the surface, and odd ones make Assimp fail or lose a material.
_IGNORED = re.compile(rb"\n(?:mtllib|vn|o|g|s|l|p)(?: [^\n]*)?(?=\n)")
_COMMENT = re.compile(rb"#[^\n]*")
_BACKSLASH_AFTER_COMMENT = re.compile(rb"(#[^\n]*)\\\n")
_LONE_U = re.compile(rb"(\nvt +[^ \n]+) *(?=\n)")
_NOT_A_NUMBER = re.compile(rb" (?![-+\d ]|nan|inf)[^ ]+", re.IGNORECASE)
_ZERO_INDEX = re.compile(rb"/0(?=[/ \n])")
_NO_MATERIAL = ("", "(null)", "none", "default")  # What exporters write for faces that have none.
_INDENT = re.compile(rb"\n +")


def load(path: Path, content: bytes) -> Model:
    """Import an .obj file with its material libraries."""
    text = _one_statement_a_line(content)
    if b"\nsurf " in text:
        raise FormatError("has free-form surfaces. Export it as polygons, or as STEP.")
    check_last_line(text)
    if b"\nf " not in text:
        return Model([])

    names = list(dict.fromkeys([b"", *(name.strip() for name in _MATERIAL.findall(text))]))
    geometry = _geometry_for_assimp(text, names)
    vertex_lines = _VERTEX.findall(geometry)
    scene = run_isolated(import_scene, _with_uniform_vertices(geometry, vertex_lines), "obj")
    check_vertices_are_used(path, text, vertex_lines, scene.primitives)

    libraries = read_libraries([_decode(statement) for statement in _LIBRARY.findall(text)], path)
    if libraries:
        _report_undefined([_decode(name) for name in names], libraries, path)
    materials = [libraries.get(_decode(name), Material()) for name in names]
    textured = [material for material in libraries.values() if material.texture]
    if len(names) == 1 and len(textured) == 1:  # Scanners leave out `usemtl` where there is no choice.
        materials = textured
    used = zip(scene.primitives, scene.material_names, strict=True)
    return Model([replace(primitive, material=materials[int(number)]) for primitive, number in used])


def _report_undefined(names: list[str], libraries: dict[str, Material], path: Path) -> None:
    for name in names:
        if name not in libraries and name.lower() not in _NO_MATERIAL:
            report_missing(name, f"{path}: its material {name} is in no library, so that part gets a plain colour.")


def _one_statement_a_line(content: bytes) -> bytes:
    """Return the text with each statement on one line, straight after a line break, and with spaces for tabs."""
    text = _BACKSLASH_AFTER_COMMENT.sub(rb"\1\n", plain_text(content)).replace(b"\\\n", b" ")
    return _INDENT.sub(b"\n", b"\n" + with_standard_nan(text).replace(b"\t", b" "))


def _geometry_for_assimp(text: bytes, material_names: list[bytes]) -> bytes:
    """Return only the vertices, uv and faces, spelt as Assimp needs them. Each material is named by its index."""
    indices = {name: index for index, name in enumerate(material_names)}
    text = _MATERIAL.sub(lambda statement: b"\nusemtl %d" % indices[statement[1].strip()], b"\nusemtl" + text + b"\n")
    text = _COMMENT.sub(b"", _IGNORED.sub(b"", text))
    text = text.replace(b",", b".").replace(b" .", b" 0.")  # It skips a vertex with a number such as `.5`.
    text = _LONE_U.sub(rb"\1 0", text)
    return _ZERO_INDEX.sub(b"/", text)  # Some exporters write 0 for no index.


def _decode(name: bytes) -> str:
    return without_comment(name.decode(errors="surrogateescape"))


def _with_uniform_vertices(text: bytes, vertex_lines: list[bytes]) -> bytes:
    """Give every vertex a colour or none, since Assimp takes no mixture, and skips a vertex that has an alpha."""
    lengths = {len(line.split()) for line in vertex_lines}
    if min(lengths, default=3) < 3:
        raise TruncatedError("a vertex has fewer than three coordinates")
    if word := _NOT_A_NUMBER.search(b" " + b" ".join(vertex_lines)):
        raise FormatError(f"has a vertex with `{_decode(word[0])}` for a number.")
    if lengths in ({3}, {6}):
        return text

    def rewritten(vertex: re.Match) -> bytes:
        numbers = vertex[1].split()
        color = numbers[3:6] if len(numbers) >= 6 else [b"1"] * 3
        return b"\nv " + b" ".join(numbers[:3] + (color if max(lengths) >= 6 else []))

    return _VERTEX.sub(rewritten, text)
