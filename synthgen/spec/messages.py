"""Turns pydantic's validation errors into lines that say where a key was typed and what is wrong with it."""

from typing import Any

from pydantic_core import ErrorDetails

from synthgen.errors import suggest
from synthgen.spec.tree import where_typed
from synthgen.spec.values import PRESET_ERROR


def describe_error(detail: ErrorDetails, tree: dict[str, Any], file_name: str, example: str) -> str:
    """Return `file:line: dotted.key: message` for one error in validating `tree`.

    `file_name` stands in where the place is not known, and `example` is a shipped file to suggest extending.
    """
    path = [*detail["loc"], *detail.get("ctx", {}).get("below", ())]
    typed_path = _steps_as_typed(path, tree, last_is_missing=detail["type"] == "missing")
    where = where_typed(tree, typed_path) or file_name
    key = ".".join(map(str, typed_path))
    return f"{where}: {key}: {_explain(detail, len(path), example)}"


def _steps_as_typed(path: list[Any], tree: dict[str, Any], last_is_missing: bool) -> list[Any]:
    """Leave out the steps that the user did not type. Shorthands add such steps, and so do pydantic's unions."""
    steps = []
    node: Any = tree
    for index, step in enumerate(path):
        if _has_child(node, step):
            steps.append(step)
            node = node[step]
        elif last_is_missing and index == len(path) - 1:
            steps.append(step)
    return steps


def _has_child(node: Any, step: Any) -> bool:
    if isinstance(node, dict):
        return step in node
    return isinstance(node, list) and step in range(len(node))


def _explain(detail: ErrorDetails, depth: int, example: str) -> str:
    """Return what is wrong with a key that lies `depth` steps from the top."""
    kind = detail["type"]
    given = detail["input"]
    if kind == PRESET_ERROR:
        return detail["msg"]
    if kind == "missing":
        if depth > 1:
            return "is missing."
        return f"is missing. To change a shipped preset, add `extends: {example}`."
    if kind == "literal_error":
        # Pydantic gives the choices only as text: 'a', 'b' or 'c'.
        choices = detail["ctx"]["expected"].replace(" or ", ", ").replace("'", "").split(", ")
        return f"'{given}' is not a choice. {suggest(str(given), choices)}"
    if kind in ("model_type", "dict_type"):
        shown = "nothing" if given is None else repr(given)
        return f"expected keys below it, not {shown}."
    rule, _, _ = detail["msg"].replace("Input should", "must").partition(", unable to")
    if isinstance(given, str | int):
        return f"{rule}, not {given!r}."
    return f"{rule}."
