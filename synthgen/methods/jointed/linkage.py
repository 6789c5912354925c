"""A jointed object before a camera: where its parts are, how they move with its pose, and what a ray meets."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from synthgen.bodies.body import Body, Link
from synthgen.bodies.mesh import area_vectors
from synthgen.geometry.transforms import (
    apply,
    centred,
    cross_matrix,
    dot,
    invert,
    length,
    rigid,
    rotate,
    rotation_about,
    unit,
)

_SAMPLES = 500  # over all parts


class Configuration(NamedTuple):
    """One pose of the whole, or with a leading axis several."""

    camera_from_base: np.ndarray
    joints: np.ndarray

    def of(self, rows: int | np.ndarray) -> "Configuration":
        return Configuration(self.camera_from_base[rows], self.joints[rows])


class Hits(NamedTuple):
    depth: np.ndarray  # infinite for a miss
    part: np.ndarray
    normal: np.ndarray  # in the camera's frame


class Linkage:
    """Its parts are the links that have a mesh."""

    def __init__(self, body: Body) -> None:
        self.body, self.limits = body, body.limits.reshape(2, -1)
        self.links = [i for i, link in enumerate(body.links) if link.meshes]
        self.meshes = [body.links[i].meshes[0] for i in self.links]
        self.names = [body.names[i] for i in self.links]
        self.sizes = np.array([length(np.ptp(mesh.bounds, axis=0)) for mesh in self.meshes])
        self._normals = [unit(area_vectors(mesh.triangles)) for mesh in self.meshes]
        self.moved_by = {  # for each link with a joint, whether that moves each part
            i: np.array([i in body.chain(part) for part in self.links])
            for i, k in enumerate(body.links)
            if k.joint >= 0
        }

    def alone(self, part: int) -> "Linkage":
        return Linkage(Body((Link(self.names[part], meshes=(self.meshes[part],)),)))

    def poses(self, state: Configuration) -> np.ndarray:
        """(..., P, 4, 4) `camera_from_part`."""
        return state.camera_from_base[..., None, :, :] @ self.body.forward(state.joints)[..., self.links, :, :]

    @cached_property
    def samples(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each part: points spread over it, and their normals, each as long as the area that it stands for."""
        found, count = [], max(_SAMPLES // len(self.meshes), 80)
        for mesh, normals in zip(self.meshes, self._normals, strict=True):
            points, face = mesh.sample(count)
            found.append((points, normals[face] * length(area_vectors(mesh.triangles)).sum() / count))
        return found

    def cast(self, poses: np.ndarray, rays: np.ndarray) -> Hits:
        """Of (n, 3) rays from the camera, with z = 1."""
        hits, forward = Hits(np.full(len(rays), np.inf), np.full(len(rays), -1), np.zeros_like(rays)), unit(rays)
        for part, (mesh, pose, back) in enumerate(zip(self.meshes, poses, invert(poses), strict=True)):
            middle = apply(pose, mesh.bounds.mean(axis=0, keepdims=True))[0]
            beyond = middle @ middle - self.sizes[part] ** 2 / 4
            near = np.flatnonzero(forward @ middle > (np.sqrt(beyond) if beyond > 0 else -np.inf))
            if len(near):
                depth, face = mesh.cast(np.broadcast_to(back[:3, 3], (len(near), 3)), rotate(back, rays[near]))
                won = near[(nearer := depth < hits.depth[near])]
                hits.depth[won], hits.part[won] = depth[nearer], part
                hits.normal[won] = rotate(pose, self._normals[part][face[nearer]])
        return hits

    def motions(self, state: Configuration, pivot: np.ndarray, points: np.ndarray, part: np.ndarray) -> np.ndarray:
        """(n, 3, 6 + J): how points on parts move with a turn about `pivot`, a shift, and each joint."""
        found = np.zeros((len(points), 3, 6 + len(state.joints)))
        found[:, :, :3], found[:, :, 3:6] = cross_matrix(pivot - points), np.eye(3)
        frames = state.camera_from_base @ self.body.forward(state.joints)
        for i, moves in self.moved_by.items():
            link, rows = self.body.links[i], moves[part]
            axis = link.gain * frames[i, :3, :3] @ link.axis
            found[rows, :, 6 + link.joint] += (
                axis if link.slides else (frames[i, :3, 3] - points[rows]) @ cross_matrix(axis)
            )
        return found

    def moved(self, state: Configuration, pivot: np.ndarray, step: np.ndarray) -> Configuration:
        """By a step along `motions`, and within the limits."""
        turn = rotation_about(unit(step[:3]), length(step[:3]))
        change = rigid(turn, pivot - turn @ pivot + step[3:6])
        return Configuration(change @ state.camera_from_base, self.within_limits(state.joints + step[6:]))

    @cached_property
    def turns(self) -> np.ndarray:
        return np.array([not joint.slides for joint in self.body.joints], bool)

    def within_limits(self, joints: np.ndarray) -> np.ndarray:
        """An angle beyond them goes round, or else to the nearer limit."""
        middle = self.limits.mean(axis=0)
        around = centred(joints - middle) + middle
        return np.where(self.turns, around, joints).clip(*self.limits)

    def travel(self, link: int, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        """How far a link's joint must move to take (..., n, 3) points near to others, both in the link's frame."""
        axis = self.body.links[link].axis
        if self.body.links[link].slides:
            return dot(end - start, axis).mean(axis=-1)
        sine, cosine = dot(np.cross(start, end), axis), dot(start, end) - dot(start, axis) * dot(end, axis)
        return np.arctan2(sine.sum(axis=-1), cosine.sum(axis=-1))
