"""Parses YAML into plain dicts, lists and strings that remember where they were typed, and merges such trees.

Scalars stay strings and pydantic gives them their types, so `1e-3`, `600_000` and `010` read as meant
instead of as YAML 1.1 has them.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import yaml

from synthgen.errors import InputError

# A mapping with one of these keys is a distribution: it replaces the one below it instead of merging.
DISTRIBUTIONS = ("constant", "uniform", "log_uniform", "normal", "choice")
_DISTRIBUTION_MODIFIERS = {"weights", "times", "at_least"}  # These can be laid over a distribution, which stays.

# Limits on one document, far above any real preset, so that a small file cannot take all time or memory.
# The first two count an alias as all that it stands for.
_MAX_MEGABYTES = 4
_MAX_BYTES = _MAX_MEGABYTES << 20
_MAX_VALUES = 100_000
MAX_DEPTH = 64

_MERGE_TAG = "tag:yaml.org,2002:merge"  # That of the key `<<`.
_NULL_TAG = "tag:yaml.org,2002:null"


class LocatedText(str):
    """A key or a scalar, with its place (`file:line`) and the folder that a path in it is relative to."""

    where: str
    folder: Path


def located_text(value: str, where: str, folder: Path) -> LocatedText:
    """Return `value` as a string that knows where it was typed."""
    text = LocatedText(value)
    text.where = where
    text.folder = folder
    return text


def read_file(path: Path) -> dict[str, Any]:
    """Parse a YAML file whose top level is a mapping."""
    try:
        with path.open("rb") as file:
            source = file.read(_MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    tree = parse(source, str(path), path.absolute().parent)
    if not isinstance(tree, dict):
        raise InputError(f"{path}:1: expected lines of the form `key: value`, such as `extends: fine`.")
    return tree


def parse(source: bytes | str, name: str, folder: Path, numbered: bool = True) -> Any:
    """Parse one YAML document, in which paths are relative to `folder`.

    Messages call the document `name`, with a line number if `numbered`.
    """
    if len(source) > _MAX_BYTES:
        raise InputError(f"{name}: too large. YAML may be at most {_MAX_MEGABYTES} MB.")

    def place(mark: Any) -> str:
        return f"{name}:{mark.line + 1}" if numbered else name

    try:
        root = _LimitedLoader(source, _SizeLimiter(place)).get_single_node()
    except yaml.MarkedYAMLError as error:
        context = f" ({error.context} at {place(error.context_mark)})" if error.context_mark else ""
        hint = " Indent with spaces, not tabs." if "'\\t'" in str(error.problem) else ""
        raise InputError(f"{place(error.problem_mark)}: {error.problem}{context}.{hint}") from error
    except yaml.reader.ReaderError as error:
        raise InputError(f"{name}: not UTF-8 text ({error.reason} at byte {error.position}).") from error
    if root is None:
        return None
    return _NodeConverter(place, folder).convert(root, ancestors=())


def merge(below: Any, above: Any) -> Any:
    """Lay `above` over `below`. Mappings merge key by key, and distributions and everything else are replaced."""
    if not (isinstance(below, dict) and isinstance(above, dict)):
        return above
    only_modifies = above.keys() <= _DISTRIBUTION_MODIFIERS
    if _is_distribution(above) or (_is_distribution(below) and not only_modifies):
        return above
    # Equal keys differ in where they were typed, and it is the later place that messages should name.
    later_keys = {key: key for key in above}
    merged = {}
    for key in below | above:
        if key in above:
            merged[later_keys[key]] = merge(below.get(key), above[key])
        else:
            merged[key] = below[key]
    return merged


def where_typed(tree: Any, path: Sequence[Any]) -> str:
    """Return where the deepest part of `path` that exists in `tree` was typed, or "" if that is not known."""
    where = ""
    for step in path:
        if isinstance(tree, dict) and step in tree:
            typed_key = next(key for key in tree if key == step)
            where = getattr(typed_key, "where", where)
            tree = tree[step]
        elif isinstance(tree, list) and isinstance(step, int) and step < len(tree):
            tree = tree[step]
            where = getattr(tree, "where", where)
    return where


def _is_distribution(mapping: dict[str, Any]) -> bool:
    return any(key in DISTRIBUTIONS for key in mapping)


class _SizeLimiter:
    """Counts a document's nodes as they are met, and refuses it as soon as it is beyond a limit."""

    def __init__(self, place: Callable[[Any], str]) -> None:
        self._place = place
        self._values = 0
        self._characters = 0

    def count(self, mark: Any, depth: int, characters: int = 0) -> None:
        """Count the node that starts at PyYAML's `mark`."""
        self._values += 1
        self._characters += characters
        if depth > MAX_DEPTH:
            raise InputError(f"{self._place(mark)}: nested more than {MAX_DEPTH} levels deep.")
        if self._values > _MAX_VALUES or self._characters > _MAX_BYTES:
            raise InputError(
                f"{self._place(mark)}: too large. With every alias written out, YAML may hold at most "
                f"{_MAX_VALUES:,} keys and values, and {_MAX_MEGABYTES} MB of text."
            )


class _LimitedLoader(yaml.SafeLoader):
    """Adds limits to PyYAML, which recurses once for each level of nesting and has none of its own."""

    def __init__(self, source: bytes | str, limiter: _SizeLimiter) -> None:
        super().__init__(source)
        self._limiter = limiter
        self._depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        """Count the next node before PyYAML builds it."""
        self._limiter.count(self.peek_event().start_mark, self._depth)
        self._depth += 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        return node


class _NodeConverter:
    """Turns PyYAML's nodes into dicts, lists and located strings, and writes out every alias."""

    def __init__(self, place: Callable[[Any], str], folder: Path) -> None:
        self._place = place
        self._folder = folder
        self._limiter = _SizeLimiter(place)

    def convert(self, node: yaml.Node, ancestors: tuple[yaml.Node, ...]) -> Any:
        """Return the value of a node that lies inside the `ancestors`."""
        if node in ancestors:
            raise InputError(f"{self._place(node.start_mark)}: this anchor contains itself.")
        if isinstance(node, yaml.ScalarNode):
            text = self._convert_scalar(node, len(ancestors))
            return None if node.tag == _NULL_TAG else text
        self._limiter.count(node.start_mark, len(ancestors))
        if isinstance(node, yaml.SequenceNode):
            return [self.convert(item, (*ancestors, node)) for item in node.value]
        return self._convert_mapping(node, ancestors)

    def _convert_scalar(self, node: yaml.ScalarNode, depth: int) -> LocatedText:
        self._limiter.count(node.start_mark, depth, len(node.value))
        return located_text(node.value, self._place(node.start_mark), self._folder)

    def _convert_mapping(self, node: yaml.Node, ancestors: tuple[yaml.Node, ...]) -> dict[str, Any]:
        explicit: dict[str, Any] = {}
        inherited: dict[str, Any] = {}  # From the mappings that `<<` names, of which the first takes precedence.
        for key_node, value_node in node.value:
            if not isinstance(key_node, yaml.ScalarNode):
                raise InputError(f"{self._place(key_node.start_mark)}: a key must be a name. Are the braces doubled?")
            key = self._convert_scalar(key_node, len(ancestors))
            value = self.convert(value_node, (*ancestors, node))
            if key in explicit:
                raise InputError(f"{key.where}: duplicate key '{key}', first given at {where_typed(explicit, [key])}.")
            bases = value if isinstance(value, list) else [value]
            if key_node.tag == _MERGE_TAG and all(isinstance(base, dict) for base in bases):
                for base in bases:
                    inherited = base | inherited
            else:
                explicit[key] = value
        not_overridden = {key: value for key, value in inherited.items() if key not in explicit}
        return not_overridden | explicit
