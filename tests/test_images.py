"""Photographs of 200 megapixels are ordinary files."""

import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from synthgen.errors import InputError
from synthgen.fitting.crops import Crop, ImagePyramid, crop_image
from synthgen.images import photograph, read_depth, read_rgb

pytestmark = pytest.mark.filterwarnings("error::PIL.Image.DecompressionBombWarning")


def test_a_phones_largest_photograph_is_read_upright_and_pillows_limit_stays(tmp_path):
    limit = Image.MAX_IMAGE_PIXELS
    image = Image.new("L", (16320, 12240))
    image.paste(255, (0, 0, 8160, 12240))
    exif = Image.Exif()
    exif[0x0112] = 6  # The left side is the top.
    image.save(tmp_path / "phone.jpg", exif=exif)
    small = np.asarray(read_rgb(tmp_path / "phone.jpg", 576))
    assert small.shape == (2040, 1530, 3)
    pixels = photograph(tmp_path / "phone.jpg")
    assert pixels.shape == (16320, 12240, 3)
    assert pixels[[0, 8159, 8160, -1], -1, 0].tolist() == [255, 255, 0, 0]
    assert limit == Image.MAX_IMAGE_PIXELS

    pyramid = ImagePyramid(pixels, max_pixels=8192**2)
    window = crop_image(pyramid, Crop(np.array([12000, 8159.5]), 1, (1, 21)))
    assert pyramid.level(1)[0].size <= pixels.size / 4
    assert window[[0, 10, 20], 0, 0] == pytest.approx([255, 128, 0], abs=12)


def test_a_large_texture_that_is_no_jpeg_comes_scaled_down(tmp_path):
    values = np.zeros((4099, 4201), np.uint16)
    values[2049:] = 0x8000
    Image.fromarray(values).save(tmp_path / "large.tif")
    pixels = np.asarray(read_rgb(tmp_path / "large.tif", 576))
    assert pixels.shape == (1367, 1401, 3)
    assert (pixels[:683] == 0).all()
    assert (pixels[683:] == 128).all()


@pytest.mark.parametrize("read", [photograph, read_rgb, read_depth])
def test_a_picture_beyond_the_limit_is_refused_by_its_header(tmp_path, read):
    def chunk(content):
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    header = b"IHDR" + struct.pack(">IIBBBBB", 20000, 20000, 16, 0, 0, 0, 0)
    (tmp_path / "huge.png").write_bytes(b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(b"IDAT"))
    with pytest.raises(InputError, match="20000 x 20000 pixels, and the limit is 268 megapixels"):
        read(tmp_path / "huge.png")


def test_a_large_rgbd_image_is_scaled_down_with_its_intrinsics():
    pytest.importorskip("torch")
    from synthgen.methods.jointed.locator import checked

    rows, columns = np.indices((100, 16320))
    depth = 1 + columns / 1e4 + rows / 1e2
    K = np.array([[9000, 0, 8100], [0, 9000, 48], [0, 0, 1]])
    small = checked(np.zeros((100, 16320, 3), np.uint8), depth, K)
    column, row, _ = K @ np.linalg.inv(small.K) @ [1000, 7, 1]
    assert small.depth.shape[1] <= 4096
    assert small.depth[7, 1000] == pytest.approx(1 + column / 1e4 + row / 1e2, abs=1e-5)
