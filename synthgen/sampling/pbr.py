"""Tells the colour maps of downloaded PBR materials from their other maps and previews, by the files' names.

A map is named for its material and then its role, as in `rusty_metal_rough_1k.jpg`. Photographs can end in the same
words, so most roles count only where other files show that the material is a PBR set: several maps of one material.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# The roles that a file's name can end in, in lower case and without separators.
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
_SERIES_LETTERS = _words("f g i j k l")  # These show that a name's last letter only counts a series.
_ROLES = _COLOR | _CERTAIN_MAPS | _LIKELY_MAPS | _POSSIBLE_MAPS | _LETTERS | _SERIES_LETTERS
_PREVIEW_FOLDERS = _words("preview previews thumbs thumbnails")
_MAX_ROLE_WORDS = 3  # As in OcclusionRoughnessMetallic.

# A resolution, perhaps with a format, as in _1K-JPG.
_RESOLUTION = re.compile(r"(?<![a-z\d])(\d{1,2}k|hires)([-_ ](jpe?g|png|tiff?))?(?![a-z\d])", re.IGNORECASE)
# Poliigon appends the workflow to every map's name, as in _COL_3K_METALNESS, where it is no role.
_POLIIGON_WORKFLOW = re.compile(r"(_[A-Z][A-Z\d]+_(?:\d+K|HIRES))_(?:METALNESS|SPECULAR)$")
# Words are split at separators, digits and capitals, other than in two roles that are spelt in mixed case.
_WORD = re.compile(r"DpR$|ORDp$|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]")
# Words that may follow the role, as in _COL_VAR2 and _Normal_LOD0.
_VARIANT = re.compile(r"\d+|var|lod|bit|retina|sp")
_AMBIENTCG_ASSET = re.compile(r"[A-Z][A-Za-z]+\d{3}[A-Z]?")  # As in Metal046B.


@dataclass(frozen=True)
class ParsedName:
    """What a picture's name says about it."""

    path: Path
    plain_stem: str  # In lower case, without separators or a resolution.
    material: str
    role: str  # Empty if the name ends in none.
    has_resolution: bool


def color_pictures(paths: Sequence[Path]) -> list[Path]:
    """Return the paths without the maps that hold no colour, and without previews.

    The paths are relative to the user's folder.
    """
    names = [parse_name(path) for path in paths]
    by_material = defaultdict(list)
    for name in names:
        by_material[name.material].append(name)

    left_out = {name.path for name in names if name.role in _CERTAIN_MAPS}
    color_maps = set()  # The folder and the material of each.
    for material, members in by_material.items():
        if not _is_pbr_set(members):
            continue
        color_roles = _color_roles(members)
        for name in members:
            if name.role in color_roles:
                color_maps.add((name.path.parent, material))
            elif name.role:
                left_out.add(name.path)

    # A folder of previews lies beside the maps, or up to two levels above them.
    set_folders = set()
    for folder, _ in color_maps:
        set_folders.update([folder, *folder.parents[:2]])
    left_out |= {name.path for name in names if _is_preview(name, color_maps, set_folders)}
    return [path for path in paths if path not in left_out]


def parse_name(path: Path) -> ParsedName:
    """Return the material and the role that a path names."""
    stem = _POLIIGON_WORKFLOW.sub(r"\1", path.stem)
    stem, resolution_count = _RESOLUTION.subn("", stem)
    words = [word.lower() for word in _WORD.findall(stem)]
    material, role = _split_material_and_role(path, words)
    return ParsedName(
        path=path, plain_stem="".join(words), material=material, role=role, has_resolution=resolution_count > 0
    )


def _split_material_and_role(path: Path, words: list[str]) -> tuple[str, str]:
    """Find the role at the end of a name's words, or else in the name of its folder."""
    end = len(words)
    while end > 0 and _VARIANT.fullmatch(words[end - 1]):
        end -= 1
    for start in range(max(end - _MAX_ROLE_WORDS, 0), end):
        role = "".join(words[start:end])
        if role in _ROLES:
            material = "".join(words[:start]) or f"{path.parent}/"  # A bare normal.png is of its folder's material.
            return material, role
    plain_stem = "".join(words)
    folder_role = "".join(_WORD.findall(path.parent.name)).lower()
    if folder_role in _COLOR | _CERTAIN_MAPS | _LIKELY_MAPS:  # As in albedo/brick.png and normal/brick.png.
        return f"{path.parent.parent}/{plain_stem}", folder_role
    return plain_stem, ""


def _is_pbr_set(members: list[ParsedName]) -> bool:
    """Return whether files that share a material's name are its maps, and not photographs."""
    roles = {name.role for name in members}
    technical_roles = _CERTAIN_MAPS | (_COLOR - _PLAIN_COLOR)
    if roles & technical_roles:
        return True
    if any(name.has_resolution and name.role in _COLOR | _LIKELY_MAPS for name in members):
        return True
    if roles & _LIKELY_MAPS and len(roles - _POSSIBLE_MAPS) > 1:
        return True
    # What remains are sets that are named with single letters, as Unreal's are.
    has_color = bool(roles & {*_COLOR, *_COLOR_LETTERS, ""})
    has_normal_map = "n" in roles
    has_unreal_prefix = all(name.path.name.startswith("T_") for name in members)
    is_lettered_series = bool(roles & _SERIES_LETTERS)
    return has_color and (has_normal_map or has_unreal_prefix) and not is_lettered_series


def _color_roles(members: list[ParsedName]) -> frozenset[str]:
    """Return the roles that mean colour in this set."""
    roles = {name.role for name in members}
    if roles & _COLOR:
        return _COLOR
    for letter in _COLOR_LETTERS:
        if letter in roles:
            return frozenset([letter])
    return frozenset()


def _is_preview(name: ParsedName, color_maps: set[tuple[Path, str]], set_folders: set[Path]) -> bool:
    """Return whether a file is in a set's folder of previews, or beside a colour map under the material's bare name."""
    for folder in name.path.parents:
        if folder.name.lower() in _PREVIEW_FOLDERS and folder.parent in set_folders:
            return name.role not in _COLOR
    if (name.path.parent, name.plain_stem) not in color_maps:
        return False
    # A preview has a clear background. So a JPEG of that name is a photograph, unless the name is a catalogue's.
    can_be_transparent = name.path.suffix.lower() in (".png", ".webp")
    return can_be_transparent or bool(_AMBIENTCG_ASSET.fullmatch(name.path.stem))
