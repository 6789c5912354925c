"""Finds the files that a URDF names, and the ROS packages that they are in."""

import contextlib
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from urllib.parse import unquote

from synthgen.errors import InputError

# CAD exporters leave the package's name out, as in `package:///base.stl` and `package://base.stl`.
_PACKAGE_URL = re.compile(r"(?:package|model):/+(?:(?P<package>[^/]+)/+)?(?P<rest>.*)")
_FIND_PACKAGE = re.compile(r"\$\(find\s+(\S+?)\s*\)")  # Left over from a xacro.
_ABSOLUTE_PATH = re.compile(r"/|[A-Za-z]:/")


class MissingFileError(InputError):
    """A file that a URDF names is nowhere."""


def package_folders(name: str, model: Path, given: Mapping[str, str]) -> Iterator[Path]:
    """Yield the folders that could be the ROS package `name`, likeliest first.

    `model` is the URDF or xacro that names it, and `given` has the folders that the user gave for packages.
    """
    if name in given:
        yield Path(given[name])
        return
    for folder in model.parents:
        if _declared_name(folder) == name:
            yield folder
        yield folder / name
    from xacrodoc import packages

    with contextlib.suppress(packages.PackageNotFoundError):  # A sourced ROS workspace may know it.
        yield Path(packages.PackageFinder().get_path(name))


def _declared_name(folder: Path) -> str | None:
    """Return the name in the folder's package.xml, if it has one."""
    try:
        manifest = (folder / "package.xml").read_bytes()
    except OSError:
        return None
    match = re.search(rb"<name>\s*(\S+?)\s*</name>", manifest)
    return match[1].decode() if match else None


def find_file(filename: str, model: Path, given: Mapping[str, str]) -> Path:
    """Return the file that the URDF at `model` means by `filename`, or raise an error that lists the paths tried."""
    name = filename.strip().replace("\\", "/").removeprefix("file://")
    name = _FIND_PACKAGE.sub(r"package://\1", name)
    candidates = _candidates(name, model, given)
    if "%" in name:
        candidates += _candidates(unquote(name), model, given)
    for path in candidates:
        if os.path.isfile(path):
            return path
    for path in candidates:
        if found := _find_in_any_case(path):
            return found

    lines = "".join(f"\n  {path}" for path in dict.fromkeys(candidates))
    url = _PACKAGE_URL.fullmatch(name)
    hint = f"\nSay where the package is with --package {url['package']}=DIR." if url and url["package"] else ""
    raise MissingFileError(f"{model}: cannot find '{filename}'. Tried:{lines}{hint}")


def _candidates(name: str, model: Path, given: Mapping[str, str]) -> list[Path]:
    """Return the paths that a URL or a path could mean, likeliest first."""
    if url := _PACKAGE_URL.fullmatch(name):
        package = url["package"]
        if not package:
            folders = [model.parent, model.parent / "meshes", model.parent.parent / "meshes", *model.parents]
        elif package in given:
            folders = [Path(given[package])]
        else:
            folders = [*package_folders(package, model, given), *model.parents]
        return [folder / url["rest"] for folder in folders]

    if _ABSOLUTE_PATH.match(name):
        # The path may be from its author's machine. Its end then lies in the model's folder or in the one above.
        parts = Path(name).parts[1:]
        ends = [Path(*parts[start:]) for start in range(len(parts))]
        return [Path(name), *(folder / end for end in ends for folder in model.parents[:2])]
    return [folder / name for folder in model.parents]


def _find_in_any_case(path: Path) -> Path | None:
    """Return the one file that Windows would open for this path, such as `Base.STL` for `base.stl`, or None."""
    found = Path(path.anchor)
    for part in path.parts[len(found.parts) :]:
        if os.path.exists(found / part):
            found /= part
            continue
        try:
            matches = [entry for entry in found.iterdir() if entry.name.lower() == part.lower()]
        except OSError:
            return None
        if len(matches) != 1:
            return None
        [found] = matches
    return found if found.is_file() else None
