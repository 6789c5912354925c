"""A new method needs only its class and an entry in `METHODS`, and is handed no truth."""

import dataclasses
import json
from typing import ClassVar

import numpy as np
import pytest
from helpers import ROOT, invoke
from PIL import Image

import synthgen
from synthgen.dataset.cases import read_cases
from synthgen.errors import InputError
from synthgen.geometry.planar import Pose
from synthgen.methods.estimators import BlockEstimate, BlockEstimator, BlockSetup, Observation
from synthgen.methods.interface import Answer, Method
from synthgen.methods.registry import METHODS

DATASET = ROOT / "tests/fixtures/release_0_1_0/every_pass"
GUESS = Pose(0.01, -0.02, 0.5)


class GuessEstimator(BlockEstimator):
    """Always gives the same pose, and notes what it is handed."""

    def __init__(self, setup, received):
        self.stages = setup.stages
        self.models = {"guess": {"source": "nothing"}}
        self._received = received

    def forget_scene(self):
        pass

    def estimate(self, stage, observations):
        self._received.extend(observations)
        return BlockEstimate(GUESS, confidence=0.5)


class GuessMethod(Method):
    estimators: ClassVar = {"guess": "A fixed guess"}
    answers_with = "block"
    training_name = "guess"
    recipe = "default"
    options = ("tool",)
    calibrates = True

    def __init__(self):
        self.received = []

    def network_settings(self):
        return {}

    def model_class(self):
        raise NotImplementedError

    def input_files(self, request):
        return list(request.files)

    def locate(self, request):
        data = {"files": [file.name for file in request.files], "tool": list(request.tool)}
        return Answer(data, "It is below the tool.", Image.new("RGB", (8, 6), "red"))

    def calibrate(self, request):
        data = {"file": request.frames_file.name}
        return Answer(data, "The cameras are above.", Image.new("RGB", (8, 6), "blue"))

    def block_estimator(self, setup, models, device):
        self.received.append(setup)
        return GuessEstimator(setup, self.received)


@pytest.fixture
def guess():
    """Registers the method as the first, so that it is also the commands' default."""
    method = GuessMethod()
    METHODS.insert(0, method)
    yield method
    METHODS.remove(method)


def numbers_in(value):
    """Yield every number that a value holds. An object that could hide one, such as a function, fails the test."""
    if dataclasses.is_dataclass(value):
        value = vars(value)
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple | frozenset):
        for item in value:
            yield from numbers_in(item)
    elif isinstance(value, int | float):
        yield value
    elif isinstance(value, np.ndarray):
        assert value.dtype == np.uint8, "The only arrays are images."
    else:
        assert value is None or isinstance(value, str), f"A method was handed {value!r}."


def test_a_registered_method_is_evaluated_by_its_name(guess):
    evaluation = synthgen.evaluate_dataset(DATASET, method="guess")
    x_errors = [abs(GUESS.x - case.truth.x) for case in read_cases(DATASET).cases]
    (stage,) = guess.received[0].stages
    assert evaluation.data[stage]["one"]["mean"]["x"] == pytest.approx(np.mean(x_errors))
    assert "guess: nothing" in evaluation.text


def test_a_method_is_handed_no_truth(guess):
    synthgen.evaluate_dataset(DATASET, method="guess")
    setup, *observations = guess.received
    assert type(setup) is BlockSetup
    assert {type(observation) for observation in observations} == {Observation}
    true_values = {value for case in read_cases(DATASET).cases for value in case.truth}
    assert true_values.isdisjoint(numbers_in(guess.received))


@pytest.mark.parametrize(
    "options",
    [
        {"method": "dense", "predictions": "answers.csv"},
        {"models": "shipped:fine", "predictions": "answers.csv"},
        {"models": "shipped:fine", "method": "marker"},
        {"method": "marker", "predictions": "answers.csv"},
    ],
)
def test_two_sources_of_estimates_are_refused(options):
    with pytest.raises(InputError, match="Give only one of"):
        synthgen.evaluate_dataset(DATASET, **options)


def test_evaluate_dataset_gives_what_the_command_writes(guess, tmp_path):
    printed = invoke("evaluate", DATASET, "--json", "scores.json", cwd=tmp_path)
    evaluation = synthgen.evaluate_dataset(DATASET)
    assert evaluation.data == json.loads((tmp_path / "scores.json").read_text())
    assert evaluation.text in printed
    assert evaluation.html() == (tmp_path / "evaluation.html").read_text()


def test_locate_files_gives_what_the_command_writes(guess, tmp_path):
    Image.new("RGB", (8, 6)).save(tmp_path / "photo.jpg")
    printed = invoke("locate", "photo.jpg", "--tool", 250, 500, 90, "--json", "pose.json", cwd=tmp_path)
    answer = synthgen.locate_files(tmp_path / "photo.jpg", tool=(0.25, 0.5, np.pi / 2))
    assert answer.data == json.loads((tmp_path / "pose.json").read_text())
    assert answer.text in printed
    assert np.array_equal(answer.picture, Image.open(tmp_path / "located.png"))


def test_calibrate_file_gives_what_the_command_writes(guess, tmp_path):
    (tmp_path / "frames.json").write_text("{}")
    printed = invoke("calibrate", "frames.json", "--json", "cameras.json", cwd=tmp_path)
    answer = synthgen.calibrate_file(tmp_path / "frames.json")
    assert answer.data == json.loads((tmp_path / "cameras.json").read_text())
    assert answer.text in printed
    assert np.array_equal(answer.picture, Image.open(tmp_path / "calibration.png"))
