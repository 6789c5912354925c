"""Which GPU each worker gets, on machines that are described by their files and their nvidia-smi."""

import os
from collections import Counter

import pytest

from synthgen.errors import InputError
from synthgen.farm.gpus import Gpu, Gpus, find_gpus
from synthgen.farm.placement import Machine, place_workers
from synthgen.farm.ray_cluster import default_gpus, gpu_share
from synthgen.farm.ray_node import NodeResult
from synthgen.render import egl
from synthgen.render.frame import Device

GIB = 1 << 30
AMD = "0x1002"
INTEL = "0x8086"
CUDA = "CUDA_VISIBLE_DEVICES"


@pytest.fixture
def describe(tmp_path, monkeypatch):
    """Return a function that makes a machine of 16 cores, from each GPU's free GiB and the environment."""
    for name in os.environ:
        if name.startswith(("CUDA_", "HIP_", "ROCR_", "ZE_", "ONEAPI_")):
            monkeypatch.delenv(name)

    def describe(nvidia=(), mesa=(), memory_gib=64, **variables):
        (tmp_path / "dev/dri").mkdir(parents=True)
        listing = ""
        for index, free_gib in enumerate(nvidia):
            (tmp_path / f"dev/nvidia{index}").touch()
            listing += f"GPU-{index}{index}{index}{index}-beef, {int(free_gib * 1024)}\n"
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\nprintf '{listing}'")
        (tmp_path / "nvidia-smi").chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path))
        for index, (vendor, free_gib) in enumerate(mesa):
            (tmp_path / f"dev/dri/renderD{128 + index}").touch()
            device = tmp_path / f"sys/class/drm/renderD{128 + index}/device"
            device.mkdir(parents=True)
            (device / "vendor").write_text(f"{vendor}\n")
            if free_gib:
                (device / "mem_info_vram_total").write_text(f"{(free_gib + 1) * GIB}\n")
                (device / "mem_info_vram_used").write_text(f"{GIB}\n")
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        return Machine(16, memory_gib * GIB, find_gpus(tmp_path))

    return describe


def count_workers(machine, engine, variable, **options):
    """Return how many workers of 1 GiB get each value of a variable."""
    return Counter(slot.get(variable) for slot in place_workers(machine, engine, "auto", GIB, **options).slots)


@pytest.mark.parametrize(
    ("description", "raster_workers"),
    [
        ({"nvidia": [24, 24]}, {"GPU-0000-beef": 8, "GPU-1111-beef": 8}),
        ({"nvidia": [24, 3, 0.5]}, {"GPU-0000-beef": 14, "GPU-1111-beef": 2}),
        ({"nvidia": [4]}, {"GPU-0000-beef": 3}),
        ({"nvidia": [0.2, 0.5]}, {"GPU-1111-beef": 1}),
        ({"nvidia": [24, 24], "memory_gib": 4}, {"GPU-0000-beef": 2, "GPU-1111-beef": 2}),
        ({"nvidia": [24] * 4, CUDA: "3, 1"}, {"3": 8, "1": 8}),
        ({"nvidia": [24, 3, 24], CUDA: "GPU-2222,GPU-11"}, {"GPU-2222": 14, "GPU-11": 2}),
        ({"nvidia": [24] * 4, CUDA: "0,2,-1,1"}, {"0": 8, "2": 8}),
        ({"nvidia": [3, 24], CUDA: "1"}, {"1": 2}),  # CUDA's second GPU may be nvidia-smi's first.
        ({"nvidia": [3, 24], CUDA: "1", "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}, {"1": 16}),
        ({"nvidia": [8], "mesa": [(INTEL, None)]}, {"GPU-0000-beef": 7}),
    ],
)
def test_workers_spread_over_nvidias_gpus_as_far_as_they_fit(describe, description, raster_workers):
    machine = describe(**description)
    assert count_workers(machine, "raster", CUDA) == raster_workers
    assert count_workers(machine, "cycles", CUDA) == dict.fromkeys(raster_workers, 1)
    chosen_in_egl = count_workers(machine, "raster", egl.DEVICE_VARIABLE)
    assert set(chosen_in_egl) == {"cuda" if machine.gpus.count > 1 else None}


@pytest.mark.parametrize(
    ("description", "variable", "values", "render_nodes"),
    [
        ({"mesa": [(AMD, 16)]}, "HIP_VISIBLE_DEVICES", ["0"], {None: 14}),
        ({"mesa": [(INTEL, None)]}, "ONEAPI_DEVICE_SELECTOR", ["level_zero:0"], {None: 3}),
        ({"mesa": [(INTEL, None), (AMD, 16), (AMD, 4)]}, "HIP_VISIBLE_DEVICES", ["0", "1"], {129: 13, 130: 3}),
        # Slurm sets both variables, and Ray the ones that follow.
        ({"mesa": [(AMD, 4)] * 3, "ROCR_VISIBLE_DEVICES": "2", CUDA: "2"}, "HIP_VISIBLE_DEVICES", ["0"], {130: 3}),
        ({"mesa": [(AMD, 4)] * 3, "HIP_VISIBLE_DEVICES": "1"}, "HIP_VISIBLE_DEVICES", ["1"], {129: 3}),
        (
            {"mesa": [(INTEL, None)] * 2, "ONEAPI_DEVICE_SELECTOR": "level_zero:1"},
            "ONEAPI_DEVICE_SELECTOR",
            ["level_zero:1"],
            {129: 3},
        ),
    ],
)
def test_amds_and_intels_gpus_count_too(describe, description, variable, values, render_nodes):
    machine = describe(**description)
    assert count_workers(machine, "cycles", variable) == dict.fromkeys(values, 1)
    expected = {node and f"/dev/dri/renderD{node}": count for node, count in render_nodes.items()}
    assert count_workers(machine, "raster", egl.DEVICE_VARIABLE) == expected


@pytest.mark.parametrize("hidden", ["", "-1", "NoDevFiles", "7"])
def test_a_job_that_was_given_no_gpu_stays_off_them(describe, hidden):
    machine = describe(nvidia=[24, 24], CUDA_VISIBLE_DEVICES=hidden)
    placement = place_workers(machine, "raster", "auto", GIB)
    assert (placement.device, len(placement.slots)) == ("cpu", 16)
    with pytest.raises(InputError, match="hides this machine's GPUs"):
        place_workers(machine, "raster", "gpu", GIB)


def test_the_users_number_of_workers_goes_round_the_gpus(describe):
    assert count_workers(describe(nvidia=[24, 24], CUDA_VISIBLE_DEVICES="0,1"), "cycles", CUDA, workers=4) == {
        "0": 2,
        "1": 2,
    }


def test_a_blender_that_cannot_choose_plans_for_one_gpu_and_never_risks_anothers(monkeypatch):
    monkeypatch.setattr(egl, "can_choose_device", lambda: False)
    given = (Gpu(24 * GIB), Gpu(4 * GIB))
    with pytest.warns(match="uses only one"):
        assert len(place_workers(Machine(16, 64 * GIB, Gpus(given, 2)), "raster", "auto", GIB).slots) == 3
    with pytest.warns(match="draws on the CPU"):
        assert place_workers(Machine(16, 64 * GIB, Gpus(given, 3, True)), "raster", "auto", GIB).device == "cpu"


def test_ray_reserves_as_much_of_a_gpu_as_a_worker_needs():
    assert default_gpus("auto", {"CPU": 64}) == 0
    assert default_gpus("cpu", {"CPU": 64, "GPU": 2}) == 0
    assert default_gpus("auto", {"CPU": 64, "GPU": 2}) == 1
    with pytest.raises(InputError, match="has no GPU"):
        default_gpus("gpu", {"CPU": 64})
    first = NodeResult(Device("gpu", "A10", "5.0.1"), Gpus((Gpu(10 * GIB),), 1))
    assert gpu_share(first, "cycles", 2 * GIB) == 1
    assert gpu_share(first, "raster", 2 * GIB) == 1 / 4
    assert gpu_share(first, "raster", 20 * GIB) == 1
