"""PNGs of 8 or 16 bits, grey or RGB."""

import struct

import deflate
import numpy as np

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_GREY, _RGB = 0, 2
_SUB = 1  # the filter that stores each byte less that of the pixel to its left


def encode(pixels: np.ndarray) -> bytes:
    """Of one channel, or of RGB with or without a fourth, which is dropped.

    libdeflate is well over twice as quick as OpenCV's encoder, and its files are smaller. ISA-L is quicker still, but
    its bytes differ from run to run.
    """
    kind, pixels = (_GREY, pixels) if pixels.ndim == 2 else (_RGB, pixels[..., :3])
    height, width = pixels.shape[:2]
    rows = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder(">")).reshape(height, -1).view(np.uint8)
    step, filtered = rows.shape[1] // width, np.empty((height, 1 + rows.shape[1]), np.uint8)
    filtered[:, 0], filtered[:, 1 : 1 + step] = _SUB, rows[:, :step]
    np.subtract(rows[:, step:], rows[:, :-step], out=filtered[:, 1 + step :])
    header = struct.pack(">IIBBxxx", width, height, 8 * pixels.itemsize, kind)
    chunks = b"IHDR" + header, b"IDAT" + deflate.zlib_compress(filtered, 1), b"IEND"
    return _SIGNATURE + b"".join(struct.pack(f">I{len(c)}sI", len(c) - 4, c, deflate.crc32(c)) for c in chunks)


def decode(data: bytes) -> np.ndarray:
    import cv2

    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB) if pixels.ndim == 3 else pixels
