"""Finds which way the end of an arm points, whether it is a gripper or a bare flange, and where its tip is."""

import re
from dataclasses import dataclass

import numpy as np

from synthgen.bodies.body import Body, sample_configurations
from synthgen.bodies.limbs import TOOL_FRAME_NAMES, Limb, chain_length, turns_widely
from synthgen.bodies.link_points import LinkPoints, farthest_along, subtree
from synthgen.geometry.transforms import X, Y, Z, invert, length, rigid_transform, rotation_about, unit

# For each approach axis, the rotation of the tool link's frame that puts z along it. A tie goes to the earlier one.
APPROACH_ROTATIONS = {
    "z": np.eye(3),
    "-z": rotation_about(X, np.pi),
    "x": rotation_about(Y, np.pi / 2),
    "-x": rotation_about(Y, -np.pi / 2),
    "y": rotation_about(X, -np.pi / 2),
    "-y": rotation_about(X, np.pi / 2),
}
TIP_FRAME_TOLERANCE = 0.02  # Metres. A bare frame this near to the fingers' ends is taken for the tool centre point.

# A gripper of one piece, such as a closed hand or a suction cup, has no shape or joint that gives it away.
_GRIPPER_NAME = re.compile(r"finger|gripper|jaw|claw|suction|vacuum", re.IGNORECASE)
# Of its diagonal. A last link whose middle lies further from its joint's axis swings around it. A flange that rolls
# may have a camera or a connector on one side, so it takes more to tell if the joint turns widely.
_MIN_SWING = 0.1
_MIN_WIDE_SWING = 0.25
_MAX_HINGE_AXIS_COSINE = 0.3  # Between the axis of a last joint that bends the arm, and the arm.
_MIN_JOINT_DISTANCE = 0.03  # Of the arm's length. The axes of a wrist often meet in one point.
_MAX_OFF_AXIS = 0.003  # Metres. A frame this near to a flange's axis is on it.
_MAX_OFF_AXIS_SLOPE = np.tan(np.radians(5))  # The axis of a link that swings is known only roughly.
_MIN_ALIGNMENT = np.cos(np.radians(10))  # Between the approach and the axis of a frame that marks the tip.
_FRONT_SHARE = 0.1  # The last part of a hand's length, in which the fingertips are looked for.
_MAX_OFF_CENTRE = 0.35  # Of the fingertips' spread. An axis that passes nearer to their middle is the hand's own.
_MAX_TIP_FRAME_DISTANCE = 0.3  # Of the hand's length. A bare frame this near to the fingertips marks the tip.
_MIN_PRONG_LENGTH = 0.025  # Of the arm's length. Shorter prongs on a flange are pins, screws or connectors.
_PRONG_CELL = 0.25  # Of that length. Seen from the front, prongs have an empty cell of this size between them.
_MAX_PRONG_CELLS = 200  # Along each side.
_MIN_PRONG_POINTS = 10
_TIP_DECIMALS = 4  # Of a metre. Rounding keeps the order of a mesh's faces out of the tip's position.


@dataclass(frozen=True, eq=False)
class Hand:
    """The end of an arm. Lengths are in metres, in the tool link's frame turned so that z is the approach."""

    link: int  # The tool link.
    approach: str  # Its axis that points at the work: a key of APPROACH_ROTATIONS.
    gripper: str | None  # What the robot has there in words, such as "one moving jaw". None is a bare flange.
    extent: float  # How far its meshes reach along the approach.
    tip: np.ndarray  # (3,) The point between its fingertips, or the middle of the flange's face.


def find_hand(points: LinkPoints, limb: Limb, link: int | None = None, approach: str = "auto") -> Hand:
    """Describe the end of a limb. `link` and `approach` are the user's choices, and are found if not given."""
    body = points.body
    joints = body.mid_range
    if limb.closed is not None:
        joints[body.links[limb.fingers[0]].joint] = limb.closed
    poses = body.forward(joints)
    poses = invert(poses[limb.wrist]) @ poses  # All that follows is in the wrist's frame.

    direction = _finger_direction(points, poses, limb) if limb.fingers else _flange_direction(points, poses, limb.wrist)
    if link is None:
        link = _named_tool_frame(body, limb.wrist)
    is_link_given = link is not None
    if link is None:
        link = body.links[limb.fingers[0]].parent if limb.fingers else _flange_link(body, poses, limb.wrist, direction)
    hand = _measure_hand(points, poses, limb, link, approach, direction)
    if hand.gripper and not is_link_given:
        tip_frame = _tip_frame(body, poses, hand, approach)
        if tip_frame is not None:
            return _measure_hand(points, poses, limb, tip_frame, approach, direction)
    return hand


def _measure_hand(
    points: LinkPoints, poses: np.ndarray, limb: Limb, link: int, approach: str, direction: np.ndarray
) -> Hand:
    """Return the hand as seen from one tool link. `direction` is roughly where it points, in the wrist's frame."""
    body = points.body
    name = body.links[link].name.lower()
    if approach == "auto":
        axes = {key: poses[link, :3, :3] @ rotation[:, 2] for key, rotation in APPROACH_ROTATIONS.items()}
        # A frame with one of ROS's names follows its convention, even on a tool that is bent or mounted sideways.
        follows_convention = any(convention in name for convention in TOOL_FRAME_NAMES) and not limb.fingers
        approach = "z" if follows_convention else max(axes, key=lambda key: axes[key] @ direction)
    poses = invert(poses[link] @ rigid_transform(APPROACH_ROTATIONS[approach])) @ poses

    extent = _front(body, poses, limb.wrist, Z)
    gripper, fingertips = _find_fingertips(points, poses, limb, extent)
    tip = np.append(_middle_of(fingertips), max(extent, 0.0))
    if not body.links[link].meshes:
        hand_length = extent - poses[limb.wrist, 2, 3]
        is_between_fingers = bool(gripper) and length(tip) < _MAX_TIP_FRAME_DISTANCE * hand_length
        if "tcp" in name or is_between_fingers or length(tip) < TIP_FRAME_TOLERANCE:
            tip = np.zeros(3)
    return Hand(link, approach, gripper, extent, tip)


def _front(body: Body, poses: np.ndarray, wrist: int, direction: np.ndarray) -> float:
    """Return how far the hand reaches along a direction. If it is not drawn, it is how far the link before it does."""
    for top in (wrist, body.head_above(wrist)):
        extent = farthest_along(body, poses, subtree(body, top), direction)
        if extent is not None:
            return extent
    return 0.0


def _named_tool_frame(body: Body, wrist: int) -> int | None:
    for convention in TOOL_FRAME_NAMES:
        named = [link for link in body.rigid_group(wrist) if convention in body.links[link].name.lower()]
        if named:
            return named[-1]
    return None


def _finger_direction(points: LinkPoints, poses: np.ndarray, limb: Limb) -> np.ndarray:
    """Return roughly the unit vector from the wrist's joint to the middle of the fingertips."""
    fingertips = []
    for finger in limb.fingers:
        surface = points.at(poses, subtree(points.body, finger))
        fingertips.append(_front_of(surface, length(surface)).mean(axis=0))
    return unit(np.mean(fingertips, axis=0))


def _flange_direction(points: LinkPoints, poses: np.ndarray, wrist: int) -> np.ndarray:
    """Return the unit vector that leads out of an arm's last rigid group: along its joint's axis, unless it swings."""
    body = points.body
    if wrist == 0:
        return Z
    axis = body.links[wrist].axis
    group = body.rigid_group(wrist)
    surface = points.at(poses, group)
    if not len(surface):
        surface = poses[group, :3, 3]
    middle = (surface.min(axis=0) + surface.max(axis=0)) / 2
    radial = middle - axis * (middle @ axis)
    min_swing = _MIN_WIDE_SWING if turns_widely(body, wrist) or body.links[wrist].slides else _MIN_SWING
    if length(radial) > max(min_swing * length(np.ptp(surface, axis=0)), _MAX_OFF_AXIS):
        return unit(radial)

    # A SCARA's quill stands out at both ends, and works with the lower.
    axis_heights = body.pose_of(wrist, sample_configurations(body.limits, 8))[:, 2, :3] @ axis
    if np.allclose(np.abs(axis_heights), 1, atol=1e-3) and len(body.chain(wrist)) > 2:
        return -axis * np.sign(axis_heights[0])
    outward = _outward_direction(body, poses, wrist, middle)
    is_hinge = not turns_widely(body, wrist) and not body.links[wrist].slides
    if is_hinge and abs(outward @ axis) < _MAX_HINGE_AXIS_COSINE:
        return unit(outward - axis * (outward @ axis))
    return axis if outward @ axis >= 0 else -axis


def _outward_direction(body: Body, poses: np.ndarray, wrist: int, point: np.ndarray) -> np.ndarray:
    """Return the unit vector to a point from the last joint before the wrist's that is not right beside it."""
    min_distance = _MIN_JOINT_DISTANCE * chain_length(body, wrist)
    joint = body.head_above(wrist)
    while joint != 0 and length(point - poses[joint, :3, 3]) <= min_distance:
        joint = body.head_above(joint)
    return unit(point - poses[joint, :3, 3])


def _flange_link(body: Body, poses: np.ndarray, wrist: int, direction: np.ndarray) -> int:
    """Return the link on the line out of the wrist that is nearest to its front. Sensors lie beside that line."""
    group = body.rigid_group(wrist)
    origins = poses[group, :3, 3]
    ahead = origins @ direction
    is_on_line = length(np.cross(origins, direction)) < _MAX_OFF_AXIS + np.abs(ahead) * _MAX_OFF_AXIS_SLOPE
    from_front = np.abs(ahead - _front(body, poses, wrist, direction)).round(_TIP_DECIMALS)
    distances = {
        link: distance for link, distance, on_line in zip(group, from_front, is_on_line, strict=True) if on_line
    }
    return min(reversed(distances), key=distances.__getitem__)  # Of links in one place, the last is meant for a tool.


def _front_of(surface: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """Return those of (n, 3) points whose (n,) distances are in the last part of their range."""
    return surface[distances >= distances.max() - _FRONT_SHARE * np.ptp(distances)]


def _find_fingertips(
    points: LinkPoints, poses: np.ndarray, limb: Limb, extent: float
) -> tuple[str | None, list[np.ndarray]]:
    """Return the kind of gripper in words, or None, and the (n, 3) points of each fingertip. z is the approach."""
    body = points.body
    group = body.rigid_group(limb.wrist)
    palm = points.at(poses, group)
    fingers = [points.at(poses, subtree(body, finger)) for finger in limb.fingers]
    if fingers:
        longest = max(np.ptp(finger[:, 2]) for finger in fingers)
        # The struts of a linkage end well before the fingers that they move.
        fingers = [finger for finger in fingers if finger[:, 2].max() > extent - longest / 3]
    if fingers and limb.closed is not None:
        return "one moving jaw", [_front_of(jaw, jaw[:, 2]) for jaw in (*fingers, palm)]
    if fingers:
        return "moving fingers", [_front_of(finger, finger[:, 2]) for finger in fingers]

    prong_length = _MIN_PRONG_LENGTH * chain_length(body, limb.wrist)
    prongs = [_front_of(prong, prong[:, 2]) for prong in _prongs(palm, extent, prong_length)]
    if limb.fingers:
        return "moving fingers", prongs
    if prongs:
        return "fixed fingers", prongs
    for link in group:
        if body.links[link].meshes and _GRIPPER_NAME.search(body.links[link].name):
            heights = points.at(poses, [link])[:, 2]
            if np.ptp(heights) > prong_length and heights.max() > extent - prong_length / 2:
                return "no moving parts", [_front_of(palm, palm[:, 2])]
    return None, []


def _prongs(surface: np.ndarray, extent: float, prong_length: float) -> list[np.ndarray]:
    """Return the separate pieces into which the front of a shape falls, if there are several."""
    from scipy import ndimage

    front = surface[surface[:, 2] > extent - prong_length]
    if len(front) < 2 * _MIN_PRONG_POINTS:
        return []
    cell_size = max(_PRONG_CELL * prong_length, np.ptp(front, axis=0).max() / _MAX_PRONG_CELLS)
    cells = ((front[:, :2] - front[:, :2].min(axis=0)) / cell_size).astype(int)
    is_filled = np.zeros(cells.max(axis=0) + 1, bool)
    is_filled[tuple(cells.T)] = True
    piece_of_cell, count = ndimage.label(is_filled, np.ones((3, 3)))
    pieces = [front[piece_of_cell[tuple(cells.T)] == piece + 1] for piece in range(count)]
    prongs = [piece for piece in pieces if len(piece) >= _MIN_PRONG_POINTS and np.ptp(piece[:, 2]) > prong_length / 2]
    return prongs if len(prongs) > 1 else []


def _middle_of(fingertips: list[np.ndarray]) -> np.ndarray:
    """Return the x and y of the middle of the fingertips. It is exactly zero where they surround the z axis."""
    if not fingertips:
        return np.zeros(2)
    centres = np.array([fingertip[:, :2].mean(axis=0) for fingertip in fingertips])
    middle = centres.mean(axis=0)
    spread = np.linalg.norm(centres - middle, axis=1).max()
    if np.linalg.norm(middle) < max(_MAX_OFF_CENTRE * spread, _MAX_OFF_AXIS):
        return np.zeros(2)
    return middle.round(_TIP_DECIMALS)


def _tip_frame(body: Body, poses: np.ndarray, hand: Hand, approach: str) -> int | None:
    """Return the bare frame with which the robot's maker has marked the point between the fingers, if there is one."""
    wrist_from_tip = poses[hand.link] @ rigid_transform(APPROACH_ROTATIONS[hand.approach])
    direction = wrist_from_tip[:3, 2]
    tip = wrist_from_tip[:3, :3] @ hand.tip + wrist_from_tip[:3, 3]
    rotations = list(APPROACH_ROTATIONS.values()) if approach == "auto" else [APPROACH_ROTATIONS[approach]]
    distances = {}
    for link in body.rigid_group(body.head(hand.link)):
        alignment = max(direction @ poses[link, :3, :3] @ rotation[:, 2] for rotation in rotations)
        distance = length(poses[link, :3, 3] - tip)
        is_near = distance < _MAX_TIP_FRAME_DISTANCE * (tip @ direction)
        if is_near and alignment > _MIN_ALIGNMENT and not body.links[link].meshes:
            distances[link] = distance
    return min(distances, key=distances.__getitem__, default=None)
