"""Compares the depth that a posed object would have with the measured depth, and scores the pose by it."""

from functools import cached_property

import numpy as np

from synthgen.geometry.camera import project
from synthgen.geometry.transforms import dot, rotate
from synthgen.methods.rigid.depth_image import DepthWindow
from synthgen.methods.rigid.surface_field import outer_surface

INLIER_STDS = 2.5  # A depth within this many standard deviations of a surface lies on it.
_MIN_INCIDENCE_COSINE = 0.3
_BOUNDING_SAMPLES = 300  # Points of the surface by which its extent in the image is judged.
_BOUNDING_MARGIN = 3  # In cells, for what those points miss and for the outline's surroundings.

# What a cell counts in the score.
UNMASKED_WEIGHT = 0.3  # Outside the network's mask, relative to one inside. It may show the floor or a neighbour.
_SEEN_THROUGH_PENALTY = 2.0  # Only a wrong pose explains a depth behind the surface.


class DepthComparison:
    """One pose in a window. Its arrays have an entry for each of the n measured cells that the object covers."""

    def __init__(self, window: DepthWindow, camera_from_object: np.ndarray) -> None:
        self.window = window
        self.camera_from_object = camera_from_object
        self.box = _bounding_cells(window, camera_from_object)
        pixels = window.pixels[self.box]
        model_depth, faces = window.object.cast(camera_from_object, window.image.K, pixels.reshape(-1, 2))
        self.model_depth = model_depth.reshape(pixels.shape[:2])  # of the box's cells, and inf beside the object
        self.is_compared = np.isfinite(self.model_depth) & (window.depth[self.box] > 0)

        directions = window.rays[self.box][self.is_compared]
        self.depth = window.depth[self.box][self.is_compared]
        self.mask = window.mask[self.box][self.is_compared]
        self.points = directions * self.model_depth[self.is_compared][:, None]  # on the object
        self.measured = directions * self.depth[:, None]
        self.normals = rotate(camera_from_object, window.object.face_normals[faces[self.is_compared.ravel()]])

        tolerances = INLIER_STDS * window.std / np.maximum(np.abs(dot(self.normals, directions)), _MIN_INCIDENCE_COSINE)
        self.residuals = (self.depth - self.points[:, 2]) / tolerances  # positive behind the surface
        self.agreement = np.maximum(1 - self.residuals**2, 0)
        free_space = (window.nearest[self.box][self.is_compared] - self.points[:, 2]) / tolerances
        self.seen_through = (free_space - 1).clip(0, 1)

    @cached_property
    def score(self) -> float:
        """At most 1, which is when the object explains all of the mask, and all of it lies at the measured depth."""
        weights = UNMASKED_WEIGHT + (1 - UNMASKED_WEIGHT) * self.mask
        support = weights @ self.agreement - _SEEN_THROUGH_PENALTY * self.seen_through.sum()
        union = self._measured_mask_area + UNMASKED_WEIGHT * (1 - self.mask).sum()
        return float(np.clip(support / max(union, 1), -1, 1))

    @property
    def explained_share(self) -> float:
        """The share of the mask's measured cells that lie on the object."""
        return float(self.mask[np.abs(self.residuals) < 1].sum() / max(self._measured_mask_area, 1))

    @property
    def agreeing_share(self) -> float:
        """The share of the object's measured cells that lie at the measured depth."""
        return float((np.abs(self.residuals) < 1).sum() / max(len(self.depth), 1))

    @property
    def seen_through_share(self) -> float:
        """The share of the object's measured cells at which the sensor sees something behind it."""
        return float(self.seen_through.sum() / max(len(self.depth), 1))

    @cached_property
    def _measured_mask_area(self) -> float:
        return float(self.window.mask[self.window.depth > 0].sum())


def _bounding_cells(window: DepthWindow, camera_from_object: np.ndarray) -> tuple[slice, slice]:
    """Return the rows and the columns of the window in which the object may show. They hold at least one cell."""
    pixels, _ = project(outer_surface(window.object).points[:_BOUNDING_SAMPLES], camera_from_object, window.image.K)
    slices = []
    for lattice, coordinates in ((window.rows, pixels[:, 1]), (window.columns, pixels[:, 0])):
        first, last = np.searchsorted(lattice, [coordinates.min(), coordinates.max()])
        slices.append(slice(max(first - _BOUNDING_MARGIN, 0), last + _BOUNDING_MARGIN))
    return slices[0], slices[1]
