"""PLY, with colours or texture coordinates on its vertices or faces, and MeshLab's `TextureFile` comments.

Assimp's reader keeps one uv for a vertex on a seam, one texture for a file, and no colours of faces.
"""

from pathlib import Path

import numpy as np

from synthgen.bodies.importers import ply_elements
from synthgen.bodies.importers.model import MAX_UNIT_CHANNEL, Material, Model, Primitive, Texture
from synthgen.bodies.importers.ply_elements import Element
from synthgen.bodies.importers.polygons import strip_triangles, triangulate

_COLOR_NAMES = (("red", "green", "blue"), ("diffuse_red", "diffuse_green", "diffuse_blue"), ("r", "g", "b"))
_UV_NAMES = (("s", "t"), ("u", "v"), ("texture_u", "texture_v"), ("texture_s", "texture_t"))
_TEXTURE_COMMENT = "texturefile"


def load(path: Path, content: bytes) -> Model:
    """Import a .ply file."""
    elements, comments = ply_elements.parse(content)
    vertex = elements.get("vertex", {})
    face = elements.get("face", {})
    vertices = _columns(vertex, ("x", "y", "z"))
    if vertices is None:
        return Model([])
    corners, sizes = _polygons(elements)
    triangles, polygons = triangulate(vertices, corners, sizes)
    faces = corners[triangles]
    colors = _colors(vertex)
    uv = _columns(vertex, *_UV_NAMES)

    face_colors = _colors(face)
    corner_uv = _corner_uv(face, sizes)
    if face_colors is not None or corner_uv is not None:  # Each triangle then needs vertices of its own.
        vertices = vertices[faces.ravel()]
        if face_colors is not None and (colors is None or not np.ptp(colors, axis=0).any()):
            colors = np.repeat(face_colors[polygons], 3, axis=0)
        elif colors is not None:
            colors = colors[faces.ravel()]
        if corner_uv is not None:
            uv = corner_uv[triangles.ravel()]
        elif uv is not None:
            uv = uv[faces.ravel()]
        faces = np.arange(len(vertices)).reshape(-1, 3)

    pictures = [text[len(_TEXTURE_COMMENT) :].strip() for text in comments if text.lower().startswith(_TEXTURE_COMMENT)]
    numbers = face["texnumber"].values[polygons].astype(int) if "texnumber" in face else np.zeros(len(faces), int)
    primitives = []
    for number in np.unique(numbers):
        texture = Texture(pictures[number]) if 0 <= number < len(pictures) else None
        primitives.append(Primitive(vertices, faces[numbers == number], Material(texture=texture), colors, uv))
    return Model(primitives)


def _polygons(elements: dict[str, Element]) -> tuple[np.ndarray, np.ndarray]:
    """Return the vertex indices of all the polygons in a row, and the number that each polygon has."""
    for name in ("vertex_indices", "vertex_index"):
        if name in elements.get("face", {}):
            column = elements["face"][name]
            return column.values.astype(int), column.sizes
    triangles = [np.zeros((0, 3), int)]
    if "tristrips" in elements:
        column = elements["tristrips"]["vertex_indices"]
        indices = np.insert(column.values.astype(int), np.cumsum(column.sizes), -1)  # -1 ends a strip.
        strips = np.split(indices, np.flatnonzero(indices < 0) + 1)
        triangles += [strip_triangles(strip[:-1]) for strip in strips]
    corners = np.concatenate(triangles)
    return corners.ravel(), np.full(len(corners), 3)


def _columns(element: Element, *choices: tuple[str, ...]) -> np.ndarray | None:
    """Return (n, k): the first of several sets of k properties that the element has."""
    for names in choices:
        if all(name in element for name in names):
            return np.column_stack([element[name].values for name in names]).astype(float)
    return None


def _colors(element: Element) -> np.ndarray | None:
    """Return (n, 3) from 0 to 1. Alpha is left out, since scanners fill it with anything."""
    colors = _columns(element, *_COLOR_NAMES)
    if colors is None or not len(colors):
        return None
    value_type = next(element[red].type for red, _, _ in _COLOR_NAMES if red in element)
    if colors.max() > 255:
        return colors / 65535
    return colors if value_type in "efd" and colors.max() <= MAX_UNIT_CHANNEL else colors / 255


def _corner_uv(face: Element, sizes: np.ndarray) -> np.ndarray | None:
    """Return the (c, 2) uv of all the polygons' corners in a row. A polygon may have none, and then gets zeros."""
    if "texcoord" not in face:
        return None
    column = face["texcoord"]
    has_uv = column.sizes == 2 * sizes
    uv = np.zeros((sizes.sum(), 2))
    uv[np.repeat(has_uv, sizes)] = column.values[np.repeat(has_uv, column.sizes)].reshape(-1, 2)
    return uv
