"""Training on several datasets at once."""

import itertools
import shutil
from collections import Counter

import numpy as np
import pytest
from helpers import SMALL, invoke
from linear_model import LinearNetwork, train_linear, weights_of

import synthgen
from synthgen import Dataset, InputError
from synthgen.training.mix import DatasetMix

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def other(tmp_path_factory):
    """Two shards of other scenes than the reference's, with nine training samples in each."""
    out = tmp_path_factory.mktemp("other") / "dataset"
    invoke("render", *SMALL, "--n", 20, "--shard-size", 10, "--seed", 7, "--workers", 1, "--out", out)
    return out


def test_an_epoch_has_each_sample_as_often_as_its_dataset_is_named(reference, other):
    large = Dataset(reference)
    small = Dataset(other)
    seen = Counter()
    for batch in synthgen.Loader(DatasetMix([small, large, small]), 5):
        for image, manifest in zip(batch.image.numpy(), batch.manifests, strict=True):
            seen[manifest["seed"], image.tobytes()] += 1
    expected = {(0, sample.image.tobytes()): 1 for sample in large}
    expected |= {(7, sample.image.tobytes()): 2 for sample in small}
    assert seen == expected


def test_a_mixed_run_resumes_on_the_shards_that_it_began_with(reference, other, tmp_path, monkeypatch):
    growing = tmp_path / "growing"
    shutil.copytree(other, growing)
    (growing / "train/000001.tar").unlink()
    datasets = [reference, growing, growing]
    train_linear(datasets, tmp_path / "unbroken", images=160, partial=True)

    steps = itertools.count()
    losses = LinearNetwork.losses

    def interrupt_halfway(network, batch):
        if next(steps) == 11:
            raise KeyboardInterrupt
        return losses(network, batch)

    monkeypatch.setattr(LinearNetwork, "losses", interrupt_halfway)
    with pytest.raises(KeyboardInterrupt):
        train_linear(datasets, tmp_path / "run", images=160, partial=True)
    shutil.copy(other / "train/000001.tar", growing / "train")
    with pytest.raises(InputError, match="number of datasets: 3 there, 2 here"):
        train_linear(datasets[:2], tmp_path / "run", images=160, partial=True)
    with pytest.raises(InputError, match="dataset 3: seed: 7 there, 0 here"):
        train_linear([reference, growing, reference], tmp_path / "run", images=160, partial=True)

    train_linear(datasets, tmp_path / "run", images=160, partial=True)
    assert next(steps) < 25  # Beginning again would have made 32.
    np.testing.assert_array_equal(weights_of(tmp_path / "run"), weights_of(tmp_path / "unbroken"))


def test_datasets_that_disagree_are_refused_before_a_folder_is_made(reference, rigid_data, tmp_path):
    message = invoke("train", rigid_data, reference, "--out", tmp_path / "run", status=2)
    assert 'image: "320 x 240" there, "64 x 48" here' in message
    assert "has no robot" in invoke("train", reference, rigid_data, "--out", tmp_path / "run", status=2)
    with pytest.raises(InputError, match="at least one dataset"):
        synthgen.train([], tmp_path / "run")
    assert not (tmp_path / "run").exists()
