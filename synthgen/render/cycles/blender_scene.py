"""Keeps one Blender scene, and poses it as any view of any Scene."""

import functools
from typing import Any, NamedTuple

import bpy
import numpy as np
from mathutils import Matrix

from synthgen.bodies.levels import Level
from synthgen.bodies.outside import deduplicate_faces
from synthgen.bodies.shape import Drawable
from synthgen.geometry.camera import NEAR
from synthgen.geometry.transforms import box_corners, invert, transform_points
from synthgen.render.cycles.lighting import Lighting
from synthgen.render.cycles.materials import CyclesMaterial, load_model_texture, load_texture
from synthgen.render.picture_cache import PictureCache
from synthgen.sampling.scene import Scene
from synthgen.sampling.world import World

_OPENCV_FROM_BLENDER = np.diag([1.0, -1.0, -1.0, 1.0])  # Blender's camera looks along -z, with y up.
_SIDE_OFFSET = 0.37  # Metres. It is arbitrary, and keeps the textures of a box's sides from mirroring one another.


class _ObjectKey(NamedTuple):
    """A part has a Blender object for each of its looks, and another for when the near plane cuts it."""

    part: int
    look: Drawable
    is_cut: bool


class BlenderScene:
    """Objects are made when they are first needed. After that, only their poses and materials change."""

    def __init__(self, world: World, size: tuple[int, int]) -> None:
        bpy.ops.wm.read_factory_settings(use_empty=True)
        self._world = world
        self._size = size
        self._scene = bpy.context.scene
        self._scene.render.resolution_x, self._scene.render.resolution_y = size
        self._scene.camera = bpy.data.objects.new("camera", bpy.data.cameras.new("camera"))
        self._scene.collection.objects.link(self._scene.camera)
        self._lighting = Lighting(world)
        self._textures = PictureCache(world.textures, load_texture, release=bpy.data.images.remove)
        self._mesh = functools.cache(_make_mesh)
        self._model_texture = functools.cache(load_model_texture)
        self._objects: dict[_ObjectKey, tuple[Any, CyclesMaterial]] = {}

    def pose(self, scene: Scene, view: int, K: np.ndarray) -> None:
        """Set up one view of a single scene, seen through the pinhole `K`."""
        camera_from_world = scene.cameras.camera_from_world[view]
        camera_from_part = camera_from_world @ scene.world_from_part[view]
        corners = transform_points(
            camera_from_part, box_corners(self._world.bounds[scene.shape] * scene.scale[:, None])
        )
        is_cut = self._world.cut_parts(corners[..., 2]).tolist()

        in_use = set()
        for part in np.flatnonzero(scene.shape >= 0).tolist():
            in_use.update(self._pose_part(scene, view, part, is_cut[part]))
        for key, (blender_object, _) in self._objects.items():
            hidden = key not in in_use
            if blender_object.hide_render != hidden:
                blender_object.hide_render = blender_object.hide_viewport = hidden
        self._lighting.set(scene.lights)
        self._pose_camera(camera_from_world, K)

    def _pose_part(self, scene: Scene, view: int, part: int, is_cut: bool) -> list[_ObjectKey]:
        """Set the pose and the material of a part's objects, and return their keys."""
        shape = self._world.shapes[scene.shape[part]]
        values = scene.materials[part]
        has_model_look = bool(values.own and shape.own)
        looks = shape.own if has_model_look else (shape.plain,)
        keys = [_ObjectKey(part, look, is_cut) for look in looks]
        for key in keys:
            if key not in self._objects:
                level = self._world.outside(scene.shape[part]).level(key.look) if is_cut else key.look.levels[0]
                self._objects[key] = self._add_object(part, level, has_model_look, is_cut)
            blender_object, material = self._objects[key]
            blender_object.matrix_world = Matrix(scene.world_from_part[view, part] @ np.diag([*scene.scale[part], 1]))
            image = self._model_texture(key.look) if has_model_look else self._textures[int(values.texture)]
            material.set(values, scene.scale[part], image)
        return keys

    def _pose_camera(self, camera_from_world: np.ndarray, K: np.ndarray) -> None:
        width, height = self._size
        self._scene.camera.matrix_world = Matrix(invert(camera_from_world) @ _OPENCV_FROM_BLENDER)
        # Blender has one focal length. Where fx and fy differ, its pixels are not square.
        aspect = K[0, 0] / K[1, 1]
        self._scene.render.pixel_aspect_x = max(1 / aspect, 1)
        self._scene.render.pixel_aspect_y = max(aspect, 1)
        camera = self._scene.camera.data
        camera.sensor_fit = "HORIZONTAL"
        camera.lens = K[0, 0] * camera.sensor_width / width
        camera.clip_start = NEAR
        # Both shifts are shares of the image's width.
        camera.shift_x = ((width - 1) / 2 - K[0, 2]) / width
        camera.shift_y = (K[1, 2] - (height - 1) / 2) * aspect / width

    def _add_object(self, part: int, level: Level, has_model_look: bool, is_cut: bool) -> tuple[Any, CyclesMaterial]:
        name = self._world.parts[part].name
        blender_object = bpy.data.objects.new(name, self._mesh(level, has_model_look))
        material = CyclesMaterial(name, has_model_look, is_cut)
        slot = blender_object.material_slots[0]
        slot.link = "OBJECT"  # Copies share a mesh, but not a material.
        slot.material = material.material
        if name == "walls":  # The light comes from beyond them.
            blender_object.visible_shadow = False
            blender_object.visible_diffuse = False
            blender_object.visible_glossy = False
        self._scene.collection.objects.link(blender_object)
        return blender_object, material


def _make_mesh(level: Level, has_model_look: bool) -> Any:
    """Return a Blender mesh with the attributes that a CyclesMaterial reads."""
    # Rays see both sides of a face, and would be caught between the two copies of a doubled one.
    faces, two_sided = deduplicate_faces(level)
    mesh = bpy.data.meshes.new("mesh")
    mesh.from_pydata(level.vertices, [], faces.tolist(), shade_flat=False)
    mesh.normals_split_custom_set_from_vertices(level.normals.tolist())
    mesh.materials.append(None)
    one_sided = mesh.attributes.new("mesh_one_sided", "FLOAT", "FACE")
    one_sided.data.foreach_set("value", (~two_sided).astype(np.float32))
    for name, values in _vertex_attributes(level, has_model_look).items():
        # The prefix keeps Cycles from taking `uv` and `color` for its own attributes.
        attribute = mesh.attributes.new(f"mesh_{name}", "FLOAT_VECTOR", "POINT")
        attribute.data.foreach_set("vector", values.astype(np.float32).ravel())
    return mesh


def _vertex_attributes(level: Level, has_model_look: bool) -> dict[str, np.ndarray]:
    """Return (n, 3) arrays by name: the file's own `uv` and `color`, or else what box mapping needs."""
    if has_model_look:
        return {"uv": np.pad(level.uv, ((0, 0), (0, 1))), "color": level.colors / 255}
    # A face is textured along the two axes that it does not face. Here `uv` is an offset.
    axes = np.eye(3)
    x, y, z = axes
    u_directions = np.array([y, x, x])
    v_directions = np.array([z, z, y])
    return {"u": u_directions[level.axes], "v": v_directions[level.axes], "uv": _SIDE_OFFSET * axes[level.axes]}
