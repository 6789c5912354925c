"""The estimators for a jointed object, as `evaluate` runs them. They take the same steps as `locate --present`."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from synthgen.methods.estimators import ArticulatedEstimator, Articulation
from synthgen.methods.jointed.inputs import load_rgbd
from synthgen.methods.jointed.locator import PartsLocator


class PartsEstimator(ArticulatedEstimator):
    """A locator behind the interface that `evaluate` knows."""

    def __init__(self, locator: PartsLocator) -> None:
        linkage = locator.linkage
        self._locator = locator
        self.source = locator.source
        self.training = locator.model.card.training
        self.object_name = locator.model.card.name
        self.part_bounds = {name: mesh.bounds for name, mesh in zip(linkage.names, linkage.meshes, strict=True)}
        self.joints = linkage.body.joints

    def detect(
        self, image: np.ndarray, depth: np.ndarray, K: ArrayLike, distortion: ArrayLike | None = None
    ) -> Callable[[str], Articulation]:
        """Search the image once. Returns a function that fits the object with the estimator of a given name."""
        rgbd = load_rgbd(image, depth, K, distortion)
        windows = self._locator.search(rgbd)
        return lambda estimator: self._locator.fit(rgbd, windows, estimator, present=True)

    def draw(self, found: Articulation, image: np.ndarray, K: ArrayLike, distortion: ArrayLike | None) -> Image.Image:
        """Return the image with each part's edges drawn where it was found."""
        return self._locator.draw(found, image, K, distortion)
