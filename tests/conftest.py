import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")  # the test processes share the cores
settings.register_profile("quick", max_examples=60, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


def pytest_collection_modifyitems(items):
    """A test is slow if it needs a rendered dataset, or other people's robots."""
    for item in items:
        if {"reference", "cabinets", "rigid_data", "data"} & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    """Tests start from an empty cache and leave the user's alone, unless they are given one."""
    base = tmp_path_factory.getbasetemp()
    os.environ.setdefault(
        "SYNTHGEN_CACHE", str((base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache")
    )


@pytest.fixture(scope="session")
def data():
    folder = os.environ.get("SYNTHGEN_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("SYNTHGEN_TEST_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="session")
def official(data):
    return data / "irb120/abb_irb120_support/urdf/irb120_3_58.xacro"


@pytest.fixture(scope="session")
def reference(tmp_path_factory):
    """What one uninterrupted process makes of the small job. Tests must not change it."""
    from helpers import SMALL_JOB, invoke

    out = tmp_path_factory.mktemp("reference") / "dataset"
    invoke(*SMALL_JOB, "--out", out, "--workers", 1)
    return out


@pytest.fixture(scope="session")
def cabinets(tmp_path_factory):
    """A small benchmark of the cabinet. Tests must not change it."""
    import synthgen

    out = tmp_path_factory.mktemp("cabinets") / "dataset"
    synthgen.render_dataset(synthgen.load_spec("cabinet", {"extends": "unseen"}), out, n=6, seed=3, workers=1)
    return out


@pytest.fixture(scope="session")
def rigid_data(tmp_path_factory):
    """Twenty small scenes of the bracket, the flange and the bolt, with depth and coords. Tests must not change it."""
    from helpers import few_pictures

    import synthgen
    from synthgen.files import SHIPPED_ROOT

    overrides = few_pictures("objects") | {
        "objects.parts.shape": [
            str(SHIPPED_ROOT / f"assets/parts/{name}.stl") for name in ("bracket", "flange", "bolt")
        ],
        "objects.parts.count": 4,
        "distractors": None,
        "image.width": 320,
        "image.height": 240,
        "labels.passes": ["mask", "depth", "coords"],
    }
    out = tmp_path_factory.mktemp("rigid") / "dataset"
    synthgen.render_dataset(synthgen.load_spec("objects", overrides), out, n=20, seed=5, workers=1)
    return out


@pytest.fixture(scope="session")
def rigid_run(rigid_data, tmp_path_factory):
    """A tiny network that has had four steps, and so finds nothing. Tests must not change it."""
    import synthgen

    settings = {"backbone": "resnet10t", "pretrained": False, "side": 48, "overview_side": 48, "width": 8, "blocks": 1}
    out = tmp_path_factory.mktemp("rigid") / "run"
    synthgen.train(rigid_data, out, overrides={"network.rigid": settings, "batch_size": 4}, images=16, device="cpu")
    return out
