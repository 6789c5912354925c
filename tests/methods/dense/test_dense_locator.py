"""The shipped dense model on a rendered scene, through `DenseLocator`, `locate`, `calibrate` and `evaluate`."""

import json
import re

import numpy as np
import pytest
from helpers import ROOT, invoke
from PIL import Image

import synthgen
from synthgen.errors import InputError
from synthgen.fitting.tolerances import planar_errors
from synthgen.formats.frames import read_frames

pytestmark = pytest.mark.slow

BLOCK_SIZE = [0.066, 0.038, 0.055]  # It is not the benchmarks' block, so the size cannot have been memorised.
OUTLINE_COLOR = [0, 255, 60]


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    out = tmp_path_factory.mktemp("lab") / "lab"
    size_mm = dict(zip("xyz", 1000 * np.array(BLOCK_SIZE), strict=True))
    synthgen.render_dataset(synthgen.load_spec("lab", {"objects.block.size_mm": size_mm}), out, n=1, seed=7)
    return out


@pytest.fixture(scope="module")
def samples(lab):
    """Three cameras' images of the first arm pose, then of the second, and then of the third."""
    return list(synthgen.Dataset(lab, "all"))


@pytest.fixture(scope="module")
def locator():
    return synthgen.DenseLocator(device="cpu")


def frames_of(samples):
    frames = []
    for sample in samples:
        joints = sample.label["objects"]["robot"]["joints"]
        frames.append({"image": sample.image, "joints": joints, "camera": sample.label["camera"]["id"]})
    return frames


def write_frames(folder, frames, urdf="irb120"):
    entries = []
    for index, frame in enumerate(frames):
        Image.fromarray(frame["image"]).save(folder / f"{index}.png", compress_level=1)
        entries.append(frame | {"image": f"{index}.png"})
    (folder / "frames.json").write_text(json.dumps({"urdf": str(urdf), "frames": entries}))
    return folder / "frames.json"


def planar_pose(values):
    return [values["x"], values["y"], values["theta"]]


def camera_position(camera_from_base):
    return np.linalg.inv(camera_from_base)[:3, 3]


def test_locate_needs_only_images_and_joints_and_evaluate_uses_no_more(lab, samples, tmp_path):
    false_hints = {"camera_from_base": np.eye(4).tolist(), "size": [0.08, 0.05, 0.04], "target": {"x": 0, "y": 0}}
    file = write_frames(tmp_path, [frame | false_hints for frame in frames_of(samples)])
    invoke("locate", file, "--method", "dense", "--json", "pose.json", cwd=tmp_path)

    block = json.loads((tmp_path / "pose.json").read_text())
    (errors,) = planar_errors(planar_pose(block), planar_pose(samples[0].label["target"]))
    assert (np.abs(errors) < [0.001, 0.001, np.radians(1)]).all()
    assert (np.abs(errors) < 4 * np.array(block["deviation"])).all()
    assert block["size"] == pytest.approx(BLOCK_SIZE, abs=0.002)
    assert block["confidence"] > 0.9
    picture = np.asarray(Image.open(tmp_path / "located.png"))
    is_outline = np.abs(picture - OUTLINE_COLOR).max(axis=2) < 60
    assert is_outline.sum() > 1000

    # With every label at hand, the answer is the very same.
    invoke("evaluate", lab, "--method", "dense", "--n", 1, "--fused-only", "--json", "scores.json", cwd=tmp_path)
    grasp = json.loads((tmp_path / "scores.json").read_text())["grasp"]
    assert grasp["median_error"] == pytest.approx(np.hypot(*errors[:2]), abs=1e-9)


@pytest.mark.parametrize(("given_keys", "max_error"), [(("K", "distortion"), 0.006), ((), 0.06)], ids=["K", "no K"])
def test_calibration_recovers_the_camera(locator, samples, given_keys, max_error):
    truth = samples[0].label["camera"]
    lens = {key: truth[key] for key in given_keys}
    (calibration,) = locator.calibrate([frame | lens | {"camera": None} for frame in frames_of(samples[::3])])
    error = np.linalg.norm(camera_position(calibration.camera_from_base) - camera_position(truth["camera_from_base"]))
    assert error < min(3 * calibration.deviation[0], max_error)
    assert calibration.K[0, 0] == pytest.approx(truth["K"][0][0], rel=0.03)


def test_calibrate_names_the_frame_that_is_from_elsewhere(samples, tmp_path):
    frames = [frame | {"camera": "left"} for frame in frames_of([*samples[::3], samples[1]])]
    with pytest.warns(UserWarning, match="not where the other frames put it in 3.png"):
        invoke("calibrate", write_frames(tmp_path, frames), "--json", "camera.json", cwd=tmp_path)
    calibration = json.loads((tmp_path / "camera.json").read_text())
    assert calibration["agree"] == [True, True, True, False]
    assert "another camera" in calibration["warnings"][0]
    assert 0.5 < calibration["confidence"] < 0.9
    true_pose = np.array(samples[0].label["camera"]["camera_from_base"])
    assert calibration["camera_from_base"] == pytest.approx(true_pose, abs=0.06)


@pytest.mark.parametrize("fault", ["noise", "black", "wrong joints"])
def test_it_says_when_the_robot_is_not_found(locator, samples, fault):
    (frame,) = frames_of([samples[3]])
    noise = np.random.default_rng(0).integers(0, 256, (480, 640, 3), np.uint8)
    changes = {
        "noise": {"image": noise},
        "black": {"image": np.zeros_like(noise)},
        "wrong joints": {"joints": frame["joints"] | {"joint_2": -0.9, "joint_3": -0.8}},
    }
    block = locator.locate([frame | changes[fault]])
    assert "robot was not found" in block.why_not
    assert np.isnan(block.pose).all()
    assert np.isnan(block.calibrations[0].camera_from_base).all()
    assert block.confidence == 0


def test_it_says_when_there_is_no_block(locator, samples):
    frames = frames_of(samples[3:6])
    for frame, sample in zip(frames, samples[3:6], strict=True):
        left, top, right, bottom = np.round(sample.label["objects"]["block"]["box"]).astype(int) + [-4, -4, 4, 4]
        # The column to the block's left is smeared across it.
        frame["image"] = frame["image"].copy()
        frame["image"][top:bottom, left:right] = frame["image"][top:bottom, left, None]
    assert "no block" in locator.locate(frames).why_not


def with_joint(frames, joint, change):
    return [frame | {"joints": frame["joints"] | {joint: change(frame["joints"][joint])}} for frame in frames]


def with_lens(samples, focal_factor):
    frames = frames_of(samples)
    for frame, sample in zip(frames, samples, strict=True):
        frame["K"] = np.array(sample.label["camera"]["K"]) @ np.diag([focal_factor, focal_factor, 1])
        frame["distortion"] = sample.label["camera"]["distortion"]
    return frames


@pytest.mark.parametrize("joint", ["joint_1", "joint_2"])
def test_a_joints_zero_that_is_off_is_fitted_and_reported(locator, samples, joint):
    frames = with_joint(frames_of(samples[3:]), joint, lambda value: value - np.radians(2))
    with pytest.warns(UserWarning, match=f"{joint} looks") as caught:
        block = locator.locate(frames)

    assert block.warnings == tuple(str(warning.message) for warning in caught)
    expected = dict.fromkeys(frames[0]["joints"], 0) | {joint: np.radians(2)}
    assert block.joint_offsets == pytest.approx(expected, abs=np.radians(0.4))
    (errors,) = planar_errors(block.pose, planar_pose(samples[0].label["target"]))
    assert (np.abs(errors) < np.minimum(3 * np.array(block.deviation), [0.003, 0.003, np.radians(1)])).all()
    assert block.confidence > 0.9


def test_misread_joint_values_are_no_answer_and_the_cause_is_named(locator, samples):
    frames = frames_of(samples[::3])
    late = [frame | {"joints": frames[index - 1]["joints"]} for index, frame in enumerate(frames)]
    for misread, cause in [
        (late, "joint values of the next frame"),
        (with_joint(frames, "joint_3", lambda value: -value), "joint_3 seem to have the wrong sign"),
        (with_joint(frames[1:], "joint_1", lambda value: value + 0.5), "turned by about 2[6-9]|turned by about 3[0-2]"),
    ]:
        (calibration,) = locator.calibrate(misread)
        assert re.search(cause, calibration.why_not)
        assert calibration.confidence == 0
        assert np.isnan(calibration.camera_from_base).all()


@pytest.mark.filterwarnings("ignore:.*given K does not match")
def test_a_given_K_is_kept_if_right_doubted_if_a_little_off_and_refused_if_far_off(locator, samples, tmp_path):
    truth = samples[0].label["camera"]
    (right,) = locator.calibrate(with_lens(samples[::3], 1.0))
    assert (truth["K"] == right.K).all()
    assert not right.warnings

    (doubted,) = locator.calibrate(with_lens(samples[::3], 0.955))
    error = np.linalg.norm(camera_position(doubted.camera_from_base) - camera_position(truth["camera_from_base"]))
    assert 3 * right.deviation[0] < error < 3 * doubted.deviation[0]

    wrong_k1 = {"distortion": [truth["distortion"][0] + 0.4, *truth["distortion"][1:]]}
    with pytest.warns(UserWarning, match="do not match the photographs, which show a k1"):
        (corrected,) = locator.calibrate([frame | wrong_k1 for frame in with_lens(samples[::3], 1.0)])
    assert corrected.distortion[0] == pytest.approx(truth["distortion"][0], abs=0.2)

    frames = [frame | {"K": frame["K"].tolist()} for frame in with_lens(samples[::3], 1.1)]
    output = invoke("calibrate", write_frames(tmp_path, frames), "--json", "camera.json", cwd=tmp_path, status=1)
    assert "focal length" in output
    assert "focal length" in json.loads((tmp_path / "camera.json").read_text())["why_not"]


def test_photographs_of_two_cameras_without_names_are_told_apart(locator, samples):
    (calibration,) = locator.calibrate([frame | {"camera": None} for frame in frames_of(samples[3:5] + samples[6:8])])
    assert "two cameras" in calibration.why_not
    assert "frames 0, 2" in calibration.why_not
    assert "frames 1, 3" in calibration.why_not


def test_two_boxes_are_both_returned_and_neither_is_the_answer(locator):
    second = {"shape": "box", "size_mm": 60, "place": {"radius_m": 0.4}}
    spec = synthgen.load_spec("lab", {"objects.second": second, "robot.pose": "random"})
    samples = list(synthgen.generate(spec, 1, seed=7))

    found = locator.locate(frames_of(samples))

    assert "2 boxes" in found.why_not
    assert np.isnan(found.pose).all()
    objects = samples[0].label["objects"]
    true_places = sorted(np.array(objects[name]["base_from_object"])[:2, 3].tolist() for name in ("block", "second"))
    assert np.array(sorted([box.x, box.y] for box in found.boxes)) == pytest.approx(np.array(true_places), abs=0.003)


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
        locator.calibrate(read_frames(write_frames(tmp_path, frames_of(samples[:1]), "longer.urdf")))
    with pytest.raises(InputError, match="holds a factored network"):
        synthgen.DenseLocator("shipped:fine")
    assert "joint values" in invoke("locate", tmp_path / "0.png", "--method", "dense", status=2)
