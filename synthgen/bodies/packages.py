"""Finds the files that a URDF names, and expands xacro."""

import contextlib
import io
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from xml.dom import expatbuilder, minidom
from xml.parsers.expat import ExpatError

from synthgen.bodies.mesh_files import FORMATS
from synthgen.bodies.sources import record_xml
from synthgen.errors import InputError

_PACKAGE_URL = re.compile(r"(?:package|model)://([^/]+)/(.*)")
_MISSING_PACKAGE = "package://{}"  # What `$(find name)` becomes for a package that is nowhere.
_MISSING_PACKAGE_IN_MESSAGE = re.compile(r"package://?([^/\s]+)")  # A path may have lost one of the slashes.
_MJCF_START = re.compile(rb"(?:[^<]|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^>]*>)*+<mujoco[\s>/]", re.DOTALL)
_KEPT_ELEMENTS = ("link", "joint", "material")
_DROPPED_CHILDREN = ("inertial", "collision", "dynamics")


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
    normalized = filename.strip().replace("\\", "/").removeprefix("file://")
    url = _PACKAGE_URL.fullmatch(normalized)
    if url:
        package = url[1]
        folders = list(package_folders(package, model, given))
        if package not in given:
            folders += model.parents
        candidates = [folder / url[2].lstrip("/") for folder in folders]
        hint = f"\nSay where the package is with --package {package}=DIR."
    else:
        candidates = [folder / normalized for folder in model.parents]
        hint = ""
    for path in candidates:
        if path.is_file():
            return path
    lines = "".join(f"\n  {path}" for path in dict.fromkeys(candidates))
    raise InputError(f"{model}: cannot find '{filename}'. Tried:{lines}{hint}")


def runs_code(model: Path) -> bool:
    """Return whether loading this model would run xacro, which evaluates Python expressions."""
    return model.suffix.lower() not in FORMATS and not is_mjcf(model) and _is_xacro(model, _parse_xml(model))


def is_mjcf(model: Path) -> bool:
    """Return whether a model file is MuJoCo's, which begins with <mujoco>."""
    return _MJCF_START.match(model.read_bytes()) is not None


def urdf_text(model: Path, given: Mapping[str, str], arguments: Mapping[str, str]) -> bytes:
    """Return the URDF that a URDF or xacro file stands for, with only its kinematics and its visuals."""
    document = _parse_xml(model)
    record_xml(model)
    if _is_xacro(model, document):
        document = _expand_xacro(document, model, given, arguments)
    robot: Any = minidom.parseString('<robot name="robot"/>').documentElement
    for element in list(document.documentElement.childNodes):
        if element.nodeName in _KEPT_ELEMENTS:
            _strip_unused(element)
            robot.appendChild(element)
    return robot.toxml().encode()


def _strip_unused(element: Any) -> None:
    """Remove from an element what describes physics, and the tags and attributes that have a namespace prefix."""
    for child in element.getElementsByTagName("*"):
        if ":" in child.tagName or child.tagName in _DROPPED_CHILDREN:
            child.parentNode.removeChild(child)
    for node in [element, *element.getElementsByTagName("*")]:
        prefixed = [name for name, _ in node.attributes.items() if ":" in name]
        for name in prefixed:
            node.removeAttribute(name)


def _is_xacro(model: Path, document: Any) -> bool:
    if model.suffix == ".xacro":
        return True
    return any(element.tagName.startswith("xacro:") for element in document.getElementsByTagName("*"))


def _parse_xml(model: Path) -> Any:
    try:
        # Namespaces are off, since an undeclared prefix is common in <gazebo> elements, and harmless.
        document: Any = expatbuilder.parseString(model.read_bytes().lstrip(), namespaces=False)
    except ExpatError as error:
        raise InputError(f"{model}: not well-formed XML: {error}.") from error
    tag = document.documentElement.tagName
    if tag != "robot":
        raise InputError(f"{model}: expected a URDF, which begins with <robot>, not <{tag}>.")
    return document


class _PackageSearch(dict[str, str]):
    """Stands in for xacrodoc's cache of package folders. It claims to hold every package, and searches on demand.

    A package that is nowhere is thus an error only once a file of it is needed. <gazebo> elements name many such.
    """

    def __init__(self, model: Path, given: Mapping[str, str]) -> None:
        super().__init__()
        self._model = model
        self._given = given

    def __contains__(self, name: object) -> bool:
        return True

    def __missing__(self, name: str) -> str:
        for folder in package_folders(name, self._model, self._given):
            if folder.is_dir():
                return str(folder)
        return _MISSING_PACKAGE.format(name)


def _expand_xacro(document: Any, model: Path, given: Mapping[str, str], arguments: Mapping[str, str]) -> Any:
    import xacro
    from xacrodoc import XacroDoc, packages

    finder = packages._finder  # xacrodoc has no public way to add a search of one's own.
    original_cache = finder.package_cache
    finder.package_cache = _PackageSearch(model, given)
    try:
        xacro.all_includes.clear()
        xacro.init_stacks(str(model))  # This makes relative includes relative to the file.
        with contextlib.redirect_stderr(io.StringIO()):
            expanded = XacroDoc.from_string(document.toxml(), subargs=dict(arguments), resolve_packages=False)
        for included in xacro.all_includes:
            record_xml(Path(included))
        return expanded.dom
    except Exception as error:  # xacro evaluates Python expressions, which can raise anything.
        raise InputError(f"{model}: {_explain_xacro_error(error)}") from error
    finally:
        finder.package_cache = original_cache


def _explain_xacro_error(error: Exception) -> str:
    message = " ".join(str(error).split())
    missing = _MISSING_PACKAGE_IN_MESSAGE.search(message)
    if missing:
        return f"needs the package '{missing[1]}'. Say where it is with --package {missing[1]}=DIR."
    if "substitution argument" in message:
        return f"{message}. Give it with --set scene.robot.xacro_args.NAME=VALUE."
    return message
