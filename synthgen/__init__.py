"""Exactly labelled, domain-randomized robot images from a URDF, through headless Blender."""

from typing import Any

import lazy_loader

from synthgen.errors import require_train_extra

__version__ = "0.2.0"

# The names in __init__.pyi are imported on first use, so that reading a dataset pays for neither trimesh nor pydantic.
_import_name, __dir__, _NAMES = lazy_loader.attach_stub(__name__, __file__)
_NEED_TORCH = {"DenseLocator", "Loader", "Locator", "Model", "PartsLocator", "RigidLocator"}
__all__ = [name for name in _NAMES if name not in _NEED_TORCH]


def __getattr__(name: str) -> Any:
    if name in _NEED_TORCH:
        require_train_extra("torch")
    return _import_name(name)
