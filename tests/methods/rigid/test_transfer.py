"""Starting from the weights of other objects."""

import numpy as np
import pytest
import torch

from synthgen.methods.rigid.model import RigidModel
from synthgen.methods.rigid.surface_points import spread_points
from synthgen.methods.rigid.transfer import tensors_for_classes
from synthgen.training.model import trial_images


def started_from(source, objects):
    model = RigidModel(source.card.model_copy(update={"objects": objects}), torch.device("cpu"))
    model.network.load_state_dict(tensors_for_classes(source.network, model.network))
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
