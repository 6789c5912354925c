"""Turns the files of `--camera` into changes to a preset."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from synthgen.errors import InputError
from synthgen.geometry.camera import fits_image_size, project, rays
from synthgen.geometry.transforms import rigid_transform
from synthgen.spec.camera_file import read_camera
from synthgen.spec.camera_info import EQUIDISTANT, PLUMB_BOB, CameraInfo
from synthgen.spec.load import Override, make_override, read_with_overrides, validate_as
from synthgen.spec.optics import Image

_OPTION = "--camera"
_MAX_LENS_ERROR_PX = 0.5  # Between another lens model and the five coefficients that are rendered in its place.
_FIT_POINTS = 25  # Along each side of the image.


def camera_overrides(
    preset: str | Path, files: Sequence[str], rectified: bool, later: list[Override]
) -> list[Override]:
    """Return the changes that give a preset the image size and the lens of each file.

    Files after the first are the other cameras of a stereo rig. The `later` changes may scale the image.
    """
    if not files:
        if rectified:
            raise InputError("--rectified says which lens of a camera's file to use. Give that file with --camera.")
        return []
    cameras = [read_camera(file) for file in files]
    overrides = []
    if cameras[0].size:
        window = cameras[0].roi[2:] if cameras[0].roi else cameras[0].size
        for key, side, binning in zip(("width", "height"), window, cameras[0].binning, strict=True):
            overrides.append(make_override(f"image.{key}", side // binning, _OPTION))
    tree = read_with_overrides(preset, [*overrides, *later])
    image = validate_as(Image, tree.get("image", {}), str(preset))
    lenses = [_lens_keys(camera.rectified() if rectified else camera, image) for camera in cameras]

    calibrated = tree["camera"].get("calibrated") if isinstance(tree.get("camera"), dict) else None
    if calibrated:
        raise InputError(f"{_OPTION}: the cameras of {preset} are calibrated, and have their own K. Leave it out.")
    overrides.append(make_override("camera.intrinsics", lenses[0], _OPTION))
    rig = []
    for camera, lens in zip(cameras[1:], lenses[1:], strict=True):
        rig.append({"intrinsics": lens, "first_from_camera": _stereo_pose(cameras[0], camera, rectified)})
    if rig:
        overrides.append(make_override("camera.rig", rig, _OPTION))
    return overrides


def _lens_keys(camera: CameraInfo, image: Image) -> dict[str, Any]:
    """Return the `K` and the `distortion` of a preset, for an image of its size."""
    if camera.K is None:
        raise InputError(f"{camera.source} is of an uncalibrated camera: its K is all zeros.")
    size = np.array([image.width, image.height])
    if camera.size is None and not fits_image_size(camera.K, size):
        raise InputError(
            f"{camera.source} states no image size, and its K is not for {image.width} x {image.height}. "
            "Add --set image.width=W --set image.height=H."
        )
    camera = camera.for_image(image.width, image.height)
    for message in camera.warnings:
        warnings.warn(message, stacklevel=2)
    return {"K": camera.K, "distortion": _five_coefficients(camera, size)}


def _five_coefficients(camera: CameraInfo, size: np.ndarray) -> np.ndarray:
    """Return k1, k2, p1, p2 and k3. For another lens model they are fitted, and refused unless they match it."""
    if camera.distortion is None:
        return np.zeros(5)
    if camera.model == PLUMB_BOB:
        return np.pad(camera.distortion, (0, 5))[:5]
    import cv2
    from scipy.optimize import least_squares

    assert camera.K is not None
    K = camera.K
    steps = np.linspace(0, 1, _FIT_POINTS)
    pixels = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 1, 2) * (size - 1)
    # Rays that are only nearly those of the grid will do, since their pixels are computed again.
    undistort = cv2.fisheye.undistortPoints if camera.model == EQUIDISTANT else cv2.undistortPoints
    distort = cv2.fisheye.projectPoints if camera.model == EQUIDISTANT else cv2.projectPoints
    directions = rays(undistort(pixels, K, camera.distortion)[:, 0], np.eye(3))
    true_pixels, _ = distort(directions[:, None], np.zeros(3), np.zeros(3), K, camera.distortion)

    def errors(coefficients: np.ndarray) -> np.ndarray:
        fitted_pixels, _ = project(directions, np.eye(4), K, coefficients)
        return (fitted_pixels - true_pixels[:, 0]).ravel()

    fit = least_squares(errors, np.full(5, 1e-6))
    worst_error = np.abs(fit.fun).max()
    if worst_error > _MAX_LENS_ERROR_PX:
        raise InputError(
            f"{camera.source} has a lens of the model {camera.model}, which k1, k2, p1, p2 and k3 miss by up to "
            f"{worst_error:.1f} px. Rectify your photographs, and add --rectified to render such images."
        )
    return fit.x


def _stereo_pose(first: CameraInfo, other: CameraInfo, rectified: bool) -> np.ndarray:
    """Return `first_from_camera`. In a ROS stereo pair, P holds the baseline between the rectified cameras."""
    baseline = _rectified_position(other) - _rectified_position(first)
    if not baseline.any():
        raise InputError(
            f"{other.source} does not say where it is from {first.source}: the last column of P is the same in both. "
            "Give a stereo calibration's left and right files, or describe the cameras in `camera.rig`."
        )
    if rectified:
        return rigid_transform(None, baseline)
    first_from_rectified = _rectifying_rotation(first).T
    return rigid_transform(first_from_rectified @ _rectifying_rotation(other), first_from_rectified @ baseline)


def _rectified_position(camera: CameraInfo) -> np.ndarray:
    if camera.P is None or not camera.P[:, 3].any():
        return np.zeros(3)
    return -np.linalg.solve(camera.P[:, :3], camera.P[:, 3])


def _rectifying_rotation(camera: CameraInfo) -> np.ndarray:
    return camera.R if camera.R is not None and camera.R.any() else np.eye(3)
