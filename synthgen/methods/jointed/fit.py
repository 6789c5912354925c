"""The two estimators: a jointed object as one kinematic chain, or each of its parts as a rigid object."""

from dataclasses import replace

import numpy as np

from synthgen.geometry.transforms import X, Y, Z, invert, length, transform_points
from synthgen.methods.estimators import Articulation
from synthgen.methods.jointed.confidence import MAX_ROTATION_ERROR, MAX_TRANSLATION_ERROR, assess_fit
from synthgen.methods.jointed.correspondences import PartMaps
from synthgen.methods.jointed.linkage import Linkage
from synthgen.methods.jointed.rgbd import RgbdImage
from synthgen.methods.jointed.window_fit import MIN_AGREEMENT, WindowFit, fit_best_window

_MIN_INLIERS_OF_VISIBLE_PART = 6  # Cells of the network's output. A few may lie on a hidden part by chance.
_AXIS_POINTS = np.array([X, Y, Z, -X, -Y, -Z])  # They stand for a frame, in a fit of a joint to its motion.
_NOT_FOUND = "nothing in the image has its shape and size"


def fit_chain(linkage: Linkage, image: RgbdImage, windows: list[PartMaps]) -> Articulation:
    """Fit the pose and all joints together, within their limits, and return any window's best fit, however poor."""
    best = fit_best_window(linkage, image, windows, present=True)
    return _no_answer(_NOT_FOUND) if best is None else _articulation(linkage, best)


def answer_from_copies(linkage: Linkage, copies: list[WindowFit]) -> Articulation:
    """Return the one copy of the object. If there are none, or several that are sure, there is no answer."""
    if not copies:
        return _no_answer(_NOT_FOUND)
    candidates = tuple(_articulation(linkage, fit) for fit in copies)
    first = candidates[0]
    if len(copies) == 1:
        return first
    if copies[1].agreement >= MIN_AGREEMENT:
        return replace(_no_answer(f"it is ambiguous, since there are {len(copies)} of them"), candidates=candidates)
    x, y, z = 1000 * copies[1].state.camera_from_base[:3, 3]
    warning = f"There may be another one, at x {x:.0f}, y {y:.0f}, z {z:.0f} mm."
    return replace(first, candidates=candidates, warnings=[*first.warnings, warning])


def fit_parts(linkage: Linkage, image: RgbdImage, windows: list[PartMaps], present: bool = False) -> Articulation:
    """Fit each part as a rigid object, and read each joint's value off the two parts that it joins.

    A part that agrees with nothing is left out of the result, and so are its joints, unless the object is `present`.
    """
    camera_from_link = {}
    confidence = 1.0
    warnings = []
    for part, link_index in enumerate(linkage.part_links):
        rigid_part = linkage.single_part(part)
        fit = fit_best_window(rigid_part, image, [_keep_one_part(maps, part) for maps in windows], present)
        if fit is None or (fit.agreement < MIN_AGREEMENT and not present):
            confidence = 0.0
            warnings.append(f"{linkage.names[part]} was not found.")
            continue
        camera_from_link[link_index] = rigid_part.part_poses(fit.state)[0]
        assessment = assess_fit(rigid_part, fit)
        confidence *= assessment.confidence
        warnings += [warning for warning in assessment.warnings if warning not in warnings]
    if not camera_from_link:
        return _no_answer(_NOT_FOUND)

    joints = _joints_between(linkage, camera_from_link)
    for name in _broken_joints(linkage, camera_from_link, joints):
        confidence = 0.0
        warnings.append(f"The two parts at {name} do not fit together, so one of them is wrong.")
    camera_from_part = {linkage.body.names[index]: pose for index, pose in camera_from_link.items()}
    return Articulation(camera_from_part, joints, confidence, warnings=warnings)


def _no_answer(why_not: str) -> Articulation:
    return Articulation(camera_from_part={}, joints={}, confidence=0.0, why_not=why_not)


def _articulation(linkage: Linkage, fit: WindowFit) -> Articulation:
    joint_names = [joint.name for joint in linkage.body.joints]
    hidden_parts = np.flatnonzero(fit.inlier_counts < _MIN_INLIERS_OF_VISIBLE_PART)
    assessment = assess_fit(linkage, fit)
    return Articulation(
        camera_from_part=dict(zip(linkage.names, linkage.part_poses(fit.state), strict=True)),
        joints=dict(zip(joint_names, fit.state.joints.tolist(), strict=True)),
        confidence=assessment.confidence,
        hidden=tuple(linkage.names[part] for part in hidden_parts),
        warnings=assessment.warnings,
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


def _broken_joints(linkage: Linkage, camera_from_link: dict[int, np.ndarray], joints: dict[str, float]) -> list[str]:
    """Return the joints whose child is beyond the tolerances of where its parent and the joint's value put it."""
    values = np.array([joints.get(joint.name, 0.0) for joint in linkage.body.joints])
    broken = []
    for index in linkage.parts_moved_by:
        link = linkage.body.links[index]
        if index not in camera_from_link or link.parent not in camera_from_link:
            continue
        error = invert(camera_from_link[link.parent] @ link.parent_from_link_at(values)) @ camera_from_link[index]
        rotation_cosine = (error[:3, :3].trace() - 1) / 2
        if length(error[:3, 3]) > MAX_TRANSLATION_ERROR or rotation_cosine < np.cos(MAX_ROTATION_ERROR):
            broken.append(linkage.body.joints[link.joint].name)
    return broken
