"""`locate` with the shipped networks of the three steps, on photographs of a rendered benchmark."""

import json

import numpy as np
import pytest
from helpers import ROOT, invoke
from lab_fixtures import block_pose, tool_pose
from PIL import ExifTags, Image

import synthgen
from synthgen.errors import InputError
from synthgen.formats.frames import read_frames
from synthgen.methods.three_step.from_frames import locate_frames

pytest_plugins = ["lab_fixtures"]


@pytest.fixture(scope="module")
def locator():
    return synthgen.Locator(device="cpu")


def frames_file(folder, lab_unloc, lab_labels, urdf="irb120", **changes):
    images = sorted(lab_unloc.glob("pictures/000000_*"))
    frames = [
        {"image": str(image), "joints": label["objects"]["robot"]["joints"] | changes, "target": "ignored"}
        for image, label in zip(images, lab_labels, strict=False)
    ]
    (folder / "frames.json").write_text(json.dumps({"urdf": str(urdf), "frames": frames}), "utf-8-sig")
    return folder / "frames.json"


@pytest.mark.slow
def test_locate_from_joint_values_agrees_with_the_robot_programs_calls(lab_unloc, lab_labels, locator, tmp_path):
    invoke("locate", frames_file(tmp_path, lab_unloc, lab_labels), "--json", "pose.json", cwd=tmp_path)
    found = json.loads((tmp_path / "pose.json").read_text())
    images = sorted(lab_unloc.glob("pictures/000000_*"))
    estimate = locator.coarse(images[:3])
    for first in (3, 6):
        estimate = locator.fine(images[first : first + 3], tool_pose(lab_labels[first]), after=estimate)
    assert [found[key] for key in ("x", "y", "theta")] == pytest.approx(estimate.pose, abs=1e-5)
    assert estimate.pose[:2] == pytest.approx(block_pose(lab_labels[0])[:2], abs=0.008)
    assert found["step"] == "fine"
    true_tips = np.array([label["tool"]["pixel"] for label in lab_labels[3:9]])
    assert np.array(found["tips"]) == pytest.approx(true_tips, abs=15)
    assert Image.open(tmp_path / "located.png").width > 1000


@pytest.mark.slow
def test_a_large_photograph_stored_on_its_side_gives_the_same_pose(lab_unloc, locator, tmp_path):
    paths = sorted(lab_unloc.glob("pictures/000000_1_*"))
    for path in paths:
        wide = Image.new("RGB", (3000, 2000), "grey")
        wide.paste(Image.open(path).resize((2000, 2000)), (500, 0))
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = 6  # To be shown turned clockwise.
        wide.rotate(90, expand=True).save(tmp_path / path.name, exif=exif, quality=95)
    turned = locator.coarse([tmp_path / path.name for path in paths])
    assert turned.pose[:2] == pytest.approx(locator.coarse(paths).pose[:2], abs=0.01)


@pytest.mark.slow
def test_frames_that_do_not_fit_are_refused_or_left_out(lab_unloc, lab_labels, locator, tmp_path):
    def locate(*urdf, **changes):
        return locate_frames(locator, read_frames(frames_file(tmp_path, lab_unloc, lab_labels, *urdf, **changes)))

    with pytest.raises(InputError, match="joint_2: 45 is beyond .* radians"):
        locate(joint_2=45)
    longer = tmp_path / "longer.urdf"
    longer.write_text((ROOT / "assets/irb120/irb120.urdf").read_text().replace("0.302", "0.402"))
    with pytest.raises(InputError, match="another robot"):
        locate(longer)
    with pytest.warns(UserWarning, match="must point straight down at 150 mm"):
        assert locate(joint_5=lab_labels[3]["objects"]["robot"]["joints"]["joint_5"] + 0.1).step == "coarse"
    assert "overwritten" in invoke("locate", "frames.json", "--json", "frames.json", cwd=tmp_path, status=2)


def test_a_bare_list_of_frames_is_refused_in_the_files_own_terms(tmp_path):
    (tmp_path / "frames.json").write_text('[{"image": "0.png", "joints": {}}]')
    with pytest.raises(InputError, match='frames.json: the whole file: expected {"key"'):
        read_frames(tmp_path / "frames.json")


@pytest.mark.slow
def test_networks_refuse_another_mount_and_images_of_another_size(locator, lab):
    frame = synthgen.Dataset(lab).manifest["tool_frame"]
    locator.check_robot("fine", frame, "the lab's")
    frame["support_from_base"][2][3] = 0.3
    with pytest.raises(InputError, match="another mount"):
        locator.check_robot("fine", frame, "the lab's")
    with pytest.raises(InputError, match=r"shape \(256, 256, 3\)"):
        locator.model("fine")([np.zeros((1080, 1080, 3), np.uint8)])
