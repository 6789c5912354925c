"""Wording that the methods' answers share."""

import math

HOW_TO_TRAIN_RIGID = (
    "To train one for your own objects: `synthgen render --task objects --objects part.stl --out data/part`, "
    "and then `synthgen train data/part --out runs/part`."
)


def pose_text(x: float, y: float, theta: float) -> str:
    """Return a pose on the support, or its standard deviations, in the units that a person reads."""
    return f"x {1000 * x:.1f} mm, y {1000 * y:.1f} mm, angle {math.degrees(theta):.1f} degrees"
