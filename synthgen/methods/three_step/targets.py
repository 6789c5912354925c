"""The factored network's training targets: a label taken apart into what an image shows directly.

- The reference is the robot's base or its tool, in whose frame the pose is wanted.
- The subject is the object. For the network that finds the tool in the image, it is the tool.
- A thing's foot is where the image shows the support below it, measured from its window's point in window sides.
- The view frame lies on the support below the reference, with x pointing away from the camera. The subject's position
  in that frame does not depend on how the reference is turned.
- The azimuth is the heading of the view frame in the reference's frame.
- The viewpoint is the reference's foot, with the camera's elevation and roll there.
- The parallax is the angle between the lines of sight to the reference and to the subject, seen from above.
- The view angle is the subject's heading relative to its own line of sight.

Windows are (u, v, log side), as windows.py describes.
"""

from typing import Any

import numpy as np

from synthgen.geometry import transforms
from synthgen.geometry.camera import project
from synthgen.methods.three_step.card import ThreeStepCard
from synthgen.methods.three_step.labels import first_object

# The side of an object's window over its diagonal, so that an offset crop still holds it.
SUBJECT_WINDOW_MARGIN = 1.25
_MIN_DEPTH = 0.01  # Metres. It keeps a window's side finite for a point at or behind the camera.
_ROLL_STEP = 1e-3  # Metres. The roll is found by projecting a step of this length away from the camera.
_STEEPNESS_POWER = 8  # An even power of a ray's z. It is near zero unless the ray is close to vertical.
_ONTO_SUPPORT = (1, 1, 0)  # Multiplying a point by this drops it onto the support.


def reference_window_side(card: ThreeStepCard) -> float:
    """Return the side of the reference's window, in metres at the reference's depth."""
    if card.task == "object_in_base":
        return card.factored.base_span_mm * card.robot_size / 1000
    return card.factored.tool_span_mm * card.scene_scale / 1000


def factor_targets(card: ThreeStepCard, labels: list[dict[str, Any]]) -> dict[str, np.ndarray]:
    """Return the targets for n labels. Angles are in radians.

    `reference` and `subject` are (n, 3) windows, `viewpoint` is (n, 4), and the subject's `foot` is (n, 2). `azimuth`,
    `parallax` and `view_angle` are (n,). `position` is the subject's in the view frame, (n, 2) in metres.
    The network that finds the tool in the image gets `subject` alone. One that aligns edges also gets the block's
    (n, 3) `size`, and the fields of a `CloseUp`.
    """
    base_from_support = np.array([label.get("base_from_support", np.eye(4)) for label in labels])
    support_from_base = transforms.invert(base_from_support)
    cameras = _LabelledCameras(card, labels, base_from_support)

    if card.task == "object_in_base":
        support_from_reference = np.tile(np.eye(4), (len(labels), 1, 1))
    else:
        support_from_reference = support_from_base @ np.array([label["tool"]["base_from_tool"] for label in labels])
    origins = support_from_reference[:, :3, 3]
    reference_windows = cameras.windows(origins, reference_window_side(card))
    if card.task == "tool_in_image":
        return {"subject": reference_windows}

    centres, diagonals = _object_centres_and_diagonals(labels, support_from_base)
    subject_windows = cameras.windows(centres, SUBJECT_WINDOW_MARGIN * diagonals)

    bearings, elevations = cameras.lines_of_sight(origins)
    subject_bearings, _ = cameras.lines_of_sight(centres)
    rolls = cameras.rolls(origins, bearings)
    azimuths = bearings - transforms.heading(support_from_reference)
    parallaxes = transforms.wrap_around_zero(subject_bearings - bearings)

    poses = np.array([[label["target"][key] for key in ("x", "y", "theta")] for label in labels])
    view_from_reference = transforms.rotation_about(transforms.Z, -azimuths)
    positions = transforms.rotate(view_from_reference, (poses * _ONTO_SUPPORT)[:, None])[:, 0, :2]
    close_ups = _close_ups(card, labels) if card.edge_model else {}
    return close_ups | {
        "reference": reference_windows,
        "viewpoint": np.column_stack([cameras.feet(origins, reference_windows), elevations, rolls]),
        "azimuth": azimuths,
        "subject": subject_windows,
        "foot": cameras.feet(centres, subject_windows),
        "view_angle": poses[:, 2] - azimuths - parallaxes,
        "parallax": parallaxes,
        "position": positions,
    }


def _close_ups(card: ThreeStepCard, labels: list[dict[str, Any]]) -> dict[str, np.ndarray]:
    """Return where the tool and the block are before each camera. A close-up has no distortion to speak of."""
    camera_from_base = np.array([label["camera"]["camera_from_base"] for label in labels])
    K = np.array([label["camera"]["K"] for label in labels])
    blocks = [first_object(label) for label in labels]
    size = np.array([block["size"] for block in blocks])
    block_from_cube = transforms.rigid_transform(size[:, None] * np.eye(3), size * [0, 0, -0.5])
    base_from_cube = np.array([block["base_from_object"] for block in blocks]) @ block_from_cube
    shorter_side = min(card.width, card.height)
    return {
        "size": size,
        "camera_from_tool": camera_from_base[:, :3] @ np.array([label["tool"]["base_from_tool"] for label in labels]),
        "camera_from_block": camera_from_base[:, :3] @ base_from_cube,
        "focal": K[:, 0, :1] / shorter_side,
        "principal_point": (K[:, :2, 2] + 0.5 - [card.width / 2, card.height / 2]) / shorter_side,
    }


def _object_centres_and_diagonals(
    labels: list[dict[str, Any]], support_from_base: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (n, 3) centre in the support's frame and the (n,) diagonal of each label's first object, in metres."""
    objects = [first_object(label) for label in labels]
    support_from_object = support_from_base @ np.array([entry["base_from_object"] for entry in objects])
    centres_in_object = np.array([entry.get("centre", [0.0] * 3) for entry in objects])
    centres = transforms.transform_points(support_from_object, centres_in_object[:, None])[:, 0]
    diagonals = transforms.length(np.array([entry["size"] for entry in objects]))
    return centres, diagonals


class _LabelledCameras:
    """The cameras of n labels. Each method takes (n, 3) points in the support's frame, one for each camera."""

    def __init__(self, card: ThreeStepCard, labels: list[dict[str, Any]], base_from_support: np.ndarray) -> None:
        cameras = [label["camera"] for label in labels]
        self._camera_from_support = np.array([camera["camera_from_base"] for camera in cameras]) @ base_from_support
        self._support_from_camera = transforms.invert(self._camera_from_support)
        self._K = np.array([camera["K"] for camera in cameras])
        self._distortion = np.array([camera.get("distortion", [0.0] * 5) for camera in cameras])
        self._image_centre = [card.width / 2, card.height / 2]
        self._shorter_side = min(card.width, card.height)

    def windows(self, points: np.ndarray, sides: np.ndarray | float) -> np.ndarray:
        """Return the (n, 3) windows around the points that are `sides` metres wide at the points' depths."""
        pixels, depths = project(points[:, None], self._camera_from_support, self._K, self._distortion)
        places = (pixels[:, 0] + 0.5 - self._image_centre) / self._shorter_side
        sides_px = sides * self._K[:, 0, 0] / np.maximum(depths[:, 0], _MIN_DEPTH)
        return np.column_stack([places, np.log(sides_px / self._shorter_side)])

    def feet(self, points: np.ndarray, windows: np.ndarray) -> np.ndarray:
        """Return (n, 2): where the support below each point is seen, in sides of the point's window from its middle."""
        return (self._places(points * _ONTO_SUPPORT) - windows[:, :2]) / np.exp(windows[:, 2:])

    def lines_of_sight(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the (n,) bearings of the rays to the points, and the (n,) angles at which they fall, in radians."""
        rays = transforms.unit(points - self._support_from_camera[:, :3, 3])
        # A ray that points straight down has no bearing, so there the direction of the image's top takes over.
        image_down = self._support_from_camera[:, :3, 1]
        forward = rays - rays[:, 2:] ** _STEEPNESS_POWER * image_down
        return transforms.bearing(forward), np.arcsin(-rays[:, 2])

    def rolls(self, points: np.ndarray, bearings: np.ndarray) -> np.ndarray:
        """Return the (n,) angles, clockwise from the image's top, at which a level step along each bearing is seen."""
        steps = _ROLL_STEP * transforms.stack_components(np.cos(bearings), np.sin(bearings), 0.0)
        image_steps = self._places(points + steps) - self._places(points)
        # The copy makes NumPy's rounding repeatable, as in `transforms.bearing`.
        return np.arctan2(image_steps[:, 0].copy(), -image_steps[:, 1])

    def _places(self, points: np.ndarray) -> np.ndarray:
        """Return the (n, 2) u and v at which the points are seen, in the units of a window."""
        return self.windows(points, sides=1.0)[:, :2]
