"""The stages after the network, with a stand-in for it that reads object coordinates off the image's colours."""

import cv2
import numpy as np
import pytest

import synthgen
from synthgen.evaluate.pose_errors import max_symmetric_distances
from synthgen.fitting.crops import ImagePyramid
from synthgen.methods.rigid.card import RigidCard
from synthgen.methods.rigid.detection import detect_objects
from synthgen.methods.rigid.pipeline import estimate_poses
from synthgen.methods.rigid.surface_points import spread_points
from synthgen.training.weights import load_card

DARKEST = 80  # The colour of a coordinate of zero. The background is black.
POINT_STD = 0.03


class ColorReader:
    """Takes every patch that is not black for a copy of one class."""

    def __init__(self, card, name, outlier_share=0.0):
        self.class_count = len(card.objects)
        self.class_index = [each.name for each in card.objects].index(name)
        self.object = card.objects[self.class_index]
        self.points = spread_points(self.object).astype(np.float32)
        self.outlier_share = outlier_share
        self.rng = np.random.default_rng(0)

    def __call__(self, graph, windows, class_indices=None):
        [window] = windows
        count, patches = cv2.connectedComponents((window.min(axis=2) > 0.8 * DARKEST).astype(np.uint8))
        circles = [((0, 0), 1)]
        for patch in range(1, count):
            circles.append(cv2.minEnclosingCircle(np.argwhere(patches == patch)[:, ::-1].astype(np.float32)))
        centres = np.array([centre for centre, _ in circles])
        sizes = np.array([2.2 * radius + 1 for _, radius in circles])

        cells = patches[4::8, 4::8]
        pixels = 8 * np.dstack(np.indices(cells.shape)[::-1]) + 3.5
        votes = np.dstack([(centres[cells] - pixels) / sizes[cells][..., None], np.log(sizes[cells] / 64)])
        outputs = {"classes": np.eye(1 + self.class_count)[(cells > 0) * (1 + self.class_index)], "votes": votes}
        if graph == "close_up":
            distances = np.linalg.norm(centres - len(window) / 2, axis=1)
            distances[0] = 1e9
            outputs |= self.read_surface(window, (patches == distances.argmin()) & (patches > 0))
        return {name: values[None].astype(np.float32) for name, values in outputs.items()}

    def read_surface(self, window, mask):
        side = len(window) // 4
        colors = cv2.resize(window, (side, side), interpolation=cv2.INTER_LINEAR).reshape(-1, 3)
        low, high = self.object.mesh.bounds
        points = low + (colors.astype(float) - DARKEST) / (255 - DARKEST) * (high - low)
        points = (points - self.object.centre) / self.object.diameter
        is_outlier = self.rng.random(len(points)) < self.outlier_share
        points[is_outlier] = self.rng.choice(self.points, is_outlier.sum())
        return {
            "mask": cv2.resize(mask.astype(np.float32), (side, side), interpolation=cv2.INTER_AREA),
            # Their product is the logarithm of a Gaussian around the cell's point.
            "queries": np.column_stack([points, np.ones(len(points))]) / POINT_STD**2,
            "keys": np.column_stack([self.points, -0.5 * (self.points**2).sum(axis=1)]),
            "points": self.points,
        }


@pytest.fixture(scope="module")
def card(rigid_run):
    card = load_card(rigid_run, RigidCard, ["rigid"])[1]
    recipe = card.recipe.model_dump()
    recipe["network"]["rigid"]["side"] = 96
    return RigidCard(recipe=recipe, objects=card.objects)


def painted_scenes(location, name, count):
    """Yield images that show only the copies of one class, each whole and on its own, with K, depth and poses."""
    data = synthgen.Dataset(location, "all")
    for sample in map(data.__getitem__, range(len(data))):
        copies = {key: entry for key, entry in sample.label["objects"].items() if entry["class"] == name}
        mask = np.isin(sample.mask, [data.manifest["mask_ids"][key] for key in copies])
        patch_count = cv2.connectedComponents(cv2.dilate(mask.astype(np.uint8), np.ones((5, 5))))[0] - 1
        is_clear = patch_count == len(copies) and all(entry["visible"] > 0.95 for entry in copies.values())
        if count and copies and is_clear and mask.sum() > 400 * len(copies):
            count -= 1
            image = np.rint((DARKEST + (255 - DARKEST) * sample.coords) * mask[..., None]).astype(np.uint8)
            camera = sample.label["camera"]
            poses = [np.array(camera["camera_from_base"]) @ entry["base_from_object"] for entry in copies.values()]
            yield image, np.array(camera["K"]), sample.depth, poses
    assert not count


def errors_in_diameters(reader, found, poses, K):
    """Return the MSSD of the nearest answer to each true pose."""
    obj = reader.object
    errors = [
        [
            max_symmetric_distances(each.camera_from_object, pose, obj.mesh.vertices, obj.symmetries, K)[0]
            for each in found
        ]
        for pose in poses
    ]
    return np.min(errors, axis=1) / obj.diameter


@pytest.mark.parametrize("name", ["bracket", "flange"])
def test_each_copy_is_found_once_although_a_fifth_of_the_matches_are_wrong(card, rigid_data, name):
    reader = ColorReader(card, name, outlier_share=0.2)
    for image, K, _, poses in painted_scenes(rigid_data, name, 3):
        found = estimate_poses(card, reader, image, K)
        assert [each.name for each in found] == [name] * len(poses)
        assert errors_in_diameters(reader, found, poses, K).max() < 0.2
        assert min(each.visible for each in found) > 0.8


def test_depth_fixes_the_distance(card, rigid_data):
    reader = ColorReader(card, "bracket")
    for image, K, depth, poses in painted_scenes(rigid_data, "bracket", 2):
        found = estimate_poses(card, reader, image, K, depth)
        assert errors_in_diameters(reader, found, poses, K).max() < 0.03
        assert all(each.used_depth for each in found)


def test_a_depth_in_the_wrong_unit_leaves_the_poses_to_the_colour_image(card, rigid_data):
    reader = ColorReader(card, "bracket")
    [(image, K, depth, poses)] = painted_scenes(rigid_data, "bracket", 1)
    found = estimate_poses(card, reader, image, K, 10 * depth)
    assert errors_in_diameters(reader, found, poses, K).max() < 0.2
    assert not any(each.used_depth for each in found)


def test_counts_limit_the_answer_to_those_classes_and_numbers(card, rigid_data):
    reader = ColorReader(card, "bracket")
    [(image, K, _, poses)] = painted_scenes(rigid_data, "bracket", 1)
    twice = np.hstack([image, image])
    assert len(estimate_poses(card, reader, twice, K, counts={"bracket": 1})) == 1
    assert len(estimate_poses(card, reader, image, K, counts={"bracket": 9})) == len(poses)
    assert estimate_poses(card, reader, image, K, counts={"flange": 1, "bracket": 0}) == []


def test_matches_that_fit_no_pose_give_no_answer(card, rigid_data):
    reader = ColorReader(card, "bracket", outlier_share=1.0)
    for image, K, _, _ in painted_scenes(rigid_data, "bracket", 2):
        assert estimate_poses(card, reader, image, K) == []


def test_an_empty_image_gives_no_answer(card):
    K = np.array([[300, 0, 160], [0, 300, 120], [0, 0, 1.0]])
    image = np.zeros((240, 320, 3), np.uint8)
    assert estimate_poses(card, ColorReader(card, "bolt"), image, K, counts={"bolt": 1}) == []


@pytest.mark.parametrize("size", [(1280, 720), (640, 480), (480, 900)])
def test_an_object_that_fills_the_image_is_detected(card, size):
    width, height = size
    image = np.zeros((height, width, 3), np.uint8)
    half_length = max(size) * 0.42
    axes = (int(half_length), 60) if width > height else (60, int(half_length))
    cv2.ellipse(image, (width // 2, height // 2), axes, 0, 0, 360, (200, 200, 200), cv2.FILLED)
    [detection] = detect_objects(card, ColorReader(card, "bolt"), ImagePyramid(image))
    assert detection.size == pytest.approx(2.2 * half_length, rel=0.1)


def test_every_copy_of_a_crowd_is_detected_once(card):
    image = np.zeros((960, 1280, 3), np.uint8)
    centres = [(x, y) for x in range(50, 1250, 80) for y in range(50, 930, 80)]
    for centre in centres:
        cv2.circle(image, centre, 30, (200, 200, 200), cv2.FILLED)
    large_card = card.model_copy(update={"image_side": 1280})
    detections = detect_objects(large_card, ColorReader(card, "bolt"), ImagePyramid(image))
    # At the smallest scales the discs run together, and the stand-in takes them for a few huge copies.
    detections = [each for each in detections if each.size < 200]
    distances = np.linalg.norm(np.array([each.centre for each in detections])[:, None] - centres, axis=2)
    assert len(detections) == len(centres)
    assert distances.min(axis=0).max() < 3
