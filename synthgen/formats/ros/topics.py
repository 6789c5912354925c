"""Finds the cameras among a bag's topics."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from posixpath import basename, dirname, join

from synthgen.errors import InputError, suggest
from synthgen.formats.ros.bag import Bag
from synthgen.formats.ros.images import IMAGE_TYPES, encoding_of, is_depth

JOINT_STATE = "sensor_msgs/msg/JointState"
_CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
# What drivers and image_proc call the forms of one camera's image.
_STANDARD_NAME = re.compile(r"image(_raw|_color|_mono|_rect|_rect_color|_rect_raw)?")
_RECTIFIED = re.compile(r"(^|[/_])rect(ified)?($|[/_])")


@dataclass(frozen=True)
class CameraTopic:
    """A topic of images, and that of its CameraInfo if the bag has one."""

    name: str
    info: str | None
    frame_id: str
    is_grey: bool

    @property
    def is_rectified(self) -> bool:
        """Whether its name says that ROS has undistorted the images, as in `image_rect_color`."""
        return bool(_RECTIFIED.search(self.name))

    @property
    def camera(self) -> str:
        """What all the topics of one camera have in common."""
        uncompressed = self.name.removesuffix("/compressed")
        return dirname(uncompressed) if _STANDARD_NAME.fullmatch(basename(uncompressed)) else uncompressed


def resolve_topic(bag: Bag, typed: str, valid: Sequence[str], option: str) -> str:
    """Return the one of the `valid` topics that was typed, with or without its first slash."""
    for topic in valid:
        if topic.lstrip("/") == typed.lstrip("/"):
            return topic
    raise InputError(f"{option}: {bag.path} has no such topic as '{typed}'. {suggest(typed, valid)}")


def find_cameras(bag: Bag, requested: Sequence[str], notes: list[str]) -> list[CameraTopic]:
    """Return the `requested` topics of images, or else one topic for each camera. Warnings are added to `notes`."""
    info_frames = {topic: bag.first(topic).header.frame_id for topic in bag.topics(_CAMERA_INFO)}
    topics = []
    for name in requested or bag.topics(*IMAGE_TYPES):
        first = bag.first(name)
        if requested or not is_depth(first, name):
            frame_id = first.header.frame_id
            info = _info_topic(name, frame_id, info_frames)
            is_grey = encoding_of(first).startswith(("mono", "8uc1"))
            topics.append(CameraTopic(name, info, frame_id.lstrip("/"), is_grey))
    if not topics:
        raise InputError(f"{bag.path} has no colour or grey images. Its topics: {', '.join(bag.topics()) or 'none'}.")
    if requested:
        return topics

    # Colour shows more than grey, and every step of processing loses something.
    topics.sort(key=lambda topic: (topic.is_grey, topic.is_rectified, topic.name.endswith("/compressed")))
    by_camera: dict[str, CameraTopic] = {}
    for topic in topics:
        by_camera.setdefault(topic.camera, topic)
    cameras = sorted(by_camera.values(), key=lambda topic: topic.name)

    # Detectors publish annotated copies of a camera's image, which carry its frame_id and have names of their own.
    drivers = [topic for topic in cameras if topic.info and topic.camera == dirname(topic.info)]
    taken = {topic.info for topic in drivers}
    copies = [topic for topic in cameras if topic.info in taken and topic not in drivers]
    if copies:
        names = ", ".join(topic.name for topic in copies)
        notes.append(f"Left out {names}, as copies of another topic's images. Choose topics with --topic.")
    return [topic for topic in cameras if topic not in copies]


def _info_topic(image_topic: str, frame_id: str, info_frames: dict[str, str]) -> str | None:
    """Return the CameraInfo beside an image topic, as ROS names it, or else the only one of the same frame."""
    uncompressed = image_topic.removesuffix("/compressed")
    below = join(uncompressed, "camera_info")
    if below in info_frames:
        return below
    beside = join(dirname(uncompressed), "camera_info")
    if beside in info_frames:
        is_another_frame = frame_id and info_frames[beside] and frame_id.lstrip("/") != info_frames[beside].lstrip("/")
        if _STANDARD_NAME.fullmatch(basename(uncompressed)) or not is_another_frame:
            return beside
    same_frame = [topic for topic, frame in info_frames.items() if frame_id and frame == frame_id]
    return same_frame[0] if len(same_frame) == 1 else None
