"""Signs that an OBJ file was cut short. The format has neither counts nor an end mark."""

import re
import warnings
from pathlib import Path

import numpy as np

from synthgen.bodies.importers.model import FormatError, Primitive, TruncatedError
from synthgen.bodies.importers.text import parse_numbers
from synthgen.bodies.mesh import distinct_rows

_STATED_FACES = re.compile(rb"\n# Faces: (\d+)\n")  # In MeshLab's header.
_HEADER_SIZE = 1000  # Bytes.
_MAX_STRAY_SHARE = 0.1  # Whole files often have a few vertices that no face uses.
_SAME_VERTEX = 2e-6  # Share of the largest coordinate. Assimp rounds to single precision, and not always as NumPy does.


def check_last_line(text: bytes) -> None:
    """Raise if the file stops in the middle of a statement, or has fewer faces than its header's comment counts."""
    if text.endswith(b"\0"):
        raise TruncatedError("it ends in zeros")
    stated = _STATED_FACES.search(text[:_HEADER_SIZE])
    if stated and not text.rstrip().endswith(b"# End of File"):
        triangle_count = sum(len(face.split()) - 2 for face in re.findall(rb"\nf ([^\n]*)", text))
        if triangle_count < int(stated[1]):
            raise TruncatedError(f"its header counts {int(stated[1]):,} faces, and it has {triangle_count:,}")
    keyword, *words = text.rpartition(b"\n")[2].partition(b"#")[0].split() or [b""]
    if keyword in (b"v", b"vt", b"vn"):
        raise TruncatedError("it stops among its vertices")
    corner_forms = {re.sub(rb"-?\d+", b"1", corner) for corner in words}
    if keyword == b"f" and (len(words) < 3 or len(corner_forms) > 1):
        raise TruncatedError("it stops in the middle of a face")


def check_vertices_are_used(path: Path, text: bytes, vertex_lines: list[bytes], primitives: list[Primitive]) -> None:
    """Raise or warn if the file seems cut between two faces, which leaves an open surface and unused vertices."""
    last_line = text.rstrip().rpartition(b"\n")[2]
    if not last_line.startswith((b"f ", b"v ", b"vt ", b"vn ")) or b"\nl " in text or b"\np " in text:
        return
    triangles = np.concatenate([primitive.vertices[primitive.faces] for primitive in primitives])
    corners = triangles.reshape(-1, 3).astype(float)
    if not len(corners) or not np.isfinite(corners).all():
        return
    first, position_ids = distinct_rows(corners)
    min_unused = max(3, _MAX_STRAY_SHARE * len(vertex_lines)) if text.endswith(b"\n") else 1
    if len(vertex_lines) - len(first) < min_unused:
        return
    is_open = _is_open(position_ids.reshape(-1, 3))
    if not is_open and last_line.startswith(b"f "):
        return

    from scipy.spatial import cKDTree

    listed = parse_numbers(b" ".join(word for line in vertex_lines for word in line.split()[:3])).reshape(-1, 3)
    tolerance = _SAME_VERTEX * np.abs(corners).max()
    distances, _ = cKDTree(corners[first]).query(np.nan_to_num(listed), distance_upper_bound=tolerance)
    unused_count = np.count_nonzero(np.isinf(distances))
    if unused_count < min_unused:
        return
    evidence = f"{unused_count:,} of its {len(listed):,} vertices belong to no face"
    if is_open:
        raise FormatError(
            f"seems truncated: its surface is open, and {evidence}. If it is whole, add a last line `# End`."
        )
    warnings.warn(f"{path} may be truncated: {evidence}.", stacklevel=2)


def _is_open(faces: np.ndarray) -> bool:
    """Return whether some edge belongs to only one face."""
    ends = np.roll(faces, 1, axis=1)
    edges = np.minimum(faces, ends) * (faces.max() + 1) + np.maximum(faces, ends)
    _, counts = np.unique(edges[faces != ends], return_counts=True)
    return bool((counts == 1).any())
