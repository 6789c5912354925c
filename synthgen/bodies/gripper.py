"""Finds how a gripper's joints open and close it, and the points with which it touches what it holds.

Everything is in the tool's frame, whose origin is the tip and whose z is the direction of approach.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from synthgen.bodies.arm import Arm
from synthgen.bodies.body import Body
from synthgen.bodies.link_points import LinkPoints, joints_above, rest_joints, subtree
from synthgen.bodies.mesh import Mesh, area_vectors, concatenate_meshes
from synthgen.bodies.shape import Shape
from synthgen.geometry.transforms import X, Y, Z, dot, invert, length, rotate, transform_points, unit

_FINGERTIP_SHARE = 0.1  # The last part of a finger's length.
_TRIED_VALUES = 61  # Of a joint, in the search for the one that closes it.
_END_ZONE = 6  # Of those values. A joint that closes this near to a limit closes at it.
_MAX_JAW_SWING = np.radians(110)  # A file may let a jaw turn all round.
_FIST_SHARE = 0.7  # Of their range. The joints of a finger that has several bend this far to close.
_MIN_AXIS_COSINE = np.cos(np.radians(15))  # Fingers that close this nearly along x or y close along it.
_SAMPLES_PER_LINK = 20_000
_MAX_POINTS = 1000  # On the pads, and as many on the front. Each costs a ray whenever a grasp is tested.
_MAX_EDGES = 4000  # The same for the edges, which are tested only once.
_PAD_SHARE = 0.7  # Of the hand's depth, from the front.
_MIN_FACING_COSINE = 0.2
_FRONT_RADIUS = 2.0  # Times the hand's depth. What lies further from the tip gets fewer of the points.


@dataclass(frozen=True, eq=False)
class Fingers:
    """The joints that move a tool's fingers, and their (k,) values. A rigid tool has none."""

    joints: list[int]
    closed: np.ndarray
    open: np.ndarray

    def at(self, opening: np.ndarray) -> np.ndarray:
        """Return the (..., k) values of the joints, for openings from 0 (closed) to 1."""
        return self.closed + opening[..., None] * (self.open - self.closed)


@dataclass(frozen=True, eq=False)
class ToolPoints:
    """Points on a tool's surface."""

    links: np.ndarray  # (m,)
    positions: np.ndarray  # (m, 3) in those links' frames

    def at(self, tip_from_link: np.ndarray) -> np.ndarray:
        """Return their (n, m, 3) positions, given the (n, L, 4, 4) poses of the links."""
        points = np.zeros((len(tip_from_link), len(self.links), 3))
        for link in np.unique(self.links):
            is_on_link = self.links == link
            points[:, is_on_link] = transform_points(tip_from_link[:, link], self.positions[is_on_link])
        return points


@dataclass(frozen=True, eq=False)
class Gripper:
    """What grasping needs of a tool."""

    body: Body
    fingers: Fingers
    axis: np.ndarray  # (3,) along which the fingers close. It is square to the approach.
    front: float  # The z of the closed fingers' ends.
    depth: float  # Metres from there to the palm.
    pads: ToolPoints  # On the sides of the fingers that face each other.
    pad_sides: np.ndarray  # (m,) 1 for those on the finger toward which `axis` points, and -1 for the others
    face: ToolPoints  # On all that faces forward.
    edges: ToolPoints  # The starts of the edges that a thing could meet, and then their ends.

    def tip_from_link(self, opening: np.ndarray) -> np.ndarray:
        """Return the (n, L, 4, 4) poses of the links at (n,) openings."""
        return _poses(self.body, self.fingers.joints, self.fingers.at(opening))


def find_gripper(arm: Arm, shapes: Mapping[int, Shape]) -> Gripper:
    """Describe an arm's tool, which must have something to draw. `shapes` are those of its links."""
    body = arm.body
    moving = set().union(*(joints_above(body, link) for link in arm.tool_links))
    joints = sorted(moving - joints_above(body, arm.tip))
    fingertips = _find_fingertips(arm, joints)
    ends = np.array([_closed_and_open(body, joint, fingertips) for joint in joints]).reshape(-1, 2)
    fingers = Fingers(joints, closed=ends[:, 0], open=ends[:, 1])
    closed, ajar, half_open = _poses(body, joints, fingers.at(np.array([0.0, 0.2, 0.5])))

    surface, normals = _sample_tool(arm, shapes)
    at_closed, at_ajar, at_half_open = surface.at(np.array([closed, ajar, half_open]))
    normals = rotate(closed[surface.links], normals[:, None])[:, 0]
    front = float(at_closed[:, 2].max())
    tool_length = float(np.ptp(at_closed[:, 2]))
    is_at_front = at_closed[:, 2] > front - _FINGERTIP_SHARE * tool_length
    motion = at_ajar - at_closed
    axis = _main_axis(motion[is_at_front] if joints else at_closed[is_at_front] - at_closed[is_at_front].mean(axis=0))

    between_fingers = (at_half_open[is_at_front].min(axis=0) + at_half_open[is_at_front].max(axis=0)) / 2
    depth = min(_distance_to_palm(arm, half_open, np.append(between_fingers[:2], front)), tool_length)
    # A point is on the side toward which it opens. One that does not move is opposite a single jaw, or where it is.
    moves = np.abs(motion @ axis) > 1e-5
    sides = np.sign(np.where(moves, motion @ axis, at_closed @ axis))
    if len(fingertips.links) == 1:
        sides[~moves] = -np.sign((motion @ axis).sum())
    is_pad = (at_closed[:, 2] > front - _PAD_SHARE * depth) & (-sides * (normals @ axis) > _MIN_FACING_COSINE)
    pads = _thinned(np.flatnonzero(is_pad))
    is_face = normals[:, 2] > _MIN_FACING_COSINE
    is_near = length(at_closed) < _FRONT_RADIUS * max(depth, _FINGERTIP_SHARE * tool_length)
    face = np.concatenate([_thinned(np.flatnonzero(is_face & zone), 0.5) for zone in (is_near, ~is_near)])
    return Gripper(
        body=body,
        fingers=fingers,
        axis=axis,
        front=front,
        depth=depth,
        pads=ToolPoints(surface.links[pads], surface.positions[pads]),
        pad_sides=sides[pads],
        face=ToolPoints(surface.links[face], surface.positions[face]),
        edges=_front_edges(arm, shapes, closed, front - depth - _FINGERTIP_SHARE * tool_length),
    )


def _poses(body: Body, joints: list[int], values: np.ndarray) -> np.ndarray:
    """Return (n, L, 4, 4) `tip_from_link`, with (n, k) values for these joints and the others in mid range."""
    all_values = np.tile(body.mid_range, (len(values), 1))
    all_values[:, joints] = values
    base_from_link = body.forward(all_values)
    return invert(base_from_link[:, -1:]) @ base_from_link


def _find_fingertips(arm: Arm, joints: list[int]) -> ToolPoints:
    """Return one point for each finger: the middle of its far end."""
    body = arm.body
    poses = body.forward(body.mid_range)
    points = LinkPoints(body)
    links = []
    positions = []
    for root in body.moving_children(body.head(arm.tip)):
        drawn = [link for link in subtree(body, root) if body.links[link].meshes]
        if body.links[root].joint not in joints or not drawn:
            continue
        wrist = poses[body.head(arm.tip) if body.links[root].slides else root, :3, 3]
        last = max(drawn, key=lambda link: length(points.at(poses, [link]) - wrist).max())
        surface = points.at(poses, [last])
        distances = length(surface - wrist)
        end = surface[distances >= distances.max() - _FINGERTIP_SHARE * np.ptp(distances)].mean(axis=0)
        links.append(last)
        positions.append(transform_points(invert(poses[last]), end[None])[0])
    return ToolPoints(np.array(links, int), np.reshape(positions, (-1, 3)))


def _closed_and_open(body: Body, joint: int, fingertips: ToolPoints) -> tuple[float, float]:
    """Return a finger joint's value where the gripper is closed, and that where it is open."""
    lower, upper = body.limits[:, joint]
    rest = rest_joints(body)[joint]
    arm_joints = joints_above(body, len(body.links) - 1)
    finger_joints = [joints_above(body, link) - arm_joints for link in fingertips.links]
    is_moved = np.array([joint in joints for joints in finger_joints], bool)
    if not is_moved.any():
        return rest, rest
    if any(joint in joints and len(joints) > 1 for joints in finger_joints):
        # Such a finger is straight at rest, and curls the way that it has room to. One that spreads has room both ways.
        return rest + _FIST_SHARE * (lower + upper - 2 * rest), rest

    values = np.linspace(lower, upper, _TRIED_VALUES)
    ends = fingertips.at(_poses(body, [joint], values[:, None]))
    meeting_point = ends.mean(axis=1, keepdims=True) if len(is_moved) > 1 else 0.0  # A single jaw closes on the tip.
    distances = length(ends - meeting_point)[:, is_moved].mean(axis=1)
    nearest = int(distances.argmin())
    closed = lower if nearest < _END_ZONE else upper if nearest >= _TRIED_VALUES - _END_ZONE else values[nearest]
    opened = lower if distances[0] > distances[-1] else upper
    if not body.joints[joint].slides:
        opened = np.clip(opened, closed - _MAX_JAW_SWING, closed + _MAX_JAW_SWING)
    return closed, opened


def _sample_tool(arm: Arm, shapes: Mapping[int, Shape]) -> tuple[ToolPoints, np.ndarray]:
    """Return points spread evenly over the tool, and their (m, 3) outward normals in their links' frames."""
    outsides = {link: shapes[link].plain.levels[0] for link in arm.tool_links}
    meshes = {link: Mesh.plain(outside.vertices, outside.faces) for link, outside in outsides.items()}
    areas = {link: area_vectors(mesh.triangles) for link, mesh in meshes.items()}
    largest = max(length(vectors).sum() for vectors in areas.values())
    links = []
    positions = []
    normals = []
    for link, mesh in meshes.items():
        points, faces = mesh.sample(1 + int(_SAMPLES_PER_LINK * length(areas[link]).sum() / largest))
        # Every other point moves to the nearest edge of its face, since edges touch first.
        points[::2] = _onto_nearest_edge(points[::2], mesh.triangles[faces[::2]])
        links.append(np.full(len(points), link))
        positions.append(points)
        normals.append(unit(areas[link][faces]))
    return ToolPoints(np.concatenate(links), np.vstack(positions)), np.vstack(normals)


def _front_edges(arm: Arm, shapes: Mapping[int, Shape], tip_from_link: np.ndarray, min_z: float) -> ToolPoints:
    """Return the ends of the tool's edges that reach beyond `min_z`. Of very many, it keeps the long and the near."""
    links = []
    ends = []
    importance = []
    for link in arm.tool_links:
        mesh = shapes[link].mesh
        pairs = np.stack([mesh.faces, np.roll(mesh.faces, -1, axis=1)], axis=2).reshape(-1, 2)
        edges = mesh.vertices[np.unique(np.sort(pairs, axis=1), axis=0)]
        from_tip = transform_points(tip_from_link[link], edges)
        is_in_front = from_tip[..., 2].max(axis=1) > min_z
        from_tip = from_tip[is_in_front]
        ends.append(edges[is_in_front])
        links.append(np.full(len(from_tip), link))
        importance.append(length(from_tip[:, 1] - from_tip[:, 0]) / (length(from_tip).min(axis=1) ** 3 + 1e-9))
    kept = np.argsort(-np.concatenate(importance), kind="stable")[:_MAX_EDGES]
    return ToolPoints(np.tile(np.concatenate(links)[kept], 2), np.concatenate(ends)[kept].swapaxes(0, 1).reshape(-1, 3))


def _onto_nearest_edge(points: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """Return the nearest point on the edges of each of (m, 3, 3) triangles."""
    edges = np.roll(triangles, -1, axis=1) - triangles
    shares = (dot(points[:, None] - triangles, edges) / dot(edges, edges)).clip(0, 1)
    on_edges = triangles + shares[..., None] * edges
    return on_edges[np.arange(len(points)), length(on_edges - points[:, None]).argmin(axis=1)]


def _main_axis(vectors: np.ndarray) -> np.ndarray:
    """Return the direction in the xy plane along which (m, 3) vectors mostly lie, either way."""
    _, directions = np.linalg.eigh(vectors[:, :2].T @ vectors[:, :2])
    axis = np.append(directions[:, -1], 0.0)
    return next((named for named in (X, Y) if abs(dot(axis, named)) > _MIN_AXIS_COSINE), axis)


def _distance_to_palm(arm: Arm, tip_from_link: np.ndarray, start: np.ndarray) -> float:
    """Return how far back from a point the tool begins, or infinity."""
    meshes = [mesh.moved(tip_from_link[link]) for link in arm.tool_links for mesh in arm.body.links[link].meshes]
    distances, _ = concatenate_meshes(meshes).cast(start[None] + 1e-6 * Z, -Z[None])
    return float(distances[0])


def _thinned(indices: np.ndarray, share: float = 1.0) -> np.ndarray:
    """Return at most `share` of _MAX_POINTS of the indices. A regular choice would leave stripes."""
    return np.sort(np.random.default_rng(0).permutation(indices)[: int(share * _MAX_POINTS)])
