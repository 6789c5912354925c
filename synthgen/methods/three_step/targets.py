"""A label taken apart into what an image shows directly, which is what the factored network learns.

The reference is the robot's base or its tool. The view's frame lies on the support below the reference, with x
pointing away from the camera. The object's place in that frame does not depend on how the reference is turned.
"""

from typing import Any

import numpy as np

from synthgen.geometry import transforms
from synthgen.geometry.camera import project
from synthgen.geometry.transforms import (
    Z,
    apply,
    centred,
    heading,
    invert,
    length,
    rotate,
    rotation_about,
    unit,
    vectors,
)
from synthgen.methods.three_step.card import Card

_MARGIN = 1.25  # an object's close-up, over its diagonal


def span_of_reference(card: Card) -> float:
    """The side of its close-up, in metres."""
    spec = card.factored
    return (spec.base_span_mm * card.robot_size if card.task == "object_in_base" else spec.tool_span_mm) / 1000


def factors(card: Card, labels: list[dict[str, Any]]) -> dict[str, np.ndarray]:
    """For n labels. Windows are as in `glimpses`."""
    cameras, shorter = [label["camera"] for label in labels], min(card.width, card.height)
    base_from_support = np.array([label.get("base_from_support", np.eye(4)) for label in labels])
    pose = np.array([camera["camera_from_base"] for camera in cameras]) @ base_from_support
    K, lens = np.array([c["K"] for c in cameras]), np.array([c.get("distortion", [0.0] * 5) for c in cameras])
    support_from_base, support_from_camera = invert(base_from_support), invert(pose)

    def window(point: np.ndarray, span: np.ndarray | float) -> np.ndarray:
        pixel, depth = project(point[:, None], pose, K, lens)
        place = (pixel[:, 0] + 0.5 - [card.width / 2, card.height / 2]) / shorter
        return np.column_stack([place, np.log(span * K[:, 0, 0] / np.maximum(depth[:, 0], 0.01) / shorter)])

    def below(point: np.ndarray, seen: np.ndarray) -> np.ndarray:
        """Where the support below a point is seen, in spans from the point's window."""
        return (window(point * [1, 1, 0], 1.0) - seen)[:, :2] / np.exp(seen[:, 2:])

    def sight(point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The bearing of the line of sight, and how steeply it falls. Straight down, the image's top decides."""
        ray = unit(point - support_from_camera[:, :3, 3])
        ahead = ray - ray[:, 2:] ** 8 * support_from_camera[:, :3, 1]
        return transforms.bearing(ahead), np.arcsin(-ray[:, 2])

    if card.task == "object_in_base":
        frame = np.tile(np.eye(4), (len(labels), 1, 1))
    else:
        frame = support_from_base @ np.array([label["tool"]["base_from_tool"] for label in labels])
    origin = frame[:, :3, 3]
    reference = window(origin, span_of_reference(card))
    if card.task == "tool_in_image":
        return {"subject": reference}

    things = [next(entry for name, entry in label["objects"].items() if name != "robot") for label in labels]
    middle = np.array([thing.get("centre", [0.0] * 3) for thing in things])
    centre = apply(support_from_base @ np.array([thing["base_from_object"] for thing in things]), middle[:, None])[:, 0]
    subject = window(centre, _MARGIN * length(np.array([thing["size"] for thing in things])))
    (bearing, elevation), (own_bearing, _) = sight(origin), sight(centre)
    ahead = window(origin + 1e-3 * vectors(np.cos(bearing), np.sin(bearing), 0.0), 1.0) - reference
    target = np.array([[label["target"][key] for key in ("x", "y", "theta")] for label in labels])
    azimuth = bearing - heading(frame)
    parallax = centred(own_bearing - bearing)
    return {
        "reference": reference,
        "view": np.column_stack([below(origin, reference), elevation, np.arctan2(ahead[:, 0].copy(), -ahead[:, 1])]),
        "azimuth": azimuth,
        "subject": subject,
        "foot": below(centre, subject),
        "angle": target[:, 2] - azimuth - parallax,
        "parallax": parallax,
        "place": rotate(rotation_about(Z, -azimuth), (target * [1, 1, 0])[:, None])[:, 0, :2],
    }
