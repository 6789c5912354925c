"""A pose of one copy of an object as it passes from stage to stage, and the six numbers by which a fit changes it.

A change is a rotation vector about the object's centre, and then a shift of that centre, both along the camera's axes.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np

from synthgen.geometry.transforms import cross_matrix, rigid_transform, transform_points
from synthgen.methods.rigid.objects import RigidObject


class VisibleMask(NamedTuple):
    """The network's probability that each cell of a window shows the object, and not something in front of it."""

    probabilities: np.ndarray  # (rows, columns) float32
    image_from_cell: np.ndarray  # (2, 3), from a cell's column and row to the image's pixels

    def pixels_above(self, probability: float) -> np.ndarray:
        """Return the (n, 2) pixels of the image at the centres of the cells that are more probable than this."""
        rows, columns = np.nonzero(self.probabilities > probability)
        return np.column_stack([columns, rows, np.ones(len(rows))]) @ self.image_from_cell.T

    def at(self, pixels: np.ndarray) -> np.ndarray:
        """Return the (n,) probabilities at (n, 2) pixels of the image. They are zero outside the window."""
        if not len(pixels):
            return np.zeros(0, np.float32)
        cell_from_image = cv2.invertAffineTransform(self.image_from_cell)
        cells = (pixels @ cell_from_image[:, :2].T + cell_from_image[:, 2]).astype(np.float32)
        return cv2.remap(self.probabilities, cells[None], None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_CONSTANT)[0]


@dataclass(frozen=True, eq=False)
class PoseFit:
    """An estimate in a camera without distortion."""

    object: RigidObject
    camera_from_object: np.ndarray  # (4, 4)
    information: np.ndarray  # (6, 6): the inverse of the covariance of a change, in radians and metres
    visible: VisibleMask
    evidence: Mapping[str, float] = field(default_factory=dict)  # what each stage measured, for the confidence

    @property
    def centre(self) -> np.ndarray:
        """(3,): the object's centre in the camera's frame."""
        return transform_points(self.camera_from_object, self.object.centre[None])[0]


def apply_change(camera_from_object: np.ndarray, centre: np.ndarray, change: np.ndarray) -> np.ndarray:
    """Return a pose after a (6,) change. `centre` is the object's, in its own frame."""
    pivot = camera_from_object[:3, :3] @ centre + camera_from_object[:3, 3]
    rotation = cv2.Rodrigues(change[:3])[0] @ camera_from_object[:3, :3]
    return rigid_transform(rotation, pivot + change[3:] - rotation @ centre)


def change_between(start: np.ndarray, end: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """Return the (6,) change with which `apply_change` takes the pose `start` to the pose `end`."""
    rotation_vector = cv2.Rodrigues(end[:3, :3] @ start[:3, :3].T)[0][:, 0]
    shift = (end - start)[:3] @ np.append(centre, 1)
    return np.concatenate([rotation_vector, shift])


def point_jacobians(points: np.ndarray, pivot: np.ndarray) -> np.ndarray:
    """Return (n, 3, 6): how a change moves (n, 3) points. They and the object's centre `pivot` are in the camera."""
    jacobians = np.empty((len(points), 3, 6))
    jacobians[:, :, :3] = -cross_matrix(points - pivot)
    jacobians[:, :, 3:] = np.eye(3)
    return jacobians


def pixel_jacobians(points: np.ndarray, pivot: np.ndarray, K: np.ndarray) -> np.ndarray:
    """Return (n, 2, 6): how a change moves the pixels of those points."""
    u, v = points[:, :2].T / points[:, 2]
    x, y, z = (points - pivot).T
    zeros = np.zeros(len(points))
    ones = np.ones(len(points))
    # Written out, this takes a third of the time of a product with `point_jacobians`.
    of_u = [-u * y, z + u * x, -y, ones, zeros, -u]
    of_v = [-z - v * y, v * x, x, zeros, ones, -v]
    scales = K.diagonal()[:2, None, None] / points[:, 2]
    return np.ascontiguousarray((scales * np.array([of_u, of_v])).transpose(2, 0, 1))
