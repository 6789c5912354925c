"""Wavefront OBJ, whose geometry is read through Assimp."""

import re
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np

from synthgen.bodies.importers.assimp import import_scene
from synthgen.bodies.importers.isolation import run_isolated
from synthgen.bodies.importers.model import Material, Model, Primitive, TruncatedError
from synthgen.bodies.importers.mtl import read_libraries
from synthgen.bodies.importers.text import plain_text
from synthgen.bodies.mesh import Mesh, concatenate_meshes

_LIBRARY = re.compile(rb"\nmtllib ([^\n]*)")
_MATERIAL = re.compile(rb"\nusemtl\b([^\n]*)")
_VERTEX = re.compile(rb"\nv ([^\n]*)")
# Names, smoothing groups, lines and points say nothing of the surface. Assimp loses faces or materials over some.
_IGNORED = re.compile(rb"\n(?:mtllib|o|g|s|l|p)(?: [^\n]*)?(?=\n)")
_COMMENT = re.compile(rb"#[^\n]*")
_INDENT = re.compile(rb"\n +")
_STATED_FACES = re.compile(rb"\n# Faces: (\d+)\n")  # MeshLab's header.


def load(path: Path, content: bytes) -> Model:
    """Import an .obj file with its material libraries."""
    text = _INDENT.sub(b"\n", b"\n" + plain_text(content).replace(b"\t", b" ").replace(b"\\\n", b" "))
    _check_end(text)
    if b"\nf " not in text:
        return Model([])

    names: dict[bytes, int] = {}

    def numbered(statement: re.Match) -> bytes:
        return b"\nusemtl %d" % names.setdefault(statement[1].strip(), len(names))

    geometry = _MATERIAL.sub(numbered, b"\nusemtl" + text + b"\n")
    geometry = _COMMENT.sub(b"", _IGNORED.sub(b"", geometry))
    scene = run_isolated(import_scene, _with_uniform_vertices(geometry), "obj")
    _check_last_face(path, text, scene.primitives)

    libraries = read_libraries([_decode(statement) for statement in _LIBRARY.findall(text)], path)
    materials = [libraries.get(_decode(name), Material()) for name in names]
    if len(names) == 1 and len(libraries) == 1:  # Scanners leave out `usemtl` where there is no choice.
        materials = list(libraries.values())
    used = zip(scene.primitives, scene.material_names, strict=True)
    return Model([replace(primitive, material=materials[int(number)]) for primitive, number in used])


def _decode(name: bytes) -> str:
    return name.strip().decode(errors="surrogateescape")


def _with_uniform_vertices(text: bytes) -> bytes:
    """Give every vertex a colour or none, since Assimp takes no mixture, and skips a vertex that has an alpha."""
    lengths = {len(line.split()) for line in _VERTEX.findall(text)}
    if min(lengths, default=3) < 3:
        raise TruncatedError("a vertex has fewer than three coordinates")
    if lengths in ({3}, {6}):
        return text

    def rewritten(vertex: re.Match) -> bytes:
        numbers = vertex[1].split()
        color = numbers[3:6] if len(numbers) >= 6 else [b"1"] * 3
        return b"\nv " + b" ".join(numbers[:3] + (color if max(lengths) >= 6 else []))

    return _VERTEX.sub(rewritten, text)


def _check_end(text: bytes) -> None:
    """OBJ has no counts and no end mark, so a cut shows only in its last line, or against a header's comment."""
    if text.endswith(b"\0"):
        raise TruncatedError("it ends in zeros")
    stated = _STATED_FACES.search(text[:1000])
    face_count = text.count(b"\nf ")
    if stated and 0 < face_count < int(stated[1]) / 2:  # It counts triangles, of which a quad has two.
        raise TruncatedError(f"its header counts {int(stated[1]):,} faces, and it has {face_count:,}")
    keyword, *words = text.rpartition(b"\n")[2].partition(b"#")[0].split() or [b""]
    if keyword in (b"v", b"vt", b"vn"):
        raise TruncatedError("it stops among its vertices")
    corner_forms = {re.sub(rb"-?\d+", b"1", corner) for corner in words}
    if keyword == b"f" and (len(words) < 3 or len(corner_forms) > 1):
        raise TruncatedError("it stops in the middle of a face")


def _check_last_face(path: Path, text: bytes, primitives: list[Primitive]) -> None:
    """A cut between two faces leaves an open surface, and vertices that no face uses."""
    stripped = text.rstrip()
    if not stripped.rpartition(b"\n")[2].startswith((b"f ", b"v ", b"vt ", b"vn ")) or b"\nl " in text:
        return
    is_unfinished = not text.endswith(b"\n")
    corner_count = sum(len(primitive.vertices) for primitive in primitives)
    vertex_count = text.count(b"\nv ")
    if not is_unfinished and corner_count > 5 * vertex_count:  # Only a nearly closed surface has this many corners.
        return
    surface = concatenate_meshes([Mesh.plain(primitive.vertices, primitive.faces) for primitive in primitives])
    listed = np.array(
        [line.replace(b",", b".").split()[:3] for line in _VERTEX.findall(_COMMENT.sub(b"", text))], np.float32
    )
    positions, position_ids = np.unique(surface.vertices, axis=0, return_inverse=True)
    unused_count = len(np.unique(listed, axis=0)) - len(positions)
    faces = position_ids.ravel()[surface.faces]
    edges = np.sort(np.stack([faces, np.roll(faces, 1, axis=1)], axis=-1).reshape(-1, 2), axis=1)
    is_open = (np.unique(edges, axis=0, return_counts=True)[1] == 1).any()
    if is_open and unused_count > 0:
        evidence = f"its surface is open, and {unused_count:,} of its vertices belong to no face"
        if is_unfinished:
            raise TruncatedError(f"its last line is unfinished, {evidence}")
        warnings.warn(f"{path} may be truncated: {evidence}.", stacklevel=2)
