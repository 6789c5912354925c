"""Tells the colour maps of downloaded PBR materials from their other maps and previews, by the files' names.

A map is named for its material and then its role, as in `rusty_metal_rough_1k.jpg`. Photographs can end in the same
words, so most roles count only where other files show that the material is a PBR set.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_PLAIN_COLOR = _words("color colour")
_COLOR = _PLAIN_COLOR | _words(
    "col diff dif diffuse alb albedo basecolor basecolour albedotransparency "
    "albedomap basemap basecolormap colormap diffusemap maintex"
)
# One other file of the same material is enough to show that these are maps.
_LIKELY_MAPS = _words(
    "normal normals nor norm nrml nml roughness rgh gloss glossiness smoothness specular spec specularlevel refl "
    "displacement disp dsp height bump cavity curvature ao occlusion occ metallic mtl opacity emission emissive "
    "translucency transmission sss subsurface scattering ior anisotropy preview"
)
# No photograph is called any of these.
_CERTAIN_MAPS = _words(
    "normalgl normaldx normalogl normalopengl normaldirectx norgl nordx nrm normalbump ambientocclusion mixedao "
    "roughao metalness metallicsmoothness specularsmoothness metallicroughness metallicgloss specularglossiness "
    "occlusionroughnessmetallic orm ordp dpr rma mra mrao maskmap alphamasked specior anisotropyrotation "
    "anisotropystrength anisotropyangle anisotropylevel scatteringcolor sheencolor specularcolor specularedgecolor "
    "emissivecolor subsurfacecolor"
) | {f"{word}map" for word in _LIKELY_MAPS}
# These are maps or previews only in a PBR set.
_POSSIBLE_MAPS = _words(
    "rough metal met arm mask alpha id idmap fuzz sheen thickness translucent reflection depth emit ord rmo rmh "
    "sphere cube flat cylinder thumb thumbnail render popup"
)
# Unreal's suffixes. D is diffuse unless there is a B or BC, and then it is displacement. So the first present counts.
_COLOR_LETTERS = ("bc", "b", "d", "a", "c")
_LETTERS = _words("n r m h s e o mt dp") | set(_COLOR_LETTERS)
_ALPHABET = _words("f g i j k l")  # These show that a name's last letter only numbers a series.
_ROLES = _COLOR | _CERTAIN_MAPS | _LIKELY_MAPS | _POSSIBLE_MAPS | _LETTERS | _ALPHABET
_PREVIEW_FOLDERS = _words("preview previews thumbs thumbnails")

_RESOLUTION = re.compile(r"(?<![a-z\d])(\d{1,2}k|hires)([-_ ](jpe?g|png|tiff?))?(?![a-z\d])", re.IGNORECASE)
_POLIIGON_WORKFLOW = re.compile(r"(_[A-Z][A-Z\d]+_(?:\d+K|HIRES))_(?:METALNESS|SPECULAR)$")
_WORD = re.compile(r"DpR$|ORDp$|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]")
_VARIANT = re.compile(r"\d+|var|lod|bit|retina|sp")
_AMBIENTCG_ASSET = re.compile(r"[A-Z][A-Za-z]+\d{3}[A-Z]?")


@dataclass(frozen=True)
class _Name:
    path: Path
    whole: str  # in lower case, without separators or a resolution
    material: str
    role: str  # empty if the name ends in none
    has_resolution: bool


def color_pictures(paths: Sequence[Path]) -> list[Path]:
    """The paths without the maps that hold no colour, and without previews. They are relative to the user's folder."""
    names = [_parse(path) for path in paths]
    by_material = defaultdict(list)
    for name in names:
        by_material[name.material].append(name)
    left_out = {name.path for name in names if name.role in _CERTAIN_MAPS}
    color_maps = set()  # by folder and material
    for material, members in by_material.items():
        if _is_set(members):
            colors = _color_roles(members)
            left_out |= {name.path for name in members if name.role and name.role not in colors}
            color_maps |= {(name.path.parent, material) for name in members if name.role in colors}
    set_folders = {place for folder, _ in color_maps for place in (folder, *folder.parents[:2])}
    left_out |= {name.path for name in names if _is_preview(name, color_maps, set_folders)}
    return [path for path in paths if path not in left_out]


def _parse(path: Path) -> _Name:
    stem = _POLIIGON_WORKFLOW.sub(r"\1", path.stem)
    stem, resolutions = _RESOLUTION.subn("", stem)
    words = [word.lower() for word in _WORD.findall(stem)]
    whole = "".join(words)
    while words and _VARIANT.fullmatch(words[-1]):
        words.pop()
    for start in range(max(len(words) - 3, 0), len(words)):
        role = "".join(words[start:])
        if role in _ROLES:
            material = "".join(words[:start]) or f"{path.parent}/"  # A bare normal.png is of its folder's material.
            return _Name(path, whole, material, role, bool(resolutions))
    folder_role = "".join(_WORD.findall(path.parent.name)).lower()
    if folder_role in _COLOR | _CERTAIN_MAPS | _LIKELY_MAPS:  # as in albedo/brick.png and normal/brick.png
        return _Name(path, whole, f"{path.parent.parent}/{whole}", folder_role, bool(resolutions))
    return _Name(path, whole, whole, "", bool(resolutions))


def _is_set(members: list[_Name]) -> bool:
    """Whether files that share a material's name are its maps, and no photographs."""
    roles = {name.role for name in members}
    if roles & (_CERTAIN_MAPS | (_COLOR - _PLAIN_COLOR)):
        return True
    if any(name.has_resolution and name.role in _COLOR | _LIKELY_MAPS for name in members):
        return True
    if roles & _LIKELY_MAPS and len(roles - _POSSIBLE_MAPS) > 1:
        return True
    has_color = bool(roles & {*_COLOR, *_COLOR_LETTERS, ""})
    has_unreal_prefix = all(name.path.name.startswith("T_") for name in members)
    return has_color and ("n" in roles or has_unreal_prefix) and not roles & _ALPHABET


def _color_roles(members: list[_Name]) -> frozenset[str]:
    roles = {name.role for name in members}
    if roles & _COLOR:
        return _COLOR
    return frozenset([letter for letter in _COLOR_LETTERS if letter in roles][:1])


def _is_preview(name: _Name, color_maps: set[tuple[Path, str]], set_folders: set[Path]) -> bool:
    """Whether it is in a set's folder of previews, or lies beside a colour map under the material's bare name."""
    if any(folder.name.lower() in _PREVIEW_FOLDERS and folder.parent in set_folders for folder in name.path.parents):
        return name.role not in _COLOR
    # A preview has a clear background. So a JPEG of that name is a photograph, unless the name is a catalogue's.
    could_be = name.path.suffix.lower() in (".png", ".webp") or _AMBIENTCG_ASSET.fullmatch(name.path.stem)
    return bool(could_be) and (name.path.parent, name.whole) in color_maps
