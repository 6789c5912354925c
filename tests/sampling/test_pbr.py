"""Downloaded PBR materials give their colour maps alone, and photographs are all kept."""

import hashlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from synthgen import InputError
from synthgen.sampling import pictures
from synthgen.sampling.pbr import color_pictures

# A pattern for the names, the colour maps, the other maps, and the previews.
SETS = [
    ("Metal046B_1K-JPG_{}.jpg", "Color", "NormalGL NormalDX Roughness Displacement Metalness", "Metal046B.png"),
    ("Metal001_2K_{}.png", "Color", "AmbientOcclusion Opacity Emission", "Metal001.png Metal001_PREVIEW.jpg"),
    ("Wood049_1K-PNG_{}.png", "Color", "", "Wood049.png"),
    ("Bricks01_{}.jpg", "col", "nrm rgh disp AO met mask", ""),
    ("textures/metal_plate_{}_4k.jpg", "diff", "nor_gl nor_dx rough metal arm ao disp spec bump rough_ao", ""),
    ("rusty_metal_{}_1k.png", "diff col_01 col_02", "rough arm", ""),
    ("q/vlzra_2K_{}.jpg", "Albedo", "Cavity Gloss Specular Fuzz Normal_LOD0", "q/vlzra_Preview.png q/Thumbs/1.jpg"),
    ("T_vlzrb_2K_{}.png", "B", "N D ORM DpR", ""),
    ("Door_{}.1001.png", "Base_Color", "Mixed_AO Normal_OpenGL Height Metallic OcclusionRoughnessMetallic", ""),
    ("substance/{}.png", "basecolor", "normal height roughness metallic", ""),
    ("Tiles12_{}_3K_METALNESS.jpg", "COL COL_VAR2", "NRM16 DISP16 METALNESS ROUGHNESS", "Previews/Tiles12_Sphere.png"),
    ("Tiles13_{}_3K.jpg", "COL_VAR1", "NRM GLOSS REFL BUMP", "Tiles13_Cube.jpg Tiles13_Flat.jpg"),
    ("Crate_{}.tga", "AlbedoTransparency", "MetallicSmoothness Normal", ""),
    ("Barrel{}.png", "BaseMap", "MaskMap NormalMap", ""),
    ("T_Rock_{}.tga", "D", "N R M H E", ""),
    ("T_Moss_01_{}.png", "BC", "N RMA", ""),
    ("slate{}.jpg", "_diffuse", "-normal _rough", ""),
    ("sorted/{}/oak.png", "albedo", "normal roughness", ""),
]
PHOTOGRAPHS = """
    metal_plate.jpg rough_wall.jpg wall.jpg wall_rough.jpg wall_metal.jpg wall_color.jpg robot_arm.jpg robot.jpg
    back_to_normal.jpg normal_01.jpg normal_02.jpg surface_roughness.jpg rusty_metal_4k.jpg metal/sheet.jpg
    normal/part.jpg IMG_0001.jpg IMG_0001_b.jpg height_gauge.png holiday/previews/a.jpg 木目.jpg 001.jpg cube.png
""" + " ".join(f"sample_{letter}.jpg" for letter in "abcdefghijklmn")


def files_of(pattern, colors, others, previews):
    color_maps = [Path(pattern.format(role)) for role in colors.split()]
    rest = [Path(pattern.format(role)) for role in others.split()] + [Path(name) for name in previews.split()]
    return color_maps, rest


@pytest.mark.parametrize("naming", SETS, ids=lambda naming: naming[0])
def test_only_colour_maps_are_taken_from_a_set(naming):
    color_maps, rest = files_of(*naming)
    assert color_pictures(rest + color_maps) == color_maps


def test_photographs_are_kept_alone_and_among_sets():
    photographs = [Path(name) for name in PHOTOGRAPHS.split()]
    assert color_pictures(photographs) == photographs
    color_maps = [path for naming in SETS for path in files_of(*naming)[0]]
    rest = [path for naming in SETS for path in files_of(*naming)[1]]
    assert color_pictures(photographs + color_maps + rest) == photographs + color_maps


def test_the_digest_covers_every_map(tmp_path):
    for role, color in (("Color", (200, 40, 40)), ("NormalGL", (128, 128, 255)), ("Roughness", (90, 90, 90))):
        Image.new("RGB", (8, 8), color).save(tmp_path / f"Bricks076_1K-PNG_{role}.png")
    library = pictures.textures_from(tmp_path)
    assert len(library) == 1
    np.testing.assert_allclose(np.asarray(Image.open(library.path(0))).mean(axis=(0, 1)), (200, 40, 40), atol=3)
    hashes = sorted(hashlib.sha256(path.read_bytes()).hexdigest()[:32] for path in tmp_path.iterdir())
    assert library.digest == hashlib.sha256("\0".join(hashes).encode()).hexdigest()

    (tmp_path / "Bricks076_1K-PNG_Color.png").unlink()
    with pytest.raises(InputError, match="no colour picture"):
        pictures.textures_from(tmp_path)
