"""A training run: its curves, its budget, resuming it, and starting it from other weights."""

import json
import time
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import invoke, start, wait_for
from safetensors.numpy import load_file

import synthgen
from synthgen.errors import InputError

pytestmark = pytest.mark.slow

TINY = {"network.factored.width": 4, "batch_size": 8}
IMAGES = 240  # two and a half epochs of the reference dataset


def train_command(dataset, out, *options, settings=None):
    """The arguments that train a tiny factored network, with further `settings` of the recipe."""
    command = ["train", dataset, "--out", out, *options]
    for key, value in (TINY | (settings or {})).items():
        command += ["--set", f"{key}={value}"]
    return command


def weights_of(run):
    return load_file(run / "model.safetensors")


def curve_of(run):
    file = run / "curves.json"
    return json.loads(file.read_text()) if file.exists() else []


@pytest.fixture(scope="module")
def run(reference, tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    invoke(*train_command(reference, out, "--images", IMAGES))
    return out


def test_a_run_leaves_curves_with_a_point_for_each_tenth(run):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    points = curve_of(run)
    assert [point["images"] for point in points] == list(range(24, 241, 24))
    assert (run / "curves.png").read_bytes().startswith(b"\x89PNG")
    board = EventAccumulator(str(run / "tensorboard")).Reload()
    for name in ("success/x", "loss/finder"):
        assert [event.value for event in board.Scalars(name)] == pytest.approx([point[name] for point in points])


def test_a_killed_run_goes_on_to_the_same_weights(reference, run, tmp_path):
    command = train_command(reference, tmp_path, "--images", IMAGES)
    job = start(*command)
    wait_for(lambda: len(curve_of(tmp_path)) >= 6)
    job.kill()
    job.wait()
    before_the_kill = curve_of(tmp_path)
    assert len(before_the_kill) < 10

    invoke(*command)
    resumed = weights_of(tmp_path)
    for name, uninterrupted in weights_of(run).items():
        assert np.array_equal(resumed[name], uninterrupted), name
    assert len(curve_of(tmp_path)) == 10
    # A run that began again would reach the same weights too, but would have timed its first points anew.
    assert curve_of(tmp_path)[:5] == before_the_kill[:5]


def test_another_run_or_other_files_are_never_overwritten(reference, run, tmp_path):
    with pytest.raises(InputError, match="different run:\n.*seed"):
        synthgen.train(reference, run, overrides=TINY, images=IMAGES, seed=1)
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="not empty"):
        synthgen.train(reference, tmp_path, overrides=TINY, images=8)


def test_a_misspelt_key_or_two_budgets_are_refused(reference, tmp_path):
    misspelt = train_command(reference, tmp_path, settings={"batchsize": 4})
    assert "Did you mean 'batch_size'" in invoke(*misspelt, status=2)
    two_budgets = train_command(reference, tmp_path, "--minutes", 1, "--images", 8)
    assert "either --minutes or --images" in invoke(*two_budgets, status=2)


@pytest.fixture
def ten_second_steps(monkeypatch):
    """Give the training loop a clock on which each backward pass takes ten seconds, and nothing else takes any."""
    import torch

    clock = SimpleNamespace(seconds=0.0)
    backward = torch.Tensor.backward

    def slow_backward(loss):
        clock.seconds += 10
        backward(loss)

    monkeypatch.setattr(torch.Tensor, "backward", slow_backward)
    monkeypatch.setattr("synthgen.training.loop.time", SimpleNamespace(monotonic=lambda: clock.seconds))


@pytest.fixture
def learning_rates():
    """A list that gets the learning rate of each step of any PyTorch optimizer."""
    from torch.optim.optimizer import register_optimizer_step_pre_hook

    rates = []
    with register_optimizer_step_pre_hook(lambda optimizer, *_: rates.append(optimizer.param_groups[0]["lr"])):
        yield rates


def test_minutes_end_the_run_and_the_schedule_is_fitted_to_them(reference, tmp_path, ten_second_steps, learning_rates):
    schedule = {"optimizer.kind": "adamw", "optimizer.rate": 0.003, "optimizer.warmup": 0.3, "optimizer.decay": 0.5}
    printed = invoke(*train_command(reference, tmp_path, "--minutes", 1, settings=schedule))
    assert "Trained on 48 images in 1.0 minutes" in printed
    assert [point["seconds"] for point in curve_of(tmp_path)] == [10, 20, 30, 40, 50, 60]
    training = synthgen.Model.load(tmp_path, "cpu").card.training
    assert (training["images"], training["seconds"], training["progress"]) == (48, 60, 1)
    # The steps begin at 0, 10, ... 50 seconds. The rate rises for the first 18, and falls to zero in the last 30.
    shares = [0, 10 / 18, 1, 1, 20 / 30, 10 / 30]
    assert np.divide(learning_rates, 0.003) == pytest.approx(shares, abs=1e-3)


def test_minutes_are_measured_on_the_real_clock(reference, tmp_path):
    from linear_model import train_linear

    began = time.monotonic()
    point = train_linear(reference, tmp_path, minutes=0.005)
    assert 0.3 <= point["seconds"] <= time.monotonic() - began


def test_start_from_takes_the_weights_of_another_run(reference, run, tmp_path):
    def parameters_after_one_idle_step(out, *options):
        idle = {"optimizer.kind": "adamw", "optimizer.rate": "0.000000001"}
        invoke(*train_command(reference, out, "--images", 8, "--seed", 1, *options, settings=idle))
        return dict(synthgen.Model.load(out, "cpu").network.named_parameters())

    source = weights_of(run)
    started = parameters_after_one_idle_step(tmp_path / "started", "--start-from", run)
    fresh = parameters_after_one_idle_step(tmp_path / "fresh")
    for name, parameter in started.items():
        assert np.allclose(parameter.detach(), source[name], atol=1e-6), name
        assert not np.allclose(fresh[name].detach(), source[name], atol=1e-6), name


def test_start_from_refuses_another_design(reference, run, tmp_path):
    out = tmp_path / "run"
    classifier = {"network.design": "classifier", "network.classifier.backbone": "test_resnet"}
    from_factored = train_command(reference, out, "--images", 8, "--start-from", run, settings=classifier)
    assert "another design" in invoke(*from_factored, status=2)
    from_another_method = train_command(reference, out, "--images", 8, "--start-from", "shipped:dense")
    assert "holds a dense network" in invoke(*from_another_method, status=2)
    assert not out.exists()
