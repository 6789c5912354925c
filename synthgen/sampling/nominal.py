"""The robot as its controller takes it to be, where a test set draws one with other joint zeros and link lengths."""

from dataclasses import dataclass

import numpy as np

from synthgen.bodies.arm import Arm, tool_frame
from synthgen.bodies.body import Body
from synthgen.bodies.models import load_model_kinematics
from synthgen.bodies.sources import recording_sources
from synthgen.bodies.urdf import model_file
from synthgen.spec.model import Spec


@dataclass(frozen=True, eq=False)
class NominalArm:
    """The nominal robot, carrying the drawn one's tool."""

    body: Body
    link: int  # The one that carries the tool.
    link_from_tool: np.ndarray  # (4, 4)
    columns: list[int]  # For each of its joints, the drawn robot's joint of the same name.

    @property
    def base_from_link_at_zero(self) -> np.ndarray:
        """The (4, 4) pose of the link that carries the tool, with every joint at zero."""
        return self.body.pose_of(self.link, np.zeros(len(self.columns)))

    def base_from_tool(self, joints: np.ndarray) -> np.ndarray:
        """Return the tool's (n, 4, 4) poses, as the controller has them for the drawn robot's (n, J) joint values."""
        return self.body.pose_of(self.link, joints[:, self.columns]) @ self.link_from_tool


def load_nominal_arm(spec: Spec, arm: Arm, digests: dict[str, str]) -> NominalArm | None:
    """Return the spec's nominal robot, if it has one. The digests of the files that are read are added to `digests`."""
    model = spec.scene.robot.nominal
    if model is None:
        return None
    with recording_sources("nominal robot", digests):
        body = load_model_kinematics(model_file(model))
    link, matrices = tool_frame(arm.body, np.eye(4))
    if link not in body.names:
        raise spec.error("scene.robot.nominal", f"it lacks the link {link}, which carries the drawn robot's tool.")
    drawn_joints = [joint.name for joint in arm.body.joints]
    for joint in body.joints:
        if joint.name not in drawn_joints:
            raise spec.error("scene.robot.nominal", f"it has the joint {joint.name}, which the drawn robot lacks.")
    columns = [drawn_joints.index(joint.name) for joint in body.joints]
    return NominalArm(body, body.index(link), matrices["link_from_tool"], columns)
