"""The files of the confidence benchmarks: one for each estimator and release, with a line of JSON for each case."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

import synthgen

RIGHT_DEVIATIONS = 3


class Records:
    """One estimator's results with the installed release. A benchmark goes on after the cases that are there."""

    def __init__(self, out: Path, estimator: str) -> None:
        self._estimator = estimator
        self._path = out / f"{estimator.replace(', ', '-')}-{synthgen.__version__}.jsonl"
        self.lines = read_records(self._path) if self._path.exists() else []

    def has(self, trial: str, case: object) -> bool:
        """Return whether a case has been recorded."""
        return any((line["trial"], line["case"]) == (trial, str(case)) for line in self.lines)

    def add(self, trial: str, case: object, **result: Any) -> None:
        """Record a case. Its result has at least `answered`, `confidence` and `right`."""
        if self.has(trial, case):
            return
        self.lines.append({"estimator": self._estimator, "trial": trial, "case": str(case), **result})
        with self._path.open("a") as file:
            file.write(json.dumps(self.lines[-1]) + "\n")


def read_records(path: Path) -> list[dict[str, Any]]:
    """Return the lines of one file."""
    return [json.loads(line) for line in path.read_text().splitlines()]


def camera_record(
    calibration: Any, camera_from_base: np.ndarray, reference_error: tuple[float, float] = (0, 0)
) -> dict[str, Any]:
    """Score a calibration against a reference pose, which may itself be this far off, in metres and radians.

    Release 0.1.0 gives a camera no confidence, so each that it finds counts as sure.
    """
    why_not = getattr(calibration, "why_not", "")
    if not calibration.found:
        return {"answered": False, "confidence": 0.0, "right": False, "why_not": why_not}
    difference = calibration.camera_from_base @ np.linalg.inv(camera_from_base)
    errors = np.array([np.linalg.norm(difference[:3, 3]), Rotation.from_matrix(difference[:3, :3]).magnitude()])
    return {
        "answered": True,
        "confidence": getattr(calibration, "confidence", 1.0),
        "right": bool((errors <= RIGHT_DEVIATIONS * calibration.deviation + reference_error).all()),
        "error": errors.tolist(),
        "deviation": calibration.deviation.tolist(),
    }
