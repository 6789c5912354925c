"""Refines poses on a photograph, by rendering each object and comparing its contours and its shading with the image.

Each stage renders the object anew and searches nearer to it. The fit that came in is the prior of every stage.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.special import softmax

from synthgen.fitting.crops import ImagePyramid
from synthgen.fitting.edges import fit_from_starts
from synthgen.fitting.least_squares import Gaussian
from synthgen.geometry.camera import project
from synthgen.geometry.transforms import invert, transform_points
from synthgen.methods.rigid import image_evidence
from synthgen.methods.rigid.color_model import object_probabilities
from synthgen.methods.rigid.contour_edges import ContourEdges, search_contours
from synthgen.methods.rigid.contours import Contours, find_contours
from synthgen.methods.rigid.image_evidence import ImageEvidence
from synthgen.methods.rigid.image_patch import ImagePatch, Rendering
from synthgen.methods.rigid.objects import RigidObject
from synthgen.methods.rigid.pose_fit import PoseFit, apply_change, change_between
from synthgen.methods.rigid.shading import ShadingMatch, match_shading


class _Stage(NamedTuple):
    step: float  # of the diameter, between the samples of a search for edges
    kernel_stds: np.ndarray  # samples, one for each iteration
    start_count: int
    cells: int  # of the rendering, across the diameter


_STAGES = (
    _Stage(step=0.025, kernel_stds=np.geomspace(3.0, 1.5, 6), start_count=16, cells=24),
    _Stage(step=0.011, kernel_stds=np.geomspace(3.0, 1.5, 6), start_count=12, cells=36),
    _Stage(step=0.006, kernel_stds=np.geomspace(2.5, 1.0, 6), start_count=4, cells=56),
    _Stage(step=0.005, kernel_stds=np.geomspace(1.2, 1.0, 4), start_count=1, cells=56),
)
_MIN_STEP_PX = 0.8
_CONTOUR_SPACING = 1 / 60  # Of the diameter...
_MIN_SPACING_PX = 1.5  # ...but nearer points would only read the same pixels.
_MIN_DIAMETER_PX = 12  # A smaller object has no edges that are apart from each other.
_MIN_DEPTH = 0.1  # Of the diameter. An object that reaches nearer to the camera is left as it is.
_MIN_MEASUREMENTS = 2.0  # An object whose visible contours amount to fewer is left as it is.
_PRIOR_WEIGHT = 0.3  # A network errs further on photographs than its fit says.
# A scanned mesh is a little too fat or too thin, and a bright object bleeds into a dark background. Either moves the
# whole outline alike, which would otherwise be taken for a change of distance.
_THICKNESS_STD_PX = 0.5
# Errors that all of an object's measurements share, from a wrong shape or a shadow, are not in the fit's covariance.
_VARIANCE_FACTOR = 3.0
_SHARED_ROTATION_STD = np.radians(1.5)
_SHARED_DISTANCE_STD = 0.005  # Of the distance.
_SHARED_SHIFT_STD = 0.01  # Of the diameter.


class _Comparison(NamedTuple):
    """What one stage has found at the pose that it began with."""

    camera_from_object: np.ndarray
    contours: Contours
    silhouette: np.ndarray
    probabilities: np.ndarray
    edges: ContourEdges
    shading: ShadingMatch


def refine_on_image(image: np.ndarray, K: np.ndarray, fits: Sequence[PoseFit]) -> list[PoseFit]:
    """Return the fits of an undistorted (h, w, 3) uint8 RGB image, refined and in the same order.

    Each gains the fields of `ImageEvidence` in its evidence. One that is tiny, hidden or outside keeps its pose.
    """
    pyramid = ImagePyramid(image)
    unrefined = ImageEvidence()._asdict()
    return [_refine(fit, pyramid, K) or replace(fit, evidence={**fit.evidence, **unrefined}) for fit in fits]


def _refine(fit: PoseFit, pyramid: ImagePyramid, K: np.ndarray) -> PoseFit | None:
    pose = fit.camera_from_object
    if not _is_in_front(fit.object, pose):
        return None
    patch = ImagePatch.around(fit, pyramid, K)
    if patch.diameter_px < _MIN_DIAMETER_PX:
        return None
    for stage in _STAGES:
        comparison = _compare(patch, fit.object, pose, stage)
        if comparison is None:
            return None
        posterior = _align(fit, comparison, stage)
        pose = apply_change(pose, fit.object.centre, posterior.mean[:6])
        if not _is_in_front(fit.object, pose):
            return None
    assert comparison is not None
    evidence = _gather_evidence(patch, fit, comparison, posterior.mean)
    information = np.linalg.inv(_VARIANCE_FACTOR * posterior.covariance[:6, :6] + _shared_covariance(fit))
    return replace(fit, camera_from_object=pose, information=information, evidence={**fit.evidence, **evidence})


def _is_in_front(rigid: RigidObject, camera_from_object: np.ndarray) -> bool:
    depths = rigid.mesh.vertices @ camera_from_object[2, :3] + camera_from_object[2, 3]
    return bool(depths.min() > _MIN_DEPTH * rigid.diameter)


def _compare(patch: ImagePatch, rigid: RigidObject, pose: np.ndarray, stage: _Stage) -> _Comparison | None:
    """Return None if too little of the object shows."""
    size = patch.diameter_px
    contours = find_contours(rigid, pose, patch.K, max(_CONTOUR_SPACING * size, _MIN_SPACING_PX))
    if not len(contours.pixels):
        return None
    rendering = Rendering.of(rigid, pose, patch.K, contours.pixels, max(size / stage.cells, 1))
    silhouette = rendering.silhouette(patch)
    probabilities = object_probabilities(patch, silhouette)
    pivot = transform_points(pose, rigid.centre[None])[0]
    edges = search_contours(patch, probabilities, contours, pivot, max(stage.step * size, _MIN_STEP_PX))
    if edges.weights.sum() < _MIN_MEASUREMENTS:
        return None
    shading = match_shading(patch, rigid, pose, rendering, pivot)
    return _Comparison(pose, contours, silhouette, probabilities, edges, shading)


def _align(fit: PoseFit, comparison: _Comparison, stage: _Stage) -> Gaussian:
    """Return the posterior of a change of the compared pose, and of the outline's thickness."""
    rigid = fit.object
    # A radian and a diameter: they hold what neither the fit nor the image does, such as a turn about a symmetry.
    fit_information = _PRIOR_WEIGHT * fit.information + np.diag(np.repeat([1, rigid.diameter**-2], 3))
    to_fit = change_between(comparison.camera_from_object, fit.camera_from_object, rigid.centre)
    information = fit_information + comparison.shading.hessian
    mean = np.linalg.solve(information, fit_information @ to_fit + comparison.shading.gradient)
    prior = Gaussian(np.append(mean, 0), block_diag(information, _THICKNESS_STD_PX**-2))

    edges = comparison.edges
    ends = fit_from_starts(edges.candidates, prior, edges.weights, stage.kernel_stds, stage.start_count)
    shares = softmax(ends.log_likelihoods - ends.prior_costs / 2)
    return Gaussian(shares @ ends.changes, ends.hessians[shares.argmax()])


def _shared_covariance(fit: PoseFit) -> np.ndarray:
    along_ray = _SHARED_DISTANCE_STD**2 * np.outer(fit.centre, fit.centre)
    shift = (_SHARED_SHIFT_STD * fit.object.diameter) ** 2 * np.eye(3)
    return block_diag(_SHARED_ROTATION_STD**2 * np.eye(3), along_ray + shift)


def _gather_evidence(patch: ImagePatch, fit: PoseFit, last: _Comparison, change: np.ndarray) -> dict[str, float]:
    points = transform_points(invert(last.camera_from_object), last.contours.points)
    shifts = project(points, fit.camera_from_object, patch.K)[0] - last.contours.pixels
    mask_inside, silhouette_visible = image_evidence.mask_overlaps(patch, last.silhouette)
    return ImageEvidence(
        edge_support=image_evidence.edge_support(last.edges, change),
        outline_contrast=image_evidence.outline_contrast(patch, last.probabilities, last.contours, last.edges.weights),
        shading_correlation=last.shading.correlation,
        mask_inside=mask_inside,
        silhouette_visible=silhouette_visible,
        refinement_shift=float(np.sqrt((shifts**2).sum(axis=1).mean()) / patch.diameter_px),
    )._asdict()
