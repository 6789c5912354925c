"""Compares a spec with one that an earlier release recorded."""

from collections.abc import Mapping
from typing import Any

from synthgen.errors import InputError
from synthgen.spec.history import is_shipped, presets_of
from synthgen.spec.load import load_with_overrides
from synthgen.spec.model import Spec
from synthgen.spec.tree import where_typed
from synthgen.spec.values import Number, Section

_FIRST_CYCLES_SAMPLES = 4  # The default of earlier releases, which needed that many for the same error.


def without_newer_keys(spec: Spec, recorded: dict[str, Any]) -> dict[str, Any]:
    """Return `spec.resolved()` without the keys that did not yet exist when `recorded` was resolved.

    Such a key stays if the user has set it, since the job then asks for something that the dataset does not have.
    """
    resolved = spec.resolved()
    _drop_newer_keys(spec, spec, resolved, recorded, [])
    robot = resolved["scene"]["robot"]
    if robot["approach"] == "auto" and recorded["scene"]["robot"]["approach"] == "z":
        robot["approach"] = "z"  # It was release 0.1.0's default. The tool's frame is compared by itself.
    if "samples" not in spec.cycles.model_fields_set and recorded["cycles"]["samples"] == _FIRST_CYCLES_SAMPLES:
        resolved["cycles"]["samples"] = _FIRST_CYCLES_SAMPLES
    return resolved


def with_presets_of(spec: Spec, manifest: Mapping[str, Any]) -> Spec | None:
    """Load the command that gave `spec` again, with the presets that a dataset was begun with. None if that fails."""
    if spec._request is None:
        return None
    preset, overrides = spec._request
    try:
        earlier = load_with_overrides(preset, overrides, presets_of(manifest))
    except InputError:
        return None
    # The manifest may come from anyone, so it must not be able to choose code to run.
    return earlier if _code_named_by(earlier) == _code_named_by(spec) else None


def is_users_choice(spec: Spec, path: list[Any]) -> bool:
    """Return whether the key at `path` was typed in the user's own file or on the command line."""
    return not is_shipped(where_typed(spec._typed, path))


def _drop_newer_keys(spec: Spec, node: Any, resolved: Any, recorded: Any, path: list[Any]) -> None:
    """Delete from `resolved` the keys that `recorded` lacks, unless the user chose a value other than the default.

    `node` is the part of `spec` at `path`, and `resolved` and `recorded` are the same part as JSON data.
    """
    if isinstance(node, Number) or type(resolved) is not type(recorded):
        return
    children: list[tuple[Any, Any]] = []
    if isinstance(node, tuple):
        children = list(enumerate(node[: len(recorded)]))
    elif isinstance(node, dict):
        children = [(name, entry) for name, entry in node.items() if name in recorded]
    elif isinstance(node, Section):
        children = [(key, value) for key, value in node if key in recorded]
        for key, field in type(node).model_fields.items():
            is_default = getattr(node, key) == field.get_default(call_default_factory=True)
            if key not in recorded and (is_default or not is_users_choice(spec, [*path, key])):
                del resolved[key]
    for key, child in children:
        _drop_newer_keys(spec, child, resolved[key], recorded[key], [*path, key])


def _code_named_by(spec: Spec) -> tuple[Any, ...]:
    """Return the settings that can make synthgen run code: the randomizers, and whatever selects a xacro."""
    robot = spec.scene.robot
    return spec.randomizers, robot.model, robot.packages, robot.xacro_args, spec.scene.tool.model
