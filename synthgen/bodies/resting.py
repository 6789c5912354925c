"""The stable poses in which an object can lie on a flat support.

A dropped object lands on each face of its convex hull as often as that face's solid angle says, seen from the centre of
mass. It then topples from face to face, until that centre lies above the one that it rests on.
"""

import numpy as np

from synthgen.bodies.cache import cached_arrays
from synthgen.bodies.mesh import Mesh
from synthgen.bodies.shape import Shape
from synthgen.geometry.transforms import X, Z, dot, length, rotation_about, unit

_MIN_VOLUME_SHARE = 1e-3  # Of the hull's volume. A mesh that holds less is a sheet, with no reliable centre of mass.
_MAX_FLAT_THICKNESS = 2e-3  # Share of its width. A thinner object never comes to rest on its edge.
_JOGGLE = 1e-9  # Share of the object's size by which the hull's vertices are moved, so that no face is degenerate.
_NORMAL_DECIMALS = 4  # Faces whose normals agree this far give one pose.
_CODE = ("bodies/resting.py", "bodies/solids.py")


def resting_poses(shape: Shape) -> tuple[np.ndarray, np.ndarray]:
    """Return (k, 3, 3) rotations that leave a uniformly dense object at rest, and the probability of each in a drop."""
    arrays = cached_arrays("resting", shape.mesh.digest, lambda: stable_poses(shape.mesh, shape.hull), _CODE)
    return arrays["rotations"], arrays["probabilities"]


def stable_poses(mesh: Mesh, hull_vertices: np.ndarray) -> dict[str, np.ndarray]:
    """Return the `rotations` and `probabilities` of `resting_poses`, the likeliest first, without the cache."""
    from scipy.spatial import ConvexHull

    from synthgen.bodies.solids import volume_and_centroid

    axes = _principal_axes(hull_vertices)
    _, width, thickness = np.ptp(hull_vertices @ axes.T, axis=0)
    if thickness <= _MAX_FLAT_THICKNESS * width:
        return {"rotations": np.array([axes, rotation_about(X, np.pi) @ axes]), "probabilities": np.full(2, 0.5)}

    middle = hull_vertices.mean(axis=0)
    joggle = np.random.default_rng(0).normal(0, _JOGGLE * mesh.diagonal, hull_vertices.shape)
    hull = ConvexHull(hull_vertices - middle + joggle, qhull_options="QJ")
    triangles = hull.points[hull.simplices]
    normals = hull.equations[:, :3]
    volume, centroid = volume_and_centroid(mesh)
    centre_of_mass = centroid - middle
    is_inside = (normals @ centre_of_mass + hull.equations[:, 3] < 0).all()
    if not (volume > _MIN_VOLUME_SHARE * hull.volume and is_inside):
        centre_of_mass = _centroid_of_hull(triangles)

    corners = triangles - centre_of_mass
    final_faces = _topple(corners, normals, hull.neighbors)
    _, first, pose_of_face = np.unique(
        normals[final_faces].round(_NORMAL_DECIMALS) + 0.0, axis=0, return_index=True, return_inverse=True
    )
    solid_angles = np.bincount(pose_of_face.ravel(), _solid_angles(corners))
    likeliest_first = np.argsort(-solid_angles, kind="stable")
    return {
        "rotations": _rotations_with_up(-normals[final_faces[first[likeliest_first]]]),
        "probabilities": solid_angles[likeliest_first] / solid_angles.sum(),
    }


def _topple(corners: np.ndarray, normals: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """Return (m,): the face on which the object ends, if it lands on each of (m, 3, 3) faces around its centre of mass.

    Column i of the (m, 3) `neighbours` is the face across the edge that lies opposite corner i.
    """
    # These are the barycentric coordinates of the point below the centre of mass, times the face's signed area.
    weights = dot(np.cross(np.roll(corners, -1, axis=1), np.roll(corners, -2, axis=1)), normals[:, None])
    weights *= np.sign(weights.sum(axis=1, keepdims=True))
    faces = np.arange(len(corners))
    next_faces = np.where(weights.min(axis=1) < 0, neighbours[faces, weights.argmin(axis=1)], faces)
    for _ in range(len(faces).bit_length()):  # Each round doubles the number of steps that have been taken.
        next_faces = next_faces[next_faces]
    return next_faces


def _solid_angles(corners: np.ndarray) -> np.ndarray:
    """Return the (m,) solid angles of (m, 3, 3) triangles from the origin, by Van Oosterom and Strackee's formula."""
    a, b, c = unit(corners).swapaxes(0, 1)
    return 2 * np.arctan2(np.abs(dot(a, np.cross(b, c))), 1 + dot(a, b) + dot(b, c) + dot(c, a))


def _centroid_of_hull(triangles: np.ndarray) -> np.ndarray:
    """Return the centroid of the convex solid within (m, 3, 3) faces that surround the origin."""
    return np.average(triangles.sum(axis=1) / 4, axis=0, weights=np.abs(np.linalg.det(triangles)))


def _rotations_with_up(up: np.ndarray) -> np.ndarray:
    """Return (k, 3, 3) rotations that turn each of (k, 3) unit vectors to the z axis."""
    level = np.cross(Z, up)
    is_along_z = length(level) < 10.0**-_NORMAL_DECIMALS
    level[is_along_z] = X - up[is_along_z] * up[is_along_z, :1]
    x_axes = unit(level)
    return np.stack([x_axes, np.cross(up, x_axes), up], axis=1)


def _principal_axes(points: np.ndarray) -> np.ndarray:
    """Return the rotation whose rows are the directions in which (n, 3) points spread most, less and least."""
    _, directions = np.linalg.eigh(np.cov(points.T))
    _, middle, longest = directions.T
    return np.array([longest, middle, np.cross(longest, middle)])
