"""Loads a file of recorded joint values, and checks them against the robot."""

import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from synthgen.bodies.arm import Arm
from synthgen.bodies.body import Joint
from synthgen.bodies.cache import cached_arrays
from synthgen.bodies.sources import record_file, recording_sources
from synthgen.errors import InputError, suggest
from synthgen.geometry.transforms import wrap_around_zero
from synthgen.sampling.joint_table import JointTable, read_joint_table
from synthgen.spec.model import Spec
from synthgen.spec.recording import Recording

_KEY = "robot.recording"
_CODE = ("sampling/joint_table.py", "tables.py")
_FACTORS = {"rad": 1.0, "deg": np.pi / 180, "m": 1.0, "mm": 1e-3}
_OTHER_UNIT = {"rad": "deg", "deg": "rad", "m": "mm", "mm": "m"}
# Radians and metres by which a value may pass a limit, and is then cut back. A URDF's are often a little narrow.
_ANGLE_MARGIN = 0.02
_LENGTH_MARGIN = 0.002
_MAX_USUAL_ANGLE = 2 * np.pi + _ANGLE_MARGIN  # Most controllers count a full turn each way.
_MAX_ENDLESS_ANGLE = 8 * np.pi  # More is taken for degrees, unless the unit is stated.


@dataclass(frozen=True, eq=False)
class RecordedJoints:
    """The n poses of a file."""

    joints: list[int]  # The indices of the k joints that it has.
    values: np.ndarray  # (n, k) in radians or metres, within the limits


def load_recording(spec: Spec, arm: Arm, digests: dict[str, str]) -> RecordedJoints | None:
    """Return the spec's recording if it has one, and add its digest to `digests`."""
    recording = spec.robot.recording
    if recording is None:
        return None
    body = arm.body
    names = [joint.name for joint in body.joints]
    arm_joints = list(
        dict.fromkeys(names[body.links[i].joint] for i in body.chain(arm.tip) if body.links[i].joint >= 0)
    )
    for name in recording.columns.keys() - set(names):
        raise spec.error(f"{_KEY}.columns.{name}", f"no such joint. {suggest(name, names)}")
    with recording_sources(_KEY, digests):
        record_file(Path(recording.file))
    # A joint that the spec gives a distribution is drawn from that. Wheels and legs stay as the robot stands on them.
    not_recorded = [*spec.robot.joints_deg, *spec.robot.joints_mm, *(names[joint] for joint in arm.parked)]
    columns = recording.columns | dict.fromkeys(not_recorded)

    def read() -> dict[str, np.ndarray]:
        table = read_joint_table(Path(recording.file), names, arm_joints, columns)
        return {field: np.array(value) for field, value in table._asdict().items()}

    try:
        arrays = cached_arrays("recordings", f"{digests[_KEY]} {names} {arm_joints} {columns}", read, _CODE)
        table = JointTable(arrays["names"].tolist(), arrays["values"], arrays["lines"], str(arrays["unit"]))
        indices = [names.index(name) for name in table.names]
        values = _in_si_units(recording, table, [body.joints[index] for index in indices])
    except InputError as error:
        raise spec.error(_KEY, str(error)) from None
    lacking = [name for name in arm_joints if name not in table.names and columns.get(name, name) is not None]
    if lacking:
        message = f"{recording.file} has no column for {', '.join(lacking)}, which will be drawn at random."
        warnings.warn(f"{message} If it has one under another name, give that in {_KEY}.columns.", stacklevel=2)
    return RecordedJoints(indices, values)


def _in_si_units(recording: Recording, table: JointTable, joints: list[Joint]) -> np.ndarray:
    """Return the table's values in radians and metres. Raises if they pass the limits, or belie their unit."""
    if recording.unit and table.unit and recording.unit != table.unit:
        raise InputError(f"the headings of {recording.file} say {table.unit}. Set {_KEY}.unit: {table.unit}.")
    angle_unit = recording.unit or table.unit or "rad"
    slides = np.array([joint.slides for joint in joints])
    is_endless = np.array([joint.endless for joint in joints])
    lower = np.array([joint.lower for joint in joints])
    upper = np.array([joint.upper for joint in joints])
    margin = np.where(slides, _LENGTH_MARGIN, _ANGLE_MARGIN)
    max_endless = np.inf if recording.unit or table.unit else _MAX_ENDLESS_ANGLE

    def convert(angle_unit: str, length_unit: str) -> tuple[np.ndarray, np.ndarray]:
        """Return the values, and whether each is beyond its limits."""
        values = table.values * np.where(slides, _FACTORS[length_unit], _FACTORS[angle_unit])
        is_beyond = (values < lower - margin) | (values > upper + margin)
        # A file may keep a joint within half a turn each way, where the controller does not.
        may_wrap = np.abs(values) < np.where(is_endless, max_endless, _MAX_USUAL_ANGLE)
        middle = (lower + upper) / 2
        with np.errstate(invalid="ignore"):
            values = np.where(is_beyond & may_wrap & ~slides, middle + wrap_around_zero(values - middle), values)
        return values, (values < lower - margin) | (values > upper + margin)

    values, is_beyond = convert(angle_unit, recording.length_unit)
    _, is_beyond_otherwise = convert(_OTHER_UNIT[angle_unit], _OTHER_UNIT[recording.length_unit])
    if is_beyond.any():
        row, column = np.argwhere(is_beyond)[0]
        joint = joints[column]
        key, unit = ("length_unit", recording.length_unit) if joint.slides else ("unit", angle_unit)
        low, high = np.array([joint.lower, joint.upper]) / _FACTORS[unit]
        advice = f"To leave the joint out, set {_KEY}.columns.{joint.name}: null."
        if unit in ("rad", "m") and not is_beyond_otherwise[:, slides == joint.slides].any():
            advice = f"If the file is in {_OTHER_UNIT[unit]}, set {_KEY}.{key}: {_OTHER_UNIT[unit]}."
        raise InputError(
            f"{recording.file}:{table.lines[row]}: {joint.name} is {table.values[row, column]:g} {unit}, beyond its "
            f"limits of {low:.4g} to {high:.4g}. {advice}"
        )
    largest_angle = np.abs(table.values[:, ~slides]).max(initial=0.0)
    if angle_unit == "deg" and not table.unit and 0 < largest_angle < _MAX_USUAL_ANGLE:
        raise InputError(
            f"no angle in {recording.file} is above {largest_angle:.3g}, so they seem to be radians. Set {_KEY}.unit: "
            "rad. If they are degrees, add (deg) to their headings."
        )
    return np.clip(values, lower, upper)
