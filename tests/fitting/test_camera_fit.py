"""The Jacobians of a fitted camera, against finite differences."""

import numpy as np
import pytest

from synthgen.fitting.camera_fit import FittedCamera

STEP = 1e-7


def test_jacobians_match_finite_differences():
    points = np.random.default_rng(2).uniform(-0.4, 0.4, (20, 3))
    pose = [1.2, 1.5, -0.9, 0.05, 0.2, 1.6]
    lens = [0.3, 5, -4, -0.1]
    parameters = np.array(pose + lens)
    camera = FittedCamera.with_unknown_pose(np.array([1080, 1080])).with_parameters(parameters)

    pixels, by_parameters, by_points = camera.project_with_jacobians(points)

    def differences(stepped_pixels):
        return (np.stack(stepped_pixels, axis=-1) - pixels[..., None]) / STEP

    assert pixels == pytest.approx(camera.project(points)[0])
    stepped = [camera.with_parameters(parameters + step).project(points)[0] for step in STEP * np.eye(10)]
    assert by_parameters == pytest.approx(differences(stepped), abs=0.01)
    stepped = [camera.project(points + step)[0] for step in STEP * np.eye(3)]
    assert by_points == pytest.approx(differences(stepped), abs=0.01)
