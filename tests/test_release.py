"""What release 0.1.0 stored still opens, and its seeds still draw the same scenes."""

import numpy as np
import pytest
import release
from release import FIXTURES

import synthgen
from synthgen.dataset.store import open_store
from synthgen.dataset.survey import verify_dataset
from synthgen.methods.dense.model import DenseModel
from synthgen.methods.jointed.model import PartsModel

SAMPLES = release.read("samples.json")
SCENES = release.read("scenes.json")


def assert_same_label(found, wanted, key="label"):
    """Numbers may differ in their last bits between processors, and a grazing ray may then change a share."""
    if isinstance(wanted, dict):
        assert found.keys() == wanted.keys(), key
        for name in wanted:
            assert_same_label(found[name], wanted[name], f"{key}.{name}")
    else:
        tolerance = 0.02 if key.endswith(".visible") else 1e-6
        np.testing.assert_allclose(found, wanted, rtol=0, atol=tolerance, err_msg=key)


@pytest.mark.parametrize("name", SAMPLES)
def test_a_dataset_of_the_first_release_opens_whole(name):
    found = release.sample_summaries(FIXTURES / name)
    assert len(found) == len(SAMPLES[name]) == 6
    for summary, stored in zip(found, SAMPLES[name], strict=True):
        wanted = dict(stored)
        assert summary.pop("label") == wanted.pop("label")
        assert summary == pytest.approx(wanted, rel=1e-4)
    unfinished = {1: "has not been rendered"} if name in ("half_finished", "own_files") else {}
    assert verify_dataset(open_store(FIXTURES / name)) == unfinished


@pytest.mark.parametrize("preset", SCENES)
def test_a_seed_draws_the_scenes_that_it_drew_in_the_first_release(preset):
    found = release.scene_summary(preset)
    np.testing.assert_allclose(found["sums"], SCENES[preset]["sums"], rtol=0, atol=1e-4)
    for label, wanted in zip(found["labels"], SCENES[preset]["labels"], strict=True):
        assert_same_label(label, wanted)


@pytest.mark.parametrize(("design", "wanted"), release.read("answers.json").items(), ids=lambda value: str(value)[:10])
def test_weights_of_the_first_release_give_the_same_answers(design, wanted, tmp_path):
    kind = {"dense": DenseModel, "parts": PartsModel}.get(design, synthgen.Model)
    model = kind.load(release.unpacked_weights(design, tmp_path), "cpu")
    assert np.ptp(wanted) > 0.01
    np.testing.assert_allclose(release.network_answer(design, model.network), wanted, rtol=1e-3, atol=1e-3)
