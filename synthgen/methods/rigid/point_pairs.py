"""Proposes poses from measured points alone, by voting with point pair features (Drost et al., 2010).

Two oriented points have a distance and three angles, which no rigid motion changes. Each pair of the object's points
with the same four numbers as a measured pair votes for the pose that lays one pair on the other.
"""

import numpy as np

from synthgen.geometry.points import even_indices, farthest_points
from synthgen.geometry.transforms import X, Z, bearing, dot, invert, length, rigid_transform, rotation_about, unit
from synthgen.methods.rigid.depth_image import OrientedPoints
from synthgen.methods.rigid.objects import RigidObject
from synthgen.methods.rigid.surface_field import cached_per_object, outer_surface

_MODEL_POINTS = 400
_DISTANCE_BINS = 20  # In a diameter.
_ANGLE_BINS = 13  # In half a turn. An odd number keeps the right angles of machined parts away from a bin's edge.
_TURN_BINS = 30  # In a whole turn about a normal.
_KEY_COUNT = _DISTANCE_BINS * _ANGLE_BINS**3
_MAX_PAIRS_PER_KEY = 300  # Thousands of pairs in a plane look alike. They would take most of the time, and say little.
_MEASURED_POINTS = 80
_REFERENCE_POINTS = 12  # Measured points that each hold a vote of their own.
_POSES_PER_REFERENCE = 3


class PointPairTable:
    """The pairs of some of an object's points, sorted by their features."""

    def __init__(self, rigid_object: RigidObject) -> None:
        self._diameter = rigid_object.diameter
        surface = _spread_evenly(outer_surface(rigid_object), _MODEL_POINTS)
        self._local_from_object = _local_frames(surface)
        keys, turns = _pair_features(self._local_from_object, surface, self._diameter)
        shuffled = np.random.default_rng(0).permutation(np.flatnonzero(keys >= 0))
        pairs = shuffled[np.argsort(keys.ravel()[shuffled], kind="stable")]
        self._first_points = (pairs // len(surface.points)).astype(np.int16)
        self._turns = turns.ravel()[pairs].astype(np.float32)
        counts = np.bincount(keys.ravel()[pairs], minlength=_KEY_COUNT)
        self._starts = np.cumsum(counts) - counts
        self._counts = np.minimum(counts, _MAX_PAIRS_PER_KEY)

    def propose(self, measured: OrientedPoints) -> np.ndarray:
        """Return (h, 4, 4) rough poses `camera_from_object` that put the object on points in the camera's frame."""
        measured = measured.thinned(_MEASURED_POINTS)
        local_from_camera = _local_frames(measured)[even_indices(len(measured.points), _REFERENCE_POINTS)]
        votes = self._vote(*_pair_features(local_from_camera, measured, self._diameter))
        best_points = np.argsort(-votes.max(axis=2), axis=1, kind="stable")[:, :_POSES_PER_REFERENCE]
        best_turns = np.take_along_axis(votes.argmax(axis=2), best_points, axis=1)
        turns = rigid_transform(rotation_about(Z, (best_turns + 0.5) * 2 * np.pi / _TURN_BINS))
        poses = invert(local_from_camera)[:, None] @ turns @ self._local_from_object[best_points]
        return poses.reshape(-1, 4, 4)

    def _vote(self, keys: np.ndarray, turns: np.ndarray) -> np.ndarray:
        """Return the votes for each reference point, point of the object that it may be, and turn about its normal."""
        references, partners = np.nonzero(keys >= 0)
        counts = self._counts[keys[references, partners]]
        firsts = self._starts[keys[references, partners]]
        matches = np.arange(counts.sum()) + np.repeat(firsts - (np.cumsum(counts) - counts), counts)
        turns_between = np.repeat(turns[references, partners], counts) - self._turns[matches]
        turn_bins = ((turns_between / (2 * np.pi) + 1) * _TURN_BINS).astype(int) % _TURN_BINS
        shape = (len(keys), len(self._local_from_object), _TURN_BINS)
        ballots = (np.repeat(references, counts) * shape[1] + self._first_points[matches]) * _TURN_BINS + turn_bins
        return np.bincount(ballots, minlength=np.prod(shape)).reshape(shape)


point_pair_table = cached_per_object(PointPairTable)


def _spread_evenly(surface: OrientedPoints, count: int) -> OrientedPoints:
    """Choose points one by one, each the farthest from those before. The two sides of a thin wall count as apart."""
    candidates = surface.thinned(8 * count)
    normal_weight = 0.05 * length(np.ptp(candidates.points, axis=0))
    chosen = farthest_points(np.hstack([candidates.points, normal_weight * candidates.normals]), count)
    return OrientedPoints(candidates.points[chosen], candidates.normals[chosen])


def _local_frames(surface: OrientedPoints) -> np.ndarray:
    """Return (n, 4, 4) transforms into frames that have each point as their origin, and its normal as their z axis."""
    normals = surface.normals
    x_axes = unit(np.cross(normals, np.where(np.abs(normals[:, :1]) < 0.5, X, Z)))
    return invert(rigid_transform(np.stack([x_axes, np.cross(normals, x_axes), normals], axis=-1), surface.points))


def _pair_features(frames: np.ndarray, surface: OrientedPoints, diameter: float) -> tuple[np.ndarray, np.ndarray]:
    """Pair the points of r local frames with n points. Return the (r, n) keys, or -1, and angles about the normal."""
    offsets = surface.points @ frames[:, :3, :3].transpose(0, 2, 1) + frames[:, None, :3, 3]
    normals = surface.normals @ frames[:, :3, :3].transpose(0, 2, 1)
    directions = unit(offsets)
    distance_bins = (length(offsets) / diameter * _DISTANCE_BINS).astype(int)
    keys = distance_bins
    for cosines in (directions[..., 2], dot(directions, normals), normals[..., 2]):
        angle_bins = (np.arccos(cosines.clip(-1, 1)) / np.pi * _ANGLE_BINS).astype(int)
        keys = keys * _ANGLE_BINS + np.minimum(angle_bins, _ANGLE_BINS - 1)
    is_useful = (distance_bins > 0) & (distance_bins < _DISTANCE_BINS)
    return np.where(is_useful, keys, -1), bearing(offsets)
