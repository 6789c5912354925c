"""Chooses the mesh, the textures and the style for each piece of the parts in a view.

A part is one piece, unless it keeps the look of a file that has several textures or surfaces.
"""

import functools
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from synthgen.bodies.shape import Drawable
from synthgen.render.panoramas import panorama_files, read_panorama
from synthgen.render.picture_cache import PictureCache
from synthgen.render.raster import resources
from synthgen.render.raster.environment import build_sky
from synthgen.render.raster.meshes import Batches, ShadedMesh
from synthgen.render.raster.plan import DrawPlan
from synthgen.render.raster.resources import Atlas
from synthgen.render.raster.shadows import NARROW_BLUR
from synthgen.render.raster.styles import Shadows, Style
from synthgen.render.weak_cache import weak_cache
from synthgen.sampling.scene import SUPPORT, Scene
from synthgen.sampling.world import World

_MAX_REFLECTANCE = 0.08  # Of a non-metal whose `specular` is 1, as in Cycles.
_BIN_HORIZON = 0.35  # The sine of the elevation up to which a part in a bin mirrors the bin's walls.
# Below the horizon a part also mirrors its neighbours, which count as grey. These are their albedo and their shares.
_NEIGHBOUR_ALBEDO = 0.25
_NEIGHBOUR_SHARE = 0.25
_NEIGHBOUR_SHARE_IN_BIN = 0.65
_MAX_SKIES = 64  # Kept on the GPU, at 0.7 MB each.


class Piece(NamedTuple):
    """All that is needed to draw a piece, besides its part's uniform block."""

    part: int
    style: Style
    batches: Batches
    atlas: Atlas | None
    surface_map: Atlas | None
    finish: tuple[float, float, float, float]  # As glsl/reflection.glsl has it.


class Surroundings(NamedTuple):
    """What the reflective pieces of a scene mirror."""

    sky: Any  # A GPUTexture.
    ground: tuple[float, ...]  # As glsl/reflection.glsl has it.


class Pieces:
    """Uploads each mesh and texture when it is first needed, and keeps it for as long as the world does."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._support = len(world.parts) - 1
        self._mesh = weak_cache(ShadedMesh)
        self._textures = PictureCache(world.textures, resources.upload_texture)
        self._surface_maps = PictureCache(world.textures, resources.upload_surface_map, surface_maps=True)
        self._has_surface_map = world.textures.has_surface_map.tolist()
        self._model_atlases = weak_cache(_upload_model_atlases)
        self._sky = functools.lru_cache(_MAX_SKIES)(_upload_sky)
        self._panorama_files = panorama_files(world)

    def in_view(self, scenes: Scene, row: int, plan: DrawPlan) -> list[Piece]:
        """Return the pieces of one of the plan's views, in the order of drawing."""
        shapes = scenes.shape[row].tolist()
        textures = scenes.materials.texture[row].tolist()
        keeps_model_look = scenes.materials.own[row].tolist()
        pieces = []
        for part in plan.in_view[row]:
            shape = self._world.shapes[shapes[part]]
            has_model_look = keeps_model_look[part] and bool(shape.own)
            for look in shape.own if has_model_look else (shape.plain,):
                if has_model_look and plan.is_cut[row][part]:
                    level = self._world.outside(shapes[part]).level(look, plan.tolerance[row][part])
                else:
                    level = look.level_within(plan.tolerance[row][part])
                mesh = self._mesh(level, has_model_look)
                panels = self._choose_panels(mesh, scenes, row, part, plan)
                has_texture = not has_model_look or self._model_atlases(look)[0] is not None
                batches = mesh.batches(0 if has_texture else plan.max_small_edge[row][part], panels)
                model_look = look if has_model_look else None
                pieces.append(self._make_piece(batches, model_look, textures[part], row, part, plan))
        return pieces

    def surroundings(self, scenes: Scene, row: int) -> Surroundings:
        """Return the scene's sky, and the mean radiance of its bin, or else of its support."""
        lights = scenes.lights[row]
        has_bin = "bin" in self._world.scenery_parts
        material = scenes.materials[row, self._world.scenery_parts["bin"] if has_bin else SUPPORT]
        texture_color = np.array(self._textures[int(material.texture)].mean[:3])
        color = material.tint * (material.color + material.contrast * (texture_color - material.color))
        share = _NEIGHBOUR_SHARE_IN_BIN if has_bin else _NEIGHBOUR_SHARE
        albedo = (1 - share) * np.square(color.clip(0, 1)) + share * _NEIGHBOUR_ALBEDO
        radiance = albedo * (lights.ambient + lights.direction[:, 2] @ lights.color)
        sky = self._sky(self._panorama_files[int(lights.panorama * len(self._panorama_files))])
        return Surroundings(sky, (*radiance.tolist(), _BIN_HORIZON if has_bin else 0.0))

    def _choose_panels(self, mesh: ShadedMesh, scenes: Scene, row: int, part: int, plan: DrawPlan) -> tuple[int, ...]:
        if part in self._world.room_parts:
            return tuple(range(len(mesh.panels.faces)))
        if plan.may_have_panels[row][part]:
            return mesh.panels.select(scenes.scale[row, part], plan.middle_pixel_size[row][part])
        return ()

    def _make_piece(
        self, batches: Batches, model_look: Drawable | None, texture: int, row: int, part: int, plan: DrawPlan
    ) -> Piece:
        """The piece has the textures and the surface of `model_look`, or without one, the scene's."""
        metallic, roughness, specular, relief, transmission = plan.finish[row][part]
        if model_look is None:
            atlas = self._textures[texture]
            surface_map = self._surface_maps[texture] if self._has_surface_map[texture] else None
            magnified = plan.is_magnified[row][part]
            states_roughness = False
        else:
            atlas, surface_map = self._model_atlases(model_look)
            magnified = atlas is not None
            metallic, roughness = model_look.surface.factors(metallic, roughness)
            states_roughness = model_look.surface.roughness is not None
        metallic = max(metallic, transmission)  # Glass is drawn as a dark metal.
        style = Style(
            model_look=model_look is not None,
            textured=atlas is not None,
            magnified=magnified,
            shadows=self._choose_shadows(row, part, plan),
            reflective=metallic > 0 or surface_map is not None or states_roughness,
            all_metal=metallic == 1 and (surface_map is None or surface_map.mean[3] == 1),
            surface_map=surface_map is not None,
        )
        finish = (metallic, roughness, _MAX_REFLECTANCE * specular, relief)
        return Piece(part, style, batches, atlas, surface_map, finish)

    def _choose_shadows(self, row: int, part: int, plan: DrawPlan) -> Shadows:
        if part == self._support:
            return "wide support" if plan.shadow_blur[row] > NARROW_BLUR else "support"
        return "part" if plan.receives_shadows[part] else "none"


def _upload_model_atlases(look: Drawable) -> tuple[Atlas | None, Atlas | None]:
    """Return the texture and the surface map of a model's file, as far as it has them."""
    if look.surface.map is not None:
        return resources.upload_atlas(look.pixels), resources.upload_atlas(look.surface.map)
    return None if look.image is None else resources.upload_atlas(look.image), None


def _upload_sky(path: Path) -> Any:
    return resources.upload_pixels(build_sky(read_panorama(path)))
