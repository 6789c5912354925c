"""A level of detail on the GPU, split into the kinds of faces that are shaded in different ways."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from synthgen.bodies.levels import Level
from synthgen.bodies.mesh import distinct_rows
from synthgen.geometry.transforms import length
from synthgen.geometry.triangles import vertex_cache_order
from synthgen.render.raster.panels import Panels, find_panels
from synthgen.render.raster.resources import index_batch, upload_triangles, upload_vertices

_LIMIT_STEP = math.sqrt(2)  # Between the limits for which a mesh is split. Each split takes an index buffer.
_MIN_SMALL_FACES = 100  # Fewer do not repay a draw call of their own.
_QUADRILATERAL = np.array([[0, 1, 2], [0, 2, 3]])


@dataclass(frozen=True)
class Batches:
    """A GPUBatch, or None, for each kind of face that styles.py names. An opening has the interior's."""

    small: Any
    large: Any
    rim: Any
    interior: Any


class ShadedMesh:
    """A level's vertices, uploaded once, and its faces, uploaded once for each way in which they are split.

    With `model_look`, it has the colours and texture coordinates of its model's file.
    """

    def __init__(self, level: Level, model_look: bool) -> None:
        used, faces = vertex_cache_order(level.vertices, level.faces)
        self._level = Level(
            error=level.error,
            vertices=level.vertices[used],
            faces=faces,
            normals=level.normals[used],
            axes=level.axes[used],
            colors=level.colors[used],
            uv=level.uv[used],
        )
        self._model_look = model_look
        self._vertices = upload_vertices(**self._attributes(slice(None)))
        self._batches: dict[tuple[int | None, tuple[int, ...]], Batches] = {}

    @cached_property
    def panels(self) -> Panels:
        """The faces that may be drawn as panels."""
        return find_panels(self._level)

    def batches(self, max_small_edge: float, panels: tuple[int, ...]) -> Batches:
        """Return the faces by their kind.

        `max_small_edge` is in the shape's units, and with 0 no face is small. `panels` indexes `self.panels`.
        """
        can_have_small = max_small_edge > 0 and len(self._level.faces) >= _MIN_SMALL_FACES
        step = round(math.log(max_small_edge, _LIMIT_STEP)) if can_have_small else None
        if (step, panels) not in self._batches:
            self._batches[step, panels] = self._split(step, list(panels))
        return self._batches[step, panels]

    @cached_property
    def _longest_edges(self) -> np.ndarray:
        triangles = self._level.vertices[self._level.faces]
        return length(triangles - np.roll(triangles, 1, axis=1)).max(axis=1)

    def _split(self, step: int | None, panels: list[int]) -> Batches:
        is_left = np.ones(len(self._level.faces), bool)
        rim = interior = None
        if panels:
            is_left[self.panels.faces[panels]] = False
            corners = self.panels.corners[panels]
            interior = self._upload_quadrilaterals(corners)
            # The rim has a copy for each edge, which is clipped to a strip along the edge from corner 0 to corner 1.
            turned = np.concatenate([np.roll(corners, turn, axis=1) for turn in range(4)])
            rim = self._upload_quadrilaterals(turned[turned[:, 0] != turned[:, 1]])
        is_small = is_left & (False if step is None else self._longest_edges <= _LIMIT_STEP**step)
        is_small &= is_small.sum() >= _MIN_SMALL_FACES
        return Batches(self._upload_faces(is_small), self._upload_faces(is_left & ~is_small), rim, interior)

    def _upload_faces(self, selected: np.ndarray) -> Any:
        return index_batch(self._vertices, self._level.faces[selected]) if selected.any() else None

    def _upload_quadrilaterals(self, corners: np.ndarray) -> Any:
        """Upload (k, 4) vertex indices. Each vertex also gets the positions of all four corners."""
        positions = np.repeat(self._level.vertices[corners], 4, axis=0)
        attributes = self._attributes(corners.ravel()) | {f"corner_{index}": positions[:, index] for index in range(4)}
        faces = 4 * np.arange(len(corners))[:, None, None] + _QUADRILATERAL
        return upload_triangles(faces.reshape(-1, 3), **attributes)

    def _attributes(self, vertices: np.ndarray | slice) -> dict[str, np.ndarray]:
        """A normal's fourth component is the axis along which the texture is projected."""
        level = self._level
        normals = np.column_stack([level.normals[vertices], level.axes[vertices]])
        attributes = {"position": level.vertices[vertices], "normal": normals}
        if self._model_look:
            attributes["color"] = level.colors[vertices] / 255
            attributes["uv"] = level.uv[vertices]
        return attributes


def upload_positions(level: Level) -> Any:
    """Return a GPUBatch for the shadow map. Vertices that differ only in their normals are merged."""
    distinct, inverse = distinct_rows(level.vertices)
    positions = level.vertices[distinct]
    used, faces = vertex_cache_order(positions, inverse[level.faces])
    return upload_triangles(faces, position=positions[used])
