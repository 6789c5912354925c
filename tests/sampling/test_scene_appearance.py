"""Materials, backgrounds and camera effects."""

import cv2
import numpy as np
import pytest
import trimesh
from helpers import SILHOUETTES, samples_of, world_of
from PIL import Image

from synthgen.sampling.sampler import sample

pytestmark = pytest.mark.slow

FLAT_LIGHT = {"image.format": "png", "lights.key.strength": 0, "ambient": {"strength": 1, "temperature_k": 6500}}


def test_a_robots_own_colours_are_kept_jittered_or_replaced():
    def color_errors(keep, jitter):
        """Return how far an orange link's chromaticity is from its file's, in each of 8 scenes."""
        overrides = FLAT_LIGHT | {"materials.robot": {"keep": keep, "jitter": jitter, "tint": 0.3}}
        link = world_of("coarse").mask_ids["robot/link_2"]
        samples = samples_of("coarse", 8, overrides, passes="mask")
        colors = np.array([made.image[made.mask == link].mean(axis=0) for made in samples])
        orange = np.array([0.93, 0.42, 0.1])
        return np.abs(colors / colors.sum(axis=1, keepdims=True) - orange / orange.sum()).max(axis=1)

    assert color_errors(keep=1, jitter=0).max() < 0.03
    assert 0.03 < color_errors(keep=0, jitter=1).max() < 0.15
    assert color_errors(keep=0, jitter=0).mean() > 0.15


@pytest.mark.parametrize("engine", ["raster", "cycles"])
def test_a_meshs_own_texture_is_the_right_way_up(tmp_path, engine):
    picture = np.zeros((64, 64, 3), np.uint8)
    picture[:32, :, 0] = 255  # Red at the top.
    picture[:, 32:, 1] = 255  # Green on the right.
    slab = trimesh.creation.box((0.1, 0.1, 0.1))
    slab.visual = trimesh.visual.TextureVisuals(slab.vertices[:, :2] * 9.8 + 0.5, image=Image.fromarray(picture))
    slab.export(tmp_path / "slab.obj")
    own = {"objects.block.shape": tmp_path / "slab.obj", "materials.block": {"keep": 1, "specular": 0}}
    small = {"image.width": 96, "image.height": 96, "cycles.samples": 4}
    agree = []
    for made in samples_of("fine", 4, FLAT_LIGHT | own | small, passes="mask,coords", engine=engine):
        here = cv2.erode((made.mask == world_of("fine").mask_ids["block"]).astype(np.uint8), None) == 1
        agree += list((made.image[here][:, :2] > 70) == (made.coords[here][:, [1, 0]] > 0.5))
    assert len(agree) > 500
    assert np.mean(agree) > 0.9


def test_camera_effects_change_the_colour_alone():
    grey = SILHOUETTES | {"ambient": {"strength": 0.25, "temperature_k": 6500}, "lights.key.strength": 0}
    effects = {"exposure_ev": 1, "white_balance_k": 4500, "vignetting": 0.5, "noise": 0.02, "blur_px": 1.5}
    (plain,) = samples_of("fine", 1, grey | {"camera.effects": {}}, passes="mask")
    (changed,) = samples_of("fine", 1, grey | {"camera.effects": effects}, passes="mask")
    assert plain.label == changed.label
    np.testing.assert_array_equal(plain.mask, changed.mask)
    floor = cv2.erode((plain.mask == world_of("fine").mask_ids["floor"]).astype(np.uint8), None, iterations=8) == 1
    gain = (changed.image / np.maximum(plain.image, 1)) ** 2.2
    radius = np.hypot(*(np.indices(floor.shape) - 127.5)) / np.hypot(127.5, 127.5)
    middle = floor & (radius < 0.3)
    rim = floor & (radius > 0.9)
    assert np.median(gain[middle, 1]) == pytest.approx(2, rel=0.06)
    assert np.median(gain[rim, 1]) == pytest.approx(1.1, rel=0.08)
    assert np.median(gain[middle, 2]) > 1.4 * np.median(gain[middle, 0])
    assert changed.image[middle, 1].std() == pytest.approx(0.02 * 255, rel=0.25)
    sharpest_edge = np.abs(np.diff(plain.image[..., 1].astype(int))).max()
    assert np.abs(np.diff(changed.image[..., 1].astype(int))).max() < 0.8 * sharpest_edge


def test_a_photograph_stands_behind_the_table(tmp_path):
    photograph = Image.new("RGB", (100, 100), "blue")
    photograph.paste("red", (0, 0, 100, 50))
    photograph.save(tmp_path / "a.png")
    shown = {
        "backgrounds": {"folder": tmp_path, "share": 1},
        "camera.effects": None,
        "camera.lens": None,
        "image.format": "png",
    }
    behind = 0
    for made in samples_of("coarse-robust", 6, shown, passes="mask,depth"):
        empty = cv2.erode((made.mask == 0).astype(np.uint8), None)[:120] == 1
        assert (np.abs(made.image[:120][empty].astype(int) - [255, 0, 0]) < 8).all()
        assert not made.depth[made.mask == 0].any()
        behind += empty.sum()
    assert behind > 10_000


def test_plain_and_low_contrast_scenes_occur():
    materials = sample(world_of("fine"), 0, range(1000)).materials
    plain = materials.contrast.max(axis=1) < 0.15
    faint = plain & (np.ptp(materials.color * materials.tint, axis=1).max(axis=1) < 0.25)
    assert 0.13 < plain.mean() < 0.21
    assert 0.03 < faint.mean() < 0.08
