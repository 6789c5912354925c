"""Points on the lines along which a posed mesh makes edges in an image: its outline, inner contours and creases."""

import functools
from typing import NamedTuple

import numpy as np

from synthgen.bodies.mesh import Mesh, area_vectors
from synthgen.geometry.camera import project
from synthgen.geometry.transforms import dot, invert, transform_points, unit
from synthgen.geometry.triangles import pair_sides
from synthgen.methods.rigid.objects import RigidObject

CREASE_COSINE = np.cos(np.radians(40))  # Faces that meet at a smaller angle are facets of one smooth surface.

_MAX_POINTS = 600  # Hidden ones included. The time of an alignment grows with them.
_PROBE_PX = 0.05  # A ray this far beside a point tells what lies behind it, or in front.
_MIN_GAP = 0.04  # Of the diameter. A contour with less room behind it is only a bump of the surface.
_DEPTH_TOLERANCE = 0.005  # Of the diameter.
_CACHED_MESHES = 256


class Contours(NamedTuple):
    """n points that the object itself does not hide, evenly spaced in the image."""

    points: np.ndarray  # (n, 3) in the camera's frame
    pixels: np.ndarray  # (n, 2)
    normals: np.ndarray  # (n, 2) unit vectors across the line. On the outline they point outwards.
    is_outline: np.ndarray  # (n,): whether the background lies on one side
    spacing_px: float


class _MeshEdges(NamedTuple):
    ends: np.ndarray  # (e, 2) vertices
    opposite: np.ndarray  # (e,) the third vertex of the first face
    faces: np.ndarray  # (2, e). An open border has the same face twice.
    is_flipped: np.ndarray  # (e,): whether the two faces are wound against each other, as a border's are
    is_crease: np.ndarray  # (e,)
    plane_offsets: np.ndarray  # (m,) each face's distance from the origin, along its normal


def find_contours(rigid: RigidObject, camera_from_object: np.ndarray, K: np.ndarray, spacing_px: float) -> Contours:
    """Return points at least `spacing_px` apart. The whole object must lie in front of the camera."""
    edges = _mesh_edges(rigid.mesh)
    faces_camera = rigid.face_normals @ invert(camera_from_object)[:3, 3] > edges.plane_offsets
    is_fold = faces_camera[edges.faces[0]] ^ faces_camera[edges.faces[1]] ^ edges.is_flipped
    lines = np.flatnonzero(is_fold | edges.is_crease)

    starts, ends = rigid.mesh.vertices[edges.ends[lines].T]
    tangents = project(ends, camera_from_object, K)[0] - project(starts, camera_from_object, K)[0]
    lengths = np.hypot(*tangents.T)
    spacing_px = max(spacing_px, lengths.sum() / _MAX_POINTS)
    line_ends = np.cumsum(lengths)
    distances = np.arange(spacing_px / 2, line_ends[-1:].sum(), spacing_px)
    chosen = np.searchsorted(line_ends, distances)
    shares = (line_ends[chosen] - distances) / lengths[chosen]
    points = ends[chosen] + shares[:, None] * (starts - ends)[chosen]
    pixels, depths = project(points, camera_from_object, K)

    normals = tangents[chosen, ::-1] * [1, -1] / lengths[chosen, None]
    inner_pixels, _ = project(rigid.mesh.vertices[edges.opposite[lines[chosen]]], camera_from_object, K)
    normals[((inner_pixels - pixels) * normals).sum(axis=1) > 0] *= -1

    gaps = (rigid.cast(camera_from_object, K, pixels + _PROBE_PX * normals)[0] - depths) / rigid.diameter
    is_kept = gaps > np.where(edges.is_crease[lines[chosen]], -_DEPTH_TOLERANCE, _MIN_GAP)
    return Contours(
        points=transform_points(camera_from_object, points[is_kept]),
        pixels=pixels[is_kept],
        normals=normals[is_kept],
        is_outline=np.isinf(gaps[is_kept]),
        spacing_px=spacing_px,
    )


@functools.lru_cache(maxsize=_CACHED_MESHES)
def _mesh_edges(mesh: Mesh) -> _MeshEdges:
    starts = mesh.faces.ravel()
    ends = np.roll(mesh.faces, -1, axis=1).ravel()
    first, last = pair_sides(mesh.faces)
    faces = np.stack([first, last]) // 3
    is_flipped = starts[first] == starts[last]
    normals = unit(area_vectors(mesh.triangles))
    cosines = dot(*normals[faces]) * np.where(is_flipped, -1, 1)
    return _MeshEdges(
        ends=np.column_stack([starts[first], ends[first]]),
        opposite=np.roll(mesh.faces, -2, axis=1).ravel()[first],
        faces=faces,
        is_flipped=is_flipped,
        is_crease=cosines < CREASE_COSINE,
        plane_offsets=dot(normals, mesh.vertices[mesh.faces[:, 0]]),
    )
