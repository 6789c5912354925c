"""The material libraries of Wavefront OBJ. Assimp's reader skips a texture's scale and offset, and invents colours."""

import re
from pathlib import Path

import numpy as np

from synthgen.bodies.importers.model import CUTOUT_ALPHA, MAX_UNIT_CHANNEL, Material, Texture, Wrap
from synthgen.bodies.importers.references import find_referenced, read_referenced
from synthgen.bodies.sources import report_missing

_NUMBER = r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?"
# An option comes before a texture's file name, and takes up to three numbers or one word.
_TEXTURE_OPTION = re.compile(
    rf"-(o|s|t|mm|bm|boost|texres|blendu|blendv|cc|clamp|imfchan|type|colorspace)((?:\s+{_NUMBER}(?=\s)){{1,3}}|\s+\S+)\s+"
)
_COMMENT = re.compile(r"\s#\s.*")  # Without the spaces, it is part of a name, such as 3ds Max's `Material #25`.


def without_comment(statement: str) -> str:
    """Return the name or the numbers that follow a keyword, without a comment after them."""
    return _COMMENT.sub("", statement).strip()


def read_libraries(statements: list[str], obj_path: Path) -> dict[str, Material]:
    """Return the materials, by name, of the libraries that an OBJ's `mtllib` statements name."""
    materials = {}
    for statement in dict.fromkeys(statements):
        for library in _find_libraries(statement, obj_path):
            text = read_referenced(library).decode("utf-8-sig", errors="surrogateescape")
            entries_by_name = _split_into_materials(text)
            # MeshLab and others write `Tr 1` for every material, and mean that it is opaque.
            is_tr_inverted = all(_numbers(entries.get("tr", "")) == [1] for entries in entries_by_name.values())
            for name, entries in entries_by_name.items():
                if is_tr_inverted:
                    del entries["tr"]
                materials[name] = _convert(entries, library.parent, obj_path.parent)
    return materials


def _find_libraries(statement: str, obj_path: Path) -> list[Path]:
    """A statement lists several files, or names one with spaces in its name."""
    libraries = []
    for name in re.split(r'(?<=\.mtl)"?\s+', statement, flags=re.IGNORECASE):
        # An OBJ that was renamed together with its library still has the old name inside.
        library = find_referenced(name, obj_path.parent) or find_referenced(f"{obj_path.stem}.mtl", obj_path.parent)
        if library is None:
            report_missing(name, f"{obj_path}: its material library {name} is missing, so its colours are lost.")
        else:
            libraries.append(library)
    return libraries


def _split_into_materials(text: str) -> dict[str, dict[str, str]]:
    """Return the rest of each line, by the material's name and the line's keyword in lower case."""
    materials: dict[str, dict[str, str]] = {}
    entries: dict[str, str] = {}
    for keyword, rest in re.findall(r"^[ \t]*(\w+)[ \t]*(.*)", "\n".join(text.splitlines()), flags=re.MULTILINE):
        if keyword.lower() == "newmtl":
            entries = {}
            materials[without_comment(rest)] = entries
        else:
            entries[keyword.lower()] = without_comment(rest)
    return materials


def _convert(entries: dict[str, str], folder: Path, obj_folder: Path) -> Material:
    def first_number(keyword: str) -> float | None:
        numbers = _numbers(entries.get(keyword, ""))
        return numbers[0] if numbers else None

    def texture(keyword: str) -> Texture | None:
        return _parse_texture(entries[keyword], folder, obj_folder) if entries.get(keyword) else None

    color = _numbers(entries.get("kd", ""))[:3]
    if max(color, default=0) > MAX_UNIT_CHANNEL:
        color = [channel / 255 for channel in color]
    # Where both name one picture, only its alpha is meant. Its dark parts are no holes.
    has_own_mask = entries.get("map_d") != entries.get("map_kd")
    alpha = first_number("d")
    if alpha is None:
        alpha = 1 - (first_number("tr") or 0)
    return Material(
        color=tuple(np.resize(color, 3)) if color else None,  # One number stands for all three.
        texture=texture("map_kd"),
        alpha=1.0 if entries.get("map_d") else alpha,  # A mask replaces the number, as in Blender.
        alpha_cutoff=CUTOUT_ALPHA if entries.get("map_d") else None,
        mask=texture("map_d") if has_own_mask else None,
        metallic=first_number("pm"),
        roughness=first_number("pr"),
        metallic_texture=texture("map_pm"),
        roughness_texture=texture("map_pr"),
        normal_texture=texture("norm"),
    )


def _numbers(text: str) -> list[float]:
    return [float(word.replace(",", ".")) for word in text.partition("#")[0].split() if re.fullmatch(_NUMBER, word)]


def _parse_texture(statement: str, folder: Path, obj_folder: Path) -> Texture:
    options = {}
    while option := _TEXTURE_OPTION.match(statement):
        options[option[1]] = option[2].strip()
        statement = statement[option.end() :]
    scale_u, scale_v, *_ = _numbers(options.get("s", "")) + [1, 1]
    offset_u, offset_v, *_ = _numbers(options.get("o", "")) + [0, 0]
    transform = np.array([[scale_u, 0, offset_u], [0, scale_v, offset_v], [0, 0, 1]])
    wrap: Wrap = "clamp" if options.get("clamp") == "on" else "repeat"
    beside_library = find_referenced(statement, folder) if folder != obj_folder else None
    source = str(beside_library.absolute()) if beside_library else statement
    return Texture(source, transform, (wrap, wrap))
