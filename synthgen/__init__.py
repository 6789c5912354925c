"""Exactly labelled, domain-randomized robot images from a URDF, through headless Blender."""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

# Imported on first use, so that reading a dataset pays for neither trimesh nor pydantic.
_HOMES = {
    "Bins": "synthgen.dataset.bins",
    "Dataset": "synthgen.dataset.reader",
    "DenseLocator": "synthgen.learn.dense_locator",
    "Loader": "synthgen.learn.loader",
    "Locator": "synthgen.learn.locator",
    "Model": "synthgen.learn.model",
    "PartsLocator": "synthgen.learn.parts_locator",
    "Ray": "synthgen.farm.ray_cluster",
    "Slurm": "synthgen.farm.slurm",
    "Sample": "synthgen.dataset.sample",
    "InputError": "synthgen.errors",
    "SynthgenError": "synthgen.errors",
    "load_spec": "synthgen.spec.load",
    "generate": "synthgen.farm.stream",
    "render_dataset": "synthgen.farm.run",
    "train": "synthgen.learn.trainer",
}
__all__ = [name for name, home in _HOMES.items() if ".learn." not in home]  # those need torch


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'synthgen' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return list(_HOMES)
