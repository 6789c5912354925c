"""A method for rigid objects whose answers a test writes beforehand."""

import contextlib
import json
from typing import ClassVar
from unittest import mock

import numpy as np
from PIL import Image
from safetensors.numpy import save_file

from synthgen import resources
from synthgen.methods.estimators import ObjectPose, RigidEstimator
from synthgen.methods.interface import Method
from synthgen.methods.registry import METHODS


def answer(name, camera_from_object, score=0.8, confidence=0.5):
    return ObjectPose(name, np.array(camera_from_object, float), (0, 0, 1, 1), score, confidence, visible=1.0)


class ScriptedEstimator(RigidEstimator):
    """Gives the next list of `answers` for each image, and notes what it is handed."""

    source = "a script"
    training: ClassVar = {}

    def __init__(self, model):
        self.model = model  # What to give as --model.
        self.classes = ()
        self.answers = []
        self.calls = []

    def estimate(self, image, K, distortion=None, depth=None, counts=None):
        self.calls.append({"image": image, "K": K, "distortion": distortion, "depth": depth, "counts": counts})
        return self.answers.pop(0) if self.answers else []

    def draw(self, found, image, K, distortion):
        return Image.fromarray(image)


class ScriptedMethod(Method):
    estimators: ClassVar = {"scripted": "Scripted answers"}
    answers_with = "rigid"
    training_name = "scripted"
    recipe = "default"
    model_class = input_files = locate = None

    def __init__(self, estimator):
        self._estimator = estimator

    def network_settings(self):
        return {"scripted": None}

    def rigid_estimator(self, model, device):
        return self._estimator


@contextlib.contextmanager
def registered(folder):
    """Yield the method's estimator. It runs in this process, so that it sees the images in order."""
    model = folder / "scripted.safetensors"
    card = {"format_version": 1, "recipe": {"network": {"design": "scripted"}}}
    save_file({}, model, {"synthgen": json.dumps({"card": card})})
    estimator = ScriptedEstimator(model)
    method = ScriptedMethod(estimator)
    METHODS.append(method)
    try:
        with mock.patch.object(resources, "cores", return_value=1):
            yield estimator
    finally:
        METHODS.remove(method)
