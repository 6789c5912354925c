"""What a bag's /tf_static says of a camera: the frame that its driver hangs it from, and if the arm carries it."""

from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from synthgen.bodies.body import Body
from synthgen.formats.ros.bag import TF_MESSAGE, Bag
from synthgen.geometry.transforms import rigid_transform


class _Edge(NamedTuple):
    parent: str
    parent_from_child: np.ndarray


class StaticTree:
    """The fixed transforms that a bag has recorded, beside a robot."""

    def __init__(self, bag: Bag, robot: Body) -> None:
        self._robot = robot
        self._edges: dict[str, _Edge] = {}  # by child
        topics = [topic for topic in bag.topics(TF_MESSAGE) if topic.endswith("tf_static")]
        for message in bag.messages(topics):
            for stamped in message.content.transforms:
                self._add(stamped)

    def carrier(self, frame: str) -> str | None:
        """Return the moving link of the robot to which a frame is fixed, if there is one."""
        for name in self._lineage(frame):
            if name in self._robot.names:
                return name if self._robot.head(self._robot.index(name)) != 0 else None
        return None

    def mount(self, optical_frame: str) -> dict[str, Any] | None:
        """Return the topmost of the camera's own frames, with the optical one's pose in it. None if that is the top.

        A frame has one parent in tf, so this is the only frame of the camera whose pose can still be published.
        """
        robots_frames = {*self._robot.names, *self._lineage(self._robot.names[0])}
        top = optical_frame
        top_from_optical = np.eye(4)
        for name in self._lineage(optical_frame)[1:]:
            if name in robots_frames:
                break
            top_from_optical = self._edges[top].parent_from_child @ top_from_optical
            top = name
        if top == optical_frame:
            return None
        return {"frame": top, "mount_from_camera": top_from_optical.tolist()}

    def _add(self, stamped: Any) -> None:
        position = stamped.transform.translation
        turn = stamped.transform.rotation
        translation = [position.x, position.y, position.z]
        quaternion = [turn.x, turn.y, turn.z, turn.w]
        if np.isfinite(translation + quaternion).all() and any(quaternion):  # tf ignores any other too.
            pose = rigid_transform(Rotation.from_quat(quaternion).as_matrix(), translation)
            self._edges[stamped.child_frame_id.lstrip("/")] = _Edge(stamped.header.frame_id.lstrip("/"), pose)

    def _lineage(self, frame: str) -> list[str]:
        """Return a frame and its ancestors, upwards."""
        names = [frame]
        while names[-1] in self._edges and self._edges[names[-1]].parent not in names:
            names.append(self._edges[names[-1]].parent)
        return names
