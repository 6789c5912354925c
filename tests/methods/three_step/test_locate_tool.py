"""`synthgen locate --tool`, with the shipped networks on a rendered benchmark scene."""

import json

import numpy as np
import pytest
from helpers import invoke
from PIL import Image

import synthgen
from synthgen.errors import InputError


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    out = tmp_path_factory.mktemp("lab") / "dataset"
    invoke("render", "--task", "lab", "--n", 1, "--seed", 7, "--workers", 1, "--out", out)
    return list(synthgen.Dataset(out, "all"))


@pytest.mark.slow
@pytest.mark.parametrize("step", [1, 2], ids=["clamp above the block", "clamp turned"])
def test_the_tools_millimetres_and_degrees_give_the_true_pose(samples, tmp_path, step):
    views = [sample for sample in samples if sample.label["step"] == step]
    files = [tmp_path / f"{index}.jpg" for index in range(len(views))]
    for view, file in zip(views, files, strict=True):
        Image.fromarray(view.image).save(file, quality=95)
    base_from_tool = np.array(views[0].label["tool"]["base_from_tool"])
    x_mm, y_mm = 1000 * base_from_tool[:2, 3]
    heading_deg = np.degrees(np.arctan2(base_from_tool[1, 0], base_from_tool[0, 0]))

    printed = invoke("locate", *files, "--tool", x_mm, y_mm, heading_deg, "--json", "pose.json", cwd=tmp_path)
    answer = json.loads((tmp_path / "pose.json").read_text())
    truth = views[0].label["target"]
    assert "fine step" in printed
    assert answer["step"] == "fine"
    assert (answer["x"], answer["y"]) == pytest.approx((truth["x"], truth["y"]), abs=0.008)
    assert abs(np.sin(answer["theta"] - truth["theta"])) < np.radians(3)
    true_tips = np.array([view.label["tool"]["pixel"] for view in views])
    assert np.array(answer["tips"]) == pytest.approx(true_tips, abs=15)


def test_the_library_refuses_a_tool_pose_in_millimetres():
    with pytest.raises(InputError, match="x and y in metres"):
        synthgen.Locator().fine([np.zeros((8, 8, 3), np.uint8)], tool=(310, -45, 0.5))
