"""The scores of a block's pose, from answers whose errors are known."""

import json
from typing import ClassVar

import numpy as np
import pytest
from beliefs import BLANK_IMAGE_AND_WINDOW, COARSE, FINE, close_up_view, gaussian_belief, pose_in_tool_frame
from helpers import invoke
from lab_fixtures import POSES, VIEWS, block_pose, tool_pose

import synthgen
from synthgen.dataset import cases
from synthgen.dataset.cases import Case, CaseImage, read_cases
from synthgen.errors import InputError
from synthgen.evaluate.block.evaluated_method import EvaluatedMethod
from synthgen.evaluate.block.predictions import Predictions
from synthgen.evaluate.block.run import run_evaluation
from synthgen.evaluate.block.scores import wilson_interval
from synthgen.formats.unloc import read_unloc
from synthgen.geometry.planar import Pose
from synthgen.methods.three_step.belief import Belief
from synthgen.methods.three_step.steps import View, fuse

pytest_plugins = ["lab_fixtures"]


def score_csv(test_set, tmp_path, text):
    (tmp_path / "answers.csv").write_bytes(text.encode())
    return run_evaluation(Predictions(test_set, tmp_path / "answers.csv")).summary()


def leaf_scores(tree):
    if "misses" in tree:
        return [tree]
    return [score for below in tree.values() for score in leaf_scores(below)]


@pytest.mark.slow
@pytest.mark.parametrize("layout", ["shards", "unloc"])
def test_perfect_beliefs_about_each_view_score_100_percent(lab, lab_unloc, lab_labels, layout):
    class Perfect(EvaluatedMethod):
        stages = frozenset(["coarse", "fine"])
        models: ClassVar = {}

        def estimate(self, stage, scene, shots):
            shot_labels = [lab_labels[VIEWS * scene + shot.view] for shot in shots]
            if stage == "coarse":
                return fuse(
                    [
                        View(*BLANK_IMAGE_AND_WINDOW, gaussian_belief(COARSE, *block_pose(label)))
                        for label in shot_labels
                    ]
                )
            beliefs = [
                gaussian_belief(FINE, *pose_in_tool_frame(tool_pose(label), block_pose(label))) for label in shot_labels
            ]
            return fuse([close_up_view(belief, shot.tool) for belief, shot in zip(beliefs, shots, strict=True)])

    summary = run_evaluation(Perfect(read_cases(lab) if layout == "shards" else read_unloc(lab_unloc))).summary()
    scores = leaf_scores({stage: summary[stage] for stage in ("coarse", "fine", "three_step")})
    assert len(scores) == 5 + 15 + 2
    assert all(score["success"]["all"] == 1 for score in scores)
    assert summary["grasp"]["median_error"] < 2e-4
    assert summary["grasp"]["poses"] == POSES


@pytest.mark.slow
def test_known_errors_give_the_papers_measures_and_a_miss_fails(lab, lab_labels, tmp_path):
    # Along the first clamp orientation's x, in mm, and of the angle, in degrees. The last scene has no row.
    rows = ["scene,x_mm,y_mm,theta_deg"]
    for scene, (along, turn) in enumerate([(1, 180), (-4, 181.5), (7, -1), (0, 3)]):
        x, y, theta = block_pose(lab_labels[VIEWS * scene])
        _, _, heading = tool_pose(lab_labels[VIEWS * scene + 3])
        x_mm = 1000 * x + along * np.cos(heading)
        y_mm = 1000 * y + along * np.sin(heading)
        rows.append(f"{scene},{x_mm},{y_mm},{np.degrees(theta) + turn}")
    (tmp_path / "answers.csv").write_text("\n".join(rows))
    printed = invoke("evaluate", lab, "--predictions", tmp_path / "answers.csv", "--json", "scores.json", cwd=tmp_path)
    page = (tmp_path / "evaluation.html").read_text()
    assert "answers.csv" in page
    assert str(tmp_path) not in page and str(lab.parent) not in page
    summary = json.loads((tmp_path / "scores.json").read_text())
    score = summary["fine"]["all"]["both"]
    assert score["success"] == {"x": 0.6, "y": 0.8, "theta": 0.6, "position": 0.6, "all": 0.4}
    assert (score["misses"], score["mean"]["x"]) == (1, pytest.approx(0.003))
    assert score["deviation"]["x"] == pytest.approx(np.std([1, 4, 7, 0]) / 1000)
    assert (summary["grasp"]["success"], summary["grasp"]["median_error"]) == (0.4, pytest.approx(0.004))
    assert "Grasped 40.0% of 5 poses" in printed
    assert "Scene 4: no answer" in page
    assert "<b>lab" not in page
    assert "&lt;b&gt;lab" in page


def test_intervals_are_wilsons():
    assert wilson_interval(81 / 263, 263) == pytest.approx([0.2553, 0.3662], abs=1e-4)  # Newcombe (1998), table II


@pytest.mark.slow
def test_answers_by_view_are_fused_and_a_bad_coarse_step_fails_the_three_steps(lab, lab_labels, tmp_path):
    rows = ["\ufeffScene, View, X, Y, theta, u, v, note"]
    for label in lab_labels:
        x, y, theta = block_pose(label)
        wrong = label["view"] == 3 or (label["scene"] == 0 and label["step"] == 0)
        u, v = label["tool"]["pixel"]
        if wrong:
            x += 1
            v -= 300
        rows.append(f"{label['scene']},{label['view']},{x},{y},{theta - np.pi},{u},{v - 20},a")
    summary = score_csv(read_cases(lab), tmp_path, "\r\n".join([*rows, ",,,", ""]))
    assert [summary["fine"][camera]["first"]["success"]["all"] for camera in ("0", "1", "all")] == [0, 1, 1]
    assert summary["grasp"]["success"] == 1
    assert summary["three_step"]["all"]["both"]["success"]["all"] == summary["coarse"]["all"]["success"]["all"] == 0.8
    assert summary["clamp"]["success"] == pytest.approx(5 / 6)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "expected the columns"),
        ("scene,x,y\n0,0,1,0,2", "answers.csv:2: there are 5 values for 3"),
        ("scene,x,y\n0,0.1,far", "y is 'far'"),
        ("scene,x,y\n0,0,0\n0,0,0", "a second row for scene 0"),
        ("scene,x,y\n0,310,20", "x_mm"),
        ("scene,x,y,theta\n0,0,0,95", "theta_deg"),
        ("scene,x,y,theta\n77,0,0,0", "none of the scenes"),
        ("scene,view,x,y,theta\n0,9,0,0,0", "has no view 9"),
    ],
)
def test_bad_predictions_are_refused_with_their_cause(tmp_path, text, message):
    case = Case(0, Pose(0.1, 0.2, 0.3), [CaseImage(view=0, step=0, camera=0, image=None)])
    test_set = cases.TestSet("one view", "object_in_base", np.pi, [case])
    with pytest.raises(InputError, match=message):
        score_csv(test_set, tmp_path, text)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("block", "turn", "right"),
    [
        ({"size_mm": {"x": 50, "y": 50, "z": 40}}, np.pi / 2, 1),
        ({"size_mm": {"x": 60, "y": 50, "z": 40}}, np.pi / 2, 0),
        ({"shape": "cylinder"}, 1.0, 1),
    ],
)
def test_an_angle_that_looks_the_same_is_right(tmp_path, block, turn, right):
    spec = synthgen.load_spec(
        "fine", {"objects.block": block, "image": {"width": 32, "height": 32}, "textures.count": 4}
    )
    synthgen.render_dataset(spec, tmp_path / "data", n=30)
    data = synthgen.Dataset(tmp_path / "data", "validation")
    assert len(data) > 0
    rows = [[sample.label["scene"], *np.add(block_pose(sample.label), [0, 0, turn])] for sample in data]
    text = "\n".join(["scene,x,y,theta", *(",".join(map(str, row)) for row in rows)])
    assert score_csv(read_cases(tmp_path / "data"), tmp_path, text)["grasp"]["success"] == right


def test_views_whose_angles_look_the_same_are_fused_into_a_right_one(tmp_path):
    square = Case(0, Pose(0.1, 0.2, 0.3), [CaseImage(view, 0, view, None) for view in range(2)], period=np.pi / 2)
    text = f"scene,view,x,y,theta\n0,0,0.1,0.2,0.3\n0,1,0.1,0.2,{0.3 + np.pi / 2}"
    test_set = cases.TestSet("squares", "object_in_base", np.pi, [square])
    summary = score_csv(test_set, tmp_path, text)["coarse"]
    assert summary["one"]["success"]["all"] == summary["all"]["success"]["all"] == 1


@pytest.mark.slow
def test_a_network_for_x_alone_is_scored_on_x(lab, lab_labels):
    class OnlyX(EvaluatedMethod):
        stages = frozenset(["coarse"])
        models: ClassVar = {}

        def estimate(self, stage, scene, shots):
            x = gaussian_belief(COARSE, *block_pose(lab_labels[VIEWS * scene])).place.max(axis=1)
            return fuse([View(*BLANK_IMAGE_AND_WINDOW, Belief.of(COARSE, {"x": x}))])

    rates = run_evaluation(OnlyX(read_cases(lab))).summary()["coarse"]["one"]["success"]
    assert (rates["x"], rates["y"], rates["theta"]) == (1, 0, 0)


@pytest.mark.slow
def test_the_shipped_networks_place_the_block(lab, tmp_path):
    invoke("evaluate", lab, "--json", "scores.json", cwd=tmp_path)
    summary = json.loads((tmp_path / "scores.json").read_text())
    assert summary["coarse"]["all"]["success"]["position"] >= 0.8
    assert summary["clamp"]["success"] >= 0.9
    assert summary["grasp"]["median_error"] < 0.005
    assert summary["single_step"]["one"]["median"]["position"] > summary["fine"]["one"]["first"]["median"]["position"]
