"""One camera's fit of the robot's outline to the edges of its photographs.

A fit is judged by each view's edge score: how well the projected outline lies on the image's edges, on average. Higher
is better. It is 0 by chance, and 0.3 to 0.5 for a good fit. The attribute and the JSON key that hold it are called
`closeness`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import NamedTuple, Self

import numpy as np

from synthgen.fitting.camera_fit import PARAMETER_COUNT, FittedCamera
from synthgen.fitting.edges import EdgeCandidates, align_to_edges
from synthgen.fitting.peaks import Peaks
from synthgen.geometry.transforms import length
from synthgen.methods.dense.detector import RobotView
from synthgen.methods.dense.edge_stages import EDGE_POINT_WEIGHT, EdgeStage
from synthgen.methods.dense.robot_geometry import RobotGeometry

# Steps are shares of the arm's length.
FINE_STAGES = (EdgeStage(step=0.0015, start_count=1), EdgeStage(step=0.00075, start_count=1))
USUAL_STAGES = (EdgeStage(step=0.003, start_count=6), *FINE_STAGES)
_NEARNESS_POWER = 0.7  # Below one, since the errors of a lens are pixels, however near a link is.
_OUTLINE_POINTS = 500  # In each view. The time of an alignment grows with them.

_MIN_VIEW_EDGE_SCORE = 0.05  # A view agrees with its camera if it has at least this edge score...
_MAX_EDGE_SCORE_RATIO = 3  # ...and the best view's score is no more than this many times its own.
_MIN_LINK_SHARE = 0.06  # Of the outline's points. The mean score of a link with fewer is too noisy to judge.
_MISPLACED_SCORE_RATIO = 0.45  # Of the whole outline's score. Higher, and links in shadow would be blamed too.


class OutlineEdges(NamedTuple):
    """The edges near n points of the robot's outline in one view."""

    edges: EdgeCandidates
    links: np.ndarray  # (n,) the link that each point is on


@dataclass(frozen=True, eq=False)
class OutlineFit:
    """A camera with its views, and how well they fit."""

    robot: RobotGeometry
    camera: FittedCamera
    views: Sequence[RobotView]
    closeness: np.ndarray  # (views,) edge scores, not distances: higher is better
    peaks: Peaks | None = None  # of each view's keypoints in turn, as they were detected for this fit
    point_scores: Sequence[np.ndarray] = field(default=())  # for each view, the edge score of each point of the outline
    point_links: Sequence[np.ndarray] = field(default=())  # ...and the link that the point is on

    @property
    def agree(self) -> np.ndarray:
        """(views,): whether each view shows the robot where the camera projects it."""
        return self.closeness >= max(_MIN_VIEW_EDGE_SCORE, self.closeness.max() / _MAX_EDGE_SCORE_RATIO)

    @property
    def keypoints(self) -> np.ndarray:
        """(views, K, 3): where the views' joint values put the keypoints."""
        return self.robot.keypoint_positions(np.array([view.link_poses for view in self.views]))

    def select(self, is_kept: np.ndarray) -> Self:
        """Return the same fit with only some of its views."""
        keypoint_count = len(self.robot.keypoints)
        return replace(
            self,
            views=list(compress(self.views, is_kept)),
            closeness=self.closeness[is_kept],
            peaks=self.peaks and self.peaks[np.flatnonzero(is_kept.repeat(keypoint_count)).tolist()],
            point_scores=list(compress(self.point_scores, is_kept)),
            point_links=list(compress(self.point_links, is_kept)),
        )

    def scored(self, searches: Sequence[OutlineEdges], change: np.ndarray) -> Self:
        """Return the same fit with the scores of each view's search, after a change of the search's parameters."""
        scores = [search.edges.edge_scores(change) for search in searches]
        return replace(
            self,
            closeness=np.array([each.sum() / max(len(each), 1) for each in scores]),
            point_scores=scores,
            point_links=[search.links for search in searches],
        )


def align_outline(start: OutlineFit, stages: Sequence[EdgeStage], is_used: np.ndarray | None = None) -> OutlineFit:
    """Fit the camera to the edges of the views that are used, by default all, under its prior. Score every view."""
    is_used = np.ones(len(start.views), bool) if is_used is None else is_used
    camera = start.camera
    for stage in stages:
        searches = [search_along_outline(start.robot, camera, view, stage) for view in start.views]
        used_edges = EdgeCandidates.concatenate([search.edges for search in compress(searches, is_used)])
        searched_at = camera.posterior.mean
        posterior = align_to_edges(used_edges, searched_at, camera.prior, EDGE_POINT_WEIGHT, stage.start_count)
        camera = replace(camera, posterior=posterior)
    return replace(start, camera=camera).scored(searches, camera.posterior.mean - searched_at)


def score_outline(fit: OutlineFit, stage: EdgeStage = FINE_STAGES[-1]) -> OutlineFit:
    """Score every view with the camera as it is."""
    searches = [search_along_outline(fit.robot, fit.camera, view, stage) for view in fit.views]
    return fit.scored(searches, np.zeros(PARAMETER_COUNT))


def search_along_outline(
    robot: RobotGeometry, camera: FittedCamera, view: RobotView, stage: EdgeStage, with_robot: bool = False
) -> OutlineEdges:
    """Look for edges near the robot's projected outline in one view.

    Their Jacobian is for the camera's parameters, and `with_robot` then for the joints, the six motions of a point's
    link, and that link's growing thicker.
    """
    outline = robot.sample_outline(view.link_poses, camera.position, _OUTLINE_POINTS)
    in_view = camera.in_view(outline.points)
    points, tangents, normals, links = (values[in_view] for values in outline)
    pixels, by_camera, by_point = camera.project_with_jacobians(points)
    columns = [by_camera]
    if with_robot:
        columns.append(by_point @ robot.joint_jacobian(view.link_poses, points, links))
        columns.append(by_point @ robot.link_jacobian(view.link_poses, points, links))
        columns.append(by_point @ normals[:, :, None])

    image_tangents = (by_point @ tangents[:, :, None])[..., 0]
    # The errors of a robot's joints and meshes are lengths, so a link near the camera is searched in larger steps.
    nearness = length(camera.position) / length(points - camera.position)
    step_px = stage.step_px(robot.length, camera.pixels_per_metre) * nearness.clip(min=1) ** _NEARNESS_POWER
    edges = EdgeCandidates.search(view.image, pixels, image_tangents, np.concatenate(columns, axis=2), step_px)
    return OutlineEdges(edges, links)


def link_score_ratios(fits: Sequence[OutlineFit]) -> dict[int, float]:
    """Return the edge score of each large link that is well in view, over that of the whole outline."""
    agreeing = [fit.select(fit.agree) for fit in fits]
    scores = np.concatenate([[], *(each for fit in agreeing for each in fit.point_scores)])
    links = np.concatenate([[], *(each for fit in agreeing for each in fit.point_links)])
    if not len(scores):
        return {}
    in_view = [link for link in fits[0].robot.large_links if np.mean(links == link) > _MIN_LINK_SHARE]
    return {link: float(scores[links == link].mean() / scores.mean()) for link in in_view}


def misplaced_links(fits: Sequence[OutlineFit]) -> list[int]:
    """Return the large links that are well in view and yet lie on edges far less than the rest."""
    return [link for link, ratio in link_score_ratios(fits).items() if ratio < _MISPLACED_SCORE_RATIO]
