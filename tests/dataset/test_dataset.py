"""Reading a rendered dataset."""

import io
import json
import pickle
import subprocess
import sys
import tarfile

import numpy as np
import pytest
from PIL import Image

from synthgen import Dataset, InputError


def test_the_reader_gives_what_tarfile_and_pillow_find(reference):
    for split, scenes in (("train", [i for i in range(110) if i % 10 != 9]), ("validation", range(9, 110, 10))):
        files = {}
        for path in sorted((reference / split).glob("*.tar")):
            with tarfile.open(path) as tar:
                files |= {member.name: tar.extractfile(member).read() for member in tar}
        data = Dataset(reference, split)
        assert len(data) == len(scenes) == len(files) / 3
        for scene, sample in zip(scenes, data, strict=True):
            assert sample.label == json.loads(files[f"{scene:09d}-00.json"])
            assert sample.label["scene"] == scene
            np.testing.assert_array_equal(sample.image, Image.open(io.BytesIO(files[f"{scene:09d}-00.jpg"])))
            np.testing.assert_array_equal(sample.mask, Image.open(io.BytesIO(files[f"{scene:09d}-00.mask.png"])))


def test_indexing_works_as_for_a_list(reference):
    data = pickle.loads(pickle.dumps(Dataset(reference, "all")))
    assert [data.label(i)["scene"] for i in (np.int64(59), 0, -1)] == [59, 0, 109]
    assert data[3].image.shape == (48, 64, 3)
    assert data[3].image.dtype == np.uint8
    with pytest.raises(IndexError):
        data[110]
    with pytest.raises(AttributeError, match="--passes depth"):
        _ = data[0].depth
    with pytest.raises(InputError, match="Did you mean 'validation'"):
        Dataset(reference, "valid")


def test_webdataset_reads_the_shards(reference):
    import webdataset

    shards = [str(path) for path in sorted(reference.glob("train/*.tar"))]
    samples = list(webdataset.WebDataset(shards, shardshuffle=False).decode("rgb8"))
    assert [sample["json"] for sample in samples] == [sample.label for sample in Dataset(reference)]
    np.testing.assert_array_equal(samples[5]["jpg"], Dataset(reference)[5].image)


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_a_multi_worker_dataloader_gives_every_sample_once(reference, start):
    import torch

    data = Dataset(reference)
    first = data[0]
    batches = list(torch.utils.data.DataLoader(data, 16, shuffle=True, num_workers=2, multiprocessing_context=start))
    scenes = torch.cat([batch.label["scene"] for batch in batches])
    assert sorted(scenes.tolist()) == [i for i in range(110) if i % 10 != 9]
    np.testing.assert_array_equal(torch.cat([batch.image for batch in batches])[scenes.argmin()], first.image)


def test_reading_imports_neither_blender_nor_torch(reference):
    code = f"import sys, synthgen; synthgen.Dataset({str(reference)!r})[0]; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "simplejpeg" in loaded
    assert not {"bpy", "torch", "trimesh", "pydantic"} & set(loaded)


def test_the_beginning_of_a_splits_name_suggests_that_split(reference):
    with pytest.raises(InputError, match="Did you mean 'validation'"):
        Dataset(reference, "val")
