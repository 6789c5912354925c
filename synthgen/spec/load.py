"""From a preset and overrides to a Spec, or to messages that say what is wrong and where."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from synthgen.errors import InputError, suggest
from synthgen.spec import presets
from synthgen.spec.history import PresetFiles, reading_presets
from synthgen.spec.model import Spec
from synthgen.spec.tree import DISTRIBUTIONS, MOST_DEPTH, locate, merge, parse, text

Override = tuple[str, Any, str]  # a dotted key, its value, and what messages call its source
_Model = TypeVar("_Model", bound=BaseModel)


def load_spec(preset: str | Path, overrides: Mapping[str, Any] | None = None) -> Spec:
    """Load and validate a shipped preset (by name) or a YAML file.

    `overrides` maps dotted keys to values, as `--set` does: `{"camera.roll_deg": {"uniform": [-2, 2]}}`.
    """
    return load_with(preset, [override(key, value, "overrides") for key, value in (overrides or {}).items()])


def override(key: str, value: Any, source: str) -> Override:
    """An override with a Python value. Paths in it are relative to the working folder."""
    typed = json.dumps(value, ensure_ascii=False, default=lambda v: getattr(v, "tolist", v.__str__)())
    return key, parse(typed, source, Path.cwd(), numbered=False), source


def assignment(typed: str) -> Override:
    """The override that `--set KEY=VALUE` stands for."""
    key, equals, value = typed.partition("=")
    if not equals or not key.strip():
        raise InputError(f"--set {typed}: expected KEY=VALUE, such as camera.roll_deg=0.")
    return key.strip(), parse(value, f"--set {typed}", Path.cwd(), numbered=False), f"--set {typed}"


def load_with(preset: str | Path, overrides: Iterable[Override], earlier_presets: PresetFiles | None = None) -> Spec:
    """Load a preset with overrides laid over it. `earlier_presets` stand for the shipped files of their names."""
    overrides = tuple(overrides)
    with reading_presets(earlier_presets or {}) as files_read:
        tree = overridden(preset, overrides)
    file = presets.find(preset)
    spec = validate(tree, str(file))
    spec._request = file.absolute(), overrides
    spec._preset_files = files_read
    return spec


def overridden(name: str | Path, overrides: Iterable[Override], folder: str = "configs") -> dict[str, Any]:
    """The tree of a preset, or of another kind of file that is shipped in `folder`."""
    tree = presets.read(name, folder)
    for key, value, source in overrides:
        if key.count(".") >= MOST_DEPTH:
            raise InputError(f"{source[:80]}: this key is nested more than {MOST_DEPTH} levels deep.")
        tree = presets.lay_over(tree, _nested(tree, key.split("."), value, source), folder)
    return tree


def _nested(below: Any, steps: list[str], value: Any, source: str) -> Any:
    """The mapping that sets one dotted key. A key inside a distribution or a list leaves the rest of it."""
    if not steps:
        return value
    step, *rest = steps
    if isinstance(below, list) and step.isdigit() and int(step) < len(below):
        item = below[int(step)]
        changed = _nested(item, rest, value, source)
        changed = merge(item, changed)
        return [changed if i == int(step) else other for i, other in enumerate(below)]
    below = below if isinstance(below, dict) else {}
    key = text(step, source, Path.cwd())
    changed = _nested(below.get(step), rest, value, source)
    if step in DISTRIBUTIONS and step in below:
        return {k: v for k, v in below.items() if k != step} | {key: merge(below[step], changed)}
    return {key: changed}


def validate(tree: dict[str, Any], name: str) -> Spec:
    """The Spec of a merged tree. Messages with no better place name `name`."""
    if isinstance(named := tree.get("randomizers"), str | list):
        tree = tree | {"randomizers": [_anchored(n) for n in ([named] if isinstance(named, str) else named)]}
    spec = checked(Spec, tree, name)
    spec._typed = tree
    return spec


def checked(kind: type[_Model], tree: dict[str, Any], name: str, example: str = "fine") -> _Model:
    try:
        return kind.model_validate(tree)
    except ValidationError as error:
        lines = dict.fromkeys(_describe(detail, tree, name, example) for detail in error.errors())
        raise InputError("\n".join(lines)) from None


def _anchored(randomizer: Any) -> Any:
    """`file.py:function` with its path made absolute."""
    file, _, function = str(randomizer).rpartition(":")
    if not file.endswith(".py"):
        return randomizer
    return f"{(getattr(randomizer, 'folder', Path.cwd()) / file).resolve()}:{function}"


def _describe(detail: ErrorDetails, tree: dict[str, Any], name: str, example: str) -> str:
    context = detail.get("ctx", {})
    path = [*detail["loc"], *context.get("below", ())]
    # Leave out steps that the user did not type: shorthands add them, and so do pydantic's unions.
    shown, node = [], tree
    for i, step in enumerate(path):
        exists = step in node if isinstance(node, dict) else isinstance(node, list) and step in range(len(node))
        if exists or (detail["type"] == "missing" and i == len(path) - 1):
            shown.append(step)
        node = node[step] if exists else node  # type: ignore[index]
    given = detail["input"]
    if detail["type"] == "preset":
        message = detail["msg"]
    elif detail["type"] == "missing":
        message = "is missing." + ("" if len(path) > 1 else f" To change a shipped preset, add `extends: {example}`.")
    elif detail["type"] == "literal_error":
        choices = context["expected"].replace(" or ", ", ").replace("'", "").split(", ")
        message = f"'{given}' is not a choice. {suggest(str(given), choices)}"
    elif detail["type"] in ("model_type", "dict_type"):
        message = f"expected keys below it, not {'nothing' if given is None else repr(given)}."
    else:
        rule = detail["msg"].replace("Input should", "must").split(", unable to")[0]
        message = f"{rule}, not {given!r}." if isinstance(given, str | int) else f"{rule}."
    return f"{locate(tree, shown) or name}: {'.'.join(map(str, shown))}: {message}"
