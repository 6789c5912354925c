"""`synthgen.train`: chooses the method and the recipe for a dataset, and trains its network."""

import os
import shlex
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from synthgen.dataset.manifest import read_manifest
from synthgen.dataset.store import open_store
from synthgen.errors import InputError, require_train_extra
from synthgen.methods.recipes import load_recipe
from synthgen.methods.registry import method_of_design, method_to_train
from synthgen.recorded.classes import has_robot
from synthgen.spec.load import Override, make_override
from synthgen.training.recipe import Recipe


def train(
    data: str | os.PathLike[str],
    out: str | os.PathLike[str],
    recipe: str | Path | Recipe | None = None,
    overrides: Mapping[str, Any] | Iterable[Override] | None = None,
    *,
    method: str | None = None,
    minutes: float | None = None,
    images: int | None = None,
    start_from: str | os.PathLike[str] | None = None,
    robot: Path | None = None,
    tool: Path | None = None,
    partial: bool = False,
    seed: int = 0,
    device: str = "auto",
) -> dict[str, float]:
    """Train for `minutes`, or until `images` have been seen, or go on with the run in `out`.

    `recipe` is a shipped one's name or a file, and by default that of `method`, or of the method for the dataset.
    `overrides` maps its dotted keys to values. `start_from` names weights of which every layer that fits is used.
    Methods that need the dataset's meshes take `robot` and `tool`, if those files have moved or are xacros.
    With `partial`, the finished shards of an incomplete dataset are used, and a resumed run keeps to the same ones.

    Returns the last point of the validation curve, with `images`, `seconds`, `loss/...` and `success/...`.
    """
    manifest = read_manifest(open_store(data))
    if not has_robot(manifest):
        raise InputError(
            f"{data} has no robot, and the methods that `train` offers need one. "
            f"To train a detector on it: synthgen export {shlex.quote(os.fspath(data))} --format yolo --out OUT"
        )
    target = manifest["spec"]["labels"]["target"]
    if isinstance(overrides, Mapping):
        overrides = [make_override(key, value, "overrides") for key, value in overrides.items()]
    if not isinstance(recipe, Recipe):
        recipe = load_recipe(recipe or method_to_train(target, method).recipe, overrides or ())
    design = recipe.network.design
    chosen = method_of_design(design)
    if method not in (None, chosen.training_name):
        raise InputError(f"The recipe's network.design is {design}, which is not for --method {method}.")

    require_train_extra("torch")
    from synthgen.training.trainer import train_model

    return train_model(
        chosen.model_class(),
        data,
        Path(out),
        recipe,
        minutes=minutes,
        images=images,
        start_from=start_from,
        robot=robot,
        tool=tool,
        partial=partial,
        seed=seed,
        device=device,
    )
