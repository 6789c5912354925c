"""Every pass keeps to the interface, and a new one needs only its file and its name in the registry."""

import os
import shutil
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import ROOT, SMALL

from synthgen.dataset import png
from synthgen.dataset.sample import decode, encode_passes
from synthgen.farm.job import versions
from synthgen.passes.interface import PassInputs
from synthgen.passes.registry import PASSES, load_pass

# The example in docs/development.md.
DISPARITY = '''
"""The `disparity` pass: one over the depth. 0 is nothing."""

import numpy as np

from synthgen.passes.interface import LabelPass, PassInputs


def compute(inputs: PassInputs) -> np.ndarray:
    depth = inputs.buffers["depth"]
    return np.divide(1, depth, out=np.zeros_like(depth), where=depth > 0)


PASS = LabelPass(
    buffers=("depth",),
    compute=compute,
    encode=lambda values: np.rint(values * 1000).clip(0, 65535).astype(np.uint16),
    decode=lambda stored: stored / np.float32(1000),
    draw=lambda values: np.dstack([(values * 50).clip(0, 255).astype(np.uint8)] * 3),
)
'''
USE_DISPARITY = """
import sys
import numpy as np
import synthgen
from synthgen.cli.main import main
from synthgen.viewing.sheet import contact_sheet

main(["render", *sys.argv[1:], "--n", "1", "--out", "data"], standalone_mode=False)
data = synthgen.Dataset("data")
code = data.manifest["versions"]["code"]
np.savez("results.npz", disparity=data[0].disparity, depth=data[0].depth, sheet=contact_sheet(data), code=code)
"""


def inputs_of_a_wall(max_mask_id=7):
    """A wall 2 m ahead fills the view of a perfect depth sensor."""
    buffers = {
        "mask": np.full((6, 9), max_mask_id, np.float32),
        "depth": np.full((6, 9), 2, np.float32),
        "normals": np.full((6, 9, 3), [0, 0, -1], np.float32),
        "coords": np.full((6, 9, 3), [0, 0.25, 1], np.float32),
    }
    for buffer in buffers.values():
        buffer.flags.writeable = False
    K = np.array([[9, 0, 4], [0, 9, 2.5], [0, 0, 1]])
    camera = SimpleNamespace(K=K, noise_seed=1, depth_sensor=np.array([0, 0, 0, 0, np.pi / 2, 0, 10]))
    return PassInputs(buffers, camera, max_mask_id)


@pytest.mark.parametrize("name", PASSES)
def test_a_pass_comes_back_from_its_file_and_is_drawn_from_the_buffers_that_it_names(name):
    label_pass = load_pass(name)
    inputs = inputs_of_a_wall()
    inputs.buffers = {buffer: inputs.buffers[buffer] for buffer in label_pass.buffers}
    values = decode(encode_passes([name], inputs))[name]
    np.testing.assert_allclose(values, label_pass.compute(inputs), atol=1e-3)
    assert values.any()
    picture = label_pass.draw(values)
    assert picture.shape == (6, 9, 3)
    assert picture.dtype == np.uint8


@pytest.mark.parametrize(("max_mask_id", "dtype"), [(255, np.uint8), (256, np.int32)])
def test_a_mask_holds_the_highest_id(max_mask_id, dtype):
    mask = decode(encode_passes(["mask"], inputs_of_a_wall(max_mask_id))).mask
    np.testing.assert_array_equal(mask, np.full((6, 9), max_mask_id, dtype), strict=True)


def test_a_pass_that_only_the_writer_knew_is_read_as_its_integers():
    assert decode({"flow.png": png.encode(np.array([[3, 60000]], np.uint16))}).flow.tolist() == [[3, 60000]]


@pytest.mark.slow
def test_a_new_pass_is_one_file_and_one_name(tmp_path):
    shutil.copytree(ROOT / "synthgen", tmp_path / "synthgen")
    for shipped in ("assets", "configs", "scenes"):
        (tmp_path / shipped).symlink_to(ROOT / shipped)
    (tmp_path / "synthgen/passes/disparity.py").write_text(DISPARITY)
    registry = tmp_path / "synthgen/passes/registry.py"
    registry.write_text(registry.read_text().replace('"coords"', '"coords", "disparity"'))

    command = [sys.executable, "-c", USE_DISPARITY, *SMALL, "--passes", "depth,disparity"]
    subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(tmp_path)}, check=True)

    results = np.load(tmp_path / "results.npz")
    np.testing.assert_allclose(1 / results["disparity"], results["depth"], rtol=0.01)
    last_tile = results["sheet"][:, -64:, 0]
    np.testing.assert_allclose(last_tile, np.minimum(50 * results["disparity"], 255), atol=1)
    assert results["code"] != versions()["code"]
