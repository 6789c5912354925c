"""Builds a spec from the options that `synthgen render` and `synthgen preview` share."""

import os
from collections.abc import Iterable
from pathlib import Path

from synthgen.errors import InputError
from synthgen.spec.camera_overrides import camera_overrides
from synthgen.spec.load import Override, load_with_overrides, make_override, parse_assignment
from synthgen.spec.model import Spec
from synthgen.spec.presets import read, shipped

_Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


def spec_from_options(
    *,
    task: str | None = None,
    config: Path | None = None,
    sets: Iterable[str] = (),
    robot: str | None = None,
    tool_link: str | None = None,
    packages: Iterable[str] = (),
    textures: str | None = None,
    objects: _Paths = (),
    unit: str | None = None,
    cameras: _Paths = (),
    rectified: bool = False,
) -> Spec:
    """Load the shipped preset `task` or the file `config`, and change it as the options of the same names do.

    `sets` are `KEY=VALUE` and `packages` are `NAME=DIR`, as they are typed. `sets` take precedence over the others.
    `objects` and `cameras` are one path or several.
    """
    if (task is None) == (config is None):
        raise InputError(f"Give either --task ({', '.join(shipped())}) or --config FILE.")
    overrides = []
    if robot is not None:
        overrides.append(make_override("scene.robot.model", robot, "--robot"))
    if tool_link is not None:
        overrides.append(make_override("scene.robot.tool_link", tool_link, "--tool-link"))
    if textures is not None:
        overrides.append(make_override("textures.folder", textures, "--textures"))
    for package in packages:
        name, equals, folder = package.partition("=")
        if not equals:
            raise InputError(f"--package {package}: expected NAME=DIR.")
        overrides.append(make_override(f"scene.robot.packages.{name}", folder, "--package"))
    preset = config or str(task)
    assignments = [parse_assignment(typed) for typed in sets]
    overrides += _object_overrides(preset, _as_list(objects), unit)
    overrides += camera_overrides(preset, _as_list(cameras), rectified, assignments)
    return load_with_overrides(preset, overrides + assignments)


def _as_list(paths: _Paths) -> list[str]:
    return [os.fspath(paths)] if isinstance(paths, str | os.PathLike) else [os.fspath(path) for path in paths]


def _object_overrides(preset: str | Path, files: list[str], unit: str | None) -> list[Override]:
    """Return the changes that put the user's files in the place of the preset's first object."""
    if not files and unit is None:
        return []
    tree = read(preset)
    entries = tree.get("objects")
    names = [name for name, entry in entries.items() if entry is not None] if isinstance(entries, dict) else []
    if not names:
        option = "--objects" if files else "--unit"
        raise InputError(f"{option}: {preset} has no objects. Use --task objects or --task bin.")
    key = f"objects.{names[0]}"
    overrides = []
    if files:
        # A preset that locates one object refers to it by name, and so keeps that name.
        labels = tree.get("labels")
        is_target = isinstance(labels, dict) and str(labels.get("target")).startswith("object")
        paths = [os.path.abspath(os.path.expanduser(file)) for file in files]
        overrides.append(make_override(f"{key}.shape", list(dict.fromkeys(paths)), "--objects"))
        overrides.append(make_override(f"{key}.class_per_file", not is_target, "--objects"))
    if unit is not None:
        overrides.append(make_override(f"{key}.unit", unit, "--unit"))
    return overrides
