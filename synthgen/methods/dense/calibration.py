"""The result of calibrating one camera on the robot, and the checks of whether it can be believed.

The checks rest on each view's edge score: how well the robot's projected outline lies on the image's edges, on average.
Higher is better. It is 0 by chance, about 0.25 on real photographs and about 0.45 on renders. The attribute and the
JSON key that hold it are called `closeness`.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any, Self

import numpy as np

from synthgen.fitting.camera_fit import FittedCamera
from synthgen.methods.dense.detector import RobotView
from synthgen.methods.dense.robot_geometry import RobotGeometry

# The robot counts as found if the n agreeing views have a mean edge score of this times (1 + 1/n). So the threshold is
# doubled for a single view, since a search can fit one outline to clutter by luck.
_MIN_EDGE_SCORE = 0.1
_MIN_VIEW_EDGE_SCORE = _MIN_EDGE_SCORE / 2  # A view agrees with its camera if it has at least this edge score...
_MAX_EDGE_SCORE_RATIO = 3  # ...and the best view's score is no more than this many times its own.
_MIN_LINK_SHARE = 0.06  # Of the outline's points. The mean score of a link with fewer is too noisy to judge.
_MISPLACED_SCORE_RATIO = 0.45  # Of the whole outline's score. Higher, and links in shadow would be blamed too.
_STD_INFLATION = 2.0  # The fit takes the errors of edges to be independent, and so understates its own.
_MAX_FRAMES_IN_TITLE = 4


@dataclass(frozen=True, eq=False)
class Calibration:
    """One camera, fitted to its photographs of the robot.

    Unless the robot was `found`, the properties `camera_from_base`, `K`, `distortion` and `deviation` are NaN.
    """

    name: str | None
    robot: RobotGeometry = field(repr=False)
    camera: FittedCamera = field(repr=False)
    views: Sequence[RobotView] = field(repr=False)
    closeness: np.ndarray  # (views,) edge scores, not distances: higher is better
    # The edge score of each point of the outline, for each large link by name.
    link_scores: dict[str, np.ndarray] = field(default_factory=dict, repr=False)

    @property
    def agrees(self) -> np.ndarray:
        """(views,): whether each view shows the robot where the camera projects it."""
        return self.closeness >= max(_MIN_VIEW_EDGE_SCORE, self.closeness.max() / _MAX_EDGE_SCORE_RATIO)

    @property
    def found(self) -> bool:
        """Whether the robot's outline lies on edges in more than half of the views."""
        agrees = self.agrees
        if agrees.mean() <= 0.5:
            return False
        return bool(self.closeness[agrees].mean() >= _MIN_EDGE_SCORE * (1 + 1 / agrees.sum()))

    @property
    def title(self) -> str:
        """What messages call it, such as `frames 0, 3 (camera left)`."""
        indices = [str(view.frame_index) for view in self.views[:_MAX_FRAMES_IN_TITLE]]
        if len(self.views) > _MAX_FRAMES_IN_TITLE:
            indices.append("...")
        noun = "frames" if len(self.views) > 1 else "frame"
        title = f"{noun} {', '.join(indices)}"
        return title if self.name is None else f"{title} (camera {self.name})"

    @property
    def camera_from_base(self) -> np.ndarray:
        """(4, 4): the pose of the robot's base in the camera's frame, in metres."""
        return self._nan_unless_found(self.camera.camera_from_support @ self.robot.support_from_base)

    @property
    def K(self) -> np.ndarray:
        """(3, 3): the intrinsic matrix, as given or as fitted."""
        return self._nan_unless_found(self.camera.K)

    @property
    def distortion(self) -> np.ndarray:
        """(5,): OpenCV's k1, k2, p1, p2 and k3."""
        return self._nan_unless_found(self.camera.distortion)

    @property
    def deviation(self) -> np.ndarray:
        """(2,): the standard deviations of the camera's position and rotation, in metres and radians.

        The fit takes its views to be independent, so its `pose_std` shrinks as 1 / sqrt(views). But errors of the
        meshes and of the lighting repeat in every view, so that gain is undone here.
        """
        return self._nan_unless_found(_STD_INFLATION * np.sqrt(len(self.views)) * self.camera.pose_std)

    def without_outlier_views(self) -> Self:
        """Return the same calibration with only the views that agree with it."""
        agrees = self.agrees
        return replace(self, views=list(compress(self.views, agrees)), closeness=self.closeness[agrees])

    def with_camera_parameters(self, parameters: np.ndarray) -> Self:
        """Return the same calibration with its camera at other parameters."""
        return replace(self, camera=self.camera.with_parameters(parameters))

    def as_data(self) -> dict[str, Any]:
        """Return what `--json` holds for this camera."""
        return {
            "camera": self.name,
            "found": self.found,
            "camera_from_base": self.camera_from_base.tolist(),
            "image_size": self.camera.size.tolist(),
            "K": self.K.tolist(),
            "distortion": self.distortion.tolist(),
            "deviation": self.deviation.tolist(),
            "closeness": self.closeness.tolist(),
            "frames": [view.frame_index for view in self.views],
            "agree": self.agrees.tolist(),
        }

    def _nan_unless_found(self, values: np.ndarray) -> np.ndarray:
        return values if self.found else np.full(values.shape, np.nan)


def misplaced_links(calibrations: Sequence[Calibration]) -> list[str]:
    """Return the names of the large links that are well in view and yet lie on edges far less than the rest.

    That is how a wrong joint value shows.
    """
    scores_by_link: dict[str, list[float]] = defaultdict(list)
    for calibration in calibrations:
        for name, scores in calibration.link_scores.items():
            scores_by_link[name] += scores.tolist()
    all_scores = np.concatenate([[], *scores_by_link.values()])

    misplaced = []
    for name, link_scores in scores_by_link.items():
        is_well_in_view = len(link_scores) > _MIN_LINK_SHARE * len(all_scores)
        if is_well_in_view and np.mean(link_scores) < _MISPLACED_SCORE_RATIO * all_scores.mean():
            misplaced.append(name)
    return misplaced
