"""A distorting lens's images become a pinhole camera's. test_bop_export.py checks that for BOP."""

import json

import cv2
import numpy as np
import pytest

import synthgen
from synthgen.formats.registry import export_dataset
from synthgen.formats.undistortion import Undistortion


@pytest.mark.parametrize("k1", [-0.3, 0.3])
def test_an_undistorted_image_has_no_empty_border_and_little_is_cropped(k1):
    K = np.array([[500.0, 0, 330], [0, 510, 230], [0, 0, 1]])
    lens = np.array([k1, 0.05, 0.002, -0.001, 0])
    pinhole = Undistortion({"K": K, "distortion": lens, "width": 640, "height": 480}).K
    x, y = cv2.initUndistortRectifyMap(K, lens, None, pinhole, (640, 480), cv2.CV_32FC1)
    assert -0.1 < min(x.min(), y.min(), 639 - x.max(), 479 - y.max()) < 1


@pytest.mark.slow
def test_the_challenge_export_undistorts_too(tmp_path):
    changes = {"image": {"width": 160, "height": 120}, "textures.count": 4, "camera.lens": {"k1": 0.4}}
    spec = synthgen.load_spec("laptop", changes | {"labels.passes": ["mask", "depth", "coords"]})
    synthgen.render_dataset(spec, tmp_path / "data", n=1, seed=1, workers=1)
    with pytest.warns(UserWarning, match="undistorted"):
        export_dataset(tmp_path / "data", "challenge", tmp_path / "out")
    folder = tmp_path / "out/test/Laptop_Seq_1"
    fx, fy, cx, cy = json.loads((folder / "intrinsics.json").read_text())["0"]
    lines = (folder / "info/info_00000_000.txt").read_text().splitlines()
    rotation = np.loadtxt(lines[6:9])
    centre = np.loadtxt(lines[10:11])
    rows, columns = np.nonzero(cv2.imread(str(folder / "mask/00000_000.png"), cv2.IMREAD_UNCHANGED))
    coords_bgr = cv2.imread(str(folder / "obj/00000_000.png"), cv2.IMREAD_UNCHANGED)
    coords = coords_bgr[rows, columns, ::-1].astype(np.int16) / 1000
    x, y, z = (coords @ rotation.T + centre).T  # With OpenGL's axes.
    assert np.abs([cx - fx * x / z - columns, cy + fy * y / z - rows]).max() < 0.8
