"""Logistic regression, with which the methods turn what they measured into probabilities."""

import numpy as np
from pydantic import BaseModel

_STD_FLOOR = 1e-3  # Keeps a feature that never varies from being divided by zero.
_DIGITS = 6  # Significant ones of a stored weight.


class LogisticRegression(BaseModel):
    """The fields' names are keys in stored weights."""

    weights: list[float]
    bias: float

    def log_odds(self, features: np.ndarray) -> np.ndarray:
        """Return (...,) for (..., features)."""
        return features @ np.array(self.weights) + self.bias


def fit_logistic_regression(
    features: np.ndarray, is_positive: np.ndarray, shares: np.ndarray, weight_decay: float, increasing: bool = False
) -> LogisticRegression:
    """Fit (examples, features) to their (examples,) classes. Each example has its share of the loss.

    `weight_decay` acts on standardized features. With `increasing`, no weight may be negative.
    """
    from scipy import optimize, special

    mean = features.mean(axis=0)
    std = features.std(axis=0) + _STD_FLOOR
    standardized = (features - mean) / std
    signs = np.where(is_positive, 1, -1)

    def loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        weights = parameters[:-1]
        margins = signs * (standardized @ weights + parameters[-1])
        loss = weight_decay * weights @ weights - shares @ special.log_expit(margins)
        slopes = -shares * signs * special.expit(-margins)
        return loss, np.append(slopes @ standardized + 2 * weight_decay * weights, slopes.sum())

    bounds = [(0 if increasing else None, None)] * len(mean) + [(None, None)]
    start = np.zeros(len(mean) + 1)
    parameters = optimize.minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    weights = parameters[:-1] / std
    rounded = [float(f"{weight:.{_DIGITS}g}") for weight in weights]
    return LogisticRegression(weights=rounded, bias=float(parameters[-1] - weights @ mean))
