"""The loader's batches: their content, their order, resuming, and sharing among ranks."""

import itertools
import json
import subprocess
import sys

import numpy as np
import pyarrow.parquet
import pytest
from helpers import invoke
from hypothesis import given, settings
from hypothesis import strategies as st

import synthgen
from synthgen import Dataset, InputError

RANK = """
import json, sys, torch, synthgen
folder, dataset, rank = sys.argv[1:]
torch.distributed.init_process_group("gloo", init_method=f"file://{folder}/meet", rank=int(rank), world_size=2)
seen = []
for batch in synthgen.Loader(synthgen.Dataset(dataset), 8, seed=3):
    torch.distributed.all_reduce(torch.ones(1))  # hangs if the ranks' counts differ
    seen.append(batch.index.tolist())
print(json.dumps(seen))
"""


def indices(batches):
    return [batch.index.tolist() for batch in batches]


def test_a_batch_holds_the_datasets_samples(reference):
    data = Dataset(reference)
    batch = next(iter(synthgen.Loader(data, 5)))
    for row, index in enumerate(batch.index.tolist()):
        np.testing.assert_array_equal(batch.image[row], data[index].image)
        np.testing.assert_array_equal(batch.mask[row], data[index].mask)
        assert batch.label[row] == data[index].label
        assert batch.target["theta"][row] == pytest.approx(data[index].label["target"]["theta"])


def test_the_shuffle_is_global_seeded_and_new_each_epoch(reference):
    loader = synthgen.Loader(Dataset(reference), 11, seed=1)
    first = indices(loader)
    second = indices(loader)
    assert len(loader) == 9
    assert sorted(itertools.chain(*first)) == sorted(itertools.chain(*second)) == list(range(99))
    assert first == indices(synthgen.Loader(Dataset(reference), 11, seed=1, threads=1)) != second
    assert first != indices(synthgen.Loader(Dataset(reference), 11, seed=2))
    shards_in_first_batch = {index // 18 for index in first[0]}  # A shard has 18 training samples.
    assert len(shards_in_first_batch) >= 4


@settings(max_examples=15)
@given(st.integers(1, 16), st.integers(1, 3), st.integers(0, 25), st.booleans())
def test_resuming_gives_exactly_what_was_still_to_come(reference, batch_size, ranks, stop, drop_last):
    data = Dataset(reference, passes=())

    def new():
        return synthgen.Loader(data, batch_size, drop_last=drop_last, rank=ranks - 1, ranks=ranks)

    def take(loader, count):
        endless = itertools.chain.from_iterable(itertools.repeat(loader))
        return indices(itertools.islice(endless, count))

    interrupted = new()
    before = take(interrupted, stop)
    resumed = new()
    resumed.load_state_dict(json.loads(json.dumps(interrupted.state_dict())))
    assert before + take(resumed, 12) == take(new(), stop + 12)


def test_two_gloo_ranks_get_equal_counts_of_different_samples(reference, tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    commands = [[sys.executable, "-c", RANK, tmp_path, reference, rank] for rank in "01"]
    ranks = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for command in commands]
    outputs = [rank.communicate(timeout=120)[0] for rank in ranks]
    seen = np.array([json.loads(output.splitlines()[-1]) for output in outputs])
    assert seen.shape == (2, 6, 8)
    assert len(np.unique(seen)) == 96
    # At each step, the two together have the batch that one rank would have alone.
    alone = indices(synthgen.Loader(Dataset(reference), 16, seed=3))
    np.testing.assert_array_equal(np.sort(np.hstack(seen)), np.sort(alone))


def test_without_dropping_every_sample_comes_and_a_too_large_batch_is_refused(reference):
    data = Dataset(reference, "validation")
    shares = [indices(synthgen.Loader(data, 4, drop_last=False, rank=rank, ranks=2)) for rank in (0, 1)]
    assert np.unique(shares).tolist() == list(range(11))
    with pytest.raises(InputError, match="cannot fill a batch of 12"):
        synthgen.Loader(data, 12)


def test_all_labels_make_one_table(reference, tmp_path):
    invoke("export", reference, "--format", "parquet", "--out", tmp_path / "labels.parquet")
    table = pyarrow.parquet.read_table(tmp_path / "labels.parquet").to_pylist()
    assert [row["scene"] for row in table if row["split"] == "validation"] == list(range(9, 110, 10))
    for row, sample in zip(table, Dataset(reference, "all"), strict=True):
        assert row["target.x"] == sample.label["target"]["x"]
        assert row["camera.K"] == sample.label["camera"]["K"]
        assert row["objects.robot.joints.joint_2"] == sample.label["objects"]["robot"]["joints"]["joint_2"]
