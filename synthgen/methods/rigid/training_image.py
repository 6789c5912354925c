"""One training image with its copies of the objects, from which windows and their targets are cut."""

from typing import Any, NamedTuple

import cv2
import numpy as np

from synthgen.fitting.crops import Crop, ImagePyramid, crop_image
from synthgen.geometry.camera import rays
from synthgen.geometry.transforms import invert, transform_points, unit
from synthgen.methods.rigid.objects import RigidObject
from synthgen.methods.rigid.windows import DETECTION_STRIDE, TYPICAL_SIZE_PX, bounding_circle, cell_pixels

_OCCLUDER_RADII = (0.1, 0.4)  # In sides of the window.
_OCCLUDER_OFFSET_STD = 0.22  # From the window's centre, likewise.
_MIN_UNCOVERED_SHARE = 0.35  # Of the pixels that showed an object before an occluder was pasted over it.

# Of the poses that look the same, the target is the one that is seen most nearly along the first of these directions.
# The second, for the window's x axis, decides where the view is along an axis of symmetry. Both avoid the usual axes.
_CANONICAL_VIEW = unit(np.array([0.8, 0.5, -0.33]))
_CANONICAL_RIGHT = 0.3 * unit(np.array([0.5, -0.8, 0.1]))


class Copy(NamedTuple):
    """One copy of an object in a training image."""

    class_index: int
    mask_id: int
    camera_from_object: np.ndarray
    visible: float


class Window(NamedTuple):
    """A crop's pixels, with the number of the copy that each shows. Copies count from one, and zero is all else."""

    crop: Crop
    pixels: np.ndarray  # (H, W, 3) uint8
    numbers: np.ndarray  # (H, W)


class TrainingImage:
    """`centres` and `sizes` hold the bounding circle of each of `copies`."""

    def __init__(
        self,
        image: np.ndarray,
        mask: np.ndarray,
        camera: dict[str, Any],
        copies: list[Copy],
        objects: list[RigidObject],
    ) -> None:
        self.pyramid = ImagePyramid(image)
        self.copies = copies
        self._mask = mask if mask.dtype == np.uint8 else mask.astype(np.uint16)
        self._objects = objects
        self._K = np.array(camera["K"])
        self._distortion = np.array(camera["distortion"]) if "distortion" in camera else None
        self._number_of_id = np.zeros(np.iinfo(self._mask.dtype).max + 1, np.uint16)
        self.centres = np.zeros((len(copies), 2))
        self.sizes = np.zeros(len(copies))
        for index, copy in enumerate(copies):
            self._number_of_id[copy.mask_id] = index + 1
            circle = bounding_circle(objects[copy.class_index], copy.camera_from_object, self._K, self._distortion)
            self.centres[index], self.sizes[index] = circle

    def cut(self, crop: Crop) -> Window:
        """Return a window. It is black beyond the image."""
        ids = crop_image(self._mask, crop, "nearest", "zero")
        return Window(crop, crop_image(self.pyramid, crop, border="zero"), self._number_of_id.take(ids))

    def occlude(self, window: Window, number: int, rng: np.random.Generator) -> Window:
        """Paste a piece of something else in the image over a window, unless it would hide too much of one copy."""
        side = window.crop.size[0]
        source = rng.integers(self.pyramid.size)
        source_id = self._mask[source[1], source[0]]
        if self._number_of_id[source_id]:
            return window
        offset = rng.normal(0, _OCCLUDER_OFFSET_STD * side, 2)
        crop = Crop(source - window.crop.step * offset, window.crop.step, window.crop.size)
        ellipse = np.zeros((side, side), np.uint8)
        axes = 2 * side * rng.uniform(*_OCCLUDER_RADII, 2)
        cv2.ellipse(ellipse, (side / 2 + offset, axes, rng.uniform(0, 180)), 1, cv2.FILLED)
        is_covered = (crop_image(self._mask, crop, "nearest", "zero") == source_id) & ellipse.view(bool)
        shows_copy = window.numbers == number
        if np.count_nonzero(shows_copy & ~is_covered) < _MIN_UNCOVERED_SHARE * np.count_nonzero(shows_copy):
            return window
        opacity = cv2.GaussianBlur(is_covered.astype(np.float32), (3, 3), 0.6)
        pixels = cv2.blendLinear(crop_image(self.pyramid, crop, border="zero"), window.pixels, opacity, 1 - opacity)
        return Window(window.crop, pixels, np.where(is_covered, 0, window.numbers))

    def detection_targets(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """Return each of the detector's cells' class, where zero is none and objects count from one, and its vote.

        A vote is the way to the copy's centre along the window's axes, in diameters, and the diameter's logarithm.
        """
        middle = DETECTION_STRIDE // 2
        numbers = window.numbers[middle::DETECTION_STRIDE, middle::DETECTION_STRIDE].ravel().astype(int)
        classes = np.array([0] + [copy.class_index + 1 for copy in self.copies])[numbers]
        votes = np.zeros((len(numbers), 3), np.float32)
        is_object = numbers > 0
        indices = numbers[is_object] - 1
        offsets = self.centres[indices] - cell_pixels(window.crop, DETECTION_STRIDE)[is_object]
        votes[is_object, :2] = offsets @ window.crop.rotation / self.sizes[indices, None]
        votes[is_object, 2] = np.log(self.sizes[indices] / window.crop.step / TYPICAL_SIZE_PX)
        return classes, votes

    def surface_targets(self, copy: Copy, pixels: np.ndarray, angle: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the (n, 3) points of a copy at (n, 2) pixels, from its centre and in diameters, and which are on it.

        `angle` is the window's.
        """
        obj = self._objects[copy.class_index]
        camera_from_object = _canonical_pose(obj, copy.camera_from_object, angle)
        directions = rays(pixels, self._K, self._distortion)
        depths, faces = obj.cast(camera_from_object, np.eye(3), directions[:, :2])
        is_hit = faces >= 0
        points = transform_points(invert(camera_from_object), directions * np.where(is_hit, depths, 0)[:, None])
        return np.where(is_hit[:, None], (points - obj.centre) / obj.diameter, 0), is_hit


def _canonical_pose(obj: RigidObject, camera_from_object: np.ndarray, angle: float) -> np.ndarray:
    """Return the same one of all poses that look alike, whichever of them is given."""
    view = unit(transform_points(camera_from_object, obj.centre[None])[0])
    right = np.array([np.cos(angle), np.sin(angle), 0])
    if obj.is_ball:
        down = unit(np.cross(view, right))
        [symmetry], _ = obj.nearest_symmetries(camera_from_object, np.dstack([np.cross(down, view), down, view]))
        return camera_from_object @ symmetry
    poses = camera_from_object @ obj.symmetries
    rotations = poses[:, :3, :3]
    return poses[np.argmax(rotations @ _CANONICAL_VIEW @ view + rotations @ _CANONICAL_RIGHT @ right)]
