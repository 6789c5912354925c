"""Finds the motions that nearly put an object on to itself, such as the swap of an angle bracket's legs.

A network confuses the poses that these relate, and a local fit cannot get from one to the other.
"""

import numpy as np
from scipy.spatial.transform import Rotation

from synthgen.bodies.symmetry import rotations_around, surface_centroid
from synthgen.geometry.transforms import length, rotation_about, transform_points
from synthgen.methods.rigid.objects import RigidObject
from synthgen.methods.rigid.surface_field import cached_per_object, outer_surface, surface_field

_TURNS_PER_AXIS = 24  # About each principal axis. A body that is nearly round matches itself at all of them.
_ICP_POINTS = 80
_ICP_SCALES = (0.2, 0.15, 0.1, 0.07, 0.05, 0.03, 0.02)  # In diameters.
_OVERLAP_POINTS = 500
_OVERLAP_TOLERANCE = 0.04  # In diameters.
_MIN_OVERLAP = 0.6  # The share of the surface that must match.
_MAX_COUNT = 6  # Each costs every fit some time.
_DISTINCT_DISTANCE = 0.1  # In diameters. Nearer poses count as the same answer.
_DISTANCE_POINTS = 100


@cached_per_object
def near_symmetries(rigid_object: RigidObject) -> np.ndarray:
    """Return (k, 4, 4) motions in the object's frame, the best match first. None of them is a true symmetry."""
    surface = outer_surface(rigid_object)
    field = surface_field(rigid_object)
    _, axes = np.linalg.eigh(np.cov(surface.points.T))
    angles = 2 * np.pi * np.arange(1, _TURNS_PER_AXIS) / _TURNS_PER_AXIS
    turns = [rotation_about(axis, angles) for axis in axes.T]
    turns.append(axes @ Rotation.create_group("O").as_matrix() @ axes.T)
    starts = rotations_around(np.concatenate(turns), surface_centroid(rigid_object.mesh))

    motions = field.align(surface.thinned(_ICP_POINTS), starts, np.multiply(_ICP_SCALES, rigid_object.diameter))
    overlaps = field.overlap(surface.thinned(_OVERLAP_POINTS), motions, _OVERLAP_TOLERANCE * rigid_object.diameter)
    order = np.argsort(-overlaps, kind="stable")
    candidates = np.concatenate([np.eye(4)[None], motions[order[overlaps[order] >= _MIN_OVERLAP]]])
    return distinct_poses(rigid_object, candidates, _MAX_COUNT + 1)[1:]


def distinct_poses(rigid_object: RigidObject, poses: np.ndarray, count: int) -> np.ndarray:
    """Return the first `count` of (h, 4, 4) poses that are not the same answer as one before them."""
    kept: list[np.ndarray] = []
    while len(poses) and len(kept) < count:
        kept.append(poses[0])
        poses = poses[1:][are_distinct(rigid_object, poses[0], poses[1:])]
    return np.array(kept).reshape(-1, 4, 4)


def are_distinct(rigid_object: RigidObject, pose: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return (h,): whether each of (h, 4, 4) poses is another answer than `pose`, under every symmetry."""
    points = (
        rigid_object.centre[None] if rigid_object.is_ball else outer_surface(rigid_object).points[:_DISTANCE_POINTS]
    )
    equivalents = pose @ rigid_object.symmetries
    nearest_in_angle = (others[:, :3, :3].reshape(-1, 9) @ equivalents[:, :3, :3].reshape(-1, 9).T).argmax(axis=1)
    distances = length(transform_points(others - equivalents[nearest_in_angle], points))
    return distances.max(axis=1) > _DISTINCT_DISTANCE * rigid_object.diameter
