"""What an importer returns, whatever the format."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

Wrap = Literal["repeat", "clamp", "mirror"]

MAX_INSTANCES = 100_000  # Of parts in one file. Nested references can otherwise multiply without bound.
MIN_VISIBLE_ALPHA = 0.1  # Nothing is drawn translucent. A surface that is less opaque than this is left out.
MAX_UNIT_CHANNEL = 2  # Colours up to this run from 0 to 1, and overshoot. Higher ones run from 0 to 255.
CUTOUT_ALPHA = 0.5  # Where the edge of a hole in a texture lies, unless the file says.


class FormatError(Exception):
    """A file cannot be used. The message is a sentence that follows the file's name."""


class TruncatedError(FormatError):
    """A file ends before its content does."""

    def __init__(self, evidence: str) -> None:
        super().__init__(f"is truncated or damaged: {evidence}. Copy or export it again.")


@dataclass(frozen=True, eq=False)
class Texture:
    """A picture that a material uses. It is only read if it is needed."""

    source: str | bytes  # Its path from the mesh file's folder, as the file writes it, or else its bytes.
    transform: np.ndarray = field(default_factory=lambda: np.eye(3))  # Of (u, v, 1), with v up.
    wrap: tuple[Wrap, Wrap] = ("repeat", "repeat")  # Along u and v.


@dataclass(frozen=True, eq=False)
class Material:
    """A surface's looks, in the terms of glTF's metallic-roughness model. None is what the file does not say."""

    color: tuple[float, ...] | None = None  # RGB from 0 to 1.
    is_linear: bool = False  # Whether that colour and the vertex colours are linear, and not sRGB.
    texture: Texture | None = None
    multiplies_colors: bool = False  # Whether those colours and the texture multiply, or else replace one another.
    alpha: float = 1.0
    alpha_cutoff: float | None = None  # Given this, the alpha of vertices and texels counts, and less is not drawn.
    mask: Texture | None = None  # Its alpha, or else its brightness, replaces the alpha of `texture`.
    metallic: float | None = None
    roughness: float | None = None
    metallic_texture: Texture | None = None  # Its blue channel counts.
    roughness_texture: Texture | None = None  # Its green channel counts.
    normal_texture: Texture | None = None  # In OpenGL's convention, with y along v.
    normal_scale: float = 1.0
    is_glass: bool = False


@dataclass(frozen=True, eq=False)
class Primitive:
    """Triangles with one material, and the places where the file puts them."""

    vertices: np.ndarray  # (n, 3)
    faces: np.ndarray  # (m, 3)
    material: Material = field(default_factory=Material)
    colors: np.ndarray | None = None  # (n, 3) RGB or (n, 4) RGBA, from 0 to 1
    uv: np.ndarray | None = None  # (n, 2), with v up
    placements: np.ndarray = field(default_factory=lambda: np.eye(4)[None])  # (k, 4, 4) `file_from_primitive`


@dataclass(frozen=True)
class Model:
    """The content of a mesh file."""

    primitives: list[Primitive]
    unit: float | None = None  # The metres in one unit of its coordinates, if the file can be relied on for that.


def stated_unit(metres: float) -> float | None:
    """Return a file's unit, or None if it is the metre: exporters write that when they know no better."""
    if not 0 < metres < np.inf:
        raise FormatError(f"gives its unit as {metres} m.")
    return None if np.isclose(metres, 1) else metres
