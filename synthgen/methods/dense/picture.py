"""Draws the robot's outline and the block's on the photographs, where the fitted cameras project them."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from PIL import Image

from synthgen.fitting.camera_fit import FittedCamera
from synthgen.fitting.crops import Crop, crop_image
from synthgen.methods.dense import box
from synthgen.methods.dense.calibration import Calibration
from synthgen.methods.dense.detector import RobotView
from synthgen.viewing.sheet import tile_pictures

_TILE_PX = 512  # A tile's longer side.
_MAX_TILES = 24  # Shared among the cameras, each of which gets at least one.
_TILE_PER_INSET = 3  # The close-up of the block takes a third of a tile's shorter side.
_INSET_MARGIN = 1.5  # The close-up's side over the block's extent.
_DASH_COUNT = 3000  # So many short dashes join up into the robot's outline.
_DASH_HALF_LENGTH = 1e-3  # Of the arm's length.
_FRACTION_BITS = 4  # OpenCV draws with fixed-point coordinates.
_MAX_COORDINATE = 1e4  # Pixels. It keeps a point far outside the tile from overflowing those.

_GREEN = (0, 255, 60)
_RED = (255, 40, 40)
_YELLOW = (255, 230, 0)

_Lines = tuple[np.ndarray, tuple[int, int, int]]  # the (n, 2, 3) ends of line segments, and their colour


def draw_outlines(calibrations: Sequence[Calibration], boxes: Sequence[np.ndarray] = ()) -> Image.Image:
    """Return a sheet with a tile for each photograph.

    The robot's outline is green, or red in a photograph that disagrees with its camera. The (9,) boxes are yellow, and
    a lone one has a close-up in the tile's corner.
    """
    return tile_pictures(_tiles(calibrations, boxes))


def _tiles(calibrations: Sequence[Calibration], boxes: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
    for calibration in calibrations:
        tiles_per_camera = max(_MAX_TILES // len(calibrations), 1)
        for index, view in enumerate(calibration.fit.views[:tiles_per_camera]):
            if calibration.found:
                robot_color = _GREEN if calibration.agree[index] else _RED
                yield _tile_with_outlines(calibration, view, robot_color, boxes)
            else:
                tile = crop_image(view.image, _whole_image(view))
                yield cv2.putText(tile, "no answer", (8, 24), cv2.FONT_HERSHEY_SIMPLEX, 0.7, _RED, 2, cv2.LINE_AA)


def _tile_with_outlines(
    calibration: Calibration, view: RobotView, robot_color: tuple[int, int, int], boxes: Sequence[np.ndarray]
) -> np.ndarray:
    camera = calibration.fit.camera
    robot = calibration.fit.robot
    outline = robot.sample_outline(view.link_poses, camera.position, _DASH_COUNT)
    dash_ends = np.array([[-_DASH_HALF_LENGTH], [_DASH_HALF_LENGTH]]) * robot.length
    lines = [(outline.points[:, None] + dash_ends * outline.tangents[:, None], robot_color)]
    for parameters in boxes:
        edge_coordinates = box.visible_edges(parameters, camera.position).reshape(-1, 3)
        lines.append((box.points(parameters, edge_coordinates).reshape(-1, 2, 3), _YELLOW))
    tile = _crop_with_lines(view, _whole_image(view), camera, lines)
    if len(boxes) != 1:
        return tile

    keypoints = box.points(boxes[0])
    if camera.in_view(keypoints)[box.CENTRE]:
        pixels, _ = camera.project(keypoints)
        side = max(min(tile.shape[:2]) // _TILE_PER_INSET, 1)
        step = _INSET_MARGIN * np.ptp(pixels, axis=0).max() / side
        tile[:side, :side] = _crop_with_lines(view, Crop(pixels[box.CENTRE], step, (side, side)), camera, lines)
    return tile


def _whole_image(view: RobotView) -> Crop:
    """Return the crop that scales a photograph to a tile."""
    image_size = view.image.size
    step = image_size.max() / _TILE_PX
    # The small number keeps a rounding error from adding a pixel.
    width, height = np.ceil(image_size / step - 1e-6).astype(int).tolist()
    return Crop((image_size - 1) / 2, step, (width, height))


def _crop_with_lines(view: RobotView, crop: Crop, camera: FittedCamera, lines: list[_Lines]) -> np.ndarray:
    """Return a crop of a photograph, with those segments drawn on it that have an end in view."""
    picture = crop_image(view.image, crop)
    crop_origin = crop.image_from_crop()[:, 2]
    for segments, color in lines:
        image_pixels, _ = camera.project(segments[camera.in_view(segments).any(axis=1)])
        pixels = ((image_pixels - crop_origin) / crop.step).clip(-_MAX_COORDINATE, _MAX_COORDINATE)
        fixed_point = (pixels * 2**_FRACTION_BITS).astype(np.int32)
        cv2.polylines(
            picture, fixed_point, isClosed=False, color=color, thickness=1, lineType=cv2.LINE_AA, shift=_FRACTION_BITS
        )
    return picture
