import io
import json
import pickle
import shutil
import subprocess
import sys
import tarfile

import cv2
import numpy as np
import pytest
import torch
import webdataset
from helpers import SMALL, SMALL_JOB, contents, labels_of, refuse, succeed, world_of
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import synthgen
from synthgen import Bins, Dataset, InputError
from synthgen.dataset import png
from synthgen.dataset.layout import Layout
from synthgen.farm.job import Job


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
    assert (data[3].image.shape, data[3].image.dtype) == ((48, 64, 3), np.uint8)
    with pytest.raises(IndexError):
        data[110]
    with pytest.raises(AttributeError, match="--passes depth"):
        _ = data[0].depth
    with pytest.raises(InputError, match="Did you mean 'validation'"):
        Dataset(reference, "valid")


@given(st.integers(1, 300), st.sampled_from([0, 2, 3, 10]))
def test_split_arithmetic_agrees_with_counting(n, every):
    layout = Layout(n, 7, 1, every)
    for split in ("train", "validation"):
        scenes = [i for i in range(n) if (every > 0 and i % every == every - 1) == (split == "validation")]
        assert layout.before(split, n) == len(scenes)
        assert [layout.nth(split, rank) for rank in range(len(scenes))] == scenes


def test_webdataset_reads_the_shards(reference):
    shards = [str(path) for path in sorted(reference.glob("train/*.tar"))]
    samples = list(webdataset.WebDataset(shards, shardshuffle=False).decode("rgb8"))
    assert [sample["json"] for sample in samples] == [sample.label for sample in Dataset(reference)]
    np.testing.assert_array_equal(samples[5]["jpg"], Dataset(reference)[5].image)


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_a_multi_worker_dataloader_gives_every_sample_once(reference, start):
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


def test_the_bytes_do_not_depend_on_the_workers_or_the_cache(reference, tmp_path, monkeypatch):
    monkeypatch.setenv("SYNTHGEN_CACHE", str(tmp_path / "cache"))
    succeed(*SMALL_JOB, "--out", tmp_path / "out", "--workers", 3)
    assert contents(tmp_path / "out") == contents(reference)


def test_samples_in_memory_are_the_datasets(reference):
    spec = synthgen.load_spec("fine", {"image.width": 64, "image.height": 48, "textures.count": 4})
    data = Dataset(reference, "all")
    for index, sample in zip([77, 3], synthgen.generate(spec, [77, 3], passes=["mask"]), strict=True):
        assert sample.label == data[index].label
        np.testing.assert_array_equal(sample.image, data[index].image)


def test_a_larger_n_extends_a_dataset_and_redoes_only_its_short_shard(reference, tmp_path):
    succeed("render", *SMALL, "--n", 45, "--shard-size", 20, "--out", tmp_path)
    assert "Rendered 70 images" in succeed(*SMALL_JOB, "--out", tmp_path)
    assert contents(tmp_path) == contents(reference)
    assert "Rendered 0 images" in succeed("render", *SMALL, "--shard-size", 20, "--out", tmp_path)
    manifest = tmp_path / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"n": 110', '"n": 5000'))  # as a growth, interrupted at once
    assert "Rendered 0 images" in succeed(*SMALL_JOB, "--out", tmp_path)
    assert contents(tmp_path) == contents(reference)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (
            ["--set", "camera.roll_deg=0", "--seed", 1],
            ['camera.roll_deg: {"uniform": [-8.0, 8.0]} there', "seed: 0 there"],
        ),
        (
            ["--shard-size", 10, "--passes", "depth", "--n", 50],
            ["shard_size: 20 there, 10 here", "passes", "not shrink"],
        ),
    ],
)
def test_a_different_job_is_refused_by_name_and_changes_nothing(reference, tmp_path, change, named):
    shutil.copytree(reference, tmp_path, dirs_exist_ok=True)
    message = refuse(*SMALL_JOB, "--out", tmp_path, *change)
    assert all(text in message for text in named), message
    assert contents(tmp_path) == contents(reference)


@pytest.mark.parametrize(("task", "counts"), [("coarse", [202, 202, 36]), ("tool", [50, 50]), ("fine", [60, 60, 90])])
def test_bins_are_the_papers_and_never_clip(task, counts):
    manifest = Job(world_of(task), 0, (), "raster", "cpu").manifest(Layout(1, 1, 1, 10))
    bins = Bins.of(manifest)
    assert list(bins.counts.values()) == counts
    for label in labels_of(task, 100):
        for name, centre in bins.centres(bins.classes(label["target"])).items():
            assert abs(centre - label["target"][name]) <= bins.axes[name][1] / 2 + 1e-9
    with pytest.raises(InputError, match="x, 1.5, is outside"):
        bins.classes({"x": 1.5, "y": 0, "theta": 0})


@given(st.integers(1, 9), st.integers(1, 9), st.sampled_from([(), (3,), (4,)]), st.sampled_from(["u1", "u2"]))
def test_libpng_and_pillow_read_the_pngs_that_are_written(height, width, channels, kind):
    pixels = np.random.default_rng(height).integers(0, 65536, (height, 2 * width, *channels)).astype(kind)[:, ::2]
    data = png.encode(pixels)
    Image.open(io.BytesIO(data)).verify()
    found = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    np.testing.assert_array_equal(found, pixels[..., 2::-1] if channels else pixels, strict=True)
