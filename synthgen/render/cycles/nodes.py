"""Builds trees of shader nodes."""

from typing import Any

import bpy

_NODE_SPACING = 200  # In the node editor's units, so that the nodes of a saved scene do not overlap.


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
            self.feed(socket, source)
        return node

    def feed(self, socket: Any, source: Any) -> None:
        """Give an input its value, from a node's first output, a socket or a constant."""
        if isinstance(source, bpy.types.Node):
            self._tree.links.new(source.outputs[0], socket)
        elif isinstance(source, bpy.types.NodeSocket):
            self._tree.links.new(source, socket)
        else:
            socket.default_value = source

    def math(self, operation: str, *inputs: Any) -> Any:
        """Add and return a node that computes with numbers."""
        return self.add("Math", *inputs, operation=operation)

    def vector_math(self, operation: str, *inputs: Any) -> Any:
        """Add and return a node that computes with vectors."""
        return self.add("VectorMath", *inputs, operation=operation)

    def mesh_attribute(self, name: str, output: str = "Vector") -> Any:
        """Add a node that reads one of the attributes that meshes.py gives a mesh, and return its socket."""
        return self.add("Attribute", attribute_name=f"mesh_{name}").outputs[output]
