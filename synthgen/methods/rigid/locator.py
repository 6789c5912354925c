"""Finds the poses of rigid objects in one photograph."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from synthgen.errors import InputError, suggest
from synthgen.formats.rectification import project_through_lens
from synthgen.geometry.transforms import transform_points
from synthgen.images import Photo, as_rgb_array
from synthgen.methods.estimators import ObjectPose
from synthgen.methods.inputs import DepthInput, load_color, load_depth
from synthgen.methods.rigid.card import RigidCard
from synthgen.methods.rigid.picture import PoseDrawer
from synthgen.methods.rigid.pinhole import MAX_SIDE, PinholeView, camera_of_image
from synthgen.methods.rigid.pipeline import estimate_poses
from synthgen.spec.camera_info import CameraInfo
from synthgen.training.inference import SavedModel

_DEPTH_UNUSED = (
    "A depth image shows none of the objects where the colour image does, so their poses are from colour alone. "
    "Check the depth's unit, and that it is registered to the colour image."
)


class RigidLocator:
    """Finds every copy of the rigid objects that a network was trained on.

    `model` is a run's folder or a file of weights. `names` are its classes.
    """

    def __init__(self, model: str | os.PathLike[str], device: str = "auto") -> None:
        self.source = os.fspath(model)
        self.model = SavedModel(model, device, RigidCard, ["rigid"], "synthgen.methods.rigid.model:RigidModel")
        self._objects = {each.name: each for each in self.model.card.objects}
        self.names = tuple(self._objects)
        self._drawer = PoseDrawer(self.model.card.objects)
        self._latest_view: PinholeView | None = None

    def locate(
        self,
        image: Photo,
        K: ArrayLike | CameraInfo,
        distortion: ArrayLike | None = None,
        *,
        depth: DepthInput | None = None,
        counts: Mapping[str, int] | None = None,
    ) -> list[ObjectPose]:
        """Return the copies that are found, the highest score first. Their boxes are in the pixels of `image`.

        `K` is a 3 x 3 matrix, with OpenCV's five coefficients as its `distortion`, or a camera from `read_camera`.
        `depth` is registered to the image: floats in metres, or an array of integers or a file. The last two are in
        the camera's `depth_scale` if its file states one, and otherwise in millimetres.
        `counts` says how many copies of which classes are known to be in view. The answer is then the best fits of
        just those, however low their scores.
        """
        if counts is not None:
            self._check_counts(counts)
        color = load_color(image)
        camera = camera_of_image(K, distortion, color)
        view = self._view_of(camera)
        metres = None if depth is None else view.depth(load_depth(depth, color, camera.depth_scale))
        if metres is not None and not metres.any():
            warnings.warn("A depth image holds no depth at all, so the colour image alone is used.", stacklevel=2)
            metres = None
        found = estimate_poses(self.model.card, self.model.run, view.color(color), view.K, metres, counts)
        if metres is not None and found and not any(each.used_depth for each in found):
            warnings.warn(_DEPTH_UNUSED, stacklevel=2)
        return [replace(each, box=self._box(each, camera)) for each in found]

    def draw(
        self,
        found: Sequence[ObjectPose],
        image: Photo,
        K: ArrayLike | CameraInfo,
        distortion: ArrayLike | None = None,
        *,
        max_side: int = MAX_SIDE,
    ) -> Image.Image:
        """Return the image with each copy's outline, name and confidence. A larger one is scaled down to `max_side`."""
        for each in found:
            self._check_name(each.name)
        color = as_rgb_array(image)
        return self._drawer.draw(found, color, camera_of_image(K, distortion, color), max_side)

    def _view_of(self, camera: CameraInfo) -> PinholeView:
        """A series of images mostly comes from one camera, whose undistortion is then prepared only once."""
        view = self._latest_view
        if view is None or not view.is_of(camera):
            view = PinholeView(camera)
            self._latest_view = view
        return view

    def _box(self, found: ObjectPose, camera: CameraInfo) -> tuple[float, float, float, float]:
        vertices = transform_points(found.camera_from_object, self._objects[found.name].mesh.vertices)
        pixels = project_through_lens(camera, vertices)
        left, top = np.min(pixels, axis=0).tolist()
        right, bottom = np.max(pixels, axis=0).tolist()
        return left, top, right, bottom

    def _check_counts(self, counts: Mapping[str, int]) -> None:
        if not isinstance(counts, Mapping):
            raise InputError(f"`counts` maps names of classes to numbers of copies, such as {{{self.names[0]!r}: 2}}.")
        for name, count in counts.items():
            self._check_name(name)
            if not isinstance(count, Integral) or count < 0:
                raise InputError(f"The count of {name} must be a whole number from 0, not {count!r}.")

    def _check_name(self, name: str) -> None:
        if name not in self._objects:
            raise InputError(f"{self.source} knows no class '{name}'. {suggest(str(name), self.names)}")
