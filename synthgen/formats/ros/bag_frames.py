"""Picks frames for calibration from a bag: for each camera, images of the arm standing still in varied poses."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from synthgen.bodies.body import Body
from synthgen.bodies.joint_values import joint_values
from synthgen.errors import InputError
from synthgen.formats.camera_options import CameraOptions
from synthgen.formats.frames import FramesFile, RobotFrame, make_robot_frame
from synthgen.formats.lenses import LensAdapter
from synthgen.formats.ros.bag import Bag
from synthgen.formats.ros.description import recorded_robot
from synthgen.formats.ros.holds import JointTrack, PickedHolds, pick_holds
from synthgen.formats.ros.images import IMAGE_TYPES, decode_image
from synthgen.formats.ros.static_tree import StaticTree
from synthgen.formats.ros.timeline import Timeline, read_timeline
from synthgen.formats.ros.topics import JOINT_STATE, CameraTopic, find_cameras, resolve_topic
from synthgen.spec.camera_info import CameraInfo

_MAX_SAME_CLOCK_LAG = 0.1  # Seconds. If images are recorded no later than this after the joints, one clock stamps both.
_MAX_TRANSPORT_LAG = 5.0  # Seconds. A longer lag is more likely the offset of two clocks than a slow network.
_CLEARLY_STILLER = 0.7  # The likelier clock yields only if the other's images change by less than this share as much.
_THUMBNAIL_SIZE = (64, 48)  # Shrinking averages the sensor's noise away.
_MIN_POSES = 3


def read_bag_frames(
    paths: Sequence[Path],
    model_robot: Body,
    links: Iterable[int],
    *,
    options: CameraOptions,
    robot: Body | None = None,
    topics: Sequence[str] = (),
    max_frames: int,
) -> FramesFile:
    """Return up to `max_frames` frames for each camera of one recording. Only those images are held in memory.

    The joints that move the `links` of the `model_robot` are read. The result's robot is `robot`, or else the one
    that the bag describes, or else the model's. `topics` chooses among the images, the joint states, or both.
    """
    links = list(links)
    needed = {model_robot.links[above].joint for link in links for above in model_robot.chain(link)}
    joints = [joint.name for index, joint in enumerate(model_robot.joints) if index in needed]
    notes: list[str] = []
    with Bag(paths) as bag:
        cameras, joint_topics = _choose_topics(bag, topics, notes)
        tree = StaticTree(bag, model_robot)
        cameras = _fixed_cameras(bag, cameras, tree, topics, notes)
        overrides = _read_overrides(bag, cameras, options)
        robot = robot or recorded_robot(bag, model_robot.names[0], joints, notes) or model_robot
        info_topics = {camera.info for camera in cameras if camera.info and camera.name not in overrides}
        timeline = read_timeline(bag, cameras, info_topics, joint_topics, joints)

        frames: list[RobotFrame] = []
        for camera in cameras:
            picker = _FramePicker(bag, camera, timeline, model_robot, max_frames, notes)
            frames += picker.frames(overrides.get(camera.name), options.rectified)
    if not frames:
        raise InputError(" ".join([f"{paths[0]} has no image of the arm standing still.", *notes]))
    for frame in frames:
        joint_values(model_robot, links, frame.joints, f"{paths[0]}: {frame.title}: joints")
        frame.mount = tree.mount(frame.optical_frame)
        frame.warnings += notes
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return FramesFile(paths[0], robot, frames)


def _choose_topics(bag: Bag, typed: Sequence[str], notes: list[str]) -> tuple[list[CameraTopic], list[str]]:
    """Return the cameras and the topics of joint states. If none of a kind is typed, all of that kind are taken."""
    joint_topics = bag.topics(JOINT_STATE)
    if not joint_topics:
        raise InputError(
            f"{bag.path} has no sensor_msgs/JointState. Record /joint_states with the images. "
            f"Its topics: {', '.join(bag.topics()) or 'none'}."
        )
    valid = [*bag.topics(*IMAGE_TYPES), *joint_topics]
    chosen = list(dict.fromkeys(resolve_topic(bag, topic, valid, "--topic") for topic in typed))
    cameras = find_cameras(bag, [topic for topic in chosen if topic not in joint_topics], notes)
    return cameras, [topic for topic in chosen if topic in joint_topics] or joint_topics


def _fixed_cameras(
    bag: Bag, cameras: Sequence[CameraTopic], tree: StaticTree, typed: Sequence[str], notes: list[str]
) -> list[CameraTopic]:
    """Leave out the cameras that the arm carries, unless their topics were typed."""
    typed_names = {topic.lstrip("/") for topic in typed}
    fixed = []
    for camera in cameras:
        carrier = tree.carrier(camera.frame_id)
        if carrier and camera.name.lstrip("/") not in typed_names:
            notes.append(f"{camera.name} is left out: /tf_static fixes it to the moving link '{carrier}'.")
        else:
            fixed.append(camera)
    if not fixed:
        raise InputError(" ".join([f"{bag.path} has no fixed camera.", *notes]))
    return fixed


def _read_overrides(bag: Bag, cameras: Sequence[CameraTopic], options: CameraOptions) -> dict[str | None, CameraInfo]:
    """Return the lenses that `--camera` gives, by topic."""
    names = [camera.name for camera in cameras]
    files = {name and resolve_topic(bag, name, names, "--camera"): file for name, file in options.files.items()}
    unnamed = [name for name in names if name not in files]
    if None in files and len(unnamed) > 1:
        raise InputError(
            f"--camera could be for any of {', '.join(unnamed)}. Choose one with --topic, or give --camera TOPIC=FILE."
        )
    return replace(options, files=files).read(names)


class _FramePicker:
    """Picks and reads one camera's frames. Its warnings are added to `notes`."""

    def __init__(
        self, bag: Bag, camera: CameraTopic, timeline: Timeline, robot: Body, max_frames: int, notes: list[str]
    ) -> None:
        self._bag = bag
        self._camera = camera
        self._timeline = timeline
        self._images = timeline.images[camera.name]
        self._robot = robot
        self._max_frames = max_frames
        self._notes = notes

    def frames(self, override: CameraInfo | None, rectified: bool) -> list[RobotFrame]:
        """Return the frames, with the lens `override` in place of the bag's if it is given."""
        usable = np.ones(len(self._images), bool)
        lens = override or CameraInfo()
        if self._camera.info and not override:
            lens, usable = self._timeline.lenses[self._camera.info].most_used(self._images)
        elif not override:
            self._note("has no CameraInfo, so its lens is fitted. If you have its calibration, give it with --camera.")
        if not usable.all():
            self._note(f"changes its lens. Only the {usable.sum()} images of the longest period were looked at.")
        lens = replace(lens, frame_id=self._camera.frame_id or lens.frame_id)
        if rectified or self._camera.is_rectified:
            lens = lens.rectified()

        picked = self._pick_by_the_right_clock(usable)
        self._note_weaknesses(picked)
        adapter = LensAdapter()
        frames = []
        for hold in picked.holds:
            values = zip(self._robot.joints, hold.joints, strict=True)
            joints = {joint.name: value for joint, value in values if joint.name in self._timeline.joints}
            image = self._read_image(hold.middle)
            frames.append(make_robot_frame(image, joints, self._camera.name, lens, self._title(hold.middle), adapter))
        return frames

    def _pick_by_the_right_clock(self, usable: np.ndarray) -> PickedHolds:
        """Match images to joint states by their stamps, unless those are missing or are of different clocks."""
        joint_series = list(self._timeline.joints.values())
        if not all(series.has_stamps for series in [self._images, *joint_series]):
            self._note("or the joint states have no usable stamps, so the times of their recording were used.")
            return self._pick(usable, by_stamps=False)
        by_stamps = self._pick(usable, by_stamps=True)
        lag = max((self._images.delay - series.delay for series in joint_series if len(series) > 1), key=abs, default=0)
        if abs(lag) <= _MAX_SAME_CLOCK_LAG:
            return by_stamps

        # Either the images arrive late, or the clocks differ. By the right times, a hold's images are all alike.
        by_recording = self._pick(usable, by_stamps=False)
        clocks_differ = abs(lag) > _MAX_TRANSPORT_LAG
        likelier = by_recording if clocks_differ else by_stamps
        other = by_stamps if clocks_differ else by_recording
        is_other_stiller = self._image_change(other) < _CLEARLY_STILLER * self._image_change(likelier)
        picked = other if is_other_stiller or not likelier.holds else likelier
        if picked is by_recording:
            self._note(
                f"is stamped by a clock that is {abs(lag):.1f} s off that of the joint states, "
                "so the times of their recording were used."
            )
        return picked

    def _pick(self, usable: np.ndarray, by_stamps: bool) -> PickedHolds:
        track = JointTrack(self._robot, self._timeline.joints, by_stamps)
        return pick_holds(self._robot, track, self._images.times(by_stamps), usable, self._max_frames)

    def _image_change(self, picked: PickedHolds) -> float:
        """Return the mean difference between the first and the last image of a hold, or NaN if none has two."""
        changes = []
        for hold in picked.holds:
            if len(hold.images) > 1:
                ends = [self._read_image(index) for index in hold.images[[0, -1]]]
                first, last = (cv2.resize(end, _THUMBNAIL_SIZE, interpolation=cv2.INTER_AREA) for end in ends)
                changes.append(cv2.absdiff(first, last).mean())
        return float(np.mean(changes)) if changes else np.nan

    def _note_weaknesses(self, picked: PickedHolds) -> None:
        count = len(picked.holds)
        advice = "Record five to ten quite different poses, and stop for a second or two in each."
        if not count:
            self._note(
                f"is left out: during its {len(self._images)} images the arm moves, or has no joint states. {advice}"
            )
        elif count < min(_MIN_POSES, self._max_frames):
            self._note(f"shows the arm standing still in only {count} {'pose' if count == 1 else 'poses'}. {advice}")
        if picked.are_snapshots:
            self._note("has too few joint states to tell whether the arm stood still. It is taken to have.")

    def _read_image(self, index: int) -> np.ndarray:
        bag_ns = self._images.bag_ns[index]
        earlier_twins = self._images.bag_ns[:index].count(bag_ns)
        for number, message in enumerate(self._bag.messages([self._camera.name], at_ns=bag_ns)):
            if number == earlier_twins:
                return decode_image(message.content, f"{self._bag.path}: {self._title(index)}")
        raise InputError(f"{self._bag.path}: its index lacks {self._title(index)}. Reindex the bag.")

    def _title(self, index: int) -> str:
        return f"{self._camera.name} at {self._images.bag_ns[index] * 1e-9 - self._bag.start_time:.2f} s"

    def _note(self, predicate: str) -> None:
        self._notes.append(f"{self._camera.name} {predicate}")
