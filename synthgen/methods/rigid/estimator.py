"""The rigid method as `evaluate` runs it. It takes the same steps as `locate`."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from synthgen.methods.estimators import ObjectPose, RigidClass, RigidEstimator
from synthgen.methods.inputs import parse_lens
from synthgen.methods.rigid.locator import RigidLocator
from synthgen.spec.camera_info import CameraInfo


class LocatorEstimator(RigidEstimator):
    """A locator behind the interface that `evaluate` knows. `RigidEstimator` describes each member."""

    def __init__(self, locator: RigidLocator) -> None:
        card = locator.model.card
        self._locator = locator
        self.source = locator.source
        self.training = card.training
        self.classes = tuple(
            RigidClass(each.name, each.obj_id, each.diameter, each.mesh.vertices, each.symmetries)
            for each in card.objects
        )

    def estimate(
        self,
        image: np.ndarray,
        K: ArrayLike,
        distortion: ArrayLike | None = None,
        depth: np.ndarray | None = None,
        counts: Mapping[str, int] | None = None,
    ) -> list[ObjectPose]:
        return self._locator.locate(image, _camera(image, K, distortion), depth=depth, counts=counts)

    def draw(
        self, found: Sequence[ObjectPose], image: np.ndarray, K: ArrayLike, distortion: ArrayLike | None
    ) -> Image.Image:
        return self._locator.draw(found, image, _camera(image, K, distortion))


def _camera(image: np.ndarray, K: ArrayLike, distortion: ArrayLike | None) -> CameraInfo:
    """A test set's K is known to be for its image, even where that is a crop whose principal point is off centre."""
    height, width = image.shape[:2]
    return CameraInfo(*parse_lens(K, distortion), size=(width, height))
