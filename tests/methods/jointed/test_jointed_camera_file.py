"""`locate` for a jointed object, with the lens and the depth's unit from a camera file."""

import json

import cv2
import numpy as np
import pytest
from helpers import invoke
from jointed_truth import assert_near
from PIL import Image

import synthgen


def test_bops_camera_file_gives_k_and_the_unit_of_depth(cabinets, tmp_path):
    cabinet = synthgen.Dataset(cabinets)[1]
    Image.fromarray(cabinet.image).save(tmp_path / "color.png")
    cv2.imwrite(str(tmp_path / "depth.png"), np.uint16(np.rint(4000 * cabinet.sensor_depth)))
    (fx, _, cx), (_, fy, cy), _ = cabinet.label["camera"]["K"]
    height, width = cabinet.sensor_depth.shape
    doubled = {
        "fx": 2 * fx,
        "fy": 2 * fy,
        "cx": 2 * cx + 0.5,
        "cy": 2 * cy + 0.5,
        "width": 2 * width,
        "height": 2 * height,
    }
    camera = tmp_path / "camera.json"
    camera.write_text(json.dumps(doubled | {"depth_scale": 0.25}))

    with pytest.warns(UserWarning, match="Its K was scaled") as caught:
        answer = synthgen.locate_files(
            tmp_path / "color.png", "shipped:cabinet", depth=tmp_path / "depth.png", camera=camera
        )
    assert_near(answer.data["camera_from_part"], cabinet, metres=0.02)
    assert answer.data["K"] == pytest.approx(np.array(cabinet.label["camera"]["K"]))
    assert answer.warnings == answer.data["warnings"] == [str(warning.message) for warning in caught]

    line = ["locate", "color.png", "--depth", "depth.png", "--model", "shipped:cabinet", "--camera", "camera.json"]
    assert "one of the inputs" in invoke(*line, "--json", "camera.json", status=2, cwd=tmp_path)
    assert "either --camera or" in invoke(*line, "--intrinsics", fx, fy, cx, cy, status=2, cwd=tmp_path)
