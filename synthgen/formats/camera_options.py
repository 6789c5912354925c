"""What `--camera` and `--rectified` say of the cameras of a frames.json or a bag."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from synthgen.errors import InputError, suggest
from synthgen.spec.camera_file import read_camera
from synthgen.spec.camera_info import CameraInfo


@dataclass(frozen=True)
class CameraOptions:
    """Camera files that take the place of the lenses in a frames.json or a bag."""

    files: Mapping[str | None, Path] = field(default_factory=dict)  # by camera. That under None is for all others.
    rectified: bool = False  # ROS has rectified the images, so that P describes them and K does not

    def read(self, names: Collection[str | None]) -> dict[str | None, CameraInfo]:
        """Return the lens of each of the named cameras for which there is a file."""
        for name in self.files:
            if name is not None and name not in names:
                known = [each for each in names if each is not None]
                raise InputError(f"--camera: no frame is from the camera '{name}'. {suggest(name, known)}")
        cameras = {name: read_camera(file) for name, file in self.files.items()}
        shared = cameras.pop(None, None)
        if shared is None:
            return cameras
        others = [name for name in names if name not in cameras]
        if len(others) > 1:
            shared = shared.with_warning(
                f"{shared.source} is taken as the lens of {len(others)} cameras. "
                "If they differ, give --camera NAME=FILE for each."
            )
        return cameras | dict.fromkeys(others, shared)
