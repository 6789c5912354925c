"""A tiny parts network must learn the images that it is trained on.

The truth comes from the renderer's passes `mask` and `coords`, and not from the code that makes training's targets.
"""

from typing import NamedTuple

import numpy as np
import pytest
from helpers import world_of

import synthgen
from synthgen.errors import InputError
from synthgen.fitting.crops import sample_pixels
from synthgen.methods.jointed.prediction import predict_parts
from synthgen.methods.jointed.rgbd import RgbdImage, centre_and_distance

pytestmark = pytest.mark.slow

PARTS = ("base", "door", "drawer")
TINY = {
    "network.parts": {"side": 64, "width": 8, "windows": 2},
    "batch_size": 4,
    "precision": "fp32",
    "optimizer.kind": "adamw",  # Muon computes in bf16, which many CPUs only emulate.
    "optimizer.rate": 0.01,
    "augmentation": {"color": 0, "noise": 0},
}
IMAGES = 400  # Enough for an IoU of 0.5 to 0.75, and for errors a third of the best constant answer's or so.


class Cells(NamedTuple):
    """An answer for the cells of all windows."""

    part: np.ndarray  # (n,) and -1 for the background
    coords: np.ndarray  # (n, 3) metres in the part's frame


def concatenate(answers):
    parts = [answer.part.ravel() for answer in answers]
    coords = [answer.coords.reshape(-1, 3) for answer in answers]
    return Cells(np.concatenate(parts), np.concatenate(coords))


def predicted_cells(model, windows):
    answers = []
    for image, window in windows:
        maps = predict_parts(model.card, model.run, image, window)
        answers.append(Cells(np.where(maps.foreground > 0.5, maps.part, -1), maps.coords))
    return concatenate(answers)


def iou(first, second):
    return (first & second).sum() / (first | second).sum()


def median_error(coords, true_coords):
    return np.median(np.linalg.norm(coords - true_coords, axis=1))


@pytest.fixture(scope="module")
def trained(cabinets, tmp_path_factory):
    run = tmp_path_factory.mktemp("parts") / "run"
    synthgen.train(cabinets, run, overrides=TINY, images=IMAGES)
    return synthgen.PartsLocator(run, "cpu").model.trainable


@pytest.fixture(scope="module")
def untrained(trained):
    return type(trained)(trained.card, trained.device)


@pytest.fixture(scope="module")
def windows(cabinets, trained):
    """For each sample, its image and a window that is centred on the cabinet."""
    windows = []
    for sample in synthgen.Dataset(cabinets):
        image = RgbdImage(sample.image, sample.sensor_depth, np.array(sample.label["camera"]["K"]))
        rows, columns = np.nonzero((sample.mask > 0) & (sample.mask <= len(PARTS)))
        centre, distance = centre_and_distance(np.column_stack([columns, rows]), sample.depth[rows, columns])
        windows.append((image, image.window(centre, distance, trained.card.figure.length, side=64)))
    return windows


@pytest.fixture(scope="module")
def truth(cabinets, windows):
    bounds = np.array(list(world_of("cabinet").part_bounds.values()))
    answers = []
    for sample, (_, window) in zip(synthgen.Dataset(cabinets), windows, strict=True):
        pixels = window.cell_pixels()
        ids = sample_pixels(sample.mask, pixels).astype(int)
        part = np.where(ids <= len(PARTS), ids - 1, -1)
        # The pass `coords` runs from 0 to 1 across a part's bounds.
        shares = np.dstack([sample_pixels(sample.coords[..., axis], pixels) for axis in range(3)])
        low = bounds[part, 0]
        high = bounds[part, 1]
        answers.append(Cells(part, low + shares * (high - low)))
    return concatenate(answers)


@pytest.mark.parametrize("name", PARTS)
def test_training_learns_to_segment_each_part(name, trained, untrained, windows, truth):
    part = PARTS.index(name)
    is_part = truth.part == part
    after = iou(predicted_cells(trained, windows).part == part, is_part)
    before = iou(predicted_cells(untrained, windows).part == part, is_part)
    constant = is_part.mean()  # the IoU of naming this part everywhere
    assert after > max(before, constant) + 0.3, f"IoU {after:.2f}, untrained {before:.2f}, constant {constant:.2f}"


@pytest.mark.parametrize("name", PARTS)
def test_training_learns_the_coordinates_on_each_part(name, trained, untrained, windows, truth):
    is_part = truth.part == PARTS.index(name)
    true_coords = truth.coords[is_part]
    after = median_error(predicted_cells(trained, windows).coords[is_part], true_coords)
    before = median_error(predicted_cells(untrained, windows).coords[is_part], true_coords)
    # The best constant answer is sought among the true points and their mean.
    constant = min(median_error(point, true_coords) for point in [true_coords.mean(axis=0), *true_coords])
    assert after < 0.7 * min(before, constant), f"{after:.3f} m, untrained {before:.3f} m, constant {constant:.3f} m"


def test_validation_tells_a_trained_network_from_an_untrained_one(trained, untrained, cabinets):
    data = synthgen.Dataset(cabinets)
    after = trained.validate(data, len(data))
    before = untrained.validate(data, len(data))
    assert after["success/labels"] > before["success/labels"] + 0.7
    assert after["success/coords"] > before["success/coords"] + 0.3
    assert after["median/coords"] < before["median/coords"] / 2


def test_the_dataset_chooses_the_recipe_and_names_the_network(trained):
    assert trained.card.recipe.network.design == "parts"
    assert trained.card.name == "cabinet"


def test_a_recipe_for_the_block_is_refused(cabinets, tmp_path):
    with pytest.raises(InputError, match="jointed object"):
        synthgen.train(cabinets, tmp_path / "run", "default", minutes=1)
