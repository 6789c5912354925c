"""A body with simplified meshes as plain data, which weights carry with them."""

from collections.abc import Container
from dataclasses import fields
from functools import cached_property
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, FiniteFloat, model_validator

from synthgen.bodies.body import Body, Joint, Link
from synthgen.bodies.levels import levels
from synthgen.bodies.mesh import Mesh, bare, distinct_faces

Vector = tuple[FiniteFloat, FiniteFloat, FiniteFloat]
Row = tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]

MESH_ERROR = 3e-4  # as a share of the body's length
_MOST_FACES = 4000  # of a link


class Piece(BaseModel):
    """A `Link` with one simplified mesh."""

    name: str
    parent: int
    parent_from_link: tuple[Row, Row, Row, Row]
    joint: int
    axis: Vector
    slides: bool
    gain: FiniteFloat
    offset: FiniteFloat
    vertices: list[Vector] = []
    faces: list[tuple[int, int, int]] = []


class Figure(BaseModel):
    model_config = ConfigDict(frozen=True)

    pieces: list[Piece]
    joints: list[Joint]
    length: FiniteFloat

    @model_validator(mode="after")
    def _indices_fit(self) -> Self:
        for i, piece in enumerate(self.pieces):
            faces = np.array(piece.faces)
            if not (i > 0) - 1 <= piece.parent < i or piece.joint >= len(self.joints):
                raise ValueError(f"link {piece.name} has no such parent or joint")
            if ((faces < 0) | (faces >= len(piece.vertices))).any():
                raise ValueError(f"link {piece.name} has a face without a vertex")
        return self

    @staticmethod
    def simplified(body: Body, length: float, drawn: Container[int] | None = None) -> "Figure":
        """Only the `drawn` links keep their meshes: by default all."""
        pieces = []
        for i, link in enumerate(body.links):
            data = {f.name: np.asarray(getattr(link, f.name)).tolist() for f in fields(link) if f.name != "meshes"}
            if link.meshes and (drawn is None or i in drawn):
                mesh = _simplified(bare(link.meshes), MESH_ERROR * length)
                data |= {"vertices": mesh.vertices.round(5).tolist(), "faces": mesh.faces.tolist()}
            pieces.append(Piece(**data))
        return Figure(pieces=pieces, joints=list(body.joints), length=length)

    @cached_property
    def body(self) -> Body:
        links = []
        for piece in self.pieces:
            data = {k: np.array(v) if isinstance(v, tuple) else v for k, v in piece if k not in ("vertices", "faces")}
            meshes = (Mesh.plain(np.array(piece.vertices), np.array(piece.faces)),) if piece.faces else ()
            links.append(Link(**data, meshes=meshes))  # type: ignore[arg-type]
        return Body(tuple(links), tuple(self.joints))

    @cached_property
    def meshes(self) -> dict[int, Mesh]:
        return {i: link.meshes[0] for i, link in enumerate(self.body.links) if link.meshes}


def _simplified(mesh: Mesh, error: float) -> Mesh:
    """Each face once: a level has those twice that can be seen from both sides, and they would hide its edges."""
    every = levels(mesh)
    few = [level for level in every if len(level.faces) <= _MOST_FACES] or every[-1:]
    level = ([level for level in few if level.error <= error] or few[:1])[-1]
    welded = Mesh.plain(level.vertices, level.faces).welded()
    return Mesh.plain(welded.vertices, welded.faces[distinct_faces(welded.faces)[0]])
