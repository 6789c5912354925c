"""Training under torchrun, with two gloo ranks on this machine's loopback."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import SMALL, invoke

import synthgen

pytestmark = pytest.mark.slow


def torchrun(*arguments):
    """Run two ranks, which meet on a free port, and return what they printed."""
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    rendezvous = ["--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0", "--local-addr", "127.0.0.1"]
    command = [*launcher, *rendezvous, *map(str, arguments)]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    done = subprocess.run(command, capture_output=True, text=True, timeout=200, env=environment)
    assert done.returncode == 0, done.stderr
    return done.stdout


def losses_of(run):
    return [point["loss/theta"] for point in json.loads((run / "curves.json").read_text())]


def test_two_ranks_end_with_the_weights_of_one_rank_with_the_same_whole_batch(reference, tmp_path):
    from linear_model import train_linear, weights_of

    train_linear(reference, tmp_path / "one", images=32)
    torchrun(Path(__file__).with_name("linear_model.py"), reference, tmp_path / "two", 32)
    assert weights_of(tmp_path / "two") == pytest.approx(weights_of(tmp_path / "one"), abs=1e-6)
    assert losses_of(tmp_path / "two") == pytest.approx(losses_of(tmp_path / "one"), rel=1e-5)

    # The comparison would say nothing if the weights stood still.
    train_linear(reference, tmp_path / "first_step", images=8)
    assert weights_of(tmp_path / "first_step") != pytest.approx(weights_of(tmp_path / "one"), abs=0.01)


def test_the_factored_network_trains_on_two_ranks(tmp_path):
    """The tool's network never uses its angle head. DistributedDataParallel would notice that at the second step."""
    dataset = tmp_path / "data"
    invoke("render", *SMALL, "--task", "tool", "--n", 10, "--workers", 1, "--out", dataset)
    settings = ["--set", "network.factored.width=4", "--set", "batch_size=8", "--device", "cpu"]
    printed = torchrun("-m", "synthgen", "train", dataset, "--out", tmp_path / "run", "--images", 24, *settings)
    assert printed.count("Trained on 24 images") == 1
    card = synthgen.Model.load(tmp_path / "run", "cpu").card
    assert card.name == "tool"
    assert card.training["on"].startswith("2 x")
