"""The parts of a preset that describe the camera and the image."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from synthgen.spec.known_cameras import Calibrated, Intrinsics, RigCamera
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
    """`base`, `tip`, `robot` or `objects` (the middle of their bounds), `bin`, or an object's or a cell mesh's name."""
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


class Shell(Section):
    """Stands the camera on a sphere around `aim.at`, in place of `radius_m` and `height_m`."""

    stream = "Shell"

    elevation_deg: Annotated[Number, in_range(-90, 90)] = uniform(15, 85)
    fill: Positive = uniform(0.8, 1.3)
    """Sets the distance, so that a sphere around what is aimed at spans this share of the image's shorter side."""
    distance_m: Positive | None = None
    """The distance itself, in place of `fill`."""


class Jitter(Section):
    """Errors of a calibrated camera or rig, drawn for each axis. `focal_percent` also holds for `intrinsics`."""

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
    """Cameras drawn for each scene; with `calibrated` or `rig`, draws of each."""
    radius_m: NonNegative = constant(0)
    """The horizontal distance from the base."""
    azimuth_deg: Number = uniform(0, 360)
    fan: Fan | None = None
    height_m: Positive = constant(1)
    shell: Shell | None = None
    aim: Aim = Aim(at="base")
    toward_tip: Annotated[Number, in_range(0, 0.95)] = constant(0)
    """Moves the camera this share of the way to the tip, without turning it, for a close-up of the hand."""
    roll_deg: Number = constant(0)
    focal_length_mm: Positive = constant(30)
    sensor_mm: Positive = constant(24)
    """The sensor's size across the image's shorter side."""
    zoom: Positive = constant(1)
    """Multiplies the focal length."""
    intrinsics: Intrinsics | None = None
    """A known lens for the random camera, in place of its focal length, `zoom` and `lens`. --camera sets it."""
    rig: Annotated[tuple[RigCamera, ...], brackets_optional(dict)] = ()
    """Further cameras that move with the random one, a view each."""
    calibrated: Annotated[tuple[Calibrated, ...], brackets_optional(dict)] = ()
    """Cameras that take the place of the random one described above."""
    jitter: Jitter = Jitter()
    lens: Lens = Lens()
    effects: Effects = Effects()
    depth_sensor: DepthSensor = DepthSensor()
    keep: Keep = Keep()

    @model_validator(mode="after")
    def _has_a_place(self) -> Self:
        if self.calibrated:
            self._check_calibrated_rigs()
        elif self.shell is None and not {"radius_m", "height_m"} <= self.model_fields_set:
            raise validation_error("needs a place: `radius_m` and `height_m`, a `shell`, or `calibrated` cameras.")
        elif self.shell and self.shell.distance_m is None and self.aim.at in ("base", "tip"):
            message = f"`fill` needs something of a size to aim at, and the {self.aim.at} is a point."
            raise validation_error(f"{message} Give a distance_m, or set camera.aim.at to objects.", "shell")
        return self

    def _check_calibrated_rigs(self) -> None:
        if self.rig:
            raise validation_error("is for the random camera. Give calibrated cameras the same `rig` name.", "rig")
        for members in self.rigs:
            if len({self.calibrated[member].link for member in members}) > 1:
                raise validation_error("the cameras of one rig must be on one link.", "calibrated", members[-1], "rig")

    @property
    def known_lenses(self) -> dict[tuple[str | int, ...], Intrinsics]:
        """The lenses that are given by their K, by the path of their keys below `camera`."""
        if self.calibrated:
            return {("calibrated", index): camera for index, camera in enumerate(self.calibrated)}
        lenses: dict[tuple[str | int, ...], Intrinsics | None] = {("intrinsics",): self.intrinsics}
        for index, member in enumerate(self.rig):
            lenses["rig", index, "intrinsics"] = member.intrinsics
        return {path: lens for path, lens in lenses.items() if lens is not None}

    @property
    def distorts(self) -> bool:
        """Whether any camera can have lens distortion. If not, engines draw through a pinhole."""
        if any(any(lens.distortion) for lens in self.known_lenses.values()):
            return True
        if self.calibrated or self.intrinsics:
            return False
        coefficients = (self.lens.k1, self.lens.k2, self.lens.p1, self.lens.p2, self.lens.k3)
        return any(coefficient.support != (0, 0) for coefficient in coefficients)

    @property
    def rigs(self) -> list[list[int]]:
        """The cameras of one draw, by their numbers, in groups that are fixed to one another."""
        if not self.calibrated:
            return [list(range(1 + len(self.rig)))]
        rigs: list[list[int]] = []
        for number, camera in enumerate(self.calibrated):
            for members in rigs:
                if any(camera.shares_rig_with(self.calibrated[member]) for member in members):
                    members.append(number)
                    break
            else:
                rigs.append([number])
        return rigs

    @property
    def count(self) -> int:
        """The number of cameras in each scene."""
        return self.views * (len(self.calibrated) or 1 + len(self.rig))
