"""`synthgen locate` with a model of rigid objects."""

import json
from dataclasses import replace

import numpy as np
import pytest
from box_model import FakePipeline, K, pose_of
from helpers import invoke
from PIL import Image

import synthgen

INTRINSICS = ("--intrinsics", 300, 310, 162, 118)
MODEL = ("--model", "boxes.safetensors")
BOP_CAMERA = {"fx": 300, "fy": 310, "cx": 162, "cy": 118, "width": 320, "height": 240, "depth_scale": 0.1}


@pytest.fixture
def pipeline(tmp_path, monkeypatch):
    """The working folder gets rgb/0.png, 1.png and 2.png, of that brightness, and depths of 5000, 5001 and 5002."""
    monkeypatch.chdir(tmp_path)
    for folder in ("rgb", "depth"):
        (tmp_path / folder).mkdir()
    for index in range(3):
        Image.new("RGB", (320, 240), (index,) * 3).save(f"rgb/{index}.png")
        Image.new("I;16", (320, 240), 5000 + index).save(f"depth/{index}.png")
    (tmp_path / "camera.json").write_text(json.dumps(BOP_CAMERA))
    fake = FakePipeline(tmp_path, monkeypatch)
    cube = pose_of("cube", (0.012, -0.034, 0.5), (10, 20, -30), confidence=0.8)
    fake.found = [replace(cube, used_depth=True)]
    return fake


def result():
    with open("result.json") as file:
        return json.load(file)


def test_one_image_gives_a_table_a_json_and_a_picture(pipeline):
    output = invoke("locate", "rgb/0.png", *MODEL, *INTRINSICS, "--json", "result.json")
    assert " ".join(output.splitlines()[2].split()) == "cube 12.0 -34.0 500.0 10.0 20.0 -30.0 95% 80%"
    data = result()
    (cube,) = data["objects"]
    assert data["frames"][0]["objects"] == [cube]
    assert data["K"] == K.tolist()
    assert cube["camera_from_object"] == pipeline.found[0].camera_from_object.tolist()
    assert cube["used_depth"] is True
    assert (cube["class"], cube["score"], cube["confidence"], cube["visible"]) == ("cube", 0.95, 0.8, 0.75)
    left, top, right, bottom = np.rint(cube["box"]).astype(int)
    assert np.asarray(Image.open("located.png"))[top:bottom, left:right].max() > 200


def test_folders_pair_each_image_with_its_depth_and_can_be_searched_again(pipeline):
    arguments = ("rgb", "--depth", "depth", "--camera", "camera.json", "--json", "result.json", "--out", "rgb/out.png")
    for _ in range(2):
        assert "Found 3 objects, in 3 of 3 images." in invoke("locate", *arguments, *MODEL)
    assert [frame["image"] for frame in result()["frames"]] == ["rgb/0.png", "rgb/1.png", "rgb/2.png"]
    assert [call.image[0, 0, 0] for call in pipeline.calls] == [0, 1, 2] * 2
    assert [call.depth[0, 0] for call in pipeline.calls] == pytest.approx([0.5, 0.5001, 0.5002] * 2)


def test_each_frame_of_a_frames_file_has_its_own_lens_and_depth(pipeline, tmp_path):
    own_K = [[280, 0, 160], [0, 280, 120], [0, 0, 1]]
    frames = [{"image": "1.png", "depth": "../depth/1.png", "K": own_K}, {"image": "2.png"}]
    (tmp_path / "rgb/frames.json").write_text(json.dumps({"camera_info": "../camera.json", "frames": frames}))
    invoke("locate", "rgb/frames.json", *MODEL, "--present")
    first, second = pipeline.calls
    assert (first.K.tolist(), second.K.tolist()) == (own_K, K.tolist())
    assert first.depth[0, 0] == pytest.approx(5.001)
    assert second.depth is None
    assert second.counts == {"cube": 1, "plate": 1}


def test_rectified_images_are_described_by_p(pipeline, tmp_path):
    lens = {"K": K.ravel().tolist(), "D": [-0.3, 0.1, 0, 0, 0], "P": [250, 0, 160, 0, 0, 255, 120, 0, 0, 0, 1, 0]}
    (tmp_path / "ros.json").write_text(json.dumps(lens))
    invoke("locate", "rgb/0.png", *MODEL, "--camera", "ros.json", "--rectified")
    assert pipeline.calls[0].K.tolist() == [[250, 0, 160], [0, 255, 120], [0, 0, 1]]


def test_finding_nothing_is_a_failure_with_a_result(pipeline):
    pipeline.found = []
    assert "--present" in invoke("locate", "rgb/0.png", *MODEL, *INTRINSICS, "--json", "result.json", status=1)
    data = result()
    assert (data["found"], data["objects"]) == (False, [])
    assert "was found" in data["why_not"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("rgb/0.png", *MODEL), "Give --camera FILE, or --intrinsics"),
        (("rgb/0.png", *INTRINSICS), "synthgen train"),
        (("rgb/0.png", "--camera", "camera.json"), "synthgen train"),
        (("rgb/0.png", "--method", "rigid"), "synthgen train"),
        (("rgb/0.png", *MODEL, "--intrinsics", 600, 600, 320, 240), "rgb/0.png: K's principal point"),
        (("rgb/0.png", "boxes.safetensors", *MODEL, *INTRINSICS), "Cannot read the picture boxes"),
        ((".", *MODEL, *INTRINSICS), "Its subfolders, such as depth, are not searched"),
        (("rgb", "--depth", "depth/0.png", *MODEL, *INTRINSICS), "is the depth of one image"),
        (("rgb", "--depth", "rgb", *MODEL, *INTRINSICS), "one depth image named 0.*"),
        (("rgb", *MODEL, *INTRINSICS, "--out", "rgb/1.png"), "is one of the inputs"),
        (("rgb", "--model", "shipped:coarse"), "rgb is a folder"),
    ],
)
def test_a_mistake_is_named_before_any_search(pipeline, arguments, message):
    assert message in invoke("locate", *arguments, status=2)
    assert not pipeline.calls


def test_a_bags_folder_is_not_taken_for_one_of_images(tmp_path):
    for name in ("metadata.yaml", "cell_0.mcap"):
        (tmp_path / name).touch()
    assert "Only `calibrate` reads a bag" in invoke("locate", tmp_path, status=2)


def test_a_network_that_has_learnt_nothing_finds_nothing(rigid_run, rigid_data, tmp_path):
    sample = synthgen.Dataset(rigid_data)[0]
    Image.fromarray(sample.image).save(tmp_path / "image.png")
    Image.fromarray(np.rint(1000 * sample.depth).astype(np.uint16)).save(tmp_path / "depth.png")
    (tmp_path / "camera.json").write_text(json.dumps({"K": sample.label["camera"]["K"]}))
    files = {"camera": tmp_path / "camera.json", "depth": tmp_path / "depth.png"}
    answer = synthgen.locate_files(tmp_path / "image.png", rigid_run, **files)
    assert answer.picture.size == sample.image.shape[1::-1]
    assert answer.data["objects"] == []
    assert "train for longer" in answer.failure
