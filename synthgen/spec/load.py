"""Loads a preset with overrides as a Spec, or raises an error that says what is wrong and where."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from synthgen.errors import InputError
from synthgen.spec import presets
from synthgen.spec.checks import FIXTURES
from synthgen.spec.history import PresetFiles, is_shipped, reading_presets
from synthgen.spec.messages import describe_error
from synthgen.spec.model import Spec
from synthgen.spec.tree import DISTRIBUTIONS, MAX_DEPTH, located_text, merge, parse

Override = tuple[str, Any, str]  # A dotted key, its value, and what messages call its source.
_MAX_SOURCE_SHOWN = 80  # Characters of an absurdly deep override that its error repeats.
_Model = TypeVar("_Model", bound=BaseModel)


def load_spec(preset: str | Path, overrides: Mapping[str, Any] | None = None) -> Spec:
    """Load and validate a shipped preset (by name) or a YAML file.

    `overrides` maps dotted keys to values, as `--set` does: `{"camera.roll_deg": {"uniform": [-2, 2]}}`.
    """
    return load_with_overrides(
        preset, [make_override(key, value, "overrides") for key, value in (overrides or {}).items()]
    )


def make_override(key: str, value: Any, source: str) -> Override:
    """Return an override with a Python value. Paths in it are relative to the working folder."""
    as_json = json.dumps(value, ensure_ascii=False, default=_to_json)
    return key, parse(as_json, source, Path.cwd(), numbered=False), source


def _to_json(value: Any) -> Any:
    """Turn a NumPy value into a list or a number, and anything else, such as a path, into a string."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


def parse_assignment(typed: str) -> Override:
    """Return the override that `--set KEY=VALUE` stands for."""
    source = f"--set {typed}"
    key, equals, value = typed.partition("=")
    if not equals or not key.strip():
        raise InputError(f"{source}: expected KEY=VALUE, such as camera.roll_deg=0.")
    return key.strip(), parse(value, source, Path.cwd(), numbered=False), source


def load_with_overrides(
    preset: str | Path, overrides: Iterable[Override], earlier_presets: PresetFiles | None = None
) -> Spec:
    """Load a preset with overrides laid over it. `earlier_presets` stand for the shipped files of their names."""
    overrides = tuple(overrides)
    with reading_presets(earlier_presets or {}) as files_read:
        tree = read_with_overrides(preset, overrides)
    file = presets.find(preset)
    spec = validate(tree, str(file))
    spec._request = file.absolute(), overrides
    spec._preset_files = files_read
    return spec


def read_with_overrides(name: str | Path, overrides: Iterable[Override], folder: str = "configs") -> dict[str, Any]:
    """Return the tree of a preset, or of another kind of file that is shipped in `folder`, with overrides laid over."""
    tree = presets.read(name, folder)
    for key, value, source in overrides:
        if key.count(".") >= MAX_DEPTH:
            raise InputError(f"{source[:_MAX_SOURCE_SHOWN]}: this key is nested more than {MAX_DEPTH} levels deep.")
        tree = presets.lay_over(tree, _patch_for(tree, key.split("."), value, source), folder)
    return tree


def _patch_for(below: Any, steps: list[str], value: Any, source: str) -> Any:
    """Return the tree that, laid over `below`, sets the key with these steps to `value`.

    Merging replaces lists and distributions whole, so for a key inside one the patch repeats the rest of it.
    """
    if not steps:
        return value
    step, *deeper = steps
    if isinstance(below, list) and step.isdigit() and int(step) < len(below):
        index = int(step)
        items = list(below)
        items[index] = merge(below[index], _patch_for(below[index], deeper, value, source))
        return items

    if not isinstance(below, dict):
        below = {}
    key = located_text(step, source, Path.cwd())
    patch = _patch_for(below.get(step), deeper, value, source)
    if step in DISTRIBUTIONS and step in below:
        siblings = {name: sibling for name, sibling in below.items() if name != step}
        return siblings | {key: merge(below[step], patch)}
    return {key: patch}


def validate(tree: dict[str, Any], name: str) -> Spec:
    """Validate a merged tree as a Spec. A message about a key with no known place begins with `name`."""
    randomizers = tree.get("randomizers")
    if isinstance(randomizers, str):
        randomizers = [randomizers]
    if isinstance(randomizers, list):
        tree = tree | {"randomizers": [_with_absolute_path(randomizer) for randomizer in randomizers]}
    tree = _without_orphaned_materials(tree)
    spec = validate_as(Spec, tree, name)
    spec._typed = tree
    return spec


def validate_as(model: type[_Model], tree: dict[str, Any], name: str, example: str = "fine") -> _Model:
    """Validate a tree as a pydantic `model`, or raise an InputError with a line for each mistake.

    `name` is the file's, and `example` is a shipped file to suggest extending if a section is missing.
    """
    try:
        return model.model_validate(tree)
    except ValidationError as error:
        lines = [describe_error(detail, tree, name, example) for detail in error.errors()]
        raise InputError("\n".join(dict.fromkeys(lines))) from None


def _without_orphaned_materials(tree: dict[str, Any]) -> dict[str, Any]:
    """Drop the materials that a shipped preset has for things that the user has removed."""
    materials = tree.get("materials")
    if not isinstance(materials, dict):
        return tree
    names = {"default", *FIXTURES}
    scene = tree.get("scene")  # It may have a bin, and a cell.
    cell = scene.get("cell") if isinstance(scene, dict) else None
    for section in (tree.get("objects"), tree.get("distractors"), scene, cell):
        if isinstance(section, dict):
            names.update(name for name, entry in section.items() if entry is not None)
    kept = {name: entry for name, entry in materials.items() if name in names or not _is_typed_in_shipped_file(name)}
    return tree | {"materials": kept}


def _is_typed_in_shipped_file(key: str) -> bool:
    return is_shipped(getattr(key, "where", ""))


def _with_absolute_path(randomizer: Any) -> Any:
    """Make the path in `file.py:function` absolute, from the folder of the file that it was typed in."""
    file, _, function = str(randomizer).rpartition(":")
    if not file.endswith(".py"):
        return randomizer
    folder = getattr(randomizer, "folder", Path.cwd())
    return f"{(folder / file).resolve()}:{function}"
