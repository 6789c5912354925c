"""A table of the nearest point of an object's surface, and ICP from many poses at once by means of it."""

import functools
from collections.abc import Callable, Iterable
from typing import TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from scipy.ndimage import distance_transform_edt
from scipy.spatial.transform import Rotation

from synthgen.bodies.mesh import Mesh
from synthgen.geometry.transforms import dot, invert, length, rigid_transform, rotate, transform_points, unit
from synthgen.methods.rigid.depth_image import OrientedPoints
from synthgen.methods.rigid.objects import RigidObject

T = TypeVar("T")

_SAMPLE_COUNT = 12_000  # Several for each voxel that the surface passes through.
_VOXEL = 1 / 40  # In diameters.
_MARGIN = 0.1  # In diameters, around the object's bounds. A point beyond it takes the nearest voxel.
# There is a table for each way along each axis, of the surface that faces that way. Otherwise a point on one side of
# a thin wall would often be paired with the other side.
_DIRECTIONS = np.concatenate([np.eye(3), -np.eye(3)])
_MIN_DIRECTION_COSINE = 0.35  # Every normal has 0.58 with some direction. The rest allows for an error in the pose.
_TANGENTIAL_WEIGHT = 0.5  # Of a point beyond the end of a face, relative to one above it.
_DAMPING = 0.003  # Relative to the points' total weight. What they leave free then stays as it is.


def cached_per_object(compute: Callable[[RigidObject], T]) -> Callable[[RigidObject], T]:
    """Keep a function's result for as long as the object lives. The result must not refer to the object."""
    results: WeakKeyDictionary[Mesh, T] = WeakKeyDictionary()

    @functools.wraps(compute)
    def cached(rigid_object: RigidObject) -> T:
        if rigid_object.mesh not in results:
            results[rigid_object.mesh] = compute(rigid_object)
        return results[rigid_object.mesh]

    return cached


@cached_per_object
def outer_surface(rigid_object: RigidObject) -> OrientedPoints:
    """Return points of the surface that can be seen, in no order. Their normals point out, however faces are wound."""
    rng = np.random.default_rng(0)
    targets = rng.permutation(rigid_object.mesh.sample(_SAMPLE_COUNT)[0])
    directions = unit(rng.normal(size=targets.shape))
    origins = targets - 2 * rigid_object.diameter * directions
    distances, faces = rigid_object.mesh.cast(origins, directions)
    is_hit = faces >= 0
    points = origins[is_hit] + distances[is_hit, None] * directions[is_hit]
    normals = rigid_object.face_normals[faces[is_hit]]
    return OrientedPoints(points, -np.sign(dot(normals, directions[is_hit]))[:, None] * normals)


class SurfaceField:
    """For each voxel around an object and each of six directions, the nearest point that faces about that way."""

    def __init__(self, rigid_object: RigidObject) -> None:
        self._surface = outer_surface(rigid_object)
        self._diameter = rigid_object.diameter
        self._centre = rigid_object.centre
        self._voxel = _VOXEL * self._diameter
        low, high = rigid_object.mesh.bounds
        self._origin = low - _MARGIN * self._diameter
        self._shape = np.ceil((high + _MARGIN * self._diameter - self._origin) / self._voxel).astype(int)
        self._nearest = np.stack([self._nearest_samples(direction) for direction in _DIRECTIONS])

    def align(self, measured: OrientedPoints, poses: np.ndarray, robust_scales: Iterable[float]) -> np.ndarray:
        """Return (h, 4, 4) poses `camera_from_object` after ICP on points in the camera's frame.

        It takes one step for each of `robust_scales`: the Geman-McClure kernel's width, in metres.
        """
        object_from_camera = invert(poses)
        for robust_scale in robust_scales:
            object_from_camera = self._step(measured, object_from_camera, robust_scale) @ object_from_camera
        return invert(object_from_camera)

    def overlap(self, measured: OrientedPoints, poses: np.ndarray, tolerance: float) -> np.ndarray:
        """Return (h,): the share of the points that lie on the surface at each pose, within `tolerance` metres."""
        _, _, residuals, cosines = self._pair(measured, invert(poses))
        closeness = np.maximum(1 - (residuals**2).sum(axis=-1) / tolerance**2, 0)
        return (closeness * cosines).mean(axis=1)

    def _step(self, measured: OrientedPoints, object_from_camera: np.ndarray, robust_scale: float) -> np.ndarray:
        """Return the (h, 4, 4) motions of the points, in the object's frame, of one Gauss-Newton step."""
        points, directions, residuals, cosines = self._pair(measured, object_from_camera)
        point_weights = cosines**2 / (1 + (residuals**2).sum(axis=-1) / robust_scale**2) ** 2
        weights = np.stack([point_weights, _TANGENTIAL_WEIGHT * point_weights * (residuals[..., 1] > 0)], axis=-1)

        # With levers in radii, all six parameters are lengths, and one damping suits them all.
        radius = self._diameter / 2
        levers = (points[:, :, None] - self._centre) / radius
        jacobians = np.concatenate([np.cross(levers, directions), directions], axis=-1).reshape(len(points), -1, 6)
        weighted = (jacobians * weights.reshape(len(points), -1, 1)).transpose(0, 2, 1)
        damping = _DAMPING * np.maximum(point_weights.sum(axis=1), 1)
        hessians = weighted @ jacobians + damping[:, None, None] * np.eye(6)
        steps = -np.linalg.solve(hessians, weighted @ residuals.reshape(len(points), -1, 1))[..., 0]
        rotations = Rotation.from_rotvec(steps[:, :3] / radius).as_matrix()
        return rigid_transform(rotations, self._centre + steps[:, 3:] - rotations @ self._centre)

    def _pair(
        self, measured: OrientedPoints, object_from_camera: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Pair n points with the surface at h poses. All that it returns is in the object's frame.

        That is the (h, n, 3) points; (h, n, 2, 3) directions, along the surface's normal and then along the surface;
        the (h, n, 2) distances in those directions; and the (h, n) cosines between the normals, or 0 if negative.
        """
        points = transform_points(object_from_camera, measured.points)
        normals = rotate(object_from_camera, measured.normals)
        samples = self._nearest[(normals @ _DIRECTIONS.T).argmax(axis=-1), self._voxels(points)]
        surface_normals = self._surface.normals.take(samples, axis=0)
        offsets = points - self._surface.points.take(samples, axis=0)
        heights = dot(offsets, surface_normals)
        tangents = offsets - heights[..., None] * surface_normals
        overhangs = np.maximum(length(tangents) - self._voxel, 0)  # A point on a face may be a voxel from its sample.
        directions = np.stack([surface_normals, unit(tangents)], axis=-2)
        residuals = np.stack([heights, overhangs], axis=-1)
        return points, directions, residuals, np.maximum(dot(normals, surface_normals), 0)

    def _voxels(self, points: np.ndarray) -> np.ndarray:
        """Return the flat index of the voxel that is nearest to each of (..., 3) points."""
        indices = ((points - self._origin) / self._voxel).astype(int)
        return np.ravel_multi_index(tuple(np.moveaxis(indices, -1, 0)), tuple(self._shape), mode="clip")

    def _nearest_samples(self, direction: np.ndarray) -> np.ndarray:
        """Return, for each voxel, the index of the nearest sample that faces about this way."""
        samples = np.flatnonzero(self._surface.normals @ direction > _MIN_DIRECTION_COSINE)
        if not len(samples):  # A sheet faces only two ways.
            samples = np.arange(len(self._surface.points))
        occupant = np.full(self._shape, -1, np.int16)
        occupant.flat[self._voxels(self._surface.points[samples])] = samples
        nearest_occupied = distance_transform_edt(occupant < 0, return_distances=False, return_indices=True)
        return occupant[tuple(nearest_occupied)].ravel()


surface_field = cached_per_object(SurfaceField)
