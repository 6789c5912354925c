"""The path-traced engine, against the raster engine and against what it was given."""

import subprocess
import sys

import cv2
import numpy as np
import pytest
from helpers import SILHOUETTES, SMALL, contents, invoke, samples_of
from oracles import centroid
from PIL import Image

pytestmark = pytest.mark.slow

TINY = {"image.width": 120, "image.height": 80, "cycles.samples": 2}


def test_both_engines_give_the_same_labels_masks_and_depths():
    sharp = TINY | {"camera.lens": None, "camera.effects": None}
    rasterized = samples_of("coarse-robust", 4, sharp, passes="mask,depth", engine="raster")
    path_traced = samples_of("coarse-robust", 4, sharp, passes="mask,depth", engine="cycles")
    for raster, cycles in zip(rasterized, path_traced, strict=True):
        inside = np.all([cv2.dilate(m, None) == cv2.erode(m, None) for m in (raster.mask, cycles.mask)], axis=0)
        assert inside.mean() > 0.6
        assert raster.label == cycles.label
        np.testing.assert_array_equal(raster.mask[inside], cycles.mask[inside])
        assert (raster.mask != cycles.mask).mean() < 0.002
        assert np.isclose(raster.depth, cycles.depth, rtol=1e-3, atol=0)[inside].mean() > 0.999
        blurred = [cv2.blur(made.image, (5, 5)).ravel() for made in (raster, cycles)]
        assert np.corrcoef(*blurred)[0, 1] > 0.8


@pytest.mark.parametrize("engine", ["raster", "cycles"])
def test_colour_lies_on_the_mask_with_any_intrinsics(tmp_path, engine):
    """An unlit table seen against a white photograph, so that the colour is a measure of coverage."""
    Image.new("RGB", (8, 8), "white").save(tmp_path / "white.png")
    K = [[150, 0, 52.3], [0, 130, 45.1], [0, 0, 1]]
    above = [[0, -1, 0, 0], [-1, 0, 0, 0], [0, 0, -1, 3], [0, 0, 0, 1]]
    table = {"length_m": 1, "width_m": 0.7, "height_m": 0.1, "heading_deg": {"uniform": [0, 360]}}
    scene = {"scene.table": table, "backgrounds.folder": tmp_path, "camera.keep": None, "robot.pose": "tool_down"}
    dark = {"ambient.strength": 0, "lights.key.strength": 0, "cycles.samples": 8, "image.format": "png"}
    camera = {"camera.calibrated": {"K": K, "link_from_camera": above, "distortion": [-0.2, 0, 0, 0, 0]}}
    made = samples_of("coarse", 6, TINY | scene | dark | camera, passes="mask", engine=engine)
    errors = [centroid(1 - s.image[..., 1] / 255) - centroid(s.mask > 0) for s in made]
    assert np.abs(np.mean(errors, axis=0)).max() < 0.05


def test_the_bytes_do_not_depend_on_what_a_worker_rendered_before(tmp_path):
    job = ["render", *SMALL, "--engine", "cycles", "--set", "cycles.samples=2", "--n", 6, "--shard-size", 2]
    for workers in (1, 3):
        invoke(*job, "--workers", workers, "--out", tmp_path / str(workers))
    assert contents(tmp_path / "1") == contents(tmp_path / "3")


def test_a_users_panorama_lights_the_scene(tmp_path):
    cv2.imwrite(str(tmp_path / "green.hdr"), np.full((16, 32, 3), [0.01, 5, 0.01], np.float32))
    white = SILHOUETTES | TINY | {"ambient": {"strength": 0.2, "hdri": tmp_path}, "lights.key.strength": 0}
    (made,) = samples_of("fine", 1, white, engine="cycles")
    red, green, _ = np.quantile(made.image, 0.8, axis=(0, 1))
    assert green > 150 > 30 > red


def test_a_scene_is_saved_as_a_blend_that_stands_alone(tmp_path):
    invoke("preview", *SMALL, "--out", tmp_path / "scene.blend")
    code = (
        "import bpy, os, sys; bpy.ops.wm.open_mainfile(filepath=sys.argv[1]); images = bpy.data.images; "
        "print(*bpy.data.objects.keys(), all(i.packed_file for i in images if i.type == 'IMAGE'), flush=True); "
        "os._exit(0)"
    )
    printed = subprocess.check_output([sys.executable, "-c", code, tmp_path / "scene.blend"], text=True).split()
    assert {"block", "robot/link_2", "camera", "key", "True"} <= set(printed)
