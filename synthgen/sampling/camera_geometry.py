"""Draws the poses and lenses of a rig, which is one camera or several that are fixed to one another."""

from typing import NamedTuple

import numpy as np

from synthgen.geometry.camera import NEAR, centred_intrinsics, look_at
from synthgen.geometry.transforms import Z, invert, rigid_transform, rotation_from_rpy, stack_components
from synthgen.sampling.draws import Draws
from synthgen.sampling.landmarks import Landmark
from synthgen.spec.known_cameras import Intrinsics
from synthgen.spec.model import Spec
from synthgen.spec.optics import Camera, Shell

_MIN_SHELL_RADIUS = 0.02  # Metres. It stands for the size of what is aimed at, in a scene that lacks it.


class CameraGeometry(NamedTuple):
    """One camera in each of n scenes."""

    camera_from_world: np.ndarray  # (n, 4, 4)
    K: np.ndarray  # (n, 3, 3)
    distortion: np.ndarray  # (n, 5)


def draw_random_rig(
    spec: Spec, draws: Draws, landmarks: dict[str, Landmark], azimuth: np.ndarray
) -> list[CameraGeometry]:
    """Draw a camera that is aimed near a landmark, and return it with the others of `camera.rig`."""
    camera = spec.camera
    K, distortion = _draw_lens(spec, draws)
    subject = landmarks[camera.aim.at]
    centre = subject.centre * [1, 1, 0] if camera.aim.at == "base" else subject.centre  # The work is on the support.
    aim_point = centre + draws.in_disc("aim", draws.get(camera.aim, "radius_m"))
    aim_point = aim_point + Z * draws.get(camera.aim, "height_m")[:, None]

    if camera.shell:
        relative_focal = K[:, 0, 0] / min(spec.image.width, spec.image.height)
        position = centre + _draw_shell_offset(camera.shell, draws, azimuth, subject.radius, relative_focal)
    else:
        radius = draws.get(camera, "radius_m")
        position = stack_components(radius * np.cos(azimuth), radius * np.sin(azimuth), draws.get(camera, "height_m"))
    shift = draws.get(camera, "toward_tip")[:, None] * (landmarks["tip"].centre - position)
    first_from_world = look_at(position + shift, aim_point + shift, draws.get(camera, "roll_deg"))

    rig = [CameraGeometry(first_from_world, K, distortion)]
    for number, member in enumerate(camera.rig, 1):
        camera_from_world = invert(_nearest_rigid(member.pose)) @ first_from_world
        lens = _jitter_lens(camera, member.intrinsics, draws.fork(f"rig {number}")) if member.intrinsics else None
        rig.append(CameraGeometry(camera_from_world, *(lens or (K, distortion))))
    return rig


def draw_calibrated_rig(
    camera: Camera, members: list[int], draws: Draws, world_from_carrier: np.ndarray
) -> list[CameraGeometry]:
    """Draw these of the calibrated cameras. The errors of `camera.jitter` move them as one, about the first."""
    link_from_first = _nearest_rigid(camera.calibrated[members[0]].link_from_camera)
    rotation_error = rotation_from_rpy(draws.get(camera.jitter, "rotation_deg", 3))
    pose_error = rigid_transform(rotation_error, draws.get(camera.jitter, "position_mm", 3))
    world_from_first = world_from_carrier @ link_from_first @ pose_error

    rig = [CameraGeometry(invert(world_from_first), *_jitter_lens(camera, camera.calibrated[members[0]], draws))]
    for number in members[1:]:
        member = camera.calibrated[number]
        world_from_camera = world_from_first @ invert(link_from_first) @ _nearest_rigid(member.link_from_camera)
        rig.append(CameraGeometry(invert(world_from_camera), *_jitter_lens(camera, member, draws.fork(number))))
    return rig


def _draw_lens(spec: Spec, draws: Draws) -> tuple[np.ndarray, np.ndarray]:
    """Return the (n, 3, 3) K and the (n, 5) distortion of the random camera."""
    camera = spec.camera
    if camera.intrinsics:
        return _jitter_lens(camera, camera.intrinsics, draws)
    width = spec.image.width
    height = spec.image.height
    # The sensor's size is that of the image's shorter side.
    relative_focal = draws.get(camera, "focal_length_mm") * draws.get(camera, "zoom") / draws.get(camera, "sensor_mm")
    K = centred_intrinsics(relative_focal * min(width, height), width, height)
    K[:, :2, 2] += draws.get(camera.lens, "principal_point_px", 2)
    coefficients = [draws.get(camera.lens, key) for key in ("k1", "k2", "p1", "p2", "k3")]
    return K, stack_components(*coefficients)


def _jitter_lens(camera: Camera, lens: Intrinsics, draws: Draws) -> tuple[np.ndarray, np.ndarray]:
    """Return the (n, 3, 3) K and the (n, 5) distortion of a known lens, with the error of its focal length."""
    focal_factor = 1 + draws.get(camera.jitter, "focal_percent") / 100
    K = np.tile(np.array(lens.K), (len(draws), 1, 1))
    K[:, 0, 0] *= focal_factor
    K[:, 1, 1] *= focal_factor
    return K, np.tile(lens.distortion, (len(draws), 1))


def _draw_shell_offset(
    shell: Shell, draws: Draws, azimuth: np.ndarray, subject_radius: np.ndarray, relative_focal: np.ndarray
) -> np.ndarray:
    """Return the (n, 3) way from the subject to the camera. `relative_focal` is in the image's shorter sides."""
    if shell.distance_m is not None:
        distance = draws.get(shell, "distance_m")
    else:
        radius = np.where(subject_radius > 0, subject_radius, _MIN_SHELL_RADIUS)
        distance = 2 * radius * relative_focal / draws.get(shell, "fill")
        distance = np.maximum(distance, radius + NEAR)  # A wide lens must not end up among the things.
    elevation = draws.get(shell, "elevation_deg")
    horizontal = np.cos(elevation)
    direction = stack_components(horizontal * np.cos(azimuth), horizontal * np.sin(azimuth), np.sin(elevation))
    return distance[:, None] * direction


def _nearest_rigid(typed_pose: tuple[tuple[float, ...], ...]) -> np.ndarray:
    """A rotation that was typed with a few decimals is not quite one, so the nearest true rotation takes its place."""
    pose = np.array(typed_pose)
    u, _, vt = np.linalg.svd(pose[:3, :3])
    return rigid_transform(u @ vt, pose[:3, 3])
