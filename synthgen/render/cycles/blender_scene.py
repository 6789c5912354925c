"""Keeps one Blender scene, and poses it as any view of any Scene."""

from collections import defaultdict
from dataclasses import replace
from typing import Any, NamedTuple

import bpy
import numpy as np
from mathutils import Matrix

from synthgen.bodies.levels import Level
from synthgen.bodies.shape import Drawable
from synthgen.geometry.camera import NEAR
from synthgen.geometry.transforms import box_corners, invert, transform_points
from synthgen.render.cycles.datablocks import Datablocks, Mipmap, make_image
from synthgen.render.cycles.lighting import Lighting
from synthgen.render.cycles.materials import CyclesMaterial, MaterialKind
from synthgen.render.cycles.meshes import make_mesh
from synthgen.render.picture_cache import PictureCache
from synthgen.sampling.pictures import TEXTURE_SIDE
from synthgen.sampling.scene import Materials, Scene
from synthgen.sampling.world import World

_OPENCV_FROM_BLENDER = np.diag([1.0, -1.0, -1.0, 1.0])  # Blender's camera looks along -z, with y up.
# Pixels. A few samples cannot average finer texels than this, so a texture is shrunk until its texels are this large.
_MIN_TEXEL_SIZE = 0.5


class _Piece(NamedTuple):
    """What one Blender object shows: a part, or a piece of it that has one texture."""

    part: int
    look: Drawable
    level: Level
    kind: MaterialKind


class BlenderScene:
    """It holds an object for each piece of the view that was posed last, and no others.

    Materials are passed on from object to object. A mesh or an image stays for as long as the world holds its source.

    Attributes:
        has_metal: Whether anything in that view may be metallic.
        has_glass: Whether anything in it is of glass.
    """

    def __init__(self, world: World, size: tuple[int, int]) -> None:
        bpy.ops.wm.read_factory_settings(use_empty=True)
        self._world = world
        self._size = size
        self._scene = bpy.context.scene
        self._scene.render.resolution_x, self._scene.render.resolution_y = size
        self._scene.camera = bpy.data.objects.new("camera", bpy.data.cameras.new("camera"))
        self._scene.collection.objects.link(self._scene.camera)
        self._lighting = Lighting(world)
        self._textures = PictureCache(world.textures, Mipmap, Mipmap.free)
        self._surface_maps = PictureCache(world.textures, Mipmap, Mipmap.free, surface_maps=True)
        self._meshes = Datablocks(make_mesh)
        self._model_images = Datablocks(_make_model_image)
        self._objects: dict[_Piece, tuple[Any, CyclesMaterial]] = {}
        self._spare_materials: defaultdict[MaterialKind, list[CyclesMaterial]] = defaultdict(list)
        self.has_metal = False
        self.has_glass = False

    def pose(self, scene: Scene, view: int, K: np.ndarray) -> None:
        """Set up one view of a single scene, seen through the pinhole `K`."""
        pieces = self._pieces(scene, view)
        self._remove_objects(keep=set(pieces))
        self._meshes.free_orphans()
        self._model_images.free_orphans()

        pixel_sizes = self._distances(scene, view) / K[[0, 1], [0, 1]].max()
        self.has_metal = any(piece.kind.is_metal for piece in pieces)
        self.has_glass = any(piece.kind.is_glass for piece in pieces)
        for piece in pieces:
            if piece not in self._objects:
                self._objects[piece] = self._add_object(piece)
            blender_object, material = self._objects[piece]
            scale = scene.scale[piece.part]
            blender_object.matrix_world = Matrix(scene.world_from_part[view, piece.part] @ np.diag([*scale, 1]))
            values = scene.materials[piece.part]
            metallic, roughness = piece.look.surface.factors(float(values.metallic), float(values.roughness))
            values = replace(values, metallic=np.array(metallic), roughness=np.array(roughness))
            material.set(values, scale, self._images(piece, values, pixel_sizes[piece.part]))
        self._lighting.set(scene.lights)
        self._pose_camera(scene.cameras.camera_from_world[view], K)

    def _pieces(self, scene: Scene, view: int) -> list[_Piece]:
        """Return what a view of a scene needs objects for."""
        world = self._world
        camera_from_part = scene.cameras.camera_from_world[view] @ scene.world_from_part[view]
        corners = transform_points(camera_from_part, box_corners(world.bounds[scene.shape] * scene.scale[:, None]))
        is_cut = world.cut_parts(corners[..., 2]).tolist()

        pieces = []
        for part in np.flatnonzero(scene.shape >= 0).tolist():
            shape = world.shapes[scene.shape[part]]
            values = scene.materials[part]
            has_model_look = bool(values.own and shape.own)
            for look in shape.own if has_model_look else (shape.plain,):
                level = world.outside(scene.shape[part]).level(look) if is_cut[part] else look.levels[0]
                has_map = look.surface.map is not None if has_model_look else values.texture in world.textures.surfaces
                is_glass = look.surface.is_glass or bool(values.transmission)
                metallic, _ = look.surface.factors(float(values.metallic), float(values.roughness))
                kind = MaterialKind(has_model_look, has_map, metallic > 0, is_glass, is_cut[part])
                pieces.append(_Piece(part, look, level, kind))
        return pieces

    def _distances(self, scene: Scene, view: int) -> np.ndarray:
        """Return (P,): the distance from the camera to each part's bounding box."""
        part_from_camera = invert(scene.cameras.camera_from_world[view] @ scene.world_from_part[view])
        cameras = part_from_camera[:, :3, 3]
        bounds = self._world.bounds[scene.shape] * scene.scale[:, None]
        return np.linalg.norm(cameras - cameras.clip(bounds[:, 0], bounds[:, 1]), axis=1)

    def _images(self, piece: _Piece, values: Materials, pixel_size: float) -> list[Any]:
        """Return the images of a piece's texture and of any surface map. A pixel is `pixel_size` metres wide on it."""
        are_maps = (False, True) if piece.kind.has_surface_map else (False,)
        if piece.kind.has_model_look:
            return [self._model_images.get(piece.look, is_map) for is_map in are_maps]
        side = TEXTURE_SIDE
        while side > 1 and values.tile / side < _MIN_TEXEL_SIZE * pixel_size:
            side //= 2
        caches = [self._surface_maps if is_map else self._textures for is_map in are_maps]
        return [cache[int(values.texture)].image(side) for cache in caches]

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

    def _add_object(self, piece: _Piece) -> tuple[Any, CyclesMaterial]:
        name = self._world.parts[piece.part].name
        blender_object = bpy.data.objects.new(name, self._meshes.get(piece.level, piece.kind.has_model_look))
        spares = self._spare_materials[piece.kind]
        material = spares.pop() if spares else CyclesMaterial(piece.kind)
        material.material.name = name
        slot = blender_object.material_slots[0]
        slot.link = "OBJECT"  # Copies share a mesh, but not a material.
        slot.material = material.material
        if name == "walls":  # The light comes from beyond them.
            blender_object.visible_shadow = False
            blender_object.visible_diffuse = False
            blender_object.visible_glossy = False
        self._scene.collection.objects.link(blender_object)
        return blender_object, material

    def _remove_objects(self, keep: set[_Piece]) -> None:
        removed = [self._objects.pop(piece) for piece in list(self._objects) if piece not in keep]
        for _, material in removed:
            self._spare_materials[material.kind].append(material)
        bpy.data.batch_remove([blender_object for blender_object, _ in removed])


def _make_model_image(look: Drawable, is_surface_map: bool) -> Any:
    surface_map = look.surface.map
    return make_image(surface_map if is_surface_map and surface_map is not None else look.pixels)
