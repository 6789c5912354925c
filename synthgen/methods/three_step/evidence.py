"""What one image shows of the robot and of objects. A `Belief` cannot say that, since it assumes one of each."""

from typing import NamedTuple

import numpy as np

from synthgen.geometry.planar import Pose


class Sighting(NamedTuple):
    """A thing in an image that may be the object. Lengths are in metres."""

    pose: Pose
    covariance: np.ndarray  # (2, 2) of its x and y
    log_odds: float  # of it being the object, rather than another thing that the detector took for one

    def in_parent_frame(self, frame: Pose, period: float) -> "Sighting":
        """Return this sighting, which is in `frame`, in the frame that `frame` is given in. See `Evidence.period`."""
        cosine = np.cos(frame.theta)
        sine = np.sin(frame.theta)
        rotation = np.array([[cosine, -sine], [sine, cosine]])
        pose = frame.compose(self.pose).wrapped(period)
        return Sighting(pose, rotation @ self.covariance @ rotation.T, self.log_odds)

    def squared_distance(self, pose: Pose, slack: float = 0.0) -> float:
        """Return the squared Mahalanobis distance to a pose's position, whose own standard deviation is `slack`."""
        offset = np.array([pose.x - self.pose.x, pose.y - self.pose.y])
        return float(offset @ np.linalg.solve(self.covariance + slack**2 * np.eye(2), offset))


class Evidence(NamedTuple):
    """One image's sightings, in the frame of its reference: the robot's base, or in a close-up the tool."""

    reference_log_odds: float  # of the reference being the one that the network was trained on
    line_of_sight: np.ndarray  # (3,) a unit vector from the camera to the reference
    sightings: tuple[Sighting, ...]  # each of another place in the image
    period: float  # radians after which the object looks the same
    angle_exponent: float  # see `Verifier`
    is_of_cell: bool = False  # whether the reference is the whole cell, as it is for a fixed camera
