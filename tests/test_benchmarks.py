"""The parts of the benchmarks that can be checked without timing anything."""

import runpy
import tarfile

import numpy as np
from helpers import ROOT
from PIL import Image


def test_the_render_benchmark_reads_pixels_from_a_tar(tmp_path, monkeypatch):
    Image.new("RGB", (16, 8), (128, 128, 128)).save(tmp_path / "grey.jpg")
    with tarfile.open(tmp_path / "0.tar", "w") as tar:
        tar.add(tmp_path / "grey.jpg", "000000000-00.jpg")
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    read_images = runpy.run_path(str(ROOT / "benchmarks/render.py"))["read_images"]
    (image,) = read_images(tmp_path / "0.tar", range(1))
    np.testing.assert_array_equal(image, np.full((8, 16, 3), 128, np.uint8), strict=True)
