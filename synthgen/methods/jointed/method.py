"""The method for jointed objects, as the commands see it."""

from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from synthgen.methods.interface import Answer, Method, Request

if TYPE_CHECKING:
    from synthgen.methods.estimators import ArticulatedEstimator
    from synthgen.spec.values import Section
    from synthgen.training.model import TrainableModel


class JointedMethod(Method):
    """Dense object coordinates from a network, to which the object's kinematic chain is fitted."""

    estimators: ClassVar = {"chain": "The whole chain", "per-part": "Each part on its own"}
    answers_with = "articulated"
    training_name = "dense"  # Its network is dense too: it answers for every pixel.
    recipe = "parts"
    default_for = ("parts",)
    options = ("depth", "intrinsics", "present", "camera", "rectified")

    def network_settings(self) -> "dict[str, type[Section]]":
        """Return the class of the recipe's section `network.parts`."""
        from synthgen.methods.jointed.settings import PartsSettings

        return {"parts": PartsSettings}

    def model_class(self) -> "type[TrainableModel]":
        """Return the class of the parts network."""
        from synthgen.methods.jointed.model import PartsModel

        return PartsModel

    def input_files(self, request: Request) -> list[Path]:
        """Return the request's files, and each frame's image and depth."""
        from synthgen.methods.jointed.answer import requested_frames

        files = list(request.files)
        for frame in requested_frames(request):
            files += [frame.image, frame.depth]
        return files

    def locate(self, request: Request) -> Answer:
        """Find the object in each of the request's frames."""
        from synthgen.methods.jointed.answer import locate

        return locate(request)

    def articulated_estimator(self, model: str, device: str) -> "ArticulatedEstimator":
        """Load a network, and return the estimators that `evaluate` runs with it."""
        from synthgen.methods.jointed.estimator import PartsEstimator
        from synthgen.methods.jointed.locator import PartsLocator

        return PartsEstimator(PartsLocator(model, device))
