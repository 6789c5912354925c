"""Varies a training window as cameras and lighting do. Hues are roughly kept, since they tell objects apart."""

import cv2
import numpy as np

# These are standard deviations at an `amount` of one. Those of factors are of their logarithms.
_EXPOSURE_STD = 1.1
_WHITE_BALANCE_STD = 0.33
_GAMMA_STD = 0.8
_SATURATION_STD = 0.9
_MIXING_STD = 0.2
_BLACK_LEVEL_STD = 30  # Grey levels.
_SHADING_STD = 0.7

# The means, also at an `amount` of one. Brightening clips, and cameras add saturation and contrast.
_MEAN_LOG_EXPOSURE = -0.3
_MEAN_LOG_SATURATION = 0.5
_MEAN_LOG_GAMMA = 0.2

_SHADING_CELLS = 4  # Along each side of the window: light and shade vary at this scale.
_BLUR_SHARE = 0.25
_SHARPEN_SHARE = 0.25
_BLUR_RANGE_PX = (0.3, 1.3)
_LUMA = np.array([0.299, 0.587, 0.114])


def vary_look(window: np.ndarray, amount: float, rng: np.random.Generator) -> np.ndarray:
    """Return an (H, W, 3) uint8 window with other colours, shading and sharpness. `amount` is the recipe's `color`."""
    if not amount:
        return window
    window = _vary_shading(window, amount, rng)
    window = cv2.transform(window, _random_color_matrix(amount, rng))
    window = cv2.LUT(window, _random_tone_curve(amount, rng))
    return _vary_sharpness(window, rng)


def _vary_shading(window: np.ndarray, amount: float, rng: np.random.Generator) -> np.ndarray:
    log_gains = rng.normal(0, amount * _SHADING_STD * rng.random(), (_SHADING_CELLS, _SHADING_CELLS, 1))
    gains = np.exp(log_gains + amount * rng.normal(_MEAN_LOG_EXPOSURE, _EXPOSURE_STD)).repeat(3, axis=2)
    smooth_gains = cv2.resize(gains.astype(np.float32), window.shape[1::-1], interpolation=cv2.INTER_LINEAR)
    return cv2.multiply(window, smooth_gains, dtype=cv2.CV_8U)


def _random_color_matrix(amount: float, rng: np.random.Generator) -> np.ndarray:
    saturation = np.exp(amount * rng.normal(_MEAN_LOG_SATURATION, _SATURATION_STD))
    matrix = saturation * np.eye(3) + (1 - saturation) * _LUMA
    mixing = rng.normal(0, amount * _MIXING_STD, (3, 3))
    matrix += mixing - mixing.mean(axis=1, keepdims=True)  # Grey stays grey.
    return np.exp(rng.normal(0, amount * _WHITE_BALANCE_STD, (3, 1))) * matrix


def _random_tone_curve(amount: float, rng: np.random.Generator) -> np.ndarray:
    gamma = np.exp(amount * rng.normal(_MEAN_LOG_GAMMA, _GAMMA_STD))
    black = rng.normal(0, amount * _BLACK_LEVEL_STD)
    levels = black + (255 - black) * np.linspace(0, 1, 256) ** gamma
    return np.rint(levels).clip(0, 255).astype(np.uint8)


def _vary_sharpness(window: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    draw = rng.random()
    if draw > _BLUR_SHARE + _SHARPEN_SHARE:
        return window
    std_x, std_y = rng.uniform(*_BLUR_RANGE_PX, 2)  # They differ, as in a camera that moves.
    blurred = cv2.GaussianBlur(window, (5, 5), std_x, sigmaY=std_y)
    if draw < _BLUR_SHARE:
        return blurred
    strength = rng.random()
    return cv2.addWeighted(window, 1 + strength, blurred, -strength, 0)
