"""A job gives the same bytes however it is run, and another job cannot add to them."""

import shutil

import numpy as np
import pytest
from helpers import SMALL, SMALL_JOB, contents, invoke, succeed

import synthgen
from synthgen import Dataset


def test_the_bytes_do_not_depend_on_the_workers_or_the_cache(reference, tmp_path, monkeypatch):
    monkeypatch.setenv("SYNTHGEN_CACHE", str(tmp_path / "cache"))
    succeed(*SMALL_JOB, "--out", tmp_path / "out", "--workers", 3)  # A new process has cached nothing in memory.
    assert contents(tmp_path / "out") == contents(reference)


def test_samples_in_memory_are_the_datasets(reference):
    spec = synthgen.load_spec("fine", {"image.width": 64, "image.height": 48, "textures.count": 4})
    data = Dataset(reference, "all")
    for index, sample in zip([77, 3], synthgen.generate(spec, [77, 3], passes=["mask"]), strict=True):
        assert sample.label == data[index].label
        np.testing.assert_array_equal(sample.image, data[index].image)


def test_a_larger_n_extends_a_dataset_and_redoes_only_its_short_shard(reference, tmp_path):
    invoke("render", *SMALL, "--n", 45, "--shard-size", 20, "--out", tmp_path, "--workers", 1)
    assert "Rendered 70 images" in invoke(*SMALL_JOB, "--out", tmp_path, "--workers", 1)
    assert contents(tmp_path) == contents(reference)
    assert "Rendered 0 images" in invoke("render", *SMALL, "--shard-size", 20, "--out", tmp_path)
    manifest = tmp_path / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"n": 110', '"n": 5000'))  # as a growth, interrupted at once
    assert "Rendered 0 images" in invoke(*SMALL_JOB, "--out", tmp_path)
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
    message = invoke(*SMALL_JOB, "--out", tmp_path, *change, status=2)
    assert all(text in message for text in named), message
    assert contents(tmp_path) == contents(reference)
