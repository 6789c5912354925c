"""The rigid network as ONNX files."""

import json

import numpy as np
import pytest
import trimesh
from helpers import ROOT, invoke
from scipy.spatial import cKDTree

import synthgen


def test_the_files_give_pytorchs_outputs_and_points_in_the_parts_own_frame(rigid_run, rigid_data, tmp_path):
    import onnxruntime

    from synthgen.methods.rigid.model import RigidModel

    assert "close_up.onnx" in invoke("export", rigid_run, "--format", "onnx", "--out", tmp_path / "onnx")
    model = RigidModel.load(rigid_run, "cpu")
    images = np.stack([synthgen.Dataset(rigid_data)[index].image for index in range(2)])
    feeds = {
        "detect": {"images": images[:, :48, :80].copy()},
        "close_up": {"windows": images[:, :48, :48].copy(), "class_indices": np.array([1, 0])},
    }
    for graph, feed in feeds.items():
        file = tmp_path / f"onnx/{graph}.onnx"
        session = onnxruntime.InferenceSession(file)
        expected = model.run(graph, *feed.values())
        outputs = dict(zip(expected, session.run(list(expected), feed), strict=True))
        assert np.ptp(expected["votes"]) > 0.01
        for name, values in expected.items():
            np.testing.assert_allclose(outputs[name], values, atol=1e-4, err_msg=name)
        assert str(ROOT).encode() not in file.read_bytes()

    metadata = session.get_modelmeta().custom_metadata_map
    assert json.loads(metadata["windows"])["side"] == 48
    part = json.loads(metadata["classes"])[1]
    points = part["centre"] + part["diameter"] * outputs["points"][0]
    surface, _ = trimesh.sample.sample_surface(trimesh.load(ROOT / f"assets/parts/{part['name']}.stl"), 20000, seed=0)
    assert cKDTree(surface).query(points)[0].max() < 0.03 * part["diameter"]


def test_a_graph_that_disagrees_is_not_written(rigid_run, tmp_path, monkeypatch):
    from synthgen.methods.export_onnx import export_onnx
    from synthgen.training import onnx_conversion

    monkeypatch.setattr(onnx_conversion, "_TOLERANCE", 0)
    with pytest.raises(synthgen.SynthgenError, match="differs from PyTorch's"):
        export_onnx(rigid_run, tmp_path / "onnx")
    assert not list(tmp_path.iterdir())
