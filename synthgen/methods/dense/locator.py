"""The dense method on photographs with joint values: where the cameras are, and where the block is."""

import os
import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from synthgen.bodies.body import Body
from synthgen.errors import InputError
from synthgen.fitting.camera_fit import FittedCamera
from synthgen.fitting.crops import ImagePyramid
from synthgen.fitting.same_robot import differing_link
from synthgen.formats.frames import Frames, RobotFrame, checked_frames, read_frames
from synthgen.geometry.camera import is_for_size
from synthgen.images import Photo, photograph
from synthgen.methods.dense import block_fit
from synthgen.methods.dense.block_fit import Located
from synthgen.methods.dense.box_search import BlockPrior
from synthgen.methods.dense.calibration import Calibration, KeypointDetector, RobotView, calibrate, misplaced
from synthgen.methods.dense.model import DenseModel

_SIDES = 64, 16384  # of a photograph
_MAX_KEPT_PIXELS = 8192 * 8192  # A larger photograph is kept at half size, so that many fit in memory.
Given = Frames | str | Path | Iterable[Mapping[str, Any]]


class DenseLocator:
    """`model` is a run's folder or a file of weights: by default the shipped one, for the IRB120 with its clamp.

    Frames are the path of a frames.json, or dicts of `image` and `joints`, and perhaps `camera`, `K` and `distortion`.
    """

    def __init__(self, model: str | os.PathLike[str] | None = None, device: str = "auto") -> None:
        self.source = os.fspath(model or "shipped:dense")
        self.model = DenseModel.load(self.source, device)
        self.eyes = KeypointDetector(self.model.card.rig, self.model.card.settings.side, self.model)

    def calibrate(self, frames: Given) -> list[Calibration]:
        """One for each camera. Frames that name none are taken to be of one, which has not moved."""
        return self._calibrated(frames, together=True)

    def locate(self, frames: Given) -> Located:
        """The block must not move between frames. Each frame that names no camera is taken to have its own."""
        room = self.room
        found = block_fit.locate(self.eyes, self._calibrated(frames, together=False), room)
        for each in found.calibrations:
            if not each.found and not found.why_not:
                warnings.warn(f"The robot was not found in {each.title}, which is left out.", stacklevel=2)
        return found

    @staticmethod
    def draw(found: Located | Sequence[Calibration]) -> Image.Image:
        """The photographs, with the robot's outline and the block where the cameras have them."""
        from synthgen.methods.dense.picture import outlines

        return outlines(found.calibrations, found.values) if isinstance(found, Located) else outlines(found)

    @property
    def room(self) -> BlockPrior:
        if not (block := self.model.card.block):
            raise InputError(f"{self.source} was trained without a block, and can only calibrate.")
        return BlockPrior(block.sides, block.reach)

    def sight(self, image: Photo, joints: Mapping[str, float], number: int, where: str = "") -> RobotView:
        rig, key = self.eyes.rig, f"{where}frames.{number}"
        poses = rig.poses(rig.values(joints, f"{key}.joints"))
        pixels = ImagePyramid(photograph(image), _MAX_KEPT_PIXELS)
        if pixels.size.min() < _SIDES[0] or pixels.size.max() > _SIDES[1]:
            raise InputError(f"{key}.image: its sides must be {_SIDES[0]} to {_SIDES[1]} px, not {pixels.size}.")
        return RobotView(pixels, poses, number)

    def check_robot(self, robot: Body, whose: str) -> None:
        """Refuse a robot whose joints or links are not those that the network knows. It may lack the tool."""
        rig = self.eyes.rig
        moving_links = dict.fromkeys(filter(None, map(rig.body.head, rig.meshes)))
        if name := differing_link(rig.body, robot, moving_links):
            raise InputError(
                f"{self.source} is for another robot than {whose}: '{name}' is missing there, or moves otherwise. "
                "Render with your --robot, train with --method dense, and give that run with --model."
            )

    def _calibrated(self, given: Given, together: bool) -> list[Calibration]:
        given = read_frames(Path(given)) if isinstance(given, str | Path) else given
        where = f"{given.path}: " if isinstance(given, Frames) else ""
        if isinstance(given, Frames):
            self.check_robot(given.robot, f"that of {given.path}")
        frames = given.frames if isinstance(given, Frames) else checked_frames(given)
        groups: dict[object, list[RobotView]] = defaultdict(list)
        for number, frame in enumerate(frames):
            sight = self.sight(frame.image, frame.joints, number, where)
            _check_lens(frame, sight.image.size, f"{where}frames.{number}")
            group = groups[frame.camera if frame.camera is not None else (None, together or -number - 1)]
            if group and _lens(frames[group[0].number], group[0]) != _lens(frame, sight):
                raise InputError(
                    f"{where}frames.{number} differs from frames.{group[0].number} in size, K or distortion. "
                    'If it is from another camera, give each frame a "camera".'
                )
            group.append(sight)
        found = []
        for sights in groups.values():
            frame = frames[sights[0].number]
            K, distortion = (None if v is None else np.array(v) for v in (frame.K, frame.distortion))
            found.append(
                calibrate(
                    self.eyes, FittedCamera.with_unknown_pose(sights[0].image.size, K, distortion), sights, frame.camera
                )
            )
        _warn(frames, [each for each in found if each.found])
        return found


def _warn(frames: list[RobotFrame], found: list[Calibration]) -> None:
    numbers = sorted(s.number for each in found for s, ok in zip(each.sights, each.agrees, strict=True) if not ok)
    if odd := [frames[i].image.name if isinstance(frames[i].image, Path) else f"frame {i}" for i in numbers]:
        warnings.warn(
            f"The robot is not where the other frames put it in {', '.join(odd)}, which counted for nothing. "
            'Check the joint values. If the camera moved, give those frames another "camera".',
            stacklevel=4,
        )
    if found and (links := misplaced(found)):
        warnings.warn(
            f"The outline of {', '.join(links)} does not fit the photographs. Unless it is hidden, or unlike its mesh, "
            "a joint's value or sign is wrong, or the images are mirrored.",
            stacklevel=4,
        )


def _lens(frame: RobotFrame, sight: RobotView) -> tuple:
    return sight.image.size.tolist(), frame.K, frame.distortion


def _check_lens(frame: RobotFrame, size: np.ndarray, key: str) -> None:
    if frame.K is None and any(frame.distortion or ()):
        raise InputError(f"{key}: a distortion needs the K that it was measured with.")
    if frame.K and not is_for_size(frame.K, size):
        raise InputError(
            f"{key}.K: its principal point is far from the middle of a {size[0]} x {size[1]} image. "
            "Is it for another size, or for the image before it was turned upright? Without a K, one is fitted."
        )
