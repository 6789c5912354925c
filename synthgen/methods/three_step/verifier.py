"""Logistic regressions on a trained network's features, which tell its true detections from its false ones.

The detector always answers with its best place, even in an image that has no robot or no object. The regressions are
fitted once training has ended (verifier_fit.py), and are stored on the model card.
"""

from pydantic import BaseModel

from synthgen.fitting.logistic import LogisticRegression


class Verifier(BaseModel):
    """The reference is the robot's base or its tool, and the subject is the object.

    Each regression was fitted with both classes weighted equally, so that its log-odds are a log-likelihood ratio.
    """

    reference: LogisticRegression
    subject: LogisticRegression
    # The angles are trained towards blurred targets. A belief's angle to this power is as sharp as its errors warrant.
    angle_exponent: float = 1.0
