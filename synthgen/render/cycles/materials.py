"""A part's material as Cycles nodes. The tree is built once, and each scene only sets its values."""

from pathlib import Path
from typing import Any

import bpy
import numpy as np

from synthgen.bodies.shape import Drawable
from synthgen.sampling.scene import Materials

_GAMMA = 2.2  # The power law that is closest to sRGB.
_NODE_SPACING = 200  # In the node editor's units, so that the nodes of a saved scene do not overlap.


def load_texture(path: Path) -> Any:
    """Return a Blender image whose values stay as they are stored. The material mixes colours before decoding them."""
    image = bpy.data.images.load(str(path))
    image.colorspace_settings.name = "Non-Color"
    return image


def load_model_texture(look: Drawable) -> Any:
    """Return such an image of a texture from a model's file."""
    height, width = look.pixels.shape[:2]
    image = bpy.data.images.new("own", width, height, alpha=True)
    image.colorspace_settings.name = "Non-Color"
    rgba = np.pad(look.pixels[::-1], ((0, 0), (0, 0), (0, 1)), constant_values=255)  # Blender's rows run upward.
    image.pixels.foreach_set((rgba / np.float32(255)).ravel())
    return image


class NodeBuilder:
    """Empties a tree of shader nodes, and then adds nodes to it."""

    def __init__(self, tree: Any) -> None:
        self._tree = tree
        tree.nodes.clear()

    def add(self, kind: str, *inputs: Any, **settings: Any) -> Any:
        """Add and return a `ShaderNode{kind}`. Each of its first inputs is given as a node, a socket or a value."""
        node = self._tree.nodes.new(f"ShaderNode{kind}")
        node.location = (_NODE_SPACING * len(self._tree.nodes), 0)
        for name, value in settings.items():
            setattr(node, name, value)
        for socket, source in zip(node.inputs, inputs, strict=False):
            if isinstance(source, bpy.types.Node):
                self._tree.links.new(source.outputs[0], socket)
            elif isinstance(source, bpy.types.NodeSocket):
                self._tree.links.new(source, socket)
            else:
                socket.default_value = source
        return node

    def mesh_attribute(self, name: str, output: str = "Vector") -> Any:
        """Add a node that reads one of the attributes that blender_scene.py gives a mesh, and return its socket."""
        return self.add("Attribute", attribute_name=f"mesh_{name}").outputs[output]


class CyclesMaterial:
    """The same colour model and box mapping as the raster engine's, on a Principled BSDF.

    With `has_model_look`, the colours and texture coordinates are those of the model's file.
    With `is_cut`, the camera sees through the inner sides of faces. They still block and reflect light.
    """

    def __init__(self, name: str, has_model_look: bool, is_cut: bool) -> None:
        self.material = bpy.data.materials.new(name)
        self._has_model_look = has_model_look
        nodes = NodeBuilder(self.material.node_tree)

        uv = nodes.mesh_attribute("uv")
        if not has_model_look:
            uv = self._add_box_mapping(nodes, offset=uv)
        self._texture = nodes.add("TexImage", uv)
        self._gain_and_offset = nodes.add("VectorMath", self._texture, operation="MULTIPLY_ADD")
        color = self._gain_and_offset
        if has_model_look:
            color = nodes.add("VectorMath", color, nodes.mesh_attribute("color"), operation="MULTIPLY")
        color = nodes.add("VectorMath", color, (1, 1, 1), operation="MINIMUM")
        linear_color = nodes.add("Gamma", color, _GAMMA)
        self._bsdf = nodes.add("BsdfPrincipled", linear_color)
        shader = _hide_inner_sides(nodes, self._bsdf) if is_cut else self._bsdf
        nodes.add("OutputMaterial", shader)

    def set(self, values: Materials, scale: np.ndarray, image: Any) -> None:
        """Take one part's material values, its (3,) scale and the Blender image of its texture."""
        contrast = 1.0 if self._has_model_look else values.contrast
        self._texture.image = image
        self._gain_and_offset.inputs[1].default_value = values.tint * contrast
        self._gain_and_offset.inputs[2].default_value = values.tint * values.color * (1 - contrast)
        self._bsdf.inputs["Roughness"].default_value = values.roughness
        self._bsdf.inputs["Specular IOR Level"].default_value = values.specular
        if not self._has_model_look:
            self._scaled_position.inputs[1].default_value = scale / values.tile
            self._mapping.inputs["Rotation"].default_value = (0, 0, values.rotation)
            self._mapping.inputs["Location"].default_value = (*values.shift, 0)

    def _add_box_mapping(self, nodes: NodeBuilder, offset: Any) -> Any:
        """Return the node that gives texture coordinates from a point's position along its face's two axes."""
        position = nodes.add("TexCoord").outputs["Object"]
        self._scaled_position = nodes.add("VectorMath", position, operation="MULTIPLY")
        u = nodes.add("VectorMath", self._scaled_position, nodes.mesh_attribute("u"), operation="DOT_PRODUCT")
        v = nodes.add("VectorMath", self._scaled_position, nodes.mesh_attribute("v"), operation="DOT_PRODUCT")
        uv = nodes.add("CombineXYZ", u.outputs["Value"], v.outputs["Value"])
        self._mapping = nodes.add("Mapping", nodes.add("VectorMath", uv, offset, operation="ADD"))
        return self._mapping


def _hide_inner_sides(nodes: NodeBuilder, shader: Any) -> Any:
    """Return a shader that is transparent where a camera ray meets the back of a one-sided face."""
    is_one_sided = nodes.mesh_attribute("one_sided", "Fac")
    is_back = nodes.add("NewGeometry").outputs["Backfacing"]
    is_inner = nodes.add("Math", is_back, is_one_sided, operation="MULTIPLY")
    is_camera_ray = nodes.add("LightPath").outputs["Is Camera Ray"]
    is_hidden = nodes.add("Math", is_inner, is_camera_ray, operation="MULTIPLY")
    return nodes.add("MixShader", is_hidden, shader, nodes.add("BsdfTransparent"))
