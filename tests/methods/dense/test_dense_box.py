"""The box's parameters, and its fit to corners with noise and outliers, without a network."""

import itertools

import cv2
import numpy as np
import pytest
from helpers import labels_of
from scipy.spatial.transform import Rotation

from synthgen.fitting.camera_fit import FittedCamera
from synthgen.fitting.peaks import Peaks
from synthgen.fitting.tolerances import planar_errors
from synthgen.methods.dense import box
from synthgen.methods.dense.corner_fit import fit_box_to_corners

# The upper corners, the lower corners and the centre.
SIGNS = np.array([[x, y, z] for z in (1, -1) for x in (-1, 1) for y in (-1, 1)] + [[0, 0, 0]])
VIEWS_PER_SCENE = 9
NOISE_PX = 1.5


def box_parameters(x, y, heading, sides, lift=0.0):
    parameters = np.zeros(box.PARAMETER_COUNT)
    parameters[box.PLANAR_POSE] = [x, y, heading]
    parameters[box.LOG_SIDES] = np.log(sides)
    parameters[box.LIFT] = lift
    return parameters


def test_the_keypoints_are_the_upper_corners_then_the_lower_ones_and_the_centre():
    sides = np.array([0.08, 0.05, 0.04])
    expected = Rotation.from_euler("z", 0.7).apply(SIGNS * sides / 2) + [0.3, -0.1, 0.021]
    assert box.points(box_parameters(0.3, -0.1, 0.7, sides, lift=0.001)) == pytest.approx(expected)


@pytest.mark.parametrize(("camera_position", "count"), [([0, 0, 1], 4), ([1, 0, 1], 7), ([1, -1, 1], 9)])
def test_a_camera_sees_the_edges_of_the_faces_that_are_turned_to_it(camera_position, count):
    edges = box.visible_edges(box_parameters(0, 0, 0, [0.08, 0.05, 0.04]), np.array(camera_position, float))

    expected = set()
    for axis in np.flatnonzero(camera_position):
        face = [tuple(corner) for corner in SIGNS if corner[axis] == np.sign(camera_position[axis])]
        expected |= {frozenset(ends) for ends in itertools.combinations(face, 2) if np.dot(*ends) == 1}
    assert len(edges) == count
    assert {frozenset(map(tuple, ends)) for ends in edges} == expected


def true_camera(label):
    camera_from_base = np.array(label["camera"]["camera_from_base"])
    rotation_vector = Rotation.from_matrix(camera_from_base[:3, :3]).as_rotvec()
    K = np.array(label["camera"]["K"])
    camera = FittedCamera.with_unknown_pose(np.array([1080, 1080]), K, np.array(label["camera"]["distortion"]))
    return camera.with_parameters(camera.parameters_of(rotation_vector, camera_from_base[:3, 3], log_zoom=0))


def imperfect_detection(rng, camera, keypoints):
    """Return peaks as the network might find them: in any order, with noise, and 15% of them anywhere nearby."""
    translation = camera.camera_from_support[:3, 3]
    pixels = cv2.projectPoints(keypoints, camera.rotation_vector, translation, camera.K, camera.distortion)[0][:, 0]
    centre = pixels[8]
    heatmaps = []
    for true_peaks in (pixels[[8] * 4], rng.permutation(pixels[:4]), rng.permutation(pixels[4:8])):
        peaks = true_peaks + rng.normal(0, NOISE_PX, true_peaks.shape)
        is_wrong = rng.random(4) < 0.15
        peaks[is_wrong] = rng.uniform(centre - 90, centre + 90, (is_wrong.sum(), 2))
        heatmaps.append(peaks)
    probabilities = np.array([[0.25] * 4, [1] * 4, [1] * 4])
    return Peaks(np.array(heatmaps), probabilities, np.full((3, 4), NOISE_PX))[box.HEATMAP_OF_KEYPOINT]


@pytest.mark.slow
def test_a_block_of_unknown_size_is_found_from_shuffled_corners_among_wrong_ones():
    rng = np.random.default_rng(1)
    labels = labels_of("lab", 6)
    for first in range(0, len(labels), VIEWS_PER_SCENE):
        views = labels[first : first + VIEWS_PER_SCENE]
        base_from_block = np.array(views[0]["objects"]["block"]["base_from_object"])
        sides = rng.uniform(0.03, 0.09, 3)
        keypoints = SIGNS * sides / 2 @ base_from_block[:3, :3].T + [*base_from_block[:2, 3], sides[2] / 2]
        cameras = [true_camera(view) for view in views[:3]]
        detections = [[], [], []]
        for view in views:
            index = view["camera"]["id"]
            detections[index].append(imperfect_detection(rng, cameras[index], keypoints))

        prior = box.BlockPrior(min_side=0.025, max_side=0.1, reach=0.6)
        parameters = fit_box_to_corners(cameras, detections, prior).posterior.mean

        true_pose = [views[0]["target"][key] for key in ("x", "y", "theta")]
        (errors,) = planar_errors(parameters[box.PLANAR_POSE], true_pose, period=np.pi / 2)
        assert np.abs(errors[:2]).max() < 0.001
        assert abs(errors[2]) < np.radians(2)
        assert np.sort(np.exp(parameters[box.LOG_FOOTPRINT])) == pytest.approx(np.sort(sides[:2]), abs=2e-3)
        assert np.exp(parameters[box.LOG_HEIGHT]) == pytest.approx(sides[2], abs=2e-3)
