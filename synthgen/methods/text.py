"""Wording that the methods' answers share."""

import math


def pose_text(x: float, y: float, theta: float) -> str:
    """Return a pose on the support, or its standard deviations, in the units that a person reads."""
    return f"x {1000 * x:.1f} mm, y {1000 * y:.1f} mm, angle {math.degrees(theta):.1f} degrees"
