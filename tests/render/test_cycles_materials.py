"""Lamps, normal maps and glass in Cycles against their formulas, and what Blender holds of a large folder."""

import json
import subprocess
import sys

import numpy as np
import pytest
import trimesh
from helpers import samples_of
from PIL import Image

pytestmark = pytest.mark.slow

HEIGHT = 0.5  # Metres, of the lamps and of the camera.
FOCAL = 40  # Pixels.
GREY = 0.8
TILT = np.array([0.5, 0.3])  # The x and y of the normal map.
SUN = np.array([0.6, 0, 0.8])
CASES = ("point", "area", "tilted", "tilted and turned", "glass")
RANDOMIZER = f"""
import numpy as np

def stage(scene, rng):
    case = {CASES}[int(scene.index)]
    block = scene.part("block")
    scene.lights.color[:] = [[case not in ("point", "area")], [case == "point"], [case == "area"]]
    scene.lights.direction[:] = [{SUN.tolist()}, [0, 0, 1], [0, 0, 1]]
    scene.lights.focus[:] = 0
    scene.materials.relief[-1] = "tilted" in case
    scene.materials.rotation[-1] = np.pi / 2 * ("turned" in case)
    scene.world_from_part[:, -1] = np.eye(4)
    scene.world_from_part[:, block] = np.eye(4)
    scene.world_from_part[:, block, :3, 3] = [0 if case == "glass" else 3, 0, 0.011]
"""


@pytest.fixture(scope="module")
def renders(tmp_path_factory):
    """A matt floor seen from straight above, in each of the cases."""
    folder = tmp_path_factory.mktemp("floor")
    Image.new("RGB", (8, 8), (round(255 * GREY),) * 3).save(folder / "floor_albedo.png")
    Image.new("RGB", (8, 8), (*np.rint(128 + 127 * TILT).astype(int), 230)).save(folder / "floor_nor_gl.png")
    (folder / "stage.py").write_text(RANDOMIZER)
    above = [[1, 0, 0, 0], [0, -1, 0, 0], [0, 0, -1, HEIGHT], [0, 0, 0, 1]]
    lamp = {"elevation_deg": 90, "strength": 1, "distance_m": HEIGHT, "softness_deg": 10}
    preset = {
        "n": len(CASES),
        "scene": {"room": {"size_m": 20, "height_m": 10}},
        "image": {"width": 41, "height": 41, "format": "png"},
        "labels": {"target": "none"},
        "objects": {"block": {"shape": "box", "size_mm": {"x": 200, "y": 200, "z": 20}, "place": {"radius_m": 0}}},
        "camera": {
            "aim": {"at": "base"},
            "calibrated": {"K": [[FOCAL, 0, 20], [0, FOCAL, 20], [0, 0, 1]], "link_from_camera": above},
        },
        "materials": {"floor": {"folder": str(folder), "specular": 0}, "block": {"finish": "glass"}},
        "lights": {"sun": lamp, "point": lamp | {"kind": "point"}, "area": lamp | {"kind": "area"}},
        "ambient": {"strength": 0},
        "cycles": {"samples": 32},
        "randomizers": "stage.py:stage",
    }
    (folder / "preset.yaml").write_text(json.dumps(preset))
    made = samples_of(folder / "preset.yaml", len(CASES), engine="cycles", passes="mask,depth", workers=1)
    return dict(zip(CASES, made, strict=True))


def light_on_floor(made, columns=slice(17, 24)):
    """The light that the floor gets in the image's middle row, as a share of what makes white white."""
    encoded = made.image[19:22, columns, 1].mean() / 255
    return ((encoded + 0.055) / 1.055) ** 2.4 / GREY**2.2


@pytest.mark.parametrize(("kind", "power"), [("point", 3), ("area", 4)])
def test_a_lamp_has_its_strength_at_the_focus_and_falls_off(renders, kind, power):
    assert light_on_floor(renders[kind], slice(19, 22)) == pytest.approx(1, rel=0.03)
    cosine = FOCAL / np.hypot(FOCAL, 17)
    assert light_on_floor(renders[kind], slice(36, 39)) == pytest.approx(cosine**power, rel=0.03)


@pytest.mark.parametrize(("case", "toward_sun"), [("tilted", TILT[0]), ("tilted and turned", TILT[1])])
def test_a_normal_map_turns_the_surface_with_its_texture(renders, case, toward_sun):
    wanted = toward_sun * SUN[0] + np.sqrt(1 - TILT @ TILT) * SUN[2]
    assert light_on_floor(renders[case]) == pytest.approx(wanted, rel=0.04)


def test_the_floor_shows_through_glass_that_the_labels_take_as_solid(renders):
    glass = renders["glass"]
    assert 0.3 * SUN[2] < light_on_floor(glass) < 0.9 * SUN[2]
    assert glass.mask[20, 20] != glass.mask[0, 0]
    assert glass.depth[20, 20] == pytest.approx(HEIGHT - 0.021, abs=1e-3)


COUNT_DATABLOCKS = """
import os, sys, bpy, synthgen
from synthgen.render.cycles.blender_scene import BlenderScene
from synthgen.sampling.build import build_world
from synthgen.sampling.sampler import sample

world = build_world(synthgen.load_spec(sys.argv[1]))
world.shapes.capacity = 4
posed = BlenderScene(world, (64, 48))
for index in range(24):
    scene = sample(world, 0, [index])[0]
    scene.shape[4:] = -1  # The room.
    posed.pose(scene, 0, scene.cameras.K[0])
data = bpy.data
print(len(data.meshes), len(data.materials), len(data.objects), sum(i.size[0] == 1 for i in data.images), flush=True)
os._exit(0)
"""


def test_blender_holds_only_the_meshes_that_the_world_holds(tmp_path):
    for index in range(34):
        trimesh.creation.box([0.03, 0.02, 0.01 + index / 1000]).export(tmp_path / f"{index}.stl")
    preset = {
        "n": 24,
        "scene": {"room": {"size_m": 20, "height_m": 10}},
        "image": {"width": 64, "height": 48},
        "labels": {"target": "none"},
        "objects": {"parts": {"shape": ".", "count": 4, "different": 4, "place": {"radius_m": 0.2}}},
        "camera": {"aim": {"at": "base"}, "radius_m": 1, "height_m": 1, "focal_length_mm": 30},
        "textures": {"count": 1},
        "materials": {"parts": {"keep": 1}},
        "lights": {"key": {"elevation_deg": 90, "strength": 1}},
        "ambient": {"strength": 0},
    }
    (tmp_path / "preset.yaml").write_text(json.dumps(preset))
    printed = subprocess.check_output([sys.executable, "-c", COUNT_DATABLOCKS, tmp_path / "preset.yaml"], text=True)
    meshes, materials, objects, images = map(int, printed.split()[-4:])
    assert (meshes, materials, images) == (4, 4, 4)
    assert objects == 4 + 2  # With the camera and the light.
