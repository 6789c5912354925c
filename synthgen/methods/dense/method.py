"""The dense method, as the commands see it."""

from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from synthgen.errors import InputError
from synthgen.methods.interface import Answer, Method, Request

if TYPE_CHECKING:
    from synthgen.methods.estimators import BlockEstimator, BlockSetup
    from synthgen.spec.values import Section
    from synthgen.training.model import TrainableModel


class DenseMethod(Method):
    """Keypoint networks with fits of the cameras and the block. `Method` documents each of its operations."""

    estimators: ClassVar = {"dense": "The dense method"}
    answers_with = "block"
    training_name = "dense"
    recipe = "dense"
    options = ("camera", "rectified")
    calibrates = True

    def network_settings(self) -> "dict[str, type[Section]]":
        from synthgen.methods.dense.settings import DenseSettings

        return {"dense": DenseSettings}

    def model_class(self) -> "type[TrainableModel]":
        from synthgen.methods.dense.model import DenseModel

        return DenseModel

    def input_files(self, request: Request) -> list[Path]:
        from synthgen.formats.frames import files_of_frames
        from synthgen.formats.ros.bag import is_bag

        if request.frames_file:
            return [*request.files, *files_of_frames(request.frames_file, request.camera_options)]
        if not all(map(is_bag, request.files)):
            raise InputError("The dense method needs each photograph's joint values: give a frames.json.")
        return list(request.files)

    def locate(self, request: Request) -> Answer:
        from synthgen.methods.dense.answer import locate
        from synthgen.methods.dense.sources import read_request, with_origins

        model = _only_model(request.models)
        frames = read_request(request, model)
        return with_origins(locate(frames, model, request.device), frames)

    def calibrate(self, request: Request) -> Answer:
        from synthgen.methods.dense.answer import calibrate
        from synthgen.methods.dense.sources import read_request, with_exports, with_origins

        model = _only_model(request.models)
        frames = read_request(request, model)
        return with_exports(with_origins(calibrate(frames, model, request.device), frames))

    def block_estimator(self, setup: "BlockSetup", models: tuple[str, ...], device: str) -> "BlockEstimator":
        from synthgen.methods.dense.estimator import DenseEstimator
        from synthgen.methods.dense.locator import DenseLocator

        return DenseEstimator(setup, DenseLocator(_only_model(models), device))


def _only_model(models: tuple[str, ...]) -> str | None:
    """Return the one model that was named, or None for the shipped one."""
    if len(models) > 1:
        raise InputError("The dense method takes one --model.")
    return models[0] if models else None
