"""The two estimators: a jointed object as one kinematic chain, or each of its parts as a rigid object."""

import numpy as np

from synthgen.geometry.transforms import X, Y, Z, invert, transform_points
from synthgen.methods.estimators import Articulation
from synthgen.methods.jointed.correspondences import PartMaps
from synthgen.methods.jointed.linkage import Linkage
from synthgen.methods.jointed.rgbd import RgbdImage
from synthgen.methods.jointed.window_fit import fit_window

MIN_CONFIDENCE = 0.55  # Of an answer. Below it, the fit is mostly of another thing.
_MIN_INLIERS_OF_VISIBLE_PART = 6  # Cells of the network's output. A few may lie on a hidden part by chance.
_AXIS_POINTS = np.array([X, Y, Z, -X, -Y, -Z])  # They stand for a frame, in a fit of a joint to its motion.


def fit_chain(
    linkage: Linkage, image: RgbdImage, windows: list[PartMaps], min_confidence: float = MIN_CONFIDENCE
) -> Articulation:
    """Fit the pose and all joints together, within their limits, and return the best fit of any window.

    If no fit has `min_confidence`, the result has no parts, and the highest confidence that was reached.
    """
    attempts = [fit_window(linkage, image, maps) for maps in windows]
    fits = [fit for fit in attempts if fit is not None]
    confident_fits = [fit for fit in fits if fit.confidence >= min_confidence]
    if not confident_fits:
        highest = max((fit.confidence for fit in fits), default=0.0)
        return Articulation(camera_from_part={}, joints={}, confidence=highest)

    best = max(confident_fits, key=lambda fit: fit.score)
    joint_names = [joint.name for joint in linkage.body.joints]
    hidden_parts = np.flatnonzero(best.inlier_counts < _MIN_INLIERS_OF_VISIBLE_PART)
    return Articulation(
        camera_from_part=dict(zip(linkage.names, linkage.part_poses(best.state), strict=True)),
        joints=dict(zip(joint_names, best.state.joints.tolist(), strict=True)),
        confidence=best.confidence,
        hidden=tuple(linkage.names[part] for part in hidden_parts),
    )


def fit_parts(
    linkage: Linkage, image: RgbdImage, windows: list[PartMaps], min_confidence: float = MIN_CONFIDENCE
) -> Articulation:
    """Fit each part as a rigid object, and read each joint's value off the two parts that it joins.

    A part whose fit lacks `min_confidence` is left out of the result, and so are its joints.
    """
    camera_from_link = {}
    confidences = []
    for part, link_index in enumerate(linkage.part_links):
        part_windows = [_keep_one_part(maps, part) for maps in windows]
        result = fit_chain(linkage.single_part(part), image, part_windows, min_confidence)
        if result.found:
            camera_from_link[link_index] = result.camera_from_part[linkage.names[part]]
            confidences.append(result.confidence)
    return Articulation(
        camera_from_part={linkage.body.names[index]: pose for index, pose in camera_from_link.items()},
        joints=_joints_between(linkage, camera_from_link),
        confidence=float(np.mean(confidences)) if confidences else 0.0,
    )


def _keep_one_part(maps: PartMaps, part: int) -> PartMaps:
    """Return the maps as if the object were this part alone, and the other parts background."""
    return maps._replace(foreground=maps.foreground * (maps.part == part), part=np.zeros_like(maps.part))


def _joints_between(linkage: Linkage, camera_from_link: dict[int, np.ndarray]) -> dict[str, float]:
    """Return the value of each joint whose parent and child both have a pose, within its limits."""
    joints = {}
    # Backward, so that of several links that share a joint, the first has the last word.
    for index in reversed(linkage.parts_moved_by):
        link = linkage.body.links[index]
        if index not in camera_from_link or link.parent not in camera_from_link or not link.gain:
            continue
        camera_from_unmoved = camera_from_link[link.parent] @ link.parent_from_link
        motion = invert(camera_from_unmoved) @ camera_from_link[index]
        values = np.zeros(len(linkage.body.joints))
        values[link.joint] = linkage.fit_joint_value(index, _AXIS_POINTS, transform_points(motion, _AXIS_POINTS))
        name = linkage.body.joints[link.joint].name
        joints[name] = float(linkage.clamp_joints(values)[link.joint])
    return dict(reversed(joints.items()))
