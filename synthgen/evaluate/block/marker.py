"""The paper's baseline: an ArUco marker on the block, and a homography fitted to each fixed camera."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from synthgen.dataset.cases import Case, CaseImage, TestSet
from synthgen.errors import InputError, suggest
from synthgen.evaluate.block.evaluated_method import EvaluatedMethod
from synthgen.geometry.planar import UNKNOWN, Pose, median
from synthgen.methods.estimators import BlockEstimate

CALIBRATION_POSES = 20  # The first poses of a test set calibrate the cameras, and are not scored.
_MIN_DETECTIONS = 6  # For each camera. Any four points fit a homography, so it takes more to check one.
_INLIER_DISTANCE = 0.01  # Metres on the plane, for RANSAC. It is twice the tolerance of a grasp.
_MIN_INLIER_SHARE = 0.7  # This leaves room for a few bad detections, but not for a camera that moves.
_WHOLE_VIEWS = (0,)  # The step in which the arm is in any pose.


class _PlaneCalibration(NamedTuple):
    homography: np.ndarray  # (3, 3), from one camera's pixels to metres on the plane of the block's top.
    marker_angle: float  # Radians to add to the marker's heading to get the block's.


class MarkerBaseline(EvaluatedMethod):
    """Calibrates each camera on the first poses of the test set, and estimates the others."""

    stages = frozenset(["marker"])

    def __init__(self, test_set: TestSet, dictionary: str = "4X4_50") -> None:
        super().__init__(test_set)
        self._detector = _make_detector(dictionary)
        if test_set.target != "object_in_base" or len(test_set.cases) <= CALIBRATION_POSES:
            raise InputError(
                f"The marker method needs more than {CALIBRATION_POSES} poses in the base frame, as lab-marker has."
            )
        self.models = {"marker": {"source": f"ArUco {dictionary}, calibrated on the first {CALIBRATION_POSES} poses"}}
        self.cases = test_set.cases[CALIBRATION_POSES:]
        self._detections: dict[CaseImage, dict[int, np.ndarray]] = {}

        known_cases = test_set.cases[:CALIBRATION_POSES]
        self._marker_id = self._most_frequent_marker(known_cases)
        cameras = {shot.camera for case in test_set.cases for shot in case.select_shots(_WHOLE_VIEWS)}
        self._calibrations = {camera: self._calibrate(camera, known_cases) for camera in sorted(cameras)}

    def estimate(self, stage: str, scene: int, shots: Sequence[CaseImage]) -> BlockEstimate:
        """Return the median of the poses that the photographs give, each on its own."""
        poses = [self._block_pose(shot, self._calibrations[shot.camera]) for shot in shots]
        return BlockEstimate(median(np.array(poses), self.test_set.period), confidence=np.nan)

    def _detect(self, shot: CaseImage) -> dict[int, np.ndarray]:
        """Return the (1, 4, 2) corners, in pixels, of each marker in a photograph, by the marker's id."""
        if shot not in self._detections:
            grey = cv2.cvtColor(shot.image(), cv2.COLOR_RGB2GRAY)
            corners, ids, _ = self._detector.detectMarkers(grey)
            self._detections[shot] = {} if ids is None else dict(zip(ids.ravel().tolist(), corners, strict=True))
        return self._detections[shot]

    def _most_frequent_marker(self, cases: list[Case]) -> int:
        """Return the id of the marker that is taken to be the block's, or -1 if none is detected."""
        ids: list[int] = []
        for case in cases:
            for shot in case.select_shots(_WHOLE_VIEWS):
                ids.extend(self._detect(shot).keys())
        return max(sorted(set(ids)), key=ids.count, default=-1)

    def _calibrate(self, camera: int, cases: list[Case]) -> _PlaneCalibration:
        """Fit one camera to the cases' true poses."""
        shots = []
        true_poses = []
        for case in cases:
            for shot in case.select_shots(_WHOLE_VIEWS, camera):
                if self._marker_id in self._detect(shot):
                    shots.append(shot)
                    true_poses.append(case.truth)
        if len(shots) < _MIN_DETECTIONS:
            raise InputError(
                f"Camera {camera} sees the marker in {len(shots)} of the first {CALIBRATION_POSES} poses, "
                f"and needs {_MIN_DETECTIONS}. The preset lab-marker has one."
            )

        centres = np.array([self._detect(shot)[self._marker_id][0].mean(axis=0) for shot in shots])
        truths = np.array(true_poses)
        homography, inliers = cv2.findHomography(centres, truths[:, :2].copy(), cv2.RANSAC, _INLIER_DISTANCE)
        if homography is None or inliers.mean() < _MIN_INLIER_SHARE:
            raise InputError(f"No homography fits camera {camera}. The marker method needs cameras that stay put.")

        without_angle = _PlaneCalibration(homography, marker_angle=0.0)
        offsets = truths - [self._block_pose(shot, without_angle) for shot in shots]
        return _PlaneCalibration(homography, marker_angle=median(offsets, self.test_set.period).theta)

    def _block_pose(self, shot: CaseImage, calibration: _PlaneCalibration) -> Pose:
        corners = self._detect(shot).get(self._marker_id)
        if corners is None:
            return UNKNOWN
        on_plane = cv2.perspectiveTransform(corners.astype(float), calibration.homography)[0]
        top_left, top_right, bottom_right, bottom_left = on_plane
        x, y = (top_left + top_right + bottom_right + bottom_left) / 4
        rightward = top_right - top_left + bottom_right - bottom_left
        upward = top_left - bottom_left + top_right - bottom_right
        # Seen from above, `upward` turned clockwise by 90 degrees points rightward too. So all four edges count.
        heading = np.arctan2(rightward[1] - upward[0], rightward[0] + upward[1])
        return Pose(x, y, heading + calibration.marker_angle)


def _make_detector(dictionary: str) -> "cv2.aruco.ArucoDetector":
    names = [name.removeprefix("DICT_") for name in dir(cv2.aruco) if name.startswith("DICT_")]
    if dictionary not in names:
        raise InputError(f"OpenCV has no dictionary '{dictionary}'. {suggest(dictionary, names)}")
    settings = cv2.aruco.DetectorParameters()
    settings.cornerRefinementMethod = cv2.aruco.CORNER_REFINE_SUBPIX
    codes = cv2.aruco.getPredefinedDictionary(getattr(cv2.aruco, f"DICT_{dictionary}"))
    return cv2.aruco.ArucoDetector(codes, settings)
