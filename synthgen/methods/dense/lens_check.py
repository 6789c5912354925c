"""Says how a given lens differs from the one that the photographs show."""

import numpy as np

from synthgen.fitting import camera_fit
from synthgen.methods.dense.calibration import frames_text
from synthgen.methods.dense.outline_fit import OutlineFit

# Shares of the focal length. A K that is off by the first is reported, and by the second it is another camera's.
_MIN_NOTED_ERROR = 0.01
_MAX_FOCAL_LENGTH_ERROR = 0.06


def lens_contradiction(free_fit: OutlineFit) -> str:
    """Return why a given K cannot be right, or nothing. `free_fit` has the K that the photographs show."""
    camera = free_fit.camera
    if camera.fits_lens or abs(camera.posterior.mean[camera_fit.LOG_ZOOM]) <= _MAX_FOCAL_LENGTH_ERROR:
        return ""
    return f"{_mismatch_text(free_fit)}. Correct K, or leave it out to have one fitted"


def lens_warnings(fit: OutlineFit, free_fit: OutlineFit) -> list[str]:
    """Return what there is to say of a given lens. `fit` is the answer, and `free_fit` has K corrected too."""
    camera = fit.camera
    if camera.given_distortion is None:
        return []
    warnings = []
    if np.abs(free_fit.camera.K - camera.K).max() > _MIN_NOTED_ERROR * camera.K[0, 0]:
        warnings.append(
            f"In {frames_text(fit)}, {_mismatch_text(free_fit)}. Either K or the URDF is a little off. The answer "
            "keeps the given K, and its deviations allow for the other. Leave K out to have one fitted."
        )
    if camera.posterior.mean[camera_fit.K1]:
        warnings.append(
            f"In {frames_text(fit)}, the given K and distortion do not match the photographs, which show a k1 of "
            f"{camera.distortion[0]:.3f}, not {camera.given_distortion[0]:.3f}. The pose goes with the fitted k1."
        )
    return warnings


def _mismatch_text(free_fit: OutlineFit) -> str:
    shown, given = (
        f"{K[0, 0]:.1f} px and ({K[0, 2]:.1f}, {K[1, 2]:.1f})" for K in (free_fit.camera.K, free_fit.camera.initial_K)
    )
    return f"the given K does not match the photographs: they show a focal length and a centre of {shown}, not {given}"
