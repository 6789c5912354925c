"""The paper's measures over a set of errors, with confidence intervals."""

from typing import Any

import numpy as np
from scipy import stats

from synthgen.fitting.tolerances import Tolerance, successes


def wilson_interval(rate: float, poses: int) -> list[float]:
    """Return the two ends of a success rate's 95% confidence interval.

    The views of one pose are not independent, so it counts poses however many views there are.
    """
    interval = stats.binomtest(round(rate * poses), poses).proportion_ci(method="wilson")
    return [min(float(interval.low), rate), max(float(interval.high), rate)]


def position_errors(errors: np.ndarray) -> np.ndarray:
    """Return the (n,) distances in the plane for (n, 3) errors. That of a missing estimate is infinite."""
    return np.nan_to_num(np.hypot(errors[:, 0], errors[:, 1]), nan=np.inf)


def score_errors(errors: np.ndarray, tolerance: Tolerance, poses: int, has_angle: bool = True) -> dict[str, Any]:
    """Return the success rates and statistics of (n, 3) errors of x, y and theta, as JSON data.

    A missing estimate is a failure, and an infinite error to the median. Means and deviations leave it out.
    """
    rates = {name: float(passed.mean()) for name, passed in successes(errors, tolerance).items()}
    x, y, theta = np.nan_to_num(np.abs(errors.T), nan=np.inf, posinf=np.inf)
    magnitudes = {"x": x, "y": y, "theta": theta, "position": position_errors(errors)}
    if not has_angle:
        del rates["theta"], rates["all"], magnitudes["theta"]
    finite = {name: values[np.isfinite(values)] for name, values in magnitudes.items()}
    return {
        "count": len(errors),
        "misses": int(np.isinf(magnitudes["position"]).sum()),
        "success": rates,
        "interval": {name: wilson_interval(rate, poses) for name, rate in rates.items()},
        "mean": {name: float(values.mean()) if len(values) else np.nan for name, values in finite.items()},
        "deviation": {name: float(values.std()) if len(values) else np.nan for name, values in finite.items()},
        "median": {name: float(np.median(values)) for name, values in magnitudes.items()},
    }
