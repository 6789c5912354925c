"""The block's model: a box that stands on the support, described by nine parameters.

A point on a box is given in box coordinates, which run from -1 to 1 between opposite faces.
"""

from typing import NamedTuple

import numpy as np

from synthgen.fitting.least_squares import Gaussian
from synthgen.geometry import transforms
from synthgen.geometry.transforms import BOX_EDGES

PARAMETER_COUNT = 9
# The centre in the support's frame, in metres, and the angle about the vertical, in radians.
X = 0
Y = 1
HEADING = 2
# The logarithms of the sides in metres: along the heading, across it, and up. Either of the first two may be longer.
LOG_LENGTH = 3
LOG_WIDTH = 4
LOG_HEIGHT = 5
# Tilts about the support's x and y axes, in radians, and the gap below the box, in metres. All three stay near zero.
# They absorb small errors of the cameras, and a support that is not quite where the robot's mount says.
ROLL = 6
PITCH = 7
LIFT = 8

POSITION = slice(X, Y + 1)
PLANAR_POSE = slice(X, HEADING + 1)
LOG_FOOTPRINT = slice(LOG_LENGTH, LOG_WIDTH + 1)
LOG_SIDES = slice(LOG_LENGTH, LOG_HEIGHT + 1)

_CUBE = transforms.box_corners(np.array([[-1.0, -1.0, -1.0], [1.0, 1.0, 1.0]]))
_IS_UPPER = _CUBE[:, 2] > 0
# (9, 3) box coordinates of the points that the block's network finds.
KEYPOINTS = np.vstack([_CUBE[_IS_UPPER], _CUBE[~_IS_UPPER], np.zeros(3)])
UPPER_CORNERS = slice(0, 4)
LOWER_CORNERS = slice(4, 8)
CENTRE = 8

# A box's corners cannot be told apart, so the network draws three heat maps: the centre, the upper corners and the
# lower corners. This is the heat map of each of `KEYPOINTS`.
HEATMAP_OF_KEYPOINT = [1, 1, 1, 1, 2, 2, 2, 2, 0]
HEATMAP_COUNT = 3

# The prior's standard deviations.
_POSITION_STD = 1.0  # Metres. So wide that the position is free.
_HEADING_STD = 10.0  # Radians. So wide that the heading is free.
_STDS_IN_SIZE_RANGE = 3  # Training's sides, from the shortest to the longest, span this many...
_MIN_LOG_SIDE_STD = 0.3  # ...but a side may be a third off even if training had a single size.
_TILT_STD = np.radians(1.5)  # Enough to absorb a camera's error, and too little to trade against the heading.
LIFT_STD = 0.0015  # Metres. With one camera, a looser lift would leave the distance open.

_DIFFERENCE_STEP = 1e-6


class BlockPrior(NamedTuple):
    """The sizes and the places that blocks had in training, in metres."""

    min_side: float
    max_side: float
    reach: float  # the largest distance from the robot's base, along either axis

    @property
    def mean_log_side(self) -> float:
        """The middle of the range of sides, on the scale of a box's parameters."""
        return np.log([self.min_side, self.max_side]).mean()

    @property
    def log_side_range(self) -> float:
        """The width of that range, on the same scale."""
        return np.log(self.max_side / self.min_side)

    def around(self, parameters: np.ndarray) -> Gaussian:
        """Return the prior of a box: loosely at the pose of `parameters`, sized like training's, and lying flat."""
        mean = np.zeros(PARAMETER_COUNT)
        mean[PLANAR_POSE] = parameters[PLANAR_POSE]
        mean[LOG_SIDES] = self.mean_log_side

        stds = np.empty(PARAMETER_COUNT)
        stds[POSITION] = _POSITION_STD
        stds[HEADING] = _HEADING_STD
        stds[LOG_SIDES] = max(self.log_side_range / _STDS_IN_SIZE_RANGE, _MIN_LOG_SIDE_STD)
        stds[[ROLL, PITCH]] = _TILT_STD
        stds[LIFT] = LIFT_STD
        return Gaussian(mean, np.diag(stds**-2))


def support_from_box(parameters: np.ndarray) -> np.ndarray:
    """Return the (..., 4, 4) poses of the centres of boxes with (..., 9) parameters."""
    roll = transforms.rotation_about(transforms.X, parameters[..., ROLL])
    pitch = transforms.rotation_about(transforms.Y, parameters[..., PITCH])
    heading = transforms.rotation_about(transforms.Z, parameters[..., HEADING])
    z = np.exp(parameters[..., LOG_HEIGHT]) / 2 + parameters[..., LIFT]
    centre = transforms.stack_components(parameters[..., X], parameters[..., Y], z)
    return transforms.rigid_transform(roll @ pitch @ heading, centre)


def points(parameters: np.ndarray, coordinates: np.ndarray = KEYPOINTS) -> np.ndarray:
    """Return the (..., n, 3) points in the support's frame at (n, 3) box coordinates, for (..., 9) parameters."""
    sides = np.exp(parameters[..., None, LOG_SIDES])
    return transforms.transform_points(support_from_box(parameters), coordinates * sides / 2)


def points_with_jacobian(parameters: np.ndarray, coordinates: np.ndarray = KEYPOINTS) -> tuple[np.ndarray, np.ndarray]:
    """Return the (n, 3) `points` of one box, and their (n, 3, 9) Jacobian with respect to its parameters."""
    # The last row is zero, so that one call gives the points themselves too.
    steps = _DIFFERENCE_STEP * np.eye(PARAMETER_COUNT + 1, PARAMETER_COUNT)
    stepped = points(parameters + steps, coordinates)
    unchanged = stepped[-1]
    return unchanged, np.moveaxis(stepped[:-1] - unchanged, 0, -1) / _DIFFERENCE_STEP


def visible_edges(parameters: np.ndarray, camera_position: np.ndarray) -> np.ndarray:
    """Return the (e, 2, 3) box coordinates of the ends of the edges that the box does not hide from a camera."""
    pose = support_from_box(parameters)
    half_sides = np.exp(parameters[LOG_SIDES]) / 2
    camera_coordinates = (camera_position - pose[:3, 3]) @ pose[:3, :3] / half_sides
    # The keypoints' order only permutes the bits of a corner's index, so the same pairs share an edge.
    ends = KEYPOINTS[BOX_EDGES]
    # An edge's midpoint is 1 or -1 along the normals of its two faces. A face shows if the camera is beyond it.
    face_shows = ends.mean(axis=1) * camera_coordinates > 1
    return ends[face_shows.any(axis=1)]
