"""Finds presets and scene files, and resolves their `extends`."""

import functools
import os
from pathlib import Path
from typing import Any

from synthgen.errors import InputError, suggest
from synthgen.files import SHIPPED
from synthgen.spec.history import read_preset_file
from synthgen.spec.tree import merge

RECIPES = "configs/recipes"
MOST_EXTENDS_DEPTH = 64
MOST_FILES = 500  # A file counts each time that it is named.


def shipped(folder: str = "configs") -> dict[str, Path]:
    """The shipped presets, or with `scenes` the shipped scene files, by name."""
    return {path.stem: path for path in sorted((SHIPPED / folder).glob("*.yaml"))}


def find(name: str | Path, folder: str = "configs") -> Path:
    """The file that `name` means: a shipped one if it is a bare name, or else a path."""
    where = f"{name.where}: " if hasattr(name, "where") else ""
    kind = {"configs": "preset", "scenes": "scene", RECIPES: "recipe"}[folder]
    path = Path(os.path.expanduser(name))  # Path's own raises for a user who does not exist
    if isinstance(name, str) and not path.suffix and "/" not in name:
        known = shipped(folder) | shipped(f"{folder}/parts")
        if name not in known:
            raise InputError(f"{where}no {kind} is called '{name}'. {suggest(name, known)}")
        return known[name]
    path = getattr(name, "folder", Path()) / path
    if not path.is_file():
        beside = sorted(p.name for p in path.parent.glob("*.y*ml"))
        raise InputError(f"{where}no such {kind} file: {path}. {suggest(path.name, beside) if beside else ''}")
    return path


def read(name: str | Path, folder: str = "configs") -> dict[str, Any]:
    """A preset or a scene file, laid over the files that it extends."""
    return _Reader().read(name, folder, ())


def lay_over(below: dict[str, Any], tree: dict[str, Any], folder: str = "configs") -> dict[str, Any]:
    """`tree`, and beneath it the files that it names, laid over `below`."""
    return _Reader().lay_over(below, tree, folder, ())


class _Reader:
    """Follows the `extends` of one preset. `children` are the files that led to the one in hand."""

    def __init__(self) -> None:
        self._read_file = functools.cache(read_preset_file)
        self._files = 0

    def read(self, name: str | Path, folder: str, children: tuple[Path, ...]) -> dict[str, Any]:
        path = find(name, folder)
        where = getattr(name, "where", path)
        self._files += 1
        if path.resolve() in children:
            raise InputError(f"{where}: extends: {path} extends itself.")
        if len(children) > MOST_EXTENDS_DEPTH:
            raise InputError(f"{where}: extends: the chain of files is more than {MOST_EXTENDS_DEPTH} deep.")
        if self._files > MOST_FILES:
            raise InputError(f"{where}: extends: more than {MOST_FILES} files are named in all, counting repeats.")
        return self.lay_over({}, self._read_file(path), folder, (*children, path.resolve()))

    def lay_over(
        self, below: dict[str, Any], tree: dict[str, Any], folder: str, children: tuple[Path, ...]
    ) -> dict[str, Any]:
        tree = dict(tree)
        parents = tree.pop("extends", None) or []
        for parent in parents if isinstance(parents, list) else [parents]:
            if not isinstance(parent, str):
                raise InputError(f"{children[-1] if children else '--set'}: extends: expected a name or a file.")
            below = merge(below, self.read(parent, folder, children))
        if folder == "configs" and isinstance(tree.get("scene"), str):
            tree["scene"] = self.read(tree["scene"], "scenes", ())
            below = {key: value for key, value in below.items() if key != "scene"}
        return merge(below, tree)
