"""STEP, which Open CASCADE tessellates. The triangles are cached, since that can take minutes."""

import re
from importlib.metadata import version
from pathlib import Path

import numpy as np

from synthgen.bodies.importers import gltf
from synthgen.bodies.importers.isolation import run_isolated
from synthgen.bodies.importers.model import FormatError, Model, TruncatedError
from synthgen.files import cached_file, digest

# No triangle is farther from the true surface than this, and neighbours on a curve differ by at most this angle.
_LINEAR_TOLERANCE = 0.1  # Millimetres.
_ANGULAR_TOLERANCE = np.radians(20)
_END_MARK = b"END-ISO-10303-21"


def load(path: Path, content: bytes) -> Model:
    """Import a .step or .stp file, with its assembly, its colours and its unit."""
    if _END_MARK not in content:
        raise TruncatedError(f"it does not end with {_END_MARK.decode()}")
    key = digest(content, version("cascadio"), f"{_LINEAR_TOLERANCE} {_ANGULAR_TOLERANCE}")
    tessellated = cached_file(f"step/{key[:32]}.glb", lambda: run_isolated(_tessellate, content))
    return Model(gltf.load(tessellated, tessellated.read_bytes()).primitives, unit=1.0)


def _tessellate(content: bytes) -> bytes:
    """Return the bytes of a .glb file in metres, with the STEP file's own axes."""
    import cascadio

    _check_references(content)
    glb = cascadio.load(content, "step", _LINEAR_TOLERANCE, _ANGULAR_TOLERANCE, use_parallel=False)
    if not glb:
        raise FormatError("has no surface that Open CASCADE can read. It may be damaged, or refer to other files.")
    return glb


def _check_references(content: bytes) -> None:
    """Open CASCADE silently leaves out a face that refers to an absent entity."""
    data = re.sub(rb"'[^']*'|/\*.*?\*/", b"", content, flags=re.DOTALL)  # Strings and comments.
    absent = set(re.findall(rb"#0*([1-9]\d*)", data)) - set(re.findall(rb"#0*(\d+)\s*=", data))
    if absent:
        raise TruncatedError(f"it refers to the entity #{min(absent).decode()}, which it does not have")
