"""The dense method through its commands: training, `locate`, `calibrate` and `evaluate`."""

import json
import shutil

import numpy as np
import pytest
from helpers import ROOT, refuse, run, succeed
from PIL import Image

import synthgen
from synthgen.errors import InputError
from synthgen.fitting.tolerances import planar_errors
from synthgen.formats.frames import read_frames

SIZE = [0.066, 0.038, 0.055]  # not the benchmarks' block
TINY = {"network.dense.pretrained": False, "network.dense.side": 64, "network.dense.width": 4, "batch_size": 8}
SMALL = {"image": {"width": 96, "height": 64}, "textures.count": 4, "backgrounds.painted": 4}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    out, block = tmp_path_factory.mktemp("lab") / "lab", dict(zip("xyz", 1000 * np.array(SIZE), strict=True))
    synthgen.render_dataset(synthgen.load_spec("lab", {"objects.block.size_mm": block}), out, n=2, seed=7)
    return out


@pytest.fixture(scope="module")
def samples(lab):
    return list(synthgen.Dataset(lab, "all"))[:9]


@pytest.fixture(scope="module")
def locator():
    return synthgen.DenseLocator(device="cpu")


def frames_of(samples):
    return [
        {"image": s.image, "joints": s.label["objects"]["robot"]["joints"], "camera": s.label["camera"]["id"]}
        for s in samples
    ]


def written(folder, frames, urdf="irb120"):
    for i, frame in enumerate(frames):
        Image.fromarray(frame["image"]).save(folder / f"{i}.png", compress_level=1)
    listed = [frame | {"image": f"{i}.png"} for i, frame in enumerate(frames)]
    (folder / "frames.json").write_text(json.dumps({"urdf": str(urdf), "frames": listed}))
    return folder / "frames.json"


def test_locate_needs_only_images_and_joints_and_evaluate_uses_no_more(lab, samples, tmp_path):
    lies = {"camera_from_base": np.eye(4).tolist(), "size": [0.08, 0.05, 0.04], "target": {"x": 0, "y": 0}}
    file = written(tmp_path, [frame | lies for frame in frames_of(samples)])
    succeed("locate", file, "--method", "dense", "--json", "pose.json", cwd=tmp_path)
    found = json.loads((tmp_path / "pose.json").read_text())
    (apart,) = planar_errors(
        *([each[key] for key in ("x", "y", "theta")] for each in (found, samples[0].label["target"]))
    )
    assert (np.abs(apart) < [0.001, 0.001, np.radians(1)]).all()
    assert (np.abs(apart) < 4 * np.array(found["deviation"])).all()
    assert found["size"] == pytest.approx(SIZE, abs=0.002)
    assert found["confidence"] > 0.9
    assert (np.abs(np.asarray(Image.open(tmp_path / "located.png")) - [0, 255, 60]).max(axis=2) < 60).sum() > 1000

    # With every label at hand, the answer is the very same.
    succeed("evaluate", lab, "--method", "dense", "--n", 1, "--fused-only", "--json", "scores.json", cwd=tmp_path)
    grasp = json.loads((tmp_path / "scores.json").read_text())["grasp"]
    assert grasp["median_error"] == pytest.approx(np.hypot(*apart[:2]), abs=1e-9)


@pytest.mark.parametrize("knows_K", [True, False])
def test_calibration_recovers_the_camera(locator, samples, knows_K):
    true = samples[0].label["camera"]
    lens = {key: true[key] for key in ("K", "distortion") if knows_K}
    (found,) = locator.calibrate([frame | lens | {"camera": None} for frame in frames_of(samples[::3])])
    eyes = [np.linalg.inv(pose)[:3, 3] for pose in (found.camera_from_base, true["camera_from_base"])]
    assert np.linalg.norm(eyes[0] - eyes[1]) < min(3 * found.deviation[0], 0.006 if knows_K else 0.06)
    assert found.K[0, 0] == pytest.approx(true["K"][0][0], rel=0.03)


def test_calibrate_names_the_frame_that_is_from_elsewhere(samples, tmp_path):
    frames = [frame | {"camera": "left"} for frame in frames_of([*samples[::3], samples[1]])]
    result = run("calibrate", written(tmp_path, frames), "--json", "camera.json", cwd=tmp_path)
    assert result.returncode == 0
    assert "not where the other frames put it in 3.png" in result.stderr
    found = json.loads((tmp_path / "camera.json").read_text())
    assert found["agree"] == [True, True, True, False]
    assert found["camera_from_base"] == pytest.approx(
        np.array(samples[0].label["camera"]["camera_from_base"]), abs=0.06
    )


def test_it_says_when_it_cannot_tell(locator, samples):
    frames = frames_of(samples[3:6])
    noise = np.random.default_rng(0).integers(0, 256, (480, 640, 3), np.uint8)
    bent = frames[0]["joints"] | {"joint_2": -0.9, "joint_3": -0.8}
    for frame in ({"image": noise}, {"image": 0 * noise}, {"joints": bent}):
        found = locator.locate([frames[0] | frame])
        assert "robot was not found" in found.why_not
        assert np.isnan([*found.pose, *found.calibrations[0].camera_from_base.ravel()]).all()
        assert found.confidence == 0

    for frame, sample in zip(frames, samples[3:6], strict=True):
        left, top, right, bottom = np.round(sample.label["objects"]["block"]["box"]).astype(int) + [-4, -4, 4, 4]
        frame["image"] = frame["image"].copy()
        frame["image"][top:bottom, left:right] = frame["image"][top:bottom, left, None]
    assert "no block" in locator.locate(frames).why_not


def test_a_wrong_first_joint_shows_at_the_base(locator, samples):
    frames = frames_of(samples[3:])
    for frame in frames:
        frame["joints"] = frame["joints"] | {"joint_1": frame["joints"]["joint_1"] + 0.3}
    with pytest.warns(UserWarning, match="outline of base_link"):
        assert locator.locate(frames).confidence < 0.5


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"joints": {"joint1": 0}}, "'joint_1' is missing. The robot has no 'joint1'"),
        ({"joints": {f"joint_{i}": 45 for i in range(1, 7)}}, "beyond the joint's limits"),
        ({"K": [[900, 0, 320], [0, 900, 240], [0, 0, 1]]}, "for another size"),
        ({"K": [[900, 0, 0], [0, 900, 0], [540, 540, 1]]}, r"frames.1.K: expected \[\[fx"),
        ({"image": None}, "not NoneType"),
        ({"distortion": [0.1, 0, 0, 0]}, "needs the K"),
        ({"image": np.zeros((480, 640, 3), np.uint8)}, "differs from frames.0"),
    ],
)
def test_frames_that_cannot_be_right_are_refused(locator, samples, change, message):
    first, second = frames_of(samples[:6:3])
    with pytest.raises(InputError, match=message):
        locator.calibrate([first, second | change])


def test_weights_for_another_robot_or_method_are_refused(locator, samples, tmp_path):
    urdf = (ROOT / "assets/irb120/irb120.urdf").read_text()
    (tmp_path / "longer.urdf").write_text(urdf.replace('xyz="0 0 0.27"', 'xyz="0 0 0.3"'))
    with pytest.raises(InputError, match="another robot"):
        locator.calibrate(read_frames(written(tmp_path, frames_of(samples[:1]), "longer.urdf")))
    with pytest.raises(InputError, match="holds a factored network"):
        synthgen.DenseLocator("shipped:fine")
    assert "joint values" in refuse("locate", tmp_path / "0.png", "--method", "dense")


@pytest.mark.parametrize("preset", ["dense", "calibrate"])
def test_training_learns_and_its_weights_stand_alone(preset, tmp_path):
    robot = shutil.copytree(ROOT / "assets/irb120", tmp_path / "robot") / "irb120.urdf"
    xacro = robot.rename(robot.with_suffix(".xacro"))
    synthgen.render_dataset(synthgen.load_spec(preset, SMALL | {"scene.robot.model": xacro}), tmp_path / "data", n=40)
    with pytest.raises(InputError, match="runs code"):
        synthgen.train(tmp_path / "data", tmp_path / "run", "dense", TINY, images=160)
    synthgen.train(tmp_path / "data", tmp_path / "run", "dense", TINY, images=160, robot=xacro)
    first, *_, last = json.loads((tmp_path / "run/curves.json").read_text())
    assert last["loss/robot"] < first["loss/robot"]

    xacro.write_text(xacro.read_text().replace('xyz="0 0 0.27"', 'xyz="0 0 0.3"'))
    with pytest.raises(InputError, match="not as it was"):
        synthgen.train(tmp_path / "data", tmp_path / "other", "dense", TINY, images=160, robot=xacro)
    shutil.rmtree(tmp_path / "robot")
    frames = frames_of([synthgen.Dataset(tmp_path / "data")[0]])
    trained = synthgen.DenseLocator(tmp_path / "run")
    assert not trained.calibrate(frames)[0].found, "it has learnt too little to be sure of anything"
    assert ("loss/block" in last) == (trained.model.card.block is not None) == (preset == "dense")
