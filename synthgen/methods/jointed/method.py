"""The method for jointed objects, as the commands see it."""

from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from synthgen.methods.interface import Answer, Method, Request

if TYPE_CHECKING:
    from synthgen.methods.estimators import ArticulatedEstimator
    from synthgen.spec.values import Section
    from synthgen.training.model import TrainableModel


class JointedMethod(Method):
    estimators: ClassVar = {"chain": "The whole chain", "per-part": "Each part on its own"}
    answers_with = "articulated"
    training_name = "dense"  # Its network is dense too: it answers for every pixel.
    recipe = "parts"
    default_for = ("parts",)
    options = ("depth", "intrinsics", "present")

    def network_settings(self) -> "dict[str, type[Section]]":
        from synthgen.methods.jointed.settings import PartsSettings

        return {"parts": PartsSettings}

    def model_class(self) -> "type[TrainableModel]":
        from synthgen.methods.jointed.model import PartsModel

        return PartsModel

    def input_files(self, request: Request) -> list[Path]:
        from synthgen.methods.jointed.answer import requested_frames

        return [*request.files, *(path for frame in requested_frames(request) for path in (frame.image, frame.depth))]

    def locate(self, request: Request) -> Answer:
        from synthgen.methods.jointed.answer import locate

        return locate(request)

    def articulated_estimator(self, model: str, device: str) -> "ArticulatedEstimator":
        from synthgen.methods.jointed.estimator import PartsEstimator
        from synthgen.methods.jointed.locator import PartsLocator

        return PartsEstimator(PartsLocator(model, device))
