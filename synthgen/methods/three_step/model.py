"""A network of the paper's method, which is asked about images and answers with bins."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor, nn

from synthgen.dataset.reader import Dataset
from synthgen.errors import InputError
from synthgen.fitting.tolerances import TOLERANCES, planar_errors, successes
from synthgen.methods.three_step.belief import Belief
from synthgen.methods.three_step.card import DESIGNS, ThreeStepCard
from synthgen.methods.three_step.classifier import BinClassifier
from synthgen.methods.three_step.edgelets import EdgeModel
from synthgen.methods.three_step.factored import FactoredNetwork
from synthgen.methods.three_step.fixed_view import FixedViewNetwork
from synthgen.methods.three_step.nominal_view import NominalView
from synthgen.methods.three_step.predictor import Predictor
from synthgen.methods.three_step.targets import reference_window_side
from synthgen.methods.three_step.verifier_fit import fit_verifier
from synthgen.training.model import TrainableModel, trial_images
from synthgen.training.moved_files import MovedFiles
from synthgen.training.recipe import Recipe

_VALIDATION_CHUNK = 64  # Samples that are decoded and held in memory at a time.
# The verifier takes one sample for this many of the run's training images, which adds about a tenth to a short run.
_IMAGES_PER_VERIFIER_SAMPLE = 30
_VERIFIER_SAMPLES = (400, 2000)  # The least and the most.
_AXES = ("x", "y", "theta")


class Model(TrainableModel):
    """One trained network. Call it with images of its size to get a `Belief` about each."""

    card_type = ThreeStepCard
    designs = DESIGNS
    card: ThreeStepCard

    @classmethod
    def card_for(cls, data: Dataset, recipe: Recipe, moved: MovedFiles) -> ThreeStepCard:
        """Return the card of a new network for a dataset, or raise if this method cannot learn from it."""
        card = ThreeStepCard.of(data.manifest, recipe)
        design = recipe.network.design
        if design == "factored" and card.name == "fine" and card.factored.edges:
            return card.model_copy(update={"edge_model": EdgeModel.of(data, reference_window_side(card), moved)})
        if moved.robot or moved.tool:
            raise InputError("--robot and --tool are for --method dense and for a fine network. This needs no meshes.")
        if design == "fixed":
            return card.model_copy(update={"nominal_view": NominalView.of(data)})
        return card

    def build_network(self, fresh: bool) -> nn.Module:
        """Return the network of the recipe's design."""
        if self.card.recipe.network.design == "factored":
            return FactoredNetwork(self.card)
        if self.card.recipe.network.design == "fixed":
            return FixedViewNetwork(self.card, fresh)
        return BinClassifier(self.card, fresh)

    @property
    def size(self) -> tuple[int, int]:
        """The width and height of the images that it takes, in pixels."""
        return self.card.width, self.card.height

    def __call__(self, images: Sequence[np.ndarray]) -> list[Belief]:
        """Return a belief for each (height, width, 3) uint8 RGB image."""
        return Predictor(self.card, self.run)(images)

    def infer(self, graph: str, *inputs: Tensor) -> dict[str, Tensor]:
        """Return the heads for (n, H, W, 3) uint8 images, and with a verifier also what the evidence is made of."""
        network = self.network
        if not self.card.verifier:
            return network(*inputs)
        heads, summary = network.predict(*inputs)
        return heads | summary

    def trial_inputs(self, graph: str) -> list[tuple[np.ndarray, ...]]:
        """Return two images of the network's size."""
        return [(image[None],) for image in trial_images(2, *self.size)]

    def finish(self, data: Dataset) -> bool:
        """Fit the verifier of a coarse or fine network that has none. Returns whether it got one."""
        network = self.network
        if self.card.verifier or isinstance(network, BinClassifier) or not network.has_reference:
            return False
        count = np.clip(self.card.training["images"] // _IMAGES_PER_VERIFIER_SAMPLE, *_VERIFIER_SAMPLES)
        verifier = fit_verifier(network, data, int(count))
        self.card = self.card.model_copy(update={"verifier": verifier})
        return verifier is not None

    def validate(self, data: Dataset, count: int) -> dict[str, float]:
        """Return the rates of success and the median absolute errors, in the bins' units, on the first samples."""
        errors = self._errors(data, min(count, len(data)))
        metrics = {}
        for name, succeeded in successes(errors, TOLERANCES[self.card.task]).items():
            needs_angle = name in ("theta", "all")
            if "theta" in self.card.axes or not needs_angle:
                metrics[f"success/{name}"] = float(succeeded.mean())
        medians = np.median(np.abs(errors), axis=0).tolist()
        for axis, median in zip(_AXES, medians, strict=True):
            if np.isfinite(median):
                metrics[f"median/{axis}"] = median
        return metrics

    def _errors(self, data: Dataset, count: int) -> np.ndarray:
        """Return the (count, 3) errors in x, y and theta on the first samples. A missing answer gives NaN."""
        default_period = self.card.bins.period if "theta" in self.card.axes else np.pi
        estimates = []
        truths = []
        periods = []
        for first in range(0, count, _VALIDATION_CHUNK):
            samples = [data[index] for index in range(first, min(first + _VALIDATION_CHUNK, count))]
            beliefs = self([sample.image for sample in samples])
            for sample, belief in zip(samples, beliefs, strict=True):
                estimates.append(belief.best())
                truths.append([sample.label["target"].get(axis, np.nan) for axis in _AXES])
                periods.append(sample.label.get("theta_period", default_period))
        return planar_errors(estimates, truths, periods)
