"""The part of a photograph around one object, at a bounded resolution, and the object as a pose would show it there."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import cv2
import numpy as np
from numpy.typing import ArrayLike

from synthgen.fitting.crops import Crop, ImagePyramid, crop_image
from synthgen.geometry.camera import project, rays
from synthgen.methods.rigid.objects import RigidObject
from synthgen.methods.rigid.pose_fit import PoseFit

_MAX_DIAMETER_PX = 180  # A larger object is shrunk to this, which bounds the time.
_MARGIN = 0.15  # Of the diameter, around the object's box: room to move in, and a sample of the background.
_MIN_MARGIN_PX = 12


@dataclass(frozen=True, eq=False)
class ImagePatch:
    """All pixels are the patch's own."""

    image: np.ndarray  # (h, w, 3) uint8
    K: np.ndarray
    diameter_px: float
    visible: np.ndarray  # (h, w) float32: the probability that the pixel shows the object
    in_frame: np.ndarray  # (h, w) float32: 1 where the photograph has the pixel, and otherwise 0

    @classmethod
    def around(cls, fit: PoseFit, pyramid: ImagePyramid, K: np.ndarray) -> Self:
        """The whole object must lie in front of the camera."""
        pixels, _ = project(fit.object.mesh.vertices, fit.camera_from_object, K)
        coordinates = np.ascontiguousarray(pixels.T)
        extent = np.ptp(coordinates, axis=1)
        diameter_px = max(fit.object.diameter * K[0, 0] / fit.centre[2], extent.max())
        step = max(1.0, diameter_px / _MAX_DIAMETER_PX)
        margin = max(_MARGIN * diameter_px, _MIN_MARGIN_PX)
        # With odd sides and a centre on a whole pixel, a patch at the photograph's own scale is not blurred.
        width, height = 2 * np.ceil((extent / 2 + margin) / step).astype(int) + 1
        crop = Crop(np.rint(coordinates.min(axis=1) + extent / 2), step, (int(width), int(height)))

        image_from_crop = np.vstack([crop.image_from_crop(), [0, 0, 1]])
        cell_from_crop = cv2.invertAffineTransform(fit.visible.image_from_cell) @ image_from_crop
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        visible = cv2.warpAffine(fit.visible.probabilities, cell_from_crop, crop.size, flags=flags)
        columns = image_from_crop[0, 2] + step * np.arange(width)
        rows = image_from_crop[1, 2] + step * np.arange(height)
        has_column = (columns >= 0) & (columns <= pyramid.size[0] - 1)
        has_row = (rows >= 0) & (rows <= pyramid.size[1] - 1)
        in_frame = np.outer(has_row, has_column).astype(np.float32)
        return cls(
            image=crop_image(pyramid, crop),
            K=np.linalg.solve(image_from_crop, K),
            diameter_px=diameter_px / step,
            visible=visible * in_frame,
            in_frame=in_frame,
        )


class Rendering(NamedTuple):
    """What the rays through a grid of cells over the object hit. Each array begins with the grid's rows and columns."""

    pixels: np.ndarray  # (..., 2) float32: the cells' centres
    faces: np.ndarray  # -1 beside the object
    points: np.ndarray  # (..., 3) in the camera's frame, and zero beside the object
    cell_px: float

    @classmethod
    def of(
        cls, rigid: RigidObject, camera_from_object: np.ndarray, K: np.ndarray, outline: np.ndarray, cell_px: float
    ) -> Self:
        """The grid covers the (n, 2) pixels `outline`."""
        low = outline.min(axis=0) - cell_px
        high = outline.max(axis=0) + 2 * cell_px
        pixels = np.dstack(np.meshgrid(np.arange(low[0], high[0], cell_px), np.arange(low[1], high[1], cell_px)))
        depths, faces = rigid.cast(camera_from_object, K, pixels.reshape(-1, 2))
        points = rays(pixels.reshape(-1, 2), K) * np.where(faces >= 0, depths, 0)[:, None]
        shape = pixels.shape[:2]
        return cls(pixels.astype(np.float32), faces.reshape(shape), points.reshape(*shape, 3), cell_px)

    def silhouette(self, patch: ImagePatch) -> np.ndarray:
        """Return (h, w) float32: how much of each of the patch's pixels the object covers."""
        left, top = self.pixels[0, 0]
        pixel_from_cell = np.array([[self.cell_px, 0, left], [0, self.cell_px, top]])
        return cv2.warpAffine((self.faces >= 0).astype(np.float32), pixel_from_cell, patch.visible.shape[::-1])


def sample(array: np.ndarray, pixels: ArrayLike) -> np.ndarray:
    """Interpolate an image at (rows, columns, 2) pixels. Its border is repeated beyond it."""
    return cv2.remap(array, np.asarray(pixels, np.float32), None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
