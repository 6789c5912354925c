"""A part's material as Cycles nodes. The tree is built once, and each scene only sets its values."""

from typing import Any, NamedTuple

import bpy
import numpy as np

from synthgen.bodies.surface_maps import FLAT, NORMAL_STEPS
from synthgen.render.cycles.nodes import NodeBuilder
from synthgen.sampling.scene import Materials

_GAMMA = 2.2  # The power law that is closest to sRGB.
_GLASS_SHADOW = (0.75, 0.75, 0.75, 1)  # The share of light that passes each face of a piece of glass.
_MIN_NORMAL_Z_SQUARED = 0.05  # A normal map tilts a surface by at most 77 degrees.


class MaterialKind(NamedTuple):
    """What decides the nodes of a material. Each kind has only those that it needs."""

    has_model_look: bool  # The colours and texture coordinates are those of the model's file.
    has_surface_map: bool
    is_metal: bool
    is_glass: bool
    is_cut: bool  # The camera sees through the inner sides of faces. They still block and reflect light.


class CyclesMaterial:
    """The same colour model and box mapping as the raster engine's, on a Principled BSDF."""

    def __init__(self, kind: MaterialKind) -> None:
        self.kind = kind
        self.material = bpy.data.materials.new("material")
        self.material.cycles.emission_sampling = "NONE"
        nodes = NodeBuilder(self.material.node_tree)

        uv = nodes.mesh_attribute("uv") if kind.has_model_look else self._add_box_mapping(nodes)
        self._textures = [nodes.add("TexImage", uv) for _ in range(1 + kind.has_surface_map)]
        self._gain_and_offset = nodes.vector_math("MULTIPLY_ADD", self._textures[0])
        color = self._gain_and_offset
        if kind.has_model_look:
            color = nodes.vector_math("MULTIPLY", color, nodes.mesh_attribute("color"))
        color = nodes.vector_math("MINIMUM", color, (1, 1, 1))
        linear_color = nodes.add("Gamma", color, _GAMMA)
        self._bsdf = nodes.add("BsdfPrincipled", linear_color)
        # Light that scatters several times within a rough surface is slow to account for, and shows only in metals.
        self._bsdf.distribution = "MULTI_GGX" if kind.is_metal else "GGX"
        self._roughness = self._bsdf.inputs["Roughness"]
        self._metallic = self._bsdf.inputs["Metallic"]
        if kind.has_surface_map:
            self._add_surface_map(nodes, self._textures[1])

        shader = self._bsdf
        if kind.is_glass:
            shader = _let_light_through(nodes, self._bsdf)
        elif kind.is_metal:
            shader = _matt_when_lighting(nodes, self._bsdf, linear_color)
        if kind.is_cut:
            shader = _hide_inner_sides(nodes, shader)
        nodes.add("OutputMaterial", shader)

    def set(self, values: Materials, scale: np.ndarray, images: list[Any]) -> None:
        """Take one part's material values, its (3,) scale, and the images of its texture and any surface map."""
        has_model_look = self.kind.has_model_look
        contrast = 1.0 if has_model_look else values.contrast
        rotation = 0.0 if has_model_look else float(values.rotation)
        self._gain_and_offset.inputs[1].default_value = values.tint * contrast
        self._gain_and_offset.inputs[2].default_value = values.tint * values.color * (1 - contrast)
        self._roughness.default_value = float(values.roughness)
        self._metallic.default_value = float(values.metallic)
        self._bsdf.inputs["Specular IOR Level"].default_value = values.specular
        self._bsdf.inputs["Transmission Weight"].default_value = values.transmission or float(self.kind.is_glass)
        for texture, image in zip(self._textures, images, strict=True):
            texture.image = image
            if not has_model_look:
                texture.texture_mapping.rotation = (0, 0, rotation)
                texture.texture_mapping.translation = (*values.shift, 0)
        if not has_model_look:
            x, y, z = scale / values.tile
            self._u.inputs[1].default_value = (x, y, 1)
            self._v.inputs[1].default_value = (z, y, 1)
        if self.kind.has_surface_map:
            # The map's normals are turned back by the texture's rotation, to lie along the mesh's tangents.
            cosine = values.relief * np.cos(rotation)
            sine = values.relief * np.sin(rotation)
            self._slope_along_u.inputs[1].default_value = (cosine, sine, 0)
            self._slope_along_v.inputs[1].default_value = (-sine, cosine, 0)

    def _add_box_mapping(self, nodes: NodeBuilder) -> Any:
        """Return the node that gives texture coordinates from a point's position along its face's two axes."""
        self._u = nodes.vector_math("DOT_PRODUCT", nodes.mesh_attribute("u"))
        self._v = nodes.vector_math("DOT_PRODUCT", nodes.mesh_attribute("v"))
        return nodes.add("CombineXYZ", self._u.outputs["Value"], self._v.outputs["Value"])

    def _add_surface_map(self, nodes: NodeBuilder, surface_map: Any) -> None:
        """Let the map tilt the normal, and multiply the roughness and the metallic value."""
        roughness = nodes.math("MULTIPLY", nodes.add("SeparateXYZ", surface_map).outputs["Z"])
        metallic = nodes.math("MULTIPLY", surface_map.outputs["Alpha"])
        nodes.feed(self._roughness, roughness)
        nodes.feed(self._metallic, metallic)
        self._roughness = roughness.inputs[1]
        self._metallic = metallic.inputs[1]

        gain = 255 / NORMAL_STEPS
        offset = -FLAT / NORMAL_STEPS
        xy = nodes.vector_math("MULTIPLY_ADD", surface_map, (gain, gain, 0), (offset, offset, 0))
        z_squared = nodes.math("SUBTRACT", 1, nodes.vector_math("DOT_PRODUCT", xy, xy).outputs["Value"])
        z = nodes.math("SQRT", nodes.math("MAXIMUM", z_squared, _MIN_NORMAL_Z_SQUARED))
        normal = nodes.vector_math("MULTIPLY", nodes.add("NewGeometry").outputs["Normal"], z)
        self._slope_along_u = nodes.vector_math("DOT_PRODUCT", xy)
        self._slope_along_v = nodes.vector_math("DOT_PRODUCT", xy)
        for name, slope in (("tangent", self._slope_along_u), ("bitangent", self._slope_along_v)):
            in_world = nodes.add(
                "VectorTransform", nodes.mesh_attribute(name), convert_from="OBJECT", convert_to="WORLD"
            )
            direction = nodes.vector_math("NORMALIZE", in_world)
            normal = nodes.vector_math("MULTIPLY_ADD", direction, slope.outputs["Value"], normal)
        nodes.feed(self._bsdf.inputs["Normal"], nodes.vector_math("NORMALIZE", normal))


def _matt_when_lighting(nodes: NodeBuilder, shader: Any, color: Any) -> Any:
    """Return a shader that is matt where it lights other surfaces. Without caustics, a metal would light none."""
    is_lighting = nodes.add("LightPath").outputs["Is Diffuse Ray"]
    return nodes.add("MixShader", is_lighting, shader, nodes.add("BsdfDiffuse", color))


def _let_light_through(nodes: NodeBuilder, shader: Any) -> Any:
    """Return a shader for glass that casts a light shadow. Without caustics, it would cast a black one."""
    path = nodes.add("LightPath")
    carries_light = nodes.math("MAXIMUM", path.outputs["Is Shadow Ray"], path.outputs["Is Diffuse Ray"])
    return nodes.add("MixShader", carries_light, shader, nodes.add("BsdfTransparent", _GLASS_SHADOW))


def _hide_inner_sides(nodes: NodeBuilder, shader: Any) -> Any:
    """Return a shader that is transparent where a camera ray meets the back of a one-sided face."""
    is_one_sided = nodes.mesh_attribute("one_sided", "Fac")
    is_inner = nodes.math("MULTIPLY", nodes.add("NewGeometry").outputs["Backfacing"], is_one_sided)
    is_hidden = nodes.math("MULTIPLY", is_inner, nodes.add("LightPath").outputs["Is Camera Ray"])
    return nodes.add("MixShader", is_hidden, shader, nodes.add("BsdfTransparent"))
