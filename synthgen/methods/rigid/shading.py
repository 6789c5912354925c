"""Photometric alignment: compares a patch with the mesh's colours, under a light that is fitted to it.

The image is explained as a linear function of the surface's normal, hollowness and colour. Only detail of a few cells'
size is compared, since cast shadows and reflections spoil anything larger.
"""

from typing import NamedTuple

import cv2
import numpy as np

from synthgen.geometry.transforms import dot, invert, rotate, transform_points
from synthgen.geometry.triangles import interpolate
from synthgen.methods.rigid.image_patch import ImagePatch, Rendering, sample
from synthgen.methods.rigid.objects import RigidObject
from synthgen.methods.rigid.pose_fit import pixel_jacobians

_ANTI_ALIASING = 0.35  # Cells. The blur of the image before it is sampled.
_FINE_STD = 0.7  # Cells. The detail is the difference between a blur of this size...
_COARSE_STD = 3.0  # ...and one of this.
_CELL_WEIGHT = 0.08  # The share of an independent measurement that a cell is. Blurs and the mesh's faults join them.
_MIN_VISIBILITY = 0.2
_MIN_CELLS = 60  # Fewer cannot tell the pose from the light.
_RIDGE = 1e-3  # It keeps the light finite on a flat face, whose normals are all alike.
_NOISE_VARIANCE = 1.0  # Squared grey levels. No image is explained better than this.
_CAUCHY_SCALE = 2.0  # Standard deviations. A highlight or an occluder beyond this counts less and less.
_HOLLOW_DEPTH = 0.05  # Of the diameter. A place this far behind its surroundings is as dark as it gets.
_ALBEDO_SCALE = 4 / 255  # It makes colours vary about as much as normals, so that one ridge suits both.


class ShadingMatch(NamedTuple):
    """A quadratic log likelihood of a change of pose."""

    hessian: np.ndarray  # (6, 6), of its negative
    gradient: np.ndarray  # (6,)
    correlation: float  # of the image's detail with the explained part of it, from 0 to 1


class _Light(NamedTuple):
    coefficients: np.ndarray  # (features, 3), from features to whitened colours
    observed: np.ndarray  # (n, 3) whitened colours
    weights: np.ndarray  # (n,), low for outliers


def match_shading(
    patch: ImagePatch, rigid: RigidObject, camera_from_object: np.ndarray, rendering: Rendering, pivot: np.ndarray
) -> ShadingMatch:
    """Linearise the comparison at the rendered pose. `pivot` is the object's centre in the camera's frame."""
    is_hit = rendering.faces >= 0
    # A cell on the outline is mixed with the background.
    kernel = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    interior = cv2.erode(is_hit.astype(np.float32), kernel, borderValue=(0,))
    visibility = interior * sample(patch.visible, rendering.pixels) ** 2
    cells = np.flatnonzero(visibility > _MIN_VISIBILITY)
    if len(cells) < _MIN_CELLS:
        return ShadingMatch(np.zeros((6, 6)), np.zeros(6), 0.0)

    image = cv2.GaussianBlur(patch.image.astype(np.float32), (0, 0), _ANTI_ALIASING * rendering.cell_px)
    observed = _detail(sample(image, rendering.pixels), visibility)[cells]
    all_features = _detail(_surface_features(rigid, camera_from_object, rendering), visibility)
    features = all_features[cells].astype(float)
    light = _fit_light(features, observed, visibility.ravel()[cells])

    predicted = all_features @ light.coefficients
    columns = is_hit.shape[1]
    differences = [predicted[cells + step] - predicted[cells - step] for step in (1, columns)]
    slopes = np.stack(differences, axis=2) / (2 * rendering.cell_px)
    jacobian = -slopes @ pixel_jacobians(rendering.points.reshape(-1, 3)[cells], pivot, patch.K)

    # What another light would explain just as well says nothing about the pose.
    by_cell = jacobian.reshape(len(cells), -1)
    jacobian = (by_cell - features @ _regress(features, by_cell, light.weights)).reshape(-1, 6)
    weighted = jacobian.T * (_CELL_WEIGHT * light.weights.repeat(3))
    residuals = light.observed - predicted[cells]
    correlation = _correlation(predicted[cells], light.observed, light.weights)
    return ShadingMatch(weighted @ jacobian, weighted @ residuals.ravel(), correlation)


def _surface_features(rigid: RigidObject, camera_from_object: np.ndarray, rendering: Rendering) -> np.ndarray:
    """Return (rows, columns, features) float32: what the colour of each cell may depend on."""
    is_hit = rendering.faces >= 0
    faces = rendering.faces[is_hit]
    points = rendering.points[is_hit]
    normals = rotate(camera_from_object, rigid.face_normals[faces])
    x, y, z = normals.T * -np.sign(dot(normals, points))
    depths = rendering.points[..., 2:].astype(np.float32)
    hollowness = (depths - _weighted_blur(depths, is_hit.astype(np.float32), _COARSE_STD))[is_hit, 0]
    # Spherical harmonics up to the second order describe any distant light on a matte surface.
    features = [x, y, z, x * y, x * z, y * z, x * x - y * y, z * z]
    features.append(np.clip(hollowness / (_HOLLOW_DEPTH * rigid.diameter), -1, 1))
    if rigid.has_colors:
        mesh = rigid.mesh
        on_mesh = transform_points(invert(camera_from_object), points)
        albedos = _ALBEDO_SCALE * interpolate(mesh.vertices, mesh.colors, mesh.faces[faces], on_mesh).T
        brightness = albedos.mean(axis=0) - albedos.mean()
        features += [*albedos, brightness * x, brightness * y]
    grid = np.zeros((*is_hit.shape, len(features)), np.float32)
    grid[is_hit] = np.transpose(features)
    return grid


def _detail(grid: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Band-pass a (rows, columns, channels) grid, and return it as (cells, channels)."""
    detail = _weighted_blur(grid, weights, _FINE_STD) - _weighted_blur(grid, weights, _COARSE_STD)
    return detail.reshape(-1, grid.shape[2])


def _weighted_blur(grid: np.ndarray, weights: np.ndarray, std: float) -> np.ndarray:
    side = 2 * round(2 * std) + 1
    sums = cv2.GaussianBlur(grid * weights[..., None], (side, side), std).reshape(grid.shape)
    return sums / (cv2.GaussianBlur(weights, (side, side), std)[..., None] + 1e-6)


def _fit_light(features: np.ndarray, observed: np.ndarray, visibility: np.ndarray) -> _Light:
    """Fit twice, the second time without the outliers. Colours are whitened by the residuals' covariance."""
    weights = visibility
    for _ in range(2):
        coefficients = _regress(features, observed, weights)
        residuals = observed - features @ coefficients
        covariance = (residuals.T * weights) @ residuals / weights.sum() + _NOISE_VARIANCE * np.eye(3)
        whitening = np.linalg.inv(np.linalg.cholesky(covariance)).T
        residuals = residuals @ whitening
        weights = visibility / (1 + dot(residuals, residuals) / _CAUCHY_SCALE**2)
    return _Light(_regress(features, observed, weights) @ whitening, observed @ whitening, weights)


def _regress(features: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    weighted = features.T * (weights / weights.sum())
    return np.linalg.solve(weighted @ features + _RIDGE * np.eye(features.shape[1]), weighted @ values)


def _correlation(a: np.ndarray, b: np.ndarray, weights: np.ndarray) -> float:
    return float(weights @ dot(a, b) / np.sqrt((weights @ dot(a, a)) * (weights @ dot(b, b)) + 1e-12))
