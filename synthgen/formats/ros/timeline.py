"""When a bag's images were taken, and what the joints and the lenses were then. It holds no pixels."""

import math
from array import array
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from posixpath import basename

import numpy as np

from synthgen.errors import InputError, suggest
from synthgen.formats.ros.bag import Bag, Message
from synthgen.formats.ros.topics import CameraTopic
from synthgen.progress import progress_bar
from synthgen.spec.camera_info import CameraInfo
from synthgen.spec.camera_keys import parse_camera

_MIN_SAMPLE_INTERVAL = 0.015  # Seconds. Controllers publish at up to 1 kHz, and an hour of that would fill memory.
_MAX_BACKWARD_STEP = 1.0  # Seconds. Stamps that jump back further are of a clock that was reset.
_MAX_TOPIC_DISAGREEMENT = 1e-3  # Radians or metres, between two topics that report one joint.
_MAX_LENS_DRIFT = 0.005  # Of each entry of K. Some cameras recalibrate themselves a little all the time.


class Series:
    """The times of a series of messages, by their headers and by the recorder's clock, and a number for each."""

    def __init__(self) -> None:
        self.stamps = array("d")
        self.bag_ns = array("q")
        self.values = array("d")

    def __len__(self) -> int:
        return len(self.stamps)

    def append(self, stamp: float, bag_ns: int, value: float = 0.0) -> None:
        """Add a message."""
        self.stamps.append(stamp)
        self.bag_ns.append(bag_ns)
        self.values.append(value)

    def times(self, by_stamps: bool) -> np.ndarray:
        """Return (n,) seconds."""
        return np.array(self.stamps) if by_stamps else np.array(self.bag_ns) * 1e-9

    @property
    def has_stamps(self) -> bool:
        """Whether the headers hold the times of a running clock. Some publishers leave them at zero."""
        stamps = np.array(self.stamps)
        advances = 2 * len(np.unique(stamps)) > len(stamps)
        return bool(advances and stamps.any() and (np.diff(stamps) > -_MAX_BACKWARD_STEP).all())

    @property
    def delay(self) -> float:
        """The usual seconds from a message's stamp to its recording. That includes the offset of two clocks."""
        return float(np.median(self.times(by_stamps=False) - self.times(by_stamps=True)))


@dataclass
class LensPeriods:
    """The lenses of a CameraInfo topic, and from when each holds. The first holds from the start."""

    lenses: list[CameraInfo] = field(default_factory=list)
    starts_ns: list[int] = field(default_factory=list)

    def add(self, lens: CameraInfo, bag_ns: int) -> None:
        """Begin a new period, unless the lens is still the same."""
        if not self.lenses or not _is_same_lens(self.lenses[-1], lens):
            self.lenses.append(lens)
            self.starts_ns.append(bag_ns)

    def most_used(self, images: Series) -> tuple[CameraInfo, np.ndarray]:
        """Return the lens of the period with the most images, and (n,): whether each image is of that period."""
        periods = np.searchsorted(self.starts_ns[1:], images.bag_ns, side="right")
        longest = np.bincount(periods).argmax()
        return self.lenses[longest], periods == longest


@dataclass(frozen=True)
class Timeline:
    """What one pass through a bag keeps."""

    images: dict[str, Series]  # by topic
    lenses: dict[str, LensPeriods]  # by CameraInfo topic
    joints: dict[str, Series]  # by joint


def read_timeline(
    bag: Bag,
    cameras: Sequence[CameraTopic],
    info_topics: Collection[str],
    joint_topics: Collection[str],
    joints: Sequence[str],
) -> Timeline:
    """Read the times of the cameras' images, the lenses on `info_topics`, and the named joints on `joint_topics`."""
    images = {camera.name: Series() for camera in cameras}
    lenses = {topic: LensPeriods() for topic in info_topics}
    joint_log = _JointLog(joints)
    topics = {*images, *lenses, *joint_topics}
    for message in progress_bar(bag.messages(topics), total=bag.count(topics), unit=" messages", leave=False):
        if message.topic in images:
            images[message.topic].append(message.stamp, message.bag_ns)
        elif message.topic in lenses:
            lens = parse_camera(message.content, message.topic, f"{bag.path}: {message.topic}: ")
            lenses[message.topic].add(lens, message.bag_ns)
        else:
            joint_log.add(message)
    try:
        return Timeline(images, lenses, {name: joint_log.series_of(name) for name in joints})
    except InputError as error:
        raise InputError(f"{bag.path}: {error}") from None


class _JointLog:
    """The values of some joints. A message may hold any of them, as when an arm and its rail have their own drivers."""

    def __init__(self, joints: Collection[str]) -> None:
        self._series: dict[str, dict[str, Series]] = {name: defaultdict(Series) for name in joints}
        self._other_names: dict[str, None] = {}

    def add(self, message: Message) -> None:
        stamp = message.stamp
        # A message of velocities or efforts alone has no positions.
        for name, value in zip(message.content.name, message.content.position.tolist(), strict=False):
            if name not in self._series:
                self._other_names[name] = None
            elif math.isfinite(value):
                series = self._series[name][message.topic]
                if not series or _seconds_since_last(series, stamp, message.bag_ns) >= _MIN_SAMPLE_INTERVAL:
                    series.append(stamp, message.bag_ns, value)

    def series_of(self, joint: str) -> Series:
        """Return a joint's measured values. Topics with other names than ROS's own often hold commanded ones."""
        by_topic = self._series[joint]
        if not by_topic:
            raise InputError(
                f"no joint state has a position for the model's joint '{joint}'. Is it the model's robot? "
                f"Of the bag's other joints: {suggest(joint, self._other_names)}"
            )
        topics = [topic for topic in by_topic if topic.lstrip("/") == "joint_states"]
        topics = topics or [topic for topic in by_topic if basename(topic) == "joint_states"] or list(by_topic)
        fullest = max((by_topic[topic] for topic in topics), key=len)
        for topic in topics:
            other = by_topic[topic]
            differences = np.interp(other.bag_ns, fullest.bag_ns, fullest.values) - other.values
            # Only the poses at rest need to agree, since a republisher lags while the arm moves.
            if np.quantile(np.abs(differences), 0.25) > _MAX_TOPIC_DISAGREEMENT:
                raise InputError(f"{' and '.join(topics)} differ about '{joint}'. Choose one with --topic.")
        return fullest


def _seconds_since_last(series: Series, stamp: float, bag_ns: int) -> float:
    return max(abs(stamp - series.stamps[-1]), (bag_ns - series.bag_ns[-1]) * 1e-9)


def _is_same_lens(first: CameraInfo, second: CameraInfo) -> bool:
    if first.K is None or second.K is None:
        return first.K is second.K
    is_same_window = (first.size, first.binning, first.roi) == (second.size, second.binning, second.roi)
    return is_same_window and bool((np.abs(second.K - first.K) <= _MAX_LENS_DRIFT * np.abs(first.K)).all())
