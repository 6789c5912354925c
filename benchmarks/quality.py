"""Compares the default images with renders of the full meshes with 4 x 4 times the pixels."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np

import synthgen

SCENES = 48
FACTOR = 4
_SILHOUETTES = {"extends": Path(__file__).with_name("silhouettes.yaml")}


def psnr(images: np.ndarray, large_images: np.ndarray) -> float:
    """Return the mean PSNR, in dB, of images against the same ones rendered with FACTOR times the side."""
    values = [cv2.PSNR(image, _shrink(large)) for image, large in zip(images, large_images, strict=True)]
    return float(np.mean(values))


def render_pairs(task: str, changes: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    """Return the first scenes as (N, H, W, 3) images, and again with the full meshes and FACTOR times the side."""
    spec = synthgen.load_spec(task, changes)
    large_image = {"width": FACTOR * spec.image.width, "height": FACTOR * spec.image.height, "format": "png"}
    large_spec = synthgen.load_spec(task, changes | {"image": large_image, "raster.mesh_error_px": 0})
    images = [sample.image for sample in synthgen.generate(spec, SCENES)]
    large_images = [sample.image for sample in synthgen.generate(large_spec, SCENES)]
    return np.array(images), np.array(large_images)


def silhouette_errors(task: str, robot: str) -> tuple[float, float, float]:
    """Return the mean and the 99th percentile of the outlines' error, and the bias of the block's centre, in pixels."""
    coverage, true_coverage = _render_coverage(task, {"scene.robot.model": robot})
    # Where an edge crosses a pixel, moving it by a share of the pixel changes the coverage by about that share.
    on_outline = ((true_coverage > 0) & (true_coverage < 1)) | (coverage != true_coverage)
    errors = np.abs(coverage - true_coverage)[on_outline]

    # A white robot leaves only the block to be seen.
    coverage, true_coverage = _render_coverage(task, {"scene.robot.model": robot, "materials.robot": {"value": 1}})
    bias = np.mean(_centroids(coverage) - _centroids(true_coverage), axis=0)
    return float(errors.mean()), float(np.quantile(errors, 0.99)), float(np.abs(bias).max())


def _render_coverage(task: str, changes: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    """Return the (N, H, W) share of each pixel that black things cover, in the default images and in the large ones."""
    images, large_images = render_pairs(task, _SILHOUETTES | changes)
    references = np.array([_shrink(large) for large in large_images])
    return 1 - images[..., 1] / 255, 1 - references[..., 1] / 255


def _centroids(coverage: np.ndarray) -> np.ndarray:
    """Return the (N, 2) row and column of each image's centre of coverage."""
    coordinates = np.indices(coverage.shape[1:])
    return np.einsum("nyx,kyx->nk", coverage, coordinates) / coverage.sum(axis=(1, 2))[:, None]


def _shrink(large: np.ndarray) -> np.ndarray:
    return cv2.resize(large, None, fx=1 / FACTOR, fy=1 / FACTOR, interpolation=cv2.INTER_AREA)
