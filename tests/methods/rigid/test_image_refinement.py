from dataclasses import replace

import cv2
import numpy as np
import pytest
import trimesh
from depth_scenes import (
    HEIGHT,
    WIDTH,
    K,
    as_object,
    coarse_mask,
    largest_error,
    part,
    pose_at,
    render_with_normals,
    rough_fit,
)
from scipy.spatial.transform import Rotation
from scipy.stats import chi2

from synthgen.bodies.mesh import Mesh
from synthgen.methods.rigid.image_evidence import ImageEvidence
from synthgen.methods.rigid.image_refinement import refine_on_image
from synthgen.methods.rigid.pose_fit import VisibleMask, change_between
from synthgen.methods.rigid.stored_mesh import StoredMesh

CENTRES = np.array([[-0.045, -0.02, 0.42], [0.0, 0.015, 0.375], [0.05, -0.015, 0.42]])  # The second hides the others.
TO_LIGHT = np.array([0.48, -0.6, -0.64])
STEEL = np.array([170, 175, 185])


def photograph(rigid_object, poses, paint=lambda points: STEEL):
    """Return an image of matte copies before a cluttered floor, and the copy that each pixel shows, or -1."""
    depth, copies, normals = render_with_normals(rigid_object, poses)
    rng = np.random.default_rng(0)
    image = cv2.resize(rng.uniform(20, 200, (12, 16, 3)), (WIDTH, HEIGHT), interpolation=cv2.INTER_NEAREST)
    for index, pose in enumerate(poses):
        rows, columns = np.nonzero(copies == index)
        points = np.column_stack([columns, rows, np.ones(len(rows))]) @ np.linalg.inv(K).T * depth[rows, columns, None]
        light = 0.65 + 0.35 * normals[rows, columns] @ TO_LIGHT
        image[rows, columns] = light[:, None] * paint((points - pose[:3, 3]) @ pose[:3, :3])
    image = cv2.GaussianBlur(image, (0, 0), 0.7) + rng.normal(0, 2, image.shape)
    return image.clip(0, 255).astype(np.uint8), copies


@pytest.fixture(scope="module")
def pile():
    """Three brackets of one colour: their poses, their image, and a rough fit of each."""
    rotations = Rotation.random(3, random_state=4)
    poses = [pose_at(part("bracket"), rotation, centre) for rotation, centre in zip(rotations, CENTRES, strict=True)]
    image, copies = photograph(part("bracket"), poses)
    rng = np.random.default_rng(0)
    fits = [rough_fit(part("bracket"), pose, copies == index, rng, degrees=8) for index, pose in enumerate(poses)]
    return poses, image, fits


def test_plain_parts_that_hide_each_other_are_placed_within_their_covariance(pile):
    poses, image, fits = pile
    for start, fit, truth in zip(fits, refine_on_image(image, K, fits), poses, strict=True):
        assert largest_error(fit.object, start.camera_from_object, truth) > 0.25
        assert largest_error(fit.object, fit.camera_from_object, truth) < 0.07
        error = change_between(fit.camera_from_object, truth, fit.object.centre)
        assert error @ fit.information @ error < chi2.ppf(0.99, 6)
        assert np.linalg.inv(fit.information)[5, 5] < np.linalg.inv(start.information)[5, 5] / 4
        assert fit.evidence["inliers"] == start.evidence["inliers"]


def test_true_poses_keep_their_distance(pile):
    poses, image, fits = pile
    exact = [replace(fit, camera_from_object=pose) for fit, pose in zip(fits, poses, strict=True)]
    refined = refine_on_image(image, K, exact)
    assert np.mean([fit.centre[2] for fit in refined] / CENTRES[:, 2]) == pytest.approx(1, abs=0.005)


def test_a_fit_depends_neither_on_the_others_nor_on_chance(pile):
    _, image, fits = pile
    (alone,) = refine_on_image(image, K, fits[2:])
    assert np.array_equal(alone.camera_from_object, refine_on_image(image, K, fits)[2].camera_from_object)


def test_a_photograph_of_ten_times_the_size_gives_as_good_a_pose(pile):
    poses, image, fits = pile
    large_from_small = np.array([[10, 0, 4.5], [0, 10, 4.5], [0, 0, 1]])
    cells, image_from_cell = fits[1].visible
    mask = VisibleMask(cells, large_from_small[:2] @ np.vstack([image_from_cell, [0, 0, 1]]))
    large = cv2.resize(image, None, fx=10, fy=10)
    (fit,) = refine_on_image(large, large_from_small @ K, [replace(fits[1], visible=mask)])
    assert largest_error(fit.object, fit.camera_from_object, poses[1]) < 0.07


def test_a_part_that_the_frame_cuts_is_placed(pile):
    poses, image, fits = pile
    (fit,) = refine_on_image(image[:, :108], K, fits[1:2])
    assert largest_error(fit.object, fit.camera_from_object, poses[1]) < 0.1


def test_the_evidence_tells_a_right_pose_from_a_wrong_one(pile):
    poses, image, fits = pile
    turned = Rotation.from_euler("y", 70, degrees=True) * Rotation.from_matrix(poses[1][:3, :3])
    rival = replace(fits[1], camera_from_object=pose_at(part("bracket"), turned, CENTRES[1]))
    right, wrong = refine_on_image(image, K, [fits[1], rival])
    for name in ("edge_support", "outline_contrast", "shading_correlation"):
        assert right.evidence[name] > wrong.evidence[name] + 0.05, name


def spots(points):
    return 140 + 90 * np.sin(260 * points) * np.cos(200 * np.roll(points, 1, axis=1))


def test_the_turn_of_a_ball_is_found_from_its_colours():
    shape = trimesh.creation.icosphere(4, radius=0.04)
    mesh = replace(Mesh.plain(shape.vertices, shape.faces), colors=spots(shape.vertices).astype(np.uint8))
    plain = as_object(trimesh.creation.icosphere(2, radius=0.04))
    ball = type(plain)(**plain.model_dump() | {"has_colors": True, "stored_mesh": StoredMesh.of(mesh)})
    truth = pose_at(ball, Rotation.random(random_state=1), CENTRES[1])
    image, copies = photograph(ball, [truth], spots)
    start = rough_fit(ball, truth, copies == 0, np.random.default_rng(0), degrees=10)

    (fit,) = refine_on_image(image, K, [start])
    assert np.degrees(Rotation.from_matrix(fit.camera_from_object[:3, :3] @ truth[:3, :3].T).magnitude()) < 1.5


@pytest.mark.parametrize(
    "shape",
    [
        trimesh.creation.cylinder(0.03, 0.05),
        trimesh.creation.box([0.07, 0.05, 0.0005]),
    ],
    ids=["cylinder", "sheet"],
)
def test_symmetric_and_flat_parts_are_placed_without_any_prior(shape):
    rigid_object = as_object(shape)
    truth = pose_at(rigid_object, Rotation.from_euler("xy", [35, 25], degrees=True), CENTRES[1])
    image, copies = photograph(rigid_object, [truth])
    start = rough_fit(rigid_object, truth, copies == 0, np.random.default_rng(0), degrees=4)
    (fit,) = refine_on_image(image, K, [replace(start, information=np.zeros((6, 6)))])
    assert np.linalg.norm(start.centre - CENTRES[1]) > 0.2 * rigid_object.diameter
    assert np.linalg.norm(fit.centre - CENTRES[1]) < 0.1 * rigid_object.diameter
    assert np.linalg.eigvalsh(fit.information).min() > 0


@pytest.mark.parametrize(
    ("centre", "is_visible"),
    [([0, 0, 0.4], False), ([0, 0, 30], True), ([1, 0, 0.4], True), ([0, 0, 0.01], True), ([0, 0, -0.4], True)],
    ids=["hidden", "tiny", "outside", "around the camera", "behind"],
)
def test_what_cannot_be_compared_keeps_its_pose(pile, centre, is_visible):
    _, image, fits = pile
    pose = pose_at(part("bracket"), Rotation.identity(), np.array(centre))
    start = replace(fits[0], camera_from_object=pose, visible=coarse_mask(np.full((HEIGHT, WIDTH), is_visible)))
    (fit,) = refine_on_image(image, K, [start])
    assert np.array_equal(fit.camera_from_object, pose)
    assert np.array_equal(fit.information, start.information)
    assert fit.evidence == {**start.evidence, **dict.fromkeys(ImageEvidence._fields, 0)}


def test_a_blank_image_moves_nothing(pile):
    _, image, fits = pile
    (fit,) = refine_on_image(np.full_like(image, 128), K, fits[:1])
    assert largest_error(fit.object, fit.camera_from_object, fits[0].camera_from_object) < 0.005
