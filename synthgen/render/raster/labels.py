"""Draws the geometry buffers of one planned view, from the full meshes at one sample a pixel."""

from collections.abc import Collection
from typing import Any

import gpu
import numpy as np

from synthgen.bodies.mesh import Mesh, area_vectors
from synthgen.geometry.transforms import unit
from synthgen.render.raster.plan import DrawPlan
from synthgen.render.raster.resources import upload_triangles
from synthgen.render.raster.shaders import compile_program
from synthgen.render.raster.target import RenderTarget
from synthgen.render.raster.uniforms import PART_FLOATS, VIEW_FLOATS
from synthgen.render.weak_cache import weak_cache
from synthgen.sampling.scene import Scene
from synthgen.sampling.world import World


class LabelPainter:
    """Must be made and used where there is a GPU context. `buffers` names what `paint` returns."""

    def __init__(self, world: World, size: tuple[int, int], buffers: Collection[str]) -> None:
        self._world = world
        self._buffers = buffers
        if not buffers:
            return
        self._with_surface_buffers = "normals" in buffers or "coords" in buffers
        # The first texture holds the mask and the depth. The others hold the normals and the coords.
        formats = ["RG32F", "RGBA32F", "RGBA32F"] if self._with_surface_buffers else ["RG32F"]
        self._target = RenderTarget(size, *formats, depth="32F")
        self._shader = _compile_labels(self._with_surface_buffers)
        self._view_block = gpu.types.GPUUniformBuf(np.zeros(VIEW_FLOATS, np.float32))
        self._part_blocks = [gpu.types.GPUUniformBuf(np.zeros(PART_FLOATS, np.float32)) for _ in world.parts]
        self._batch = weak_cache(_upload_exact)

    def paint(self, scenes: Scene, row: int, plan: DrawPlan) -> dict[str, np.ndarray]:
        """Return the geometry buffers of the plan's view of a scene. The next call overwrites them."""
        if not self._buffers:
            return {}
        target = self._target
        with target.buffer.bind():
            self._draw(scenes.shape[row].tolist(), row, plan)
            id_and_depth = target.read(0, 2, "FLOAT")
            filled = {"mask": id_and_depth[..., 0], "depth": id_and_depth[..., 1]}
            if "normals" in self._buffers:
                filled["normals"] = target.read(1, 3, "FLOAT")
            if "coords" in self._buffers:
                filled["coords"] = target.read(2, 3, "FLOAT")
        return {name: filled[name] for name in self._buffers}

    def _draw(self, shapes: list[int], row: int, plan: DrawPlan) -> None:
        gpu.state.depth_mask_set(True)
        gpu.state.depth_test_set("LESS")
        gpu.state.face_culling_set("NONE")
        self._target.buffer.clear(color=(0.0, 0.0, 0.0, 0.0), depth=1.0)
        with_normals = self._with_surface_buffers
        shader = self._shader
        shader.bind()
        self._view_block.update(plan.view_blocks[row])
        shader.uniform_block("view", self._view_block)
        for part in plan.in_view[row]:
            self._part_blocks[part].update(plan.part_blocks[row, part])
            shader.uniform_block("part", self._part_blocks[part])
            if plan.is_cut[row][part]:  # The camera must not see its inside.
                gpu.state.face_culling_set("FRONT")
                self._batch(self._world.outside(shapes[part]).culled, with_normals).draw(shader)
                gpu.state.face_culling_set("NONE")
            else:
                self._batch(self._world.shapes[shapes[part]].mesh, with_normals).draw(shader)


def _compile_labels(surface_buffers: bool) -> Any:
    """Writes the mask and the depth, and with `surface_buffers` the normals and the coords too."""
    attributes = []
    outputs = ["VEC2 out_label"]
    if surface_buffers:
        attributes.append("VEC3 normal")
        outputs += ["VEC4 out_normal", "VEC4 out_coords"]
    return compile_program(
        "labels",
        attributes=attributes,
        varyings=["VEC3 v_in_camera", "VEC3 v_coords", "VEC3 v_normal", "flat FLOAT v_id"],
        outputs=outputs,
        defines={"SURFACE_BUFFERS": surface_buffers},
    )


def _upload_exact(mesh: Mesh, with_normals: bool) -> Any:
    """The normals are those of the faces, so faces share no vertices."""
    if not with_normals:
        return upload_triangles(mesh.faces, position=mesh.vertices)
    normals = np.repeat(unit(area_vectors(mesh.triangles)), 3, axis=0)
    return upload_triangles(None, position=mesh.triangles.reshape(-1, 3), normal=normals)
