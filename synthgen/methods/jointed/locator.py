"""Finds a jointed object's parts and joint values in one RGB-D image."""

import functools
import os

from numpy.typing import ArrayLike
from PIL import Image

from synthgen.errors import InputError, suggest
from synthgen.images import Photo, as_rgb_array
from synthgen.methods.estimators import Articulation
from synthgen.methods.inputs import DepthInput, parse_lens
from synthgen.methods.jointed.card import PartsCard
from synthgen.methods.jointed.correspondences import PartMaps
from synthgen.methods.jointed.fit import answer_from_copies, fit_chain, fit_parts
from synthgen.methods.jointed.inputs import load_rgbd
from synthgen.methods.jointed.instances import InstanceSearch
from synthgen.methods.jointed.linkage import Linkage
from synthgen.methods.jointed.method import JointedMethod
from synthgen.methods.jointed.picture import draw_parts
from synthgen.methods.jointed.prediction import predict_parts
from synthgen.methods.jointed.rgbd import RgbdImage
from synthgen.methods.jointed.search import PredictMaps, search_windows
from synthgen.training.inference import SavedModel


class PartsLocator:
    """Finds the one jointed object that a network was trained on.

    `model` is a run's folder, a file of weights, or `shipped:` and `laptop`, `cabinet`, `cupboard` or `train`.
    """

    def __init__(self, model: str | os.PathLike[str], device: str = "auto") -> None:
        self.source = os.fspath(model)
        self.model = SavedModel(model, device, PartsCard, ["parts"], "synthgen.methods.jointed.model:PartsModel")
        self.predict: PredictMaps = functools.partial(predict_parts, self.model.card, self.model.run)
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
        """Return each part's pose in the camera's frame, and the joint values. If there are none, `why_not` says why.

        `depth` is registered to the image: floats in metres, or whole millimetres in an array or a file. `method` is
        `chain` or `per-part`. If one such object is known to be `present`, the best fit is the answer, however low its
        confidence.
        """
        if method not in JointedMethod.estimators:
            raise InputError(f"No method is called '{method}'. {suggest(method, JointedMethod.estimators)}")
        rgbd = load_rgbd(image, depth, K, distortion)
        if method == "chain" and not present:
            search = InstanceSearch(self.linkage, rgbd, self.predict, lambda predict: self.search(rgbd, predict))
            return answer_from_copies(self.linkage, search.find_all())
        return self.fit(rgbd, self.search(rgbd), method, present)

    def search(self, image: RgbdImage, predict: PredictMaps | None = None) -> list[PartMaps]:
        """Return the predictions, by default the network's own, for the windows that may hold the object."""
        card = self.model.card
        return search_windows(image, predict or self.predict, card.figure.length, card.settings.side)

    def fit(self, image: RgbdImage, windows: list[PartMaps], method: str, present: bool) -> Articulation:
        """Return one object as fitted to the windows from `search`. The chain takes it to be present."""
        if method == "chain":
            return fit_chain(self.linkage, image, windows)
        return fit_parts(self.linkage, image, windows, present)

    def draw(self, found: Articulation, image: Photo, K: ArrayLike, distortion: ArrayLike | None = None) -> Image.Image:
        """Return the image with each part's edges drawn where it was found, for every candidate."""
        color = as_rgb_array(image)
        matrix, coefficients = parse_lens(K, distortion)
        copies = [each.camera_from_part for each in found.candidates or (found,) if each.found]
        return draw_parts(color, matrix, coefficients, self.linkage, copies)
