"""What the depth says for and against a pose, in numbers that do not depend on the object's size."""

from typing import NamedTuple

import cv2
import numpy as np

from synthgen.geometry.transforms import length, transform_points, unit
from synthgen.methods.rigid.depth_comparison import INLIER_STDS, DepthComparison
from synthgen.methods.rigid.pose_fit import PoseFit

_OUTLINE_KERNEL = np.ones((5, 5), np.uint8)  # A sensor loses the pixels next to a step, so it is sought a cell further.


class DepthEvidence(NamedTuple):
    """The fields' names are keys of `PoseFit.evidence`. All are 0 if the sensor has measured too little of a copy."""

    depth_used: float = 0.0  # 1 if the pose is the depth's, and 0 if it is still the colour image's
    depth_score: float = 0.0  # `DepthComparison.score`
    depth_margin: float = 0.0  # the lead in score over the best other pose, up to a limit
    depth_overruled: float = 0.0  # 1 if that is not the pose to which the colour image's led
    depth_coverage: float = 0.0  # the share of the silhouette that the sensor has measured

    # Shares of the measured part of the silhouette.
    depth_agreeing: float = 0.0
    depth_seen_through: float = 0.0
    depth_unmasked: float = 0.0  # agreeing, but outside the network's mask

    depth_explained: float = 0.0  # the share of the measured part of the mask that lies on the object

    # Shares of a band around the silhouette.
    depth_outline: float = 0.0  # clearly behind the object
    depth_continued: float = 0.0  # level with it, as around a pose that is sunk in the floor or in a larger object

    # How far the depth has moved the object's centre. A depth in the wrong scale, or not registered, shows here.
    depth_distance_change: float = 0.0  # the size of the logarithm of the ratio of the distances
    depth_sideways_change: float = 0.0  # across the line of sight, in diameters

    @classmethod
    def of(cls, comparison: DepthComparison, start: PoseFit) -> "DepthEvidence":
        """Measure the pose of a comparison, which began as `start`. The fields about its rivals are left at 0."""
        measured_count = max(len(comparison.depth), 1)
        is_agreeing = np.abs(comparison.residuals) < 1
        steps = _steps_at_outline(comparison)
        [centre] = transform_points(comparison.camera_from_object, start.object.centre[None])
        return cls(
            depth_score=comparison.score,
            depth_coverage=float(len(comparison.depth) / max(np.isfinite(comparison.model_depth).sum(), 1)),
            depth_agreeing=comparison.agreeing_share,
            depth_seen_through=comparison.seen_through_share,
            depth_unmasked=float((1 - comparison.mask[is_agreeing]).sum() / measured_count),
            depth_explained=comparison.explained_share,
            depth_outline=float((steps >= 1).sum() / max(len(steps), 1)),
            depth_continued=float((np.abs(steps) < 1).sum() / max(len(steps), 1)),
            depth_distance_change=float(abs(np.log(length(centre) / length(start.centre)))),
            depth_sideways_change=float(length(np.cross(centre, unit(start.centre))) / start.object.diameter),
        )


def _steps_at_outline(comparison: DepthComparison) -> np.ndarray:
    """Return how far each measured cell just outside the silhouette lies behind the object's rim, in tolerances."""
    is_covered = np.isfinite(comparison.model_depth)
    rim_depth = cv2.dilate(np.where(is_covered, comparison.model_depth, 0).astype(np.float32), _OUTLINE_KERNEL)
    measured = comparison.window.depth[comparison.box]
    is_beside = ~is_covered & (rim_depth > 0) & (measured > 0)
    return (measured - rim_depth)[is_beside] / (INLIER_STDS * comparison.window.std)
