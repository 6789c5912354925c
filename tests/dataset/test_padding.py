"""Labels are stored with one schema, and restored exactly."""

import json

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.parquet
import pytest
from helpers import world_of
from varying_labels import AMONG, EVERYTHING_VARIES, KEEP_ALL, RARE, WEDGE, assert_holds, flatten

from synthgen.dataset.padding import load_label, strip_placeholders
from synthgen.farm.job import Job
from synthgen.farm.members import encode_frame
from synthgen.render.frame import Frame
from synthgen.sampling.labels import labels
from synthgen.sampling.sampler import sample

RANDOMIZER = """
def change(scene, rng):
    block = scene.part("block")
    if rng.random() < 0.5:
        scene.scale[block, 1] = scene.scale[block, 0]
    if rng.random() < 0.5:
        scene.cameras.distortion[:] = 0
    if rng.random() < 0.5:
        scene.shape[scene.part("wedge")] = -1
"""


def stored_labels(world, n, format_version=2):
    """Pairs of a label and its JSON file, without rendering."""
    job = Job(world, 1, (), "raster", "cpu", format_version)
    scenes = sample(world, 1, range(n))
    for row, views in enumerate(labels(world, scenes)):
        for view, label in enumerate(views):
            image = np.zeros((8, 8, 3), np.uint8)
            frame = Frame(row=row, view=view, camera=scenes.cameras[row, view], image=image, buffers={})
            yield label, encode_frame(job, scenes, frame, label)["json"]


def assert_padded_and_restored(world):
    pairs = list(stored_labels(world, 30))
    assert len({tuple(flatten(label)) for label, _ in pairs}) > 1
    assert len({pa.array([json.loads(stored)]).type for _, stored in pairs}) == 1
    assert len({tuple(flatten(json.loads(stored))) for _, stored in pairs}) == 1
    for label, stored in pairs:
        assert_holds(flatten(json.loads(stored)), flatten(label))
        assert load_label(stored) == label
        assert strip_placeholders(stored) == orjson.dumps(label)


@pytest.mark.slow
@pytest.mark.parametrize(
    "overrides",
    [
        {"objects.ball": {"shape": "sphere", "size_mm": 30, "count": RARE, "place": {"radius_m": 0.5}}},
        {"objects.block.shape": ["box", "cylinder"]},
        {"objects.block.size_mm": {"choice": [30, 60]}},
        {"camera.lens.k1": {"choice": [0, 0.05]}},
        KEEP_ALL | {"camera.calibrated": [AMONG], "labels.extras": ["boxes"], "robot.pose": "tool_down"},
        EVERYTHING_VARIES,
    ],
    ids=["count", "shape", "square", "lens", "tool's box", "everything"],
)
def test_stored_labels_have_one_schema_and_are_restored_exactly(overrides):
    assert_padded_and_restored(world_of("coarse", overrides))


def test_what_a_randomizer_varies_is_padded_too(tmp_path):
    (tmp_path / "mine.py").write_text(RANDOMIZER)
    overrides = {"objects.wedge": WEDGE, "camera.lens.k1": 0.01, "randomizers": f"{tmp_path}/mine.py:change"}
    assert_padded_and_restored(world_of("coarse", overrides))


def test_a_randomizer_alone_brings_no_placeholder_for_distortion(tmp_path):
    (tmp_path / "mine.py").write_text(RANDOMIZER)
    world = world_of("coarse", {"objects.wedge": WEDGE, "randomizers": f"{tmp_path}/mine.py:change"})
    ((_, stored),) = stored_labels(world, 1)
    assert "distortion" not in json.loads(stored)["camera"]


@pytest.mark.parametrize(
    ("task", "overrides", "format_version"),
    [("coarse", None, 2), ("tool", None, 2), ("fine", None, 2), ("coarse", EVERYTHING_VARIES, 1)],
)
def test_fixed_keys_and_format_1_get_no_placeholders(task, overrides, format_version):
    for label, stored in stored_labels(world_of(task, overrides), 6, format_version):
        assert stored == orjson.dumps(label)
