"""Chooses keypoints for any robot, from its joints and meshes alone.

Links that move as one get their joint, both ends of its axis, and the middle of each link. A point on an axis stays
put when a round link turns about it, so the network is not asked for what no image shows.
"""

import numpy as np

from synthgen.bodies.body import Body, sample_configurations
from synthgen.bodies.mesh import Mesh
from synthgen.fitting.simplified_body import Vector3
from synthgen.geometry.transforms import invert, length, transform_points

_MIN_SEPARATION = 0.035  # Of the arm's length. Points that never get further apart would share a heat map's cell.
_CONFIGURATIONS = 20  # Enough for two points that can move apart to do so in one of them.
_SURFACE_SAMPLES = 200  # A link's middle is the mean of these. It need only be the same in training and in use.
_DECIMALS = 5  # Keypoints are stored to a hundredth of a millimetre.


def choose_keypoints(body: Body, meshes: dict[int, Mesh], arm_length: float) -> list[tuple[int, Vector3]]:
    """Return each keypoint as a link's index and a point in that link's frame, in metres.

    `meshes` holds the mesh of each link that is to have keypoints, by the link's index.
    """
    link_poses = body.forward(sample_configurations(body.limits, _CONFIGURATIONS))
    keypoints: list[tuple[int, Vector3]] = []
    trajectories: list[np.ndarray] = []
    for head in dict.fromkeys(body.head(link) for link in meshes):
        for point in _points_of_rigid_group(body, meshes, head, link_poses[0]):
            trajectory = transform_points(link_poses[:, head], point[None])
            is_distinct = all(length(trajectory - other).max() > _MIN_SEPARATION * arm_length for other in trajectories)
            if is_distinct:
                keypoints.append((head, point.round(_DECIMALS).tolist()))
                trajectories.append(trajectory)
    return keypoints


def _points_of_rigid_group(body: Body, meshes: dict[int, Mesh], head: int, link_poses: np.ndarray) -> list[np.ndarray]:
    """Return the possible keypoints of the links that are fixed to `head`, in its frame.

    `link_poses` is (L, 4, 4) `base_from_link`, in any one configuration.
    """
    head_from_base = invert(link_poses[head])
    group = [mesh.moved(head_from_base @ link_poses[link]) for link, mesh in meshes.items() if body.head(link) == head]

    # The base has no joint of its own, and takes the axis of the first one.
    joint_link = head if head != 0 else next(iter(body.moving_children(0)), 0)
    head_from_joint = head_from_base @ link_poses[joint_link]
    origin = head_from_joint[:3, 3]
    axis = head_from_joint[:3, :3] @ body.links[joint_link].axis

    vertices = np.concatenate([mesh.vertices for mesh in group])
    along_axis = (vertices - origin) @ axis
    low = along_axis.min()
    high = along_axis.max()
    nearest_to_joint = np.clip(0, low, high)
    points = [origin + distance * axis for distance in (nearest_to_joint, low, high)]
    for mesh in group:
        surface_points = mesh.sample(_SURFACE_SAMPLES)[0]
        points.append(surface_points.mean(axis=0))
    return points
