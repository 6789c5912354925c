"""Refines a box and all the cameras together, by aligning the box's edges to those of the photographs.

The fit's parameters are the box's, followed by each camera's. What the robot's outline said about a camera is that
camera's prior here. The cameras' errors are correlated, since they have the robot's joints in common.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from synthgen.fitting import camera_fit
from synthgen.fitting.edges import EdgeCandidates, align_to_edges
from synthgen.fitting.least_squares import Gaussian
from synthgen.methods.dense import box
from synthgen.methods.dense.edge_stages import EDGE_POINT_WEIGHT, EdgeStage
from synthgen.methods.dense.outline_fit import OutlineFit

# Steps are shares of a block's longest side. A box's few edges are easily caught by a shadow, hence the many starts.
_STAGES = (EdgeStage(step=0.012, start_count=24), EdgeStage(step=0.006, start_count=1))
_POINTS_PER_EDGE = 14  # More would lie so close together that they measure the same pixels.
# Where the points lie, from 0 at one corner to 1 at the other. The corners are left out, since other edges meet there.
_EDGE_FRACTIONS = (np.arange(_POINTS_PER_EDGE) + 1) / (_POINTS_PER_EDGE + 1)
_BOX_PARAMETERS = slice(0, box.PARAMETER_COUNT)


class BoxAlignment(NamedTuple):
    """A box after its fit to edges."""

    posterior: Gaussian  # of the box's parameters, with the cameras' marginalised out
    edge_score: float  # the mean over its edges, lowered by the share that the robot hides even in the best view
    by_cameras: np.ndarray  # (9, 10 x cameras): how the box would move if the robot had put the cameras elsewhere


def align_box_to_edges(
    start: Gaussian, fits: list[OutlineFit], camera_covariance: np.ndarray, max_side: float
) -> BoxAlignment:
    """Refine the box that was fitted to corners, with the cameras that see it.

    `camera_covariance` is that of all their parameters. `max_side` is the longest side of a block, in metres.
    """
    camera_information = np.linalg.inv(camera_covariance)
    prior = Gaussian(
        mean=np.concatenate([start.mean, *(fit.camera.posterior.mean for fit in fits)]),
        information=linalg.block_diag(start.information, camera_information),
    )
    posterior = prior
    for stage in _STAGES:
        searched_at = posterior.mean
        searches = []
        for index, fit in enumerate(fits):
            searches += _search_along_box(searched_at, fit, _camera_parameters(index), stage, max_side)
        edges = EdgeCandidates.concatenate([view_edges for view_edges, _ in searches])
        # One camera's views all show the same edges of the block, so together they count as one.
        weight = EDGE_POINT_WEIGHT * len(fits) / len(searches)
        posterior = align_to_edges(edges, searched_at, prior, weight, stage.start_count)

    box_covariance = posterior.covariance[_BOX_PARAMETERS, _BOX_PARAMETERS]
    scores = edges.edge_scores(posterior.mean - searched_at)
    best_visible_share = max(visible_share for _, visible_share in searches)
    return BoxAlignment(
        posterior=Gaussian(posterior.mean[_BOX_PARAMETERS], np.linalg.inv(box_covariance)),
        edge_score=scores.sum() / max(len(scores), 1) * best_visible_share,
        by_cameras=posterior.covariance[_BOX_PARAMETERS, box.PARAMETER_COUNT :] @ camera_information,
    )


def _camera_parameters(index: int) -> slice:
    """Return where a camera's parameters lie among those of the whole fit."""
    start = box.PARAMETER_COUNT + index * camera_fit.PARAMETER_COUNT
    return slice(start, start + camera_fit.PARAMETER_COUNT)


def _search_along_box(
    parameters: np.ndarray, fit: OutlineFit, camera_parameters: slice, stage: EdgeStage, max_side: float
) -> list[tuple[EdgeCandidates, float]]:
    """For each of one camera's views, return the edges near the box's, and the share that the robot does not hide."""
    camera = fit.camera.with_parameters(parameters[camera_parameters])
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
    for view in fit.views:
        visible = ~fit.robot.occludes(view.link_poses, camera.position, points)
        edges = EdgeCandidates.search(view.image, pixels[visible], tangents[visible], jacobian[visible], step_px)
        searches.append((edges, visible.mean()))
    return searches
