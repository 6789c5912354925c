"""A robot or a jointed object with simplified meshes, as plain data that a file of weights can carry.

The fields' names are keys in stored weights, and must stay as they are.
"""

from collections.abc import Container
from functools import cached_property
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, FiniteFloat, model_validator

from synthgen.bodies.body import Body, Joint, Link
from synthgen.bodies.levels import levels_of_detail
from synthgen.bodies.mesh import Mesh, distinct_faces, weld_geometry

Vector3 = tuple[FiniteFloat, FiniteFloat, FiniteFloat]
_MatrixRow = tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
Matrix4 = tuple[_MatrixRow, _MatrixRow, _MatrixRow, _MatrixRow]

MESH_ERROR = 3e-4  # As a share of the body's length: a third of a pixel where the body spans 1,000.
_MAX_FACES = 4000  # For each link. It bounds the size of the weights, and the time that a fit takes.
_DECIMALS = 5  # Vertices are stored to a hundredth of a millimetre.


class SimplifiedLink(BaseModel):
    """The fields of a `Link`, with one simplified mesh or none."""

    name: str
    parent: int
    parent_from_link: Matrix4
    joint: int
    axis: Vector3
    slides: bool
    gain: FiniteFloat
    offset: FiniteFloat
    vertices: list[Vector3] = []
    faces: list[tuple[int, int, int]] = []

    @classmethod
    def from_link(cls, link: Link, mesh: Mesh | None) -> Self:
        """Take a link's joint and place in its tree, with `mesh` in place of its own meshes."""
        return cls(
            name=link.name,
            parent=link.parent,
            parent_from_link=link.parent_from_link.tolist(),
            joint=link.joint,
            axis=link.axis.tolist(),
            slides=link.slides,
            gain=link.gain,
            offset=link.offset,
            vertices=mesh.vertices.round(_DECIMALS).tolist() if mesh else [],
            faces=mesh.faces.tolist() if mesh else [],
        )

    def to_link(self) -> Link:
        return Link(
            name=self.name,
            parent=self.parent,
            parent_from_link=np.array(self.parent_from_link),
            meshes=(Mesh.plain(np.array(self.vertices), np.array(self.faces)),) if self.faces else (),
            joint=self.joint,
            axis=np.array(self.axis),
            slides=self.slides,
            gain=self.gain,
            offset=self.offset,
        )


class SimplifiedBody(BaseModel):
    model_config = ConfigDict(frozen=True)

    pieces: list[SimplifiedLink]  # the links, each after its parent
    joints: list[Joint]
    length: FiniteFloat  # metres: an arm's length, or an object's diagonal

    @model_validator(mode="after")
    def _check_indices(self) -> Self:
        for index, link in enumerate(self.pieces):
            has_parent = link.parent == -1 if index == 0 else 0 <= link.parent < index
            if not has_parent or link.joint >= len(self.joints):
                raise ValueError(f"The link {link.name} names a parent or a joint that does not exist.")
            faces = np.array(link.faces)
            if ((faces < 0) | (faces >= len(link.vertices))).any():
                raise ValueError(f"The link {link.name} has a face whose vertex does not exist.")
        return self

    @cached_property
    def body(self) -> Body:
        return Body(tuple(link.to_link() for link in self.pieces), tuple(self.joints))

    @cached_property
    def meshes(self) -> dict[int, Mesh]:
        """The mesh of each link that has one, by the link's index."""
        return {index: link.meshes[0] for index, link in enumerate(self.body.links) if link.meshes}


def simplify_body(body: Body, length: float, drawn_links: Container[int] | None = None) -> SimplifiedBody:
    """Simplify the meshes of a body that is `length` metres long. If `drawn_links` are given, only they keep theirs."""
    links = []
    for index, link in enumerate(body.links):
        is_drawn = link.meshes and (drawn_links is None or index in drawn_links)
        mesh = _simplify_mesh(weld_geometry(link.meshes), MESH_ERROR * length) if is_drawn else None
        links.append(SimplifiedLink.from_link(link, mesh))
    return SimplifiedBody(pieces=links, joints=list(body.joints), length=length)


def _simplify_mesh(mesh: Mesh, max_error: float) -> Mesh:
    """Return the coarsest level of detail within `max_error` metres, or else the finest that has few enough faces."""
    fine_to_coarse = levels_of_detail(mesh)
    small = [level for level in fine_to_coarse if len(level.faces) <= _MAX_FACES] or fine_to_coarse[-1:]
    accurate = [level for level in small if level.error <= max_error]
    level = accurate[-1] if accurate else small[0]
    welded = Mesh.plain(level.vertices, level.faces).welded()
    # A level holds a face twice if both of its sides show, and the twins would hide the mesh's edges.
    first_of_each, _ = distinct_faces(welded.faces)
    return Mesh.plain(welded.vertices, welded.faces[first_of_each])
