"""What training must do right on a GPU, as far as that can be seen without one."""

import pytest
import torch
from linear_model import train_linear, weights_of

import synthgen
from synthgen.errors import InputError
from synthgen.methods.dense.model import DenseModel
from synthgen.methods.jointed.model import PartsModel
from synthgen.training import loop
from synthgen.training.devices import choose_device, reproducible_kernels, to_device


def describe_gpus(monkeypatch, count, **variables):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: count)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: count - 1)
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))


@pytest.mark.parametrize(
    ("count", "variables", "index"),
    [
        (4, {}, 3),  # The program has chosen a device.
        (4, {"LOCAL_RANK": 2, "LOCAL_WORLD_SIZE": 4, "TORCHELASTIC_RUN_ID": "a"}, 2),
        (1, {"LOCAL_RANK": 2, "LOCAL_WORLD_SIZE": 4}, 0),  # Slurm shows each task its own GPU.
    ],
)
def test_each_rank_gets_a_gpu_that_exists(monkeypatch, count, variables, index):
    describe_gpus(monkeypatch, count, **variables)
    assert choose_device("auto") == torch.device("cuda", index)


def test_more_ranks_than_gpus_are_refused_by_every_rank(monkeypatch):
    describe_gpus(monkeypatch, 1, LOCAL_RANK=0, LOCAL_WORLD_SIZE=2, TORCHELASTIC_RUN_ID="a")
    with pytest.raises(InputError, match="2 ranks cannot share 1 GPU"):
        choose_device("auto")


def test_a_gpu_gets_deterministic_kernels_and_the_programs_settings_come_back(monkeypatch):
    def settings():
        cudnn = torch.backends.cudnn
        return torch.are_deterministic_algorithms_enabled(), cudnn.deterministic, cudnn.benchmark, cudnn.allow_tf32

    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":16:8")
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", True)
    with reproducible_kernels(torch.device("cuda")):
        assert settings() == (True, True, False, False)
    assert settings() == (False, False, True, True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model_class", "name", "fixture"),
    [(synthgen.Model, "fine", "reference"), (DenseModel, "dense", "reference"), (PartsModel, "cabinet", "cabinets")],
)
def test_a_step_reads_nothing_back_from_the_device(request, monkeypatch, model_class, name, fixture):
    """A tensor on the `meta` device has no values, so whatever would have to wait for a GPU raises."""
    device = torch.device("meta")
    model = model_class(model_class.load(f"shipped:{name}", "cpu").card, device)
    batch = next(iter(synthgen.Loader(synthgen.Dataset(request.getfixturevalue(fixture)), 4, threads=1)))
    if not model.crops_on_cpu:
        batch["image"] = to_device(batch["image"], device)
    monkeypatch.setattr(torch, "autocast", lambda *arguments, **options: torch.enable_grad())  # `meta` has none.
    monkeypatch.setattr(torch.Tensor, "new_tensor", None)  # Its copy to a GPU waits too.
    losses = model.network.train().losses(batch)
    assert {(loss.device, loss.requires_grad) for loss in losses.values()} == {(device, True)}


def test_reading_the_losses_less_often_changes_neither_weights_nor_curves(reference, tmp_path, monkeypatch):
    expected = train_linear(reference, tmp_path / "each", images=400)
    monkeypatch.setitem(loop._STEPS_BETWEEN_READS, "cpu", 3)
    point = train_linear(reference, tmp_path / "third", images=400)
    assert (point["images"], point["loss/theta"]) == (400, expected["loss/theta"])
    assert (weights_of(tmp_path / "third") == weights_of(tmp_path / "each")).all()
