"""OFF, with colours on its vertices or faces. Assimp's reader drops faces of over nine corners, and their colours."""

import re
from pathlib import Path

import numpy as np

from synthgen.bodies.importers.model import FormatError, Model, Primitive, TruncatedError
from synthgen.bodies.importers.polygons import triangulate
from synthgen.bodies.importers.text import plain_text
from synthgen.bodies.mesh import GREY

# The letters before OFF say what follows a vertex's position. ModelNet's files have no line break after it.
_HEADER = re.compile(rb"\s*(?:(?P<uv>ST)?(?P<colors>C)?(?P<normals>N)?OFF)?\s*(?P<vertices>\d+)\s+(?P<faces>\d+)[^\n]*")


def load(path: Path, content: bytes) -> Model:
    """Import an .off file."""
    text = re.sub(rb"#[^\n]*", b"", plain_text(content)).replace(b",", b".")
    header = _HEADER.match(text)
    if header is None:
        raise FormatError("does not begin as an OFF file in text does. It may be truncated.")
    vertex_count = int(header["vertices"])
    face_count = int(header["faces"])
    rows = [words for line in text[header.end() :].splitlines() if (words := line.split())]
    face_rows = rows[vertex_count : vertex_count + face_count]
    if len(rows) < vertex_count + face_count or any(len(row) <= int(row[0]) for row in face_rows):
        raise TruncatedError(f"it does not have the {vertex_count:,} vertices and {face_count:,} faces that it counts")
    if not face_rows:
        return Model([])

    columns = np.array(rows[:vertex_count], float)
    sizes = np.array([row[0] for row in face_rows], int)
    corners = np.array([word for row, size in zip(face_rows, sizes, strict=True) for word in row[1 : size + 1]], int)
    triangles, polygons = triangulate(columns[:, :3], corners, sizes)
    uv = columns[:, -2:] if header["uv"] else None
    colors = None
    if header["colors"]:
        first = 6 if header["normals"] else 3
        colors = _from_0_to_1(columns[:, first : first + 3])

    face_colors = [row[size + 1 : size + 4] for row, size in zip(face_rows, sizes, strict=True)]
    has_color = np.array([len(color) == 3 for color in face_colors])
    if colors is not None or not has_color.any():
        return Model([Primitive(columns[:, :3], corners[triangles], colors=colors, uv=uv)])
    colors = np.tile(np.divide(GREY, 255), (face_count, 1))
    colors[has_color] = _from_0_to_1(np.array([color for color in face_colors if len(color) == 3], float))
    vertices = columns[corners[triangles].ravel(), :3]
    faces = np.arange(len(vertices)).reshape(-1, 3)
    return Model([Primitive(vertices, faces, colors=np.repeat(colors[polygons], 3, axis=0))])


def _from_0_to_1(colors: np.ndarray) -> np.ndarray:
    return colors / 255 if colors.max() > 1 else colors
