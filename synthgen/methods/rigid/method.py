"""The method for rigid objects, as the commands see it."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from synthgen.methods.interface import Answer, Method, Request

if TYPE_CHECKING:
    from synthgen.methods.estimators import RigidEstimator
    from synthgen.spec.values import Section
    from synthgen.training.model import TrainableModel


class RigidMethod(Method):
    """`Method` describes each member. The imports are inside them, so that `--help` stays quick."""

    estimators: ClassVar = {"rigid": "Surface points in a close-up of each detection"}
    answers_with = "rigid"
    training_name = "rigid"
    recipe = "rigid"
    default_for = ("none",)
    validation_title = "Share of the objects' pixels that are right, in validation images"
    options = ("depth", "intrinsics", "present", "camera", "rectified")
    reads_folders = True

    def network_settings(self) -> "dict[str, type[Section]]":
        from synthgen.methods.rigid.settings import RigidSettings

        return {"rigid": RigidSettings}

    def model_class(self) -> "type[TrainableModel]":
        from synthgen.methods.rigid.model import RigidModel

        return RigidModel

    def input_files(self, request: Request) -> list[Path]:
        from synthgen.methods.rigid.frames import requested_frames

        files = list(request.files)
        for frame in requested_frames(request):
            files += [frame.image, frame.depth] if frame.depth else [frame.image]
        return files

    def locate(self, request: Request) -> Answer:
        from synthgen.methods.rigid.answer import locate

        return locate(request)

    def rigid_estimator(self, model: str, device: str) -> "RigidEstimator":
        from synthgen.methods.rigid.estimator import LocatorEstimator
        from synthgen.methods.rigid.locator import RigidLocator

        return LocatorEstimator(RigidLocator(model, device))

    def export_onnx(self, model: str | os.PathLike[str], out: Path) -> list[Path]:
        from synthgen.methods.rigid.model import RigidModel
        from synthgen.methods.rigid.onnx_export import export_onnx

        return export_onnx(RigidModel.load(model, "cpu"), out)
