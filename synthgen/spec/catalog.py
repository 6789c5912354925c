"""Lists the shipped presets, parts, scenes and recipes, and gives their text for a user to edit."""

import re
from dataclasses import dataclass
from pathlib import Path

from synthgen.errors import InputError, suggest
from synthgen.spec.presets import RECIPES, shipped
from synthgen.spec.tree import read_file

_PARTS = "configs/parts"
_SCENES = "scenes"


@dataclass(frozen=True)
class PresetCatalog:
    """The names of the shipped YAML files."""

    presets: dict[str, str]  # For `--task`, with their descriptions.
    parts: list[str]  # For `extends`.
    scenes: list[str]
    recipes: list[str]  # For `train --recipe`.


def list_presets() -> PresetCatalog:
    """Return what `synthgen presets` lists."""
    return PresetCatalog(
        presets={name: read_file(path)["description"] for name, path in shipped().items()},
        parts=list(shipped(_PARTS)),
        scenes=list(shipped(_SCENES)),
        recipes=list(shipped(RECIPES)),
    )


def preset_text(name: str) -> str:
    """Return the YAML of a shipped preset, part, scene or recipe, to be saved anywhere and edited."""
    files = shipped() | shipped(_PARTS) | shipped(_SCENES) | shipped(RECIPES)
    if name not in files:
        raise InputError(f"No preset, scene or recipe is called '{name}'. {suggest(name, files)}")
    # The copy may lie anywhere, so the hint for editors needs the schema's whole path.
    hint = f"$schema={_schema_file()}"
    return re.sub(r"\$schema=\S+", lambda _: hint, files[name].read_text())


def preset_schema_text() -> str:
    """Return the JSON Schema of presets, for an editor."""
    return _schema_file().read_text()


def _schema_file() -> Path:
    return shipped()["fine"].with_name("schema.json")
