"""Finds the times at which the arm stands still, and picks those whose poses differ most."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from synthgen.bodies.body import Body
from synthgen.formats.ros.timeline import Series
from synthgen.geometry.transforms import length, transform_points

# Seconds before and after an image in which the arm must not move. The second serves where the first leaves few poses.
_STILL_MARGINS = (0.25, 0.1)
_ENOUGH_POSES = 4
MAX_TURN = 0.004  # Radians. It allows for a coarse encoder's flicker, of one step in 4096 to either side.
_MAX_SLIDE = 0.001  # Metres.
_MAX_SNAPSHOT_GAP = 0.05  # Seconds between an image and the joint state that was saved with it.
_MIN_SNAPSHOT_INTERVAL = 0.4  # Seconds. Joint states that are further apart are snapshots, and show no motion.
_MIN_POSE_DISTANCE = 0.03  # Of the arm's length. Two poses are the same unless some link moves this far between them.
_LINK_AXIS_LENGTH = 0.1  # Of the arm's length. A link's turn counts by how far it moves the ends of such axes.


@dataclass(frozen=True, eq=False)
class Hold:
    """Images in a row, all of the arm in one pose."""

    images: np.ndarray  # (n,) their indices, in order of time
    joints: np.ndarray  # (J,) at the middle image

    @property
    def middle(self) -> int:
        """The image that is furthest from any motion, and so least hurt by a late stamp or an arm that still rings."""
        return int(self.images[len(self.images) // 2])


class JointTrack:
    """The values of an arm's joints over time, by one of the two clocks."""

    def __init__(self, robot: Body, series_by_joint: dict[str, Series], by_stamps: bool) -> None:
        self._robot = robot
        self._samples = {}  # For each joint's index, its times in order and its values.
        for index, joint in enumerate(robot.joints):
            if joint.name in series_by_joint:
                series = series_by_joint[joint.name]
                times = series.times(by_stamps)
                order = np.argsort(times, kind="stable")
                self._samples[index] = times[order], np.array(series.values)[order]
        self.tolerances = np.array([_MAX_SLIDE if joint.slides else MAX_TURN for joint in robot.joints])

    def values_at(self, times: np.ndarray) -> np.ndarray:
        """Return (n, J): each joint's nearest sample. Joints that were not read are zero."""
        joints = np.zeros((len(times), len(self._robot.joints)))
        for index, (sample_times, values) in self._samples.items():
            joints[:, index] = values[_nearest(sample_times, times)]
        return joints

    def is_still(self, times: np.ndarray, margin: float) -> np.ndarray:
        """Return (n,): whether every joint is known to have stood still for `margin` seconds before and after."""
        still = np.ones(len(times), bool)
        for index, (sample_times, values) in self._samples.items():
            if len(values) == 1:
                continue  # A joint that is published once does not move.
            still &= (times >= sample_times[0] - _MAX_SNAPSHOT_GAP) & (times <= sample_times[-1] + _MAX_SNAPSHOT_GAP)
            # The samples just outside the window count too, since the joint may have moved right up to them.
            first = (np.searchsorted(sample_times, times - margin, side="right") - 1).clip(0)
            last = np.searchsorted(sample_times, times + margin).clip(max=len(values) - 1)
            still &= _ranges(values, first, last) <= self.tolerances[index]
        return still

    def is_snapshot(self, times: np.ndarray) -> np.ndarray:
        """Return (n,): whether the joint states are few and far between, and one was saved at each of these times."""
        matches = np.ones(len(times), bool)
        for sample_times, _ in self._samples.values():
            if len(sample_times) > 1:
                matches &= np.median(np.diff(sample_times)) >= _MIN_SNAPSHOT_INTERVAL
                matches &= np.abs(sample_times[_nearest(sample_times, times)] - times) <= _MAX_SNAPSHOT_GAP
        return matches


@dataclass(frozen=True)
class PickedHolds:
    """Holds in different poses, in order of time."""

    holds: list[Hold]
    are_snapshots: bool = False  # If so, nothing tells whether the arm was still.


def pick_holds(robot: Body, track: JointTrack, times: np.ndarray, usable: np.ndarray, max_count: int) -> PickedHolds:
    """Return up to `max_count` holds among the `usable` of the images that were taken at these (n,) times."""
    joints = track.values_at(times)
    order = np.argsort(times, kind="stable")

    def pick(accepted: np.ndarray) -> list[Hold]:
        holds = _group(order, accepted & usable, joints, track.tolerances)
        return sorted(_most_varied(robot, holds, max_count), key=lambda hold: times[hold.middle])

    best: list[Hold] = []
    for margin in _STILL_MARGINS:
        best = max(best, pick(track.is_still(times, margin)), key=len)
        if len(best) >= min(_ENOUGH_POSES, max_count):
            return PickedHolds(best)
    snapshots = pick(track.is_snapshot(times))
    return PickedHolds(snapshots, are_snapshots=True) if len(snapshots) > len(best) else PickedHolds(best)


def _nearest(sample_times: np.ndarray, times: np.ndarray) -> np.ndarray:
    return np.searchsorted((sample_times[1:] + sample_times[:-1]) / 2, times)


def _ranges(values: np.ndarray, first: np.ndarray, last: np.ndarray) -> np.ndarray:
    """Return the largest minus the smallest of `values[first : last + 1]`, for each pair of indices."""
    padded = np.append(values, 0.0)  # reduceat takes no index past the end.
    bounds = np.column_stack([first, last + 1]).ravel()
    return (np.maximum.reduceat(padded, bounds) - np.minimum.reduceat(padded, bounds))[::2]


def _group(order: np.ndarray, accepted: np.ndarray, joints: np.ndarray, tolerances: np.ndarray) -> list[Hold]:
    """Split the accepted images into holds. One ends at an image that is not accepted, or once the arm has crept on."""
    runs: list[list[int]] = [[]]
    for image in order:
        run = runs[-1]
        if run and (not accepted[image] or (np.abs(joints[image] - joints[run[0]]) > 2 * tolerances).any()):
            runs.append([])
        if accepted[image]:
            runs[-1].append(image)
    return [Hold(np.array(run), joints[run[len(run) // 2]]) for run in runs if run]


def _most_varied(robot: Body, holds: Sequence[Hold], max_count: int) -> list[Hold]:
    """Keep the longest hold of each pose, and of those take always the one that is furthest from all taken so far."""
    if not holds:
        return []
    holds = sorted(holds, key=lambda hold: -len(hold.images))
    points = _link_points(robot, np.array([hold.joints for hold in holds]))

    distinct = []
    remaining = np.arange(len(holds))
    while len(remaining):
        distinct.append(remaining[0])
        remaining = remaining[length(points[remaining] - points[remaining[0]]).max(axis=1) >= _MIN_POSE_DISTANCE]

    taken = [distinct[0]]
    distances = np.full(len(distinct), np.inf)
    while len(taken) < min(max_count, len(distinct)):
        distances = np.minimum(distances, length(points[distinct] - points[taken[-1]]).mean(axis=1))
        taken.append(distinct[distances.argmax()])
    return [holds[index] for index in taken]


def _link_points(robot: Body, joints: np.ndarray) -> np.ndarray:
    """Return (n, points, 3) for (n, J) joint values: the ends of three axes on each moving link, in arm lengths."""
    moving = [index for index, link in enumerate(robot.links) if link.joint >= 0]
    carried = [link for index, link in enumerate(robot.links) if robot.head(index) != 0]
    arm_length = sum(float(length(link.parent_from_link[:3, 3])) for link in carried) or 1.0
    axes = _LINK_AXIS_LENGTH * arm_length * np.eye(3)
    return transform_points(robot.forward(joints)[:, moving], axes).reshape(len(joints), -1, 3) / arm_length
