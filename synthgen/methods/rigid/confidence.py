"""Turns what was measured of a fit into two probabilities: that the object is there, and that its pose is right.

The regressions in confidence.json serve every network. benchmarks/confidence/fit_rigid.py fits them.
"""

import functools
import json
import math
from pathlib import Path

import numpy as np
from scipy.special import expit

from synthgen.geometry.transforms import length
from synthgen.methods.rigid.confidence_features import fit_features, stage_of
from synthgen.methods.rigid.pose_fit import PoseFit

REGRESSIONS_FILE = Path(__file__).with_name("confidence.json")

# Renders have the mesh's exact size and an exact K. In a photograph the two are together about this far off, which
# moves the object along the line of sight, and no fit can show it.
_SCALE_STD = 0.007
_MAX_SCALE_SHIFT = 0.08  # In diameters. The rest of the tenth that a right pose may be off is left to other errors.
# On the score of a pose that explains the network's surface points no better than chance does. A regression that is
# linear in the likelihood would let a sure class and a neat mask make up for that.
_BLIND_FIT_FACTOR = 0.2


def presence(fit: PoseFit) -> float:
    """Return the probability that a copy of the object is there."""
    probability = _probability(fit, "present")
    beats_blind_guess = fit.evidence["likelihood"] > 0
    return probability if beats_blind_guess else _BLIND_FIT_FACTOR * probability


def confidence(fit: PoseFit) -> float:
    """Return the probability that no point of a refined fit is off by a tenth of the object's diameter."""
    probability = presence(fit) * _probability(fit, "right")
    if stage_of(fit) == "depth":
        return probability
    shift_std = _SCALE_STD * length(fit.centre) / fit.object.diameter
    return probability * math.erf(_MAX_SCALE_SHIFT / (math.sqrt(2) * shift_std))


def _probability(fit: PoseFit, question: str) -> float:
    regression = read_regressions()[stage_of(fit)][question]
    features = fit_features(fit)
    log_odds = regression["bias"] + sum(weight * features[name] for name, weight in regression["weights"].items())
    return float(np.nan_to_num(expit(log_odds)))


@functools.cache
def read_regressions() -> dict:
    """Return the bias and the weights of each stage's regressions. The file is read once."""
    return json.loads(REGRESSIONS_FILE.read_text())
