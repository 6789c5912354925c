"""The parts of a preset that describe the camera and the image."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from synthgen.geometry.camera import check_intrinsics
from synthgen.geometry.transforms import is_rotation
from synthgen.spec.values import (
    NonNegative,
    Number,
    Positive,
    Section,
    Share,
    Whole,
    constant,
    listed,
    problem,
    uniform,
    within,
)

Names = Annotated[tuple[str, ...], BeforeValidator(listed)]
Vector = tuple[float, float, float]
Row = tuple[float, float, float, float]


class Image(Section):
    stream = "Image"

    width: Whole = Field(ge=16, le=4096)
    height: Whole = Field(ge=16, le=4096)
    format: Literal["jpg", "png"] = "jpg"
    quality: Annotated[Number, within(1, 100)] = constant(90)
    """Of the JPEG encoding."""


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
    """Between neighbours, seen from the base."""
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
    """For an image of image.width by image.height."""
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
            raise problem(f"{error}.", "K") from None
        if not is_rotation(np.array(self.link_from_camera)[:3, :3]) or self.link_from_camera[3] != (0, 0, 0, 1):
            raise problem("expected a rotation and a translation, above [0, 0, 0, 1].", "link_from_camera")
        return self


class Jitter(Section):
    """Errors of a calibrated camera, drawn for each axis."""

    stream = "Jitter"

    position_mm: Number = constant(0)
    rotation_deg: Number = constant(0)
    focal_percent: Annotated[Number, within(-50, 50)] = constant(0)


class Lens(Section):
    """The random camera's principal point, from the image's centre, and its distortion coefficients."""

    stream = "Lens"

    principal_point_px: Number = constant(0)
    """Drawn for each axis."""
    k1: Number = constant(0)
    k2: Number = constant(0)
    p1: Number = constant(0)
    p2: Number = constant(0)
    k3: Number = constant(0)


class Effects(Section):
    """What the sensor does to the colour image. The label passes are untouched."""

    stream = "Effects"

    exposure_ev: Annotated[Number, within(-5, 5)] = constant(0)
    white_balance_k: Annotated[Number, within(2000, 20000)] = constant(6500)
    """The colour temperature that comes out white."""
    vignetting: Share = constant(0)
    """The share of light lost in the corners."""
    blur_px: Annotated[Number, within(0, 20)] = constant(0)
    """The standard deviation of a Gaussian."""
    noise: Annotated[Number, within(0, 0.25)] = constant(0)
    """The standard deviation, where 1 is white."""


class DepthSensor(Section):
    """What makes the `sensor_depth` pass differ from the true `depth`. The defaults resemble a first Kinect."""

    stream = "DepthSensor"

    noise_mm: Annotated[Number, within(0, 50)] = constant(1.5)
    """The standard deviation at 1 m. It grows with the square of the distance."""
    step_mm: Annotated[Number, within(0, 50)] = constant(2.85)
    """Between the depths that can be told at 1 m. It grows likewise."""
    lateral_px: Annotated[Number, within(0, 10)] = constant(0.6)
    """The standard deviation of where a pixel's depth is taken, which frays edges."""
    edge_holes: Share = constant(0.5)
    """The share of the pixels within two of a step in depth that are lost."""
    grazing_deg: Annotated[Number, within(10, 90)] = constant(80)
    """A surface whose normal is further than this from the line of sight is lost."""
    near_m: NonNegative = constant(0.2)
    far_m: Positive = constant(10)


class Camera(Section):
    stream = "Camera"

    views: Whole = Field(1, ge=1, le=100)
    """Cameras drawn for each scene; with `calibrated`, draws of each."""
    radius_m: NonNegative
    """The horizontal distance from the base."""
    azimuth_deg: Number = uniform(0, 360)
    fan: Fan | None = None
    height_m: Positive
    aim: Aim
    roll_deg: Number = constant(0)
    focal_length_mm: Positive
    sensor_mm: Positive = constant(24)
    """The sensor's size across the image's shorter side."""
    zoom: Positive = constant(1)
    """Multiplies the focal length."""
    calibrated: Annotated[tuple[Calibrated, ...], BeforeValidator(lambda v: [v] if isinstance(v, dict) else v)] = ()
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
        lens = self.lens
        return any(any(number.support) for number in (lens.k1, lens.k2, lens.p1, lens.p2, lens.k3))

    @property
    def count(self) -> int:
        """Cameras in each scene."""
        return self.views * max(len(self.calibrated), 1)
