"""The result of calibrating one camera on the robot."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from synthgen.fitting.faults import ErrorMixture
from synthgen.methods.dense.outline_fit import OutlineFit

_MAX_FRAMES_IN_TITLE = 4


@dataclass(frozen=True, eq=False)
class Calibration:
    """One camera, fitted to its photographs of the robot.

    Unless it was `found`, `why_not` says why, and `camera_from_base`, `K`, `distortion` and `deviation` are NaN.
    """

    name: str | None
    fit: OutlineFit = field(repr=False)
    why_not: str = ""
    confidence: float = 0.0  # the chance that the pose is within three deviations
    # The standard deviations of the camera's position and rotation, in metres and radians.
    deviation: np.ndarray = field(default_factory=lambda: np.full(2, np.nan))
    joint_offsets: dict[str, float] = field(default_factory=dict)  # to be added to the given values
    joint_deviations: dict[str, float] = field(default_factory=dict)  # the standard deviations of those
    warnings: tuple[str, ...] = ()
    # The errors of all the cameras that were adjusted together, and where this one's ten parameters lie among them.
    errors: ErrorMixture | None = field(default=None, repr=False)
    indices: np.ndarray | None = field(default=None, repr=False)

    @property
    def found(self) -> bool:
        """Whether there is an answer."""
        return not self.why_not

    @property
    def closeness(self) -> np.ndarray:
        """(views,): each view's edge score. It is no distance: higher is better."""
        return self.fit.closeness

    @property
    def agree(self) -> np.ndarray:
        """(views,): whether each view shows the robot where the camera projects it, and so was used."""
        return self.fit.agree

    @property
    def title(self) -> str:
        """What messages call it, such as `frames 0, 3 (camera left)`."""
        title = frames_text(self.fit)
        return title if self.name is None else f"{title} (camera {self.name})"

    @property
    def image_size(self) -> np.ndarray:
        """(2,): the width and the height of its photographs."""
        return self.fit.camera.size

    @property
    def camera_from_base(self) -> np.ndarray:
        """(4, 4): the pose of the robot's base in the camera's frame, in metres."""
        return self._nan_unless_found(self.fit.camera.camera_from_support @ self.fit.robot.support_from_base)

    @property
    def K(self) -> np.ndarray:
        """(3, 3): the intrinsic matrix that goes with the pose: as given, corrected or fitted."""
        return self._nan_unless_found(self.fit.camera.K)

    @property
    def distortion(self) -> np.ndarray:
        """(5,): OpenCV's k1, k2, p1, p2 and k3."""
        return self._nan_unless_found(self.fit.camera.distortion)

    def as_data(self) -> dict[str, Any]:
        """Return what `--json` holds for this camera."""
        return {
            "camera": self.name,
            "found": self.found,
            "why_not": self.why_not,
            "confidence": self.confidence,
            "base_frame": self.fit.robot.body.names[0],
            "camera_from_base": self.camera_from_base.tolist(),
            "image_size": self.image_size.tolist(),
            "K": self.K.tolist(),
            "distortion": self.distortion.tolist(),
            "deviation": self.deviation.tolist(),
            "joint_offsets": self.joint_offsets,
            "joint_deviations": self.joint_deviations,
            "closeness": self.closeness.tolist(),
            "frames": [view.frame_index for view in self.fit.views],
            "agree": self.agree.tolist(),
            "warnings": list(self.warnings),
        }

    def _nan_unless_found(self, values: np.ndarray) -> np.ndarray:
        return values if self.found else np.full(values.shape, np.nan)


def frames_text(fit: OutlineFit) -> str:
    """Return a fit's frames for a message, such as `frames 0, 3`."""
    indices = [str(view.frame_index) for view in fit.views[:_MAX_FRAMES_IN_TITLE]]
    if len(fit.views) > _MAX_FRAMES_IN_TITLE:
        indices.append("...")
    noun = "frames" if len(fit.views) > 1 else "frame"
    return f"{noun} {', '.join(indices)}"
