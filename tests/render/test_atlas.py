"""A texture's mip levels in one image."""

import numpy as np

from synthgen.render.raster.atlas import atlas_uniform, build_atlas


def test_a_long_texture_keeps_its_detail_in_its_atlas():
    stripes = np.zeros((64, 1024, 3), np.uint8)
    stripes[:, ::2] = 255
    atlas = build_atlas(stripes)
    assert atlas_uniform(*atlas.shape[1::-1])[:2] == (1024, 64)
    assert np.array_equal(atlas[:66, :1026], np.pad(stripes, ((1, 1), (1, 1), (0, 0)), "wrap"))
    assert abs(atlas[:34, 1026:1540].astype(int) - 128).max() <= 1
