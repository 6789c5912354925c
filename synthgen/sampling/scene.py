"""A scene as plain arrays. It knows no renderer.

Shapes below are for one scene, with P parts, V views, J joints and L lights. A batch of scenes is the same
class with one more leading axis on every array; indexing it gives a scene or a smaller batch.
The world frame has z up, and its origin on the support, below the robot's base.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from synthgen.errors import InputError, suggest

# The columns of `Cameras.depth_sensor`, by their keys in a preset's `camera.depth_sensor`.
DEPTH_SENSOR_KEYS = ("noise_mm", "step_mm", "lateral_px", "edge_holes", "grazing_deg", "near_m", "far_m")


class Arrays:
    """A dataclass whose arrays are indexed together."""

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(**{k: v if isinstance(v, tuple) else v[rows] for k, v in vars(self).items()})

    def __setitem__(self, rows: Any, other: Self) -> None:
        for name, value in vars(self).items():
            if not isinstance(value, tuple):
                value[rows] = getattr(other, name)


@dataclass
class Materials(Arrays):
    """A part's sRGB colour is `tint * mix(color, texture, contrast)`, or if `own`, `tint` times its file's."""

    texture: np.ndarray  # (P,) index into the world's textures
    tile: np.ndarray  # (P,) metres for one repeat
    rotation: np.ndarray  # (P,)
    shift: np.ndarray  # (P, 2) in repeats
    contrast: np.ndarray  # (P,)
    color: np.ndarray  # (P, 3)
    tint: np.ndarray  # (P, 3)
    specular: np.ndarray  # (P,)
    roughness: np.ndarray  # (P,)
    own: np.ndarray  # (P,) bool


@dataclass
class Lights(Arrays):
    """Colours are in linear light, strength included."""

    direction: np.ndarray  # (L, 3) toward the light
    color: np.ndarray  # (L, 3)
    softness: np.ndarray  # (L,) angular diameter
    ambient: np.ndarray  # (3,)
    ambient_heading: np.ndarray  # () the side from which most ambient light comes
    panorama: np.ndarray  # () in [0, 1): picks Cycles' HDRI


@dataclass
class Cameras(Arrays):
    camera_from_world: np.ndarray  # (V, 4, 4)
    K: np.ndarray  # (V, 3, 3)
    distortion: np.ndarray  # (V, 5) k1, k2, p1, p2, k3
    gain: np.ndarray  # (V, 3) exposure and white balance, in linear light
    vignetting: np.ndarray  # (V,)
    blur: np.ndarray  # (V,) pixels
    noise: np.ndarray  # (V,)
    noise_seed: np.ndarray  # (V,)
    depth_sensor: np.ndarray  # (V, 7) the values of DEPTH_SENSOR_KEYS, in metres and radians
    quality: np.ndarray  # (V,) of the JPEG


@dataclass
class Scene(Arrays):
    names: tuple[str, ...]  # of the parts, as in a mask's ids
    index: np.ndarray  # ()
    joints: np.ndarray  # (V, J)
    shape: np.ndarray  # (P,) index into the world's shapes; -1 for a part that is absent
    scale: np.ndarray  # (P, 3) of the shape along its own axes
    world_from_part: np.ndarray  # (V, P, 4, 4)
    materials: Materials
    lights: Lights
    cameras: Cameras
    background: np.ndarray  # () index into the world's backgrounds; -1 for none
    visible: np.ndarray  # (V, P) NaN until measured

    def __len__(self) -> int:
        return len(self.index)

    def part(self, name: str) -> int:
        """The index of a part, such as `block`, `floor` or `robot/link_1`."""
        if name not in self.names:
            raise InputError(f"no part is called '{name}'. {suggest(name, self.names)}")
        return self.names.index(name)
