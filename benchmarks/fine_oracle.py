"""Shows how well one view of the `fine` preset can place the block, given the true corners plus Gaussian noise.

The oracle gets the corners of the clamp's fingers and rail that are in the image, hidden or not, and the block's seven
nearest corners, each with its identity. It knows the clamp's shape and height and that the block lies flat. It fits the
camera, its focal length, and the block's pose and size, starting from the truth. A network has to find those corners.
"""

import itertools
from typing import Any

import click
import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation
from steps import markdown

import synthgen
from synthgen.fitting.tolerances import GRASP

NOISE_PX = (0.25, 0.5, 0.75, 1.0, 1.5)
FOCAL_STD = 0.15  # Of the focal length's logarithm, around the preset's middle.
MIDDLE_FOCAL_PX = 1550
CLAMP_LENGTH = 0.115  # Metres from the flange to the tip.
# The half widths and the distance from the flange of the fingers' tips and of the rail's edges, in metres.
CLAMP_RINGS = ((0.009, 0.055, 0.115), (0.013, 0.062, 0.064), (0.013, 0.062, 0.052))
SIGNS = np.array(list(itertools.product((-1, 1), repeat=2)))
CLAMP_CORNERS = np.array([[a * x, b * y, z - CLAMP_LENGTH] for x, y, z in CLAMP_RINGS for a, b in SIGNS])
BLOCK_CORNERS = np.array([[a / 2, b / 2, z] for z in (0, 1) for a, b in SIGNS])


@click.command(help=__doc__)
@click.argument("dataset")
@click.option("--n", default=500, show_default=True, help="Validation images.")
def main(dataset: str, n: int) -> None:
    data = synthgen.Dataset(dataset, "validation")
    labels = [data.label(index) for index in range(n)]
    rng = np.random.default_rng(0)
    rows = {}
    for noise in NOISE_PX:
        errors = np.array([_error(label, noise, rng) for label in labels])
        rates = (np.abs(errors) <= [GRASP.distance, GRASP.distance, GRASP.angle]).mean(axis=0)
        rows[f"{noise} px"] = [f"{100 * rate:.1f}" for rate in rates]
    print(markdown(["x ≤ 5 mm", "y ≤ 5 mm", "θ ≤ 2°"], rows))


def _error(label: dict[str, Any], noise: float, rng: np.random.Generator) -> np.ndarray:
    """Return the errors of x, y and theta in one image. The frame is on the floor, and turned as the clamp is."""
    camera = label["camera"]
    base_from_tool = np.array(label["tool"]["base_from_tool"])
    base_from_frame = np.eye(4)
    base_from_frame[:3, :3] = Rotation.from_euler(
        "z", np.arctan2(base_from_tool[1, 0], base_from_tool[0, 0])
    ).as_matrix()
    base_from_frame[:2, 3] = base_from_tool[:2, 3]
    frame_from_tool = np.linalg.inv(base_from_frame) @ base_from_tool
    clamp = CLAMP_CORNERS @ frame_from_tool[:3, :3].T + frame_from_tool[:3, 3]
    camera_from_frame = np.array(camera["camera_from_base"]) @ base_from_frame
    block = label["objects"]["block"]
    frame_from_block = np.linalg.inv(base_from_frame) @ block["base_from_object"]
    K = np.array(camera["K"])

    def project(values: np.ndarray) -> np.ndarray:
        """Return the corners' u, v and depth. `values` are ordered as `truth` is."""
        (x, y, theta), size, turn, shift, (log_focal,) = np.split(values, [3, 6, 9, 12])
        corners = Rotation.from_euler("z", theta).apply(BLOCK_CORNERS * size) + [x, y, 0]
        in_camera = Rotation.from_rotvec(turn).apply(np.vstack([clamp, corners])) + shift
        pixels = np.exp(log_focal) * in_camera[:, :2] / in_camera[:, 2:] + K[:2, 2]
        return np.column_stack([pixels, in_camera[:, 2]])

    pose = [*frame_from_block[:2, 3], np.arctan2(frame_from_block[1, 0], frame_from_block[0, 0])]
    turn = Rotation.from_matrix(camera_from_frame[:3, :3]).as_rotvec()
    truth = np.concatenate([pose, block["size"], turn, camera_from_frame[:3, 3], [np.log(K[0, 0])]])
    corners = project(truth)
    is_given = ((corners[:, :2] >= 0) & (corners[:, :2] <= [camera["width"], camera["height"]])).all(axis=1)
    is_given[len(clamp) + corners[len(clamp) :, 2].argmax()] = False
    seen = corners[is_given, :2] + rng.normal(0, noise, (is_given.sum(), 2))

    def residuals(values: np.ndarray) -> np.ndarray:
        focal_prior = (values[-1] - np.log(MIDDLE_FOCAL_PX)) / FOCAL_STD
        return np.append((project(values)[is_given, :2] - seen) / noise, focal_prior)

    return (least_squares(residuals, truth, x_scale="jac").x - truth)[:3]


if __name__ == "__main__":
    main()
