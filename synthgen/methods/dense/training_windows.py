"""Cuts random windows out of a batch of rendered images, with the keypoints that the networks should find in them."""

from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from synthgen.geometry.camera import in_frame, project
from synthgen.geometry.transforms import invert, transform_points
from synthgen.methods.dense import box
from synthgen.methods.dense.card import BlockDescription, DenseCard
from synthgen.methods.dense.detector import NetworkName
from synthgen.methods.dense.windows import BLOCK_WINDOW_PX, MAX_ROBOT_WINDOW, block_window_side, robot_window
from synthgen.training.crops import crop_batch
from synthgen.training.devices import to_device

# Windows vary as they do in use, where only rough poses place them. Wider ranges would take longer to learn.
_ROBOT_LOG_SCALES = (-0.2, 0.6)  # From 0.8 to 1.8 times the tightest window, which bridges two zooms of the search.
_ROBOT_SHIFT = 0.08  # Of a window's side, on top of the room that it has around the robot.
_PATCH_SHARE = 0.3  # Of the robot's windows.
_PATCH_SIDES = (0.08, 0.35)  # Of a window's side.
_BLOCK_LOG_SCALES = (-0.3, 0.3)  # From 0.74 to 1.35 times the usual window.
_BLOCK_SHIFT = 0.3  # Of a window's side, since a scan finds the block anywhere but near a window's border.
_BACKGROUND_WINDOWS = 0.375  # At random places, for each window on the block. They teach that clutter is no block.
_BACKGROUND_RANGE = (0.1, 0.9)  # Of the image's sides: where their centres lie.
_TARGET_RANGE = (-1, 2)  # Of a window's side. A point behind the camera may project too far away for a float32.

# (3, 4) indices into `box.KEYPOINTS`: the targets of each of the block's heat maps. The centre's repeats it.
_BLOCK_TARGETS = [
    np.resize(np.flatnonzero(np.equal(box.HEATMAP_OF_KEYPOINT, heatmap)), 4) for heatmap in range(box.HEATMAP_COUNT)
]


class TrainingWindows(NamedTuple):
    """The inputs of a network with K heat maps, and the M targets of each heat map."""

    pixels: Tensor  # (n, 3, side, side), from 0 to 255
    targets: np.ndarray  # (n, K, M, 2) x and y, from 0 to 1 inside the window
    in_image: np.ndarray  # (n, K, M): whether a target lies inside the image that the window was cut from


class _BatchCameras(NamedTuple):
    K: np.ndarray  # (n, 3, 3)
    distortion: np.ndarray  # (n, 5)
    camera_from_base: np.ndarray  # (n, 4, 4)

    @classmethod
    def from_labels(cls, labels: list[dict[str, Any]]) -> Self:
        cameras = [label["camera"] for label in labels]
        return cls(
            K=np.array([camera["K"] for camera in cameras]),
            distortion=np.array([camera.get("distortion", [0] * 5) for camera in cameras]),
            camera_from_base=np.array([camera["camera_from_base"] for camera in cameras]),
        )


def draw_training_windows(
    card: DenseCard, images: Tensor, labels: list[dict[str, Any]], rng: np.random.Generator
) -> dict[NetworkName, TrainingWindows]:
    """Return windows of (n, H, W, 3) uint8 images for the robot's network, and for the block's if there is one.

    With a block, the robot's costlier network gets only half of the images.
    """
    pixels = images.float().permute(0, 3, 1, 2)
    robot_count = len(labels) // 2 if card.block else len(labels)
    windows: dict[NetworkName, TrainingWindows] = {
        "robot": _draw_robot_windows(card, pixels, labels[:robot_count], rng)
    }
    if card.block:
        windows["block"] = _draw_block_windows(card.block, card.image_size, pixels, labels, rng)
    return windows


def _draw_robot_windows(
    card: DenseCard, images: Tensor, labels: list[dict[str, Any]], rng: np.random.Generator
) -> TrainingWindows:
    """Return one window around the robot for each label."""
    robot = card.rig
    cameras = _BatchCameras.from_labels(labels)
    camera_from_support = cameras.camera_from_base @ invert(np.array(robot.support_from_base))
    joints_by_name = [label["objects"]["robot"]["joints"] for label in labels]
    joint_vectors = np.array([[values[joint.name] for joint in robot.joints] for values in joints_by_name])
    keypoints = robot.keypoint_positions(robot.link_poses(joint_vectors))
    pixels, depths = project(keypoints, camera_from_support, cameras.K, cameras.distortion)

    centres, tightest_sides = robot_window(pixels, card.image_size)
    scales = np.exp(rng.uniform(*_ROBOT_LOG_SCALES, len(labels)))
    sides = np.minimum(tightest_sides * scales, MAX_ROBOT_WINDOW * card.image_size.max())
    max_shifts = np.abs(sides - tightest_sides) / 2 + _ROBOT_SHIFT * sides
    centres += rng.uniform(-1, 1, centres.shape) * max_shifts[:, None]

    targets = pixels[:, :, None]
    in_image = in_frame(targets, depths[:, :, None], *card.image_size)
    windows = _cut_windows(images, centres, sides, card.settings.side, targets, in_image)
    _paste_patches(windows, rng)
    return windows


def _paste_patches(windows: TrainingWindows, rng: np.random.Generator) -> None:
    """Hide a keypoint in some of the windows behind a patch of another window, as a cable or a bracket would."""
    count, _, side, _ = windows.pixels.shape
    sources = windows.pixels.roll(1, dims=0).flip(2)
    keypoints = windows.targets[:, :, 0]
    for index in np.flatnonzero(rng.random(count) < _PATCH_SHARE):
        extent = np.rint(side * rng.uniform(*_PATCH_SIDES, 2)).astype(int)
        corner = side * rng.choice(keypoints[index]) - extent * rng.random(2)
        left, top = corner.clip(0, side - extent).astype(int)
        source_left, source_top = rng.integers(0, side - extent)
        width, height = extent
        patch = sources[index, :, source_top : source_top + height, source_left : source_left + width]
        windows.pixels[index, :, top : top + height, left : left + width] = patch


def _draw_block_windows(
    block: BlockDescription,
    image_size: np.ndarray,
    images: Tensor,
    labels: list[dict[str, Any]],
    rng: np.random.Generator,
) -> TrainingWindows:
    """Return one window around the block for each label, followed by some at random places."""
    count = len(labels)
    cameras = _BatchCameras.from_labels(labels)
    blocks = [label["objects"][block.name] for label in labels]
    half_sides = np.array([labelled["size"] for labelled in blocks]) / 2
    base_from_block = np.array([labelled["base_from_object"] for labelled in blocks])
    keypoints = transform_points(base_from_block, box.KEYPOINTS * half_sides[:, None])
    pixels, depths = project(keypoints, cameras.camera_from_base, cameras.K, cameras.distortion)
    targets = pixels[:, _BLOCK_TARGETS]
    in_image = in_frame(targets, depths[:, _BLOCK_TARGETS], *image_size)

    usual_sides = block_window_side(block.prior.max_side, cameras.K, depths[:, box.CENTRE])
    sides = usual_sides * np.exp(rng.uniform(*_BLOCK_LOG_SCALES, count))
    centres = pixels[:, box.CENTRE] + rng.uniform(-_BLOCK_SHIFT, _BLOCK_SHIFT, (count, 2)) * sides[:, None]
    on_block = _cut_windows(images, centres, sides, BLOCK_WINDOW_PX, targets, in_image)

    background_count = round(_BACKGROUND_WINDOWS * count)
    centres = rng.uniform(*_BACKGROUND_RANGE, (background_count, 2)) * image_size
    background = _cut_windows(images, centres, sides[:background_count], BLOCK_WINDOW_PX, targets, in_image)
    return TrainingWindows(
        pixels=torch.cat([on_block.pixels, background.pixels]),
        targets=np.concatenate([on_block.targets, background.targets]),
        in_image=np.concatenate([on_block.in_image, background.in_image]),
    )


def _cut_windows(
    images: Tensor, centres: np.ndarray, sides: np.ndarray, output_px: int, targets: np.ndarray, in_image: np.ndarray
) -> TrainingWindows:
    """Cut one window out of each of the first n (3, H, W) images.

    The (n, 2) `centres`, the (n,) `sides` and the (n or more, K, M, 2) `targets` are in the images' pixels.
    """
    count = len(centres)
    height, width = images.shape[2:]
    image_size = np.array([width, height])
    # `crop_batch` measures from the image's centre, in units of its shorter side.
    offsets = (centres + 0.5 - image_size / 2) / image_size.min()
    windows = np.column_stack([offsets, np.log(sides / image_size.min())])
    targets_in_window = (targets[:count] - centres[:, None, None]) / sides[:, None, None, None] + 0.5
    return TrainingWindows(
        pixels=crop_batch(images[:count], to_device(windows, images.device)[:, None], output_px),
        targets=targets_in_window.clip(*_TARGET_RANGE).astype(np.float32),
        in_image=in_image[:count],
    )
