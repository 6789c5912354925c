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

_PACKAGE = re.compile(r"(?:package|model)://([^/]+)/(.*)")
_UNFOUND = "package://{}"  # what `$(find name)` becomes for a package that is nowhere


def package_folders(name: str, model: Path, given: Mapping[str, str]) -> Iterator[Path]:
    """The folders that could be the ROS package `name`, likeliest first."""
    if name in given:
        yield Path(given[name])
        return
    for folder in model.parents:
        if _declared_name(folder) == name:
            yield folder
        yield folder / name
    from xacrodoc import packages

    with contextlib.suppress(packages.PackageNotFoundError):  # a sourced ROS workspace may know it
        yield Path(packages.PackageFinder().get_path(name))


def _declared_name(folder: Path) -> str | None:
    with contextlib.suppress(OSError):
        found = re.search(rb"<name>\s*(\S+?)\s*</name>", (folder / "package.xml").read_bytes())
        return found[1].decode() if found else None
    return None


def find_file(named: str, model: Path, given: Mapping[str, str]) -> Path:
    """The file that the URDF at `model` calls `named`."""
    plain = named.strip().replace("\\", "/").removeprefix("file://")
    hint = ""
    if match := _PACKAGE.fullmatch(plain):
        package, rest = match[1], match[2].lstrip("/")
        tried = [folder / rest for folder in package_folders(package, model, given)]
        if package not in given:
            tried += [folder / rest for folder in model.parents]
        hint = f"\nSay where the package is with --package {package}=DIR."
    else:
        tried = [folder / plain for folder in model.parents]
    for path in tried:
        if path.is_file():
            return path
    listed = "".join(f"\n  {path}" for path in dict.fromkeys(tried))
    raise InputError(f"{model}: cannot find '{named}'. Tried:{listed}{hint}")


def runs_code(model: Path) -> bool:
    """Whether loading this model would run xacro, which evaluates Python expressions."""
    return model.suffix.lower() not in FORMATS and _is_xacro(model, _parsed(model))


def _is_xacro(model: Path, document: Any) -> bool:
    return model.suffix == ".xacro" or any(e.tagName.startswith("xacro:") for e in document.getElementsByTagName("*"))


def _parsed(model: Path) -> Any:
    try:
        # Without namespaces, since an undeclared prefix is common in <gazebo> elements, and harmless.
        document: Any = expatbuilder.parseString(model.read_bytes().lstrip(), namespaces=False)
    except ExpatError as error:
        raise InputError(f"{model}: not well-formed XML: {error}.") from error
    if (tag := document.documentElement.tagName) != "robot":
        raise InputError(f"{model}: expected a URDF, which begins with <robot>, not <{tag}>.")
    return document


def urdf_text(model: Path, given: Mapping[str, str], arguments: Mapping[str, str]) -> bytes:
    """The URDF that a URDF or xacro file stands for, with only the elements that describe its looks."""
    document = _parsed(model)
    record_xml(model)
    root = (_expanded(document, model, given, arguments) if _is_xacro(model, document) else document).documentElement
    bare: Any = minidom.parseString('<robot name="robot"/>').documentElement
    for element in list(root.childNodes):
        if element.nodeName in ("link", "joint", "material"):
            for child in element.getElementsByTagName("*"):
                if ":" in child.tagName or child.tagName in ("inertial", "collision", "dynamics"):
                    child.parentNode.removeChild(child)
            for child in [element, *element.getElementsByTagName("*")]:
                for attribute in [name for name, _ in child.attributes.items() if ":" in name]:
                    child.removeAttribute(attribute)
            bare.appendChild(element)
    return bare.toxml().encode()


def _expanded(document: Any, model: Path, given: Mapping[str, str], arguments: Mapping[str, str]) -> Any:
    import xacro
    from xacrodoc import XacroDoc, packages

    # A package that is nowhere is an error only once a file of it is needed: <gazebo> elements name many.
    class Known(dict[str, str]):
        def __contains__(self, name: object) -> bool:
            return True

        def __missing__(self, name: str) -> str:
            found = (folder for folder in package_folders(name, model, given) if folder.is_dir())
            return str(next(found, _UNFOUND.format(name)))

    finder = packages._finder  # xacrodoc has no public way to add a search of one's own
    before, finder.package_cache = finder.package_cache, Known()
    try:
        xacro.all_includes.clear()
        xacro.init_stacks(str(model))  # makes relative includes relative to the file
        with contextlib.redirect_stderr(io.StringIO()):
            expanded = XacroDoc.from_string(document.toxml(), subargs=dict(arguments), resolve_packages=False)
        for included in xacro.all_includes:
            record_xml(Path(included))
        return expanded.dom
    except Exception as error:  # xacro evaluates Python expressions, which can raise anything
        message = " ".join(str(error).split())
        if unfound := re.search(_UNFOUND.format(r"?([^/\s]+)"), message):
            message = f"needs the package '{unfound[1]}'. Say where it is with --package {unfound[1]}=DIR."
        elif "substitution argument" in message:
            message += ". Give it with --set scene.robot.xacro_args.NAME=VALUE."
        raise InputError(f"{model}: {message}") from error
    finally:
        finder.package_cache = before
