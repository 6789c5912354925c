"""What --json and --out may replace, and what a failed run leaves."""

import json
import os
import shutil

import pytest
from helpers import ROOT, SMALL, contents, invoke
from PIL import Image

from synthgen.errors import InputError
from synthgen.files import refuse_existing
from synthgen.outputs import check_picture, clear_json, write_picture

RELEASE = ROOT / "tests/fixtures/release_0_1_0"
POSE = json.dumps({"x": 0.3, "y": 0.1, "theta": 1.0, "confidence": 0.9, "step": "coarse", "tips": []})
RECEIPT = "data/receipts/000000-6-105472-56320.json"


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    """Makes a folder of a user's files the working folder."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(RELEASE / "jointed", "data")
    for name in ("a.jpg", "b.jpg", "mine.png", "located.png", "calibration.png", "photos/sheet.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.new("RGB", (64, 64), "red").save(name)
    frames = [{"image": name, "joints": {}} for name in ("located.png", "calibration.png")]
    files = {
        "shots.json": json.dumps({"urdf": "irb120", "frames": frames}),
        "rgbd.json": json.dumps({"frames": [{"image": "a.jpg", "depth": "located.png"}]}),
        "bop/camera.json": '{"width": 640}',
        "bop/test/000001/scene_gt.json": "{}",
        "coco/annotations/instances_val.json": '{"images": [], "annotations": []}',
        "run/settings.json": '{"rate": 1}',
        "results.csv": "scene_id",
        "scene.blend": "hours of work",
        "notes.txt": "hours of work",
        "Makefile": "all:",
        "target.json": POSE,
        "theirs.tgz": "a test set",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    for suffix in ("json", "png", "html", "tgz", "blend"):
        os.symlink("target.json", f"link.{suffix}")
        os.symlink("absent", f"dangling.{suffix}")
        os.mkfifo(f"pipe.{suffix}")
    os.link("a.jpg", "hard.json")
    os.link("mine.png", "photos/located.png")


@pytest.mark.parametrize(
    "line",
    [
        "locate --json a.jpg b.jpg",
        "locate --json a.jpg",
        "locate a.jpg --json=b.jpg",
        "locate a.jpg --json new.png --out new.png",
        *(f"locate b.jpg --json {name}" for name in ("notes.txt", "Makefile", "scene.blend", "hard.json")),
        *(f"locate a.jpg --json {name}" for name in ("shots.json", "data/manifest.json", RECEIPT)),
        *(f"locate a.jpg --json {name}.json" for name in ("link", "dangling", "pipe", "a.jpg/below")),
        *(f"locate a.jpg --out {name}.png" for name in ("link", "dangling", "pipe", "mine")),
        "locate a.jpg --json bop/test/000001/scene_gt.json",
        "locate a.jpg --json coco/annotations/instances_val.json",
        "locate a.jpg --model run --json run/settings.json",
        "locate located.png",
        "locate mine.png --out photos/located.png",
        "locate shots.json",
        "locate rgbd.json --model shipped:laptop --method chain --intrinsics 60 60 32 32",
        "calibrate shots.json",
        "calibrate shots.json --out mine.png",
        "evaluate data --json data/train/000000.tar",
        "evaluate data --out link.html",
        "evaluate data --submission pipe.tgz",
        "evaluate theirs.tgz --submission theirs.tgz",
        "score results.csv bop --json bop/camera.json",
        "inspect data --out link.html",
        "inspect data --out pipe.html",
        *(f"preview --task fine --out {name}" for name in ("scene.blend", "dangling.blend", "a.jpg", "link.png")),
        pytest.param("preview --task fine --n 1 --textures photos --out photos/sheet.png", marks=pytest.mark.slow),
    ],
)
def test_an_output_that_would_lose_something_is_refused(workspace, tmp_path, line):
    before = contents(tmp_path), sorted(os.listdir())
    printed = invoke(*line.split(), status=2)
    assert any(words in printed for words in ("overwritten", "another kind", "not a folder", "Missing argument"))
    assert (contents(tmp_path), sorted(os.listdir())) == before


@pytest.mark.parametrize(
    "line",
    [
        "locate absent.jpg --json pose.json",
        "locate --json=pose.json a.jpg --no-such-option",
        "locate a.jpg --json pose.json --out mine.png",
        "locate a.jpg --json pose.json --method dense",
        "calibrate absent.json --json pose.json",
        "calibrate rgbd.json --json pose.json",
        "evaluate data --n 0 --json pose.json",
        "--no-such-option evaluate data --json pose.json",
        "score results.csv absent --json pose.json",
    ],
)
def test_a_failed_run_leaves_no_old_result(workspace, tmp_path, line):
    (tmp_path / "pose.json").write_text(POSE)
    invoke(*line.split(), status=2)
    assert not (tmp_path / "pose.json").exists()


@pytest.mark.parametrize("line", ["locate a.jpg --json shots.json", "render --json target.json"])
def test_a_mistake_before_the_commands_name_removes_nothing_but_its_result(workspace, tmp_path, line):
    before = contents(tmp_path)
    assert "No such option" in invoke("--no-such-option", *line.split(), status=2)
    assert contents(tmp_path) == before


def test_asking_for_help_removes_nothing(workspace, tmp_path):
    invoke("locate", "--json", "target.json", "--help")
    assert (tmp_path / "target.json").read_text() == POSE


@pytest.mark.parametrize("name", ["result", "result.txt", "frames.json", "camera.json"])
@pytest.mark.parametrize(
    "text", ["", POSE, '{"frames": [0], "cameras": [{"agree": [true]}]}', '{"frames": [{"camera_from_part": {}}]}']
)
def test_an_earlier_result_is_replaced_even_in_an_input_folder(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    clear_json(tmp_path / name, [tmp_path])
    assert not (tmp_path / name).exists()


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".webp"])
def test_a_picture_that_we_drew_is_replaced_unless_it_is_an_input(tmp_path, suffix):
    path = tmp_path / f"picture{suffix}"
    write_picture(path, Image.new("RGB", (8, 8)))
    write_picture(path, Image.new("RGB", (9, 9)))
    assert Image.open(path).size == (9, 9)
    with pytest.raises(InputError, match="one of the inputs"):
        check_picture(path, [path])
    Image.new("RGB", (8, 8)).save(path)
    with pytest.raises(InputError, match="not a picture that synthgen drew"):
        write_picture(path, Image.new("RGB", (9, 9)))


@pytest.mark.slow
def test_any_picture_is_replaced_under_the_default_name(workspace):
    shutil.copy("mine.png", "sheet.png")
    invoke("preview", *SMALL, "--n", 1)
    assert Image.open("sheet.png").info["Software"] == "synthgen"


@pytest.mark.slow
def test_a_meshs_texture_is_an_input(workspace, tmp_path):
    corners = "v 0 0 0\nv .05 0 0\nv 0 .05 0\nv 0 0 .05\nvt 0 0\n"
    faces = "".join(f"f {a}/1 {b}/1 {c}/1\n" for a, b, c in ("132", "124", "143", "234"))
    (tmp_path / "photos/part.obj").write_text(f"mtllib part.mtl\nusemtl paint\n{corners}{faces}")
    (tmp_path / "photos/part.mtl").write_text("newmtl paint\nmap_Kd sheet.png\n")
    before = contents(tmp_path)
    tool = "scene.tool.model=photos/part.obj"
    printed = invoke("preview", *SMALL, "--set", tool, "--out", "photos/sheet.png", status=2)
    assert "one of the inputs" in printed
    assert contents(tmp_path) == before


def test_a_dangling_link_exists(tmp_path):
    (tmp_path / "out").symlink_to("absent")
    with pytest.raises(InputError, match="exists"):
        refuse_existing(tmp_path / "out")


def test_the_dataset_report_names_no_folder_of_its_maker(workspace, tmp_path):
    shutil.copytree(RELEASE / "own_files", "own")
    manifest = json.loads((tmp_path / "own/manifest.json").read_text())
    manifest["spec"]["randomizers"] = ["/srv/cell/my code/shake.py:shake"]
    manifest["spec"]["description"] = "Made from /srv/cell/arm.urdf at 1/2 size."
    (tmp_path / "own/manifest.json").write_text(json.dumps(manifest))
    invoke("inspect", tmp_path / "own")
    page = (tmp_path / "report.html").read_text()
    assert not any(folder in page for folder in ("/srv/cell", "my code", str(tmp_path)))
    assert all(kept in page for kept in ("wedge.obj", "shake.py:shake", "Made from arm.urdf at 1/2 size."))
