import subprocess
import sys

import cv2
import numpy as np
from helpers import SILHOUETTES, SMALL, contents, samples_of, succeed, world_of
from oracles import centroid

TINY = {"image.width": 120, "image.height": 80, "cycles.samples": 2}


def test_both_engines_give_the_same_labels_masks_and_depths():
    sharp = TINY | {"camera.lens": None, "camera.effects": None}
    both = [
        samples_of("coarse-robust", 4, sharp, passes="mask,depth", engine=engine) for engine in ("raster", "cycles")
    ]
    for raster, cycles in zip(*both, strict=True):
        inside = cv2.dilate(raster.mask, None) == cv2.erode(raster.mask, None)
        assert raster.label == cycles.label
        np.testing.assert_array_equal(raster.mask[inside], cycles.mask[inside])
        assert (raster.mask != cycles.mask).mean() < 0.002
        assert np.quantile(np.abs(raster.depth - cycles.depth)[inside] / raster.depth[inside], 0.999) < 1e-3
        blurred = [cv2.blur(made.image, (5, 5)).ravel() for made in (raster, cycles)]
        assert np.corrcoef(*blurred)[0, 1] > 0.8


def test_path_traced_colour_lies_on_the_mask_with_any_intrinsics():
    K = [[150, 0, 52.3], [0, 130, 47.1], [0, 0, 1]]
    above = [[0, -1, 0, 0], [-1, 0, 0, 0], [0, 0, -1, 2], [0, 0, 0, 1]]
    camera = {"camera.calibrated": {"K": K, "link_from_camera": above, "distortion": [-0.2, 0, 0, 0, 0]}}
    free = {"camera.keep": {"in_frame": [], "visible": []}, "cycles.samples": 8, "ambient.strength": 2000}
    errors = []
    for made in samples_of("coarse", 6, SILHOUETTES | TINY | camera | free, passes="mask", engine="cycles"):
        things = made.mask < world_of("coarse").mask_ids["walls"]
        # So much light saturates every pixel that the floor reaches into, and leaves the silhouette's core.
        core = cv2.erode(things.astype(np.uint8), np.ones((2, 2), np.uint8), anchor=(0, 0))
        errors.append(centroid(made.image[..., 1] < 128) - centroid(core) - 0.5)
    assert np.abs(np.mean(errors, axis=0)).max() < 0.3


def test_the_bytes_do_not_depend_on_what_a_worker_rendered_before(tmp_path):
    job = ["render", *SMALL, "--engine", "cycles", "--set", "cycles.samples=2", "--n", 6, "--shard-size", 2]
    for workers in (1, 3):
        succeed(*job, "--workers", workers, "--out", tmp_path / str(workers))
    assert contents(tmp_path / "1") == contents(tmp_path / "3")


def test_a_users_panorama_lights_the_scene(tmp_path):
    cv2.imwrite(str(tmp_path / "green.hdr"), np.full((16, 32, 3), [0.01, 5, 0.01], np.float32))
    white = SILHOUETTES | TINY | {"ambient": {"strength": 0.2, "hdri": tmp_path}, "lights.key.strength": 0}
    (made,) = samples_of("fine", 1, white, engine="cycles")
    red, green, _ = np.quantile(made.image, 0.8, axis=(0, 1))
    assert green > 150 > 30 > red


def test_a_scene_is_saved_as_a_blend_that_stands_alone(tmp_path):
    succeed("preview", *SMALL, "--out", tmp_path / "scene.blend")
    code = (
        "import bpy, os, sys; bpy.ops.wm.open_mainfile(filepath=sys.argv[1]); images = bpy.data.images; "
        "print(*bpy.data.objects.keys(), all(i.packed_file for i in images if i.type == 'IMAGE'), flush=True); os._exit(0)"
    )
    found = subprocess.check_output([sys.executable, "-c", code, tmp_path / "scene.blend"], text=True).split()
    assert {"block", "robot/link_2", "camera", "key", "True"} <= set(found)
