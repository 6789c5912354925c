"""Builds a spec from the options that `synthgen render` and `synthgen preview` share."""

from collections.abc import Iterable
from pathlib import Path

from synthgen.errors import InputError
from synthgen.spec.load import load_with_overrides, make_override, parse_assignment
from synthgen.spec.model import Spec
from synthgen.spec.presets import shipped


def spec_from_options(
    *,
    task: str | None = None,
    config: Path | None = None,
    sets: Iterable[str] = (),
    robot: str | None = None,
    tool_link: str | None = None,
    packages: Iterable[str] = (),
    textures: str | None = None,
) -> Spec:
    """Load the shipped preset `task` or the file `config`, and change it as the options of the same names do.

    `sets` are `KEY=VALUE` and `packages` are `NAME=DIR`, as they are typed. `sets` take precedence over the others.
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
    overrides.extend(parse_assignment(typed) for typed in sets)
    return load_with_overrides(config or str(task), overrides)
