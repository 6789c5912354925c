"""`evaluate` and `locate` on a small rendered benchmark."""

import json
import shutil

import numpy as np
import pytest
from beliefs import COARSE, FINE, NOTHING, around, close, seen_from
from helpers import ROOT, refuse, succeed
from PIL import Image

import synthgen
from synthgen.dataset import cases
from synthgen.dataset.cases import Case, CaseImage, read_cases
from synthgen.errors import InputError
from synthgen.evaluate.block.contestant import Contestant
from synthgen.evaluate.block.marker import Marker
from synthgen.evaluate.block.predictions import Predictions
from synthgen.evaluate.block.run import evaluate
from synthgen.evaluate.block.scores import interval
from synthgen.formats.frames import read_frames
from synthgen.formats.unloc import read_unloc
from synthgen.geometry.planar import Pose
from synthgen.methods.three_step.belief import Belief
from synthgen.methods.three_step.from_frames import locate_frames
from synthgen.methods.three_step.steps import View, fuse

POSES = 5


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    out = tmp_path_factory.mktemp("lab") / "<b>lab"
    succeed("render", "--task", "lab", "--n", POSES, "--seed", 7, "--out", out)
    return out


@pytest.fixture(scope="module")
def labels(lab):
    data = synthgen.Dataset(lab, "all")
    return [data.label(i) for i in range(len(data))]


@pytest.fixture(scope="module")
def unloc(lab):
    succeed("export", lab, "--format", "unloc", "--out", lab.with_name("unloc"))
    return lab.with_name("unloc")


@pytest.fixture(scope="module")
def locator():
    return synthgen.Locator(device="cpu")


def truth(label):
    return [label["target"][key] for key in ("x", "y", "theta")]


def tool_of(label):
    tool = np.array(label["tool"]["base_from_tool"])
    return tool[0, 3], tool[1, 3], np.arctan2(tool[1, 0], tool[0, 0])


def scored(lab, tmp_path, text):
    (tmp_path / "answers.csv").write_bytes(text.encode())
    return evaluate(Predictions(read_cases(lab), tmp_path / "answers.csv")).summary()


def scores_in(tree):
    return [tree] if "misses" in tree else [score for below in tree.values() for score in scores_in(below)]


@pytest.mark.parametrize("layout", ["shards", "unloc"])
def test_perfect_beliefs_about_each_view_score_100_percent(lab, unloc, labels, layout):
    class Perfect(Contestant):
        stages, description = frozenset(["coarse", "fine"]), {}

        def estimate(self, stage, scene, shots):
            own = [labels[9 * scene + shot.view] for shot in shots]
            if stage == "coarse":
                return fuse([View(*NOTHING, around(COARSE, *truth(label))) for label in own])
            beliefs = [around(FINE, *seen_from(tool_of(label), truth(label))) for label in own]
            return fuse([close(belief, shot.tool) for belief, shot in zip(beliefs, shots, strict=True)])

    found = evaluate(Perfect(read_cases(lab) if layout == "shards" else read_unloc(unloc))).summary()
    scores = scores_in({stage: found[stage] for stage in ("coarse", "fine", "three_step")})
    assert len(scores) == 5 + 15 + 2
    assert all(score["success"]["all"] == 1 for score in scores)
    assert found["grasp"]["median_error"] < 2e-4
    assert found["grasp"]["poses"] == POSES


def test_known_errors_give_the_papers_measures_and_a_miss_fails(lab, labels, tmp_path):
    # Along the first clamp orientation's x, in mm, and of the angle, in degrees. The last scene has no row.
    rows = ["scene,x_mm,y_mm,theta_deg"]
    for scene, (along, turn) in enumerate([(1, 180), (-4, 181.5), (7, -1), (0, 3)]):
        (x, y, theta), heading = truth(labels[9 * scene]), tool_of(labels[9 * scene + 3])[2]
        x, y = 1000 * x + along * np.cos(heading), 1000 * y + along * np.sin(heading)
        rows.append(f"{scene},{x},{y},{np.degrees(theta) + turn}")
    (tmp_path / "answers.csv").write_text("\n".join(rows))
    said = succeed("evaluate", lab, "--predictions", tmp_path / "answers.csv", "--json", "scores.json", cwd=tmp_path)
    page = (tmp_path / "evaluation.html").read_text()
    assert "answers.csv" in page
    assert str(tmp_path) not in page and str(lab.parent) not in page
    found = json.loads((tmp_path / "scores.json").read_text())
    score = found["fine"]["all"]["both"]
    assert score["success"] == {"x": 0.6, "y": 0.8, "theta": 0.6, "position": 0.6, "all": 0.4}
    assert (score["misses"], score["mean"]["x"]) == (1, pytest.approx(0.003))
    assert score["deviation"]["x"] == pytest.approx(np.std([1, 4, 7, 0]) / 1000)
    assert (found["grasp"]["success"], found["grasp"]["median_error"]) == (0.4, pytest.approx(0.004))
    assert "Grasped 40.0% of 5 poses" in said
    page = (tmp_path / "evaluation.html").read_text()
    assert "Scene 4: no answer" in page
    assert "<b>lab" not in page
    assert "&lt;b&gt;lab" in page


def test_intervals_are_wilsons():
    assert interval(81 / 263, 263) == pytest.approx([0.2553, 0.3662], abs=1e-4)  # Newcombe (1998), table II


def test_answers_by_view_are_fused_and_a_bad_coarse_step_fails_the_three_steps(lab, labels, tmp_path):
    rows = ["\ufeffScene, View, X, Y, theta, u, v, note"]
    for label in labels:
        x, y, theta = truth(label)
        wrong = label["view"] == 3 or (label["scene"] == 0 and label["step"] == 0)
        u, v = label["tool"]["pixel"]
        rows.append(f"{label['scene']},{label['view']},{x + wrong},{y},{theta - np.pi},{u},{v - 300 * wrong - 20},a")
    found = scored(lab, tmp_path, "\r\n".join([*rows, ",,,", ""]))
    assert [found["fine"][camera]["first"]["success"]["all"] for camera in ("0", "1", "all")] == [0, 1, 1]
    assert found["grasp"]["success"] == 1
    assert found["three_step"]["all"]["both"]["success"]["all"] == found["coarse"]["all"]["success"]["all"] == 0.8
    assert found["clamp"]["success"] == pytest.approx(5 / 6)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "expected the columns"),
        ("scene,x,y\n0,0,1,0,2", "answers.csv:2: 5 values for 3"),
        ("scene,x,y\n0,0.1,far", "y is 'far'"),
        ("scene,x,y\n0,0,0\n0,0,0", "a second row for scene 0"),
        ("scene,x,y\n0,310,20", "x_mm"),
        ("scene,x,y,theta\n0,0,0,95", "theta_deg"),
        ("scene,x,y\n77,0,0", "none of the scenes"),
        ("scene,view,x,y\n0,9,0,0", "has no view 9"),
    ],
)
def test_bad_predictions_are_refused_with_their_cause(lab, tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        scored(lab, tmp_path, text)


def test_unloc_has_the_authors_columns_and_units(unloc, labels):
    header, *lines = (unloc / "pictures_data.txt").read_text().splitlines()
    assert header.startswith("#pict_path, X_abs, Y_abs, Rot_abs, X_tool_abs")
    cells, label = lines[16].split(","), labels[16]
    assert cells[8:] == ["1", "5", "1"]
    wanted = np.array([truth(label), tool_of(label)]) * [1000, 1000, 180 / np.pi]
    assert [float(cell) for cell in cells[1:7]] == pytest.approx(wanted.ravel(), abs=1e-3)
    assert Image.open(unloc / cells[0]).size == (1080, 1080)


def test_unloc_rows_may_come_in_any_order_among_unused_pictures(unloc, tmp_path):
    copy = shutil.copytree(unloc, tmp_path / "copy")
    lines = (copy / "pictures_data.txt").read_text().splitlines()
    lines += ["pictures/absent.png, 1, 2, 3, x, x, x, 0, 0, 2, 0", "# the end"]
    (copy / "pictures_data.txt").write_bytes("\r\n".join(lines[::-1]).encode())
    for got, wanted in zip(read_unloc(copy).cases, read_unloc(unloc).cases, strict=True):
        assert (got.truth, [(s.view, s.tool) for s in got.shots]) == (
            wanted.truth,
            [(s.view, s.tool) for s in wanted.shots],
        )
    (copy / "pictures/000001_3_2.jpg").unlink()
    assert "000001_3_2.jpg" in refuse("evaluate", copy, cwd=tmp_path)


def test_the_shipped_networks_place_the_block(lab, tmp_path):
    succeed("evaluate", lab, "--json", "scores.json", cwd=tmp_path)
    found = json.loads((tmp_path / "scores.json").read_text())
    assert found["coarse"]["all"]["success"]["position"] >= 0.8
    assert found["clamp"]["success"] >= 0.9
    assert found["grasp"]["median_error"] < 0.005
    assert found["single_step"]["one"]["median"]["position"] > found["fine"]["one"]["first"]["median"]["position"]


def frames_file(folder, unloc, labels, urdf="irb120", **changes):
    images = sorted(unloc.glob("pictures/000000_*"))
    frames = [
        {"image": str(image), "joints": label["objects"]["robot"]["joints"] | changes, "target": "ignored"}
        for image, label in zip(images, labels, strict=False)
    ]
    (folder / "frames.json").write_text(json.dumps({"urdf": str(urdf), "frames": frames}), "utf-8-sig")
    return folder / "frames.json"


def test_locate_from_joint_values_agrees_with_the_robot_programs_calls(unloc, labels, locator, tmp_path):
    succeed("locate", frames_file(tmp_path, unloc, labels), "--json", "pose.json", cwd=tmp_path)
    found, images = json.loads((tmp_path / "pose.json").read_text()), sorted(unloc.glob("pictures/000000_*"))
    estimate = locator.coarse(images[:3])
    for first in (3, 6):
        estimate = locator.fine(images[first : first + 3], tool_of(labels[first]), after=estimate)
    assert [found[key] for key in ("x", "y", "theta")] == pytest.approx(estimate.pose, abs=1e-5)
    assert estimate.pose[:2] == pytest.approx(truth(labels[0])[:2], abs=0.008)
    assert found["step"] == "fine"
    assert np.array(found["tips"]) == pytest.approx(np.array([k["tool"]["pixel"] for k in labels[3:9]]), abs=15)
    assert Image.open(tmp_path / "located.png").width > 1000


def test_a_large_photograph_stored_on_its_side_gives_the_same_pose(unloc, locator, tmp_path):
    paths = sorted(unloc.glob("pictures/000000_1_*"))
    for path in paths:
        wide, exif = Image.new("RGB", (3000, 2000), "grey"), Image.Exif()
        wide.paste(Image.open(path).resize((2000, 2000)), (500, 0))
        exif[0x0112] = 6  # to be shown turned clockwise
        wide.rotate(90, expand=True).save(tmp_path / path.name, exif=exif, quality=95)
    turned = locator.coarse([tmp_path / path.name for path in paths])
    assert turned.pose[:2] == pytest.approx(locator.coarse(paths).pose[:2], abs=0.01)


def test_frames_that_do_not_fit_are_refused_or_left_out(unloc, labels, locator, tmp_path):
    def locate(*urdf, **changes):
        return locate_frames(locator, read_frames(frames_file(tmp_path, unloc, labels, *urdf, **changes)))

    with pytest.raises(InputError, match="joint_2: 45 is beyond .* radians"):
        locate(joint_2=45)
    longer = tmp_path / "longer.urdf"
    longer.write_text((ROOT / "assets/irb120/irb120.urdf").read_text().replace("0.302", "0.402"))
    with pytest.raises(InputError, match="another robot"):
        locate(longer)
    with pytest.warns(UserWarning, match="must point straight down at 150 mm"):
        assert locate(joint_5=labels[3]["objects"]["robot"]["joints"]["joint_5"] + 0.1).step == "coarse"
    assert "overwritten" in refuse("locate", "frames.json", "--json", "frames.json", cwd=tmp_path)


def test_a_bare_list_of_frames_is_refused_in_the_files_own_terms(tmp_path):
    (tmp_path / "frames.json").write_text('[{"image": "0.png", "joints": {}}]')
    with pytest.raises(InputError, match='frames.json: the whole file: expected {"key"'):
        read_frames(tmp_path / "frames.json")


def test_the_marker_baseline_is_exact_with_fixed_cameras_and_refuses_others(lab, tmp_path):
    succeed("render", "--task", "lab-marker", "--n", 24, "--out", tmp_path / "marked")
    found = evaluate(Marker(read_cases(tmp_path / "marked"))).summary()
    assert found["grasp"]["poses"] == 4
    assert found["grasp"]["success"] >= 0.75
    assert found["grasp"]["median_error"] < 0.002
    assert "more than 20 poses" in refuse("evaluate", lab, "--method", "marker", cwd=tmp_path)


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
    rows = [[sample.label["scene"], *np.add(truth(sample.label), [0, 0, turn])] for sample in data]
    text = "\n".join(["scene,x,y,theta", *(",".join(map(str, row)) for row in rows)])
    assert scored(tmp_path / "data", tmp_path, text)["grasp"]["success"] == right


def test_views_whose_angles_look_the_same_are_fused_into_a_right_one(tmp_path):
    square = Case(0, Pose(0.1, 0.2, 0.3), [CaseImage(view, 0, view, None) for view in range(2)], period=np.pi / 2)
    (tmp_path / "answers.csv").write_text(f"scene,view,x,y,theta\n0,0,0.1,0.2,0.3\n0,1,0.1,0.2,{0.3 + np.pi / 2}")
    tests = cases.TestSet("squares", "object_in_base", np.pi, [square])
    found = evaluate(Predictions(tests, tmp_path / "answers.csv")).summary()["coarse"]
    assert found["one"]["success"]["all"] == found["all"]["success"]["all"] == 1


def test_a_network_for_x_alone_is_scored_on_x(lab, labels):
    class OnlyX(Contestant):
        stages, description = frozenset(["coarse"]), {}

        def estimate(self, stage, scene, shots):
            x = around(COARSE, *truth(labels[9 * scene])).place.max(axis=1)
            return fuse([View(*NOTHING, Belief.of(COARSE, {"x": x}))])

    rates = evaluate(OnlyX(read_cases(lab))).summary()["coarse"]["one"]["success"]
    assert (rates["x"], rates["y"], rates["theta"]) == (1, 0, 0)


def test_networks_refuse_another_mount_and_images_of_another_size(locator, lab):
    frame = synthgen.Dataset(lab).manifest["tool_frame"]
    locator.check_robot("fine", frame, "the lab's")
    frame["support_from_base"][2][3] = 0.3
    with pytest.raises(InputError, match="another mount"):
        locator.check_robot("fine", frame, "the lab's")
    with pytest.raises(InputError, match=r"shape \(256, 256, 3\)"):
        locator.model("fine")([np.zeros((1080, 1080, 3), np.uint8)])
