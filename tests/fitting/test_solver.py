"""The dense method's solver without a network: on true correspondences with noise and outliers, and on drawn edges."""

import cv2
import numpy as np
import pytest
from helpers import labels_of, world_of
from scipy.spatial.transform import Rotation

from synthgen.fitting import pnp
from synthgen.fitting.camera_fit import FittedCamera
from synthgen.fitting.crops import Crop, ImagePyramid, crop_image
from synthgen.fitting.edges import EdgeCandidates, align_to_edges
from synthgen.fitting.least_squares import Gaussian
from synthgen.fitting.peaks import Peaks
from synthgen.fitting.tolerances import planar_errors
from synthgen.methods.dense import box
from synthgen.methods.dense.box_search import BlockPrior, fitted
from synthgen.methods.dense.rig import Rig

SIZE = np.array([1080, 1080])
SCENES = 6


@pytest.fixture(scope="module")
def rig():
    world = world_of("lab")
    return Rig.of(world.arm, world.world_from_base)


@pytest.fixture(scope="module")
def scenes():
    labels = labels_of("lab", SCENES)
    return [labels[i : i + 9] for i in range(0, len(labels), 9)]


def projected(label, points):
    pose, K, distortion = (np.array(label["camera"][key]) for key in ("camera_from_base", "K", "distortion"))
    return cv2.projectPoints(points, cv2.Rodrigues(pose[:3, :3])[0], pose[:3, 3], K, distortion)[0][:, 0]


def true_camera(label):
    pose, K, distortion = (np.array(label["camera"][key]) for key in ("camera_from_base", "K", "distortion"))
    values = np.r_[Rotation.from_matrix(pose[:3, :3]).as_rotvec(), pose[:3, 3], np.zeros(4)]
    return FittedCamera.with_unknown_pose(SIZE, K, distortion).with_parameters(values)


def spoilt(rng, pixels, noise, outliers, low=0, high=1080):
    seen = pixels + rng.normal(0, noise, pixels.shape)
    wrong = rng.random(len(pixels)) < outliers
    seen[wrong] = rng.uniform(low, high, (wrong.sum(), 2))
    return seen


@pytest.mark.parametrize("knows_K", [True, False])
def test_a_camera_is_found_from_noisy_keypoints_of_which_a_third_are_wrong(rig, scenes, knows_K):
    rng, misses = np.random.default_rng(0), []
    for views in (scene[camera::3] for scene in scenes for camera in range(3)):
        points = np.vstack([rig.points(rig.poses(rig.values(v["objects"]["robot"]["joints"]))) for v in views])
        true, seen = true_camera(views[0]), spoilt(rng, projected(views[0], points), 2, 1 / 3)
        peaks = Peaks(seen[:, None], np.ones((len(seen), 1)), np.full((len(seen), 1), 2.0))
        lens = (true.K, true.distortion) if knows_K else ()
        found = pnp.estimate_camera_poses(FittedCamera.with_unknown_pose(SIZE, *lens), points, peaks)[0]
        inside = true.in_view(points)
        assert np.hypot(*(found.project(points)[0] - projected(views[0], points))[inside].T).mean() < 2
        misses.append(np.linalg.norm(found.position - true.position) / found.deviation[0])
    assert 0.3 < np.median(misses) < 1.5, "the deviation is of the size of the error"


def test_a_block_of_unknown_size_is_found_from_shuffled_corners_among_wrong_ones(scenes):
    rng = np.random.default_rng(1)
    for views in scenes:
        pose, size = np.array(views[0]["objects"]["block"]["base_from_object"]), rng.uniform(0.03, 0.09, 3)
        signs = np.array([[x, y, z] for z in (1, -1) for x in (1, -1) for y in (1, -1)] + [[0, 0, 0]])
        corners = signs * size / 2 @ pose[:3, :3].T + [*pose[:2, 3], size[2] / 2]
        looks = [[], [], []]
        for view in views:
            true = projected(view, corners)
            kinds = [true[[8] * 4], rng.permutation(true[:4]), rng.permutation(true[4:8])]
            seen = np.array([spoilt(rng, kind, 1.5, 0.15, true[8] - 90, true[8] + 90) for kind in kinds])
            chances = np.array([[0.25] * 4, [1] * 4, [1] * 4])
            looks[view["camera"]["id"]].append(Peaks(seen, chances, np.full((3, 4), 1.5))[box.KINDS])
        found = fitted([true_camera(view) for view in views[:3]], looks, BlockPrior((0.025, 0.1), 0.6)).belief.mean
        (apart,) = planar_errors(found[:3], [views[0]["target"][key] for key in ("x", "y", "theta")], np.pi / 2)
        assert np.abs(apart[:2]).max() < 0.001
        assert abs(apart[2]) < np.radians(2)
        assert [*np.sort(np.exp(found[3:5])), np.exp(found[5])] == pytest.approx(
            [*np.sort(size[:2]), size[2]], abs=2e-3
        )


def test_derivatives_match_differences(scenes):
    points = np.random.default_rng(2).uniform(-0.4, 0.4, (20, 3))
    values = true_camera(scenes[0][0]).posterior.mean + np.r_[np.zeros(6), 0.3, 5, -4, -0.1]
    camera = FittedCamera.with_unknown_pose(SIZE).with_parameters(values)
    pixels, by_value, by_point = camera.project_with_jacobians(points)
    assert pixels == pytest.approx(camera.project(points)[0])
    for found, nudged in (
        (by_value, [camera.with_parameters(values + nudge).project(points)[0] for nudge in 1e-7 * np.eye(10)]),
        (by_point, [camera.project(points + nudge)[0] for nudge in 1e-7 * np.eye(3)]),
    ):
        assert found == pytest.approx((np.stack(nudged, axis=-1) - pixels[..., None]) / 1e-7, abs=0.01)


@pytest.mark.parametrize("step", [0.7, 2.5])
def test_a_line_snaps_to_a_noisy_edge_within_a_fraction_of_a_pixel(step):
    rng, middle, radius = np.random.default_rng(3), np.array([151.3, 148.6]), 90
    away = np.hypot(*(np.indices((300, 300))[::-1] - middle[:, None, None]))
    image = (120 + 30 * np.tanh(radius - away)[..., None] + rng.normal(0, 6, (300, 300, 3))).astype(np.uint8)
    turns = np.linspace(0, 2 * np.pi, 200, endpoint=False)
    outward, start = np.column_stack([np.cos(turns), np.sin(turns)]), middle + step * np.array([4, -3])
    moves = np.tile(np.eye(2), (200, 1, 1))
    edges = EdgeCandidates.search(
        ImagePyramid(image), start + radius * outward, outward[:, ::-1] * [1, -1], moves, step
    )
    vague = Gaussian(start, np.eye(2) / 100)
    found = align_to_edges(edges, start, vague, 1.0)
    assert found.mean == pytest.approx(middle, abs=0.15)
    assert edges.edge_scores(found.mean - start).mean() > 2 * edges.edge_scores(np.zeros(2)).mean()


def test_a_peak_is_placed_between_cells_and_a_window_where_it_says():
    cells = np.indices((20, 30))[::-1] - np.array([17.3, 8.8])[:, None, None]
    heat = np.exp(-(cells**2).sum(axis=0) / (2 * 0.8**2))
    peaks = Peaks.from_heatmaps(0.7 * heat[None] / heat.sum(), 4, 2, 2)
    assert peaks.pixels[0, 0] == pytest.approx([17.3 * 4 + 1.5, 8.8 * 4 + 1.5], abs=0.1)
    assert peaks.probabilities[0] == pytest.approx([0.7, 0], abs=0.01)

    ramps = np.dstack([*np.indices((200, 250))[::-1], np.zeros((200, 250))]).astype(np.uint8)
    crop = Crop(np.array([120.0, 90.0]), 4.6, (16, 8))
    window = crop_image(ImagePyramid(ramps), crop)
    first = crop.image_from_crop()[:, 2]
    assert window[..., :2] == pytest.approx(first + 4.6 * np.dstack(np.indices((8, 16))[::-1]), abs=0.75)
