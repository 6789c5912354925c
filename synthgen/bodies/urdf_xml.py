"""Reads the XML of a URDF, expands it if it is a xacro, and tells those from other model files."""

import codecs
import contextlib
import io
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from xml.dom import expatbuilder
from xml.parsers.expat import ExpatError

from synthgen.bodies.mesh_files import FORMATS
from synthgen.bodies.packages import package_folders
from synthgen.bodies.sources import record_xml
from synthgen.errors import InputError

_MISSING_PACKAGE = "package://{}"  # What `$(find name)` becomes for a package that is nowhere.
_MISSING_PACKAGE_IN_MESSAGE = re.compile(r"package://?([^/\s]+)")  # A path may have lost one of the slashes.
_MJCF_START = re.compile(r"(?:[^<]|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^>]*>)*+<mujoco[\s>/]", re.DOTALL)
# A declaration that can be read as ASCII is not in UTF-16, whatever it says.
_DECLARED_ENCODING = re.compile(rb"""\s*<\?xml[^>]*\sencoding\s*=\s*["'](?!utf)([\w.-]+)""", re.IGNORECASE)


def runs_code(model: Path) -> bool:
    """Return whether loading this model would run xacro, which evaluates Python expressions."""
    return model.suffix.lower() not in FORMATS and not is_mjcf(model) and _is_xacro(model, _parse_xml(model))


def is_mjcf(model: Path) -> bool:
    """Return whether a model file is MuJoCo's, which begins with <mujoco>."""
    return _MJCF_START.match(read_xml_text(model)) is not None


def read_robot_element(model: Path, given: Mapping[str, str], arguments: Mapping[str, str]) -> Any:
    """Return the DOM element <robot> that a URDF or xacro file stands for."""
    document = _parse_xml(model)
    record_xml(model)
    if _is_xacro(model, document):
        document = _expand_xacro(document, model, given, arguments)
    return document.documentElement


def _is_xacro(model: Path, document: Any) -> bool:
    if model.suffix == ".xacro":
        return True
    return any(element.tagName.startswith("xacro:") for element in document.getElementsByTagName("*"))


def _parse_xml(model: Path) -> Any:
    try:
        # Namespaces are off, since an undeclared prefix is common in <gazebo> elements, and harmless.
        document: Any = expatbuilder.parseString(read_xml_text(model).lstrip(), namespaces=False)
    except ExpatError as error:
        raise InputError(f"{model}: not well-formed XML: {error}.") from error
    tag = document.documentElement.tagName
    if tag != "robot":
        raise InputError(f"{model}: expected a URDF's <robot> or an MJCF's <mujoco>, not <{tag}>.")
    return document


def read_xml_text(model: Path) -> str:
    """Return an XML file's text. Expat itself knows no encoding of several bytes but Unicode's.

    Bytes that do not fit the encoding are replaced, since they are nearly always in a comment.
    """
    content = model.read_bytes()
    encoding = "utf-16" if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    if declared := _DECLARED_ENCODING.match(content):
        encoding = declared[1].decode()
    try:
        return content.decode(encoding, errors="replace")
    except (LookupError, UnicodeError):
        raise InputError(f"{model}: declares the encoding '{encoding}', which is unknown. Save it as UTF-8.") from None


class _PackageSearch(dict[str, str]):
    """Stands in for xacrodoc's cache of package folders. It claims to hold every package, and searches on demand.

    A package that is nowhere is thus an error only once a file of it is needed. <gazebo> elements name many such.
    """

    def __init__(self, model: Path, given: Mapping[str, str]) -> None:
        super().__init__()
        self._model = model
        self._given = given
        self.not_found: set[str] = set()

    def __contains__(self, name: object) -> bool:
        return True

    def __missing__(self, name: str) -> str:
        for folder in package_folders(name, self._model, self._given):
            if folder.is_dir():
                return str(folder)
        self.not_found.add(name)
        return _MISSING_PACKAGE.format(name)


def _expand_xacro(document: Any, model: Path, given: Mapping[str, str], arguments: Mapping[str, str]) -> Any:
    import xacro
    from xacrodoc import XacroDoc, packages

    finder = packages._finder  # xacrodoc has no public way to add a search of one's own.
    original_cache = finder.package_cache
    search = _PackageSearch(model, given)
    finder.package_cache = search
    try:
        xacro.all_includes.clear()
        xacro.init_stacks(str(model))  # This makes relative includes relative to the file.
        with contextlib.redirect_stderr(io.StringIO()):
            expanded = XacroDoc.from_string(document.toxml(), subargs=dict(arguments), resolve_packages=False)
        for included in xacro.all_includes:
            record_xml(Path(included))
        return expanded.dom
    except Exception as error:  # xacro evaluates Python expressions, which can raise anything.
        raise InputError(f"{model}: {_explain_xacro_error(error, search.not_found)}") from error
    finally:
        finder.package_cache = original_cache


def _explain_xacro_error(error: Exception, missing_packages: set[str]) -> str:
    message = " ".join(str(error).split())
    missing = _MISSING_PACKAGE_IN_MESSAGE.search(message)
    if missing and missing[1] not in missing_packages:
        return f"{message}. xacro cannot include a package:// URL. Write $(find {missing[1]}) in its place."
    if missing:
        return f"needs the package '{missing[1]}'. Say where it is with --package {missing[1]}=DIR."
    if "substitution argument" in message:
        return f"{message}. Give it with --set scene.robot.xacro_args.NAME=VALUE."
    return message
