"""Draws cameras until they see what the spec says they must."""

import functools
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from synthgen.geometry.camera import in_frame, is_lens_invertible, project
from synthgen.geometry.transforms import bearing, invert, stack_components
from synthgen.sampling.appearance import black_body_color
from synthgen.sampling.camera_geometry import CameraGeometry, draw_calibrated_rig, draw_random_rig
from synthgen.sampling.draws import Draws
from synthgen.sampling.fixtures import is_in_room
from synthgen.sampling.landmarks import Landmark, locate_landmarks
from synthgen.sampling.rejection import MAX_TRIES, Candidates, Tally, draw_until_accepted
from synthgen.sampling.scene import DEPTH_SENSOR_KEYS, Scene
from synthgen.sampling.scenery import is_camera_clear
from synthgen.sampling.visibility import visible_share
from synthgen.sampling.world import World

_MAX_CALIBRATED_TRIES = 4  # Jitter moves such a camera little, so it is the scene that has to change.
_ASSEMBLY_STRIDE = 3  # The tool and the robot have many links, so only every third of their surface points is tested.
_NOISE_SEEDS = 2**31  # Seeds lie below this, so that they fit a signed 32-bit integer.


class _RigContext(NamedTuple):
    """What stays the same through all the tries for one rig. Arrays have a row for each scene of the batch."""

    members: list[int]  # The numbers of its cameras among those of one draw.
    views: list[int]  # Their views at the last step.
    draws: Draws
    landmarks: dict[str, Landmark]
    world_from_carrier: np.ndarray  # (n, 4, 4) of the link that the rig is fixed to
    azimuth: np.ndarray | None  # (n,) if the cameras stand in a fan; otherwise each try draws its own


def place_cameras(world: World, scenes: Scene, draws: Draws, rows: np.ndarray, tally: Tally) -> np.ndarray:
    """Fill in every view's camera in these rows of the batch. Returns the rows in which all cameras were found.

    Views are numbered by step, and then by camera. A camera is drawn for what it sees at the last step, and stays
    where it is fixed through the others. A camera on its own is a rig of one.
    """
    spec = world.spec.camera
    max_tries = _MAX_CALIBRATED_TRIES if spec.calibrated else MAX_TRIES
    first_view = world.spec.views - spec.count  # Of the last step.
    cameras_per_draw = spec.count // spec.views
    world_from_link = world.world_from_link(scenes.joints[:, first_view])
    landmarks = locate_landmarks(world, scenes, first_view, world_from_link)
    for draw_number, members in itertools.product(range(spec.views), spec.rigs):
        numbers = [draw_number * cameras_per_draw + member for member in members]
        views = [first_view + number for number in numbers]
        context = _RigContext(
            members=members,
            views=views,
            draws=draws.fork(f"camera {numbers[0]}"),
            landmarks=landmarks,
            world_from_carrier=world_from_link[:, carrier_link(world, views[0])],
            azimuth=_draw_fan_azimuth(world, draws, landmarks, draw_number),
        )
        draw = functools.partial(_try_rig, world, scenes, context)
        rows = draw_until_accepted(rows, max_tries, "camera", tally, draw)
        for number, view in zip(numbers, views, strict=True):
            # The cameras of a rig share their exposure, as synchronized ones do, and each has its own noise.
            _draw_image_effects(world, scenes, view, context.draws)
            noise_draws = draws.fork(f"camera {number}")
            scenes.cameras.noise_seed[:, view] = noise_draws.integer("noise seed", _NOISE_SEEDS)
            for earlier_view in range(number, view, spec.count):
                _copy_to_earlier_step(world, scenes, view, earlier_view, context.world_from_carrier)
                seeds = noise_draws.integer(f"noise seed {earlier_view}", _NOISE_SEEDS)
                scenes.cameras.noise_seed[:, earlier_view] = seeds
    return rows


def carrier_link(world: World, view: int) -> int:
    """Return the index of the link that a view's camera is fixed to. It is 0, the root, if the camera does not move."""
    cameras = world.spec.camera.calibrated
    if not cameras:
        return 0
    link = cameras[view % len(cameras)].link
    return 0 if link is None else world.arm.body.index(link)


def _draw_fan_azimuth(world: World, draws: Draws, landmarks: dict[str, Landmark], number: int) -> np.ndarray | None:
    """Return the (n,) azimuth of one of the cameras that stand side by side, or None if the spec has no such fan."""
    spec = world.spec.camera
    if not spec.fan:
        return None
    central_azimuth = draws.get(spec, "azimuth_deg")
    if spec.fan.toward:
        central_azimuth = central_azimuth + bearing(landmarks[spec.fan.toward].centre)
    gaps = draws.get(spec.fan, "apart_deg", spec.views - 1)
    return central_azimuth + gaps[:, :number].sum(axis=1) - gaps.sum(axis=1) / 2


def _try_rig(world: World, scenes: Scene, context: _RigContext, candidates: Candidates) -> None:
    """Write a rig's cameras into each candidate's scene, and reject those in which one does not see what it must."""
    spec = world.spec.camera
    rows = candidates.rows
    draws = context.draws[rows].fork(candidates.attempt)
    landmarks = {name: Landmark(each.centre[rows], each.radius[rows]) for name, each in context.landmarks.items()}
    if spec.calibrated:
        rig = draw_calibrated_rig(spec, context.members, draws, context.world_from_carrier[rows])
    else:
        azimuth = draws.get(spec, "azimuth_deg") if context.azimuth is None else context.azimuth[rows]
        rig = draw_random_rig(world.spec, draws, landmarks, azimuth)
    for view, camera in zip(context.views, rig, strict=True):
        scenes.cameras.camera_from_world[rows, view] = camera.camera_from_world
        scenes.cameras.K[rows, view] = camera.K
        scenes.cameras.distortion[rows, view] = camera.distortion
        for passed, reason in _framing_tests(world, scenes, rows, camera, landmarks):
            candidates.reject(~passed[candidates.ids], reason)
        _reject_hidden(world, scenes, view, candidates)


def _framing_tests(
    world: World, scenes: Scene, rows: np.ndarray, camera: CameraGeometry, landmarks: dict[str, Landmark]
) -> Iterator[tuple[np.ndarray, str]]:
    """Yield, for each test of a camera's place, lens and frame, the (n,) rows that pass it and why the others fail."""
    keep = world.spec.camera.keep
    width = world.spec.image.width
    height = world.spec.image.height
    position = invert(camera.camera_from_world)[:, :3, 3]
    yield is_in_room(scenes, rows, position), "the camera is outside the room (scene.room)"
    if world.scenery_parts:
        is_clear = is_camera_clear(world, scenes, rows, position)
        yield is_clear, "the camera is inside the cell or the bin, or sees nothing past it (scene.cell)"
    if camera.distortion.any():
        is_one_to_one = is_lens_invertible(camera.K, camera.distortion, width, height)
        yield is_one_to_one, "the lens distortion folds the image's corners over (camera.lens)"
    for name in keep.in_frame:
        pixels, depth = project(landmarks[name].centre[:, None], camera.camera_from_world, camera.K, camera.distortion)
        is_in_frame = in_frame(pixels, depth, width, height, keep.central_share)[:, 0]
        yield is_in_frame, f"{name} is out of frame (camera.keep.in_frame)"


def _reject_hidden(world: World, scenes: Scene, view: int, candidates: Candidates) -> None:
    """Reject the cameras that see too little of something in `camera.keep.visible`."""
    keep = world.spec.camera.keep
    for name, parts in _parts_to_keep_visible(world):
        if not len(candidates):
            return
        if name in ("tool", "robot"):
            share = visible_share(world, scenes[candidates.rows], view, parts, stride=_ASSEMBLY_STRIDE)
        else:
            share = visible_share(world, scenes[candidates.rows], view, parts)
            scenes.visible[candidates.rows, view, parts[0]] = share  # The labels need not measure it again.
        candidates.reject(share < keep.min_visible, f"{name} is hidden (camera.keep.visible)")


def _parts_to_keep_visible(world: World) -> list[tuple[str, list[int]]]:
    """Return the name and the parts of everything that `camera.keep.visible` stands for."""
    link_parts = list(range(len(world.links)))
    groups = []
    for name in world.spec.camera.keep.visible:
        if name == "links":
            groups += [(world.names[part], [part]) for part in link_parts]
        elif name == "tool":
            groups.append((name, world.tool_parts))
        elif name == "robot":
            groups.append((name, link_parts))
        else:
            groups.append((name, [world.names.index(name)]))
    return groups


def _draw_image_effects(world: World, scenes: Scene, view: int, draws: Draws) -> None:
    """Draw the values of a view's camera that do not change what it sees, such as its exposure and its noise."""
    spec = world.spec.camera
    cameras = scenes.cameras
    exposure = 2 ** draws.get(spec.effects, "exposure_ev")[:, None]
    cameras.gain[:, view] = exposure / black_body_color(draws.get(spec.effects, "white_balance_k"))
    cameras.vignetting[:, view] = draws.get(spec.effects, "vignetting")
    cameras.blur[:, view] = draws.get(spec.effects, "blur_px")
    cameras.noise[:, view] = draws.get(spec.effects, "noise")
    cameras.depth_sensor[:, view] = stack_components(*(draws.get(spec.depth_sensor, key) for key in DEPTH_SENSOR_KEYS))
    cameras.quality[:, view] = np.round(draws.get(world.spec.image, "quality"))


def _copy_to_earlier_step(
    world: World, scenes: Scene, view: int, earlier_view: int, world_from_carrier: np.ndarray
) -> None:
    """Give an earlier step's view the same camera. A camera on a link moves with that link."""
    cameras = scenes.cameras
    cameras[:, earlier_view] = cameras[:, view]
    link = carrier_link(world, view)
    if link != 0:
        earlier_carrier_from_world = invert(world.world_from_link(scenes.joints[:, earlier_view])[:, link])
        cameras.camera_from_world[:, earlier_view] @= world_from_carrier @ earlier_carrier_from_world
