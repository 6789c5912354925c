"""Draws the outlines of rigid objects into a photograph, where they were found."""

from collections import Counter
from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image

from synthgen.formats.rectification import project_through_lens
from synthgen.geometry.camera import NEAR
from synthgen.geometry.transforms import invert, length, rotate, transform_points
from synthgen.methods.estimators import ObjectPose
from synthgen.methods.rigid.captions import Caption, draw_captions
from synthgen.methods.rigid.objects import RigidObject
from synthgen.methods.rigid.outlines import MeshLines, split_lines
from synthgen.methods.rigid.pinhole import scaled_camera, scaled_color
from synthgen.spec.camera_info import CameraInfo
from synthgen.viewing.overlay import Color, class_color, short_name

MIN_SURE_CONFIDENCE = 0.5  # Below it, a pose is more likely wrong than right, and its outline is dotted.
_MAX_NAMED_COPIES = 3  # Of a class with more, only the first bears the name, which would otherwise fill the picture.
_PIECE_PX = 2  # A line is cut into pieces of about this length, each of which is hidden or shown as a whole.
_MAX_PIECES_ACROSS = 1000  # Of an object's diameter. It bounds the work for a pose that almost touches the camera.
_HIDING_SHARE = 0.01  # Of the diameter. A surface less far in front of a line is taken to be the line's own.
_PX_PER_THICKNESS = 700  # Of the picture's longer side, for each pixel of a line's thickness.
_DOT_SPACING = 5  # In thicknesses of a line.
_SUBPIXEL_BITS = 4  # OpenCV takes fixed-point coordinates.
_SHADOW = (0, 0, 0)  # Around lines and dots, so that they show on a bright surface too.
_NOT_FOUND_COLOR = (255, 110, 110)


class PoseDrawer:
    """Draws copies of some objects. It keeps each object's lines for the next picture."""

    def __init__(self, objects: Sequence[RigidObject]) -> None:
        self._objects = {each.name: each for each in objects}
        self._lines: dict[str, MeshLines] = {}

    def draw(self, found: Sequence[ObjectPose], image: np.ndarray, camera: CameraInfo, max_side: int) -> Image.Image:
        """Return one of a camera's (H, W, 3) images with the copies' outlines and captions, at `max_side` or less."""
        camera = scaled_camera(camera, max_side)
        picture = scaled_color(image, camera)
        captions = []
        for copy, color, text in zip(found, self._colors(found), _caption_texts(found), strict=True):
            pieces = self._visible_pieces(copy, found, camera)
            if _is_sure(copy):
                _draw_solid(picture, pieces, color)
            else:
                _draw_dotted(picture, pieces, color)
            if len(pieces):
                captions.append(Caption(text, color, pieces[:, 0], is_filled=_is_sure(copy)))
        if not found:
            captions.append(Caption("not found", _NOT_FOUND_COLOR, np.zeros((1, 2)), is_filled=False))
        return draw_captions(picture, captions)

    def _colors(self, found: Sequence[ObjectPose]) -> list[Color]:
        """Each class has a colour. If there is only one class, as in a bin, the colours tell its copies apart."""
        names = list(self._objects)
        if len(names) == 1:
            return [class_color(index) for index in range(len(found))]
        return [class_color(names.index(copy.name)) for copy in found]

    def _visible_pieces(self, copy: ObjectPose, found: Sequence[ObjectPose], camera: CameraInfo) -> np.ndarray:
        """Return the (n, 2, 2) pixels at the ends of the short lines that show a copy within the picture."""
        assert camera.K is not None and camera.size is not None
        shape = self._objects[copy.name]
        if copy.name not in self._lines:
            self._lines[copy.name] = MeshLines(shape.mesh)
        camera_position = invert(copy.camera_from_object)[:3, 3]
        metres_per_pixel = float(length(camera_position - shape.centre)) / camera.K[0, 0]
        piece_length = max(_PIECE_PX * metres_per_pixel, shape.diameter / _MAX_PIECES_ACROSS)
        pieces = split_lines(self._lines[copy.name].seen_from(camera_position), piece_length)
        pieces = transform_points(copy.camera_from_object, pieces.reshape(-1, 3)).reshape(-1, 2, 3)
        pieces = pieces[(pieces[..., 2] > NEAR).all(axis=1)]

        # An unsure copy may well not be there, so it hides nothing but its own far side.
        for other in found:
            if other is copy or (_is_sure(other) and _boxes_overlap(copy, other)):
                pieces = pieces[~self._hides(other, pieces.mean(axis=1), _HIDING_SHARE * shape.diameter)]
        pixels = project_through_lens(camera, pieces.reshape(-1, 3)).reshape(-1, 2, 2)
        is_inside = (pixels >= -1) & (pixels <= camera.size)
        return pixels[is_inside.all(axis=(1, 2))]

    def _hides(self, copy: ObjectPose, points: np.ndarray, margin: float) -> np.ndarray:
        """Return (n,): whether a copy lies over `margin` metres in front of (n, 3) points in the camera's frame."""
        if not len(points):
            return np.zeros(0, bool)
        object_from_camera = invert(copy.camera_from_object)
        distances = length(points)
        directions = rotate(object_from_camera, points / distances[:, None])
        origins = np.broadcast_to(object_from_camera[:3, 3], directions.shape)
        hit_distances, _ = self._objects[copy.name].mesh.cast(origins, directions)
        return hit_distances < distances - margin


def _is_sure(copy: ObjectPose) -> bool:
    return copy.confidence >= MIN_SURE_CONFIDENCE


def _boxes_overlap(first: ObjectPose, second: ObjectPose) -> bool:
    return bool((np.maximum(first.box[:2], second.box[:2]) <= np.minimum(first.box[2:], second.box[2:])).all())


def _caption_texts(found: Sequence[ObjectPose]) -> list[str]:
    totals = Counter(copy.name for copy in found)
    named: set[str] = set()
    texts = []
    for copy in found:
        confidence = f"{copy.confidence:.0%}"
        has_name = totals[copy.name] <= _MAX_NAMED_COPIES or copy.name not in named
        texts.append(f"{short_name(copy.name)} {confidence}" if has_name else confidence)
        named.add(copy.name)
    return texts


def _thickness(picture: np.ndarray) -> int:
    return max(round(max(picture.shape) / _PX_PER_THICKNESS), 1)


def _draw_solid(picture: np.ndarray, pieces: np.ndarray, color: Color) -> None:
    _stroke(picture, pieces, color, _thickness(picture))


def _draw_dotted(picture: np.ndarray, pieces: np.ndarray, color: Color) -> None:
    """Draw a dot at one point of the lines in each square of a grid."""
    points = pieces[:, 0]
    spacing = _DOT_SPACING * _thickness(picture)
    squares = np.floor(points / spacing)
    nearest_first = np.argsort(np.linalg.norm(points / spacing - squares - 0.5, axis=1))
    _, chosen = np.unique(squares[nearest_first], axis=0, return_index=True)
    dots = points[nearest_first[chosen]]
    _stroke(picture, np.stack([dots, dots], axis=1), color, _thickness(picture) + 1)


def _stroke(picture: np.ndarray, pieces: np.ndarray, color: Color, thickness: int) -> None:
    lines = list(np.round(pieces * 2**_SUBPIXEL_BITS).astype(np.int32))
    cv2.polylines(picture, lines, False, _SHADOW, thickness + 1, cv2.LINE_AA, _SUBPIXEL_BITS)
    cv2.polylines(picture, lines, False, color, thickness, cv2.LINE_AA, _SUBPIXEL_BITS)
