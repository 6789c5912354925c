"""Draws a sample's label on its image, from the label alone."""

from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np

from synthgen.dataset.sample import Sample
from synthgen.geometry.camera import NEAR, project
from synthgen.geometry.transforms import BOX_EDGES, box_corners, transform_points
from synthgen.passes.registry import load_pass

_BOX_COLOR = (255, 230, 0)
_AXIS_COLORS = ((255, 70, 70), (70, 230, 70), (80, 130, 255))
# The lengths of the axes, in proportion to what they mark.
_BASE_AXIS_M = 0.15
_LINK_AXIS_M = 0.05
_TOOL_AXIS_M = 0.035
_POINTS_PER_LINE = 5  # A lens bends straight lines, so each is drawn in pieces.
_SUBPIXEL_BITS = 4  # OpenCV takes fixed-point coordinates.
_MAX_COORDINATE_PX = 1e5  # A line that reaches further is left out, well before those coordinates overflow.


def draw_label(sample: Sample) -> np.ndarray:
    """Return a copy of the image with the label drawn on it.

    Each object gets a yellow box. The base, the tool and the labelled links get axes: x red, y green and z blue.
    """
    image = sample.image.copy()
    label = sample.label
    for entry in label["objects"].values():
        if "size" in entry:
            corners = box_corners(np.outer([-0.5, 0.5], entry["size"])) + entry.get("centre", 0.0)
            base_from_object = np.array(entry["base_from_object"])
            for start, end in BOX_EDGES:
                _draw_line(image, label["camera"], base_from_object, corners[start], corners[end], _BOX_COLOR)
    for base_from_frame, length in _marked_frames(label):
        for axis, color in zip(np.eye(3), _AXIS_COLORS, strict=True):
            _draw_line(image, label["camera"], base_from_frame, np.zeros(3), length * axis, color)
    return image


def draw_pass(sample: Sample, name: str) -> np.ndarray:
    """Return one of a sample's passes as an (H, W, 3) uint8 RGB picture that a person can read."""
    return load_pass(name).draw(sample[name])


def _marked_frames(label: dict[str, Any]) -> Iterator[tuple[np.ndarray, float]]:
    """Yield the pose in the base of each frame that gets axes, and their length in metres."""
    yield np.eye(4), _BASE_AXIS_M
    if "tool" in label:
        yield np.array(label["tool"]["base_from_tool"]), _TOOL_AXIS_M
    for link in label["objects"].get("robot", {}).get("links", {}).values():
        yield np.array(link["base_from_link"]), _LINK_AXIS_M


def _draw_line(
    image: np.ndarray,
    camera: dict[str, Any],
    base_from_frame: np.ndarray,
    start: np.ndarray,
    end: np.ndarray,
    color: tuple[int, int, int],
) -> None:
    """Draw the line between two points of a frame, unless it reaches behind the label's `camera`."""
    points = transform_points(base_from_frame, np.linspace(start, end, _POINTS_PER_LINE))
    distortion = np.array(camera.get("distortion", [0] * 5))
    pixels, depths = project(points, np.array(camera["camera_from_base"]), np.array(camera["K"]), distortion)
    if depths.min() > NEAR and np.abs(pixels).max() < _MAX_COORDINATE_PX:
        fixed_point = np.round(pixels * 2**_SUBPIXEL_BITS).astype(np.int32)
        cv2.polylines(image, [fixed_point], False, color, thickness=1, lineType=cv2.LINE_AA, shift=_SUBPIXEL_BITS)
