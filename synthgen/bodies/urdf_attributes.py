"""Reads the attributes of a URDF's elements, and refuses whatever would change the geometry and is not implemented."""

import difflib
from collections.abc import Collection
from typing import Any

import numpy as np

from synthgen.errors import InputError

# What a link, a joint or a visual may not have unless we read it there. Other names are for physics or for a
# simulator's plugins, and are skipped.
_GEOMETRIC_NAMES = (
    *("visual", "geometry", "origin", "axis", "limit", "mimic", "lower", "upper", "link", "joint"),
    *("pose", "pos", "xyz", "rpy", "quat", "quat_xyzw", "scale", "min", "max"),
    *("mesh", "box", "cylinder", "sphere", "capsule"),
)
_MISSPELLING_SIMILARITY = 0.8  # As difflib measures it. `orgin` and `visaul` are nearer than this, and `inertial` not.
_UNDECODABLE = "\N{REPLACEMENT CHARACTER}"


def children(element: Any, tag: str | None = None) -> list[Any]:
    """Return the elements directly inside a DOM element, or those of them with this tag."""
    return [node for node in element.childNodes if node.nodeType == node.ELEMENT_NODE and tag in (None, node.tagName)]


def only_child(element: Any, tag: str) -> Any | None:
    """Return the child with this tag, or None. Several are refused unless they say the same."""
    found = children(element, tag)
    if any(_content(other) != _content(found[0]) for other in found[1:]):
        raise InputError(f"<{element.tagName}> has several <{tag}> that differ, and may have one.")
    return found[0] if found else None


def _content(element: Any) -> tuple[Any, ...]:
    return element.tagName, sorted(element.attributes.items()), [_content(child) for child in children(element)]


def text(element: Any, name: str) -> str:
    """Return an attribute that must be there."""
    if not element.hasAttribute(name):
        raise InputError(f"<{element.tagName}> has no `{name}`.")
    value: str = element.getAttribute(name)
    if _UNDECODABLE in value:
        raise InputError(f"{_quote(element, name)} is not in the file's declared encoding. Save the file as UTF-8.")
    return value


def numbers(element: Any, name: str, counts: Collection[int], default: Any = None, finite: bool = True) -> np.ndarray:
    """Return an attribute that holds one of `counts` numbers. Without a `default`, it must be there."""
    if default is not None and not element.getAttribute(name).strip():
        return np.array(default, float, ndmin=1)
    value = text(element, name)
    try:
        parsed = np.array([float(word) for word in value.split("," if "," in value else None)])
    except ValueError:
        parsed = np.zeros(0)
    if len(parsed) in counts and not np.isnan(parsed).any() and not (finite and np.isinf(parsed).any()):
        return parsed

    hint = ""
    if "$" in value:
        hint = " It looks like a xacro expression, which is evaluated only in a file whose name ends in .xacro."
    elif "," in value:
        hint = " It has a decimal comma: write 0.5, not 0,5."
    expected = "a number" if max(counts) == 1 else f"{max(counts)} numbers"
    raise InputError(f"{_quote(element, name)} has a malformed number, or is not {expected}.{hint}")


def number(element: Any, name: str, default: float | None = None, finite: bool = True) -> float:
    """Return an attribute that holds one number. Without a `default`, it must be there."""
    return float(numbers(element, name, [1], default, finite)[0])


def refuse_others(element: Any, known: Collection[str]) -> None:
    """Refuse all attributes and children but the `known`, for an element that describes nothing but geometry."""
    for name, quoted in _unread_parts(element, known):
        if name != "name":
            raise InputError(f"{quoted} is not implemented. <{element.tagName}> takes {', '.join(known)}.")


def refuse_geometric(element: Any, known: Collection[str]) -> None:
    """Refuse the attributes and children, other than the `known`, that are misplaced or misspelt geometry."""
    for name, quoted in _unread_parts(element, known):
        if difflib.get_close_matches(name.lower(), _GEOMETRIC_NAMES, cutoff=_MISSPELLING_SIMILARITY):
            raise InputError(f"{quoted} is misplaced or misspelt. <{element.tagName}> takes {', '.join(known)}.")


def _unread_parts(element: Any, known: Collection[str]) -> list[tuple[str, str]]:
    """Return the name and a quotation of each unknown attribute and child that could have an effect.

    One with a namespace prefix belongs to another program, and a pose that is all zeros moves nothing.
    """
    parts = []
    for name, value in element.attributes.items():
        if name not in ("xyz", "rpy") or not _is_zero(value):
            parts.append((name, _quote(element, name)))
    for child in children(element):
        if child.tagName != "origin" or not all(_is_zero(value) for _, value in child.attributes.items()):
            parts.append((child.tagName, f"<{child.tagName}> in <{element.tagName}>"))
    return [(name, quoted) for name, quoted in parts if name not in known and ":" not in name and name != "xmlns"]


def _is_zero(value: str) -> bool:
    return not value.strip("0.+- ")


def _quote(element: Any, name: str) -> str:
    return f'<{element.tagName} {name}="{element.getAttribute(name)}">'
