"""The challenge's files, and `synthgen score` by its criteria and by BOP's."""

import io
import json
import shutil
import tarfile

import cv2
import numpy as np
import pytest
import trimesh
from helpers import contents, refuse, succeed
from scipy.spatial.transform import Rotation

import synthgen
from synthgen.errors import InputError
from synthgen.evaluate.articulated import criteria
from synthgen.evaluate.bop import recall
from synthgen.formats.challenge import Info, Key, parse_info, read_infos, write_submission
from synthgen.formats.truths import read_sequences

INFO = "image size\n640 480\nBox\nrotation:\n0 -1 0\n1 0 0\n0 0 1\ncenter:\n0.1 0.2 -1\nextent:\n0.2 0.1 0.2\n"
IN_OPENCV = [[0, -1, 0, 0.1], [-1, 0, 0, -0.2], [0, 0, -1, 1], [0, 0, 0, 1]]
SEQUENCE = "test/Cabinet_Seq_1"


@pytest.fixture(scope="module")
def exported(cabinets, tmp_path_factory):
    out = tmp_path_factory.mktemp("challenge") / "out"
    succeed("export", cabinets, "--format", "challenge", "--out", out)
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


@pytest.mark.parametrize("end", [0, "rotation", "extent", "0.2 0.1 0.2"])
def test_a_file_that_ends_before_its_extent_has_no_pose(end):
    assert parse_info(INFO[: end and INFO.index(end)].encode(), "file").camera_from_model is None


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
    folder, seen = exported / SEQUENCE, synthgen.Dataset(cabinets)[2]
    depth = cv2.imread(str(folder / "depth_filled/00002.png"), cv2.IMREAD_UNCHANGED) / 1000
    fx, fy, cx, cy = json.loads((folder / "intrinsics.json").read_text())["2"]
    assert np.array_equal(cv2.imread(str(folder / "rgb_noseg/00002.png"))[..., ::-1], seen.image)
    assert abs(depth - seen.sensor_depth).max() < 6e-4
    for part, longest in enumerate([0.446, 0.662, 0.446]):  # the door, the base and the drawer
        lines = (folder / f"info/info_00002_{part:03d}.txt").read_text().split("\n")
        R, t, extent = (np.array([k.split(" ") for k in lines[a:b]], float) for a, b in ((6, 9), (10, 11), (12, 13)))
        rows, columns = np.nonzero(cv2.imread(str(folder / f"mask/00002_{part:03d}.png"), cv2.IMREAD_UNCHANGED) == 1)
        stored = cv2.imread(str(folder / f"obj/00002_{part:03d}.png"), cv2.IMREAD_UNCHANGED)
        coords, z = stored[rows, columns, ::-1].view().astype(np.int16) / 1000, seen.depth[rows, columns]
        points = np.column_stack([(columns - cx) / fx * z, -(rows - cy) / fy * z, -z])
        assert len(z) > 100 and abs(coords @ R.T + t - points).max() < 2e-3
        model = trimesh.load(exported / f"models/Cabinet/{part:03d}.ply")
        assert extent.max() == pytest.approx(longest) and np.allclose(model.bounds, [-extent[0] / 2, extent[0] / 2])
        assert trimesh.proximity.closest_point_naive(model, coords[:: len(z) // 20])[1].max() < 1e-3


def test_folders_archives_and_datasets_score_alike(exported, cabinets, tmp_path):
    succeed("export", cabinets, "--format", "challenge", "--out", tmp_path / "true.tgz")
    with tarfile.open(tmp_path / "true.tgz") as tar:
        assert tar.getnames()[4] == f"{SEQUENCE}/info/info_00001_001.txt" and len(tar.getnames()) == 18
    mine = shutil.copytree(exported / SEQUENCE / "info", tmp_path / "results/Cabinet_Seq_1")
    (mine / "info_00004_002.txt").unlink()
    for path in [*mine.iterdir()]:
        path.rename(path.with_suffix(".info"))
    packed = [shutil.make_archive(tmp_path / "all", kind, exported) for kind in ("gztar", "zip")]
    for truth in (exported, exported / SEQUENCE, *packed, cabinets):
        assert criteria.score(read_sequences(str(truth)), read_infos(tmp_path / "true.tgz"))["ad"] == 1
    assert "83.33%" in succeed("score", tmp_path / "results", packed[0], "--json", tmp_path / "scores.json")
    scores = json.loads((tmp_path / "scores.json").read_text())
    assert [scores[key] for key in ("ad", "5cm5deg", "iou", "missing")] == [5 / 6, 5 / 6, 5 / 6, 1]
    assert [part["ad"] for part in scores["sequences"]["Cabinet_Seq_1"]["parts"].values()] == [1, 1, 5 / 6]


@pytest.mark.parametrize("above", ["", "test", "validation", "challenge/test"])
def test_a_sequences_images_are_found_wherever_its_poses_are(exported, cabinets, tmp_path, above):
    shutil.copytree(exported / SEQUENCE, tmp_path / above / "Cabinet_Seq_1")
    (sequence,) = read_sequences(str(tmp_path), models=exported / "models")
    assert np.array_equal(sequence.shots[2].pictures()["image"], synthgen.Dataset(cabinets)[2].image)


def pose(shift=(0, 0, 0), degrees=0):
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = (
        Rotation.from_euler("z", degrees, degrees=True).as_matrix(),
        np.add(shift, (0, 0, 2)),
    )
    return matrix


@pytest.fixture
def plates(tmp_path):
    """Two frames of two plates, 0.3 x 0.4 m and so 0.5 m across. The second plate is absent from the second frame."""
    for part in range(2):
        (tmp_path / "models/Plates").mkdir(parents=True, exist_ok=True)
        trimesh.creation.box([0.3, 0.4, 1e-4]).export(tmp_path / f"models/Plates/part_{part}.stl")
    truth = {Key("Plates_Seq_1", frame, part): Info(pose()) for frame, part in np.ndindex(2, 2)}
    write_submission(truth | {Key("Plates_Seq_1", 1, 1): Info(None)}, tmp_path / "truth.tgz")
    return read_sequences(str(tmp_path / "truth.tgz"), models=tmp_path / "models"), truth


@pytest.mark.parametrize(
    ("estimate", "right"),
    [
        (pose((0, 0, 0.049)), "ad 5cm5deg iou"),
        (pose((0, 0, 0.051)), "iou"),
        (pose(degrees=4.9), "ad 5cm5deg iou"),
        (pose(degrees=5.1), "ad iou"),
        (pose(degrees=11.3), "ad iou"),  # a corner moves by 0.5 sin(a / 2), which is 0.05 at 11.48 degrees
        (pose(degrees=11.7), "iou"),
        (pose((0.099, 0, 0)), "iou"),  # two thirds of the width overlap at 0.1
        (pose((0.101, 0, 0)), ""),
        (pose((0, 0, -4)), ""),
        (None, ""),
    ],
)
def test_each_criterion_turns_where_it_should_and_one_part_fails_its_image(plates, estimate, right):
    sequences, truth = plates
    del truth[Key("Plates_Seq_1", 1, 1)]
    scores = criteria.score(sequences, truth | {Key("Plates_Seq_1", 0, 1): Info(estimate)})
    assert {key: scores[key] for key in criteria.CRITERIA} == {k: 0.5 + 0.5 * (k in right) for k in criteria.CRITERIA}


def test_slips_in_a_submission_are_pointed_out(plates):
    sequences, truth = plates
    with pytest.warns(UserWarning, match="OpenGL's axes"):
        criteria.score(sequences, {key: Info(np.diag([1, -1, -1, 1]) @ pose()) for key in truth})
    with pytest.warns(UserWarning, match="1 estimates have no truth"):
        criteria.score(sequences, truth | {Key("Plates_Seq_1", 2, 0): Info(pose())})
    with pytest.raises(InputError, match="Did you mean 'Plates_Seq_1'"):
        criteria.score(sequences, {Key("Plate_Seq_1", 0, 0): Info(pose())})


def test_poses_of_the_links_in_place_of_the_models_and_files_without_an_extent_are_pointed_out(cabinets, tmp_path):
    sequences, labels = read_sequences(str(cabinets)), [synthgen.Dataset(cabinets).label(i) for i in range(6)]
    doors = [
        np.array(k["camera"]["camera_from_base"]) @ k["objects"]["robot"]["links"]["door"]["base_from_link"]
        for k in labels
    ]
    with pytest.warns(UserWarning, match="door of Cabinet_Seq_1 is always 308 mm off"):
        criteria.score(sequences, {Key("Cabinet_Seq_1", frame, 0): Info(door) for frame, door in enumerate(doors)})
    (tmp_path / "info_00000_000.txt").write_text(INFO[: INFO.index("extent")])
    with pytest.warns(UserWarning, match="1 file.* lack"):
        read_infos(tmp_path)


def test_an_archive_is_read_without_writing_or_following_anything(exported, tmp_path):
    (work := tmp_path / "a/b").mkdir(parents=True)
    text = (exported / SEQUENCE / "info/info_00000_000.txt").read_bytes()
    with tarfile.open(work / "odd.tgz", "w:gz") as tar:
        for name in ("../outside.txt", f"{tmp_path}/absolute.txt", "../../Cabinet_Seq_1/info/info_00000_000.txt"):
            member = tarfile.TarInfo(name)
            member.size = len(text)
            tar.addfile(member, io.BytesIO(text))
        link = tarfile.TarInfo(f"{SEQUENCE}/info/info_00000_001.txt")
        link.type, link.linkname = tarfile.SYMTYPE, str(exported / link.name)
        tar.addfile(link)
    before = contents(tmp_path)
    assert [*read_infos(work / "odd.tgz")] == [Key("Cabinet_Seq_1", 0, 0)]
    succeed("score", "odd.tgz", exported, cwd=work)
    assert contents(tmp_path) == before
    (work / "cut.tgz").write_bytes((work / "odd.tgz").read_bytes()[:-20])
    assert "whole .tgz" in refuse("score", work / "cut.tgz", exported)
    assert "--models" in refuse(
        "score", exported, shutil.copytree(exported / SEQUENCE / "info", work / "Cabinet_Seq_1")
    )


def test_bops_published_recalls_are_reproduced(data, tmp_path):
    (results,) = data.glob("bop/results/cnos-*.csv")
    succeed("score", results, data / "bop/lmo", "--json", tmp_path / "scores.json")
    scores = json.loads((tmp_path / "scores.json").read_text())
    assert [round(scores[key], 6) for key in ("ar_mssd", "ar_mspd")] == [0.494118, 0.606713]
    assert (scores["targets"], scores["missing"]) == (1445, 240)


def test_bop_matches_instances_by_score_and_forgives_symmetries(tmp_path):
    """Two cylinders, 100 mm across, in an image 1280 wide."""
    scene, cylinder = tmp_path / "test/000001", trimesh.creation.cylinder(30, 80, sections=64)
    scene.mkdir(parents=True), (tmp_path / "models").mkdir()
    cylinder.export(tmp_path / "models/obj_000001.ply")
    info = {"diameter": 100, "symmetries_continuous": [{"axis": [0, 0, 1], "offset": [0, 0, 0]}]}
    truths = [{"obj_id": 1, "cam_R_m2c": np.eye(3).ravel().tolist(), "cam_t_m2c": [x, 0, 1040]} for x in (-200, 200)]
    for name, content in {
        "models/models_info.json": {"1": info},
        "camera.json": {"width": 1280},
        "test/000001/scene_gt.json": {"0": truths},
        "test/000001/scene_camera.json": {"0": {"cam_K": [1000, 0, 640, 0, 1000, 480, 0, 0, 1]}},
    }.items():
        (tmp_path / name).write_text(json.dumps(content))

    def scored(*rows):
        lines = [f"1,0,1,{s},{' '.join(map(str, pose(degrees=a)[:3, :3].ravel()))},{x} 0 1040,-1" for s, a, x in rows]
        (tmp_path / "results.csv").write_text("\n".join(lines))
        found = recall.score(tmp_path / "results.csv", tmp_path)
        return [found[key] for key in recall.MEASURES]

    assert scored((0.9, 0, 200), (0.8, 70, -200)) == [0.5, 1, 1, 1]
    assert scored((0.1, 0, -200), (0.9, 0, 200), (0.8, 0, 200)) == [0.5] * 4
    assert scored((0.9, 0, 222), (0.8, 0, -200))[2:] == [0.8, 0.9]  # 22 mm, and 11 px of an image 640 wide
    with pytest.raises(InputError, match="results.csv:1.*finite"):
        scored((0.9, 0, "nan"))
