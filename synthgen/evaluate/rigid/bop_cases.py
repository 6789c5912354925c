"""Presents a split of a BOP dataset as a test set, and an estimator's answers as BOP's results."""

import functools
import warnings
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from synthgen.errors import DatasetError, InputError
from synthgen.evaluate.bop.targets import BopSplit, most_visible_first
from synthgen.evaluate.rigid.cases import (
    Photograph,
    RigidCase,
    RigidTestSet,
    ScoredModel,
    TrueCopy,
    bounds_error,
    check_same_object,
)
from synthgen.evaluate.rigid.run import ImageResult
from synthgen.formats.bop import MM_PER_METRE, BopImage
from synthgen.formats.bop_results import BopResult, BopTarget, model_symmetries
from synthgen.geometry.transforms import rigid_transform
from synthgen.images import as_rgb_array, read_depth
from synthgen.methods.estimators import RigidClass


def match_classes(bop: BopSplit, classes: Sequence[RigidClass]) -> dict[int, RigidClass]:
    """Return the estimator's class for each `obj_id` that is asked for, and warn of those that have none.

    Our own exports name their models. Names come before numbers there, since an export may number them anew.
    """
    by_name = {each.name: each for each in classes}
    matched = {}
    for obj_id, info in bop.models_info.items():
        if info.get("name") in by_name:
            matched[obj_id] = by_name.pop(info["name"])
    matched = matched or {each.obj_id: each for each in classes}

    wanted = {target.obj_id for target in bop.targets} or set(bop.models_info)
    unknown = ", ".join(map(str, sorted(wanted - matched.keys())))
    if wanted.isdisjoint(matched):
        known = ", ".join(f"{each.obj_id} ({each.name})" for each in classes)
        raise InputError(f"{bop.root} asks for the objects {unknown}, and the model knows only {known}.")
    if unknown:
        message = f"The model was not trained on these objects of {bop.root}, which count as missed: {unknown}."
        warnings.warn(message, stacklevel=2)
    return {obj_id: each for obj_id, each in matched.items() if obj_id in wanted}


def read_bop_cases(bop: BopSplit, classes: dict[int, RigidClass], has_truth: bool, use_depth: bool) -> RigidTestSet:
    """Return a case for each of the split's images, in order. `classes` is what `match_classes` gives."""
    models = {known.name: _scored_model(bop, obj_id, known) for obj_id, known in classes.items()}
    targets_by_image: dict[tuple[int, int], dict[int, int]] = defaultdict(dict)
    for target, count in bop.targets.items():
        targets_by_image[target.scene_id, target.im_id][target.obj_id] = count

    cases = []
    for key, image in bop.images.items():
        targets = targets_by_image[key]
        image_file = image.find_file("rgb", "gray")
        if image_file is None:
            raise DatasetError(f"{image.folder} has no PNG, JPEG or TIFF file of image {image.im_id} in rgb or gray.")
        depth_file = image.find_file("depth") if use_depth else None
        counts = {classes[obj_id].name: count for obj_id, count in targets.items() if obj_id in classes}
        case = RigidCase(
            name=f"{image.scene_id}/{image.im_id}",
            load=functools.partial(_load_photograph, image, image_file, depth_file),
            has_depth=depth_file is not None,
            truths=_true_copies(image, targets, classes),
            counts=counts if bop.targets else None,
        )
        cases.append(case)
    return RigidTestSet(str(bop.root), bop.name, cases, models, has_truth)


def to_bop_results(
    bop: BopSplit, classes: dict[int, RigidClass], test_set: RigidTestSet, results: list[ImageResult]
) -> list[BopResult]:
    """Return a row for each answer that is of one of the dataset's objects."""
    obj_ids = {known.name: obj_id for obj_id, known in classes.items()}
    rows = []
    for (scene_id, im_id), result in zip(bop.images, results, strict=True):
        for answer in result.answers:
            if answer.name in obj_ids:
                target = BopTarget(scene_id, im_id, obj_ids[answer.name])
                camera_from_model = answer.camera_from_object @ test_set.models[answer.name].object_from_model
                rows.append(BopResult(target, answer.score, camera_from_model, result.seconds))
    return rows


def _scored_model(bop: BopSplit, obj_id: int, known: RigidClass) -> ScoredModel:
    """Return one of the dataset's models. Raise unless it is the object that the estimator knows."""
    info = bop.models_info[obj_id]
    vertices = bop.read_vertices(obj_id)
    bounds = np.array([vertices.min(axis=0), vertices.max(axis=0)])
    origin = _model_origin(info, bounds, known)
    diameter = info["diameter"] / MM_PER_METRE
    check_same_object(known, diameter, bounds + origin, f"object {obj_id} of {bop.root}")
    return ScoredModel(diameter, vertices, model_symmetries(info), object_from_model=rigid_transform(None, origin))


def _model_origin(info: dict[str, Any], bounds: np.ndarray, known: RigidClass) -> np.ndarray:
    """Return the (3,) origin of a model in the estimator's frame.

    Our exports centre some meshes, and note the `offset`. The estimator may know the first file or the exported one.
    """
    offset = np.array(info.get("offset", [0, 0, 0])) / MM_PER_METRE
    return min([np.zeros(3), -offset], key=lambda origin: bounds_error(known, bounds + origin))


def _true_copies(image: BopImage, targets: dict[int, int], classes: dict[int, RigidClass]) -> list[TrueCopy]:
    copies = []
    for obj_id in sorted({instance.obj_id for instance in image.objects}):
        name = classes[obj_id].name if obj_id in classes else f"object {obj_id}"
        for rank, instance in enumerate(most_visible_first(image, obj_id)):
            visible = instance.info.get("visib_fract", 1)
            copies.append(TrueCopy(name, instance.camera_from_object, visible, is_target=rank < targets.get(obj_id, 0)))
    return copies


def _load_photograph(image: BopImage, image_file: Path, depth_file: Path | None) -> Photograph:
    pixels = as_rgb_array(image_file)
    if depth_file is None:
        return Photograph(pixels, image.K, distortion=None, depth=None)
    depth = read_depth(depth_file, image.depth_scale)
    if depth.shape != pixels.shape[:2]:
        raise DatasetError(f"{depth_file} and {image_file} differ in size. To leave depth out, give --no-depth.")
    depth[~np.isfinite(depth)] = 0  # A TIFF of floats may mark its holes so.
    return Photograph(pixels, image.K, distortion=None, depth=depth)
