"""What the raster engine's default quality promises."""

import cv2
import numpy as np
import pytest
from helpers import SILHOUETTES, samples_of, world_of
from oracles import Cell, pixel_rays, ray_cast
from PIL import Image

pytestmark = pytest.mark.slow

AZIMUTH, ELEVATION = np.radians([40, 50])
LIGHT = np.array([np.cos(AZIMUTH) * np.cos(ELEVATION), np.sin(AZIMUTH) * np.cos(ELEVATION), np.sin(ELEVATION)])
# White matt things under one light and no ambient: a pixel is the root of the cosine, or black in shadow.
SUNLIT = SILHOUETTES | {
    "materials.default.value": 1,
    "ambient.strength": 0,
    "lights.key": {"azimuth_deg": 40, "elevation_deg": 50, "temperature_k": 6500, "strength": 1, "softness_deg": 0.5},
}


def test_light_and_shadow_fall_where_a_ray_cast_says():
    cell = Cell()
    rng = np.random.default_rng(0)
    wrong = {"lit floor": [], "lit things": [], "shaded": []}
    floor = world_of("fine").mask_ids["floor"]
    for sample in samples_of("fine", 12, SUNLIT, passes="mask,depth,normals"):
        flat = np.ptp([cv2.dilate(sample.normals, None), cv2.erode(sample.normals, None)], axis=0).max(axis=2) < 0.1
        flat &= cv2.dilate(sample.depth, None) - cv2.erode(sample.depth, None) < 0.02
        rows, columns = rng.choice(np.argwhere(flat), 500).T
        origin, directions = pixel_rays(sample.label, np.column_stack([columns, rows]))
        points = origin + directions * sample.depth[rows, columns, None]
        normals = sample.normals[rows, columns] @ np.array(sample.label["camera"]["camera_from_base"])[:3, :3]
        sun = 1e3 * LIGHT
        reach = ray_cast(cell.meshes(sample.label), sun, points + 0.002 * normals - sun)[0]
        cosine = normals @ LIGHT
        value = sample.image[rows, columns, 1] / 255
        lit = (reach > 1) & (cosine > 0.2)
        on_floor = sample.mask[rows, columns] == floor
        off = np.abs(value - np.sqrt(np.abs(cosine))) > 0.15
        wrong["lit floor"] += list(off[lit & on_floor])
        wrong["lit things"] += list(off[lit & ~on_floor])
        wrong["shaded"] += list(value[(reach < 1) & (cosine > 0.2)] > 0.6)
    # What is left is the penumbra; acne or a missing shadow would be far more.
    for kind, flags in wrong.items():
        assert len(flags) > 200, kind
        assert np.mean(flags) < 0.08, kind


def test_a_softer_light_widens_the_penumbra():
    def penumbra(softness):
        samples = samples_of("fine", 10, SUNLIT | {"lights.key.softness_deg": softness}, passes="mask")
        values = np.concatenate([s.image[s.mask == world_of("fine").mask_ids["floor"], 1] for s in samples])
        return ((values > 40) & (values < 200)).sum()

    assert penumbra(10) > 1.7 * penumbra(0.5) > 0


def test_edges_are_anti_aliased_and_highlights_show():
    dull = samples_of("coarse", 8, SILHOUETTES, passes="mask")
    for sample in dull:
        outline = cv2.morphologyEx((sample.image[..., 1] < 128).astype(np.uint8), cv2.MORPH_GRADIENT, None).sum() / 2
        assert ((sample.image[..., 1] > 30) & (sample.image[..., 1] < 225)).sum() > 0.25 * outline
    shiny = samples_of("coarse", 8, SILHOUETTES | {"materials.robot.specular": 1}, passes="mask")
    gain = np.array([a.image.astype(int) - b.image for a, b in zip(shiny, dull, strict=True)])
    assert 0.0005 < (gain > 100).mean() < 0.05


def test_distant_texture_is_filtered_and_no_face_of_the_block_is_smeared(tmp_path):
    Image.fromarray((np.indices((576, 576)) // 32).sum(axis=0).astype(np.uint8) % 2 * 255).save(tmp_path / "checks.png")
    flat = SILHOUETTES | {"textures.folder": tmp_path, "ambient.strength": 1, "lights.key.strength": 0}
    flat |= {"materials.default.contrast": 1, "materials.floor.tile_m": 0.002, "materials.default.tile_m": 0.2}
    ids = world_of("fine").mask_ids
    faces = 0
    for sample in samples_of("fine", 10, flat | {"objects.block.size_mm": 90}, passes="mask,normals,coords"):
        assert np.median(np.abs(np.diff(sample.image[sample.mask == ids["floor"], 1].astype(int)))) <= 2
        for axis, side in np.ndindex(3, 2):
            face = (sample.mask == ids["block"]) & (np.abs(sample.coords[..., axis] - side) < 1e-3)
            if face.sum() > 1500:
                # A smear is constant along some direction; checks change along every one.
                inner = cv2.erode(face.astype(np.uint8), None, iterations=2) == 1
                slopes = np.array([g[inner] for g in np.gradient(sample.image[..., 1].astype(float))])
                weak, strong = np.linalg.eigvalsh(slopes @ slopes.T)
                assert weak > 0.08 * strong
                faces += 1
    assert faces >= 10


def test_a_white_robot_in_a_white_room_has_no_dark_pixel_where_the_border_cuts_it():
    white = SILHOUETTES | {"materials.robot": {"value": 1}, "materials.block": {"value": 1}}
    assert min(sample.image.min() for sample in samples_of("fine", 24, white)) > 250
