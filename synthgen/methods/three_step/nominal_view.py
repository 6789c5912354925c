"""How a camera that is fixed in the cell sees the plane on which the object stands.

The preset gives a nominal camera, from which each scene's camera differs by its `jitter`, as the real one does by the
errors of measuring it. A place is (u, v) in an image without lens distortion, in units of the image's shorter side
and counted from its centre. The flow of a place is how far the plane's point there moves in the nominal camera's image.
"""

from typing import Self

import numpy as np
from pydantic import BaseModel

from synthgen.dataset.manifest import Manifest
from synthgen.dataset.reader import Dataset
from synthgen.errors import InputError
from synthgen.geometry import transforms
from synthgen.geometry.camera import rays
from synthgen.methods.three_step.labels import Label, first_object

_LABELS_READ = 200  # To find the plane's height.
_ASPECT_RATIO_TOLERANCE = 0.02
_MAX_HEIGHT_SPREAD = 0.5  # Of the object's diagonal. Its lowest point varies by more only if it stands on other levels.


class NominalView(BaseModel):
    """The fields' names are keys in stored weights."""

    width: int
    height: int
    K: list[list[float]]
    distortion: list[float]
    camera_from_support: list[list[float]]
    plane_height: float  # metres above the support

    @classmethod
    def of(cls, data: Dataset) -> Self:
        """Return the view of a dataset, or raise unless it has one fixed camera and an object on one level."""
        manifest = data.manifest
        if not has_one_fixed_camera(manifest):
            raise InputError(
                "The recipe `fixed` needs one camera in `camera.calibrated`, given in the base frame and so without "
                "a `link`, and the target object_in_base. Train this dataset with the recipe `default`."
            )
        spec = manifest["spec"]
        (camera,) = spec["camera"]["calibrated"]
        support_from_camera = np.array(manifest["tool_frame"]["support_from_base"]) @ camera["link_from_camera"]
        return cls(
            width=spec["image"]["width"],
            height=spec["image"]["height"],
            K=camera["K"],
            distortion=np.pad(camera["distortion"], (0, 5))[:5].tolist(),
            camera_from_support=transforms.invert(support_from_camera).tolist(),
            plane_height=_plane_height([data.label(index) for index in range(min(len(data), _LABELS_READ))]),
        )

    @property
    def nominal_from_plane(self) -> np.ndarray:
        """The (3, 3) homography from the plane's x and y in metres to places in the nominal camera's image."""
        return self._image_from_plane(np.array(self.K), np.array(self.camera_from_support))

    def check_aspect_ratio(self, photograph: np.ndarray) -> None:
        """Raise unless an (H, W, 3) photograph has this camera's shape. A cropped or stretched one would mislead."""
        height, width = photograph.shape[:2]
        if abs(np.log(width / height * self.height / self.width)) > _ASPECT_RATIO_TOLERANCE:
            raise InputError(
                f"This network is for a fixed camera whose images have the shape of {self.width} x {self.height}, and "
                f"the photograph is {width} x {height}. Give the camera's whole image, or set `image` in the preset."
            )

    def cell_places(self, rows: int, columns: int) -> np.ndarray:
        """Return the (rows * columns, 2) places of the centres of a grid's cells, row by row."""
        u = (np.arange(columns) + 0.5) * self.width / columns - 0.5
        v = (np.arange(rows) + 0.5) * self.height / rows - 0.5
        pixels = np.stack(np.meshgrid(u, v), axis=-1).reshape(-1, 2)
        directions = rays(pixels, np.array(self.K), np.array(self.distortion))
        return (directions @ (self._place_from_pixel @ self.K).T)[:, :2]

    def targets(self, labels: list[Label]) -> dict[str, np.ndarray]:
        """Return what is learnt from n labels.

        `pose` is the object's (n, 3) x, y and theta. `centre` is the (n, 2) place of its centre, and `foot` that of
        the plane's point below it. `nominal_from_image` and `image_from_nominal` are (n, 3, 3) homographies.
        """
        K = np.array([label["camera"]["K"] for label in labels])
        camera_from_base = np.array([label["camera"]["camera_from_base"] for label in labels])
        camera_from_support = camera_from_base @ np.array([_base_from_support(label) for label in labels])
        image_from_plane = self._image_from_plane(K, camera_from_support)
        poses = np.array([[label["target"][key] for key in ("x", "y", "theta")] for label in labels])
        centres = np.array([_object_corners(label).mean(axis=0) for label in labels])
        in_camera = transforms.transform_points(camera_from_support, centres[:, None])[:, 0]
        return {
            "pose": poses,
            "centre": _project(self._place_from_pixel @ K, in_camera),
            "foot": _project(image_from_plane, np.column_stack([poses[:, :2], np.ones(len(poses))])),
            "nominal_from_image": self.nominal_from_plane @ np.linalg.inv(image_from_plane),
            "image_from_nominal": image_from_plane @ np.linalg.inv(self.nominal_from_plane),
        }

    @property
    def _place_from_pixel(self) -> np.ndarray:
        side = min(self.width, self.height)
        return np.array([[1, 0, (1 - self.width) / 2], [0, 1, (1 - self.height) / 2], [0, 0, side]]) / side

    def _image_from_plane(self, K: np.ndarray, camera_from_support: np.ndarray) -> np.ndarray:
        support_from_plane = np.array([[1, 0, 0], [0, 1, 0], [0, 0, self.plane_height], [0, 0, 1]])
        return self._place_from_pixel @ K @ camera_from_support[..., :3, :] @ support_from_plane


def has_one_fixed_camera(manifest: Manifest) -> bool:
    """Return whether a dataset asks for an object's pose in the base frame, from one camera that is fixed to it."""
    spec = manifest["spec"]
    links = [camera.get("link") for camera in spec["camera"].get("calibrated", [])]
    return links == [None] and spec["labels"]["target"] == "object_in_base"


def _plane_height(labels: list[Label]) -> float:
    """Return the usual height of the object's lowest point, or raise if it stands on several levels."""
    corners = np.array([_object_corners(label) for label in labels])
    lowest, usual, highest = np.quantile(corners[..., 2].min(axis=1), [0.02, 0.5, 0.98])
    diagonal = np.median(transforms.length(np.ptp(corners, axis=1)))
    if highest - lowest > _MAX_HEIGHT_SPREAD * diagonal:
        raise InputError(
            f"The object stands from {1000 * lowest:.0f} to {1000 * highest:.0f} mm above the support, and the recipe "
            "`fixed` needs it on one level. Set its place.level, or train with --recipe default."
        )
    return round(float(usual), 4)


def _base_from_support(label: Label) -> np.ndarray:
    return np.array(label.get("base_from_support", np.eye(4)))


def _object_corners(label: Label) -> np.ndarray:
    """Return the (8, 3) corners of the first object's bounding box, in the support's frame."""
    entry = first_object(label)
    bounds = np.array(entry.get("centre", [0.0] * 3)) + np.outer([-0.5, 0.5], entry["size"])
    support_from_object = transforms.invert(_base_from_support(label)) @ entry["base_from_object"]
    return transforms.transform_points(support_from_object, transforms.box_corners(bounds))


def _project(matrices: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return the (n, 2) images of (n, 3) homogeneous points under (n, 3, 3) matrices."""
    images = (matrices @ points[..., None])[..., 0]
    return images[:, :2] / images[:, 2:]
