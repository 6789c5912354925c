"""Generated textures, and those from a user's folder."""

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.distance import pdist

from synthgen import InputError
from synthgen.sampling import pictures
from synthgen.sampling.draws import Draws
from synthgen.sampling.families import paint_texture


def pixels(library):
    return [np.asarray(Image.open(library.path(i)), float) for i in range(len(library))]


@pytest.mark.slow
def test_generated_textures_differ_widely_and_follow_their_seed():
    textures = np.array([image[::8, ::8] for image in pixels(pictures.generated_textures(0, 96))]).reshape(96, -1, 3)
    assert pdist(textures.reshape(96, -1), "cityblock").min() / textures[0].size > 3
    contrast = textures.std(axis=1).mean(axis=1)
    assert (contrast < 8).sum() >= 5
    assert (contrast > 30).sum() >= 20
    np.testing.assert_array_equal(paint_texture(5, 1), paint_texture(5, 1))
    assert np.abs(paint_texture(5, 1).astype(int) - paint_texture(6, 1)).mean() > 3


def test_photographs_of_any_mode_keep_their_colour(tmp_path):
    orange = Image.new("RGB", (90, 60), (200, 100, 50))
    cases = {
        "cmyk.jpg": (orange.convert("CMYK"), (200, 100, 50)),
        "palette.png": (orange.quantize(), (200, 100, 50)),
        "é alpha.PNG": (orange.convert("RGBA"), (200, 100, 50)),
        "deep.png": (Image.fromarray(np.full((60, 90), 0x4000, np.uint16)), (64, 64, 64)),
    }
    for name, (image, expected) in cases.items():
        folder = tmp_path / name.partition(".")[0]
        (folder / "below").mkdir(parents=True)
        image.save(folder / "below" / name)
        (folder / "notes.txt").write_text("not a picture")
        (folder / "._resource.jpg").write_text("not one either")
        (texture,) = pixels(pictures.textures_from(folder))
        np.testing.assert_allclose(texture.mean(axis=(0, 1)), expected, atol=3)


def test_a_photograph_tiles_without_a_seam(tmp_path):
    Image.linear_gradient("L").save(tmp_path / "ramp.png")
    (texture,) = pixels(pictures.textures_from(tmp_path))
    assert np.ptp(texture) > 150
    assert np.abs(texture[0] - texture[-1]).max() < 8


def test_file_names_do_not_change_the_library(tmp_path):
    for folder, names in (("one", "ab"), ("two", "za")):
        (tmp_path / folder).mkdir()
        for name, color in zip(names, ("red", "blue"), strict=True):
            Image.new("RGB", (8, 8), color).save(tmp_path / folder / f"{name}.png")
    assert pictures.textures_from(tmp_path / "one") == pictures.textures_from(tmp_path / "two")


def test_an_empty_folder_and_a_broken_photograph_are_refused(tmp_path):
    with pytest.raises(InputError, match="holds 0 pictures"):
        pictures.textures_from(tmp_path)
    Image.effect_noise((200, 200), 50).save(tmp_path / "cut.jpg")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "cut.jpg").read_bytes()[:3000])
    with pytest.raises(InputError, match="cut.jpg.*truncated"):
        pictures.textures_from(tmp_path)


def test_a_large_library_is_used_whole_but_little_of_it_at_a_time():
    scenes = np.arange(16_000)
    drawn = pictures.Pictures(("x",) * 1000).draw(Draws.of(0, scenes), scenes, "texture", 4)
    assert np.bincount(drawn.ravel(), minlength=1000).min() > 30
    assert len(np.unique(drawn[5000:5100])) <= pictures.PICTURE_WINDOW + 16
