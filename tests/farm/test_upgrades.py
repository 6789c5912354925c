"""A dataset or a run outlives the release that began it, and is refused only where a label would change meaning."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import release
from helpers import ROOT, contents, invoke
from release import FIXTURES, copy_of
from safetensors.numpy import load_file, save_file

import synthgen
from synthgen.bodies import mesh_files, urdf
from synthgen.dataset.manifest import read_manifest, write_manifest
from synthgen.dataset.store import open_store
from synthgen.errors import InputError
from synthgen.farm.claim import spec_to_continue
from synthgen.recorded.spec import recorded_spec
from synthgen.spec import history
from synthgen.spec.upgrade import without_newer_keys
from synthgen.training import loop

pytestmark = pytest.mark.filterwarnings("ignore::synthgen.farm.run.MixedRenderersWarning")

HALF_FINISHED = release.commands(FIXTURES)["half_finished"]


@pytest.fixture
def cell(tmp_path):
    return copy_of("cell", tmp_path)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def change_manifest(dataset, change):
    store = open_store(dataset)
    manifest = read_manifest(store)
    change(manifest)
    write_manifest(store, manifest)


def change_shipped_file(monkeypatch, tmp_path, name, old, new):
    """Stands in for a later release, in which a shipped preset reads otherwise."""
    changed = tmp_path / "changed.yaml"
    shutil.copy(ROOT / name, changed)
    edit(changed, old, new)
    parse = history.parse
    read_file = history.read_file

    def read(path):
        return parse(changed.read_bytes(), str(path), path.parent) if path == ROOT / name else read_file(path)

    monkeypatch.setattr(history, "read_file", read)


def change_mesh_reader(monkeypatch, change):
    """Stands in for a later release, which parses the same files into other arrays."""
    read = mesh_files._read

    def read_otherwise(*arguments):
        meshes, unit = read(*arguments)
        return [change(mesh) for mesh in meshes], unit

    monkeypatch.setattr(mesh_files, "_read", read_otherwise)


def reordered_in_single_precision(mesh):
    return replace(mesh, vertices=mesh.vertices.astype(np.float32).astype(float), faces=mesh.faces[::-1])


@pytest.mark.slow
def test_a_job_of_the_first_release_is_finished_grown_repaired_and_exported(tmp_path):
    dataset = copy_of("half_finished", tmp_path)
    with pytest.warns(UserWarning, match='versions.synthgen: "0.1.0" there'):
        assert "is complete" in invoke(*HALF_FINISHED, "--out", dataset)
    assert contents(FIXTURES / "half_finished").items() <= contents(dataset).items()
    receipt = synthgen.Dataset(dataset).receipt(1)
    assert (receipt["versions"]["synthgen"], receipt["engine"]) == (synthgen.__version__, "raster")

    first_labels = [sample.label for sample in synthgen.Dataset(dataset, "all")]
    damaged = dataset / "train/000000.tar"
    damaged.write_bytes(damaged.read_bytes()[::-1])
    assert "Rendered 1 shard(s) again" in invoke("verify", dataset, "--repair")
    invoke(*HALF_FINISHED, "--n", 14, "--out", dataset)
    data = synthgen.Dataset(dataset, "all")
    assert (len(data), data.manifest["format_version"]) == (14, 1)
    for index, label in enumerate(first_labels):
        assert data.label(index)["target"] == pytest.approx(label["target"])
    assert "Wrote 14 samples" in invoke("export", dataset, "--format", "coco", "--out", tmp_path / "coco")


@pytest.mark.slow
def test_users_files_are_accepted_after_the_mesh_reader_changes(cell, tmp_path, monkeypatch):
    dataset = copy_of("own_files", tmp_path)
    change_mesh_reader(monkeypatch, reordered_in_single_precision)
    assert "is complete" in invoke(*release.commands(cell)["own_files"], "--out", dataset)
    export = ["export", dataset, "--format", "bop", "--meshes", cell, "--out", tmp_path / "bop"]
    assert "Wrote 12 samples" in invoke(*export)
    tiny = {"network.dense": {"backbone": "resnet10t", "pretrained": False, "side": 64}, "batch_size": 4}
    assert synthgen.train(dataset, tmp_path / "run", "dense", tiny, images=4, robot=cell / "arm.urdf")["images"] == 4


@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [
        ("beam.obj", "v 0.05 0.04 0", "v 0.06 0.04 0", "bounds.robot/column"),
        ("wedge.obj", "v 10 0 60", "v 10 0 61", r"objects.wedge measures (120.0, 80.0, 60.0) mm"),
        ("arm.urdf", 'xyz="0 0 0.24"', 'xyz="0 0 0.25"', "tool_frame.link_from_tool"),
        ("arm.urdf", '<axis xyz="0 0 1"/>', '<axis xyz="0 0 -1"/>', "put the link column elsewhere"),
        ("arm.urdf", 'name="elbow"', 'name="knee"', "the robot's joints are turn, shoulder, elbow there"),
    ],
)
def test_other_geometry_is_refused_for_a_dataset_without_digests_of_its_files(cell, tmp_path, file, old, new, cause):
    dataset = copy_of("own_files", tmp_path)
    edit(cell / file, old, new)
    assert cause in invoke(*release.commands(cell)["own_files"], "--out", dataset, status=2)
    assert contents(dataset) == contents(FIXTURES / "own_files")
    if file == "wedge.obj":
        export = ["export", dataset, "--partial", "--format", "bop", "--meshes", cell, "--out", tmp_path / "bop"]
        assert cause in invoke(*export, status=2)
    else:
        train = ["train", dataset, "--partial", "--method", "dense", "--out", tmp_path / "run"]
        assert cause in invoke(*train, "--robot", cell / "arm.urdf", status=2)


@pytest.mark.slow
def test_inputs_count_by_their_bytes_and_by_the_geometry_that_is_read_from_them(cell, tmp_path, monkeypatch):
    dataset = tmp_path / "dataset"
    (cell / "wedge.mtl").write_text("newmtl red\nKd 1 0 0\n")
    edit(cell / "wedge.obj", "f 1 2 3", "mtllib wedge.mtl\nusemtl red\nf 1 2 3")
    job = [*release.commands(cell)["own_files"], "--set", "labels.extras=[]", "--out", dataset]
    invoke(*job, "--part", "0/2")
    assert synthgen.Dataset(dataset, partial=True).manifest["inputs"]["robot/beam.obj"] == contents(cell)["beam.obj"]

    for file, old, new, key in [
        ("beam.obj", "v 0.03 0.03 0.3", "v 0.02 0.03 0.3", "robot/beam.obj"),
        ("arm.urdf", 'lower="-3"', 'lower="-2"', "robot"),
        ("wedge.mtl", "Kd 1 0 0", "Kd 0 1 0", "objects.wedge.shape.0/wedge.mtl"),
    ]:
        edit(cell / file, old, new)
        assert f"inputs.{key}: its content differs" in invoke(*job, status=2)
        edit(cell / file, new, old)

    change_manifest(dataset, lambda manifest: manifest["versions"].update(code="an earlier one"))
    with monkeypatch.context() as patch:
        change_mesh_reader(patch, lambda mesh: mesh.moved(np.diag([1, 1, 1.1 if mesh.bounds.max() > 1 else 1, 1])))
        assert "objects.wedge measures" in invoke(*job, status=2)
    with monkeypatch.context() as patch:
        parse_robot = urdf.parse_robot

        def with_the_first_joint_reversed(element):
            robot = parse_robot(element)
            robot.joints[0].axis[:] *= -1
            return robot

        patch.setattr(urdf, "parse_robot", with_the_first_joint_reversed)
        assert "put the tool's tip elsewhere" in invoke(*job, status=2)
    change_mesh_reader(monkeypatch, reordered_in_single_precision)
    edit(cell / "arm.urdf", '<link name="tool0"/>\n', '<!-- The flange. -->\r\n\t<link name="tool0"/>\r\n')
    assert "is complete" in invoke(*job)


@pytest.mark.parametrize("begun_by", ["0.1.0", "this release"])
@pytest.mark.slow
def test_a_job_goes_on_with_the_presets_that_it_was_begun_with(begun_by, tmp_path, monkeypatch):
    dataset = copy_of("half_finished", tmp_path) if begun_by == "0.1.0" else tmp_path / "dataset"
    if begun_by != "0.1.0":
        invoke(*HALF_FINISHED, "--out", dataset, "--part", "0/2")
    change_shipped_file(monkeypatch, tmp_path, "configs/fine.yaml", "\ncamera:\n", "\ncamera:\n  views: 2\n")
    assert synthgen.load_spec("fine").views == 2
    assert "camera.views: 1 there, 2 here" in invoke(
        *HALF_FINISHED, "--set", "camera.views=2", "--out", dataset, status=2
    )
    refusal = invoke(*HALF_FINISHED[:3], *HALF_FINISHED[5:], "--out", dataset, status=2)
    assert "image.width: 64 there" in refusal
    assert "views" not in refusal
    assert "is complete" in invoke(*HALF_FINISHED, "--out", dataset)
    assert len(synthgen.Dataset(dataset, "all")) == 12


@pytest.mark.slow
def test_a_randomizer_that_the_first_release_accepted_can_finish_its_dataset(tmp_path):
    (tmp_path / "wild.py").write_text("def overreach(scene, rng):\n    scene.joints[:, 0] = 3.0\n")
    job = [*HALF_FINISHED, "--set", f"randomizers={tmp_path}/wild.py:overreach"]
    assert "beyond its limits" in invoke(*job, "--out", tmp_path / "new", status=2)
    dataset = copy_of("half_finished", tmp_path)
    change_manifest(dataset, lambda manifest: manifest["spec"].update(randomizers=["/srv/wild.py:overreach"]))
    assert "is complete" in invoke(*job, "--out", dataset)
    assert synthgen.Dataset(dataset).label(-1)["objects"]["robot"]["joints"]["joint_1"] == 3.0


def test_a_key_that_did_not_exist_counts_only_if_the_user_sets_it():
    recorded = synthgen.load_spec("coarse").resolved()
    del recorded["raster"], recorded["camera"]["roll_deg"]
    assert without_newer_keys(synthgen.load_spec("coarse"), recorded) == recorded
    assert "raster" in without_newer_keys(synthgen.load_spec("coarse", {"raster.mesh_error_px": 0}), recorded)
    recorded["objects"] = {}
    assert "block" in without_newer_keys(synthgen.load_spec("coarse"), recorded)["objects"]


def test_a_manifest_cannot_bring_code_into_a_command(tmp_path):
    spec = synthgen.load_spec("fine")
    randomizers = ["os.path:join"]
    presets = {"configs/fine.yaml": spec._preset_files["configs/fine.yaml"] | {"randomizers": randomizers}}
    manifest = {"format_version": 2, "presets": presets, "spec": spec.resolved() | {"randomizers": randomizers}}
    assert spec_to_continue(spec, manifest).randomizers == ()


@pytest.mark.parametrize("preset", release.read("specs.json"))
def test_every_preset_of_the_first_release_can_be_continued_and_repaired(preset, tmp_path):
    manifest = read_manifest(open_store(FIXTURES / "half_finished")) | {"spec": release.read("specs.json")[preset]}
    write_manifest(open_store(tmp_path), manifest)
    for spec in (spec_to_continue(synthgen.load_spec(preset), manifest), recorded_spec(open_store(tmp_path), False)):
        text = json.dumps(without_newer_keys(spec, manifest["spec"]))
        assert json.loads(text.replace(f"{ROOT}/", "/opt/synthgen/")) == manifest["spec"]


def train(dataset, run, **options):
    return synthgen.train(dataset, run, overrides=release.TINY_FACTORED, **{"images": 4} | options)


@pytest.mark.parametrize(
    "twin", [{"engine": "cycles"}, {"passes": ["mask"]}, {"seed": 1}, {"versions": {"synthgen": "9", "code": "0"}}]
)
def test_a_run_is_never_taken_for_that_of_another_dataset(twin, tmp_path):
    dataset = copy_of("every_pass", tmp_path)
    train(dataset, tmp_path / "run")
    before = contents(tmp_path / "run")
    assert train(dataset.rename(tmp_path / "moved"), tmp_path / "run")["images"] == 4
    change_manifest(tmp_path / "moved", lambda manifest: manifest.update(twin))
    with pytest.raises(InputError, match=f"different run:\n  dataset.{next(iter(twin))}"):
        train(tmp_path / "moved", tmp_path / "run")
    assert contents(tmp_path / "run") == before


@pytest.mark.slow
def test_a_run_of_the_first_release_goes_on(tmp_path):
    dataset = copy_of("every_pass", tmp_path)
    checkpoint = tmp_path / "run/checkpoint.safetensors"
    train(dataset, checkpoint.parent)
    notes = release.read("checkpoint_notes.json")
    notes["state"]["steps"] -= 1
    save_file(load_file(checkpoint), checkpoint, {"synthgen": json.dumps(notes)})
    assert train(dataset, checkpoint.parent, images=release.IMAGES_SEEN)["images"] == release.IMAGES_SEEN

    save_file(load_file(checkpoint), checkpoint, {"synthgen": json.dumps(release.read("checkpoint_notes.json"))})
    change_manifest(dataset, lambda manifest: manifest.update(engine="cycles"))
    with pytest.raises(InputError, match="dataset.engine"):
        train(dataset, checkpoint.parent, images=release.IMAGES_SEEN)


@pytest.mark.slow
def test_a_partial_run_keeps_to_the_shards_that_it_began_with(tmp_path, monkeypatch):
    dataset = copy_of("half_finished", tmp_path)
    with pytest.raises(InputError, match="--partial"):
        train(dataset, tmp_path / "run")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(loop.TrainingLoop, "_validate", lambda run: 1 / 0)
        train(dataset, tmp_path / "run", partial=True)
    train(dataset, tmp_path / "uninterrupted", partial=True)

    invoke(*HALF_FINISHED, "--out", dataset)
    train(dataset, tmp_path / "run", partial=True)
    resumed, whole = (load_file(tmp_path / run / "model.safetensors") for run in ("run", "uninterrupted"))
    assert all(np.array_equal(resumed[name], whole[name]) for name in whole)
    with pytest.raises(InputError, match=r'dataset.shards: \[0\] there, "all" here'):
        train(dataset, tmp_path / "run", partial=True)


def test_a_runs_files_hold_no_path_of_their_maker(tmp_path):
    dataset = copy_of("half_finished", tmp_path)
    secret = {"textures": {"folder": "/home/someone/textures"}, "randomizers": ["/home/someone/mine.py:paint"]}
    change_manifest(dataset, lambda manifest: manifest["spec"].update(secret))
    train(dataset, tmp_path / "run", partial=True)
    files = [path for path in (tmp_path / "run").rglob("*") if path.is_file()]
    assert len(files) >= 4
    for path in files:
        assert b"/home/someone" not in path.read_bytes()
        assert bytes(tmp_path) not in path.read_bytes()
