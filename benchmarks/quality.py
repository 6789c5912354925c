"""Holds the default images against renders of the full meshes with 4 x 4 times the pixels."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np

import synthgen

SCENES = 48
FACTOR = 4
_SILHOUETTES = {"extends": Path(__file__).with_name("silhouettes.yaml")}


def psnr(images: np.ndarray, large: np.ndarray) -> float:
    """The mean, of images against the same ones with FACTOR times the side."""
    return float(np.mean([cv2.PSNR(image, shrunk(big)) for image, big in zip(images, large, strict=True)]))


def shrunk(large: np.ndarray) -> np.ndarray:
    return cv2.resize(large, None, fx=1 / FACTOR, fy=1 / FACTOR, interpolation=cv2.INTER_AREA)


def pairs(task: str, changes: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    """The first scenes as they are, and large."""
    spec = synthgen.load_spec(task, changes)
    size = {"width": FACTOR * spec.image.width, "height": FACTOR * spec.image.height, "format": "png"}
    large = synthgen.load_spec(task, changes | {"image": size, "raster.mesh_error_px": 0})
    return tuple(np.array([sample.image for sample in synthgen.generate(each, SCENES)]) for each in (spec, large))


def silhouettes(task: str, robot: str) -> tuple[float, float, float]:
    """In pixels: the mean and the 99th percentile of how far outlines are off, and the bias of the block's centre."""
    found, true = _covered(task, {"scene.robot.model": robot})
    # Where an edge crosses a pixel, moving it by a share of the pixel changes the cover by about that share.
    off = np.abs(found - true)[((true > 0) & (true < 1)) | (found != true)]
    found, true = _covered(task, {"scene.robot.model": robot, "materials.robot": {"value": 1}})
    places = np.indices(true.shape[1:])
    centres = [np.einsum("nyx,kyx->nk", each, places) / each.sum(axis=(1, 2))[:, None] for each in (found, true)]
    return float(off.mean()), float(np.quantile(off, 0.99)), float(np.abs(np.mean(centres[0] - centres[1], 0)).max())


def _covered(task: str, changes: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    images, large = pairs(task, _SILHOUETTES | changes)
    return 1 - images[..., 1] / 255, 1 - np.array([*map(shrunk, large)])[..., 1] / 255
