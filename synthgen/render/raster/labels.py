"""Fills the geometry buffers from the full meshes, at one sample a pixel and through the camera's lens.

Each part takes the quickest of three ways. OpenGL draws most. On a processor, small_faces.py draws dense meshes. Rays
are cast at those with many faces to a pixel, and through a distorting lens at those that span so wide an angle that
their edges would need too many pieces, such as the room.
"""

import functools
import math
from collections.abc import Collection
from typing import Any

import cv2
import gpu
import numpy as np

from synthgen.render.frame import Device
from synthgen.render.hits import Hits, pack_vectors, surface_buffers
from synthgen.render.raster.label_camera import bind_camera, camera_constants
from synthgen.render.raster.label_meshes import LabelMesh, LabelMeshes
from synthgen.render.raster.label_plan import LabelPlan
from synthgen.render.raster.shaders import compile_program
from synthgen.render.raster.small_faces import MAX_PARTS, SmallFacePainter, has_small_faces
from synthgen.render.raster.target import RenderTarget
from synthgen.render.traced import trace_parts
from synthgen.render.weak_cache import weak_cache
from synthgen.sampling.scene import Cameras
from synthgen.sampling.world import World

# Nanoseconds of a processor. Only their ratios matter.
_CAST_NS = 300_000
_CAST_PIXEL_NS = 140  # For each pixel of the rectangle around a part.
_FACE_NS = 75
_SMALL_FACE_NS = 20


class LabelPainter:
    """Must be made and used where there is a GPU context. `buffers` names what `paint` returns."""

    def __init__(self, world: World, buffers: Collection[str], device: Device) -> None:
        self._world = world
        self._buffers = buffers
        self._surface_buffers = surface_buffers(buffers)
        self._distorts = world.spec.camera.distorts
        self._is_on_cpu = device.kind == "cpu"
        width = world.spec.image.width
        height = world.spec.image.height
        # The image's top row is the framebuffer's first, so nothing is flipped.
        self._clip_from_pixel = np.array([[2 / width, 0, 1 / width - 1], [0, 2 / height, 1 / height - 1], [0, 0, 1]])
        # The first texture holds the id and the inverse depth.
        self._target = RenderTarget((width, height), "RG32F", *["RGBA32F"] * len(self._surface_buffers), depth="32F")
        self._shader = _compile_labels(self._surface_buffers, self._distorts)
        self._draws_small_faces = self._is_on_cpu and not self._surface_buffers
        self._meshes = weak_cache(LabelMeshes)

    def paint(self, plan: LabelPlan, row: int, camera: Cameras) -> dict[str, np.ndarray]:
        """Return the geometry buffers of one of the plan's views. The next call may overwrite them."""
        drawn, small_faced, cast = self._sort_parts(plan, row)
        if small_faced:
            self._small_faces.clear()
        with self._target.buffer.bind():
            self._draw(plan, row, camera, drawn)
            hits = self._read()
            if small_faced:
                self._small_faces.paint(plan, row, camera, small_faced, hits)
        if cast:
            trace_parts(self._world, plan.parts[row], cast, camera, hits)
        return hits.buffers(self._buffers)

    @functools.cached_property
    def _small_faces(self) -> SmallFacePainter:
        return SmallFacePainter(self._target.size, self._distorts)

    def _sort_parts(self, plan: LabelPlan, row: int) -> tuple[dict[int, LabelMesh], dict[int, LabelMesh], list[int]]:
        """Return the parts for OpenGL and those for small_faces.py, with their meshes, and the parts for rays."""
        drawn = {}
        small_faced: dict[int, LabelMesh] = {}
        cast = []
        for part in plan.order[row]:
            cast_ns = _CAST_NS + _CAST_PIXEL_NS * plan.box_pixels[row][part] if self._is_on_cpu else math.inf
            may_be_small = self._draws_small_faces and len(small_faced) < MAX_PARTS and plan.is_ahead[row][part]
            mesh = self._mesh(plan, row, part, max_faces=cast_ns / (_SMALL_FACE_NS if may_be_small else _FACE_NS))
            if mesh and may_be_small and has_small_faces(mesh, plan.pixels_per_unit[row][part]):
                small_faced[part] = mesh
            elif mesh and mesh.face_count * _FACE_NS <= cast_ns:
                drawn[part] = mesh
            else:
                cast.append(part)
        return drawn, small_faced, cast

    def _mesh(self, plan: LabelPlan, row: int, part: int, max_faces: float) -> LabelMesh | None:
        """Return a part's mesh for this view, or None if it cannot be drawn. One that is too large is not prepared."""
        index = plan.parts.shape[row, part]
        shape = self._world.shapes[index]
        if len(shape.mesh.faces) > max_faces:
            return None
        meshes: LabelMeshes = self._meshes(shape)
        if not self._distorts:
            return meshes.cut(self._world.outside(index)) if plan.parts.is_cut[row, part] else meshes.whole
        return meshes.subdivided(tuple(plan.cells[row, part].tolist())) if plan.follows_lens[row][part] else None

    def _draw(self, plan: LabelPlan, row: int, camera: Cameras, meshes: dict[int, LabelMesh]) -> None:
        gpu.state.depth_mask_set(True)
        gpu.state.depth_test_set("LESS")
        self._target.buffer.clear(color=(0.0, 0.0, 0.0, 0.0), depth=1.0)
        shader = self._shader
        bind_camera(shader, self._clip_from_pixel @ camera.K, camera.distortion if self._distorts else None)
        shader.uniform_float("near_plane", plan.near[row])
        for part, mesh in meshes.items():
            shader.uniform_float("camera_from_cube", plan.camera_from_cube[row, part].tolist())
            shader.uniform_float("id", float(plan.parts.ids[row, part]))
            batches = mesh.with_normals if "normals" in self._buffers else mesh.indexed
            for culling, batch in batches.items():
                gpu.state.face_culling_set(culling)
                batch.draw(shader)

    def _read(self) -> Hits:
        labels = self._target.read(0, 2, "FLOAT")
        surface = {}
        for slot, name in enumerate(self._surface_buffers, 1):
            surface[name] = pack_vectors(self._target.read(slot, 3, "FLOAT"))
        return Hits(cv2.extractChannel(labels, 0), cv2.extractChannel(labels, 1), surface)


def _compile_labels(surface: list[str], distorts: bool) -> Any:
    """Return the GPUShader that writes the id, the inverse depth and the named buffers of three channels."""
    varyings = {"normals": "flat VEC3 v_normal", "coords": "VEC3 v_coords"}
    return compile_program(
        "labels",
        attributes=["VEC3 normal"] if "normals" in surface else [],
        varyings=[varyings[name] for name in surface],
        outputs=["VEC2 out_label", *(f"VEC4 out_{name}" for name in surface)],
        constants=[*camera_constants(distorts), "FLOAT near_plane", "FLOAT id"],
        defines={"NORMALS": "normals" in surface, "COORDS": "coords" in surface, "DISTORTS": distorts},
        vertex_includes=["lens"],
    )
