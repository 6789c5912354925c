"""The files of the Articulated Object Challenge, in every form that `synthgen score` takes."""

import io
import json
import shutil
import tarfile

import cv2
import numpy as np
import pytest
import trimesh
from helpers import contents, invoke

import synthgen
from synthgen.errors import InputError
from synthgen.evaluate.articulated.criteria import score_estimates
from synthgen.formats.challenge import Key, parse_info, read_infos
from synthgen.formats.sequence_reader import read_sequences

INFO = "image size\n640 480\nBox\nrotation:\n0 -1 0\n1 0 0\n0 0 1\ncenter:\n0.1 0.2 -1\nextent:\n0.2 0.1 0.2\n"
IN_OPENCV = [[0, -1, 0, 0.1], [-1, 0, 0, -0.2], [0, 0, -1, 1], [0, 0, 0, 1]]
SEQUENCE = "test/Cabinet_Seq_1"


@pytest.fixture(scope="module")
def exported(cabinets, tmp_path_factory):
    out = tmp_path_factory.mktemp("challenge") / "out"
    invoke("export", cabinets, "--format", "challenge", "--out", out)
    return out


@pytest.mark.parametrize(
    "text",
    [
        INFO,
        INFO.replace("extent", "extend"),
        INFO.replace("rotation:", "occlusion:\n0.25\nrotation:"),
        INFO.replace("\n", " \r\n\r\n").replace(" ", "\t ").replace("image\t ", "image "),
        INFO.replace("\n", "\r").replace(":", ""),
        "\ufeff" + INFO.strip(),
    ],
)
def test_an_info_file_reads_into_opencvs_axes_however_it_was_saved(text):
    info = parse_info(text.encode(), "file")
    assert np.array_equal(info.camera_from_model, IN_OPENCV) and info.extent.tolist() == [0.2, 0.1, 0.2]


@pytest.mark.parametrize("end", ["image size", "rotation", "extent", "0.2 0.1 0.2"])
def test_a_file_that_ends_before_its_extent_has_no_pose(end):
    assert parse_info(INFO[: INFO.index(end)].encode(), "file").camera_from_model is None


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0.1 0.2 -1", "0,1 0,2 -1", "3 number"),
        ("0 0 1", "0 0 -1", "not a rotation"),
        ("image size", "hello", "image size"),
    ],
)
def test_a_malformed_info_file_is_named(old, new, message):
    with pytest.raises(InputError, match=f"file.*{message}"):
        parse_info(INFO.replace(old, new).encode(), "file")


def test_an_export_is_consistent_to_a_reader_that_knows_only_the_format(exported, cabinets):
    """Depth and object coordinates give each point twice, and it lies on the model."""
    folder = exported / SEQUENCE
    sample = synthgen.Dataset(cabinets)[2]
    depth = cv2.imread(str(folder / "depth_filled/00002.png"), cv2.IMREAD_UNCHANGED) / 1000
    fx, fy, cx, cy = json.loads((folder / "intrinsics.json").read_text())["2"]
    assert np.array_equal(cv2.imread(str(folder / "rgb_noseg/00002.png"))[..., ::-1], sample.image)
    assert abs(depth - sample.sensor_depth).max() < 6e-4
    for part, longest in enumerate([0.446, 0.662, 0.446]):  # the door, the base and the drawer
        lines = (folder / f"info/info_00002_{part:03d}.txt").read_text().split("\n")
        R = np.array([line.split(" ") for line in lines[6:9]], float)
        t = np.array(lines[10].split(" "), float)
        extent = np.array(lines[12].split(" "), float)
        rows, columns = np.nonzero(cv2.imread(str(folder / f"mask/00002_{part:03d}.png"), cv2.IMREAD_UNCHANGED) == 1)
        stored = cv2.imread(str(folder / f"obj/00002_{part:03d}.png"), cv2.IMREAD_UNCHANGED)
        coords = stored[rows, columns, ::-1].astype(np.int16) / 1000
        z = sample.depth[rows, columns]
        points = np.column_stack([(columns - cx) / fx * z, -(rows - cy) / fy * z, -z])
        assert len(z) > 100 and abs(coords @ R.T + t - points).max() < 2e-3
        model = trimesh.load(exported / f"models/Cabinet/{part:03d}.ply")
        assert extent.max() == pytest.approx(longest) and np.allclose(model.bounds, [-extent / 2, extent / 2])
        assert trimesh.proximity.closest_point_naive(model, coords[:: len(z) // 20])[1].max() < 1e-3


def test_folders_archives_and_datasets_score_alike(exported, cabinets, tmp_path):
    invoke("export", cabinets, "--format", "challenge", "--out", tmp_path / "true.tgz")
    with tarfile.open(tmp_path / "true.tgz") as tar:
        assert tar.getnames()[4] == f"{SEQUENCE}/info/info_00001_001.txt" and len(tar.getnames()) == 18
    mine = shutil.copytree(exported / SEQUENCE / "info", tmp_path / "results/Cabinet_Seq_1")
    (mine / "info_00004_002.txt").unlink()
    for path in [*mine.iterdir()]:
        path.rename(path.with_suffix(".info"))
    packed = [shutil.make_archive(tmp_path / "all", kind, exported) for kind in ("gztar", "zip")]
    for truth in (exported, exported / SEQUENCE, *packed, cabinets):
        assert score_estimates(read_sequences(str(truth)), read_infos(tmp_path / "true.tgz"))["ad"] == 1
    assert "83.33%" in invoke("score", tmp_path / "results", packed[0], "--json", tmp_path / "scores.json")
    scores = json.loads((tmp_path / "scores.json").read_text())
    assert [scores[key] for key in ("ad", "5cm5deg", "iou", "missing")] == [5 / 6, 5 / 6, 5 / 6, 1]
    assert [part["ad"] for part in scores["sequences"]["Cabinet_Seq_1"]["parts"].values()] == [1, 1, 5 / 6]


@pytest.mark.parametrize("above", ["", "test", "validation", "challenge/test"])
def test_a_sequences_images_are_found_wherever_its_poses_are(exported, cabinets, tmp_path, above):
    shutil.copytree(exported / SEQUENCE, tmp_path / above / "Cabinet_Seq_1")
    (sequence,) = read_sequences(str(tmp_path), models=exported / "models")
    assert np.array_equal(sequence.shots[2].pictures()["image"], synthgen.Dataset(cabinets)[2].image)


def test_an_archive_is_read_without_writing_or_following_anything(exported, tmp_path):
    work = tmp_path / "a/b"
    work.mkdir(parents=True)
    text = (exported / SEQUENCE / "info/info_00000_000.txt").read_bytes()
    with tarfile.open(work / "odd.tgz", "w:gz") as tar:
        for name in ("../outside.txt", f"{tmp_path}/absolute.txt", "../../Cabinet_Seq_1/info/info_00000_000.txt"):
            member = tarfile.TarInfo(name)
            member.size = len(text)
            tar.addfile(member, io.BytesIO(text))
        link = tarfile.TarInfo(f"{SEQUENCE}/info/info_00000_001.txt")
        link.type = tarfile.SYMTYPE
        link.linkname = str(exported / link.name)
        tar.addfile(link)
    before = contents(tmp_path)
    assert [*read_infos(work / "odd.tgz")] == [Key("Cabinet_Seq_1", 0, 0)]
    invoke("score", "odd.tgz", exported, cwd=work)
    assert contents(tmp_path) == before
    (work / "cut.tgz").write_bytes((work / "odd.tgz").read_bytes()[:-20])
    assert "whole .tgz" in invoke("score", work / "cut.tgz", exported, status=2)
    without_models = shutil.copytree(exported / SEQUENCE / "info", work / "Cabinet_Seq_1")
    assert "--models" in invoke("score", exported, without_models, status=2)


def test_files_without_an_extent_are_pointed_out(tmp_path):
    (tmp_path / "info_00000_000.txt").write_text(INFO[: INFO.index("extent")])
    with pytest.warns(UserWarning, match="1 file.* lack"):
        read_infos(tmp_path)
