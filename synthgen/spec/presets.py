"""Finds presets and scene files, and resolves their `extends`."""

import functools
import os
from pathlib import Path
from typing import Any

from synthgen.errors import InputError, suggest
from synthgen.files import SHIPPED_ROOT
from synthgen.spec.history import read_preset_file
from synthgen.spec.tree import merge

RECIPES = "configs/recipes"
_KIND_BY_FOLDER = {"configs": "preset", "scenes": "scene", RECIPES: "recipe"}

# Limits far above any real preset, so that `extends` can neither overflow the stack nor take for ever.
_MAX_EXTENDS_DEPTH = 64
_MAX_FILES = 500  # A file counts each time that it is named.


def shipped(folder: str = "configs") -> dict[str, Path]:
    """Return the YAML files that are shipped in `folder`, by name. By default these are the presets."""
    return {path.stem: path for path in sorted((SHIPPED_ROOT / folder).glob("*.yaml"))}


def find(name: str | Path, folder: str = "configs") -> Path:
    """Return the file that `name` means: one that is shipped in `folder` if it is a bare name, or else a path."""
    where = f"{name.where}: " if hasattr(name, "where") else ""
    kind = _KIND_BY_FOLDER[folder]
    path = Path(os.path.expanduser(name))  # Path.expanduser raises for a user who does not exist.
    if isinstance(name, str) and not path.suffix and "/" not in name:
        known = shipped(folder) | shipped(f"{folder}/parts")
        if name not in known:
            raise InputError(f"{where}no {kind} is called '{name}'. {suggest(name, known)}")
        return known[name]
    path = getattr(name, "folder", Path()) / path
    if not path.is_file():
        neighbours = sorted(file.name for file in path.parent.glob("*.y*ml"))
        hint = suggest(path.name, neighbours) if neighbours else ""
        raise InputError(f"{where}no such {kind} file: {path}. {hint}")
    return path


def read(name: str | Path, folder: str = "configs") -> dict[str, Any]:
    """Return the tree of a preset, a scene file or a recipe, laid over the files that it extends."""
    return _ExtendsResolver().read(name, folder, ())


def lay_over(below: dict[str, Any], tree: dict[str, Any], folder: str = "configs") -> dict[str, Any]:
    """Lay the files that `tree` extends over `below`, and `tree` itself over those."""
    return _ExtendsResolver().lay_over(below, tree, folder, ())


class _ExtendsResolver:
    """Follows the `extends` of one preset. In its methods, `chain` is the files that led to the present one."""

    def __init__(self) -> None:
        self._read_file = functools.cache(read_preset_file)
        self._file_count = 0

    def read(self, name: str | Path, folder: str, chain: tuple[Path, ...]) -> dict[str, Any]:
        """Return a file's tree, laid over the files that it extends."""
        path = find(name, folder)
        where = getattr(name, "where", path)
        self._file_count += 1
        if path.resolve() in chain:
            raise InputError(f"{where}: extends: {path} extends itself.")
        if len(chain) > _MAX_EXTENDS_DEPTH:
            raise InputError(f"{where}: extends: the chain of files is more than {_MAX_EXTENDS_DEPTH} deep.")
        if self._file_count > _MAX_FILES:
            raise InputError(f"{where}: extends: more than {_MAX_FILES} files are named in all, counting repeats.")
        return self.lay_over({}, self._read_file(path), folder, (*chain, path.resolve()))

    def lay_over(
        self, below: dict[str, Any], tree: dict[str, Any], folder: str, chain: tuple[Path, ...]
    ) -> dict[str, Any]:
        """Lay the files that `tree` extends over `below`, and `tree` itself over those."""
        tree = dict(tree)
        parents = tree.pop("extends", None) or []
        if not isinstance(parents, list):
            parents = [parents]
        for parent in parents:
            if not isinstance(parent, str):
                where = chain[-1] if chain else "--set"
                raise InputError(f"{where}: extends: expected a name or a file.")
            below = merge(below, self.read(parent, folder, chain))
        if folder == "configs" and isinstance(tree.get("scene"), str):
            # A scene that is given by name replaces the one below, instead of merging with it.
            tree["scene"] = self.read(tree["scene"], "scenes", ())
            below = {key: value for key, value in below.items() if key != "scene"}
        return merge(below, tree)
