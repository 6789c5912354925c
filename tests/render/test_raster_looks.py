"""Metals, normal maps, lamps and contact shading in the raster engine, against what geometry says of each pixel."""

import cv2
import numpy as np
import pytest
import trimesh
from helpers import SILHOUETTES, samples_of, world_of
from oracles import pixel_rays, ray_cast
from PIL import Image

from synthgen.sampling.sampler import sample

pytestmark = pytest.mark.slow

PASSES = "mask,depth,normals"
NO_EFFECTS = {"exposure_ev": 0, "white_balance_k": 6500, "vignetting": 0, "blur_px": 0, "noise": 0}


def white_scene(shape, size_mm, changes):
    """One white, matt solid on a white table, without any light."""
    white = {"contrast": 0, "value": 1, "saturation": 0, "tint": 0, "specular": 0}
    return SILHOUETTES | {
        "image": {"width": 320, "height": 240, "format": "png"},
        "objects.parts": None,
        "objects.solid": {"shape": shape, "size_mm": size_mm, "place": {"radius_m": 0}},
        "distractors": None,
        "backgrounds.painted": 0,
        "materials": None,
        "materials.default": white,
        "camera.effects": NO_EFFECTS,
        "camera.shell": {"elevation_deg": 35, "fill": 0.6},
        "raster.contact_shading": 0,
        "lights.fill": None,
        "lights.key": {"kind": "distant", "strength": 0, "temperature_k": 6500, "softness_deg": 0.5},
        "ambient": {"strength": 0, "temperature_k": 6500},
        **changes,
    }


def surface_points(view):
    """The eye, and each pixel's point and normal in the base frame."""
    rows, columns = np.indices(view.depth.shape)
    eye, directions = pixel_rays(view.label, np.column_stack([columns.ravel(), rows.ravel()]))
    points = eye + directions.reshape(*rows.shape, 3) * view.depth[..., None]
    return eye, points, view.normals @ np.array(view.label["camera"]["camera_from_base"])[:3, :3]


def inside(mask):
    return cv2.erode(mask.astype(np.uint8), None, iterations=2) == 1


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-12)


def test_a_polished_ball_mirrors_the_panorama_as_cycles_maps_it(tmp_path):
    panorama = np.zeros((64, 128, 3), np.float32)
    panorama[:, :64, 2] = 1  # Red, in OpenCV's order, where the bearing is between 0 and 180 degrees.
    panorama[:, 64:, 0] = 1
    cv2.imwrite(str(tmp_path / "halves.hdr"), panorama)
    metal = {"materials.solid": {"metallic": 1, "roughness": 0.1}, "ambient.strength": 0.3, "ambient.hdri": tmp_path}
    changes = white_scene("sphere", 80, metal)
    world = world_of("objects", changes)
    headings = sample(world, 1, range(3)).lights.ambient_heading
    for view, heading in zip(samples_of("objects", 3, changes, passes=PASSES), headings, strict=True):
        eye, points, normals = surface_points(view)
        incoming = unit(points - eye)
        mirrored = incoming - 2 * (incoming * normals).sum(axis=2, keepdims=True) * normals
        toward_red = mirrored[..., 0] * np.sin(heading) + mirrored[..., 1] * np.cos(heading)
        clear = inside(view.mask == world.mask_ids["solid"]) & (mirrored[..., 2] > 0.3) & (np.abs(toward_red) > 0.3)
        redness = view.image[..., 0].astype(int) - view.image[..., 2]
        assert clear.sum() > 300
        assert (redness * np.sign(toward_red) > 80)[clear].mean() > 0.99


@pytest.mark.parametrize("kind, size_mm", [("point", 10), ("area", 1000)])
def test_a_lamps_light_and_shadow_fall_where_its_rays_do(kind, size_mm):
    lamp = {"kind": kind, "strength": 0.4, "elevation_deg": 45, "distance_m": 2.5e-3 * size_mm, "softness_deg": 0.5}
    changes = white_scene("box", size_mm, {f"lights.key.{key}": value for key, value in lamp.items()})
    world = world_of("objects", changes)
    lights = sample(world, 1, range(3)).lights
    errors = {"lit": [], "shaded": []}
    for index, view in enumerate(samples_of("objects", 3, changes)):
        light = lights[index]
        box = trimesh.creation.box([size_mm / 1000] * 3, view.label["objects"]["solid"]["base_from_object"])
        table = trimesh.creation.box(bounds=np.array([[-2, -2, -1], [2, 2, 0]]) * size_mm / 1000)
        pixels = np.random.default_rng(0).integers(0, [320, 240], (3000, 2))
        eye, directions = pixel_rays(view.label, pixels)
        depths, names, normals = ray_cast({"box": box, "table": table}, eye, directions)
        is_hit = (names == "box") | (normals[:, 2] > 0.9)
        columns, rows = pixels[is_hit].T
        points = eye + directions[is_hit] * depths[is_hit, None]
        normals = normals[is_hit]
        to_lamp = light.position[0] - points
        irradiance = (unit(to_lamp) * normals).sum(axis=1) * light.distance[0] ** 2 / np.square(to_lamp).sum(axis=1)
        if kind == "area":
            irradiance *= unit(to_lamp) @ light.direction[0]
        reach = ray_cast({"box": box}, light.position[0], 2e-6 * size_mm * normals - to_lamp)[0]
        value = view.image[rows, columns, 1] / 255
        expected = np.sqrt((light.color[0, 1] * irradiance).clip(0, 1))
        errors["lit"] += list(np.abs(value - expected)[(reach > 1) & (irradiance > 0.05)] > 0.03)
        errors["shaded"] += list((value > 0.7 * expected)[(reach < 1) & (irradiance > 0.05)])
    # What is left is the edges of the box and of its shadow.
    assert len(errors["shaded"]) > 100
    assert np.mean(errors["lit"]) < 0.08
    assert np.mean(errors["shaded"]) < 0.06


def test_contact_shading_darkens_the_foot_of_a_box_and_no_open_surface():
    changes = white_scene("box", 60, {"ambient.strength": 0.8, "raster.contact_shading": 1})
    ids = world_of("objects", changes).mask_ids
    for view in samples_of("objects", 3, changes, passes=PASSES):
        _, points, normals = surface_points(view)
        box_from_base = np.linalg.inv(view.label["objects"]["solid"]["base_from_object"])
        gap = np.linalg.norm(
            (np.abs(trimesh.transform_points(points.reshape(-1, 3), box_from_base)) - 0.03).clip(0), axis=1
        )
        gap = gap.reshape(view.mask.shape)
        value = view.image[..., 1]
        on_table = (view.mask == ids["table"]) & (normals[..., 2] > 0.9)
        open_value = value.max()
        assert np.median(value[inside(on_table) & (gap > 0.1)]) == open_value
        assert np.quantile(value[inside(on_table) & (gap > 0.1)], 0.01) > 0.96 * open_value
        assert np.median(value[on_table & (gap < 0.003)]) < 0.9 * open_value
        assert np.median(value[(view.mask == ids["solid"]) & (normals[..., 2] > 0.9)]) >= open_value - 2


def test_a_normal_map_tilts_a_surface_along_its_texture(tmp_path):
    tilt = np.array([0.5, 0.3, np.sqrt(1 - 0.5**2 - 0.3**2)])
    Image.new("RGB", (64, 64), "white").save(tmp_path / "Slope_Color.png")
    Image.new("RGB", (64, 64), tuple(np.rint(127.5 * (tilt + 1)).astype(int))).save(tmp_path / "Slope_NormalGL.png")
    mapped = {"textures.folder": tmp_path, "materials.default.contrast": 1, "materials.default.rotation_deg": 0}
    light = {"lights.key.strength": 0.8, "lights.key.elevation_deg": 50}
    changes = white_scene("box", 60, mapped | light | {"scene.table.heading_deg": 0})
    world = world_of("objects", changes)
    lights = sample(world, 1, range(4)).lights
    for index, view in enumerate(samples_of("objects", 4, changes, passes="mask")):
        expected = np.sqrt(lights.color[index, 0, 1] * (lights.direction[index, 0] @ tilt))
        assert np.median(view.image[view.mask == world.mask_ids["table"], 1]) / 255 == pytest.approx(expected, abs=0.04)
