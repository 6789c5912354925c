"""Draws a sample's label on its image."""

import colorsys
import functools
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from synthgen.dataset.sample import Sample
from synthgen.geometry.camera import NEAR, project
from synthgen.geometry.transforms import BOX_EDGES, box_corners, transform_points
from synthgen.passes.registry import load_pass

Color = tuple[int, int, int]
Font = ImageFont.FreeTypeFont | ImageFont.ImageFont

_BOX_COLOR = (255, 230, 0)  # Of an object whose files are not classes.
_HUE_STEP = 0.381966  # The golden angle, as a share of the circle. It keeps any few consecutive classes apart.
_AXIS_COLORS = ((255, 70, 70), (70, 230, 70), (80, 130, 255))
# The lengths of the axes, in proportion to what they mark.
_BASE_AXIS_M = 0.15
_LINK_AXIS_M = 0.05
_TOOL_AXIS_M = 0.035
_OBJECT_AXIS_SHARE = 0.3  # Of the object's longest side.
_MAX_BOXES_WITH_MASK = 3
_MAX_WHOLE_BOXES = 10
_OUTLINE_PX = 2
_CORNER_SHARE = 0.2  # Of an edge.
_MIN_VISIBLE = 0.1  # Of a class' instance that is drawn. A pile's buried parts would only confuse.
_TEXT_HEIGHT_SHARE = 1 / 42  # Of the image's longer side.
_MIN_TEXT_PX = 9
_MAX_NAME_LENGTH = 24
_POINTS_PER_LINE = 5  # A lens bends straight lines, so each is drawn in pieces.
_SUBPIXEL_BITS = 4  # OpenCV takes fixed-point coordinates.
_MAX_COORDINATE_PX = 1e5  # A line that reaches further is left out, well before those coordinates overflow.


def draw_label(sample: Sample, mask_ids: Mapping[str, int] | None = None) -> np.ndarray:
    """Return a copy of the image with the label drawn on it.

    Each object gets a box. That is yellow, or else has its class' colour, and then comes with the class' name. Such
    objects, a robot's base, its tool and its labelled links get axes: x red, y green and z blue. Many boxes would hide
    the picture, so then each object gets its outline, if there is a mask with its `mask_ids`, or its box's corners.
    """
    image = sample.image.copy()
    camera = sample.label["camera"]
    objects = {name: entry for name, entry in sample.label["objects"].items() if "size" in entry}
    objects = {name: each for name, each in objects.items() if "class" not in each or each["visible"] >= _MIN_VISIBLE}
    for name, entry in objects.items():
        color = class_color(entry["model"]) if "class" in entry else _BOX_COLOR
        if len(objects) > _MAX_BOXES_WITH_MASK and mask_ids and "mask" in sample:
            _draw_outline(image, sample.mask == mask_ids[name], color)
        else:
            _draw_lines(image, camera, _box_lines(entry, only_corners=len(objects) > _MAX_WHOLE_BOXES), color)

    classed = [entry for entry in objects.values() if "class" in entry]
    frames = [*_marked_frames(sample.label), *map(_centred_frame, classed)]
    for axis, color in enumerate(_AXIS_COLORS):
        lines = [[pose[:3, 3], pose[:3, 3] + length * pose[:3, axis]] for pose, length in frames]
        _draw_lines(image, camera, np.reshape(lines, (-1, 2, 3)), color)
    return _with_class_names(image, camera, classed) if classed else image


def class_color(model: int) -> Color:
    """Return the colour of the class with this index in its object's `shape`."""
    red, green, blue = colorsys.hsv_to_rgb((0.15 + model * _HUE_STEP) % 1, 0.7, 1)
    return round(255 * red), round(255 * green), round(255 * blue)


def short_name(name: str) -> str:
    """Return a class' name on one line, and cut to a length that suits a caption."""
    text = name if len(name) <= _MAX_NAME_LENGTH else f"{name[: _MAX_NAME_LENGTH - 3]}..."
    return " ".join(text.split())


def caption_font(picture: Image.Image, scale: float = 1) -> Font:
    """Return a font whose size suits the picture's, times `scale`."""
    return _font(max(round(scale * _TEXT_HEIGHT_SHARE * max(picture.size)), _MIN_TEXT_PX))


def draw_pass(sample: Sample, name: str) -> np.ndarray:
    """Return one of a sample's passes as an (H, W, 3) uint8 RGB picture that a person can read."""
    return load_pass(name).draw(sample[name])


def _marked_frames(label: dict[str, Any]) -> Iterator[tuple[np.ndarray, float]]:
    """Yield the pose in the base of each frame that gets axes, and their length in metres."""
    if "joints" in label["objects"].get("robot", {}):
        yield np.eye(4), _BASE_AXIS_M
    if "tool" in label:
        yield np.array(label["tool"]["base_from_tool"]), _TOOL_AXIS_M
    for link in label["objects"].get("robot", {}).get("links", {}).values():
        yield np.array(link["base_from_link"]), _LINK_AXIS_M


def _centred_frame(entry: dict[str, Any]) -> tuple[np.ndarray, float]:
    """Return an object's axes at the centre of its box, since a CAD part's origin can lie anywhere."""
    pose = np.array(entry["base_from_object"])
    pose[:3, 3] = _corners_in_base(entry).mean(axis=0)
    return pose, _OBJECT_AXIS_SHARE * max(entry["size"])


def _box_lines(entry: dict[str, Any], only_corners: bool) -> np.ndarray:
    """Return the (n, 2, 3) ends of the lines that show an object's box."""
    edges = _corners_in_base(entry)[BOX_EDGES]
    if only_corners:
        edges = np.concatenate([edges, edges[:, ::-1]])
        edges[:, 1] = edges[:, 0] + _CORNER_SHARE * (edges[:, 1] - edges[:, 0])
    return edges


def _draw_outline(image: np.ndarray, mask: np.ndarray, color: Color) -> None:
    """Paint the border of an (H, W) mask, from the inside, so that two neighbours keep a line each."""
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    if width:
        window = np.s_[top : top + height, left : left + width]
        inner = cv2.erode(mask[window].astype(np.uint8), None, iterations=_OUTLINE_PX, borderValue=0)
        image[window][mask[window] & (inner == 0)] = color


def _corners_in_base(entry: dict[str, Any]) -> np.ndarray:
    corners = box_corners(np.outer([-0.5, 0.5], entry["size"])) + entry.get("centre", 0.0)
    return transform_points(np.array(entry["base_from_object"]), corners)


def _project(points: np.ndarray, camera: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    distortion = np.array(camera.get("distortion", [0] * 5))
    return project(points, np.array(camera["camera_from_base"]), np.array(camera["K"]), distortion)


def _draw_lines(image: np.ndarray, camera: dict[str, Any], ends: np.ndarray, color: Color) -> None:
    """Draw the lines between (n, 2, 3) points of the base, but for those that reach behind the label's `camera`."""
    if not len(ends):
        return
    points = np.linspace(ends[:, 0], ends[:, 1], _POINTS_PER_LINE, axis=1)
    pixels, depths = _project(points.reshape(-1, 3), camera)
    is_drawable = (depths > NEAR) & (np.abs(pixels).max(axis=1) < _MAX_COORDINATE_PX)
    lines = pixels.reshape(len(ends), -1, 2)[is_drawable.reshape(len(ends), -1).all(axis=1)]
    fixed_point = np.round(lines * 2**_SUBPIXEL_BITS).astype(np.int32)
    cv2.polylines(image, list(fixed_point), False, color, thickness=1, lineType=cv2.LINE_AA, shift=_SUBPIXEL_BITS)


def _with_class_names(image: np.ndarray, camera: dict[str, Any], entries: list[dict[str, Any]]) -> np.ndarray:
    """Write each class' name once, with its count, above its most visible instance."""
    entries_by_class = defaultdict(list)
    for entry in entries:
        entries_by_class[entry["class"]].append(entry)
    picture = Image.fromarray(image)
    draw = ImageDraw.Draw(picture)
    font = caption_font(picture)
    taken: list[tuple[float, float, float]] = []  # The left, right and top of each name so far.
    for name, members in entries_by_class.items():
        entry = max(members, key=lambda member: member["visible"])
        pixels, depths = _project(_corners_in_base(entry), camera)
        if depths.min() <= NEAR:
            continue
        text = short_name(name) + (f" ({len(members)})" if len(members) > 1 else "")
        _, _, width, height = font.getbbox(text)
        left = max(min(pixels[:, 0].mean() - width / 2, picture.width - width), 0)
        top = max(min(pixels[:, 1].min() - height, picture.height - height), 0)
        while any(abs(top - other) < height and left < end and start < left + width for start, end, other in taken):
            top += height + 1
        taken.append((left, left + width, top))
        draw.rectangle((left - 1, top, left + width + 1, top + height), fill=class_color(entry["model"]))
        draw.text((left, top - 1), text, fill="black", font=font)
    return np.array(picture)


@functools.cache
def _font(size: int) -> Font:
    return ImageFont.load_default(size)
