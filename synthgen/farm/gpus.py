"""Finds a machine's GPUs, which of them this process was given, and how much of their memory is free."""

import contextlib
import os
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

_MEBIBYTE = 1 << 20
# For a GPU that does not say how much it has free, as Intel's and those that share the machine's memory do not.
_ASSUMED_FREE_BYTES = 4 << 30
_NVIDIA_QUERY = ["nvidia-smi", "--query-gpu=uuid,memory.free", "--format=csv,noheader,nounits"]
_NVIDIA_QUERY_TIMEOUT_S = 20  # Without its persistence daemon, the driver takes a second or two for each GPU.
_AMD = "0x1002"  # PCI vendor ids.
_INTEL = "0x8086"


@dataclass(frozen=True)
class Gpu:
    """One GPU."""

    free_bytes: int
    uuid: str = ""
    render_node: str = ""  # Its file in /dev/dri, by which Mesa knows it. NVIDIA's have none here.
    variables: dict[str, str] = field(default_factory=dict)  # They hide its vendor's other GPUs from Cycles.


@dataclass(frozen=True)
class Gpus:
    """A machine's GPUs."""

    given: tuple[Gpu, ...] = ()  # Those that this process may use. They are of one vendor.
    count: int = 0  # All that it could open, even if they were not given to it.
    some_withheld: bool = False  # Whether a variable hides any of that vendor's, which may then be another job's.


def find_gpus(root: Path = Path("/")) -> Gpus:
    """Return the GPUs of NVIDIA, or without any those of AMD, or else Intel's. `root` holds dev/ and sys/."""
    nvidia = _nvidia_gpus(root)
    amd = _mesa_gpus(root, _AMD)
    intel = _mesa_gpus(root, _INTEL)
    count = len(nvidia) + len(amd) + len(intel)
    for gpus, select_given in ((nvidia, _given_by_nvidia), (amd, _given_by_amd), (intel, _given_by_intel)):
        if gpus:
            given = select_given(gpus)
            return Gpus(given, count, some_withheld=len(given) < len(gpus))
    return Gpus()


def _nvidia_gpus(root: Path) -> list[Gpu]:
    """Return them in the order of their PCI addresses. nvidia-smi leaves out those that a cgroup withholds."""
    device_files = list(root.glob("dev/nvidia[0-9]*"))
    if not device_files and not (root / "dev/dxg").exists():  # That is all that WSL has.
        return []
    try:
        listing = subprocess.check_output(_NVIDIA_QUERY, text=True, timeout=_NVIDIA_QUERY_TIMEOUT_S)
    except (OSError, subprocess.SubprocessError):
        return [Gpu(_ASSUMED_FREE_BYTES) for file in device_files if _can_open(file)]
    gpus = []
    for line in listing.splitlines():
        uuid, _, mebibytes = line.partition(", ")
        free_bytes = int(mebibytes) * _MEBIBYTE if mebibytes.isdigit() else _ASSUMED_FREE_BYTES
        gpus.append(Gpu(free_bytes, uuid))
    return gpus


def _mesa_gpus(root: Path, vendor: str) -> list[Gpu]:
    """Return a vendor's GPUs that this process can open, in the order of their PCI addresses."""
    gpus = []
    for device in sorted(root.glob("sys/class/drm/renderD*/device"), key=Path.resolve):
        render_node = f"dev/dri/{device.parent.name}"
        if _read(device / "vendor") != vendor or not _can_open(root / render_node):
            continue
        total = _read(device / "mem_info_vram_total")
        used = _read(device / "mem_info_vram_used")
        free_bytes = int(total) - int(used) if total and used else _ASSUMED_FREE_BYTES
        gpus.append(Gpu(free_bytes, f"GPU-{_read(device / 'unique_id')}", f"/{render_node}"))
    return gpus


def _given_by_nvidia(gpus: list[Gpu]) -> tuple[Gpu, ...]:
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    if listed is None:
        listed = ",".join(gpu.uuid or str(index) for index, gpu in enumerate(gpus))
    # By default CUDA counts from the fastest GPU, and nvidia-smi by address. Then an index may mean any of them.
    has_known_order = os.environ.get("CUDA_DEVICE_ORDER") == "PCI_BUS_ID"
    min_free_bytes = min(gpu.free_bytes for gpu in gpus)
    given = []
    for name, gpu in _select(gpus, listed).items():
        is_known = has_known_order or not name.isdigit()
        free_bytes = gpu.free_bytes if is_known else min_free_bytes
        given.append(Gpu(free_bytes, variables={"CUDA_VISIBLE_DEVICES": name}))
    return tuple(given)


def _given_by_amd(gpus: list[Gpu]) -> tuple[Gpu, ...]:
    """HIP's variable counts among the GPUs that ROCr's leaves. HIP obeys CUDA's too, which Slurm sets for any GPU."""
    remaining = list(_select(gpus, os.environ.get("ROCR_VISIBLE_DEVICES")).values())
    listed = os.environ.get("HIP_VISIBLE_DEVICES")
    if listed is None and "ROCR_VISIBLE_DEVICES" not in os.environ:
        listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    given = []
    for name, gpu in _select(remaining, listed).items():
        given.append(Gpu(gpu.free_bytes, gpu.uuid, gpu.render_node, {"HIP_VISIBLE_DEVICES": name}))
    return tuple(given)


def _given_by_intel(gpus: list[Gpu]) -> tuple[Gpu, ...]:
    """The selector, such as `level_zero:0,1`, counts among the GPUs that the affinity mask leaves."""
    remaining = list(_select(gpus, os.environ.get("ZE_AFFINITY_MASK")).values())
    _, _, listed = os.environ.get("ONEAPI_DEVICE_SELECTOR", "*:*").partition(":")
    given = []
    for name, gpu in _select(remaining, None if listed in ("*", "gpu") else listed).items():
        given.append(Gpu(gpu.free_bytes, gpu.uuid, gpu.render_node, {"ONEAPI_DEVICE_SELECTOR": f"level_zero:{name}"}))
    return tuple(given)


def _select(gpus: list[Gpu], listed: str | None) -> dict[str, Gpu]:
    """Return the GPUs that a list of indices and beginnings of UUIDs names, by those names. None names them all.

    As in CUDA, the list ends at the first entry that names no GPU.
    """
    if listed is None:
        return {str(index): gpu for index, gpu in enumerate(gpus)}
    selected = {}
    for name in map(str.strip, listed.split(",")):
        if name.isdigit():
            matches = gpus[int(name) : int(name) + 1]
        elif name.startswith("MIG-"):  # A slice of a GPU, which nvidia-smi's query does not list.
            matches = [Gpu(_ASSUMED_FREE_BYTES)]
        else:
            matches = [gpu for gpu in gpus if name.startswith("GPU-") and gpu.uuid.startswith(name)]
        if len(matches) != 1:
            break
        selected[name] = matches[0]
    return selected


def _can_open(device_file: Path) -> bool:
    return os.access(device_file, os.R_OK | os.W_OK)


def _read(file: Path) -> str:
    """Return the value in a file of sysfs, or an empty string if the driver has no such file."""
    with contextlib.suppress(OSError):
        return file.read_text().strip()
    return ""
