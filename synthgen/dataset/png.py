"""PNGs of 8 or 16 bits, grey or RGB."""

import struct

import numpy as np
from isal import isal_zlib

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_COLOR_TYPE_GREY = 0
_COLOR_TYPE_RGB = 2
_FILTER_SUB = 1  # It stores each byte less that of the pixel to its left.
_COMPRESSION_LEVEL = 2  # ISA-L's lower levels are no quicker, and its highest takes twice as long.
_ZLIB_HEADER = b"\x78\x01"
_STORED_BYTE_HEADER = (
    b"\x00\x01\x00\xfe\xff"  # Of a deflate block that holds one uncompressed byte, and is not the last.
)


def encode(pixels: np.ndarray) -> bytes:
    """Return a PNG file of uint8 or uint16 pixels: (H, W), or RGB with or without a fourth channel to drop."""
    color_type = _COLOR_TYPE_GREY
    if pixels.ndim == 3:
        color_type = _COLOR_TYPE_RGB
        pixels = pixels[..., :3]
    height, width = pixels.shape[:2]
    header = struct.pack(">IIBBxxx", width, height, 8 * pixels.itemsize, color_type)
    compressed = _compress(_filter_rows(pixels).ravel())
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


def _compress(data: np.ndarray) -> bytes:
    """Return the zlib stream of (n,) bytes. ISA-L is twice as quick as libdeflate, for a tenth more bytes.

    When it begins without a history, ISA-L hashes its own address in memory, and now and then its output differs from
    one process to the next. So the first byte is stored as it is, and is given as the history of the rest.
    """
    first_byte = data[:1].tobytes()
    compressor = isal_zlib.compressobj(_COMPRESSION_LEVEL, wbits=-isal_zlib.MAX_WBITS, zdict=first_byte)
    blocks = [_STORED_BYTE_HEADER, first_byte, compressor.compress(data[1:].data), compressor.flush()]
    return b"".join([_ZLIB_HEADER, *blocks, struct.pack(">I", isal_zlib.adler32(data.data))])


def _chunk(kind: bytes, data: bytes) -> bytes:
    checksum = isal_zlib.crc32(data, isal_zlib.crc32(kind))
    return b"".join([struct.pack(">I", len(data)), kind, data, struct.pack(">I", checksum)])
