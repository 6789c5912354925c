"""A real Slurm and a real two-node Ray, each in a network namespace that has only loopback."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from cluster_scenarios import job
from helpers import ROOT, contents, invoke
from PIL import Image

pytestmark = pytest.mark.slow

PATH = f"{Path(sys.executable).parent}:{os.environ['PATH']}:/usr/sbin"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    if os.geteuid() or not shutil.which("ip", path=PATH) or subprocess.run(["unshare", "--net", "true"]).returncode:
        pytest.skip("needs root, iproute2 and network namespaces")
    folder = tmp_path_factory.mktemp("cluster")
    shutil.copytree(ROOT / "assets/irb120", folder / "robot")
    (folder / "photos").mkdir()
    for name in ("linear", "radial"):
        getattr(Image, f"{name}_gradient")("L").save(folder / f"photos/{name}.png")
    invoke(*job(folder), "--out", folder / "expected")
    return folder


def run_scenarios(names, kind, folder):
    """Run functions of cluster_scenarios.py beside a new cluster of that kind."""
    program = {"slurm": "slurmctld", "ray": "ray"}[kind]
    if not shutil.which(program, path=PATH):
        pytest.skip(f"{program} is not installed")
    script = [sys.executable, ROOT / "tests/cluster_scenarios.py", folder, *names]
    variables = os.environ | {"PATH": PATH, "UNSHARED": str(folder)}
    command = [ROOT / "scripts/loopback-cluster.sh", kind, *script]
    result = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("kind", ["slurm", "ray"])
def test_a_cluster_that_loses_work_makes_the_same_bytes_as_one_machine(folder, kind):
    shutil.rmtree(folder / "out", ignore_errors=True)
    run_scenarios(["in_pieces_without_a_robot", "ray"] if kind == "ray" else ["slurm"], kind, folder)
    assert contents(folder / "out") == contents(folder / "expected")


def test_a_detached_job_can_be_followed_and_a_nested_one_gets_its_own_cores_and_memory(folder, reference):
    """The two scenarios share a cluster, which takes seconds to start."""
    run_scenarios(["slurm_detached", "slurm_inside_a_job"], "slurm", folder)
    assert contents(folder / "detached") == contents(reference)
