"""A sample, and its files' encodings."""

from collections.abc import Container, Mapping
from typing import Any, Self

import numpy as np
import orjson
import simplejpeg

from synthgen.dataset import png
from synthgen.dataset.collation import register_collation
from synthgen.dataset.manifest import DEPTH_SCALE
from synthgen.dataset.padding import Padding, load_label
from synthgen.spec.passes import PASSES

_WHITE = 65535
Members = dict[str, bytes]  # a sample's files, by suffix


class Sample(dict[str, Any]):
    """One view. Its entries are attributes too, and PyTorch's default collation can batch it.

    image    (H, W, 3) uint8 RGB
    label    the label, as a dict
    mask     (H, W) ids, as in the manifest's `mask_ids`; uint8, or int32 above 255 ids
    depth    (H, W) float32 metres along the optical axis; 0 where nothing was hit
    sensor_depth    the same, as a depth camera measures it; 0 in its holes
    normals  (H, W, 3) float32 in the camera's frame; 0 where nothing was hit
    coords   (H, W, 3) float32 from 0 to 1 across the bounds of the part that is seen
    """

    padding: Padding | None = None  # That of its dataset, with which a batch gives every label the same keys.

    def __new__(cls, *args: Any, **entries: Any) -> Self:
        # PyTorch may be imported after this module, and a spawned worker gets its samples by unpickling.
        register_collation(Sample)
        return super().__new__(cls)

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            hint = f" Render with --passes {name}." if name in PASSES else ""
            raise AttributeError(f"This sample has no {name}.{hint}")
        return self[name]


def measured_pass(passes: Container[str]) -> str:
    """The name of the depth that stands for a camera's."""
    return "sensor_depth" if "sensor_depth" in passes else "depth"


def encode(
    image: np.ndarray,
    label: dict[str, Any],
    passes: Mapping[str, np.ndarray],
    format: str,
    quality: int,
    ids: int,
) -> Members:
    """`image` is RGB, with or without a fourth channel. `ids` is the highest mask id."""
    if format == "jpg":
        # Full-resolution colour: halving it would blur the edges that the labels are exact about.
        members = {"jpg": simplejpeg.encode_jpeg(image, quality, "RGBX"[: image.shape[2]], "444")}
    else:
        members = {"png": png.encode(image)}
    members["json"] = orjson.dumps(label)
    for name, values in passes.items():
        if name == "mask":
            stored = values.astype(np.uint8 if ids < 256 else np.uint16)
        elif name.endswith("depth"):
            units = values * np.float32(1 / DEPTH_SCALE) + np.float32(0.5)
            stored = np.where(units < _WHITE + 1, units, 0).astype(np.uint16)
        elif name == "normals":
            stored = (values * np.float32(32767) + np.float32(32768.5)).astype(np.uint16)
        else:
            stored = (values.clip(0, 1) * np.float32(_WHITE) + np.float32(0.5)).astype(np.uint16)
        members[f"{name}.png"] = png.encode(stored)
    return members


def decode(members: Mapping[str, Any], into: np.ndarray | None = None) -> Sample:
    """The image is written `into` an array of its shape, if one is given."""
    sample = Sample()
    for suffix, data in members.items():
        if suffix == "jpg":
            sample["image"] = simplejpeg.decode_jpeg(data, buffer=into)
        elif suffix == "json":
            sample["label"] = load_label(data)
        else:
            name, stored = "image" if suffix == "png" else suffix.removesuffix(".png"), png.decode(data)
            if name == "image" and into is not None:
                into[:] = stored
            elif name.endswith("depth"):
                stored = stored * np.float32(DEPTH_SCALE)
            elif name == "normals":
                stored = (stored - np.float32(32768)) / np.float32(32767)
            elif name == "coords":
                stored = stored / np.float32(_WHITE)
            sample[name] = stored.astype(np.int32) if stored.dtype == np.uint16 else stored
    return sample
