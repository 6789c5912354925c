"""`synthgen.train`: chooses the method and the recipe for a dataset, and trains its network."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from synthgen.dataset.manifest import Manifest, read_manifest
from synthgen.dataset.store import open_store
from synthgen.errors import InputError, require_train_extra
from synthgen.methods.interface import File, Method, file_names
from synthgen.methods.recipes import load_recipe
from synthgen.methods.registry import METHODS, method_of_design, method_to_train
from synthgen.recorded.classes import has_robot, labels_only_objects
from synthgen.spec.load import Override, make_override
from synthgen.training.moved_files import MovedFiles
from synthgen.training.recipe import Recipe


def train(
    data: File | Sequence[File],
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
    meshes: str | os.PathLike[str] | None = None,
    partial: bool = False,
    seed: int = 0,
    device: str = "auto",
) -> dict[str, float]:
    """Train for `minutes`, or until `images` have been seen, or go on with the run in `out`.

    `data` is a dataset, or several of the same objects or robot. An epoch takes each as often as it is listed, and
    the first is the one that is validated on.
    `recipe` is a shipped one's name or a file, and by default that of `method`, or of the method for the dataset.
    `overrides` maps its dotted keys to values. `start_from` names weights of which every layer that fits is used.
    Methods that need the dataset's meshes take `robot` and `tool`, if those files have moved or are xacros.
    The rigid method takes `meshes`, the folder to which its objects' files have moved.
    With `partial`, the finished shards of an incomplete dataset are used, and a resumed run keeps to the same ones.

    Returns the last point of the validation curve, with `images`, `seconds`, `loss/...` and `success/...`.
    """
    locations = file_names(data)
    if not locations:
        raise InputError("Give at least one dataset to train on.")
    manifests = {location: read_manifest(open_store(location)) for location in locations}
    if isinstance(overrides, Mapping):
        overrides = [make_override(key, value, "overrides") for key, value in overrides.items()]
    if not isinstance(recipe, Recipe):
        first = manifests[locations[0]]
        recipe = load_recipe(recipe or _method_for(first, method).recipe_for(first), overrides or ())
    design = recipe.network.design
    chosen = method_of_design(design)
    if method not in (None, chosen.training_name):
        raise InputError(f"The recipe's network.design is {design}, which is not for --method {method}.")
    moved = MovedFiles(robot, tool, None if meshes is None else Path(meshes))
    _refuse_unless_suited(chosen, manifests, moved)

    require_train_extra("torch")
    from synthgen.training.trainer import train_model

    return train_model(
        chosen.model_class(),
        locations,
        Path(out),
        recipe,
        minutes=minutes,
        images=images,
        start_from=start_from,
        moved=moved,
        partial=partial,
        seed=seed,
        device=device,
    )


def _method_for(manifest: Manifest, name: str | None) -> Method:
    """Return the method that `train --method` calls `name`, or without a name the default for the dataset."""
    target = manifest["spec"]["labels"]["target"]
    if name is not None:
        return method_to_train(target, name)
    is_of_robot = has_robot(manifest) and not labels_only_objects(manifest)
    candidates = [method for method in METHODS if _needs_robot(method) == is_of_robot]
    return next((method for method in candidates if target in method.default_for), candidates[0])


def _refuse_unless_suited(method: Method, manifests: Mapping[str, Manifest], moved: MovedFiles) -> None:
    """Raise if the method lacks a robot, or was given files that it would not read."""
    name = method.training_name
    if not _needs_robot(method):
        if moved.robot or moved.tool:
            raise InputError(f"--method {name} takes no --robot or --tool. For its objects' files, give --meshes DIR.")
        return
    for location, manifest in manifests.items():
        if not has_robot(manifest):
            raise InputError(
                f"{location} has no robot, and --method {name} needs one. "
                "For the poses of its objects, use --method rigid."
            )
    if moved.meshes:
        raise InputError(f"--meshes is for --method rigid, and not for {name}.")


def _needs_robot(method: Method) -> bool:
    """Return whether the method learns from a robot or a jointed object."""
    return method.answers_with != "rigid"
