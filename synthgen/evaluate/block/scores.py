"""The paper's measures over a set of errors, with confidence intervals."""

from typing import Any

import numpy as np
from scipy import stats

from synthgen.fitting.tolerances import Tolerance, successes

Score = dict[str, Any]


def interval(rate: float, poses: int) -> list[float]:
    """Wilson's, at 95%. The views of one pose are not independent, so it counts poses however many views there are."""
    found = stats.binomtest(round(rate * poses), poses).proportion_ci(method="wilson")
    return [min(float(found.low), rate), max(float(found.high), rate)]


def distances(apart: np.ndarray) -> np.ndarray:
    """Infinite for a miss."""
    return np.nan_to_num(np.hypot(apart[:, 0], apart[:, 1]), nan=np.inf)


def score(apart: np.ndarray, tolerance: Tolerance, poses: int, turns: bool = True) -> Score:
    """Of (n, 3) errors. A miss is a failure and an endless error to the median; means and deviations leave it out."""
    found = successes(apart, tolerance)
    rates = {key: float(ok.mean()) for key, ok in found.items() if turns or key not in ("theta", "all")}
    sizes = dict(
        zip(("x", "y", "theta")[: 2 + turns], np.nan_to_num(np.abs(apart.T), nan=np.inf, posinf=np.inf), strict=False)
    )
    sizes["position"] = distances(apart)
    answered = {key: size[np.isfinite(size)] for key, size in sizes.items()}
    return {
        "count": len(apart),
        "misses": int(np.isinf(sizes["position"]).sum()),
        "success": rates,
        "interval": {key: interval(rate, poses) for key, rate in rates.items()},
        "mean": {key: float(size.mean()) if len(size) else np.nan for key, size in answered.items()},
        "deviation": {key: float(size.std()) if len(size) else np.nan for key, size in answered.items()},
        "median": {key: float(np.median(size)) for key, size in sizes.items()},
    }
