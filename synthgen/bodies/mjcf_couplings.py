"""Turns an MJCF's equality constraints into joints that follow others, as a URDF's mimic joints do.

The constraints are linearized at the model's reference pose. That is exact for gears, for fixed tendons and for the
parallelograms of grippers. Any other linkage keeps only that part of its range in which it stays closed.
"""

import warnings
from dataclasses import dataclass, field
from typing import Any

import mujoco
import numpy as np

_STEP = 1e-5  # Radians or metres, for finite differences.
_MIN_GAIN = 1e-4  # A smaller dependence of one joint on another is rounding in the file.
_RANK_TOLERANCE = 1e-5  # Metres or radians of a constraint for each unit of a joint, below which it is no constraint.
_MAX_GAP = 0.002  # Metres or radians by which a constraint may be violated.
_RANGE_STEPS = 100  # Poses at which a leader's range is checked.
_MIN_KEPT_RANGE = 0.9  # Share of a leader's range. Losing more is worth a warning.

# MuJoCo's enums never equal NumPy's integers, so they are converted wherever they meet a model's arrays.
_JOINT_TRANSMISSIONS = (int(mujoco.mjtTrn.mjTRN_JOINT), int(mujoco.mjtTrn.mjTRN_JOINTINPARENT))
_SCALAR_JOINTS = (int(mujoco.mjtJoint.mjJNT_HINGE), int(mujoco.mjtJoint.mjJNT_SLIDE))
_LOOP_CLOSURES = (int(mujoco.mjtEq.mjEQ_CONNECT), int(mujoco.mjtEq.mjEQ_WELD))
_GEARS = (int(mujoco.mjtEq.mjEQ_JOINT), int(mujoco.mjtEq.mjEQ_TENDON))


@dataclass
class Couplings:
    """What the constraints do to the joints, by MuJoCo's joint id."""

    followers: dict[int, tuple[int, float, float]] = field(default_factory=dict)  # The leader, the gain and the offset.
    limits: dict[int, tuple[float, float]] = field(default_factory=dict)  # Those that replace a joint's own.
    held: dict[int, float] = field(default_factory=dict)  # The values of the joints that cannot move.


def joint_limits(model: Any, joint: int) -> tuple[float, float]:
    """Return a hinge's or a slide's range, which is infinite if it has none."""
    if not model.jnt_limited[joint]:
        return -np.inf, np.inf
    lower, upper = model.jnt_range[joint]
    return float(lower), float(upper)


def actuated_joints(model: Any) -> list[int]:
    """Return the joints that an actuator drives, directly or through a fixed tendon."""
    joints = []
    for transmission, (target, _) in zip(model.actuator_trntype, model.actuator_trnid, strict=True):
        if transmission in _JOINT_TRANSMISSIONS:
            joints.append(int(target))
        elif transmission == int(mujoco.mjtTrn.mjTRN_TENDON):
            wraps = model.tendon_adr[target] + np.arange(model.tendon_num[target])
            joints += model.wrap_objid[wraps[model.wrap_type[wraps] == int(mujoco.mjtWrap.mjWRAP_JOINT)]].tolist()
    return joints


def find_couplings(model: Any, bodies: list[int], where: str) -> Couplings:
    """Return how the constraints among `bodies` couple their joints. Warnings begin with `where`."""
    couplings = Couplings()
    constraints = _Constraints(model, bodies)
    if not constraints.joints:
        return couplings
    jacobian = constraints.jacobian()
    joints = np.array(constraints.joints)
    actuated = actuated_joints(model)
    dependent = _independent_columns(jacobian, np.argsort([_leadership(model, j, actuated) for j in joints], axis=0))
    if not dependent:
        return couplings

    inverse = np.linalg.pinv(jacobian[:, dependent])
    rest = constraints.reference.copy()
    rest[dependent] -= inverse @ constraints.residuals(rest)
    # Column i holds how fast each joint moves with joint i. A dependent joint leads none.
    gains = np.eye(len(joints))
    gains[dependent] = -inverse @ jacobian
    gains[:, dependent] = 0
    gains[np.abs(gains) < _MIN_GAIN] = 0

    # A finger's linkage has a passive joint that gives way only when it grasps, and a spring holds it until then.
    is_actuated = np.isin(joints, actuated)
    is_driven = gains[:, is_actuated].any(axis=1)
    gains[:, ~is_actuated & gains[is_driven].any(axis=0)] = 0

    leaders = np.abs(gains).argmax(axis=1)  # A link can follow only one joint.
    gains *= leaders[:, None] == np.arange(len(joints))
    for column, (joint, leader) in enumerate(zip(constraints.joints, leaders, strict=True)):
        gain = gains[column, leader]
        if not gain:
            couplings.held[joint] = float(rest[column])
        elif leader != column:
            couplings.followers[joint] = (int(joints[leader]), float(gain), float(rest[column] - gain * rest[leader]))
        elif jacobian[:, column].any():
            couplings.limits[joint] = _closed_range(constraints, column, rest, gains[:, column], where)
    return couplings


class _Constraints:
    """The equality constraints within a robot, as a function of its hinges' and slides' values."""

    def __init__(self, model: Any, bodies: list[int]) -> None:
        self.model = model
        self._data = mujoco.MjData(model)
        for equality in range(model.neq):
            self._data.eq_active[equality] &= _is_within(model, equality, bodies)
        self.joints = []
        if self._data.eq_active.any():
            is_scalar = np.isin(model.jnt_type, _SCALAR_JOINTS)
            self.joints = np.flatnonzero(is_scalar & np.isin(model.jnt_bodyid, bodies)).tolist()
        self._addresses = model.jnt_qposadr[self.joints]
        self.reference = model.qpos0[self._addresses]

    def residuals(self, values: np.ndarray) -> np.ndarray:
        """Return by how much each row of the constraints is violated, in metres or radians."""
        self._data.qpos[self._addresses] = values
        mujoco.mj_fwdPosition(self.model, self._data)
        return self._data.efc_pos[: self._data.ne].copy()

    def jacobian(self) -> np.ndarray:
        """Return the (rows, joints) derivatives of the residuals at the reference pose."""
        columns = []
        for step in _STEP * np.eye(len(self.joints)):
            change = self.residuals(self.reference + step) - self.residuals(self.reference - step)
            columns.append(change / (2 * _STEP))
        jacobian = np.column_stack(columns)
        return np.where(np.abs(jacobian) > _RANK_TOLERANCE, jacobian, 0.0)


def _is_within(model: Any, equality: int, bodies: list[int]) -> bool:
    """Return whether a constraint ties the robot to itself, rather than to a mocap target or to the scene."""
    if model.eq_type[equality] not in _LOOP_CLOSURES:
        return model.eq_type[equality] in _GEARS
    ends = [model.eq_obj1id[equality], model.eq_obj2id[equality]]
    if model.eq_objtype[equality] == int(mujoco.mjtObj.mjOBJ_SITE):
        ends = model.site_bodyid[ends]
    return all(end in bodies for end in ends)


def _leadership(model: Any, joint: int, actuated: list[int]) -> int:
    """Rank a joint by how well it suits being set freely: actuated, then resting on a limit, then nearer the base."""
    rests_on_limit = model.qpos0[model.jnt_qposadr[joint]] in joint_limits(model, joint)
    kind = 3 if joint in actuated else int(rests_on_limit) + int(model.jnt_limited[joint])
    return kind * model.njnt - joint


def _independent_columns(matrix: np.ndarray, order: np.ndarray) -> list[int]:
    """Return as many linearly independent columns as there are, preferring those that come early in `order`."""
    chosen: list[int] = []
    for column in order:
        if np.linalg.matrix_rank(matrix[:, [*chosen, column]], _RANK_TOLERANCE) > len(chosen):
            chosen.append(int(column))
    return chosen


def _closed_range(
    constraints: _Constraints, column: int, rest: np.ndarray, gains: np.ndarray, where: str
) -> tuple[float, float]:
    """Return the part of a leader's range around its rest in which its followers keep the constraints."""
    joint = constraints.joints[column]
    limits = joint_limits(constraints.model, joint)
    ends = np.where(np.isfinite(limits), limits, rest[column] + np.array([-np.pi, np.pi]))
    start = float(np.clip(rest[column], *ends))
    at_rest = constraints.residuals(rest)
    reached = [start, start]
    for side, end in enumerate(ends):
        for value in np.linspace(start, end, _RANGE_STEPS // 2):
            gaps = constraints.residuals(rest + gains * (value - rest[column])) - at_rest
            if np.abs(gaps).max() > _MAX_GAP:
                break
            reached[side] = float(value)
    if reached == ends.tolist():
        return limits
    lower, upper = reached
    if upper - lower < _MIN_KEPT_RANGE * np.ptp(ends):
        warnings.warn(
            f"{where}: joint '{constraints.model.joint(joint).name}' is kept between {lower:.3g} and {upper:.3g}, "
            "since beyond that the joints that <equality> ties to it do not move in proportion to it.",
            stacklevel=2,
        )
    return lower, upper
