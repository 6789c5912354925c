"""The numbers from which a fit's score and confidence are computed. For each of them, higher speaks for the fit."""

from typing import Literal

import numpy as np

from synthgen.bodies.symmetry import Symmetries
from synthgen.geometry.transforms import rotate, transform_points, unit
from synthgen.methods.rigid.pose_fit import PoseFit, point_jacobians
from synthgen.methods.rigid.surface_field import outer_surface

Stage = Literal["network", "image", "depth"]  # The last that a fit has been through.
Features = dict[str, float]

_ERROR_POINTS = 48
_FLOOR = 0.01  # Added to a share before its logarithm is taken.
_MAX_ANGLE_SPREAD = 1.0  # Radians. It stands in where there was only one close-up.


def stage_of(fit: PoseFit) -> Stage:
    if fit.evidence.get("depth_used"):
        return "depth"
    return "image" if "edge_support" in fit.evidence else "network"


def fit_features(fit: PoseFit) -> Features:
    """Return the features of a fit, which are the same ones for all fits of one stage."""
    stage = stage_of(fit)
    features = _network_features(fit)
    if stage == "network":
        return features
    features["angle_agreement"] = -_log(fit.evidence.get("angle_spread", _MAX_ANGLE_SPREAD))
    features["rival_margin"] = fit.evidence.get("rival_margin", 0.0)
    features["precision"] = -_log(_expected_error(fit))
    return features | (_depth_features(fit) if stage == "depth" else _image_features(fit))


def _network_features(fit: PoseFit) -> Features:
    evidence = fit.evidence
    return {
        "likelihood": evidence["likelihood"],
        "class_probability": _log(evidence["class_probability"]) - _log(1 - evidence["class_probability"]),
        "mask_probability": evidence["mask_probability"],
        "support": _log(evidence["support"]),
        "explained": evidence["explained"],
        "visible": evidence["visible"],
        "size_agreement": -abs(evidence["size_error"]),
    }


def _image_features(fit: PoseFit) -> Features:
    evidence = fit.evidence
    return {
        "edge_support": evidence["edge_support"],
        "outline_contrast": evidence["outline_contrast"],
        "shading_correlation": evidence["shading_correlation"],
        "mask_inside": -_log(1 - evidence["mask_inside"]),
        "silhouette_visible": evidence["silhouette_visible"],
        "stayed": -evidence["refinement_shift"],
    }


def _depth_features(fit: PoseFit) -> Features:
    evidence = fit.evidence
    return {
        "depth_score": evidence["depth_score"],
        "depth_margin": evidence["depth_margin"],
        "depth_kept": -evidence["depth_overruled"],
        "depth_coverage": evidence["depth_coverage"],
        "depth_agreeing": evidence["depth_agreeing"],
        "depth_opaque": -_log(evidence["depth_seen_through"]),
        "depth_masked": -evidence["depth_unmasked"],
        "depth_explained": evidence["depth_explained"],
        "depth_outline": evidence["depth_outline"],
        "depth_ends": -evidence["depth_continued"],
        "depth_same_distance": -evidence["depth_distance_change"],
        "depth_same_direction": -evidence["depth_sideways_change"],
    }


def _expected_error(fit: PoseFit) -> float:
    """Return the standard deviation of the least certain point of the surface, in diameters."""
    obj = fit.object
    # A turn about an axis of symmetry is no error.
    axes = rotate(fit.camera_from_object, unit(Symmetries.from_entries(obj.symmetry_entries).axes))
    without_axes = np.eye(6)
    without_axes[:3, :3] -= np.eye(3) if obj.is_ball else axes.T @ axes
    points = transform_points(fit.camera_from_object, outer_surface(obj).points[:_ERROR_POINTS])
    jacobians = point_jacobians(points, fit.centre) @ without_axes
    variances = (jacobians @ np.linalg.inv(fit.information) * jacobians).sum(axis=(1, 2))
    return float(np.sqrt(max(variances.max(), 0)) / obj.diameter)


def _log(share: float) -> float:
    return float(np.log(max(share, 0) + _FLOOR))
