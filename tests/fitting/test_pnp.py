"""A camera from keypoints with noise and outliers. OpenCV's projection is the oracle."""

import cv2
import numpy as np
import pytest
from helpers import labels_of

from synthgen.fitting import pnp
from synthgen.fitting.camera_fit import FittedCamera
from synthgen.fitting.peaks import Peaks

IMAGE_SIZE = np.array([1080, 1080])
KEYPOINTS = 45
NOISE_PX = 2.0


@pytest.mark.slow
@pytest.mark.parametrize("knows_K", [True, False])
def test_a_camera_is_found_from_noisy_keypoints_of_which_a_third_are_wrong(knows_K):
    rng = np.random.default_rng(0)
    errors_in_stds = []
    # Each of the six scenes has three cameras, and its first three labels are one of each.
    for label in [label for index, label in enumerate(labels_of("lab", 6)) if index % 9 < 3]:
        camera_from_base = np.array(label["camera"]["camera_from_base"])
        K = np.array(label["camera"]["K"])
        distortion = np.array(label["camera"]["distortion"])
        points = rng.uniform([-0.2, -0.3, 0], [0.4, 0.3, 0.6], (KEYPOINTS, 3))  # about where the arm is
        rotation_vector, _ = cv2.Rodrigues(camera_from_base[:3, :3])
        true_pixels = cv2.projectPoints(points, rotation_vector, camera_from_base[:3, 3], K, distortion)[0][:, 0]

        detected = true_pixels + rng.normal(0, NOISE_PX, true_pixels.shape)
        is_wrong = rng.random(KEYPOINTS) < 1 / 3
        detected[is_wrong] = rng.uniform(0, IMAGE_SIZE, (is_wrong.sum(), 2))
        peaks = Peaks(detected[:, None], np.ones((KEYPOINTS, 1)), np.full((KEYPOINTS, 1), NOISE_PX))
        lens = (K, distortion) if knows_K else ()
        camera = pnp.estimate_camera_poses(FittedCamera.with_unknown_pose(IMAGE_SIZE, *lens), points, peaks)[0]

        in_image = ((true_pixels >= 0) & (true_pixels < IMAGE_SIZE)).all(axis=1)
        pixels, _ = camera.project(points)
        assert np.linalg.norm(pixels - true_pixels, axis=1)[in_image].mean() < NOISE_PX
        true_position = np.linalg.inv(camera_from_base)[:3, 3]
        position_std, _ = camera.pose_errors(camera.posterior.covariance)
        errors_in_stds.append(np.linalg.norm(camera.position - true_position) / position_std)
    assert 0.3 < np.median(errors_in_stds) < 1.5, "The standard deviation should be about as large as the error."
