"""What a label pass defines, and what it is computed from.

An engine fills up to four geometry buffers for each view, sampled at the pixels' centres and never filtered:

    mask     (H, W) the id of the part that is seen, as an integer or a float
    depth    (H, W) float32 metres along the optical axis
    normals  (H, W, 3) float32 unit normals in the camera's frame, turned toward the camera
    coords   (H, W, 3) float32 from 0 to 1 across the bounds of the part that is seen

All are 0 where nothing was hit.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np

BufferName = Literal["mask", "depth", "normals", "coords"]
MAX_UINT16 = 65535


class PassCamera(Protocol):
    """The camera of one view. These are fields of `synthgen.sampling.scene.Cameras`, which describes them."""

    camera_from_world: np.ndarray
    K: np.ndarray
    distortion: np.ndarray
    noise_seed: np.ndarray
    depth_sensor: np.ndarray


@dataclass
class PassInputs:
    """What an engine made of one view."""

    buffers: Mapping[str, np.ndarray]  # All passes of the view share these arrays, so none may write to them.
    camera: PassCamera
    max_mask_id: int  # The highest of the whole dataset.


@dataclass(frozen=True, kw_only=True)
class LabelPass:
    """How one pass is computed, stored and shown."""

    buffers: tuple[BufferName, ...]
    """The geometry buffers that `compute` reads."""
    compute: Callable[[PassInputs], np.ndarray]
    """Returns the values of the pass."""
    encode: Callable[[np.ndarray], np.ndarray]
    """From the values to the pixels of their PNG: (H, W) or (H, W, 3), of uint8 or uint16."""
    decode: Callable[[np.ndarray], np.ndarray]
    """From those pixels to the values that a `Sample` holds. PyTorch cannot batch uint16."""
    draw: Callable[[np.ndarray], np.ndarray]
    """From decoded values to an (H, W, 3) uint8 RGB picture that a person can read."""
    bytes_per_pixel: int = 50
    """What the pass adds to a worker's peak memory. The default is that of the costliest built-in pass."""
    max_depth_m: float = math.inf
    """The largest depth that the pass can store. A job whose room is deeper is refused."""
