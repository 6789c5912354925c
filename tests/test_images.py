"""Reading very large pictures, such as a phone's photographs of 200 megapixels."""

import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from synthgen.errors import InputError
from synthgen.fitting.crops import Crop, ImagePyramid, crop_image
from synthgen.images import as_rgb_array, read_depth, read_rgb

pytestmark = pytest.mark.filterwarnings("error::PIL.Image.DecompressionBombWarning")


@pytest.mark.slow
def test_a_phones_largest_photograph_is_read_upright_and_pillows_limit_stays(tmp_path):
    limit = Image.MAX_IMAGE_PIXELS
    image = Image.new("L", (16320, 12240))
    image.paste(255, (0, 0, 8160, 12240))
    exif = Image.Exif()
    exif[0x0112] = 6  # The left side is the top.
    image.save(tmp_path / "phone.jpg", exif=exif)
    small = np.asarray(read_rgb(tmp_path / "phone.jpg", 576))
    assert small.shape == (2040, 1530, 3)
    pixels = as_rgb_array(tmp_path / "phone.jpg")
    assert pixels.shape == (16320, 12240, 3)
    assert pixels[[0, 8159, 8160, -1], -1, 0].tolist() == [255, 255, 0, 0]
    assert limit == Image.MAX_IMAGE_PIXELS

    pyramid = ImagePyramid(pixels, max_pixels=8192**2)
    window = crop_image(pyramid, Crop(np.array([12000, 8159.5]), 1, (1, 21)))
    assert pyramid.level(1)[0].size <= pixels.size / 4
    assert window[[0, 10, 20], 0, 0] == pytest.approx([255, 128, 0], abs=12)


@pytest.mark.slow
def test_a_large_texture_that_is_no_jpeg_comes_scaled_down(tmp_path):
    values = np.zeros((4099, 4201), np.uint16)
    values[2049:] = 0x8000
    Image.fromarray(values).save(tmp_path / "large.tif")
    pixels = np.asarray(read_rgb(tmp_path / "large.tif", 576))
    assert pixels.shape == (1367, 1401, 3)
    assert (pixels[:683] == 0).all()
    assert (pixels[683:] == 128).all()


@pytest.mark.parametrize("read", [as_rgb_array, read_rgb, read_depth])
def test_a_picture_beyond_the_limit_is_refused_by_its_header(tmp_path, read):
    def chunk(content):
        length = struct.pack(">I", len(content) - 4)  # It leaves out the chunk's name.
        checksum = struct.pack(">I", zlib.crc32(content))
        return length + content + checksum

    header = b"IHDR" + struct.pack(">IIBBBBB", 20000, 20000, 16, 0, 0, 0, 0)
    (tmp_path / "huge.png").write_bytes(b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(b"IDAT"))
    with pytest.raises(InputError, match="20000 x 20000 pixels, and the limit is 268 megapixels"):
        read(tmp_path / "huge.png")
