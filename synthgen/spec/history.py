"""The shipped presets as they are now, and as they were when a dataset was begun.

A manifest records the shipped files that its spec was built from. The same command can then be read again as the
release that began the dataset read it, whatever has happened to the presets since.
"""

import contextlib
import json
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from synthgen.files import SHIPPED_ROOT
from synthgen.spec.tree import parse, read_file

PresetFiles = Mapping[str, dict[str, Any]]  # The tree of each file, by its name, such as configs/fine.yaml.

_FOLDERS = (SHIPPED_ROOT / "configs", SHIPPED_ROOT / "scenes")


@dataclass
class _Loading:
    """The state of one `reading_presets` block."""

    replacements: PresetFiles
    files_read: dict[str, dict[str, Any]] = field(default_factory=dict)


_loading: ContextVar[_Loading | None] = ContextVar("loading a spec", default=None)


@contextlib.contextmanager
def reading_presets(replacements: PresetFiles) -> Iterator[PresetFiles]:
    """Within this block, `replacements` stand for the shipped files of their names. Yields those that are read."""
    loading = _Loading(replacements)
    token = _loading.set(loading)
    try:
        yield loading.files_read
    finally:
        _loading.reset(token)


def read_preset_file(path: Path) -> dict[str, Any]:
    """Return the tree of one file, without the keys of the files that it extends."""
    loading = _loading.get()
    if loading is None or not is_shipped(path):
        return read_file(path)
    name = path.relative_to(SHIPPED_ROOT).as_posix()
    if name in loading.replacements:
        tree = parse(json.dumps(loading.replacements[name]), str(path), path.parent, numbered=False)
    else:
        tree = read_file(path)
    loading.files_read[name] = json.loads(json.dumps(tree))  # A deep copy with plain strings.
    return tree


def is_shipped(place: str | Path) -> bool:
    """Return whether a file, or the `file:line` at which a key was typed, is a shipped preset or scene."""
    return any(Path(place).is_relative_to(folder) for folder in _FOLDERS)


def presets_of(manifest: Mapping[str, Any]) -> PresetFiles:
    """Return the shipped files that a dataset was begun with. Format 1 lacks them, but had only one release."""
    if manifest["format_version"] == 1:
        return json.loads((SHIPPED_ROOT / "configs/presets-0.1.0.json").read_bytes())
    return manifest["presets"]
