"""Compares estimated poses of parts with a rendered sample's true ones."""

import cv2
import numpy as np


def true_poses(sample):
    """Return `camera_from_part` by the parts' names."""
    camera_from_base = np.array(sample.label["camera"]["camera_from_base"])
    links = sample.label["objects"]["robot"]["links"]
    return {name: camera_from_base @ link["base_from_link"] for name, link in links.items()}


def true_joints(sample):
    return sample.label["objects"]["robot"]["joints"]


def assert_near(poses, sample, metres=0.01, degrees=2):
    for name, true_pose in true_poses(sample).items():
        error = np.linalg.inv(true_pose) @ poses[name]
        rotation_vector, _ = cv2.Rodrigues(error[:3, :3])
        assert np.linalg.norm(error[:3, 3]) < metres, name
        assert np.degrees(np.linalg.norm(rotation_vector)) < degrees, name
