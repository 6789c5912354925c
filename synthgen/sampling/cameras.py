"""Draws cameras until they see what the spec says they must."""

import functools
from typing import NamedTuple

import numpy as np

from synthgen.geometry.camera import centred_intrinsics, in_frame, is_lens_invertible, look_at, project
from synthgen.geometry.transforms import (
    Z,
    bearing,
    box_corners,
    invert,
    rigid_transform,
    rotation_from_rpy,
    stack_components,
    transform_points,
)
from synthgen.sampling.appearance import black_body_color
from synthgen.sampling.draws import Draws
from synthgen.sampling.fixtures import is_in_room
from synthgen.sampling.rejection import MAX_TRIES, Candidates, Tally, draw_until_accepted
from synthgen.sampling.scene import DEPTH_SENSOR_KEYS, Scene
from synthgen.sampling.targets import part_centres
from synthgen.sampling.visibility import visible_share
from synthgen.sampling.world import World

_MAX_CALIBRATED_TRIES = 4  # Jitter moves such a camera little, so it is the scene that has to change.
_ASSEMBLY_STRIDE = 3  # The tool and the robot have many links, so only every third of their surface points is tested.
_NOISE_SEEDS = 2**31  # Seeds lie below this, so that they fit a signed 32-bit integer.


class _CameraGeometry(NamedTuple):
    camera_from_world: np.ndarray  # (n, 4, 4)
    K: np.ndarray  # (n, 3, 3)
    distortion: np.ndarray  # (n, 5)


class _CameraContext(NamedTuple):
    """What stays the same through all the tries for one camera. Arrays have a row for each scene of the batch."""

    view: int
    draws: Draws
    landmarks: dict[str, np.ndarray]  # (n, 3) positions of what the camera aims at or keeps in frame, by name
    world_from_carrier: np.ndarray  # (n, 4, 4) of the link that the camera is fixed to
    azimuth: np.ndarray | None  # (n,) if the cameras stand in a fan; otherwise each try draws its own


def place_cameras(world: World, scenes: Scene, draws: Draws, rows: np.ndarray, tally: Tally) -> np.ndarray:
    """Fill in every view's camera in these rows of the batch. Returns the rows in which all cameras were found.

    Views are numbered by step, and then by camera. A camera is drawn for what it sees at the last step, and stays
    where it is fixed through the others.
    """
    spec = world.spec.camera
    max_tries = _MAX_CALIBRATED_TRIES if spec.calibrated else MAX_TRIES
    for number in range(spec.count):
        view = world.spec.views - spec.count + number
        world_from_link = world.world_from_link(scenes.joints[:, view])
        landmarks = _locate_landmarks(world, scenes, view, world_from_link)
        context = _CameraContext(
            view=view,
            draws=draws.fork(f"camera {number}"),
            landmarks=landmarks,
            world_from_carrier=world_from_link[:, carrier_link(world, view)],
            azimuth=_draw_fan_azimuth(world, draws, landmarks, number),
        )
        draw = functools.partial(_try_camera, world, scenes, context)
        rows = draw_until_accepted(rows, max_tries, "camera", tally, draw)
        _draw_image_effects(world, scenes, view, context.draws)
        for earlier_view in range(number, view, spec.count):
            _copy_to_earlier_step(world, scenes, context, earlier_view)
    return rows


def carrier_link(world: World, view: int) -> int:
    """Return the index of the link that a view's camera is fixed to. It is 0, the root, if the camera does not move."""
    cameras = world.spec.camera.calibrated
    if not cameras:
        return 0
    link = cameras[view % len(cameras)].link
    return 0 if link is None else world.arm.body.index(link)


def _locate_landmarks(world: World, scenes: Scene, view: int, world_from_link: np.ndarray) -> dict[str, np.ndarray]:
    """Return the (n, 3) positions of the base, of the tip, and of whatever else the camera's spec names."""
    spec = world.spec.camera
    names = [spec.aim.at, *spec.keep.in_frame]
    if spec.fan and spec.fan.toward:
        names.append(spec.fan.toward)
    landmarks = {}
    for name in names:
        if name in world.spec.objects:
            landmarks[name] = part_centres(world, scenes, view, scenes.part(name))
        elif name == "robot":
            link_bounds = world.bounds[scenes.shape[0, : len(world.links)]]
            corners = transform_points(world_from_link[:, world.links], box_corners(link_bounds))
            landmarks[name] = (corners.min(axis=(1, 2)) + corners.max(axis=(1, 2))) / 2
    landmarks["base"] = world_from_link[:, world.arm.foot, :3, 3]
    landmarks["tip"] = world_from_link[:, -1, :3, 3]
    return landmarks


def _draw_fan_azimuth(world: World, draws: Draws, landmarks: dict[str, np.ndarray], number: int) -> np.ndarray | None:
    """Return the (n,) azimuth of one of the cameras that stand side by side, or None if the spec has no such fan."""
    spec = world.spec.camera
    if not spec.fan:
        return None
    central_azimuth = draws.get(spec, "azimuth_deg")
    if spec.fan.toward:
        central_azimuth = central_azimuth + bearing(landmarks[spec.fan.toward])
    gaps = draws.get(spec.fan, "apart_deg", spec.count - 1)
    return central_azimuth + gaps[:, :number].sum(axis=1) - gaps.sum(axis=1) / 2


def _try_camera(world: World, scenes: Scene, context: _CameraContext, candidates: Candidates) -> None:
    """Write one camera into each candidate's scene, and reject those that do not see what they must."""
    rows = candidates.rows
    draws = context.draws[rows].fork(candidates.attempt)
    if world.spec.camera.calibrated:
        camera = _draw_calibrated_camera(world, context, rows, draws)
    else:
        camera = _draw_random_camera(world, context, rows, draws)
    scenes.cameras.camera_from_world[rows, context.view] = camera.camera_from_world
    scenes.cameras.K[rows, context.view] = camera.K
    scenes.cameras.distortion[rows, context.view] = camera.distortion
    _reject_bad_framing(world, scenes, context, camera, candidates)
    _reject_hidden(world, scenes, context.view, candidates)


def _draw_random_camera(world: World, context: _CameraContext, rows: np.ndarray, draws: Draws) -> _CameraGeometry:
    """Draw a camera on a ring around the base, aimed near a landmark."""
    spec = world.spec.camera
    width, height = world.spec.image.width, world.spec.image.height
    azimuth = draws.get(spec, "azimuth_deg") if context.azimuth is None else context.azimuth[rows]
    radius = draws.get(spec, "radius_m")
    position = stack_components(radius * np.cos(azimuth), radius * np.sin(azimuth), draws.get(spec, "height_m"))

    aim_point = context.landmarks[spec.aim.at][rows] + draws.in_disc("aim", draws.get(spec.aim, "radius_m"))
    if spec.aim.at == "base":
        aim_point[:, 2] = 0  # The work is on the support, however high the robot is mounted.
    aim_point = aim_point + Z * draws.get(spec.aim, "height_m")[:, None]
    shift = draws.get(spec, "toward_tip")[:, None] * (context.landmarks["tip"][rows] - position)
    position = position + shift
    aim_point = aim_point + shift

    # The sensor's size is that of the image's shorter side.
    relative_focal = draws.get(spec, "focal_length_mm") * draws.get(spec, "zoom") / draws.get(spec, "sensor_mm")
    K = centred_intrinsics(relative_focal * min(width, height), width, height)
    K[:, :2, 2] += draws.get(spec.lens, "principal_point_px", 2)
    coefficients = [draws.get(spec.lens, key) for key in ("k1", "k2", "p1", "p2", "k3")]
    return _CameraGeometry(
        look_at(position, aim_point, draws.get(spec, "roll_deg")), K, stack_components(*coefficients)
    )


def _draw_calibrated_camera(world: World, context: _CameraContext, rows: np.ndarray, draws: Draws) -> _CameraGeometry:
    """Draw one of the user's calibrated cameras, with the errors that the spec's `camera.jitter` gives it."""
    spec = world.spec.camera
    camera = spec.calibrated[context.view % len(spec.calibrated)]
    # A rotation that was typed with a few decimals is not quite one, so the nearest true rotation takes its place.
    typed_pose = np.array(camera.link_from_camera)
    u, _, vt = np.linalg.svd(typed_pose[:3, :3])
    link_from_camera = rigid_transform(u @ vt, typed_pose[:3, 3])

    rotation_error = rotation_from_rpy(draws.get(spec.jitter, "rotation_deg", 3))
    pose_error = rigid_transform(rotation_error, draws.get(spec.jitter, "position_mm", 3))
    world_from_camera = context.world_from_carrier[rows] @ link_from_camera @ pose_error

    focal_factor = 1 + draws.get(spec.jitter, "focal_percent") / 100
    K = np.tile(np.array(camera.K), (len(rows), 1, 1))
    K[:, 0, 0] *= focal_factor
    K[:, 1, 1] *= focal_factor
    return _CameraGeometry(invert(world_from_camera), K, np.tile(camera.distortion, (len(rows), 1)))


def _reject_bad_framing(
    world: World, scenes: Scene, context: _CameraContext, camera: _CameraGeometry, candidates: Candidates
) -> None:
    """Reject the cameras that are outside the room, have an impossible lens, or have a landmark out of frame."""
    keep = world.spec.camera.keep
    width, height = world.spec.image.width, world.spec.image.height
    rows = candidates.rows

    def require(passed: np.ndarray, reason: str) -> None:
        candidates.reject(~passed[candidates.ids], reason)

    position = invert(camera.camera_from_world)[:, :3, 3]
    require(is_in_room(scenes, rows, position), "the camera is outside the room (scene.room)")
    if camera.distortion.any():
        is_one_to_one = is_lens_invertible(camera.K, camera.distortion, width, height)
        require(is_one_to_one, "the lens distortion folds the image's corners over (camera.lens)")
    for name in keep.in_frame:
        points = context.landmarks[name][rows, None]
        pixels, depth = project(points, camera.camera_from_world, camera.K, camera.distortion)
        is_in_frame = in_frame(pixels, depth, width, height, keep.central_share)[:, 0]
        require(is_in_frame, f"{name} is out of frame (camera.keep.in_frame)")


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
    cameras.noise_seed[:, view] = draws.integer("noise seed", _NOISE_SEEDS)
    cameras.depth_sensor[:, view] = stack_components(*(draws.get(spec.depth_sensor, key) for key in DEPTH_SENSOR_KEYS))
    cameras.quality[:, view] = np.round(draws.get(world.spec.image, "quality"))


def _copy_to_earlier_step(world: World, scenes: Scene, context: _CameraContext, earlier_view: int) -> None:
    """Give an earlier step's view the same camera, with other noise. A camera on a link moves with that link."""
    cameras = scenes.cameras
    cameras[:, earlier_view] = cameras[:, context.view]
    cameras.noise_seed[:, earlier_view] = context.draws.integer(f"noise seed {earlier_view}", _NOISE_SEEDS)
    link = carrier_link(world, context.view)
    if link != 0:
        earlier_carrier_from_world = invert(world.world_from_link(scenes.joints[:, earlier_view])[:, link])
        cameras.camera_from_world[:, earlier_view] @= context.world_from_carrier @ earlier_carrier_from_world
