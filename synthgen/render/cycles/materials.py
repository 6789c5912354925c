"""A part's material as Cycles nodes. The tree is built once, and each scene only sets its values."""

from pathlib import Path
from typing import Any

import bpy
import numpy as np

from synthgen.bodies.shape import Look
from synthgen.sampling.scene import Materials


def texture_image(path: Path) -> Any:
    """Its values are left as they are stored: the material mixes colours before it decodes them."""
    image = bpy.data.images.load(str(path))
    image.colorspace_settings.name = "Non-Color"
    return image


def own_image(look: Look) -> Any:
    image = bpy.data.images.new("own", look.pixels.shape[1], look.pixels.shape[0], alpha=True)
    image.colorspace_settings.name = "Non-Color"
    rgba = np.pad(look.pixels[::-1], ((0, 0), (0, 0), (0, 1)), constant_values=255)  # Blender's rows run upward
    image.pixels.foreach_set((rgba / np.float32(255)).ravel())
    return image


class Nodes:
    def __init__(self, tree: Any) -> None:
        self._tree = tree
        tree.nodes.clear()

    def add(self, kind: str, *inputs: Any, **settings: Any) -> Any:
        """A node whose first inputs are linked to these sockets or nodes, or set to these values."""
        node = self._tree.nodes.new(f"ShaderNode{kind}")
        node.location = 200 * len(self._tree.nodes), 0
        for name, value in settings.items():
            setattr(node, name, value)
        for socket, source in zip(node.inputs, inputs, strict=False):
            if isinstance(source, bpy.types.Node | bpy.types.NodeSocket):
                self._tree.links.new(source.outputs[0] if isinstance(source, bpy.types.Node) else source, socket)
            else:
                socket.default_value = source
        return node


class CyclesMaterial:
    """The same colour model and box mapping as the raster engine's, on a Principled BSDF.

    With `cut`, the camera sees through the inner sides of faces. They still block and reflect light.
    """

    def __init__(self, name: str, own: bool, cut: bool) -> None:
        self.material = bpy.data.materials.new(name)
        add = Nodes(self.material.node_tree).add

        def attribute(name: str) -> Any:
            return add("Attribute", attribute_name=f"mesh_{name}").outputs["Vector"]

        uv, self._own = attribute("uv"), own
        if not own:
            self._metres = add("VectorMath", add("TexCoord").outputs["Object"], operation="MULTIPLY")
            along = [add("VectorMath", self._metres, attribute(axis), operation="DOT_PRODUCT") for axis in "uv"]
            flat = add("CombineXYZ", *(node.outputs["Value"] for node in along))
            uv = self._mapping = add("Mapping", add("VectorMath", flat, uv, operation="ADD"))
        self._image = add("TexImage", uv)
        color = self._mix = add("VectorMath", self._image, operation="MULTIPLY_ADD")
        if own:
            color = add("VectorMath", color, attribute("color"), operation="MULTIPLY")
        color = add("Gamma", add("VectorMath", color, (1, 1, 1), operation="MINIMUM"), 2.2)
        self._surface = add("BsdfPrincipled", color)
        shader = self._surface
        if cut:
            one_sided = add("Attribute", attribute_name="mesh_one_sided").outputs["Fac"]
            inner = add("Math", add("NewGeometry").outputs["Backfacing"], one_sided, operation="MULTIPLY")
            unseen = add("Math", inner, add("LightPath").outputs["Is Camera Ray"], operation="MULTIPLY")
            shader = add("MixShader", unseen, shader, add("BsdfTransparent"))
        add("OutputMaterial", shader)

    def set(self, drawn: Materials, scale: Any, image: Any) -> None:
        """`drawn` is one part's."""
        contrast = 1.0 if self._own else drawn.contrast
        self._image.image = image
        self._mix.inputs[1].default_value = drawn.tint * contrast
        self._mix.inputs[2].default_value = drawn.tint * drawn.color * (1 - contrast)
        self._surface.inputs["Roughness"].default_value = drawn.roughness
        self._surface.inputs["Specular IOR Level"].default_value = drawn.specular
        if not self._own:
            self._metres.inputs[1].default_value = scale / drawn.tile
            self._mapping.inputs["Rotation"].default_value = 0, 0, drawn.rotation
            self._mapping.inputs["Location"].default_value = *drawn.shift, 0
