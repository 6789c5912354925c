"""The paper's method, as the commands see it."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from synthgen.methods.interface import Answer, Method, Request

if TYPE_CHECKING:
    from synthgen.dataset.manifest import Manifest
    from synthgen.methods.estimators import BlockEstimator, BlockSetup
    from synthgen.spec.values import Section
    from synthgen.training.model import TrainableModel


class ThreeStepMethod(Method):
    """`Method` describes each member. The imports are inside them, so that `--help` stays quick."""

    estimators: ClassVar = {"bins": "The paper's three steps"}
    answers_with = "block"
    training_name = "bins"
    recipe = "default"
    options = ("tool", "present")

    def network_settings(self) -> "dict[str, type[Section]]":
        from synthgen.methods.three_step.settings import ClassifierSettings, FactoredSettings, FixedSettings

        return {"factored": FactoredSettings, "classifier": ClassifierSettings, "fixed": FixedSettings}

    def recipe_for(self, manifest: "Manifest") -> str:
        from synthgen.methods.three_step.nominal_view import has_one_fixed_camera

        has_cell = bool(manifest["spec"]["scene"].get("cell"))
        return "fixed" if has_cell and has_one_fixed_camera(manifest) else self.recipe

    def model_class(self) -> "type[TrainableModel]":
        from synthgen.methods.three_step.model import Model

        return Model

    def input_files(self, request: Request) -> list[Path]:
        from synthgen.formats.frames import files_of_frames

        files = list(request.files)
        if request.frames_file:
            files += files_of_frames(request.frames_file)
        return files

    def locate(self, request: Request) -> Answer:
        from synthgen.methods.three_step.answer import locate

        return locate(request)

    def block_estimator(self, setup: "BlockSetup", models: tuple[str, ...], device: str) -> "BlockEstimator":
        from synthgen.methods.three_step.estimator import ThreeStepEstimator
        from synthgen.methods.three_step.locator import Locator

        return ThreeStepEstimator(setup, Locator(*models, device=device))

    def export_onnx(self, model: str | os.PathLike[str], out: Path) -> list[Path]:
        from synthgen.methods.three_step.model import Model
        from synthgen.methods.three_step.onnx_export import export_onnx

        export_onnx(Model.load(model, "cpu"), out)
        return [out]
