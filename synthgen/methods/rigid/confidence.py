"""Turns what was measured of a fit into two probabilities: that the object is there, and that its pose is right."""

import numpy as np
from scipy.special import expit

from synthgen.methods.rigid.pose_fit import PoseFit


def presence(fit: PoseFit) -> float:
    """Return the probability that a copy of the object is there."""
    evidence = fit.evidence
    certainty = evidence["class_probability"] * evidence["mask_probability"]
    return float(expit(evidence["likelihood"] + np.log(certainty + 1e-6) + 0.7 * np.log(evidence["support"]) + 1.5))


def confidence(fit: PoseFit) -> float:
    """Return the probability that no point of the object is off by a tenth of its diameter."""
    depth_std = np.sqrt(np.linalg.inv(fit.information)[5, 5]) / fit.object.diameter
    return presence(fit) * float(expit(-2 * np.log(depth_std / 0.1)))
