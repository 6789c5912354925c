"""Draws a sample's label on its image, from the label alone."""

import itertools
from collections.abc import Sequence

import cv2
import numpy as np

from synthgen.dataset.sample import Sample
from synthgen.geometry.camera import NEAR, project
from synthgen.geometry.transforms import apply, box_corners

_EDGES = [(a, b) for a, b in itertools.combinations(range(8), 2) if (a ^ b).bit_count() == 1]
_AXES = ((255, 70, 70), (70, 230, 70), (80, 130, 255))
_BOX = (255, 230, 0)


def with_label(sample: Sample) -> np.ndarray:
    """A yellow box around each object, and the axes of the base, tool and labelled links: x red, y green, z blue."""
    image, label = sample.image.copy(), sample.label
    camera = label["camera"]
    lens = [np.array(camera[key]) for key in ("camera_from_base", "K")] + [np.array(camera.get("distortion", [0] * 5))]

    def line(pose: Sequence[Sequence[float]], ends: np.ndarray, color: tuple[int, ...]) -> None:
        pixels, depth = project(apply(np.array(pose), np.linspace(ends[0], ends[1], 5)), *lens)
        if depth.min() > NEAR and np.abs(pixels).max() < 1e5:
            cv2.polylines(image, [np.round(pixels * 16).astype(np.int32)], False, color, 1, cv2.LINE_AA, 4)

    for entry in label["objects"].values():
        if "size" in entry:
            corners = box_corners(np.outer([-0.5, 0.5], entry["size"])) + entry.get("centre", 0.0)
            for edge in _EDGES:
                line(entry["base_from_object"], corners[list(edge)], _BOX)
    frames = [(np.eye(4).tolist(), 0.15)] + ([(label["tool"]["base_from_tool"], 0.035)] if "tool" in label else [])
    frames += [(link["base_from_link"], 0.05) for link in label["objects"]["robot"].get("links", {}).values()]
    for pose, size in frames:
        for axis, color in zip(np.eye(3), _AXES, strict=True):
            line(pose, np.array([0 * axis, size * axis]), color)
    return image


def pass_picture(sample: Sample, name: str) -> np.ndarray:
    """A pass in colours that a person can read."""
    values = sample[name]
    if name == "mask":
        hue = (values.astype(int) * 47 % 180).astype(np.uint8)
        return cv2.cvtColor(np.dstack([hue, 130 + hue % 3 * 50, (values > 0) * np.uint8(235)]), cv2.COLOR_HSV2RGB)
    if name.endswith("depth"):
        nearness = np.divide(1, values, out=np.zeros_like(values), where=values > 0)
        levels = cv2.normalize(nearness, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
        return cv2.applyColorMap(levels, cv2.COLORMAP_TURBO)[..., ::-1]
    return np.round(255 * (values if name == "coords" else values * [0.5, -0.5, -0.5] + 0.5)).astype(np.uint8)
