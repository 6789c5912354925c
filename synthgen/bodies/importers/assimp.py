"""Imports a file through Assimp, the library that RViz uses. A damaged file can crash it, so run this isolated."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from synthgen.bodies.importers import libassimp
from synthgen.bodies.importers.model import CUTOUT_ALPHA, MAX_INSTANCES, FormatError, Material, Primitive, Texture, Wrap

_SETTINGS = {
    "IMPORT_NO_SKELETON_MESHES": 1,  # Otherwise a file without meshes gets a made-up one.
    "IMPORT_COLLADA_IGNORE_UP_DIRECTION": 1,
    "IMPORT_COLLADA_IGNORE_UNIT_SIZE": 1,
    "AI_CONFIG_IMPORT_FBX_IGNORE_UP_DIRECTION": 1,  # This leaves FBX's unit to us as well.
    "IMPORT_FBX_READ_ANIMATIONS": 0,
}
NO_MATERIAL = "DefaultMaterial"  # The name of the one that Assimp gives to meshes that have none.
_DIFFUSE, _NORMALS, _OPACITY, _BASE_COLOR, _METALNESS, _ROUGHNESS = 1, 6, 8, 12, 15, 16  # aiTextureType
_WRAPS: dict[int, Wrap] = {1: "clamp", 2: "mirror"}  # aiTextureMapMode


@dataclass(frozen=True)
class AssimpScene:
    """A file as Assimp reads it, in the file's own axes and unit."""

    primitives: list[Primitive]
    material_names: list[str]  # One for each primitive.
    metadata: dict[str, float]


def import_scene(content: bytes, extension: str) -> AssimpScene:
    """Import the bytes of a file with this extension, such as `dae`."""
    primitives = []
    material_names = []
    with libassimp.imported_scene(content, extension, _SETTINGS) as scene:
        materials: dict[int, Material] = {}
        for index, placements in _placements_by_mesh(scene.root.contents).items():
            mesh = scene.meshes[index].contents
            properties = scene.materials[mesh.material_index].contents.properties()
            if mesh.material_index not in materials:
                materials[mesh.material_index] = _convert_material(scene, properties)
            primitive = Primitive(
                vertices=mesh.vertices(),
                faces=mesh.triangles(),
                material=materials[mesh.material_index],
                colors=mesh.colors(),
                uv=mesh.uv(properties.get(("$tex.uvwsrc", _DIFFUSE), 0)),
                placements=np.array(placements),
            )
            primitives.append(primitive)
            material_names.append(properties.get(("?mat.name", 0), ""))
        return AssimpScene(primitives, material_names, scene.numbers())


def _placements_by_mesh(root: libassimp.Node) -> dict[int, list[np.ndarray]]:
    placements: dict[int, list[np.ndarray]] = defaultdict(list)
    pending = [(root, np.eye(4))]
    for _ in range(MAX_INSTANCES):
        if not pending:
            return placements
        node, file_from_parent = pending.pop()
        file_from_node = file_from_parent @ node.parent_from_node()
        for index in node.mesh_indices():
            placements[index].append(file_from_node)
        pending += [(child, file_from_node) for child in reversed(node.children())]
    raise FormatError(f"has more than {MAX_INSTANCES:,} nodes.")


def _convert_material(scene: libassimp.Scene, properties: dict[tuple[str, int], Any]) -> Material:
    color = properties.get(("$clr.diffuse", 0))
    is_plain_grey = ("$tex.file", _DIFFUSE) not in properties and (color is None or not np.ptp(color[:3]))
    if properties.get(("?mat.name", 0)) == NO_MATERIAL and is_plain_grey:  # A file's own may have that name too.
        return Material()

    def number(key: str) -> float | None:
        return float(properties[key, 0][0]) if (key, 0) in properties else None

    opacity = number("$mat.opacity")
    has_holes = ("$tex.file", _OPACITY) in properties  # In practice this names the colour's own picture again.
    return Material(
        color=None if color is None else tuple(color[:3]),
        texture=_convert_texture(scene, properties, _DIFFUSE) or _convert_texture(scene, properties, _BASE_COLOR),
        alpha=1.0 if opacity is None or has_holes else opacity,
        alpha_cutoff=CUTOUT_ALPHA if has_holes else None,
        metallic=number("$mat.metallicFactor"),
        roughness=number("$mat.roughnessFactor"),
        metallic_texture=_convert_texture(scene, properties, _METALNESS),
        roughness_texture=_convert_texture(scene, properties, _ROUGHNESS),
        normal_texture=_convert_texture(scene, properties, _NORMALS),
    )


def _convert_texture(scene: libassimp.Scene, properties: dict[tuple[str, int], Any], kind: int) -> Texture | None:
    name = properties.get(("$tex.file", kind))
    if not name:
        return None
    offset_u, offset_v, scale_u, scale_v, angle = properties.get(("$tex.uvtrafo", kind), (0, 0, 1, 1, 0))
    cosine = np.cos(angle)
    sine = np.sin(angle)
    transform = [[scale_u * cosine, -scale_v * sine, offset_u], [scale_u * sine, scale_v * cosine, offset_v], [0, 0, 1]]
    wrap_u = _WRAPS.get(properties.get(("$tex.mapmodeu", kind), 0), "repeat")
    wrap_v = _WRAPS.get(properties.get(("$tex.mapmodev", kind), 0), "repeat")
    return Texture(scene.embedded_picture(name) or name, np.array(transform), (wrap_u, wrap_v))
