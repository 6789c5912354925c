from dataclasses import replace

import numpy as np
import pytest
import trimesh
from depth_scenes import (
    FLOOR_DEPTH,
    LEG_SWAP,
    K,
    as_object,
    coarse_mask,
    largest_error,
    measure,
    part,
    pose_at,
    render,
    rough_fit,
)
from scipy.spatial.transform import Rotation
from scipy.stats import chi2

from synthgen.methods.rigid.depth_evidence import DepthEvidence
from synthgen.methods.rigid.depth_image import DepthImage
from synthgen.methods.rigid.depth_refinement import refine_on_depth
from synthgen.methods.rigid.pose_fit import change_between

CENTRES = np.array([[-0.045, -0.02, 0.42], [0.0, 0.015, 0.375], [0.05, -0.015, 0.42]])  # The second hides the others.


@pytest.fixture(scope="module")
def pile():
    """Three brackets: their poses, the measured depth, and the copy that each pixel shows."""
    rotations = Rotation.random(3, random_state=4)
    poses = [pose_at(part("bracket"), rotation, centre) for rotation, centre in zip(rotations, CENTRES, strict=True)]
    depth, copies = render(part("bracket"), poses)
    return poses, measure(depth, np.random.default_rng(0)), copies


def rough_fits(pile, seed, degrees=15):
    poses, _, copies = pile
    rng = np.random.default_rng(seed)
    return [rough_fit(part("bracket"), pose, copies == index, rng, degrees) for index, pose in enumerate(poses)]


@pytest.mark.parametrize("seed", range(3))
def test_rough_poses_in_a_pile_become_exact_and_know_their_errors(pile, seed):
    poses, depth, _ = pile
    starts = rough_fits(pile, seed)
    for start, fit, truth in zip(starts, refine_on_depth(depth, K, starts), poses, strict=True):
        assert largest_error(fit.object, start.camera_from_object, truth) > 0.3
        assert largest_error(fit.object, fit.camera_from_object, truth) < 0.03
        error = change_between(fit.camera_from_object, truth, fit.object.centre)
        assert error @ fit.information @ error < chi2.ppf(0.99, 6)
        assert np.linalg.inv(fit.information)[5, 5] < 0.001**2
        assert fit.evidence.keys() == {"inliers", *DepthEvidence._fields}
        assert fit.evidence["depth_used"] == 1
        assert fit.evidence["depth_overruled"] == 0


@pytest.mark.parametrize("degrees", [90, 170])
def test_the_depth_overrules_a_pose_that_is_turned_the_wrong_way(pile, degrees):
    poses, depth, _ = pile
    fits = refine_on_depth(depth, K, rough_fits(pile, seed=1, degrees=degrees))
    for fit, truth in zip(fits, poses, strict=True):
        assert largest_error(fit.object, fit.camera_from_object, truth) < 0.03
    assert any(fit.evidence["depth_overruled"] for fit in fits)


def test_a_bracket_with_its_legs_swapped_is_put_right(pile):
    poses, depth, copies = pile
    start = rough_fit(part("bracket"), poses[1] @ LEG_SWAP, copies == 1, np.random.default_rng(0), degrees=5)
    [fit] = refine_on_depth(depth, K, [start])
    assert largest_error(fit.object, fit.camera_from_object, poses[1]) < 0.03
    assert fit.evidence["depth_overruled"] == 1
    assert fit.evidence["depth_margin"] > 0


def test_a_flange_is_turned_until_its_holes_lie_on_the_measured_ones():
    flange = part("flange")
    rotation = Rotation.from_euler("xy", [160, 15], degrees=True)
    truth = pose_at(flange, rotation, [0, 0, 0.25])
    depth, copies = render(flange, [truth])
    rng = np.random.default_rng(0)
    turned = pose_at(flange, rotation * Rotation.from_euler("z", 40, degrees=True), [0, 0, 0.25])
    [fit] = refine_on_depth(measure(depth, rng), K, [rough_fit(flange, turned, copies == 0, rng, degrees=5)])
    quarter_turns = [rotation * Rotation.from_euler("z", angle, degrees=True) for angle in (0, 90, 180, 270)]
    answers = [pose_at(flange, turn, [0, 0, 0.25]) for turn in quarter_turns]
    assert min(largest_error(flange, fit.camera_from_object, answer) for answer in answers) < 0.05


def test_the_image_keeps_its_answer_where_the_shape_cannot_tell():
    """A box with a print has no symmetry, but its depth is the same after a half turn. Only its top is seen."""
    box = as_object(trimesh.creation.box([0.08, 0.05, 0.02]))
    truth = pose_at(box, Rotation.from_euler("z", 20, degrees=True), [0, 0, FLOOR_DEPTH - 0.01])
    depth, copies = render(box, [truth])
    rng = np.random.default_rng(0)
    fits = refine_on_depth(measure(depth, rng), K, [rough_fit(box, truth, copies == 0, rng) for _ in range(3)])
    for fit in fits:
        assert largest_error(box, fit.camera_from_object, truth) < 0.04
        assert fit.evidence["depth_margin"] < 0.03
        stds = np.sqrt(np.diag(np.linalg.inv(fit.information)))
        assert stds[5] < stds[3:5].min()  # A plane fixes the distance better than the place within it.


def test_faces_that_are_wound_inside_out_change_nothing(pile):
    poses, depth, _ = pile
    mesh = part("bracket").mesh
    inverted = as_object(trimesh.Trimesh(mesh.vertices, mesh.faces[:, ::-1]))
    [fit] = refine_on_depth(depth, K, [replace(rough_fits(pile, seed=0, degrees=120)[1], object=inverted)])
    assert largest_error(inverted, fit.camera_from_object, poses[1]) < 0.03


@pytest.mark.parametrize("hole", [0, np.nan, np.inf, -1])
def test_a_part_that_the_sensor_lost_comes_back_unchanged(pile, hole):
    _, depth, copies = pile
    start = rough_fits(pile, seed=0)[1]
    [fit] = refine_on_depth(np.where(copies == 1, np.float32(hole), depth), K, [start])
    assert np.array_equal(fit.camera_from_object, start.camera_from_object)
    assert np.array_equal(fit.information, start.information)
    assert fit.evidence == {"inliers": 0.5, **dict.fromkeys(DepthEvidence._fields, 0)}


def test_fits_that_the_depth_cannot_bear_on_come_back_unchanged(pile):
    _, depth, copies = pile
    start = rough_fits(pile, seed=0)[1]
    behind_the_camera = replace(start, camera_from_object=np.diag([1, -1, -1, 1.0]) @ start.camera_from_object)
    without_mask = replace(start, visible=coarse_mask(copies == 7))
    cases = [(depth, behind_the_camera), (depth, without_mask), (1000 * depth, start), (0 * depth, start)]
    for measured, fit in cases:
        [refined] = refine_on_depth(measured, K, [fit])
        assert np.array_equal(refined.camera_from_object, fit.camera_from_object)
        assert refined.evidence["depth_used"] == 0
    assert refine_on_depth(depth, K, []) == []


def test_a_part_that_is_not_there_scores_below_those_that_are(pile):
    _, depth, _ = pile
    starts = rough_fits(pile, seed=0)
    real = refine_on_depth(depth, K, starts)
    on_bare_floor = refine_on_depth(measure(np.full_like(depth, FLOOR_DEPTH), np.random.default_rng(0)), K, starts)
    of_another_class = refine_on_depth(depth, K, [replace(start, object=part("housing")) for start in starts])
    assert max(fit.evidence["depth_outline"] for fit in on_bare_floor) < 0.1
    assert min(fit.evidence["depth_continued"] for fit in on_bare_floor if fit.evidence["depth_used"]) > 0.5
    assert max(fit.evidence["depth_continued"] for fit in real) < 0.5
    assert min(fit.evidence["depth_outline"] for fit in real) > 0.3
    assert max(fit.evidence["depth_score"] for fit in of_another_class) < min(
        fit.evidence["depth_score"] for fit in real
    )


def test_a_depth_in_the_wrong_scale_or_place_shows_in_the_evidence(pile):
    poses, depth, _ = pile
    start = replace(rough_fits(pile, seed=0)[1], camera_from_object=poses[1])
    [right] = refine_on_depth(depth, K, [start])
    [too_near] = refine_on_depth(0.9 * depth, K, [start])
    [shifted] = refine_on_depth(np.roll(depth, 12, axis=1), K, [start])
    assert right.evidence["depth_distance_change"] < 0.005
    assert right.evidence["depth_sideways_change"] < 0.02
    assert too_near.evidence["depth_distance_change"] == pytest.approx(-np.log(0.9), abs=0.02)
    assert too_near.evidence["depth_seen_through"] > right.evidence["depth_seen_through"] + 0.02
    shift = 12 / K[0, 0] * start.centre[2] / start.object.diameter
    assert shifted.evidence["depth_sideways_change"] == pytest.approx(shift, rel=0.2)


def test_a_fit_is_the_same_every_time_and_in_any_company(pile):
    _, depth, _ = pile
    starts = rough_fits(pile, seed=2, degrees=100)
    together = refine_on_depth(depth, K, starts)
    [alone] = refine_on_depth(depth, K, starts[2:])
    assert np.array_equal(alone.camera_from_object, together[2].camera_from_object)
    assert alone.evidence == together[2].evidence


@pytest.mark.parametrize("noise", [0.001, 0.01])
def test_the_sensors_noise_is_estimated_on_a_slanted_plane(noise):
    plane = (1 / np.linspace(0.5, 2, 200) * np.ones((150, 1))).astype(np.float32)
    measured = plane + noise * plane**2 * np.random.default_rng(0).normal(size=plane.shape)
    assert DepthImage(measured, K).noise_at_one_metre == pytest.approx(noise, rel=0.1)


@pytest.mark.parametrize("slope", [0, 0.5])
def test_no_pose_is_sunk_into_a_table_that_the_sensor_sees_in_place_of_the_object(pile, slope):
    _, depth, _ = pile
    columns = np.indices(depth.shape)[1]
    table = measure(0.43 / (1 + slope * (columns - K[0, 2]) / K[0, 0]), np.random.default_rng(0))
    starts = rough_fits(pile, seed=0, degrees=5)
    for start, fit in zip(starts, refine_on_depth(table, K, starts), strict=True):
        assert fit.evidence["depth_used"] == 0
        assert np.array_equal(fit.camera_from_object, start.camera_from_object)
