"""Every reader that the docs name gets every label, although the labels' keys vary between samples."""

import json
import os
import subprocess
import sys

import numpy as np
import orjson
import pyarrow.parquet
import pytest
from helpers import labels_of
from release import FIXTURES
from varying_labels import EVERYTHING_VARIES, assert_holds, flatten

import synthgen
from synthgen import Dataset
from synthgen.dataset import png
from synthgen.formats.parquet import export_parquet

pytestmark = pytest.mark.slow

HUGGING_FACE = """
import datasets, json, sys
import numpy as np
from synthgen.dataset import png

new, old, every_pass = sys.argv[1:]
found = {}
for streaming in (False, True):
    splits = datasets.load_dataset("webdataset", data_dir=new, streaming=streaming)
    found[f"new {streaming}"] = {name: [row["json"] for row in rows] for name, rows in splits.items()}
    features = datasets.Features({"json": datasets.Json(), "jpg": datasets.Image()})
    splits = datasets.load_dataset("webdataset", data_dir=old, features=features, streaming=streaming)
    found[f"old {streaming}"] = {name: [row["json"] for row in rows] for name, rows in splits.items()}
    rows = datasets.load_dataset("webdataset", data_dir=every_pass, streaming=streaming)["validation"]
    row = next(iter(rows.cast_column("normals.png", datasets.Image(decode=False))))
    passes = [np.array(row["depth.png"]), png.decode(row["normals.png"]["bytes"])]
    found[f"passes {streaming}"] = [values.tolist() for values in passes]
print(json.dumps(found))
"""


@pytest.fixture(scope="module")
def varied(tmp_path_factory):
    """A dataset, and its labels as the sampler makes them."""
    out = tmp_path_factory.mktemp("varied") / "dataset"
    spec = synthgen.load_spec("coarse", EVERYTHING_VARIES | {"textures.count": 4})
    synthgen.render_dataset(spec, out, n=18, shard_size=6, seed=5, workers=1)
    return out, labels_of("coarse", 18, EVERYTHING_VARIES, seed=5)


def test_our_readers_give_no_placeholders(varied):
    folder, expected = varied
    data = Dataset(folder, "all")
    assert [sample.label for sample in data] == expected
    assert [data.label(index) for index in range(len(data))] == expected
    assert next(iter(synthgen.Loader(data, len(data), shuffle=False))).label == expected
    encoded = [label for shard in data.shards for label in data.encoded_labels(shard)]
    assert sorted(encoded) == sorted(map(orjson.dumps, expected))


def test_the_parquet_table_holds_every_label_and_no_placeholder(varied, tmp_path):
    folder, expected = varied
    export_parquet(folder, tmp_path / "labels.parquet")
    rows = pyarrow.parquet.read_table(tmp_path / "labels.parquet").to_pylist()
    for row, label in zip(rows, expected, strict=True):
        del row["split"]
        found = {path.replace(".", "/"): value for path, value in flatten(row).items() if value is not None}
        assert found == flatten(label)


def assert_batches_hold(batches, expected):
    import torch

    flat = [flatten(batch["label"]) for batch in batches]
    assert len({tuple(batch) for batch in flat}) == 1
    columns = {path: torch.cat([batch[path] for batch in flat]).tolist() for path in flat[0]}
    assert len(columns["/scene"]) == len(expected)
    for row, label in enumerate(expected):
        assert_holds({path: column[row] for path, column in columns.items()}, flatten(label))


@pytest.mark.parametrize(("batch_size", "start"), [(1, None), (7, "fork"), (36, "spawn")])
def test_a_plain_dataloader_gives_every_label_in_one_form(varied, batch_size, start):
    from torch.utils.data import ConcatDataset, DataLoader, Subset

    folder, expected = varied
    data = Dataset(folder, "all")
    joined = ConcatDataset([Subset(data, range(10)), Subset(data, range(10, len(data)))])
    batches = list(DataLoader(joined, batch_size, num_workers=int(bool(start)), multiprocessing_context=start))
    assert_batches_hold(batches, expected)
    if start:  # Each storage keeps a file open.
        assert len({tensor.untyped_storage().data_ptr() for tensor in flatten(batches[0]["label"]).values()}) <= 3


def test_a_plain_dataloader_gives_every_label_of_format_1():
    from torch.utils.data import DataLoader

    data = Dataset(FIXTURES / "own_files", "all", partial=True)
    expected = [sample.label for sample in data]
    assert {len(label["objects"]) for label in expected} == {2, 3}
    assert_batches_hold(list(DataLoader(data, 2)), expected)


def test_labels_with_fixed_keys_are_batched_as_pytorch_batches_dicts():
    import torch
    from torch.utils.data import DataLoader, default_collate

    data = Dataset(FIXTURES / "half_finished", partial=True)
    ours = flatten(next(iter(DataLoader(data, len(data)))))
    theirs = flatten(default_collate([dict(sample) for sample in data]))
    assert list(ours) == list(theirs)
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)


def test_a_key_that_one_of_two_datasets_lacks_is_kept():
    from torch.utils.data import default_collate

    coarse = Dataset(FIXTURES / "every_pass", passes=["depth"])[0]
    fine = Dataset(FIXTURES / "half_finished", partial=True, passes=())[0]
    batch = default_collate([coarse, fine])
    assert batch.label["tool"] == [None, fine.label["tool"]]
    assert batch.label["target"]["x"].tolist() == [coarse.label["target"]["x"], fine.label["target"]["x"]]
    assert batch.depth[0] is coarse.depth


def stored_passes():
    """The depth and normals of the first validation sample of `every_pass`, as the integers that are stored."""
    first = Dataset(FIXTURES / "every_pass", "validation")[0]
    return [np.round(first.depth / 0.0005).tolist(), np.round(32768 + 32767 * first.normals).tolist()]


def test_hugging_face_datasets_gets_every_label_and_all_16_bits(varied, tmp_path):
    folder, expected = varied
    # The schema comes from the first five samples of a split, and those have no wedge.
    for split in ("train", "validation"):
        assert not any("wedge" in Dataset(folder, split).label(index)["objects"] for index in range(5))
    assert any("wedge_2" in label["objects"] for label in expected)
    offline = os.environ | {"HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    command = [sys.executable, "-c", HUGGING_FACE, folder, FIXTURES / "own_files", FIXTURES / "every_pass"]
    found = json.loads(subprocess.check_output(command, env=offline))
    for streaming in (False, True):
        assert found[f"passes {streaming}"] == stored_passes()
        for split in ("train", "validation"):
            in_split = [label for label in expected if (label["scene"] % 3 == 2) == (split == "validation")]
            for row, label in zip(found[f"new {streaming}"][split], in_split, strict=True):
                assert_holds(flatten(row), flatten(label))
            old = Dataset(FIXTURES / "own_files", split, partial=True)
            for row, sample in zip(found[f"old {streaming}"][split], old, strict=True):
                assert flatten(row) == pytest.approx(flatten(sample.label), abs=1e-9)


def test_webdataset_gets_every_label_and_all_16_bits(varied):
    import webdataset
    from torch.utils.data import DataLoader

    def read(folder):
        shards = [str(path) for path in sorted(folder.glob("validation/*.tar"))]
        samples = webdataset.WebDataset(shards, shardshuffle=False)
        return samples.decode(webdataset.handle_extension("png", png.decode), "rgb8")

    first = next(iter(read(FIXTURES / "every_pass")))
    assert [first["depth.png"].tolist(), first["normals.png"].tolist()] == stored_passes()
    folder, expected = varied
    batches = [{"label": batch["json"]} for batch in DataLoader(read(folder), 5)]
    assert_batches_hold(batches, [label for label in expected if label["scene"] % 3 == 2])
