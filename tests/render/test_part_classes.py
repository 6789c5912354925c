"""Where files are classes, a copy's name must lead to its own pixels, and survive storage."""

import json
import tarfile

import numpy as np
import oracles
import pytest
import trimesh
from helpers import invoke

import synthgen

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("engine", "file_count"), [("raster", 3), ("raster", 130), ("cycles", 3)])
def test_each_copys_mask_is_where_its_label_puts_its_file(engine, file_count, tmp_path):
    boxes = {f"box{index}": trimesh.creation.box([0.04 + index / 3000, 0.03, 0.02]) for index in range(file_count)}
    (tmp_path / "parts").mkdir()
    for name, box in boxes.items():
        box.export(tmp_path / f"parts/{name}.stl")
    sets = ["image={width: 96, height: 64}", "textures.count=4", "backgrounds.painted=0", "distractors=null"]
    sets += ["objects.parts.count={uniform: [5, 7]}"]
    options = [word for typed in sets for word in ("--set", typed)]
    options += ["--objects", tmp_path / "parts", "--engine", engine, "--workers", 1]
    invoke("render", "--task", "objects", "--n", 4, "--out", tmp_path / "data", *options)

    data = synthgen.Dataset(tmp_path / "data", "all")
    pixels = np.stack(np.meshgrid(np.arange(96.0), np.arange(64.0)), axis=-1).reshape(-1, 2)
    for sample in data:
        objects = sample.label["objects"]
        assert len(objects) >= 5
        meshes = {
            name: boxes[entry["class"]].copy().apply_transform(entry["base_from_object"])
            for name, entry in objects.items()
        }
        _, hit_names, _ = oracles.ray_cast(meshes, *oracles.pixel_rays(sample.label, pixels))
        for name in objects:
            is_in_mask = sample.mask.ravel() == data.manifest["mask_ids"][name]
            assert (is_in_mask != (hit_names == name)).sum() <= 1

    # Other readers take their schema from the first sample.
    with tarfile.open(tmp_path / "data/train/000000.tar") as tar:
        stored = [json.load(tar.extractfile(member)) for member in tar if member.name.endswith(".json")]
    keys = [[(name, list(entry)) for name, entry in label["objects"].items()] for label in stored]
    assert all(each == keys[0] for each in keys)
    assert len(keys[0]) < 20
