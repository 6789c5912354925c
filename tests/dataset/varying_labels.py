"""A preset whose labels have other keys from scene to scene, and ways to compare such labels."""

import pytest
from release import FIXTURES

RARE = {"choice": [0, 1, 2], "weights": [8, 1, 1]}
WEDGE = {"shape": str(FIXTURES / "cell/wedge.obj"), "unit": "mm", "place": {"radius_m": 0.5}}
K = [[60, 0, 32], [0, 60, 24], [0, 0, 1]]
ABOVE = {"K": K, "link_from_camera": [[1, 0, 0, 0], [0, -1, 0, 0], [0, 0, -1, 1.5], [0, 0, 0, 1]]}
# The plane of this camera cuts through the robot and the objects.
AMONG = {"K": K, "link_from_camera": [[0, 0, 1, 0.1], [-1, 0, 0, 0.3], [0, -1, 0, 0.2], [0, 0, 0, 1]]}
KEEP_ALL = {"camera.keep.in_frame": [], "camera.keep.visible": []}
EVERYTHING_VARIES = KEEP_ALL | {
    "image": {"width": 64, "height": 48},
    "validation_every": 3,
    "labels.extras": ["links", "boxes", "keypoints"],
    "objects.block.size_mm": {"x": 50, "y": {"choice": [50, 30], "weights": [1, 5]}, "z": 40},
    "objects.wedge": WEDGE | {"count": RARE, "keypoints_mm": [[0, 0, 0], [10, 0, 0]]},
    "camera.calibrated": [ABOVE, AMONG | {"distortion": [0.01, 0, 0, 0, 0]}],
}


def flatten(value, path=""):
    """Each number of a label, or each tensor of a batch, by its path."""
    if not isinstance(value, dict | list):
        return {path: value}
    children = value.items() if isinstance(value, dict) else enumerate(value)
    return {name: leaf for key, child in children for name, leaf in flatten(child, f"{path}/{key}").items()}


def assert_holds(padded, label, tolerance=0):
    """`padded` has every number of the label, and marks each object that the label lacks. Both are flat."""
    assert {path: padded[path] for path in label} == pytest.approx(label, abs=tolerance, rel=0)
    for path in padded:
        if path.endswith("/visible") and path not in label:
            assert padded[path] == 0
            assert padded[path.removesuffix("visible") + "present"] is False
        if path.endswith("/present"):
            assert padded[path] == (path.removesuffix("present") + "visible" in label)
