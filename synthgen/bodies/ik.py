"""Inverse kinematics for any serial chain, batched: damped least squares within the joint limits."""

import numpy as np
from scipy.spatial import cKDTree

from synthgen.bodies.body import Body
from synthgen.geometry.transforms import X, Z, heading, length, rigid, rotation_about, vectors

TOLERANCE = 1e-7  # metres, and radians times the arm's lever
_STEPS = 24
_LEVER = 0.2  # as a share of the arm's length: what an error of one radian weighs


def pointing_down(position: np.ndarray, angle: np.ndarray) -> np.ndarray:
    """The pose of a tool at `position` whose z points down and whose x has the heading `angle`."""
    return rigid(rotation_about(Z, angle) @ rotation_about(X, np.pi), position)


def solve(
    body: Body,
    link: int,
    base_from_goal: np.ndarray,
    start: np.ndarray,
    limits: np.ndarray,
    size: float = 1.0,
) -> tuple[np.ndarray, np.ndarray]:
    """Joints (n, J) that take `link` to (n, 4, 4) goals from `start`, and which of them got there.

    Each row depends on its own goal and start alone. Joints outside the chain keep their start.
    """
    lower, upper = limits
    turns = np.array([not joint.slides for joint in body.joints]) & (upper - lower >= 2 * np.pi - 1e-9)
    joints, solved = start.copy(), np.zeros(len(start), bool)
    rows, best = np.arange(len(start)), np.full(len(start), np.inf)
    for step in range(_STEPS):
        q = joints[rows]
        error, jacobian = _linearized(body, link, q, base_from_goal[rows], _LEVER * size)
        miss = np.hypot(length(error[:, :3]), length(error[:, 3:]))
        solved[rows[miss < TOLERANCE]] = True
        # Give up on those that have stalled, against a limit or at full stretch.
        going = (miss >= TOLERANCE) & ((step < 5) | (miss < 0.9 * best[rows]))
        best[rows] = np.minimum(miss, best[rows])
        rows, q, error, jacobian, miss = rows[going], q[going], error[going], jacobian[going], miss[going]
        if not len(rows):
            break
        downhill = (error[:, None, :] @ jacobian)[:, 0]
        stuck = ~turns & (((q <= lower) & (downhill < 0)) | ((q >= upper) & (downhill > 0)) | (lower == upper))
        jacobian = jacobian * ~stuck[:, None, :]
        transposed = jacobian.swapaxes(1, 2)
        damping = (0.05 * miss**2 + 1e-10)[:, None, None] * np.eye(6)
        q = q + (transposed @ np.linalg.solve(jacobian @ transposed + damping, error[..., None]))[..., 0]
        q = q + turns * 2 * np.pi * ((q < lower) * 1.0 - (q > upper))
        joints[rows] = np.clip(q, lower, upper)
    return joints, solved


def _linearized(
    body: Body, link: int, joints: np.ndarray, goal: np.ndarray, lever: float
) -> tuple[np.ndarray, np.ndarray]:
    """The (n, 6) error of position and orientation, and the (n, 6, J) Jacobian."""
    pose = np.broadcast_to(np.eye(4), goal.shape)
    moving = []
    for each in (body.links[i] for i in body.chain(link)):
        pose = pose @ each.posed(joints)
        if each.joint >= 0:
            axis = pose[:, :3, 0] * each.axis[0] + pose[:, :3, 1] * each.axis[1] + pose[:, :3, 2] * each.axis[2]
            moving.append((each, axis * each.gain, pose[:, :3, 3]))
    jacobian = np.zeros((len(joints), 6, joints.shape[1]))
    for each, axis, origin in moving:
        if each.slides:
            jacobian[:, :3, each.joint] += axis
        else:
            arm = pose[:, :3, 3] - origin
            jacobian[:, :3, each.joint] += (
                axis[:, [1, 2, 0]] * arm[:, [2, 0, 1]] - axis[:, [2, 0, 1]] * arm[:, [1, 2, 0]]
            )
            jacobian[:, 3:, each.joint] += axis * lever
    turn = goal[:, :3, :3] @ pose[:, :3, :3].swapaxes(1, 2)
    sine = vectors(turn[:, 2, 1] - turn[:, 1, 2], turn[:, 0, 2] - turn[:, 2, 0], turn[:, 1, 0] - turn[:, 0, 1]) / 2
    sine[:, 2] += 1e-12  # gives an exact half turn an axis
    angle = np.arctan2(length(sine), (turn[:, 0, 0] + turn[:, 1, 1] + turn[:, 2, 2] - 1) / 2)
    rotation = sine * (lever * angle / np.maximum(length(sine), 1e-300))[:, None]
    return np.concatenate([goal[:, :3, 3] - pose[:, :3, 3], rotation], axis=1), jacobian


class Starts:
    """Configurations whose tool points nearly down, looked up by its position and heading.

    From a near one the solver needs a few steps, and every branch (elbow up or down, wrist flipped) has some.
    """

    def __init__(self, joints: np.ndarray, world_from_tool: np.ndarray, size: float) -> None:
        self._lever = _LEVER * size / 2
        downmost = np.argsort(world_from_tool[:, 2, 2], kind="stable")[: max(len(joints) // 6, 1)]
        self._joints = joints[downmost]
        self._tree = cKDTree(self._key(world_from_tool[downmost]))

    def near(self, world_from_goal: np.ndarray, count: int) -> np.ndarray:
        """(n, count, J): the nearest configurations to each goal."""
        return self._joints[self._tree.query(self._key(world_from_goal), k=count)[1]]

    def _key(self, pose: np.ndarray) -> np.ndarray:
        angle = heading(pose)
        return np.column_stack([pose[:, :3, 3], self._lever * np.cos(angle), self._lever * np.sin(angle)])
