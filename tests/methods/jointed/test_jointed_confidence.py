"""The confidence of a jointed object's fit, where a part is hidden, the object is there twice, or K is wrong."""

import numpy as np
import pytest
from jointed_truth import assert_near

import synthgen

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def locator():
    return synthgen.PartsLocator("shipped:cabinet", "cpu")


@pytest.fixture(scope="module")
def cabinet(cabinets):
    return synthgen.Dataset(cabinets)[1]


def test_a_hidden_door_takes_the_confidence_away_although_the_rest_fits(locator, cabinet, cabinets):
    K = cabinet.label["camera"]["K"]
    whole = locator.locate(cabinet.image, cabinet.sensor_depth, K)
    assert whole.confidence > 0.9
    assert not whole.warnings

    is_door = cabinet.mask == synthgen.Dataset(cabinets).manifest["mask_ids"]["robot/door"]
    found = locator.locate(cabinet.image, np.where(is_door, 0, cabinet.sensor_depth), K, present=True)
    assert found.camera_from_part["base"] == pytest.approx(whole.camera_from_part["base"], abs=0.03)
    assert found.confidence < 0.5
    assert any("door" in warning for warning in found.warnings)


def test_a_wrong_focal_length_is_reported(locator, cabinet):
    K = np.array(cabinet.label["camera"]["K"]) * [[0.88, 1, 1], [1, 0.88, 1], [1, 1, 1]]
    found = locator.locate(cabinet.image, cabinet.sensor_depth, K, present=True)
    assert "focal length" in found.warnings[0]
    assert found.confidence < 0.9


def test_two_cabinets_are_both_returned(locator, cabinet):
    """The cabinet's columns are repeated to its right, where the same lens makes the copy a little askew."""
    columns = np.flatnonzero(((cabinet.mask > 0) & (cabinet.mask <= 3)).any(axis=0))
    left, right = columns[0], columns[-1]
    image = np.hstack([cabinet.image[:, :right], cabinet.image[:, left:]])
    depth = np.hstack([cabinet.sensor_depth[:, :right], cabinet.sensor_depth[:, left:]])
    found = locator.locate(image, depth, cabinet.label["camera"]["K"])
    assert len(found.candidates) == 2
    first, second = sorted(found.candidates, key=lambda each: each.camera_from_part["base"][0, 3])
    assert_near(first.camera_from_part, cabinet, metres=0.03, degrees=3)
    assert second.camera_from_part["base"][0, 3] > first.camera_from_part["base"][0, 3] + 0.2
    assert "ambiguous" in found.why_not or "another one" in found.warnings[-1]
