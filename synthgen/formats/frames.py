"""frames.json: photographs of a robot, each with its joint values."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from synthgen.bodies.body import Body
from synthgen.bodies.urdf import load_kinematics, model_file
from synthgen.errors import InputError, suggest

_BEYOND_LIMITS = 0.1  # a URDF's limits are often a little narrower than the controller's


class Frame(BaseModel):
    image: str
    joints: dict[str, FiniteFloat]


class _File(BaseModel):
    urdf: str
    frames: list[Frame] = Field(min_length=1)


@dataclass(frozen=True)
class Frames:
    path: Path
    robot: Body
    images: list[Path]
    joints: list[Mapping[str, float]]

    def poses(self, link: int) -> np.ndarray:
        """(n, 4, 4) `base_from_link`. Only the joints that move the link need values."""
        names, values = (
            [joint.name for joint in self.robot.joints],
            np.zeros((len(self.joints), len(self.robot.joints))),
        )
        for index in {self.robot.links[i].joint for i in self.robot.chain(link)} - {-1}:
            joint = self.robot.joints[index]
            for row, given in enumerate(self.joints):
                where = f"{self.path}: frames.{row}.joints"
                if joint.name not in given:
                    unknown = [name for name in given if name not in names]
                    hint = f" The robot has no '{unknown[0]}'. {suggest(unknown[0], names)}" if unknown else ""
                    raise InputError(f"{where}: '{joint.name}' is missing.{hint}")
                values[row, index] = value = given[joint.name]
                endless = not joint.slides and (joint.lower, joint.upper) == (-np.pi, np.pi)
                if not endless and not joint.lower - _BEYOND_LIMITS <= value <= joint.upper + _BEYOND_LIMITS:
                    raise InputError(
                        f"{where}.{joint.name}: {value:g} is beyond the joint's limits, {joint.lower:.4g} to "
                        f"{joint.upper:.4g}. Values are in {'metres' if joint.slides else 'radians'}."
                    )
        return self.robot.pose_of(link, values)


def read_frames(path: Path) -> Frames:
    """Paths in the file are relative to it. Other keys are ignored."""
    try:
        found = _File.model_validate(json.loads(path.read_bytes()))
    except ValidationError as error:
        detail = error.errors()[0]
        raise InputError(f"{path}: {'.'.join(map(str, detail['loc'])) or 'the whole file'}: {detail['msg']}.") from None
    except ValueError as error:
        raise InputError(f"{path} is not JSON: {error}.") from None
    robot = load_kinematics(model_file(found.urdf, path.parent))
    return Frames(path, robot, [path.parent / frame.image for frame in found.frames], [f.joints for f in found.frames])
