"""Refines a box and all the cameras together, by aligning the box's edges to those of the photographs.

The fit's parameters are the box's, followed by each camera's. What the robot's outline said about a camera is that
camera's prior here.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from synthgen.fitting import camera_fit
from synthgen.fitting.edges import EdgeCandidates, align_to_edges
from synthgen.fitting.least_squares import Gaussian
from synthgen.methods.dense import box
from synthgen.methods.dense.calibration import Calibration
from synthgen.methods.dense.edge_stages import EDGE_POINT_WEIGHT, EdgeStage

# Steps are shares of a block's longest side. A box's few edges are easily caught by a shadow, hence the many starts.
_STAGES = (EdgeStage(step=0.012, start_count=24), EdgeStage(step=0.006, start_count=1))
_POINTS_PER_EDGE = 14  # More would lie so close together that they measure the same pixels.
# Where the points lie, from 0 at one corner to 1 at the other. The corners are left out, since other edges meet there.
_EDGE_FRACTIONS = (np.arange(_POINTS_PER_EDGE) + 1) / (_POINTS_PER_EDGE + 1)
_BOX_PARAMETERS = slice(0, box.PARAMETER_COUNT)


class BoxAlignment(NamedTuple):
    """A box and its cameras, after their fit to edges."""

    posterior: Gaussian  # of the box's parameters, with the cameras' marginalised out
    edge_score: float  # the mean over its edges, lowered by the share that the robot hides even in the best view
    calibrations: list[Calibration]


def align_box_to_edges(start: Gaussian, calibrations: list[Calibration], max_side: float) -> BoxAlignment:
    """Refine the box that was fitted to corners, with the cameras that see it.

    `max_side` is the longest side that a block can have, in metres.
    """
    priors = [start, *(calibration.camera.posterior for calibration in calibrations)]
    prior = Gaussian(
        mean=np.concatenate([part.mean for part in priors]),
        information=linalg.block_diag(*(part.information for part in priors)),
    )
    posterior = prior
    for stage in _STAGES:
        searched_at = posterior.mean
        searches = []
        for index, calibration in enumerate(calibrations):
            searches += _search_along_box(searched_at, calibration, _camera_parameters(index), stage, max_side)
        edges = EdgeCandidates.concatenate([view_edges for view_edges, _ in searches])
        # One camera's views all show the same edges of the block, so together they count as one.
        weight = EDGE_POINT_WEIGHT * len(calibrations) / len(searches)
        posterior = align_to_edges(edges, searched_at, prior, weight, stage.start_count)

    box_covariance = posterior.covariance[_BOX_PARAMETERS, _BOX_PARAMETERS]
    scores = edges.edge_scores(posterior.mean - searched_at)
    best_visible_share = max(visible_share for _, visible_share in searches)
    return BoxAlignment(
        posterior=Gaussian(posterior.mean[_BOX_PARAMETERS], np.linalg.inv(box_covariance)),
        edge_score=scores.sum() / max(len(scores), 1) * best_visible_share,
        calibrations=[
            calibration.with_camera_parameters(posterior.mean[_camera_parameters(index)])
            for index, calibration in enumerate(calibrations)
        ],
    )


def _camera_parameters(index: int) -> slice:
    """Return where a camera's parameters lie among those of the whole fit."""
    start = box.PARAMETER_COUNT + index * camera_fit.PARAMETER_COUNT
    return slice(start, start + camera_fit.PARAMETER_COUNT)


def _search_along_box(
    parameters: np.ndarray, calibration: Calibration, camera_parameters: slice, stage: EdgeStage, max_side: float
) -> list[tuple[EdgeCandidates, float]]:
    """For each of one camera's views, return the edges near the box's, and the share that the robot does not hide."""
    camera = calibration.camera.with_parameters(parameters[camera_parameters])
    ends = box.visible_edges(parameters[_BOX_PARAMETERS], camera.position)
    coordinates = ends[:, :1] + _EDGE_FRACTIONS[:, None] * (ends[:, 1:] - ends[:, :1])
    points, point_by_box = box.points_with_jacobian(parameters[_BOX_PARAMETERS], coordinates.reshape(-1, 3))

    pixels, pixel_by_camera, pixel_by_point = camera.project_with_jacobians(points)
    jacobian = np.zeros((len(points), 2, len(parameters)))
    jacobian[..., _BOX_PARAMETERS] = pixel_by_point @ point_by_box
    jacobian[..., camera_parameters] = pixel_by_camera
    pixels_by_edge = pixels.reshape(-1, _POINTS_PER_EDGE, 2)
    tangents = (pixels_by_edge[:, -1] - pixels_by_edge[:, 0]).repeat(_POINTS_PER_EDGE, axis=0)

    step_px = stage.step_px(max_side, camera.pixels_per_metre)
    searches = []
    for view in calibration.views:
        visible = ~calibration.robot.occludes(view.link_poses, camera.position, points)
        edges = EdgeCandidates.search(view.image, pixels[visible], tangents[visible], jacobian[visible], step_px)
        searches.append((edges, visible.mean()))
    return searches
