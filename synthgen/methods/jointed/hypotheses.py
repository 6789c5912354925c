"""RANSAC for a jointed object: configurations from minimal sets of correspondences, and a quick score for many."""

import numpy as np

from synthgen.fitting.crops import sample_pixels
from synthgen.fitting.rigid_fit import fit_rigid_transform
from synthgen.geometry.transforms import dot, invert, length, rotate, transform_points
from synthgen.methods.jointed.correspondences import Correspondences
from synthgen.methods.jointed.linkage import Configuration, Linkage
from synthgen.methods.jointed.rgbd import RgbdImage

_MINIMAL_SET = 3  # Correspondences on each part: the fewest that fix a rigid pose.
_MAX_SCORED_CORRESPONDENCES = 300  # Every hypothesis is tested against each, so they trade noise against time.
# In diagonals of a part: how far off a hypothesis may be and still count as right. It is wide, as none is refined yet.
_INLIER_TOLERANCE = 0.06
_MAX_PIXEL = 1e6  # Points beside the camera project arbitrarily far out, and would overflow an integer.


def sample_hypotheses(
    linkage: Linkage, correspondences: Correspondences, count: int, rng: np.random.Generator
) -> Configuration:
    """Return `count` configurations, each from three random correspondences on every part that has as many.

    One part, the anchor, is posed by its three. Each joint from there outward follows from the three on the next part.
    The pose of the base is then fitted to all of them. Precise correspondences are drawn more often.
    """
    minimal_sets = {}  # by part: (count, 3) indices of correspondences
    weights = []
    for part, diagonal in enumerate(linkage.diagonals):
        rows = np.flatnonzero(correspondences.part == part)
        if len(rows) < _MINIMAL_SET:
            continue
        precisions = correspondences.std[rows] ** -2.0
        minimal_sets[part] = rng.choice(rows, (count, _MINIMAL_SET), p=precisions / precisions.sum())
        # A large part with many precise correspondences fixes a pose best.
        weights.append(np.sqrt(precisions.sum()) * diagonal)
    part_weights = np.array(weights)

    anchors = rng.choice(list(minimal_sets), count, p=part_weights / part_weights.sum())
    joints = np.zeros((count, len(linkage.body.joints)))
    for anchor in np.unique(anchors):
        has_anchor = anchors == anchor
        sets_by_link = {
            linkage.part_links[part]: correspondences.select(rows[has_anchor]) for part, rows in minimal_sets.items()
        }
        joints[has_anchor] = _solve_joints(linkage, linkage.part_links[anchor], sets_by_link, rng)

    base_from_link = linkage.body.forward(joints)
    points_in_base = []
    points_in_camera = []
    for part, rows in minimal_sets.items():
        points_in_base.append(
            transform_points(base_from_link[:, linkage.part_links[part]], correspondences.coords[rows])
        )
        points_in_camera.append(correspondences.points[rows])
    point_weights = np.repeat(part_weights, _MINIMAL_SET)
    camera_from_base = fit_rigid_transform(np.hstack(points_in_base), np.hstack(points_in_camera), point_weights)
    return Configuration(camera_from_base, joints)


def _solve_joints(
    linkage: Linkage, anchor: int, sets_by_link: dict[int, Correspondences], rng: np.random.Generator
) -> np.ndarray:
    """Return (n, J) joint values for n hypotheses, by a breadth-first walk over the links from the link `anchor`.

    A joint that leads to a link without correspondences keeps a random value within its limits.
    """
    links = linkage.body.links
    anchor_set = sets_by_link[anchor]
    camera_from_link = {anchor: fit_rigid_transform(anchor_set.coords, anchor_set.points)}
    lower, upper = linkage.limits
    joints = rng.uniform(lower, upper, (len(anchor_set.points), len(lower)))

    queue = [anchor]
    while queue:
        current = queue.pop(0)
        for neighbour, link in enumerate(links):
            is_child = link.parent == current
            is_parent = links[current].parent == neighbour
            if neighbour in camera_from_link or not (is_child or is_parent):
                continue
            child_index = neighbour if is_child else current  # The joint between two links belongs to the child.
            child = links[child_index]
            if child.joint >= 0 and child.gain and neighbour in sets_by_link:
                in_current = transform_points(invert(camera_from_link[current]), sets_by_link[neighbour].points)
                in_neighbour = sets_by_link[neighbour].coords
                in_child = in_neighbour if is_child else in_current
                in_parent = in_current if is_child else in_neighbour
                in_unmoved_child = transform_points(invert(child.parent_from_link), in_parent)
                joints[:, child.joint] = linkage.fit_joint_value(child_index, in_child, in_unmoved_child)
                joints = linkage.clamp_joints(joints)
            parent_from_child = child.parent_from_link_at(joints)
            current_from_neighbour = parent_from_child if is_child else invert(parent_from_child)
            camera_from_link[neighbour] = camera_from_link[current] @ current_from_neighbour
            queue.append(neighbour)
    return joints


def score_hypotheses(
    linkage: Linkage, hypotheses: Configuration, correspondences: Correspondences, image: RgbdImage
) -> np.ndarray:
    """Return (n,) scores for n configurations, without casting rays. A higher one is better.

    Surface that lies on the measured depth counts for a configuration, and surface that the camera sees through counts
    against it. To that is added the share of the correspondences that it explains.
    """
    poses = linkage.part_poses(hypotheses)
    scored = correspondences.subsample(_MAX_SCORED_CORRESPONDENCES)
    supported_area = np.zeros(len(poses))
    projected_area = np.zeros(len(poses))
    inliers = np.zeros(len(poses))
    for part, (samples, area_normals) in enumerate(linkage.surface_samples):
        camera_from_part = poses[:, part]
        tolerance = _INLIER_TOLERANCE * linkage.diagonals[part]

        points = transform_points(camera_from_part, samples)
        normals = rotate(camera_from_part, area_normals)
        facing_areas = np.maximum(-dot(normals, points), 0) / length(points)
        pixels = np.rint(image.project(points).clip(-_MAX_PIXEL, _MAX_PIXEL)).astype(int)
        depth = sample_pixels(image.depth, pixels)
        on_surface, seen_through = depth_agreement((depth - points[..., 2]) / tolerance)
        supported_area += (facing_areas * (depth > 0) * (on_surface - seen_through)).sum(axis=1)
        projected_area += facing_areas.sum(axis=1)

        on_part = scored.select(scored.part == part)
        errors = length(transform_points(camera_from_part, on_part.coords) - on_part.points) / (on_part.std + tolerance)
        inliers += (1 / (1 + errors**2)).sum(axis=1)
    return supported_area / (projected_area.mean() + 1e-12) + inliers / len(scored.part)


def depth_agreement(residuals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return how much each measured depth lies on the model's surface, and how much it sees through it, from 0 to 1.

    `residuals` are the measured depth less the model's, in tolerances. A depth far in front of the surface is neither,
    since something may hide the object.
    """
    on_surface = np.maximum(1 - residuals**2, 0)
    seen_through = (residuals - 1).clip(0, 1)
    return on_surface, seen_through
