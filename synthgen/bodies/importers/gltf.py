"""glTF 2.0 and its common extensions. Assimp has neither Draco, meshopt, quantization nor GPU instancing."""

import functools
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from synthgen.bodies.importers.gltf_document import DRACO, MESHOPT, Document, Json, extension
from synthgen.bodies.importers.gltf_materials import PICTURE_EXTENSIONS, convert_material
from synthgen.bodies.importers.model import MAX_INSTANCES, FormatError, Material, Model, Primitive
from synthgen.bodies.importers.polygons import strip_triangles

_INSTANCING = "EXT_mesh_gpu_instancing"
_VISIBILITY = "KHR_node_visibility"
_IMPLEMENTED = (
    DRACO,
    *MESHOPT,
    *PICTURE_EXTENSIONS,
    _INSTANCING,
    _VISIBILITY,
    "KHR_mesh_quantization",
    "KHR_texture_transform",
)
_ONLY_SHADING = ("KHR_materials_", "KHR_lights_", "EXT_lights_")  # The scene has lights and shading of its own.
_TRIANGLES, _STRIP, _FAN = 4, 5, 6  # A primitive's modes. Those below are points and lines.


def load(path: Path, content: bytes) -> Model:
    """Import the default scene of a .gltf or .glb file, at rest, in the file's own axes."""
    document = Document(content, path.parent)
    for name in document.json.get("extensionsRequired", ()):
        if name not in _IMPLEMENTED and not name.startswith(_ONLY_SHADING):
            raise FormatError(f"requires the extension {name}, which cannot be read. Export it without that.")
    return Model(_SceneReader(document).primitives())


class _SceneReader:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._nodes = document.json.get("nodes", [])
        self._material = functools.cache(functools.partial(convert_material, document))
        self._file_from_node: dict[int, np.ndarray] = {}

    def primitives(self) -> list[Primitive]:
        """Return each primitive once for each way in which it is deformed, with all its placements."""
        placements = defaultdict(list)
        for index, file_from_node in self._place_nodes():
            node = self._nodes[index]
            if "mesh" not in node:
                continue
            weights = tuple(node.get("weights", self._document.json["meshes"][node["mesh"]].get("weights", ())))
            placements[node["mesh"], weights, node.get("skin")].append(file_from_node @ self._instances(node))

        primitives = []
        for (mesh, weights, skin), matrices in placements.items():
            for primitive in self._document.json["meshes"][mesh]["primitives"]:
                if primitive.get("mode", _TRIANGLES) >= _TRIANGLES and "POSITION" in primitive["attributes"]:
                    primitives.append(self._convert(primitive, weights, skin, np.concatenate(matrices)))
        return primitives

    def _place_nodes(self) -> list[tuple[int, np.ndarray]]:
        """Find the transform of every node. Return the index and transform of the visible ones in the default scene."""
        children = {child for node in self._nodes for child in node.get("children", ())}
        roots = [index for index in range(len(self._nodes)) if index not in children]
        scenes = self._document.json.get("scenes")
        shown = set(scenes[self._document.json.get("scene", 0)].get("nodes", ()) if scenes else roots)
        visible = []
        pending: list[tuple] = [(index, np.eye(4), False, ()) for index in reversed(roots)]
        for _ in range(MAX_INSTANCES):  # Some exporters give a node several parents, which the format forbids.
            if not pending:
                break
            index, file_from_parent, is_parent_visible, ancestors = pending.pop()
            if index in ancestors:
                raise FormatError("has nodes that contain themselves.")
            node = self._nodes[index]
            file_from_node = file_from_parent @ _parent_from_node(node)
            self._file_from_node[index] = file_from_node
            is_visible = (is_parent_visible or index in shown) and extension(node, _VISIBILITY).get("visible", True)
            if is_visible:
                visible.append((index, file_from_node))
            for child in reversed(node.get("children", [])):
                pending.append((child, file_from_node, is_visible, (*ancestors, index)))
        if pending:
            raise FormatError(f"has more than {MAX_INSTANCES:,} nodes.")
        if not shown <= self._file_from_node.keys():
            raise FormatError("has nodes that are absent, or contain themselves.")
        return visible

    def _instances(self, node: Json) -> np.ndarray:
        """Return (k, 4, 4) `node_from_mesh`."""
        accessors = extension(node, _INSTANCING).get("attributes", {})
        names = [name for name in ("TRANSLATION", "ROTATION", "SCALE") if name in accessors]
        return _compose(**{name.lower(): self._document.array(accessors[name]) for name in names})

    def _convert(self, primitive: Json, weights: tuple, skin: int | None, placements: np.ndarray) -> Primitive:
        attributes, indices = self._document.vertex_data(primitive)
        vertices = attributes["POSITION"].astype(float)
        for weight, target in zip(weights, primitive.get("targets", ()), strict=False):
            if weight and "POSITION" in target:
                vertices += weight * self._document.array(target["POSITION"])
        mode = _TRIANGLES if extension(primitive, DRACO) else primitive.get("mode", _TRIANGLES)
        faces = _triangles(np.arange(len(vertices)) if indices is None else indices.astype(int), mode)

        material = Material(is_linear=True)
        uv_set = 0
        if "material" in primitive:
            material, uv_set = self._material(primitive["material"])
        uv = attributes.get(f"TEXCOORD_{uv_set}")
        if uv is not None:
            uv = np.column_stack([uv[:, 0], 1 - uv[:, 1].astype(float)])
        colors = attributes.get("COLOR_0")
        if colors is not None and colors.dtype.kind == "u":  # Some exporters forget to mark them as normalized.
            colors = colors / np.iinfo(colors.dtype).max
        converted = Primitive(vertices, faces, material, colors, uv, placements)
        if skin is None or "JOINTS_0" not in attributes:
            return converted
        # Only its joints place a skinned mesh. The transform of its own node does not count.
        return replace(converted, vertices=self._skinned(vertices, attributes, skin), placements=np.eye(4)[None])

    def _skinned(self, vertices: np.ndarray, attributes: dict[str, np.ndarray], index: int) -> np.ndarray:
        skin = self._document.json["skins"][index]
        file_from_mesh = np.array([self._file_from_node[joint] for joint in skin["joints"]])
        if "inverseBindMatrices" in skin:
            joint_from_mesh = self._document.array(skin["inverseBindMatrices"]).reshape(-1, 4, 4).transpose(0, 2, 1)
            file_from_mesh = file_from_mesh @ joint_from_mesh[: len(file_from_mesh)]
        sets = [name.removeprefix("JOINTS_") for name in attributes if name.startswith("JOINTS_")]
        joints = np.hstack([attributes[f"JOINTS_{number}"] for number in sets])
        weights = np.hstack([attributes[f"WEIGHTS_{number}"] for number in sets])
        blended = np.einsum("nk,nkij->nij", weights, file_from_mesh[joints])
        return np.einsum("nij,nj->ni", blended[:, :3, :3], vertices) + blended[:, :3, 3]


def _triangles(indices: np.ndarray, mode: int) -> np.ndarray:
    if mode == _STRIP:
        return strip_triangles(indices)
    if mode == _FAN:
        return np.column_stack([np.resize(indices[:1], len(indices[2:])), indices[1:-1], indices[2:]])
    return indices.reshape(-1, 3)


def _parent_from_node(node: Json) -> np.ndarray:
    if "matrix" in node:
        return np.array(node["matrix"], float).reshape(4, 4).T
    return _compose(**{name: [node[name]] for name in ("translation", "rotation", "scale") if name in node})[0]


def _compose(translation: Any = ((0, 0, 0),), rotation: Any = None, scale: Any = ((1, 1, 1),)) -> np.ndarray:
    """Return (k, 4, 4) transforms. Each argument has k rows, or one. Rotations are xyzw quaternions."""
    linear = np.eye(3)[None]
    if rotation is not None:
        from scipy.spatial.transform import Rotation

        linear = Rotation.from_quat(np.array(rotation, float)).as_matrix()
    linear = linear * np.array(scale, float)[:, None, :]
    matrices = np.tile(np.eye(4), (max(len(linear), len(translation)), 1, 1))
    matrices[:, :3, :3] = linear
    matrices[:, :3, 3] = translation
    return matrices
