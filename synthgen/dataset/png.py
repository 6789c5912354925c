"""PNGs of 8 or 16 bits, grey or RGB."""

import struct

import deflate
import numpy as np

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_COLOR_TYPE_GREY = 0
_COLOR_TYPE_RGB = 2
_FILTER_SUB = 1  # It stores each byte less that of the pixel to its left.
_COMPRESSION_LEVEL = 1  # The quickest, since every pass of every frame is compressed.


def encode(pixels: np.ndarray) -> bytes:
    """Return a PNG file of uint8 or uint16 pixels: (H, W), or RGB with or without a fourth channel, which is dropped.

    libdeflate is well over twice as quick as OpenCV's encoder, and its files are smaller. ISA-L is quicker still, but
    its bytes differ from run to run.
    """
    color_type = _COLOR_TYPE_GREY
    if pixels.ndim == 3:
        color_type = _COLOR_TYPE_RGB
        pixels = pixels[..., :3]
    height, width = pixels.shape[:2]
    header = struct.pack(">IIBBxxx", width, height, 8 * pixels.itemsize, color_type)
    compressed = deflate.zlib_compress(_filter_rows(pixels), _COMPRESSION_LEVEL)
    return b"".join([_SIGNATURE, _chunk(b"IHDR", header), _chunk(b"IDAT", compressed), _chunk(b"IEND", b"")])


def decode(data: bytes) -> np.ndarray:
    """Return a PNG file's (H, W) or (H, W, 3) RGB pixels, with all of their 8 or 16 bits."""
    import cv2

    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB) if pixels.ndim == 3 else pixels


def _filter_rows(pixels: np.ndarray) -> np.ndarray:
    """Return the bytes to compress. Each row is the filter's number, followed by its filtered big-endian pixels."""
    height, width = pixels.shape[:2]
    big_endian = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder(">"))
    rows = big_endian.reshape(height, -1).view(np.uint8)
    pixel_bytes = rows.shape[1] // width
    filtered = np.empty((height, 1 + rows.shape[1]), np.uint8)
    filtered[:, 0] = _FILTER_SUB
    filtered[:, 1 : 1 + pixel_bytes] = rows[:, :pixel_bytes]
    np.subtract(rows[:, pixel_bytes:], rows[:, :-pixel_bytes], out=filtered[:, 1 + pixel_bytes :])
    return filtered


def _chunk(kind: bytes, data: bytes | bytearray) -> bytes:
    body = kind + data
    return struct.pack(f">I{len(body)}sI", len(data), body, deflate.crc32(body))
