"""The parts of a preset that describe the camera and the image."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from synthgen.geometry.camera import check_intrinsics
from synthgen.geometry.transforms import is_rotation
from synthgen.spec.values import (
    NonNegative,
    Number,
    Positive,
    Section,
    Share,
    Whole,
    brackets_optional,
    constant,
    in_range,
    uniform,
    validation_error,
)

Names = Annotated[tuple[str, ...], brackets_optional(str)]
Vector = tuple[float, float, float]
Row = tuple[float, float, float, float]


class Image(Section):
    """The size of the images in pixels, and how they are encoded."""

    stream = "Image"

    width: Whole = Field(ge=16, le=4096)
    height: Whole = Field(ge=16, le=4096)
    format: Literal["jpg", "png"] = "jpg"
    quality: Annotated[Number, in_range(1, 100)] = constant(90)
    """The quality of the JPEG encoding."""


class Aim(Section):
    """The camera looks at a point in a cylinder that stands on `at`."""

    stream = "Aim"

    at: str
    """`base`, `tip`, `robot` (the middle of its bounds) or an object's name."""
    radius_m: NonNegative = constant(0)
    height_m: Number = constant(0)


class Fan(Section):
    """Stands the cameras side by side. `azimuth_deg` is then that of the row's middle."""

    stream = "Fan"

    apart_deg: Number
    """The angle between neighbouring cameras, seen from the base."""
    toward: str | None = None
    """An object from whose bearing the azimuth is counted."""


class Keep(Section):
    """What a camera must see. One that does not is drawn again."""

    in_frame: Names = ()
    """`base`, `tip`, `robot` or objects, whose centres must lie in the central share of the image."""
    central_share: float = Field(0.875, gt=0, le=1)
    visible: Names = ()
    """`tool`, `robot`, `links` (each of them) or objects, of which at least `min_visible` must be seen."""
    min_visible: float = Field(0.1, gt=0, le=1)


class Calibrated(Section):
    """A camera of known intrinsics and pose, in OpenCV's axes: x right, y down, z forward."""

    K: tuple[Vector, Vector, Vector]
    """The camera matrix, for an image of image.width by image.height."""
    distortion: tuple[float, float, float, float, float] = (0, 0, 0, 0, 0)
    """k1, k2, p1, p2, k3."""
    link: str | None = None
    """The link of the robot that the camera is fixed to, or `tip`. By default the root link."""
    link_from_camera: tuple[Row, Row, Row, Row]
    """The camera's pose in that frame, in metres."""

    @model_validator(mode="after")
    def _is_a_camera(self) -> Self:
        try:
            check_intrinsics(self.K)
        except ValueError as error:
            raise validation_error(f"{error}.", "K") from None
        rotation = np.array(self.link_from_camera)[:3, :3]
        if not is_rotation(rotation) or self.link_from_camera[3] != (0, 0, 0, 1):
            raise validation_error("expected a rotation and a translation, above [0, 0, 0, 1].", "link_from_camera")
        return self


class Jitter(Section):
    """Errors of a calibrated camera, drawn for each axis."""

    stream = "Jitter"

    position_mm: Number = constant(0)
    rotation_deg: Number = constant(0)
    focal_percent: Annotated[Number, in_range(-50, 50)] = constant(0)


class Lens(Section):
    """The random camera's principal point, from the image's centre, and its distortion coefficients."""

    stream = "Lens"

    principal_point_px: Number = constant(0)
    """The offset from the image's centre, drawn for each axis."""
    k1: Number = constant(0)
    k2: Number = constant(0)
    p1: Number = constant(0)
    p2: Number = constant(0)
    k3: Number = constant(0)


class Effects(Section):
    """What the sensor does to the colour image. The label passes are untouched."""

    stream = "Effects"

    exposure_ev: Annotated[Number, in_range(-5, 5)] = constant(0)
    white_balance_k: Annotated[Number, in_range(2000, 20000)] = constant(6500)
    """The colour temperature that comes out white."""
    vignetting: Share = constant(0)
    """The share of light lost in the corners."""
    blur_px: Annotated[Number, in_range(0, 20)] = constant(0)
    """The standard deviation of a Gaussian blur."""
    noise: Annotated[Number, in_range(0, 0.25)] = constant(0)
    """The standard deviation of each pixel's noise, where 1 is white."""


class DepthSensor(Section):
    """What makes the `sensor_depth` pass differ from the true `depth`. The defaults resemble a first Kinect."""

    stream = "DepthSensor"

    noise_mm: Annotated[Number, in_range(0, 50)] = constant(1.5)
    """The standard deviation at 1 m. It grows with the square of the distance."""
    step_mm: Annotated[Number, in_range(0, 50)] = constant(2.85)
    """The quantization step at 1 m. It also grows with the square of the distance."""
    lateral_px: Annotated[Number, in_range(0, 10)] = constant(0.6)
    """The standard deviation of where a pixel's depth is taken, which frays edges."""
    edge_holes: Share = constant(0.5)
    """The share of the pixels within two of a step in depth that are lost."""
    grazing_deg: Annotated[Number, in_range(10, 90)] = constant(80)
    """A surface whose normal is further than this from the line of sight is lost."""
    near_m: NonNegative = constant(0.2)
    far_m: Positive = constant(10)


class Camera(Section):
    """Where the cameras stand, what they look at, and their lenses and sensors."""

    stream = "Camera"

    views: Whole = Field(1, ge=1, le=100)
    """Cameras drawn for each scene; with `calibrated`, draws of each."""
    radius_m: NonNegative
    """The horizontal distance from the base."""
    azimuth_deg: Number = uniform(0, 360)
    fan: Fan | None = None
    height_m: Positive
    aim: Aim
    toward_tip: Annotated[Number, in_range(0, 0.95)] = constant(0)
    """Moves the camera this share of the way to the tip, without turning it, for a close-up of the hand."""
    roll_deg: Number = constant(0)
    focal_length_mm: Positive
    sensor_mm: Positive = constant(24)
    """The sensor's size across the image's shorter side."""
    zoom: Positive = constant(1)
    """Multiplies the focal length."""
    calibrated: Annotated[tuple[Calibrated, ...], brackets_optional(dict)] = ()
    """Cameras that take the place of the random one described above."""
    jitter: Jitter = Jitter()
    lens: Lens = Lens()
    effects: Effects = Effects()
    depth_sensor: DepthSensor = DepthSensor()
    keep: Keep = Keep()

    @property
    def distorts(self) -> bool:
        """Whether any camera can have lens distortion. If not, engines draw through a pinhole."""
        if self.calibrated:
            return any(any(camera.distortion) for camera in self.calibrated)
        coefficients = (self.lens.k1, self.lens.k2, self.lens.p1, self.lens.p2, self.lens.k3)
        return any(coefficient.support != (0, 0) for coefficient in coefficients)

    @property
    def count(self) -> int:
        """The number of cameras in each scene."""
        return self.views * max(len(self.calibrated), 1)
