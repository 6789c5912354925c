"""Draws cameras until they see what the spec says they must."""

import functools

import numpy as np

from synthgen.geometry.camera import in_frame, intrinsics, look_at, project, unfolds
from synthgen.geometry.transforms import Z, apply, bearing, box_corners, invert, rigid, rotation_from_rpy, vectors
from synthgen.sampling.draws import Draws
from synthgen.sampling.fixtures import in_room
from synthgen.sampling.looks import black_body
from synthgen.sampling.rejection import Candidates, Tally, redraw
from synthgen.sampling.scene import DEPTH_SENSOR_KEYS, Scene
from synthgen.sampling.visibility import centres, visible_share
from synthgen.sampling.world import World

TRIES = 100
_CALIBRATED_TRIES = 4  # jitter moves such a camera little, so it is the scene that has to change
_STRIDE = 3  # among the points of several links together
_CARRIER = ""  # among the landmarks, where no object can have this name


def place_cameras(world: World, scenes: Scene, draws: Draws, rows: np.ndarray, tally: Tally) -> np.ndarray:
    """Fills in every view's camera. Returns the rows in which all of them were found.

    A camera is drawn for what it sees at the last step, and stays where it is fixed through the others.
    """
    spec = world.spec.camera
    for number in range(spec.count):
        own, view = draws.under(f"camera {number}"), world.spec.views - spec.count + number
        landmarks = _landmarks(world, scenes, view)
        azimuth = _fanned(world, draws, landmarks, number) if spec.fan else None
        draw = functools.partial(_try_camera, world, scenes, view, own, landmarks, azimuth)
        rows = redraw(rows, _CALIBRATED_TRIES if spec.calibrated else TRIES, "camera", tally, draw)
        cameras, effects = scenes.cameras, spec.effects
        cameras.gain[:, view] = 2 ** own.get(effects, "exposure_ev")[:, None] / black_body(
            own.get(effects, "white_balance_k")
        )
        cameras.vignetting[:, view] = own.get(effects, "vignetting")
        cameras.blur[:, view] = own.get(effects, "blur_px")
        cameras.noise[:, view] = own.get(effects, "noise")
        cameras.noise_seed[:, view] = own.integer("noise seed", 2**31)
        cameras.depth_sensor[:, view] = vectors(*(own.get(spec.depth_sensor, key) for key in DEPTH_SENSOR_KEYS))
        cameras.quality[:, view] = np.round(own.get(world.spec.image, "quality"))
        for earlier in range(number, view, spec.count):
            cameras[:, earlier] = cameras[:, view]
            cameras.noise_seed[:, earlier] = own.integer(f"noise seed {earlier}", 2**31)
            if link := carrier(world, view):
                moved = invert(world.world_from_link(scenes.joints[:, earlier])[:, link])
                cameras.camera_from_world[:, earlier] @= landmarks[_CARRIER] @ moved
    return rows


def _fanned(world: World, draws: Draws, landmarks: dict[str, np.ndarray], number: int) -> np.ndarray:
    """The azimuth of one of the cameras that stand side by side."""
    spec = world.spec.camera
    assert spec.fan
    middle = draws.get(spec, "azimuth_deg")
    if spec.fan.toward:
        middle = middle + bearing(landmarks[spec.fan.toward][:, :, 3])
    gaps = draws.get(spec.fan, "apart_deg", spec.count - 1)
    return middle + gaps[:, :number].sum(axis=1) - gaps.sum(axis=1) / 2


def carrier(world: World, view: int) -> int:
    """The link that a view's camera is fixed to; the root for a random camera."""
    cameras = world.spec.camera.calibrated
    link = cameras[view % len(cameras)].link if cameras else None
    return 0 if link is None else world.arm.body.index(link)


def _landmarks(world: World, scenes: Scene, view: int) -> dict[str, np.ndarray]:
    """The poses of the robot's frames and of the objects' centres, as far as the camera's spec names them."""
    spec, links = world.spec.camera, world.world_from_link(scenes.joints[:, view])
    found = {}
    for name in (spec.aim.at, *spec.keep.in_frame, spec.fan.toward if spec.fan else None):
        if name in world.spec.objects:
            found[name] = rigid(None, centres(world, scenes, view, scenes.part(name)))
        elif name == "robot":
            corners = apply(links[:, world.links], box_corners(world.bounds[scenes.shape[0, : len(world.links)]]))
            found[name] = rigid(None, (corners.min(axis=(1, 2)) + corners.max(axis=(1, 2))) / 2)
    found |= {"base": links[:, world.arm.foot], "tip": links[:, -1]}
    if spec.calibrated:
        found[_CARRIER] = links[:, carrier(world, view)]
    return found


def _try_camera(
    world: World,
    scenes: Scene,
    view: int,
    draws: Draws,
    landmarks: dict[str, np.ndarray],
    azimuth: np.ndarray | None,
    tried: Candidates,
) -> None:
    spec, size, rows = world.spec.camera, (world.spec.image.width, world.spec.image.height), tried.rows
    draws = draws[rows].under(tried.attempt)
    if spec.calibrated:
        pose, K, distortion = _calibrated(world, view, draws, landmarks, rows)
    else:
        azimuth = draws.get(spec, "azimuth_deg") if azimuth is None else azimuth[rows]
        pose, K, distortion = _random(world, azimuth, draws, landmarks, rows)
    cameras = scenes.cameras
    cameras.camera_from_world[rows, view], cameras.K[rows, view], cameras.distortion[rows, view] = (
        pose,
        K,
        distortion,
    )

    checks = [(in_room(scenes, rows, invert(pose)[:, :3, 3]), "the camera is outside the room (scene.room)")]
    if distortion.any():
        sound = unfolds(K, distortion, *size)
        checks.append((sound, "the lens distortion folds the image's corners over (camera.lens)"))
    for name in spec.keep.in_frame:
        pixel, depth = project(landmarks[name][rows, None, :3, 3], pose, K, distortion)
        inside = in_frame(pixel, depth, *size, spec.keep.central_share)[:, 0]
        checks.append((inside, f"{name} is out of frame (camera.keep.in_frame)"))
    staying = np.ones(len(rows), bool)
    for passed, why in checks:
        tried.reject(~passed[staying], why)
        staying &= passed
    for name, parts in (group for entry in spec.keep.visible for group in _watched(world, entry)):
        if not len(tried.rows):
            return
        whole = name in ("tool", "robot")
        share = visible_share(world, scenes[tried.rows], view, parts, _STRIDE if whole else 1)
        if not whole:
            scenes.visible[tried.rows, view, parts[0]] = share
        tried.reject(share < spec.keep.min_visible, f"{name} is hidden (camera.keep.visible)")


def _watched(world: World, name: str) -> list[tuple[str, list[int]]]:
    """The groups of parts that an entry of `keep.visible` stands for, each with its name."""
    links = list(range(len(world.links)))
    if name == "links":
        return [(world.names[part], [part]) for part in links]
    return [(name, world.tool_parts if name == "tool" else links if name == "robot" else [world.names.index(name)])]


def _random(
    world: World, azimuth: np.ndarray, draws: Draws, landmarks: dict[str, np.ndarray], rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    spec, image = world.spec.camera, world.spec.image
    radius = draws.get(spec, "radius_m")
    eye = vectors(radius * np.cos(azimuth), radius * np.sin(azimuth), draws.get(spec, "height_m"))
    target = landmarks[spec.aim.at][rows, :3, 3] + draws.in_disc("aim", draws.get(spec.aim, "radius_m"))
    if spec.aim.at == "base":
        target[:, 2] = 0  # the work is on the support, however high the robot is mounted
    target = target + Z * draws.get(spec.aim, "height_m")[:, None]
    focal = draws.get(spec, "focal_length_mm") * draws.get(spec, "zoom") / draws.get(spec, "sensor_mm")
    K = intrinsics(focal * min(image.width, image.height), image.width, image.height)
    K[:, :2, 2] += draws.get(spec.lens, "principal_point_px", 2)
    distortion = vectors(*(draws.get(spec.lens, key) for key in ("k1", "k2", "p1", "p2", "k3")))
    return look_at(eye, target, draws.get(spec, "roll_deg")), K, distortion


def _calibrated(
    world: World, view: int, draws: Draws, landmarks: dict[str, np.ndarray], rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    spec = world.spec.camera
    camera, jitter = spec.calibrated[view % len(spec.calibrated)], spec.jitter
    link_from_camera = np.array(camera.link_from_camera)
    left, _, right = np.linalg.svd(link_from_camera[:3, :3])  # typed with a few decimals, it is not quite a rotation
    error = rigid(rotation_from_rpy(draws.get(jitter, "rotation_deg", 3)), draws.get(jitter, "position_mm", 3))
    world_from_camera = landmarks[_CARRIER][rows] @ rigid(left @ right, link_from_camera[:3, 3]) @ error
    K = np.tile(np.array(camera.K), (len(rows), 1, 1))
    K[:, [0, 1], [0, 1]] *= 1 + draws.get(jitter, "focal_percent")[:, None] / 100
    return invert(world_from_camera), K, np.tile(camera.distortion, (len(rows), 1))
