"""Finishes, the maps of meshes and of PBR folders, and where lamps stand."""

import numpy as np
import pytest
import trimesh
from helpers import world_of
from mesh_writers import Gltf, png
from PIL import Image

from synthgen.bodies.mesh_files import read_in_metres
from synthgen.bodies.shape import build_shape
from synthgen.sampling import pictures
from synthgen.sampling.sampler import sample

TRIANGLE = ([[0, 0, 0], [0.1, 0, 0], [0, 0.1, 0]], [[0, 1, 2]])
UV = [[0, 0], [1, 0], [0, 1]]


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    """Copies of a red file and of two colourless ones under a lamp, on a table with a PBR material."""
    folder = tmp_path_factory.mktemp("parts")
    box = trimesh.creation.box([0.03, 0.02, 0.01])
    box.export(folder / "bare.stl")
    box.export(folder / "blank.stl")
    box.visual.vertex_colors = [200, 0, 0, 255]
    box.export(folder / "red.ply")
    tops = tmp_path_factory.mktemp("tops")
    for role in ("Color", "Roughness", "Metalness"):
        Image.new("RGB", (8, 8), (90, 90, 90)).save(tops / f"Metal001_1K-PNG_{role}.png")
    parts = {"shape": str(folder), "count": 6, "different": 3, "place": {"radius_m": 0.1, "x_mm": 300}}
    materials = {
        "parts": {"finish": ["steel", "plastic"], "surface": "smooth", "keep": 1},
        "floor": {"folder": str(tops), "contrast": 1},
    }
    changes = {"objects.parts": parts, "materials": materials, "textures.plain_scenes": 0}
    changes |= {"textures.low_contrast_scenes": 0, "lights.key.kind": "point", "lights.key.distance_m": 0.4}
    return world_of("coarse", changes)


def test_a_file_keeps_its_colours_and_the_copies_of_any_other_share_a_finish(world):
    scenes = sample(world, 0, range(40))
    slots = world.slots_by_thing["parts"]
    parts = [slot.part for slot in slots]
    materials = scenes.materials[:, parts]
    files = world.model_of_shape[scenes.shape[:, parts]]
    np.testing.assert_array_equal(materials.own, files == 2)
    assert not materials.metallic[materials.own].any()
    bare, blank = (materials.metallic[files == file].reshape(40, 2) for file in (0, 1))
    np.testing.assert_array_equal(bare[:, 0], bare[:, 1])
    assert 0.25 < (bare > 0.5).mean() < 0.75
    assert 0.25 < ((bare > 0.5) != (blank > 0.5)).mean() < 0.75
    assert world.textures.has_surface_map[materials.texture[~materials.own]].all()
    for name, values in vars(sample(world, 0, [17]).materials).items():
        np.testing.assert_array_equal(values[0], getattr(scenes.materials, name)[17])


def test_a_materials_own_folder_serves_it_alone_and_its_maps_count_outright(world):
    materials = sample(world, 0, range(10)).materials
    floor = materials[:, -1]
    assert world.textures.surface_map(floor.texture[0])[0, 0].tolist() == [128, 128, 90, 90]
    assert (materials.texture == floor.texture[0]).sum() == 10
    np.testing.assert_allclose([floor.roughness, floor.metallic], 1)


def test_a_lamp_stands_at_its_distance_from_the_objects(world):
    scenes = sample(world, 0, range(10))
    parts = [slot.part for slot in world.slots if slot.labelled]
    middles = scenes.world_from_part[:, 0][:, parts][..., :3, 3].mean(axis=1)
    np.testing.assert_allclose(np.linalg.norm(scenes.lights.position[:, 0] - middles, axis=1), 0.4, atol=1e-6)


@pytest.mark.parametrize(
    ("pattern", "files"),
    [
        ("Metal046B_1K-PNG_{}.png", {"Color": "color", "NormalDX": "dx", "Roughness": "rough", "Metalness": "metal"}),
        ("textures/plate_{}_4k.png", {"diff": "color", "nor_gl": "gl", "nor_dx": "dx", "arm": "arm"}),
        ("T_Rock_{}.png", {"D": "color", "N": "dx", "RMA": "rma"}),
        ("door/{}.png", {"basecolor": "color", "normal": "gl", "gloss": "gloss", "metallic": "metal"}),
    ],
)
def test_every_naming_of_a_pbr_material_gives_the_same_surface(tmp_path, pattern, files):
    # A round hill in the middle: its normals point away from there, and so up in the picture's upper half.
    right, up = np.meshgrid(np.linspace(-1, 1, 64), np.linspace(1, -1, 64))
    slope = 200 * np.exp(-4 * (right**2 + up**2))
    gl = np.dstack([128 + slope * right, 128 + slope * up, np.full_like(up, 240)])
    contents = {"gl": gl, "dx": gl * [1, -1, 1] + [0, 256, 0], "color": (200, 40, 40), "rough": 60, "gloss": 195}
    contents |= {"metal": 220, "arm": (255, 60, 220), "rma": (60, 220, 255)}
    for role, content in files.items():
        path = tmp_path / pattern.format(role)
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(png(np.broadcast_to(contents[content], gl.shape)))
    library = pictures.textures_from(tmp_path)
    surface = library.surface_map(0)
    assert len(library) == 1
    assert (surface[..., 2:] == (60, 220)).all()
    assert (surface[200, 380, :2] > 145).all()
    assert (surface[380, 200, :2] < 110).all()


def gltf_with(tmp_path, pbr, **material):
    """Read a triangle whose textures 0 and 1 are a colour and a map."""
    document = Gltf(*TRIANGLE)
    document.texture(png(np.full((2, 2, 3), 200)), UV)
    document.texture(png(np.full((4, 4, 3), (168, 108, 240))), UV)
    document.primitive["material"] = document.add("materials", {"pbrMetallicRoughness": pbr} | material)
    (tmp_path / "part.gltf").write_bytes(document.text())
    (mesh,) = read_in_metres(tmp_path / "part.gltf", 1)
    return mesh


@pytest.mark.parametrize("color", [{}, {"baseColorTexture": {"index": 0}}])
def test_the_maps_of_a_gltf_reach_what_is_drawn(tmp_path, color):
    pbr = color | {"metallicRoughnessTexture": {"index": 1}, "roughnessFactor": 0.5}
    mesh = gltf_with(tmp_path, pbr, normalTexture={"index": 1, "scale": 0.5})
    (look,) = build_shape([mesh], own_looks=True).own
    assert look.surface.factors(0.1, 0.2) == (1, 0.5)
    np.testing.assert_array_equal(look.surface.map, np.full((4, 4, 4), (148, 118, 108, 240)))
    np.testing.assert_array_equal(look.pixels, np.full((4, 4, 3), 200 if color else 255))


@pytest.mark.parametrize(
    ("pbr", "metallic", "has_colors"),
    [
        ({"baseColorFactor": [0.8, 0, 0, 1]}, 0, True),
        ({"baseColorFactor": [0.8, 0.8, 0.8, 1], "metallicFactor": 0}, 0, False),
        ({"baseColorFactor": [0.8, 0.8, 0.8, 1], "roughnessFactor": 0.3}, 1, True),
    ],
)
def test_an_exporters_defaults_are_neither_a_metal_nor_a_colour(tmp_path, pbr, metallic, has_colors):
    mesh = gltf_with(tmp_path, pbr)
    assert mesh.surface.factors(0, 0.5)[0] == metallic
    assert build_shape([mesh], own_looks=True).has_colors == has_colors
