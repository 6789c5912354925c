import json

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

import synthgen
from synthgen.bodies.mesh import Mesh
from synthgen.fitting.crops import Crop
from synthgen.geometry.transforms import rigid_transform
from synthgen.methods.rigid.card import RigidCard
from synthgen.methods.rigid.detection import read_votes
from synthgen.methods.rigid.objects import RigidObject
from synthgen.methods.rigid.stored_mesh import StoredMesh
from synthgen.methods.rigid.training_image import Copy, TrainingImage
from synthgen.methods.rigid.training_windows import draw_windows, training_image
from synthgen.training.weights import load_card


@pytest.fixture(scope="module")
def card(rigid_run):
    return load_card(rigid_run, RigidCard, ["rigid"])[1]


def scenes(card, location):
    data = synthgen.Dataset(location, "all")
    for index in range(6):
        sample = data[index]
        yield data, sample, training_image(card, sample.image, sample.mask, sample.label, data.manifest)


def test_surface_targets_are_the_renderers_coordinates_up_to_one_symmetry(card, rigid_data):
    checked = set()
    for data, sample, image in scenes(card, rigid_data):
        for copy in image.copies:
            obj = card.objects[copy.class_index]
            rows, columns = np.nonzero(sample.mask == copy.mask_id)
            if len(rows) < 200:
                continue
            points, is_hit = image.surface_targets(copy, np.column_stack([columns, rows]).astype(float), 0.0)
            low, high = np.array(data.manifest["classes"][obj.name]["bounds"])
            rendered = low + sample.coords[rows, columns] * (high - low)
            ours = obj.centre + obj.diameter * points
            turned = ours @ obj.symmetries[:, :3, :3].transpose(0, 2, 1) + obj.symmetries[:, None, :3, 3]
            errors = np.linalg.norm(turned - rendered, axis=2)[:, is_hit]
            assert is_hit.mean() > 0.97
            assert np.quantile(errors, 0.9, axis=1).min() < 0.01 * obj.diameter
            checked.add(obj.name)
    assert checked == {"bracket", "flange", "bolt"}


def test_poses_that_look_the_same_have_the_same_targets(card, rigid_data):
    compared = 0
    for _, sample, image in scenes(card, rigid_data):
        for copy in image.copies:
            pixels = np.argwhere(sample.mask == copy.mask_id)[::7, ::-1].astype(float)
            expected, _ = image.surface_targets(copy, pixels, 0.2)
            for symmetry in card.objects[copy.class_index].symmetries[1:]:
                twin = copy._replace(camera_from_object=copy.camera_from_object @ symmetry)
                np.testing.assert_allclose(image.surface_targets(twin, pixels, 0.2)[0], expected, atol=1e-3)
                compared += 1
    assert compared > 10


def test_the_votes_of_a_turned_window_lead_to_the_objects_centres(card, rigid_data):
    for _, sample, image in scenes(card, rigid_data):
        crop = Crop(np.array([150.0, 130.0]), 1.7, (128, 128), 0.6)
        window = image.cut(crop)
        classes, targets = image.detection_targets(window)
        votes = read_votes(crop, np.zeros((len(classes), 4)), targets)
        numbers = window.numbers[4::8, 4::8].ravel()
        K = np.array(sample.label["camera"]["K"])
        assert numbers.any()
        for cell in np.flatnonzero(numbers):
            copy = image.copies[numbers[cell] - 1]
            obj = card.objects[copy.class_index]
            x, y, depth = K @ (copy.camera_from_object @ [*obj.centre, 1])[:3]
            assert classes[cell] == copy.class_index + 1
            np.testing.assert_allclose(votes.centres[cell], [x / depth, y / depth], atol=0.01)
            assert votes.sizes[cell] == pytest.approx(K[0, 0] * obj.diameter / depth, rel=1e-4)


def test_an_image_without_objects_teaches_only_background(card, rigid_data):
    data = synthgen.Dataset(rigid_data, "all")
    sample = data[0]
    image = training_image(card, sample.image, sample.mask, sample.label | {"objects": {}}, data.manifest)
    overviews, close_ups = draw_windows(card, [image], np.random.default_rng(0))
    assert len(close_ups.pixels) == card.settings.close_ups
    assert not overviews.classes.any()
    assert not close_ups.masks.any()
    assert not close_ups.has_point.any()


def test_a_run_records_each_loss_and_its_validation(rigid_run):
    last = json.loads((rigid_run / "curves.json").read_text())[-1]
    assert {"loss/class", "loss/vote", "loss/mask", "loss/surface", "success/surface"} <= last.keys()
    assert np.isfinite(list(last.values())).all()


def test_a_ball_has_the_same_targets_however_it_is_turned():
    sphere = trimesh.creation.icosphere(3, 0.02)
    axes = [{"axis": axis, "offset": [0, 0, 0]} for axis in np.eye(3).tolist()]
    ball = RigidObject(
        name="ball",
        obj_id=1,
        diameter=0.04,
        symmetry_entries={"symmetries_continuous": axes},
        has_colors=False,
        stored_mesh=StoredMesh.of(Mesh.plain(sphere.vertices, sphere.faces)),
    )
    camera = {"K": [[500, 0, 32], [0, 500, 32], [0, 0, 1]]}
    image = TrainingImage(np.zeros((64, 64, 3), np.uint8), np.zeros((64, 64), np.uint8), camera, [], [ball])
    pixels = np.array([[32.0, 32], [45, 30], [25, 20]])
    targets = []
    for rotation in Rotation.random(5, random_state=1).as_matrix():
        copy = Copy(0, 1, rigid_transform(rotation, [0, 0, 0.4]), visible=1.0)
        targets.append(image.surface_targets(copy, pixels, 0.3)[0])
    np.testing.assert_allclose(np.linalg.norm(targets, axis=2), 0.5, atol=0.01)
    assert np.ptp(targets, axis=0).max() < 1e-4


def test_the_network_learns_every_term_of_its_loss(rigid_run, rigid_data):
    import torch

    from synthgen.methods.rigid.model import RigidModel

    network = RigidModel.load(rigid_run, "cpu").network.train()
    batch = next(iter(synthgen.Loader(synthgen.Dataset(rigid_data, passes=["mask"]), 2)))
    optimizer = torch.optim.Adam(network.parameters(), 0.01)
    history = []
    for _ in range(20):
        torch.manual_seed(0)  # The same windows every time.
        losses = network.losses(batch)
        optimizer.zero_grad()
        sum(losses.values()).backward()
        optimizer.step()
        history.append({name: loss.item() for name, loss in losses.items()})
    for name, first in history[0].items():
        assert history[-1][name] < 0.85 * first, name
