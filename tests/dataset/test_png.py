"""Our PNG encoder, against other decoders."""

import io

import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from synthgen.dataset import png


@given(st.integers(1, 9), st.integers(1, 9), st.sampled_from([(), (3,), (4,)]), st.sampled_from(["u1", "u2"]))
def test_libpng_and_pillow_read_the_pngs_that_are_written(height, width, channels, kind):
    pixels = np.random.default_rng(height).integers(0, 65536, (height, 2 * width, *channels)).astype(kind)[:, ::2]
    data = png.encode(pixels)
    Image.open(io.BytesIO(data)).verify()
    decoded = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    np.testing.assert_array_equal(decoded, pixels[..., 2::-1] if channels else pixels, strict=True)


def test_a_large_image_that_repeats_its_first_bytes_is_read_back():
    """The first byte is stored apart from the compressed rest, which may refer to it."""
    rng = np.random.default_rng(0)
    pixels = np.cumsum(rng.random((300, 400)) < 0.97, axis=1).astype(np.uint8)
    np.testing.assert_array_equal(np.asarray(Image.open(io.BytesIO(png.encode(pixels)))), pixels, strict=True)
