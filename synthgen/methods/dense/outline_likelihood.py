"""What one camera's photographs say about its ten parameters and about the joints' offsets, as a Gaussian likelihood.

Edges do not err one by one. A link that is a little longer than in the URDF, or a shadow along it, moves all of its
edges together. So each link gets an unknown shift that all the views share, and another in each view. How large those
shifts are is read from the photographs, which makes the likelihood as wide as the real robot is unlike its meshes.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from synthgen.fitting import camera_fit
from synthgen.fitting.edges import EdgeCandidates, align_to_edges
from synthgen.fitting.faults import Likelihood
from synthgen.fitting.least_squares import Gaussian
from synthgen.methods.dense.edge_stages import EDGE_POINT_WEIGHT
from synthgen.methods.dense.outline_fit import USUAL_STAGES, OutlineEdges, OutlineFit, search_along_outline
from synthgen.methods.dense.robot_geometry import RobotGeometry

_CAMERA = slice(0, camera_fit.PARAMETER_COUNT)
_OFFSETS = slice(camera_fit.PARAMETER_COUNT, None)
# Of the arm's length: the sizes that are weighed for the links' shifts in each view, and for their shared ones.
_VIEW_SHIFT_STDS = np.geomspace(1e-4, 6e-3, 8)
_SHARED_SHIFT_STDS = np.geomspace(1.5e-4, 6e-3, 7)
_INFLATION = 2.5  # The free lens and joints take up a part of the shifts, which then look smaller than they are.
_SLIDE_STD = 0.003  # Of the arm's length: how far a link may slide from the fit in search of its own edges.
_LINK_MOTIONS = 7  # A link's shift has three translations, three turns and a change of thickness.
_SAME_POSE = 0.02  # Radians, and shares of the arm's length. A link that moves less shows the same edges again.
_CLEAR_EDGE_SCORE = 0.3  # A link with a lower score lies partly on chance edges, and counts for less.


class OutlineLikelihood(NamedTuple):
    """The likelihood of a camera's parameters and the (J,) offsets, both less `reference`."""

    reference: np.ndarray  # the fitted pose, and then zeros: the initial lens, and the joint values as they were given
    likelihood: Likelihood


def measure_outline(fit: OutlineFit, offsets: np.ndarray, stds: np.ndarray) -> OutlineLikelihood:
    """Align a camera's outline with the lens and the joints set free, and return the likelihood around the result.

    The alignment starts at the fit's camera and the (J,) `offsets`. `stds` are those of its (10 + J,) loose prior.
    """
    parameters = np.concatenate([fit.camera.posterior.mean, offsets])
    prior = Gaussian(_only_pose(parameters), np.diag(stds**-2.0))
    for stage in USUAL_STAGES:
        searched_at = parameters
        camera = fit.camera.with_parameters(searched_at[_CAMERA])
        views = [view.posed(fit.robot, view.joints + searched_at[_OFFSETS]) for view in fit.views]
        searches = [search_along_outline(fit.robot, camera, view, stage, with_robot=True) for view in views]
        edges = EdgeCandidates.concatenate([_without_link_motions(search.edges) for search in searches])
        parameters = align_to_edges(edges, searched_at, prior, EDGE_POINT_WEIGHT).mean

    reference = _only_pose(parameters)
    grams = np.array(
        [_link_grams(fit, search, parameters - searched_at, searched_at - reference) for search in searches]
    )
    grams /= _count_repeats(fit)[:, :, None, None]
    view_shift_std, shared_shift_std = _INFLATION * _estimate_shift_stds(grams, stds, fit.robot.length)
    by_view_and_link, _ = _marginalize(grams, np.full(_LINK_MOTIONS, view_shift_std))
    by_link, _ = _marginalize(by_view_and_link.sum(axis=0), np.full(_LINK_MOTIONS, shared_shift_std))
    gram = by_link.sum(axis=0)
    return OutlineLikelihood(reference, Likelihood(gram[:-1, :-1], gram[:-1, -1]))


def _without_link_motions(edges: EdgeCandidates) -> EdgeCandidates:
    return edges._replace(jacobian=edges.jacobian[:, :-_LINK_MOTIONS])


def _count_repeats(fit: OutlineFit) -> np.ndarray:
    """Return (views, links): in how many views each link has that pose. Together they are one measurement of it."""
    poses = np.array([view.link_poses[list(fit.robot.meshes)] for view in fit.views])
    poses[..., :3, 3] /= fit.robot.length
    return np.array([(np.abs(poses - pose).max(axis=(2, 3)) < _SAME_POSE).sum(axis=0) for pose in poses])


def _only_pose(parameters: np.ndarray) -> np.ndarray:
    """Return the parameters with the lens and the offsets at zero."""
    only_pose = np.zeros_like(parameters)
    only_pose[camera_fit.POSE] = parameters[camera_fit.POSE]
    return only_pose


def _link_grams(fit: OutlineFit, search: OutlineEdges, change: np.ndarray, searched_at: np.ndarray) -> np.ndarray:
    """Return the weighted Gram matrix of each link's points in one view.

    Its columns are the Jacobians for the link's shift in this view, its shared shift and the parameters, and
    last the measurement. `searched_at` is where the search began, and `change` how far the fit went from there.
    """
    edges = _without_link_motions(search.edges)
    by_link = search.edges.jacobian[:, -_LINK_MOTIONS:]
    moved = edges.jacobian @ change
    own_edges, own_change = _align_links(edges._replace(offsets=edges.offsets - moved[:, None]), search, fit.robot)
    offsets, precisions = own_edges.measurements(own_change)
    scores = own_edges.edge_scores(own_change)
    measured = offsets + moved + edges.jacobian @ searched_at
    rows = np.column_stack([by_link, by_link, edges.jacobian, measured])
    grams = []
    for link in fit.robot.meshes:
        on_link = search.links == link
        clarity = np.clip(scores[on_link].sum() / max(on_link.sum(), 1) / _CLEAR_EDGE_SCORE, 0, 1)
        weights = EDGE_POINT_WEIGHT * clarity * precisions[on_link]
        grams.append(rows[on_link].T * weights @ rows[on_link])
    return np.array(grams)


def _align_links(
    edges: EdgeCandidates, search: OutlineEdges, robot: RobotGeometry
) -> tuple[EdgeCandidates, np.ndarray]:
    """Let each link of one view slide onto its edges. Returns those with a Jacobian for the slides, and the slides.

    A point otherwise takes whichever edge is nearest to the whole robot's fit, which hides how far off its link is.
    """
    is_on_link = search.links[:, None] == list(robot.meshes)
    by_translation = search.edges.jacobian[:, -_LINK_MOTIONS:][:, :3]
    jacobian = (is_on_link[:, :, None] * by_translation[:, None]).reshape(len(is_on_link), 3 * len(robot.meshes))
    edges = edges._replace(jacobian=jacobian)
    start = np.zeros(jacobian.shape[1])
    prior = Gaussian(start, np.eye(len(start)) / (_SLIDE_STD * robot.length) ** 2)
    return edges, align_to_edges(edges, start, prior, EDGE_POINT_WEIGHT).mean


def _estimate_shift_stds(grams: np.ndarray, stds: np.ndarray, arm_length: float) -> np.ndarray:
    """Return the (2,) standard deviations of the links' shifts in each view and of their shared ones, in metres.

    They are averaged over their posterior, so photographs that cannot tell give large ones. `stds` are the parameters'.
    """
    pairs = []
    costs = []
    for view_shift_std in arm_length * _VIEW_SHIFT_STDS:
        by_view_and_link, view_cost = _marginalize(grams, np.full(_LINK_MOTIONS, view_shift_std))
        for shared_shift_std in arm_length * _SHARED_SHIFT_STDS:
            by_link, shared_cost = _marginalize(by_view_and_link.sum(axis=0), np.full(_LINK_MOTIONS, shared_shift_std))
            residual, parameter_cost = _marginalize(by_link.sum(axis=0), stds)
            pairs.append([view_shift_std, shared_shift_std])
            costs.append(residual[0, 0] + view_cost + shared_cost + parameter_cost)
    return np.sqrt(special.softmax(-np.array(costs) / 2) @ np.square(pairs))


def _marginalize(grams: np.ndarray, stds: np.ndarray) -> tuple[np.ndarray, float]:
    """Integrate out the first columns of some Gram matrices, which have priors around zero with these deviations.

    Returns the Schur complements, and the sum of the log determinants that the integrals add to twice the cost.
    """
    count = len(stds)
    own = np.eye(count) + stds[:, None] * grams[..., :count, :count] * stds
    cross = stds[:, None] * grams[..., :count, count:]
    complements = grams[..., count:, count:] - cross.swapaxes(-1, -2) @ np.linalg.solve(own, cross)
    return complements, float(np.linalg.slogdet(own)[1].sum())
