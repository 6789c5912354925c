"""A small `lab` benchmark that is rendered once a session. A test file asks for it with `pytest_plugins`.

PYTEST_DONT_REWRITE, since those files also import from it.
"""

import numpy as np
import pytest
from helpers import invoke

import synthgen

POSES = 5
VIEWS = 9  # Three cameras at each of three steps.


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    """The dataset's folder, whose name would be markup in a report. Tests must not change it."""
    out = tmp_path_factory.mktemp("lab") / "<b>lab"
    invoke("render", "--task", "lab", "--n", POSES, "--seed", 7, "--out", out)
    return out


@pytest.fixture(scope="session")
def lab_labels(lab):
    data = synthgen.Dataset(lab, "all")
    return [data.label(index) for index in range(len(data))]


@pytest.fixture(scope="session")
def lab_unloc(lab):
    """The same benchmark in the layout of the paper's."""
    invoke("export", lab, "--format", "unloc", "--out", lab.with_name("unloc"))
    return lab.with_name("unloc")


def block_pose(label):
    return [label["target"][key] for key in ("x", "y", "theta")]


def tool_pose(label):
    base_from_tool = np.array(label["tool"]["base_from_tool"])
    heading = np.arctan2(base_from_tool[1, 0], base_from_tool[0, 0])
    return base_from_tool[0, 3], base_from_tool[1, 3], heading
