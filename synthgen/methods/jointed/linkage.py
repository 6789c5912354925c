"""The kinematics of a jointed object in a camera's frame: its parts' poses, their Jacobians, and ray casting."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from synthgen.bodies.body import Body, Link
from synthgen.bodies.mesh import area_vectors
from synthgen.geometry.transforms import (
    cross_matrix,
    dot,
    invert,
    length,
    rigid_transform,
    rotate,
    rotation_about,
    transform_points,
    unit,
    wrap_around_zero,
)

POSE_DOF = 6  # A step's parameters are a rotation vector and a translation, followed by one for each joint.
_SURFACE_SAMPLES = 500  # Over all parts. Every hypothesis is scored at each, so they trade its noise against time.
_MIN_SAMPLES_PER_PART = 80  # So that each part of an object with many is still covered.


class Configuration(NamedTuple):
    """The object's pose and its joint values. With a leading axis, it is several of them."""

    camera_from_base: np.ndarray  # (..., 4, 4)
    joints: np.ndarray  # (..., J) radians or metres

    def select(self, rows: int | np.ndarray) -> "Configuration":
        """Return one or some of several configurations."""
        return Configuration(self.camera_from_base[rows], self.joints[rows])


class NearestHits(NamedTuple):
    """Where each of n rays first meets the object."""

    depth: np.ndarray  # (n,) metres along the optical axis, and infinite for a miss
    part: np.ndarray  # (n,) the part's index, and -1 for a miss
    normal: np.ndarray  # (n, 3) the surface's, in the camera's frame


class Linkage:
    """A body with J joints, as P parts. The parts are the links that have a mesh, and are numbered among themselves."""

    def __init__(self, body: Body) -> None:
        self.body = body
        self.limits = body.limits.reshape(2, -1)  # (2, J): the lower and the upper
        self.part_links = [index for index, link in enumerate(body.links) if link.meshes]
        self.meshes = [body.links[index].meshes[0] for index in self.part_links]
        self.names = [body.names[index] for index in self.part_links]
        self.diagonals = np.array([length(np.ptp(mesh.bounds, axis=0)) for mesh in self.meshes])  # (P,) metres
        self._face_normals = [unit(area_vectors(mesh.triangles)) for mesh in self.meshes]
        # For each link that has a joint: (P,) whether the joint moves each part.
        self.parts_moved_by: dict[int, np.ndarray] = {}
        for index, link in enumerate(body.links):
            if link.joint >= 0:
                self.parts_moved_by[index] = np.array([index in body.chain(other) for other in self.part_links])

    def single_part(self, part: int) -> "Linkage":
        """Return one part as a rigid object of its own."""
        link = Link(self.names[part], meshes=(self.meshes[part],))
        return Linkage(Body((link,)))

    def part_poses(self, state: Configuration) -> np.ndarray:
        """Return (..., P, 4, 4): `camera_from_part` for each part."""
        base_from_part = self.body.forward(state.joints)[..., self.part_links, :, :]
        return state.camera_from_base[..., None, :, :] @ base_from_part

    @cached_property
    def surface_samples(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each part: (n, 3) points spread over it, and their normals, each as long as the area it stands for."""
        count = max(_SURFACE_SAMPLES // len(self.meshes), _MIN_SAMPLES_PER_PART)
        samples = []
        for mesh, normals in zip(self.meshes, self._face_normals, strict=True):
            points, faces = mesh.sample(count)
            area = length(area_vectors(mesh.triangles)).sum()
            samples.append((points, normals[faces] * area / count))
        return samples

    def cast_rays(self, camera_from_part: np.ndarray, rays: np.ndarray) -> NearestHits:
        """Return where (n, 3) rays from the camera, with z = 1, first meet the parts at their (P, 4, 4) poses."""
        hits = NearestHits(depth=np.full(len(rays), np.inf), part=np.full(len(rays), -1), normal=np.zeros_like(rays))
        directions = unit(rays)
        part_from_camera = invert(camera_from_part)
        for part, mesh in enumerate(self.meshes):
            candidates = self._rays_through_bounding_sphere(part, camera_from_part[part], directions)
            if not len(candidates):
                continue
            origins = np.broadcast_to(part_from_camera[part, :3, 3], (len(candidates), 3))
            depth, faces = mesh.cast(origins, rotate(part_from_camera[part], rays[candidates]))
            is_nearer = depth < hits.depth[candidates]
            rows = candidates[is_nearer]
            hits.depth[rows] = depth[is_nearer]
            hits.part[rows] = part
            hits.normal[rows] = rotate(camera_from_part[part], self._face_normals[part][faces[is_nearer]])
        return hits

    def _rays_through_bounding_sphere(self, part: int, pose: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """Return the indices of the unit directions that can meet a part: all of them from inside its sphere."""
        centre = transform_points(pose, self.meshes[part].bounds.mean(axis=0, keepdims=True))[0]
        squared_tangent_length = centre @ centre - self.diagonals[part] ** 2 / 4
        tangent_length = np.sqrt(squared_tangent_length) if squared_tangent_length > 0 else -np.inf
        return np.flatnonzero(directions @ centre > tangent_length)

    def point_jacobians(
        self, state: Configuration, pivot: np.ndarray, points: np.ndarray, part: np.ndarray
    ) -> np.ndarray:
        """Return (n, 3, 6 + J): the derivatives of (n, 3) points, each fixed to its `part`, in the camera's frame.

        The parameters are a rotation about the point `pivot`, a translation, and the joint values.
        """
        jacobians = np.zeros((len(points), 3, POSE_DOF + len(state.joints)))
        jacobians[:, :, :3] = cross_matrix(pivot - points)
        jacobians[:, :, 3:POSE_DOF] = np.eye(3)
        camera_from_link = state.camera_from_base @ self.body.forward(state.joints)
        for index, is_moved in self.parts_moved_by.items():
            link = self.body.links[index]
            rows = is_moved[part]
            axis = link.gain * camera_from_link[index, :3, :3] @ link.axis
            origin = camera_from_link[index, :3, 3]
            velocities = axis if link.slides else (origin - points[rows]) @ cross_matrix(axis)
            # They add up, since a mimic joint shares its parameter with the joint that it follows.
            jacobians[rows, :, POSE_DOF + link.joint] += velocities
        return jacobians

    def apply_step(self, state: Configuration, pivot: np.ndarray, step: np.ndarray) -> Configuration:
        """Return the configuration after a (6 + J,) step in the parameters of `point_jacobians`, within the limits."""
        rotation_vector = step[:3]
        translation = step[3:POSE_DOF]
        rotation = rotation_about(unit(rotation_vector), length(rotation_vector))
        motion = rigid_transform(rotation, pivot - rotation @ pivot + translation)
        joints = self.clamp_joints(state.joints + step[POSE_DOF:])
        return Configuration(motion @ state.camera_from_base, joints)

    @cached_property
    def _is_revolute(self) -> np.ndarray:
        return np.array([not joint.slides for joint in self.body.joints], bool)

    def clamp_joints(self, joints: np.ndarray) -> np.ndarray:
        """Return (..., J) values within the limits. An angle beyond them wraps round, or goes to the nearer limit."""
        midpoints = self.limits.mean(axis=0)
        wrapped = wrap_around_zero(joints - midpoints) + midpoints
        return np.where(self._is_revolute, wrapped, joints).clip(*self.limits)

    def fit_joint_value(self, link_index: int, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """Return (...,): the value of a link's joint that takes the (..., n, 3) points `start` closest to `end`.

        Both are in the frame that the link has before it is moved. The value may be beyond the limits.
        """
        link = self.body.links[link_index]
        axis = link.axis
        if link.slides:
            displacement = dot(end - start, axis).mean(axis=-1)
        else:
            sines = dot(np.cross(start, end), axis)
            cosines = dot(start, end) - dot(start, axis) * dot(end, axis)
            displacement = np.arctan2(sines.sum(axis=-1), cosines.sum(axis=-1))
        return (displacement - link.offset) / link.gain
