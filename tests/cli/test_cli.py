"""The commands as a whole: what they import, how they refuse, and how they run from a wheel."""

import os
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from helpers import ROOT, SMALL, invoke, succeed
from PIL import Image

from synthgen import load_spec


@pytest.mark.slow
def test_help_imports_nothing_heavy():
    code = "import sys, synthgen.cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "click" in loaded
    assert not {"numpy", "pydantic", "PIL", "cv2", "torch"} & set(loaded)


def test_a_printed_preset_loads_from_anywhere(tmp_path):
    listed = [line.split()[0] for line in invoke("presets").splitlines() if line]
    assert {"coarse", "tool", "fine"} <= set(listed)
    (tmp_path / "mine.yaml").write_text(invoke("presets", "fine"))
    assert load_spec(tmp_path / "mine.yaml").resolved() == load_spec("fine").resolved()


@pytest.mark.slow
def test_preview_draws_the_labels_on_a_sheet(tmp_path):
    invoke("preview", *SMALL, "--n", 6, cwd=tmp_path)
    sheet = np.asarray(Image.open(tmp_path / "sheet.png"), int)
    assert sheet.shape == (3 * 50 - 2, 4 * 66 - 2, 3)
    assert (np.abs(sheet[:48, :64] - [255, 230, 0]).max(axis=2) < 40).sum() > 10


@pytest.mark.slow
def test_doctor_names_the_device_and_a_speed():
    report = invoke("doctor", "--device", "cpu")
    assert "CPU: llvmpipe" in report
    assert "images a second" in report


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ([], "either --task"),
        (["--task", "fien"], "Did you mean 'fine'"),
        (["--config", "absent.yaml"], "no such preset file"),
        ([*SMALL, "--robot", "absent.urdf"], "--robot: scene.robot.model: no such file"),
        pytest.param([*SMALL, "--tool-link", "tool"], "Did you mean 'tool0'", marks=pytest.mark.slow),
        pytest.param([*SMALL, "--passes", "masks"], "Did you mean 'mask'", marks=pytest.mark.slow),
        ([*SMALL, "--package", "abb"], "expected NAME=DIR"),
        ([*SMALL, "--n", "0"], "Invalid value for '--n'"),
        ([*SMALL, "--part", "half"], "expected I/N"),
        ([*SMALL, "--on", "ray", "--detach"], "--detach does nothing with --on ray"),
        ([*SMALL, "--part", "2/2"], "parts count from 0"),
        pytest.param([*SMALL, "--set", "robot.tool_down.height_mm=2000"], "cannot point down", marks=pytest.mark.slow),
    ],
)
def test_a_mistake_exits_with_2_before_anything_is_written(tmp_path, arguments, expected):
    assert expected in invoke("render", *arguments, cwd=tmp_path, status=2)
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_asking_for_a_gpu_that_is_not_there_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setenv("__EGL_VENDOR_LIBRARY_FILENAMES", "/usr/share/glvnd/egl_vendor.d/50_mesa.json")
    monkeypatch.setenv("LIBGL_ALWAYS_SOFTWARE", "1")
    assert "no GPU" in invoke("render", *SMALL, "--n", 1, "--device", "gpu", cwd=tmp_path, status=2)


@pytest.mark.slow
def test_without_egl_the_parent_survives_and_names_the_packages(tmp_path, monkeypatch):
    monkeypatch.setenv("__EGL_VENDOR_LIBRARY_FILENAMES", str(tmp_path / "absent.json"))
    monkeypatch.setattr("synthgen.farm.scheduler.MAX_ATTEMPTS", 2)
    assert "libegl-mesa0" in invoke("render", *SMALL, "--n", 1, cwd=tmp_path, status=1)


@pytest.mark.slow
def test_workers_and_locators_import_nothing_slow_that_they_do_not_use():
    modules = ["farm.task_runner", *(f"methods.{name}.answer" for name in ("three_step", "dense", "jointed", "rigid"))]
    code = "".join(f"import synthgen.{module}; " for module in modules) + "import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "trimesh", "matplotlib", "scipy.stats"} & set(loaded)


@pytest.mark.slow
def test_without_blender_render_says_what_to_do(tmp_path):
    code = (
        "import sys; sys.modules['bpy'] = None; from synthgen.cli.main import main; main(['render', '--task', 'fine'])"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=tmp_path)
    assert result.returncode == 2
    assert "Rendering needs Blender's bpy" in result.stderr


@pytest.mark.slow
def test_the_wheel_renders_from_another_folder(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    installed = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(tmp_path / "site")}}
    assert f"{tmp_path}/site/synthgen/_shipped" in succeed("presets", "fine", **installed)
    assert "data/fine is complete" in succeed("render", *SMALL, "--n", 3, **installed)
