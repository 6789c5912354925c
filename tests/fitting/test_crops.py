"""The three resamplings of a crop, against SciPy's interpolation and plain slicing."""

import numpy as np
import pytest
from scipy import ndimage

from synthgen.fitting.crops import Crop, ImagePyramid, crop_image

NOISE = np.random.default_rng(0).uniform(0, 255, (40, 60)).astype(np.float32)
# It is turned, and reaches beyond the image's top and left.
TURNED_CROP = Crop(np.array([9.37, 6.21]), step=1.3, size=(24, 14), angle=0.4)
SCIPY_BORDERS = {"replicate": "nearest", "zero": "grid-constant"}


def sample_positions(crop):
    """Return the y and the x in the image of each of a crop's pixels."""
    width, height = crop.size
    rows, columns = np.indices((height, width))
    offsets = (columns - (width - 1) / 2) + 1j * (rows - (height - 1) / 2)
    turned = crop.step * offsets * np.exp(1j * crop.angle)
    return np.array([crop.centre[1] + turned.imag, crop.centre[0] + turned.real])


@pytest.mark.parametrize("border", SCIPY_BORDERS)
def test_linear_resampling_is_bilinear(border):
    expected = ndimage.map_coordinates(NOISE, sample_positions(TURNED_CROP), order=1, mode=SCIPY_BORDERS[border])
    # OpenCV may round a position to a 32nd of a pixel, on each axis.
    assert crop_image(NOISE, TURNED_CROP, "linear", border) == pytest.approx(expected, abs=255 / 32)


@pytest.mark.parametrize("border", SCIPY_BORDERS)
def test_nearest_resampling_takes_the_nearest_pixel_and_never_blends(border):
    positions = sample_positions(TURNED_CROP)
    expected = ndimage.map_coordinates(NOISE, positions, order=0, mode=SCIPY_BORDERS[border])
    is_near_a_tie = (np.abs(positions % 1 - 0.5) < 0.01).any(axis=0)

    cropped = crop_image(NOISE, TURNED_CROP, "nearest", border)

    np.testing.assert_array_equal(cropped[~is_near_a_tie], expected[~is_near_a_tie])
    assert np.isin(cropped, [0, *NOISE.ravel()]).all()


@pytest.mark.parametrize(("border", "padding"), [("replicate", "edge"), ("zero", "constant")])
@pytest.mark.parametrize(("left", "top"), [(7, 4), (-5, -2), (40, 30)])
def test_area_resampling_averages_the_pixels_that_each_one_covers(left, top, border, padding):
    margin = 20
    padded = np.pad(NOISE, margin, mode=padding)
    box = padded[margin + top : margin + top + 20, margin + left : margin + left + 30]
    expected = box.reshape(5, 4, 10, 3).mean(axis=(1, 3))

    cropped = crop_image(NOISE, Crop.of_box(left, top, 30, 20, size=(10, 5)), "area", border)

    assert cropped == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("max_pixels", [np.inf, 20_000])
def test_a_crop_of_a_pyramid_lies_where_it_says(max_pixels):
    rows, columns = np.indices((200, 250))
    ramps = np.dstack([columns, rows, np.zeros_like(rows)]).astype(np.uint8)
    crop = Crop(np.array([120.0, 90.0]), step=4.6, size=(16, 8))
    y, x = sample_positions(crop)

    cropped = crop_image(ImagePyramid(ramps, max_pixels), crop)

    assert cropped[..., :2] == pytest.approx(np.dstack([x, y]), abs=0.75)
    assert crop.image_from_crop()[:, 2] == pytest.approx([x[0, 0], y[0, 0]])


def test_a_pyramid_shrinks_fine_stripes_to_grey_without_aliasing():
    stripes = np.tile(np.array([0, 255], np.uint8), (128, 64))
    crop = Crop(np.array([64.0, 64.0]), step=4.0, size=(9, 9))  # Every sample falls on a black stripe.

    assert crop_image(stripes, crop).max() == 0
    assert crop_image(ImagePyramid(stripes), crop) == pytest.approx(np.full((9, 9), 127.5), abs=1)
