"""A format is one writer and one entry in the registry, and takes only its own options."""

import runpy

import pytest
from click.testing import CliRunner
from helpers import ROOT, invoke
from release import FIXTURES

from synthgen.errors import InputError
from synthgen.formats.output import ExportDestination
from synthgen.formats.registry import FORMATS, ExportFormat, export_dataset
from synthgen.formats.splits import open_all_samples

DATASET = FIXTURES / "every_pass"


def export_scene_numbers(location, out, partial=False, separator=","):
    destination = ExportDestination(out, is_folder=False)
    data = open_all_samples(location, partial)
    with destination.draft() as draft:
        draft.write_text(separator.join(str(data.label(index)["scene"]) for index in range(len(data))))
    return len(data)


@pytest.fixture
def toy_format(monkeypatch):
    entry = ExportFormat(f"{__name__}:export_scene_numbers", options={"separator": "--separator"})
    monkeypatch.setitem(FORMATS, "toy", entry)


def test_the_library_exports_in_a_registered_format_with_its_own_options(toy_format, tmp_path):
    assert export_dataset(DATASET, "toy", str(tmp_path / "scenes.txt"), separator=" ") == 6
    assert (tmp_path / "scenes.txt").read_text() == "0 1 2 3 4 5"
    with pytest.raises(InputError, match="--separator is for --format toy"):
        export_dataset(DATASET, "coco", tmp_path / "coco", separator=" ")


def test_the_command_offers_a_registered_format(toy_format, tmp_path):
    command = runpy.run_path(str(ROOT / "synthgen/cli/export.py"))["export"]  # It reads the registry on import.
    assert "toy" in CliRunner().invoke(command, ["--help"]).output
    result = CliRunner().invoke(command, [str(DATASET), "--format", "toy", "--out", str(tmp_path / "scenes.txt")])
    assert "Wrote 6 samples" in result.output
    assert (tmp_path / "scenes.txt").read_text() == "0,1,2,3,4,5"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["coco", "--split", "train"], "--split is for --format challenge"),
        (["challenge", "--bop-id", "block=2"], "--bop-id is for --format bop"),
        (["onnx", "--meshes", "."], "--meshes is for --format bop"),
        (["onnx", "--partial"], "--partial is for datasets"),
    ],
)
def test_the_command_refuses_another_formats_option(arguments, message, tmp_path):
    assert message in invoke("export", DATASET, "--out", tmp_path / "out", "--format", *arguments, status=2)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("format", "options", "message"),
    [
        ("cocoa", {}, "Did you mean 'coco'"),
        ("bop", {"bop_id": {}}, "Did you mean 'bop_ids'"),
        ("bop", {"bop_ids": {"block": 5}}, "a list of one number for each"),
        ("bop", {"bop_ids": {"block": [0]}}, "from 1 to"),
        ("challenge", {"split": "all"}, "Valid: train, validation"),
    ],
)
def test_the_library_refuses_what_the_command_would_not_parse(format, options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        export_dataset(DATASET, format, tmp_path / "out", **options)
    assert not any(tmp_path.iterdir())
