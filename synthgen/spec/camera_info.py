"""What ROS's CameraInfo says of a camera, and the lens that follows from it for one image."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from synthgen.errors import InputError
from synthgen.geometry.camera import check_intrinsics

PLUMB_BOB = "plumb_bob"  # OpenCV's k1, k2, p1, p2 and k3, which is the model that synthgen renders and fits.
RATIONAL = "rational_polynomial"  # The same, then k4, k5 and k6, and perhaps OpenCV's prism and tilt terms.
EQUIDISTANT = "equidistant"  # OpenCV's fisheye model, with k1 to k4.

_MAX_RECTIFICATION = 1e-3  # Radians. A smaller turn of the rectified camera is not worth a warning.


@dataclass(frozen=True, eq=False)
class CameraInfo:
    """A camera's lens. Sizes are (width, height) in pixels."""

    K: np.ndarray | None = None  # (3, 3), or None if it is not known
    distortion: np.ndarray | None = None  # the model's coefficients, or None if none were given
    model: str = PLUMB_BOB
    size: tuple[int, int] | None = None  # of the image that K is for
    P: np.ndarray | None = field(default=None, repr=False)  # (3, 4): the projection of the rectified image
    R: np.ndarray | None = field(default=None, repr=False)  # (3, 3): `rectified_from_camera`
    binning: tuple[int, int] = (1, 1)
    roi: tuple[int, int, int, int] | None = None  # the left, top, width and height of the window that is read out
    frame_id: str = ""  # the name of its optical frame in tf
    depth_scale: float | None = None  # metres for one unit of a depth image, which BOP's files give
    source: str = "K"  # what messages call it
    warnings: tuple[str, ...] = ()

    def as_data(self) -> dict[str, Any]:
        """Return the lens as JSON data, which reads as the same lens."""
        return {
            "image_size": None if self.size is None else list(self.size),
            "K": None if self.K is None else self.K.tolist(),
            "distortion_model": self.model,
            "distortion": None if self.distortion is None else self.distortion.tolist(),
        }

    def with_warning(self, message: str) -> Self:
        """Return the same camera with one more warning."""
        return replace(self, warnings=(*self.warnings, message))

    def rectified(self) -> Self:
        """Return the camera of the images that ROS has rectified, such as those of an `image_rect` topic."""
        if self.K is None:
            return self
        if self.P is None or not self.P.any():
            if self.model == PLUMB_BOB and (self.distortion is None or not self.distortion.any()):
                return self  # There was nothing to rectify.
            raise InputError(f"{self.source} has no projection matrix P, which is the K of rectified images.")
        try:
            check_intrinsics(self.P[:, :3].tolist())
        except ValueError as error:
            raise InputError(f"{self.source}: the first three columns of P: {error}.") from None
        camera = replace(self, K=self.P[:, :3], distortion=None, model=PLUMB_BOB)
        if self.P[:, 3].any():
            # The second camera of a stereo pair carries the first one's frame_id, and its own place in P.
            camera = replace(camera, frame_id="")
        if self.R is not None and self.R.any() and np.abs(self.R - np.eye(3)).max() > _MAX_RECTIFICATION:
            return camera.with_warning(
                f"{self.source}: rectification turns this camera by its R. Poses are those of the rectified camera."
            )
        return camera

    def for_image(self, width: int, height: int) -> Self:
        """Return the camera with the K of an image of this size, after the region of interest and the binning.

        An image of another size and the same shape is taken to be scaled, with a warning. Any other is refused.
        """
        size = (width, height)
        if self.K is None or self.size is None or self.size == size:
            return replace(self, size=size, binning=(1, 1), roi=None)

        left, top, *window = self.roi or (0, 0, *self.size)
        expected = np.array(window) // self.binning
        sizes = f"{self.source} is for images of {expected[0]} x {expected[1]}, and these are {width} x {height}."
        camera = self
        scale = 1 / np.array(self.binning)
        if tuple(expected) != size:
            # Scaling rounds each side to a whole pixel.
            if abs(width * expected[1] - height * expected[0]) > expected.max():
                raise InputError(
                    f"{sizes} They are cropped or turned, so its K does not hold. Give the K of this size."
                )
            scale = np.array(size) / window
            camera = self.with_warning(f"{sizes} Its K was scaled, which is wrong if the images are cropped.")

        K = self.K.copy()
        K[[0, 1], [0, 1]] *= scale
        # Scaling is about the image's corner, which lies half a pixel before the first pixel's centre.
        K[:2, 2] = (K[:2, 2] - (left, top) + 0.5) * scale - 0.5
        return replace(camera, K=K, size=size, P=None, binning=(1, 1), roi=None)
