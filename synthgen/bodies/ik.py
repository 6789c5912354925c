"""Inverse kinematics for any serial chain, batched: damped least squares within the joint limits."""

import numpy as np
from scipy.spatial import cKDTree

from synthgen.bodies.body import Body
from synthgen.bodies.link_points import joints_above
from synthgen.geometry.transforms import X, Z, dot, heading, length, rigid_transform, rotation_about, stack_components

# Errors of orientation are counted in metres too: an angle is multiplied by a lever, this share of the arm's length.
_LEVER_SHARE = 0.2
_TOLERANCE = 1e-7  # Metres. It is far below what a pixel shows, and costs little since convergence is quadratic.
# Of the arm's length. With fewer than six joints, right angles that a file has rounded leave an error that no step
# removes. This one is a tilt of 0.1 degrees.
_MAX_RESIDUAL = 3.5e-4
_MAX_STEPS = 24  # A start that needs more is better replaced by another.
_GRACE_STEPS = 5  # The error may rise at first. After these steps, a row must make progress or is given up.
_MIN_PROGRESS = 0.9  # Progress means an error below this share of the row's best so far.
_DAMPING_GAIN = 0.05  # Times the squared error: steps are cautious far from the goal, and Gauss-Newton near it.
_MIN_DAMPING = 1e-10  # This keeps the system solvable at a singularity.
_DOWNWARD_ONE_IN = 6  # Of the random configurations, the starts are those whose tool points most nearly down.


def pointing_down(position: np.ndarray, angle: np.ndarray) -> np.ndarray:
    """Return (..., 4, 4) poses of a tool at `position` whose z points down and whose x has the heading `angle`."""
    return rigid_transform(rotation_about(Z, angle) @ rotation_about(X, np.pi), position)


def solve(
    body: Body,
    link: int,
    base_from_goal: np.ndarray,
    start: np.ndarray,
    limits: np.ndarray,
    arm_length: float = 1.0,
    free_heading: bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """Find joint values within (2, J) `limits` that take `link` to (n, 4, 4) goals, from (n, J) `start` values.

    Returns the (n, J) values, and (n,) whether each row reached its goal. Each row depends on its own goal and start
    alone. Joints outside the link's chain keep their start. With `free_heading`, the link may end up turned about the
    goal's z axis by any angle.
    """
    lower, upper = limits
    is_revolute = np.array([not joint.slides for joint in body.joints])
    turns_fully = is_revolute & (upper - lower >= 2 * np.pi - 1e-9)
    lever = _LEVER_SHARE * arm_length
    lacks_joints = sum(lower[joint] < upper[joint] for joint in joints_above(body, link)) < 6

    joints = start.copy()
    solved = np.zeros(len(start), bool)
    best_norms = np.full(len(start), np.inf)
    rows = np.arange(len(start))  # Those that are still being solved.
    for step in range(_MAX_STEPS):
        error, jacobian = _error_and_jacobian(body, link, joints[rows], base_from_goal[rows], lever, free_heading)
        norms = np.hypot(length(error[:, :3]), length(error[:, 3:]))
        solved[rows[norms < _TOLERANCE]] = True

        is_active = norms >= _TOLERANCE
        if step >= _GRACE_STEPS:  # Give up on rows that have stalled, against a limit or at full stretch.
            is_active &= norms < _MIN_PROGRESS * best_norms[rows]
        if lacks_joints:
            solved[rows[~is_active & (norms < _MAX_RESIDUAL * arm_length)]] = True
        best_norms[rows] = np.minimum(norms, best_norms[rows])
        rows = rows[is_active]
        if not len(rows):
            break

        values = joints[rows]
        error = error[is_active]
        jacobian = jacobian[is_active]
        is_blocked = ~turns_fully & _pushes_against_limit(values, error, jacobian, limits)
        values = values + _damped_step(error, norms[is_active], jacobian * ~is_blocked[:, None, :])
        # A joint with a full turn of range that leaves it at one end comes back in from the other.
        turns = (values < lower).astype(float) - (values > upper)
        values = values + turns_fully * 2 * np.pi * turns
        joints[rows] = np.clip(values, lower, upper)
    return joints, solved


def _pushes_against_limit(
    joints: np.ndarray, error: np.ndarray, jacobian: np.ndarray, limits: np.ndarray
) -> np.ndarray:
    """Return (n, J): whether a joint is at a limit that it would have to cross to reduce the error."""
    lower, upper = limits
    descent = (error[:, None, :] @ jacobian)[:, 0]
    at_lower = (joints <= lower) & (descent < 0)
    at_upper = (joints >= upper) & (descent > 0)
    return at_lower | at_upper | (lower == upper)


def _damped_step(error: np.ndarray, error_norms: np.ndarray, jacobian: np.ndarray) -> np.ndarray:
    """Return the (n, J) damped least-squares step, J^T (J J^T + damping)^-1 error."""
    transposed = jacobian.swapaxes(1, 2)
    damping = (_DAMPING_GAIN * error_norms**2 + _MIN_DAMPING)[:, None, None] * np.eye(6)
    multipliers = np.linalg.solve(jacobian @ transposed + damping, error[..., None])
    return (transposed @ multipliers)[..., 0]


def _error_and_jacobian(
    body: Body, link: int, joints: np.ndarray, base_from_goal: np.ndarray, lever: float, free_heading: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the link's (n, 6) error of position and orientation, and its (n, 6, J) Jacobian, in the base frame."""
    pose = np.broadcast_to(np.eye(4), base_from_goal.shape)
    joint_frames = []
    for index in body.chain(link):
        chain_link = body.links[index]
        pose = pose @ chain_link.parent_from_link_at(joints)
        if chain_link.joint >= 0:
            x, y, z = chain_link.axis
            axis = pose[:, :3, 0] * x + pose[:, :3, 1] * y + pose[:, :3, 2] * z
            joint_frames.append((chain_link, axis * chain_link.gain, pose[:, :3, 3]))
    position = pose[:, :3, 3]

    jacobian = np.zeros((len(joints), 6, joints.shape[1]))
    for chain_link, axis, origin in joint_frames:
        # A mimic adds to the column of the joint that it follows.
        if chain_link.slides:
            jacobian[:, :3, chain_link.joint] += axis
        else:
            jacobian[:, :3, chain_link.joint] += _cross(axis, position - origin)
            jacobian[:, 3:, chain_link.joint] += axis * lever

    position_error = base_from_goal[:, :3, 3] - position
    if free_heading:
        approach = pose[:, :3, 2]
        goal_approach = base_from_goal[:, :3, 2]
        angle = np.arccos(np.clip(dot(approach, goal_approach), -1, 1))
        # Dividing by sinc turns the sine in the cross product into the angle. A half turn's limit keeps it finite.
        rotation_error = _cross(approach, goal_approach) * (lever / np.sinc(np.minimum(angle, 3.1) / np.pi))[:, None]
        jacobian[:, 3:] -= approach[:, :, None] * (approach[:, None] @ jacobian[:, 3:])
    else:
        rotation_to_goal = base_from_goal[:, :3, :3] @ pose[:, :3, :3].swapaxes(1, 2)
        rotation_error = _scaled_rotation_vectors(rotation_to_goal, lever)
    return np.concatenate([position_error, rotation_error], axis=1), jacobian


def _cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return the cross products of (n, 3) vectors, without the overhead of `np.cross`."""
    return a[:, [1, 2, 0]] * b[:, [2, 0, 1]] - a[:, [2, 0, 1]] * b[:, [1, 2, 0]]


def _scaled_rotation_vectors(rotations: np.ndarray, scale: float) -> np.ndarray:
    """Return (n, 3): the axis of each of (n, 3, 3) rotations, times its angle and `scale`."""
    x = rotations[:, 2, 1] - rotations[:, 1, 2]
    y = rotations[:, 0, 2] - rotations[:, 2, 0]
    z = rotations[:, 1, 0] - rotations[:, 0, 1]
    axis_times_sine = stack_components(x, y, z) / 2
    axis_times_sine[:, 2] += 1e-12  # This gives an exact half turn an axis.
    sine = length(axis_times_sine)
    cosine = (rotations[:, 0, 0] + rotations[:, 1, 1] + rotations[:, 2, 2] - 1) / 2
    angle = np.arctan2(sine, cosine)
    return axis_times_sine * (scale * angle / np.maximum(sine, 1e-300))[:, None]


class IkSeeds:
    """Initial guesses for `solve`: configurations whose tool points nearly down, looked up by position and heading.

    From a near one the solver needs a few steps, and every branch (elbow up or down, wrist flipped) has some.
    """

    def __init__(self, joints: np.ndarray, world_from_tool: np.ndarray, arm_length: float) -> None:
        """Choose among (n, J) random configurations, whose tools have the (n, 4, 4) poses."""
        self._lever = _LEVER_SHARE * arm_length / 2
        count = max(len(joints) // _DOWNWARD_ONE_IN, 1)
        most_downward = np.argsort(world_from_tool[:, 2, 2], kind="stable")[:count]
        self._joints = joints[most_downward]
        self._tree = cKDTree(self._search_keys(world_from_tool[most_downward]))

    def near(self, world_from_goal: np.ndarray, count: int) -> np.ndarray:
        """Return (n, count, J): the configurations whose tool is nearest to each of (n, 4, 4) goals."""
        _, nearest = self._tree.query(self._search_keys(world_from_goal), k=count)
        return self._joints[nearest]

    def _search_keys(self, poses: np.ndarray) -> np.ndarray:
        """Return (n, 5): the position, and the heading as a point on a circle."""
        angle = heading(poses)
        return np.column_stack([poses[:, :3, 3], self._lever * np.cos(angle), self._lever * np.sin(angle)])
