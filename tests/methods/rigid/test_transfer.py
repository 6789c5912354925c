"""Starting from the weights of other objects."""

import numpy as np
import pytest
import torch

import synthgen
from synthgen.methods.rigid.model import RigidModel
from synthgen.methods.rigid.surface_points import spread_points
from synthgen.training.model import trial_images


def started_from(source, objects):
    model = RigidModel(source.card.model_copy(update={"objects": objects}), torch.device("cpu"))
    model.network.load_state_dict(model.starting_tensors(source))
    return model


def close_up(model, class_index):
    side = model.card.settings.side
    return model.run("close_up", trial_images(1, side, side), np.array([class_index]))


@pytest.fixture(scope="module")
def source(rigid_run):
    return RigidModel.load(rigid_run, "cpu")


def test_an_object_keeps_what_was_learnt_of_it_at_another_place_in_the_list(source):
    bracket, _, bolt = source.card.objects
    expected = close_up(source, 2)
    outputs = close_up(started_from(source, [bolt, bracket]), 0)
    for name in ("votes", "mask", "queries", "keys", "points"):
        np.testing.assert_allclose(outputs[name], expected[name], atol=1e-6, err_msg=name)
    odds = outputs["classes"][..., 1] / outputs["classes"][..., 0]
    np.testing.assert_allclose(odds, expected["classes"][..., 3] / expected["classes"][..., 0], rtol=1e-4)


def test_another_shape_under_a_known_name_starts_afresh_with_its_own_points(source):
    bracket, flange, bolt = source.card.objects
    renamed = flange.model_copy(update={"name": bracket.name})
    outputs = close_up(started_from(source, [renamed, flange, bolt]), 0)
    np.testing.assert_allclose(outputs["points"][0], spread_points(flange), atol=1e-6)
    assert close_up(source, 0)["queries"].any()
    assert not outputs["queries"].any()


def test_training_from_a_run_of_other_objects_has_its_own_objects_points(source, rigid_data, tmp_path):
    bracket, _, bolt = source.card.objects
    started_from(source, [bolt, bracket]).save(tmp_path / "other.safetensors")
    overrides = {"network.rigid": source.card.settings.model_dump(), "batch_size": 4}
    options = {"start_from": tmp_path / "other.safetensors", "images": 4, "device": "cpu"}
    synthgen.train(rigid_data, tmp_path / "run", overrides=overrides, **options)
    trained = RigidModel.load(tmp_path / "run", "cpu")
    for index, each in enumerate(trained.card.objects):
        np.testing.assert_allclose(close_up(trained, index)["points"][0], spread_points(each), atol=1e-6)


def test_a_stem_that_was_trained_is_not_frozen_without_its_batch_norms(source):
    recipe = source.card.recipe.model_dump()
    recipe["network"]["rigid"]["pretrained"] = True
    card = type(source.card)(recipe=recipe, objects=source.card.objects)
    with pytest.raises(synthgen.InputError, match="--set network.rigid.pretrained=false"):
        RigidModel(card, torch.device("cpu")).starting_tensors(source)
