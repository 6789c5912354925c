"""Fills the geometry buffers from the full meshes, at one sample a pixel and through the camera's lens.

Most parts are drawn. Rays are cast at the rest: at those with far more triangles than pixels, and through a distorting
lens at those that span so wide an angle that their edges would need too many pieces, such as the room.
"""

import math
from collections.abc import Collection
from typing import Any

import cv2
import gpu

from synthgen.render.frame import Device
from synthgen.render.hits import Hits, surface_buffers
from synthgen.render.raster.label_meshes import LabelMesh, LabelMeshes
from synthgen.render.raster.label_plan import LabelPlan
from synthgen.render.raster.shaders import compile_program
from synthgen.render.raster.target import RenderTarget
from synthgen.render.traced import trace_parts
from synthgen.render.weak_cache import weak_cache
from synthgen.sampling.scene import Cameras
from synthgen.sampling.world import World


class LabelPainter:
    """Must be made and used where there is a GPU context. `buffers` names what `paint` returns."""

    def __init__(self, world: World, buffers: Collection[str], device: Device) -> None:
        self._world = world
        self._buffers = buffers
        self._surface_buffers = surface_buffers(buffers)
        self._distorts = world.spec.camera.distorts
        self._is_on_cpu = device.kind == "cpu"
        # The first texture holds the id and the inverse depth.
        formats = ["RG32F"] + ["RGBA32F"] * len(self._surface_buffers)
        self._target = RenderTarget((world.spec.image.width, world.spec.image.height), *formats, depth="32F")
        self._shader = _compile_labels(self._surface_buffers, self._distorts)
        self._meshes = weak_cache(lambda shape: LabelMeshes(shape, with_normals="normals" in buffers))

    def paint(self, plan: LabelPlan, row: int, camera: Cameras) -> dict[str, Any]:
        """Return the geometry buffers of one of the plan's views. The next call may overwrite them."""
        meshes = {part: self._choose_mesh(plan, row, part) for part in plan.order[row]}
        with self._target.buffer.bind():
            self._draw(plan, row, camera, meshes)
            hits = self._read()
        not_drawn = [part for part, mesh in meshes.items() if mesh is None]
        if not_drawn:
            trace_parts(self._world, plan.parts[row], not_drawn, camera, hits)
        return hits.buffers(self._buffers)

    def _choose_mesh(self, plan: LabelPlan, row: int, part: int) -> LabelMesh | None:
        """Return the mesh to draw a part with, or None if rays are to be cast at it."""
        index = plan.parts.shape[row, part]
        shape = self._world.shapes[index]
        max_faces = plan.break_even_faces[row][part] if self._is_on_cpu else math.inf
        if len(shape.mesh.faces) > max_faces:
            return None
        meshes: LabelMeshes = self._meshes(shape)
        if not self._distorts:
            return meshes.cut(self._world.outside(index)) if plan.parts.is_cut[row, part] else meshes.whole
        if not plan.follows_lens[row][part]:
            return None
        mesh = meshes.subdivided(tuple(plan.cells[row, part].tolist()))
        return mesh if mesh and mesh.face_count <= max_faces else None

    def _draw(self, plan: LabelPlan, row: int, camera: Cameras, meshes: dict[int, LabelMesh | None]) -> None:
        gpu.state.depth_mask_set(True)
        gpu.state.depth_test_set("LESS")
        self._target.buffer.clear(color=(0.0, 0.0, 0.0, 0.0), depth=1.0)
        shader = self._shader
        shader.bind()
        width, height = self._target.size
        (fx, _, cx), (_, fy, cy), _ = camera.K.tolist()
        # The image's top row is the framebuffer's first, so nothing is flipped.
        intrinsics = (2 * fx / width, 2 * fy / height, (2 * cx + 1) / width - 1, (2 * cy + 1) / height - 1)
        shader.uniform_float("intrinsics", intrinsics)
        shader.uniform_float("near_plane", plan.near[row])
        if self._distorts:
            k1, k2, p1, p2, k3 = camera.distortion.tolist()
            shader.uniform_float("tangential", (p1, p2))
            shader.uniform_float("radial", (k1, k2, k3))

        for part, mesh in meshes.items():
            if mesh is None:
                continue
            shader.uniform_float("camera_from_cube", plan.camera_from_cube[row, part].tolist())
            shader.uniform_float("id", float(plan.parts.ids[row, part]))
            for culling, batch in mesh.batches:
                gpu.state.face_culling_set(culling)
                batch.draw(shader)

    def _read(self) -> Hits:
        labels = self._target.read(0, 2, "FLOAT")
        surface = {name: self._target.read(slot, 3, "FLOAT") for slot, name in enumerate(self._surface_buffers, 1)}
        return Hits(cv2.extractChannel(labels, 0), cv2.extractChannel(labels, 1), surface)


def _compile_labels(surface: list[str], distorts: bool) -> Any:
    """Return the GPUShader that writes the id, the inverse depth and the named buffers of three channels."""
    varyings = {"normals": "flat VEC3 v_normal", "coords": "VEC3 v_coords"}
    constants = ["MAT4 camera_from_cube", "VEC4 intrinsics", "FLOAT near_plane", "FLOAT id"]
    if distorts:
        constants += ["VEC2 tangential", "VEC3 radial"]
    return compile_program(
        "labels",
        attributes=["VEC3 normal"] if "normals" in surface else [],
        varyings=[varyings[name] for name in surface],
        outputs=["VEC2 out_label", *(f"VEC4 out_{name}" for name in surface)],
        constants=constants,
        defines={"NORMALS": "normals" in surface, "COORDS": "coords" in surface, "DISTORTS": distorts},
    )
