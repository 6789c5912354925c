"""Loading presets: their values, their merging, and the messages about mistakes."""

import json

import jsonschema
import pytest
import yaml
from helpers import ROOT

from synthgen import InputError, load_spec
from synthgen.methods.recipes import load_recipe
from synthgen.spec.load import load_with_overrides, parse_assignment, validate
from synthgen.spec.presets import shipped
from synthgen.spec.schema import schema_text
from synthgen.spec.values import Number


def load_text(folder, text):
    (folder / "mine.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_spec(folder / "mine.yaml")


@pytest.mark.parametrize(("task", "n"), [("coarse", 420_000), ("tool", 2_800_000), ("fine", 600_000)])
def test_presets_state_the_papers_values(task, n):
    spec = load_spec(task)
    camera = spec.camera
    assert spec.n == n
    assert (spec.image.width, spec.image.height) == (256, 256)
    assert spec.scene.room.size_m.constant == 20
    assert camera.radius_m.uniform == (1, 2.8)
    assert camera.height_m.uniform == (0.7, 1.3)
    assert camera.roll_deg.uniform == (-8, 8)
    assert camera.focal_length_mm.uniform == (45, 75)
    assert camera.sensor_mm.constant == 24
    assert spec.objects["block"].size_mm.z.uniform == (25, 100)
    assert spec.textures.count >= 69


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("camera:\n  rol_deg: 3", r"mine.yaml:3: camera.rol_deg: unknown key. Did you mean 'roll_deg'"),
        ("n: 1\nn: 2", r"mine.yaml:3: duplicate key 'n', first given at .*mine.yaml:2"),
        ("camera:\n  roll_deg:\n    uniform: [8, -8]", r"mine.yaml:4: camera.roll_deg.uniform: the range is reversed"),
        ("camera:\n  roll_deg: {unifrom: [0, 1]}", r"mine.yaml:3: .*Did you mean 'uniform'"),
        ("camera:\n  roll_deg: [0, 1]", r"mine.yaml:3: camera.roll_deg: a list is ambiguous"),
        ("camera:\n  zoom: {uniform: [0,5, 2]}", r"mine.yaml:3: .*not a comma"),
        ("camera:\n  zoom: .nan", r"mine.yaml:3: camera.zoom: must be a valid number"),
        ("camera:\n  zoom: {log_uniform: [0, 1]}", r"above zero"),
        ("camera:\n  zoom: {choice: [1, 2], weights: [1]}", r"one weight for each choice"),
        ("camera:\n\tzoom: 1", r"mine.yaml:3: .*spaces, not tabs"),
        ("camera:\n  keep: {in_frame: [blok]}", r"mine.yaml:3: camera.keep.in_frame: .*Did you mean 'block'"),
        ("scene:\n  robot:\n    model: arm.urfd", r"mine.yaml:4: scene.robot.model: no such file.*mean 'arm.urdf'"),
        ("scene: ~scenes/cell.yaml", r"mine.yaml:2: no such scene file: .*~scenes/cell.yaml"),
        ("textures: {folder: ~photos}", r"mine.yaml:2: textures.folder: no such folder: .*~photos"),
        ("scene: irb120_cel", r"mine.yaml:2: .*Did you mean 'irb120_cell'"),
        ("robot: {pose: tooldown}", r"mine.yaml:2: robot.pose: .*Did you mean 'tool_down'"),
        ("materials: {flor: {tint: 0}}", r"mine.yaml:2: materials.flor: .*Did you mean 'floor'"),
        ("n: !!python/object/apply:os.getpid []", r"mine.yaml:2: n: must be a valid integer"),
    ],
)
def test_a_mistake_is_named_with_its_place(tmp_path, text, expected):
    (tmp_path / "arm.urdf").touch()
    with pytest.raises(InputError, match=expected):
        load_text(tmp_path, f"extends: fine\n{text}\n")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_yaml_reads_as_people_mean_it(tmp_path, encoding):
    text = "extends: fine\r\nn: 600_001\r\nimage: {width: 0128, height: 1e2}\r\ncamera: {zoom: 1e-3} # é\r\n"
    spec = load_text(tmp_path, text.encode(encoding))
    assert spec.n == 600_001
    assert (spec.image.width, spec.image.height) == (128, 100)
    assert spec.camera.zoom.constant == 0.001


def test_extends_merges_sections_replaces_distributions_and_keeps_paths_with_their_file(tmp_path):
    (tmp_path / "lab/photos").mkdir(parents=True)
    (tmp_path / "lab/base.yaml").write_text("extends: fine\ntextures: {folder: photos}\ncamera: {roll_deg: 1}")
    spec = load_text(tmp_path, "extends: lab/base.yaml\ncamera:\n  radius_m: {choice: [1, 2]}")
    assert spec.textures.folder == str(tmp_path / "lab/photos")
    assert spec.camera.roll_deg.constant == 1
    assert spec.camera.focal_length_mm.uniform == (45, 75)
    assert spec.camera.radius_m == Number(choice=(1, 2))


def test_a_preset_cannot_extend_itself(tmp_path):
    with pytest.raises(InputError, match="extends itself"):
        load_text(tmp_path, "extends: mine.yaml")


def test_set_changes_one_key_and_names_itself_in_errors():
    spec = load_with_overrides(
        "fine", [parse_assignment("camera.radius_m.uniform=[1, 2]"), parse_assignment("scene.room.size_m=15")]
    )
    assert spec.camera.radius_m == Number(uniform=(1, 2), times="robot_size")
    assert spec.scene.room.size_m.constant == 15
    assert spec.scene.room.height_m.constant == 5
    with pytest.raises(InputError, match=r"^--set camra.zoom=1: camra: .*Did you mean 'camera'"):
        load_with_overrides("fine", [parse_assignment("camra.zoom=1")])


def test_a_recipe_of_no_epochs_is_refused():
    with pytest.raises(InputError, match="epochs.tool_in_image: .*above zero"):
        load_recipe("default", [parse_assignment("epochs.tool_in_image.full_rate=0")])


@pytest.mark.parametrize("task", shipped())
def test_a_resolved_spec_loads_as_itself(task):
    resolved = json.loads(json.dumps(load_spec(task).resolved()))
    assert validate(resolved, "manifest").resolved() == resolved


def test_the_schema_is_current_accepts_the_presets_and_refuses_a_misspelling():
    assert (ROOT / "configs/schema.json").read_text() == schema_text(), "run python -m synthgen.spec.schema"
    validator = jsonschema.Draft202012Validator(json.loads(schema_text()))
    for path in [*ROOT.glob("configs/*.yaml"), *ROOT.glob("configs/parts/*.yaml")]:
        validator.validate(yaml.safe_load(path.read_text()))
    validator.validate({"scene": yaml.safe_load((ROOT / "scenes/irb120_cell.yaml").read_text())})
    assert not validator.is_valid({"camera": {"rol_deg": 1}})
