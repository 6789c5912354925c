"""Keeps one Blender scene, and poses it as any view of any Scene."""

import functools
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

from synthgen.bodies.levels import Level
from synthgen.bodies.outside import single_faces
from synthgen.bodies.shape import Look
from synthgen.geometry.camera import NEAR
from synthgen.geometry.transforms import apply, box_corners, invert
from synthgen.render.cycles.lighting import Lighting
from synthgen.render.cycles.materials import CyclesMaterial, own_image, texture_image
from synthgen.render.library import Library
from synthgen.sampling.scene import Scene
from synthgen.sampling.world import World

_BLENDER_FROM_OPENCV = np.diag([1.0, -1.0, -1.0, 1.0])


class BlenderScene:
    def __init__(self, world: World, size: tuple[int, int]) -> None:
        bpy.ops.wm.read_factory_settings(use_empty=True)
        self._world, self._size, self._scene = world, size, bpy.context.scene
        self._scene.render.resolution_x, self._scene.render.resolution_y = size
        self._scene.camera = bpy.data.objects.new("camera", bpy.data.cameras.new("camera"))
        self._scene.collection.objects.link(self._scene.camera)
        self._lighting = Lighting(world)
        self._textures = Library(world.textures, texture_image, release=bpy.data.images.remove)
        self._mesh, self._own_image = functools.cache(_mesh), functools.cache(own_image)
        self._objects: dict[tuple[int, Look, bool], tuple[Any, CyclesMaterial]] = {}

    def pose(self, scene: Scene, view: int, K: np.ndarray) -> None:
        """`scene` is a single one, and `K` the pinhole's."""
        shown = set()
        camera_from_part = scene.cameras.camera_from_world[view] @ scene.world_from_part[view]
        corners = apply(camera_from_part, box_corners(self._world.bounds[scene.shape] * scene.scale[:, None]))
        cuts = self._world.cut_parts(corners[..., 2]).tolist()
        for part in np.flatnonzero(scene.shape >= 0).tolist():
            shape, drawn = self._world.shapes[scene.shape[part]], scene.materials[part]
            own = bool(drawn.own and shape.own)
            for look in shape.own if own else (shape.plain,):
                key = part, look, cuts[part]
                if key not in self._objects:
                    level = self._world.outside(scene.shape[part]).level(look) if cuts[part] else look.levels[0]
                    self._objects[key] = self._add(part, level, own, cuts[part])
                thing, material = self._objects[key]
                thing.matrix_world = Matrix(scene.world_from_part[view, part] @ np.diag([*scene.scale[part], 1]))
                image = self._own_image(look) if own else self._textures[int(drawn.texture)]
                material.set(drawn, scene.scale[part], image)
                shown.add(key)
        for key, (thing, _) in self._objects.items():
            if thing.hide_render == (key in shown):
                thing.hide_render = thing.hide_viewport = key not in shown
        self._lighting.set(scene.lights)
        self._aim(scene.cameras.camera_from_world[view], K)

    def _aim(self, camera_from_world: np.ndarray, K: np.ndarray) -> None:
        (width, height), render, lens = self._size, self._scene.render, self._scene.camera.data
        self._scene.camera.matrix_world = Matrix(invert(camera_from_world) @ _BLENDER_FROM_OPENCV)
        aspect = K[0, 0] / K[1, 1]
        render.pixel_aspect_x, render.pixel_aspect_y = max(1 / aspect, 1), max(aspect, 1)
        lens.sensor_fit, lens.lens, lens.clip_start = "HORIZONTAL", K[0, 0] * lens.sensor_width / width, NEAR
        lens.shift_x = ((width - 1) / 2 - K[0, 2]) / width
        lens.shift_y = (K[1, 2] - (height - 1) / 2) * aspect / width

    def _add(self, part: int, level: Level, own: bool, cut: bool) -> tuple[Any, CyclesMaterial]:
        name = self._world.parts[part].name
        thing, material = bpy.data.objects.new(name, self._mesh(level, own)), CyclesMaterial(name, own, cut)
        thing.material_slots[0].link = "OBJECT"  # copies share a mesh, not a material
        thing.material_slots[0].material = material.material
        if name == "walls":  # the light comes from beyond them
            thing.visible_shadow = thing.visible_diffuse = thing.visible_glossy = False
        self._scene.collection.objects.link(thing)
        return thing, material


def _mesh(level: Level, own: bool) -> Any:
    # Rays see both sides of a face, and would be caught between the two copies of a doubled one.
    faces, two_sided = single_faces(level)
    mesh = bpy.data.meshes.new("mesh")
    mesh.from_pydata(level.vertices, [], faces.tolist(), shade_flat=False)
    mesh.normals_split_custom_set_from_vertices(level.normals.tolist())
    mesh.materials.append(None)
    mesh.attributes.new("mesh_one_sided", "FLOAT", "FACE").data.foreach_set("value", (~two_sided).astype(np.float32))
    if own:
        attributes = {"uv": np.pad(level.uv, ((0, 0), (0, 1))), "color": level.colors / 255}
    else:
        axes = np.eye(3)
        attributes = {"u": axes[[1, 0, 0]][level.axes], "v": axes[[2, 2, 1]][level.axes], "uv": 0.37 * axes[level.axes]}
    for name, values in attributes.items():
        # The prefix keeps Cycles from taking `uv` and `color` for its own attributes.
        mesh.attributes.new(f"mesh_{name}", "FLOAT_VECTOR", "POINT").data.foreach_set(
            "vector", values.astype(np.float32).ravel()
        )
    return mesh
