"""A jointed object's parts and joint values, from one RGB-D image."""

import math
import os
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from synthgen.errors import InputError, suggest
from synthgen.geometry.camera import check_intrinsics, is_for_size
from synthgen.images import Photo, photograph, read_depth
from synthgen.methods.estimators import Articulation
from synthgen.methods.jointed.fit import SURE, fit_chain, fit_parts
from synthgen.methods.jointed.linkage import Linkage
from synthgen.methods.jointed.matches import Maps, search
from synthgen.methods.jointed.method import JointedMethod
from synthgen.methods.jointed.model import PartsModel
from synthgen.methods.jointed.rgbd import Rgbd

_SHORTEST_SIDE = 64
_LONGEST_SIDE = 8192  # A larger image is scaled down to half of this, or less.
_DEPTHS = 0.05, 30.0  # metres, between which the median must lie
Depth = np.ndarray | str | os.PathLike[str]


class PartsLocator:
    """`model` is a run's folder, a file of weights, or `shipped:` and `laptop`, `cabinet`, `cupboard` or `train`."""

    def __init__(self, model: str | os.PathLike[str], device: str = "auto") -> None:
        self.source = os.fspath(model)
        self.model = PartsModel.load(model, device)
        self.linkage = Linkage(self.model.card.figure.body)

    def locate(
        self,
        image: Photo,
        depth: Depth,
        K: ArrayLike,
        distortion: ArrayLike | None = None,
        *,
        method: str = "chain",
        present: bool = False,
    ) -> Articulation:
        """`depth` is registered to the image: floats in metres, or whole millimetres in an array or a file.

        If the object is known to be `present`, the best fit is the answer, however low its confidence.
        """
        if method not in JointedMethod.estimators:
            raise InputError(f"No method is called '{method}'. {suggest(method, JointedMethod.estimators)}")
        rgbd = checked(image, depth, K, distortion)
        return self.fit(rgbd, self.windows(rgbd), method, present)

    def windows(self, image: Rgbd) -> list[Maps]:
        card = self.model.card
        return search(image, self.model, card.figure.length, card.settings.side)

    def fit(self, image: Rgbd, windows: list[Maps], method: str, present: bool) -> Articulation:
        return (fit_chain if method == "chain" else fit_parts)(self.linkage, image, windows, 0.0 if present else SURE)

    def draw(self, found: Articulation, image: Photo, K: ArrayLike, distortion: ArrayLike | None = None) -> Image.Image:
        """The image, with each part's edges where it was found."""
        from synthgen.methods.jointed.picture import with_parts

        return with_parts(photograph(image), *_lens(K, distortion), self.linkage, found.camera_from_part)


def checked(image: Photo, depth: Depth, K: ArrayLike, distortion: ArrayLike | None = None) -> Rgbd:
    color, given = photograph(image), read_depth(Path(depth)) if isinstance(depth, str | os.PathLike) else depth
    given, size = np.squeeze(given), np.array(color.shape[1::-1])
    if given.shape != color.shape[:2]:
        sizes = f"{' x '.join(map(str, given.shape[::-1])) or 'no array'} and the image {size[0]} x {size[1]}"
        raise InputError(f"The depth is {sizes}. Register the depth to the colour camera, as its driver can.")
    if size.min() < _SHORTEST_SIDE:
        raise InputError(f"The image's sides must be {_SHORTEST_SIDE} px or more, not {size[0]} x {size[1]}.")
    matrix, lens = _lens(K, distortion)
    if not is_for_size(matrix, size):
        raise InputError(
            f"K's principal point is far from the middle of a {size[0]} x {size[1]} image. Is it for another size?"
        )
    if size.max() > _LONGEST_SIDE:
        color, given, matrix = _scaled_down(color, given, matrix)
    metres = np.nan_to_num(given / 1000 if given.dtype.kind in "iu" else given, posinf=0).clip(0).astype(np.float32)
    if metres.any() and not _DEPTHS[0] < (middle := np.median(metres[metres > 0])) < _DEPTHS[1]:
        raise InputError(f"The median depth comes out as {middle:.3g} m. Check its unit: see --depth-scale.")
    return Rgbd(color, metres, matrix, lens)


def _scaled_down(color: np.ndarray, depth: np.ndarray, K: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each block of pixels gives its mean colour and its middle depth. A mean of depths would blur edges and holes."""
    step = math.ceil(2 * max(depth.shape) / _LONGEST_SIDE) | 1  # Odd, so that a block has a middle pixel.
    height, width = (side // step for side in depth.shape)
    whole_blocks = np.s_[: height * step, : width * step]
    small_color = cv2.resize(color[whole_blocks], (width, height), interpolation=cv2.INTER_AREA)
    middle = step // 2
    small_depth = depth[whole_blocks][middle::step, middle::step]
    small_from_large = np.array([[1, 0, -middle], [0, 1, -middle], [0, 0, step]]) / step
    return small_color, small_depth, small_from_large @ K


def _lens(K: ArrayLike, distortion: ArrayLike | None) -> tuple[np.ndarray, np.ndarray | None]:
    """ROS gives K as nine numbers, and OpenCV the coefficients as a row."""
    try:
        matrix = np.asarray_chkfinite(K, float).reshape(3, 3)
        check_intrinsics(matrix.tolist())
        return matrix, None if distortion is None else np.asarray_chkfinite(distortion, float).reshape(5)
    except ValueError as error:
        raise InputError(f"K is 3 x 3, and a distortion five numbers: {error}.") from None
