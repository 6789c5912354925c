"""The dense method's Python interface: finds the cameras and the block from photographs with joint values."""

import functools
import os
import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from synthgen.bodies.body import Body
from synthgen.errors import InputError
from synthgen.fitting.camera_fit import FittedCamera
from synthgen.fitting.crops import ImagePyramid
from synthgen.fitting.same_robot import differing_link
from synthgen.formats.frames import FramesFile, RobotFrame, read_frames, validate_frames
from synthgen.geometry.camera import fits_image_size
from synthgen.images import Photo, as_rgb_array
from synthgen.methods.dense.block_location import BlockLocation, locate_block
from synthgen.methods.dense.box import BlockPrior
from synthgen.methods.dense.calibration import Calibration
from synthgen.methods.dense.cameras import CameraSearch, calibrate_cameras
from synthgen.methods.dense.card import DenseCard
from synthgen.methods.dense.detector import KeypointDetector, RobotView, find_peaks
from synthgen.training.inference import SavedModel

_MIN_IMAGE_SIDE = 64  # Pixels. A smaller image cannot show a robot large enough to fit.
_MAX_IMAGE_SIDE = 16384  # Pixels. It stays well within the 16-bit coordinates with which OpenCV samples an image.
_MAX_KEPT_PIXELS = 8192 * 8192  # A larger photograph is kept at half size, so that many fit in memory.

FramesSource = FramesFile | str | Path | Iterable[Mapping[str, Any]]


class DenseLocator:
    """Calibrates cameras on the robot, and locates the block with them.

    `model` is a run's folder or a file of weights. By default it is the shipped one, for the IRB120 with its clamp.
    Frames are the path of a frames.json, or dicts of `image` and `joints`, and perhaps `camera`, `K` and `distortion`.
    """

    def __init__(self, model: str | os.PathLike[str] | None = None, device: str = "auto") -> None:
        self.source = os.fspath(model or "shipped:dense")
        self.model = SavedModel(self.source, device, DenseCard, ["dense"], "synthgen.methods.dense.model:DenseModel")
        card = self.model.card
        self.detector = KeypointDetector(card.rig, card.settings.side, functools.partial(find_peaks, self.model.run))

    def calibrate(self, frames: FramesSource) -> list[Calibration]:
        """Return a calibration for each camera. Frames that name none are taken to be from one that has not moved."""
        calibrations = self._calibrate_cameras(frames, unnamed_share_a_camera=True)
        _issue_warnings(message for calibration in calibrations for message in calibration.warnings)
        return calibrations

    def locate(self, frames: FramesSource) -> BlockLocation:
        """Return the pose of a block that does not move. Each frame that names no camera is taken to have its own."""
        prior = self.block_prior
        calibrations = self._calibrate_cameras(frames, unnamed_share_a_camera=False)
        block = locate_block(self.detector, calibrations, prior)
        _issue_warnings(block.warnings)
        return block

    @staticmethod
    def draw(found: BlockLocation | Sequence[Calibration]) -> Image.Image:
        """Return a sheet of the photographs, with the outlines that `locate` or `calibrate` found drawn on them."""
        from synthgen.methods.dense.picture import draw_outlines

        if isinstance(found, BlockLocation):
            return draw_outlines(found.calibrations, [each.parameters for each in found.boxes])
        return draw_outlines(found)

    @property
    def block_prior(self) -> BlockPrior:
        """The sizes and places of training's blocks. It raises if there were none."""
        block = self.model.card.block
        if block is None:
            raise InputError(f"{self.source} was trained without a block, and can only calibrate.")
        return block.prior

    def load_view(self, image: Photo, joints: Mapping[str, float], frame_index: int, where: str = "") -> RobotView:
        """Check one frame's photograph and joint values, and prepare them for fitting. An error begins with `where`."""
        robot = self.detector.robot
        key = f"{where}frames.{frame_index}"
        values = robot.joint_vector(joints, f"{key}.joints")
        pyramid = ImagePyramid(as_rgb_array(image), _MAX_KEPT_PIXELS)
        if pyramid.size.min() < _MIN_IMAGE_SIDE or pyramid.size.max() > _MAX_IMAGE_SIDE:
            raise InputError(
                f"{key}.image: its sides must be {_MIN_IMAGE_SIDE} to {_MAX_IMAGE_SIDE} px, not {pyramid.size}."
            )
        return RobotView(pyramid, values, robot.link_poses(values), frame_index, f"frame {frame_index}")

    def check_robot(self, robot: Body, description: str) -> None:
        """Raise if a robot's joints or links are not those that the network knows. It may lack the tool."""
        known = self.detector.robot
        heads = dict.fromkeys(known.body.head(link) for link in known.meshes)
        moving_links = [head for head in heads if head != 0]
        name = differing_link(known.body, robot, moving_links)
        if name:
            raise InputError(
                f"{self.source} is for another robot than {description}: '{name}' is missing there, or moves "
                "otherwise. Render with your --robot, train with --method dense, and give that run with --model."
            )

    def _calibrate_cameras(self, source: FramesSource, unnamed_share_a_camera: bool) -> list[Calibration]:
        if isinstance(source, str | Path):
            source = read_frames(Path(source))
        if isinstance(source, FramesFile):
            self.check_robot(source.robot, f"that of {source.path}")
            frames = source.frames
            where = f"{source.path}: "
        else:
            frames = validate_frames(source)
            where = ""

        searches = []
        for views in self._group_by_camera(frames, unnamed_share_a_camera, where):
            frame = frames[views[0].frame_index]
            K = None if frame.K is None else np.array(frame.K)
            distortion = None if frame.distortion is None else np.array(frame.distortion)
            camera = FittedCamera.with_unknown_pose(views[0].image.size, K, distortion)
            searches.append(CameraSearch.run(self.detector, camera, views, frame.camera))
        return [_with_readers_warnings(each, frames) for each in calibrate_cameras(self.detector, searches)]

    def _group_by_camera(
        self, frames: list[RobotFrame], unnamed_share_a_camera: bool, where: str
    ) -> list[list[RobotView]]:
        """Load the frames, and return each camera's views. One camera's must all have the same size and lens."""
        views_by_camera: dict[object, list[RobotView]] = defaultdict(list)
        for index, frame in enumerate(frames):
            view = replace(self.load_view(frame.image, frame.joints, index, where), name=frame.title)
            _check_lens(frame, view.image.size, f"{where}frames.{index}")
            stands_alone = frame.camera is None and not unnamed_share_a_camera
            views = views_by_camera[("frame", index) if stands_alone else ("camera", frame.camera)]
            views.append(view)
            first = views[0]
            if index != first.frame_index and _lens_of(frame, view) != _lens_of(frames[first.frame_index], first):
                raise InputError(
                    f"{where}frames.{index} differs from frames.{first.frame_index} in size, K or distortion. "
                    'If it is from another camera, give each frame a "camera".'
                )
        return list(views_by_camera.values())


def _with_readers_warnings(calibration: Calibration, frames: list[RobotFrame]) -> Calibration:
    """Put what was noted on reading a camera's frames before its own warnings."""
    noted = [message for view in calibration.fit.views for message in frames[view.frame_index].warnings]
    return replace(calibration, warnings=tuple(dict.fromkeys([*noted, *calibration.warnings])))


def _issue_warnings(messages: Iterable[str]) -> None:
    callers_line = 3  # The stack level of the line that called `locate` or `calibrate`.
    for message in dict.fromkeys(messages):
        warnings.warn(message, stacklevel=callers_line)


def _lens_of(frame: RobotFrame, view: RobotView) -> tuple:
    """Return what must be equal in all the frames of one camera."""
    return view.image.size.tolist(), frame.K, frame.distortion


def _check_lens(frame: RobotFrame, image_size: np.ndarray, key: str) -> None:
    if frame.K is None and any(frame.distortion or ()):
        raise InputError(f"{key}: a distortion needs the K that it was measured with.")
    if frame.K and not fits_image_size(frame.K, image_size):
        width, height = image_size
        raise InputError(
            f"{key}.K: its principal point is far from the middle of a {width} x {height} image. "
            "Is it for another size, or for the image before it was turned upright? Without a K, one is fitted."
        )
