"""A scene as plain arrays. It knows no renderer.

Shapes below are for one scene, with P parts, V views, J joints and L lights. A batch of scenes is the same
class with one more leading axis on every array; indexing it gives a scene or a smaller batch.

A part is a rigid piece: a link of the robot, a copy of an object or a distractor, or a piece of the room. The last part
is the support, which is the floor or the table top that everything stands on. The world frame has z up, and its origin
on the support, below the robot's base. Lengths are in metres and angles in radians.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from synthgen.errors import InputError, suggest

# The columns of `Cameras.depth_sensor`, by their keys in a preset's `camera.depth_sensor`.
DEPTH_SENSOR_KEYS = ("noise_mm", "step_mm", "lateral_px", "edge_holes", "grazing_deg", "near_m", "far_m")
ABSENT = -1  # In `Scene.shape` and `Scene.background`.
SUPPORT = -1  # The index of the support among the parts.


class Arrays:
    """The base of a dataclass whose arrays are indexed together. A field that is a tuple is shared by all rows."""

    def __getitem__(self, rows: Any) -> Self:
        fields = {name: value if isinstance(value, tuple) else value[rows] for name, value in vars(self).items()}
        return type(self)(**fields)

    def __setitem__(self, rows: Any, other: Self) -> None:
        for name, value in vars(self).items():
            if not isinstance(value, tuple):
                value[rows] = getattr(other, name)


@dataclass
class Materials(Arrays):
    """A part's sRGB colour is `tint * mix(color, texture, contrast)`, or if `own`, `tint` times its file's."""

    texture: np.ndarray  # (P,) index into the world's textures
    tile: np.ndarray  # (P,) metres that one repeat of the texture covers
    rotation: np.ndarray  # (P,) of the texture
    shift: np.ndarray  # (P, 2) of the texture, in repeats
    contrast: np.ndarray  # (P,) from 0 for the plain colour to 1 for the texture alone
    color: np.ndarray  # (P, 3)
    tint: np.ndarray  # (P, 3)
    specular: np.ndarray  # (P,) the strength of highlights
    roughness: np.ndarray  # (P,)
    own: np.ndarray  # (P,) bool: whether the part keeps the colours and textures of its file
    # A texture's surface map multiplies `roughness` and `metallic`. If `own`, the file's values replace the two.
    metallic: np.ndarray  # (P,)
    relief: np.ndarray  # (P,) the strength of the normal map, if the texture or the file has one
    transmission: np.ndarray  # (P,) 1 for glass


@dataclass
class Lights(Arrays):
    """The lights as they are at `focus`, and the ambient light. Colours are in linear light, strength included."""

    direction: np.ndarray  # (L, 3) toward the light
    color: np.ndarray  # (L, 3)
    softness: np.ndarray  # (L,) angular diameter
    ambient: np.ndarray  # (3,) colour
    ambient_heading: np.ndarray  # () the side from which most ambient light comes
    panorama: np.ndarray  # () in [0, 1): picks the HDRI
    focus: np.ndarray  # (3,) the point that point and area lights stand around
    distance: np.ndarray  # (L,) of such a light from there; 0 for a distant light

    @property
    def position(self) -> np.ndarray:
        """(L, 3): where each point or area light is."""
        return self.focus[..., None, :] + self.direction * self.distance[..., None]


@dataclass
class Cameras(Arrays):
    """Each view's camera, in OpenCV's conventions, and the flaws of its images."""

    camera_from_world: np.ndarray  # (V, 4, 4)
    K: np.ndarray  # (V, 3, 3)
    distortion: np.ndarray  # (V, 5) k1, k2, p1, p2, k3
    gain: np.ndarray  # (V, 3) exposure and white balance, in linear light
    vignetting: np.ndarray  # (V,) the share of the light that is lost in the corners
    blur: np.ndarray  # (V,) pixels
    noise: np.ndarray  # (V,) standard deviation, as a share of white
    noise_seed: np.ndarray  # (V,)
    depth_sensor: np.ndarray  # (V, 7) the values of DEPTH_SENSOR_KEYS, in metres and radians
    quality: np.ndarray  # (V,) of the JPEG


@dataclass
class Scene(Arrays):
    """Everything that varies from one scene of a dataset to the next."""

    names: tuple[str, ...]  # of the parts, as in a mask's ids
    index: np.ndarray  # () the scene's number in its dataset
    joints: np.ndarray  # (V, J)
    shape: np.ndarray  # (P,) index into the world's shapes; -1 for a part that is absent
    scale: np.ndarray  # (P, 3) of the shape along its own axes
    world_from_part: np.ndarray  # (V, P, 4, 4)
    materials: Materials
    lights: Lights
    cameras: Cameras
    background: np.ndarray  # () index into the world's backgrounds; -1 for none
    visible: np.ndarray  # (V, P) the visible share of each part's silhouette; NaN until it is measured

    def __len__(self) -> int:
        return len(self.index)

    def part(self, name: str) -> int:
        """Return the index of a part, such as `block`, `floor` or `robot/link_1`."""
        if name not in self.names:
            raise InputError(f"no part is called '{name}'. {suggest(name, self.names)}")
        return self.names.index(name)
