"""Finds the normal, roughness and metallic maps that go with the colour maps of downloaded PBR materials."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from synthgen.bodies.surface_maps import pack_surface_map, scale_normals
from synthgen.sampling.pbr import ParsedName, parse_name

_RED, _GREEN, _BLUE = range(3)
# A normal map whose name does not say is DirectX's if its slopes agree with that at least this well.
_MIN_DIRECTX_CORRELATION = 0.1

_OPENGL_NORMALS = ("normalgl", "norgl", "normalogl", "normalopengl")
_DIRECTX_NORMALS = ("normaldx", "nordx", "normaldirectx")
_NORMALS = (
    *_OPENGL_NORMALS,
    *_DIRECTX_NORMALS,
    "normal",
    "normalmap",
    "normals",
    "nor",
    "norm",
    "nrm",
    "nrml",
    "nml",
    "n",
)
_GLOSS = ("gloss", "glossiness", "smoothness", "glossmap", "glossinessmap", "smoothnessmap")
_PACKED_AS_IN_GLTF = ("arm", "orm", "occlusionroughnessmetallic", "metallicroughness")

# The channel that holds the value in each role. The first role that a material has is used.
_ROUGHNESS_CHANNELS = {
    **dict.fromkeys(("roughness", "roughnessmap", "rough", "rgh", "r"), _GREEN),
    **dict.fromkeys((*_PACKED_AS_IN_GLTF, "mra", "mrao", "ord", "ordp"), _GREEN),
    **dict.fromkeys(("rma", "rmo", "rmh"), _RED),
    **dict.fromkeys(_GLOSS, _GREEN),
}
_METALLIC_CHANNELS = {
    **dict.fromkeys(("metalness", "metallic", "metallicmap", "metal", "met", "mtl", "mt", "m"), _GREEN),
    **dict.fromkeys(_PACKED_AS_IN_GLTF, _BLUE),
    **dict.fromkeys(("rma", "rmo", "rmh"), _GREEN),
    **dict.fromkeys(("mra", "mrao"), _RED),
}


@dataclass(frozen=True)
class PbrMaps:
    """The files that one colour map has beside it. Two may be the same file."""

    normals: ParsedName | None
    roughness: ParsedName | None
    metallic: ParsedName | None

    @property
    def found(self) -> dict[str, ParsedName]:
        """Those that there are, by the field's name."""
        return {name: file for name, file in vars(self).items() if file}

    def pack(self, read: Callable[[Path], np.ndarray], side: int) -> np.ndarray:
        """Return their square surface map. `read` gives a file's (h, w, 3) uint8 pixels."""
        normals = roughness = metallic = None
        if self.normals:
            normals = read(self.normals.path)
            if _is_directx(self.normals.role, normals):
                normals = scale_normals(normals, (1, -1))
        if self.roughness:
            roughness = read(self.roughness.path)[..., _ROUGHNESS_CHANNELS[self.roughness.role]]
            if self.roughness.role in _GLOSS:
                roughness = 255 - roughness
        if self.metallic:
            metallic = read(self.metallic.path)[..., _METALLIC_CHANNELS[self.metallic.role]]
        return pack_surface_map((side, side), normals, roughness, metallic)


def find_maps(color_maps: Sequence[Path], other_maps: Sequence[Path]) -> dict[Path, PbrMaps]:
    """Return the maps of each colour map that has any. All paths are relative to the user's folder."""
    by_material = defaultdict(list)
    for name in map(parse_name, sorted(other_maps)):
        by_material[name.material].append(name)
    found = {}
    for color in map(parse_name, color_maps if other_maps else ()):
        candidates = by_material.get(color.material, []) if color.role else []
        maps = PbrMaps(
            normals=_best_match(color, candidates, _NORMALS),
            roughness=_best_match(color, candidates, list(_ROUGHNESS_CHANNELS)),
            metallic=_best_match(color, candidates, list(_METALLIC_CHANNELS)),
        )
        if maps.found:
            found[color.path] = maps
    return found


def _best_match(color: ParsedName, candidates: list[ParsedName], roles: Sequence[str]) -> ParsedName | None:
    """Return the file in one of these roles that lies nearest to a colour map. Two materials may have one name."""

    def rank(candidate: ParsedName) -> tuple[int, int]:
        shared_folders = os.path.commonpath([color.path.parent, candidate.path.parent])
        return -len(shared_folders), roles.index(candidate.role)

    return min((candidate for candidate in candidates if candidate.role in roles), key=rank, default=None)


def _is_directx(role: str, normals: np.ndarray) -> bool:
    """Return whether a normal map's y points down. If its name does not say, its pixels do.

    The normals are the slopes of a height field. So x changes from row to row as y does from column to column, if y
    grows with the rows, and otherwise in the opposite way.
    """
    if role in _OPENGL_NORMALS + _DIRECTX_NORMALS:
        return role in _DIRECTX_NORMALS
    x_by_row = np.gradient(normals[..., 0].astype(float), axis=0)
    y_by_column = np.gradient(normals[..., 1].astype(float), axis=1)
    agreement = np.vdot(x_by_row, y_by_column)
    return bool(agreement > _MIN_DIRECTX_CORRELATION * np.linalg.norm(x_by_row) * np.linalg.norm(y_by_column))
