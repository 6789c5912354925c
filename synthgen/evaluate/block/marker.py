"""The paper's baseline: an ArUco marker on the block, and a homography fitted to each fixed camera."""

from collections.abc import Sequence

import cv2
import numpy as np

from synthgen.dataset.cases import CaseImage, TestSet
from synthgen.errors import InputError, suggest
from synthgen.evaluate.block.contestant import Contestant
from synthgen.geometry.planar import UNKNOWN, Pose, median
from synthgen.methods.estimators import BlockEstimate

KNOWN_POSES = 20  # the first ones calibrate, and are not scored
_FITS = 0.01  # metres


class Marker(Contestant):
    stages = frozenset(["marker"])

    def __init__(self, tests: TestSet, dictionary: str = "4X4_50") -> None:
        super().__init__(tests)
        names = [name.removeprefix("DICT_") for name in dir(cv2.aruco) if name.startswith("DICT_")]
        if dictionary not in names:
            raise InputError(f"OpenCV has no dictionary '{dictionary}'. {suggest(dictionary, names)}")
        if tests.target != "object_in_base" or len(tests.cases) <= KNOWN_POSES:
            raise InputError(
                f"The marker method needs more than {KNOWN_POSES} poses in the base frame, as lab-marker has."
            )
        settings = cv2.aruco.DetectorParameters()
        settings.cornerRefinementMethod = cv2.aruco.CORNER_REFINE_SUBPIX
        codes = cv2.aruco.getPredefinedDictionary(getattr(cv2.aruco, f"DICT_{dictionary}"))
        self._detector, self._corners = (
            cv2.aruco.ArucoDetector(codes, settings),
            dict[CaseImage, dict[int, np.ndarray]](),
        )
        known, self.cases = tests.cases[:KNOWN_POSES], tests.cases[KNOWN_POSES:]
        seen = [(shot, case.truth) for case in known for shot in case.taken((0,))]
        ids = [marker for shot, _ in seen for marker in self._detect(shot)]
        self._id = max(sorted(set(ids)), key=ids.count, default=-1)
        self._fits = {
            camera: self._fit(
                camera, [(s, truth) for s, truth in seen if s.camera == camera and self._id in self._detect(s)]
            )
            for camera in sorted({shot.camera for case in tests.cases for shot in case.taken((0,))})
        }
        self.description = {"marker": {"source": f"ArUco {dictionary}, calibrated on the first {KNOWN_POSES} poses"}}

    def estimate(self, stage: str, scene: int, shots: Sequence[CaseImage]) -> BlockEstimate:
        found = [self._pose(shot, *self._fits[shot.camera]) for shot in shots]
        return BlockEstimate(median(np.array(found), self.tests.period), np.nan)

    def _detect(self, shot: CaseImage) -> dict[int, np.ndarray]:
        if shot not in self._corners:
            corners, ids, _ = self._detector.detectMarkers(cv2.cvtColor(shot.image(), cv2.COLOR_RGB2GRAY))
            self._corners[shot] = {} if ids is None else dict(zip(ids.ravel().tolist(), corners, strict=True))
        return self._corners[shot]

    def _fit(self, camera: int, seen: list[tuple[CaseImage, Pose]]) -> tuple[np.ndarray, float]:
        """From pixels to the plane of the block's top, and the marker's angle on the block."""
        if len(seen) < 6:
            raise InputError(
                f"Camera {camera} sees the marker in {len(seen)} of the first {KNOWN_POSES} poses, and needs 6. "
                "The preset lab-marker has one."
            )
        centres = np.array([self._detect(shot)[self._id][0].mean(axis=0) for shot, _ in seen])
        truths = np.array([truth for _, truth in seen])
        homography, fits = cv2.findHomography(centres, truths[:, :2].copy(), cv2.RANSAC, _FITS)
        if homography is None or fits.mean() < 0.7:
            raise InputError(f"No homography fits camera {camera}. The marker method needs cameras that stay put.")
        apart = truths - [self._pose(shot, homography, 0.0) for shot, _ in seen]
        return homography, median(apart, self.tests.period).theta

    def _pose(self, shot: CaseImage, homography: np.ndarray, turn: float) -> Pose:
        if self._id not in self._detect(shot):
            return UNKNOWN
        a, b, c, d = cv2.perspectiveTransform(self._detect(shot)[self._id].astype(float), homography)[0]
        along, across = b - a + c - d, a - d + b - c  # the corners run clockwise, seen from above
        x, y = (a + b + c + d) / 4
        return Pose(x, y, np.arctan2(along[1] - across[0], along[0] + across[1]) + turn)
