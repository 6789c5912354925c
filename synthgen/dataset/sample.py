"""A sample, and the encodings of its files."""

import functools
from collections.abc import Callable, Container, Iterable, Mapping
from typing import Any, Self

import numpy as np
import orjson
import simplejpeg

from synthgen.dataset import png
from synthgen.dataset.collation import register_collation
from synthgen.dataset.padding import Padding, load_label
from synthgen.passes import mask
from synthgen.passes.interface import PassInputs
from synthgen.passes.registry import PASSES, load_pass

Members = dict[str, bytes]  # a sample's files, by suffix


class Sample(dict[str, Any]):
    """One view. Its entries are attributes too, and PyTorch's default collation can batch it.

    image         (H, W, 3) uint8 RGB
    label         the label, as a dict
    mask          (H, W) ids, as in the manifest's `mask_ids`; uint8, or int32 above 255 ids
    depth         (H, W) float32 metres along the optical axis; 0 where nothing was hit
    sensor_depth  the same, as a depth camera measures it; 0 in its holes
    normals       (H, W, 3) float32 in the camera's frame; 0 where nothing was hit
    coords        (H, W, 3) float32 from 0 to 1 across the bounds of the part that is seen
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
    """Return the name of the pass that stands for a depth camera: `sensor_depth` if it is there, or else `depth`."""
    return "sensor_depth" if "sensor_depth" in passes else "depth"


def encode_image_and_label(image: np.ndarray, label: dict[str, Any], format: str, jpeg_quality: int) -> Members:
    """Return a sample's first two files. `image` is uint8 RGB with or without a fourth channel, which is dropped."""
    if format == "jpg":
        colorspace = "RGB" if image.shape[2] == 3 else "RGBX"
        # The colour keeps its full resolution. Halving it would blur the edges that the labels are exact about.
        members = {"jpg": simplejpeg.encode_jpeg(image, jpeg_quality, colorspace, colorsubsampling="444")}
    else:
        members = {"png": png.encode(image)}
    members["json"] = orjson.dumps(label)
    return members


def encode_passes(names: Iterable[str], inputs: PassInputs) -> Members:
    """Compute the named passes of one view, and return a PNG file for each."""
    members = {}
    for name in names:
        label_pass = load_pass(name)
        values = label_pass.compute(inputs)
        members[f"{name}.png"] = png.encode(label_pass.encode(values))
    return members


def decode(members: Mapping[str, Any], into: np.ndarray | None = None) -> Sample:
    """Return the sample that these files hold. The image is written `into` an array of its shape, if one is given."""
    sample = Sample()
    for suffix, data in members.items():
        if suffix == "jpg":
            sample["image"] = simplejpeg.decode_jpeg(data, buffer=into)
        elif suffix == "json":
            sample["label"] = load_label(data)
        elif suffix == "png":
            sample["image"] = png.decode(data)
            if into is not None:
                into[:] = sample["image"]
        else:
            name = suffix.removesuffix(".png")
            sample[name] = _pass_decoder(name)(png.decode(data))
    return sample


@functools.cache
def _pass_decoder(name: str) -> Callable[[np.ndarray], np.ndarray]:
    """A pass that only the dataset's writer knew comes as the integers that are stored, like a mask."""
    return load_pass(name).decode if name in PASSES else mask.decode
