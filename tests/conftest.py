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
        if {"reference", "cabinets", "data"} & set(item.fixturenames):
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
