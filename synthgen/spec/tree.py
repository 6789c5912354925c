"""YAML as plain dicts, lists and strings that remember where they were typed.

Scalars stay strings and pydantic gives them their types, so `1e-3`, `600_000` and `010` read as meant
instead of as YAML 1.1 has them.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml

from synthgen.errors import InputError

_MERGE = "tag:yaml.org,2002:merge"
_NULL = "tag:yaml.org,2002:null"
# A mapping with one of these keys is a distribution: it replaces the one below it instead of merging.
DISTRIBUTIONS = ("constant", "uniform", "log_uniform", "normal", "choice")
# Limits on one document. The first two count an alias as all that it stands for.
MOST_BYTES = 4 << 20
MOST_VALUES = 100_000
MOST_DEPTH = 64


class Text(str):
    """A key or a scalar, with its place (`file:line`) and the folder that a path in it is relative to."""

    where: str
    folder: Path


def text(value: str, where: str, folder: Path) -> Text:
    out = Text(value)
    out.where, out.folder = where, folder
    return out


class _Budget:
    """Counts a document's nodes as they are met, and refuses it as soon as it is beyond a limit."""

    def __init__(self, place: Callable[[Any], str]) -> None:
        self._place = place
        self._values = 0
        self._characters = 0

    def spend(self, mark: Any, depth: int, characters: int = 0) -> None:
        self._values += 1
        self._characters += characters
        if depth > MOST_DEPTH:
            raise InputError(f"{self._place(mark)}: nested more than {MOST_DEPTH} levels deep.")
        if self._values > MOST_VALUES or self._characters > MOST_BYTES:
            raise InputError(
                f"{self._place(mark)}: too large. With every alias written out, YAML may hold at most "
                f"{MOST_VALUES:,} keys and values, and {MOST_BYTES >> 20} MB of text."
            )


class _Composer(yaml.SafeLoader):
    """PyYAML recurses once for each level of nesting, and has no limits of its own."""

    def __init__(self, source: bytes | str, budget: _Budget) -> None:
        super().__init__(source)
        self._budget = budget
        self._depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self._budget.spend(self.peek_event().start_mark, self._depth)
        self._depth += 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        return node


def read_file(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            source = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    tree = parse(source, str(path), path.absolute().parent)
    if not isinstance(tree, dict):
        raise InputError(f"{path}:1: expected lines of the form `key: value`, such as `extends: fine`.")
    return tree


def parse(source: bytes | str, name: str, folder: Path, numbered: bool = True) -> Any:
    """One YAML document. Messages call it `name`, with a line number if `numbered`."""
    if len(source) > MOST_BYTES:
        raise InputError(f"{name}: too large. YAML may be at most {MOST_BYTES >> 20} MB.")

    def place(mark: Any) -> str:
        return f"{name}:{mark.line + 1}" if numbered else name

    expanded = _Budget(place)

    def convert(node: yaml.Node, above: tuple[yaml.Node, ...]) -> Any:
        where = place(node.start_mark)
        if node in above:
            raise InputError(f"{where}: this anchor contains itself.")
        expanded.spend(node.start_mark, len(above), len(node.value) if isinstance(node, yaml.ScalarNode) else 0)
        if isinstance(node, yaml.ScalarNode):
            return None if node.tag == _NULL else text(node.value, where, folder)
        if isinstance(node, yaml.SequenceNode):
            return [convert(item, (*above, node)) for item in node.value]
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key_node, value_node in node.value:
            if not isinstance(key_node, yaml.ScalarNode):
                raise InputError(f"{place(key_node.start_mark)}: a key must be a name. Are the braces doubled?")
            expanded.spend(key_node.start_mark, len(above), len(key_node.value))
            key = text(key_node.value, place(key_node.start_mark), folder)
            value = convert(value_node, (*above, node))
            if key in own:
                raise InputError(f"{key.where}: duplicate key '{key}', first given at {locate(own, [key])}.")
            bases = value if isinstance(value, list) else [value]
            if key_node.tag == _MERGE and all(isinstance(base, dict) for base in bases):
                for base in bases:
                    merged = base | merged
            else:
                own[key] = value
        return {key: value for key, value in merged.items() if key not in own} | own

    try:
        root = _Composer(source, _Budget(place)).get_single_node()
    except yaml.MarkedYAMLError as error:
        begun = f" ({error.context} at {place(error.context_mark)})" if error.context_mark else ""
        hint = " Indent with spaces, not tabs." if "'\\t'" in str(error.problem) else ""
        raise InputError(f"{place(error.problem_mark)}: {error.problem}{begun}.{hint}") from error
    except yaml.reader.ReaderError as error:
        raise InputError(f"{name}: not UTF-8 text ({error.reason} at byte {error.position}).") from error
    return None if root is None else convert(root, ())


def merge(below: Any, above: Any) -> Any:
    """`above` laid over `below`: mappings merge key by key, and everything else is replaced."""
    if not (isinstance(below, dict) and isinstance(above, dict)):
        return above
    kinds_above = {key for key in above if key in DISTRIBUTIONS}
    is_distribution = any(key in DISTRIBUTIONS for key in below)
    if kinds_above or (is_distribution and not above.keys() <= {"weights", "times"}):
        return above
    newer = {key: key for key in above}  # the later key carries the later place
    return {
        newer.get(key, key): merge(below.get(key), above[key]) if key in above else below[key] for key in below | above
    }


def locate(tree: Any, path: list[Any] | tuple[Any, ...]) -> str:
    """Where the deepest part of `path` that exists in `tree` was typed."""
    where = ""
    for step in path:
        if isinstance(tree, dict) and step in tree:
            where = getattr(next(key for key in tree if key == step), "where", where)
            tree = tree[step]
        elif isinstance(tree, list) and isinstance(step, int) and step < len(tree):
            tree = tree[step]
            where = getattr(tree, "where", where)
    return where
