"""Checks that a GPU renders what the processor does, before a dataset depends on it."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from synthgen.dataset.sample import Sample
from synthgen.errors import RenderError
from synthgen.farm.job import make_job, versions
from synthgen.farm.local import Pool
from synthgen.farm.placement import Machine, Placement, place_workers
from synthgen.farm.stream import stream
from synthgen.files import cache_folder, cached_file, digest
from synthgen.render.engines import ENGINES, FRAME_TIMEOUT_S
from synthgen.render.frame import Device
from synthgen.resources import MIN_WORKER_BYTES
from synthgen.spec.load import load_spec

# A robot among clutter, through a pinhole and through a lens that distorts. The image is not square, and its rows have
# an odd length, which shows faults of orientation and alignment.
_PRESETS = ("coarse", "coarse-robust")
_OVERRIDES = {"image": {"width": 241, "height": 180, "format": "png"}, "textures.count": 4}
_SCENES = 3  # Of each preset.
_PASSES = ("mask", "depth", "normals", "coords")
_NVIDIA_DRIVER = Path("/proc/driver/nvidia/version")

# Devices round differently, so a few pixels on outlines go to another part. A shift by one pixel changes far more.
_MAX_WRONG_MASK_SHARE = 0.002
_MAX_WRONG_VALUE_SHARE = 0.01  # For each other pass. Pixels on a crease may also go to either of two faces.
_TOLERANCES = {"mask": 0, "depth": 0.002, "normals": 0.05, "coords": 0.01}  # Depth is in metres.
# Devices differ in where they sample a pixel and how they filter textures, so colours are compared in small squares.
_COLOR_SQUARE_PX = 4
_MAX_COLOR_ERROR = 6  # The mean over an image, in levels from 0 to 255.


@dataclass(frozen=True)
class Comparison:
    """How far a device's samples are from the processor's, in the worst of them."""

    wrong_shares: dict[str, float]  # Of the pixels, by pass.
    color_error: float

    @property
    def faults(self) -> list[str]:
        """What differs by more than rounding explains."""
        faults = []
        for name, share in self.wrong_shares.items():
            if share > (_MAX_WRONG_MASK_SHARE if name == "mask" else _MAX_WRONG_VALUE_SHARE):
                faults.append(f"{share:.1%} of an image's `{name}` differs")
        if self.color_error > _MAX_COLOR_ERROR:
            faults.append(f"an image's colours differ by {self.color_error:.0f} levels")
        return faults

    @property
    def summary(self) -> str:
        """The figures, for a person to read."""
        agreement = 1 - max(self.wrong_shares.values())
        return f"labels agree with the CPU's in {agreement:.2%} of pixels, colours to {self.color_error:.1f} levels"


def self_test(device: str = "auto", has_gpu: bool = False) -> Iterator[tuple[str, Comparison]]:
    """Yield the name of each engine on each GPU here, and how it compares with the processor. Raise if one fails.

    With `has_gpu`, Blender is known to draw on a GPU, even if that is of a kind that `find_gpus` does not know.
    """
    machine = Machine.here(device)
    for engine in ENGINES:
        slots = place_workers(machine, engine, device, MIN_WORKER_BYTES).slots
        for index, slot in enumerate(slots):
            if (slot or has_gpu) and slot not in slots[:index]:
                gpu, samples = render_trial(engine, "auto", slot)
                if gpu.kind == "gpu":
                    yield f"{engine} on {gpu.name}", _check(gpu, engine, samples)


def check_gpu_once(device: Device, engine: str, slot: dict[str, str]) -> None:
    """Raise if `device` is a GPU that renders wrongly. One that has passed with this software is not tested again.

    `slot` holds the variables that select it.
    """
    if device.kind == "gpu" and not _certificate(device, engine).exists():
        print(f"Checking {device.name} against the CPU. This is done once.", file=sys.stderr)
        _, samples = render_trial(engine, "gpu", slot)
        _check(device, engine, samples)


def render_trial(engine: str, device: str, slot: dict[str, str]) -> tuple[Device, list[Sample]]:
    """Return the device of a worker with these variables, and its samples of the trial scenes."""
    samples: list[Sample] = []
    for preset in _PRESETS:
        with Pool(1, Placement(device, (slot,), 1), FRAME_TIMEOUT_S[engine]) as pool:
            job = make_job(load_spec(preset, _OVERRIDES), 0, _PASSES, engine, device)
            samples += stream(pool, job, range(_SCENES))
    return pool.device, samples


def compare(samples: Sequence[Sample], references: Sequence[Sample]) -> Comparison:
    """Return how far some samples are from the processor's samples of the same scenes."""
    wrong_shares = dict.fromkeys(_PASSES, 0.0)
    color_error = 0.0
    for sample, reference in zip(samples, references, strict=True):
        for name in _PASSES:
            errors = np.atleast_3d(np.abs(sample[name].astype(float) - reference[name])).max(axis=2)
            wrong_shares[name] = max(wrong_shares[name], float((errors > _TOLERANCES[name]).mean()))
        differences = sample.image.astype(np.float32) - reference.image
        scale = 1 / _COLOR_SQUARE_PX
        square_means = cv2.resize(differences, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        color_error = max(color_error, float(np.abs(square_means).mean()))
    return Comparison(wrong_shares, color_error)


def _check(gpu: Device, engine: str, samples: list[Sample]) -> Comparison:
    """Raise unless a GPU's samples of the trial scenes are like the processor's. If they are, remember that."""
    _, references = render_trial(engine, "cpu", {})
    comparison = compare(samples, references)
    certificate = _certificate(gpu, engine)
    if comparison.faults:
        certificate.unlink(missing_ok=True)
        raise RenderError(
            f"{gpu.name} does not render what the CPU does: {'; '.join(comparison.faults)}. "
            "Update its driver, or render with --device cpu."
        )
    cached_file(certificate.name, f"{gpu.name}, {engine}: {comparison.summary}\n".encode)
    return comparison


def _certificate(gpu: Device, engine: str) -> Path:
    """Return the cache's file that says that this GPU has passed. Mesa's version is part of a GPU's name."""
    driver = _NVIDIA_DRIVER.read_text() if _NVIDIA_DRIVER.exists() else ""
    key = digest(gpu.name, gpu.blender, driver, engine, *versions().values())
    return cache_folder() / f"self-test-{key[:32]}.txt"
