"""Decodes ROS's Image and CompressedImage messages to RGB."""

import io
import re
from typing import Any

import cv2
import numpy as np
from PIL import Image

from synthgen.errors import InputError
from synthgen.images import check_image_size, pillow_limit, to_rgb

IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")

# For each layout of a pixel, its number of channels and OpenCV's conversion.
_LAYOUTS = {
    "rgb": (3, None),
    "bgr": (3, cv2.COLOR_BGR2RGB),
    "rgba": (4, cv2.COLOR_RGBA2RGB),
    "bgra": (4, cv2.COLOR_BGRA2RGB),
    "mono": (1, cv2.COLOR_GRAY2RGB),
    "bayer_rggb": (1, cv2.COLOR_BayerRGGB2RGB),
    "bayer_bggr": (1, cv2.COLOR_BayerBGGR2RGB),
    "bayer_gbrg": (1, cv2.COLOR_BayerGBRG2RGB),
    "bayer_grbg": (1, cv2.COLOR_BayerGRBG2RGB),
    "uyvy": (2, cv2.COLOR_YUV2RGB_UYVY),
    "yuyv": (2, cv2.COLOR_YUV2RGB_YUYV),
    "nv12": (1, cv2.COLOR_YUV2RGB_NV12),
    "nv21": (1, cv2.COLOR_YUV2RGB_NV21),
}
_PLANAR_LAYOUTS = ("nv12", "nv21")  # The colour follows the brightness, in half as many rows.
_SYNONYMS = {
    "yuv422": "uyvy",
    "yuv422_yuy2": "yuyv",
    "8uc1": "mono8",
    "8uc3": "bgr8",
    "8uc4": "bgra8",
    "16uc1": "mono16",
    "16uc3": "bgr16",
}
_DEPTH_ENCODINGS = ("16uc1", "16sc1", "32fc1", "64fc1")


def encoding_of(message: Any) -> str:
    """Return the encoding of a message's pixels, in lower case. A compressed one's `format` may begin with it."""
    text = message.encoding if hasattr(message, "encoding") else message.format.partition(";")[0]
    return text.strip().lower()


def is_depth(message: Any, topic: str) -> bool:
    """Return whether a message holds depths. Some drivers call those `mono16`."""
    encoding = encoding_of(message)
    is_compressed_depth = "compressedDepth" in getattr(message, "format", "")
    return is_compressed_depth or encoding in _DEPTH_ENCODINGS or (encoding == "mono16" and "depth" in topic.lower())


def decode_image(message: Any, title: str) -> np.ndarray:
    """Return an Image or a CompressedImage as (H, W, 3) uint8 RGB. An error begins with `title`."""
    try:
        if hasattr(message, "encoding"):
            return _decode_raw(message)
        return _decode_compressed(message, title)
    except (ValueError, OSError, SyntaxError, cv2.error) as error:
        raise InputError(f"{title}: cannot decode the image: {error}") from None


def _split_encoding(encoding: str) -> tuple[str, int]:
    """Return an encoding's layout and the bytes in each channel."""
    encoding = _SYNONYMS.get(encoding, encoding)
    layout = re.sub("(8|16)$", "", encoding)
    if layout not in _LAYOUTS:
        raise ValueError(f"the encoding '{encoding}' is not supported. Record rgb8, bgr8, mono8, Bayer or YUV 4:2:2.")
    return layout, 2 if encoding.endswith("16") else 1


def _decode_raw(message: Any) -> np.ndarray:
    layout, channel_bytes = _split_encoding(encoding_of(message))
    channels, _ = _LAYOUTS[layout]
    rows = message.height * 3 // 2 if layout in _PLANAR_LAYOUTS else message.height
    row_bytes = message.width * channels * channel_bytes
    data = np.asarray(message.data)
    # Rows may be padded, and some publishers leave `step` at zero or count it in pixels.
    step = max(message.step, row_bytes)
    if not rows * row_bytes or len(data) < rows * step:
        raise ValueError(f"{len(data)} bytes are too few for {message.width} x {message.height} {message.encoding}.")
    packed = np.ascontiguousarray(data[: rows * step].reshape(rows, step)[:, :row_bytes])
    byte_order = ">" if message.is_bigendian else "<"
    return _to_rgb(packed.view(f"{byte_order}u{channel_bytes}").reshape(rows, message.width, channels), layout)


def _decode_compressed(message: Any, title: str) -> np.ndarray:
    try:
        with pillow_limit.lifted():
            image = Image.open(io.BytesIO(message.data))
    except Image.UnidentifiedImageError:
        raise ValueError(f"it is neither JPEG nor PNG, and its format is '{message.format}'.") from None
    check_image_size(image, title)
    if image.mode != "L" and not image.mode.startswith("I"):
        return np.asarray(to_rgb(image))
    # image_transport compresses a Bayer mosaic as a grey image.
    encoding = encoding_of(message)
    layout = _split_encoding(encoding)[0] if encoding.startswith("bayer") else "mono"
    return _to_rgb(np.asarray(image), layout)


def _to_rgb(pixels: np.ndarray, layout: str) -> np.ndarray:
    if pixels.itemsize > 1:
        # A sensor of 10 or 12 bits fills only the low end of its 16.
        spare_bits = max(int(pixels.max()).bit_length() - 8, 0)
        pixels = (pixels >> spare_bits).astype(np.uint8)
    _, conversion = _LAYOUTS[layout]
    return pixels.copy() if conversion is None else cv2.cvtColor(pixels, conversion)
