"""Finds a jointed object's parts and joint values in one RGB-D image."""

import os

from numpy.typing import ArrayLike
from PIL import Image

from synthgen.errors import InputError, suggest
from synthgen.images import Photo, as_rgb_array
from synthgen.methods.estimators import Articulation
from synthgen.methods.jointed.correspondences import PartMaps
from synthgen.methods.jointed.fit import MIN_CONFIDENCE, fit_chain, fit_parts
from synthgen.methods.jointed.inputs import DepthInput, load_rgbd, parse_lens
from synthgen.methods.jointed.linkage import Linkage
from synthgen.methods.jointed.method import JointedMethod
from synthgen.methods.jointed.model import PartsModel
from synthgen.methods.jointed.picture import draw_parts
from synthgen.methods.jointed.rgbd import RgbdImage
from synthgen.methods.jointed.search import search_windows


class PartsLocator:
    """Finds the one jointed object that a network was trained on.

    `model` is a run's folder, a file of weights, or `shipped:` and `laptop`, `cabinet`, `cupboard` or `train`.
    """

    def __init__(self, model: str | os.PathLike[str], device: str = "auto") -> None:
        self.source = os.fspath(model)
        self.model = PartsModel.load(model, device)
        self.linkage = Linkage(self.model.card.figure.body)

    def locate(
        self,
        image: Photo,
        depth: DepthInput,
        K: ArrayLike,
        distortion: ArrayLike | None = None,
        *,
        method: str = "chain",
        present: bool = False,
    ) -> Articulation:
        """Return each part's pose in the camera's frame, and the joint values. Its `found` says whether there are any.

        `depth` is registered to the image: floats in metres, or whole millimetres in an array or a file. `method` is
        `chain` or `per-part`. If the object is known to be `present`, the best fit is the answer, however low its
        confidence.
        """
        if method not in JointedMethod.estimators:
            raise InputError(f"No method is called '{method}'. {suggest(method, JointedMethod.estimators)}")
        rgbd = load_rgbd(image, depth, K, distortion)
        return self.fit(rgbd, self.search(rgbd), method, present)

    def search(self, image: RgbdImage) -> list[PartMaps]:
        """The first half of `locate`: return the network's predictions for the windows that may hold the object."""
        card = self.model.card
        return search_windows(image, self.model.predict, card.figure.length, card.settings.side)

    def fit(self, image: RgbdImage, windows: list[PartMaps], method: str, present: bool) -> Articulation:
        """The second half of `locate`: return the object as fitted to the windows from `search`."""
        fit_object = fit_chain if method == "chain" else fit_parts
        min_confidence = 0.0 if present else MIN_CONFIDENCE
        return fit_object(self.linkage, image, windows, min_confidence)

    def draw(self, found: Articulation, image: Photo, K: ArrayLike, distortion: ArrayLike | None = None) -> Image.Image:
        """Return the image with each part's edges drawn where it was found."""
        color = as_rgb_array(image)
        matrix, coefficients = parse_lens(K, distortion)
        return draw_parts(color, matrix, coefficients, self.linkage, found.camera_from_part)
