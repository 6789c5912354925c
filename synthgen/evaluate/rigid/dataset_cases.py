"""Presents a split of one of our datasets of rigid objects as a test set."""

import functools
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from synthgen.bodies.symmetry import Symmetries
from synthgen.dataset.layout import sample_key
from synthgen.dataset.reader import Dataset
from synthgen.dataset.sample import decode, measured_pass
from synthgen.dataset.spec_values import extreme_values
from synthgen.errors import InputError
from synthgen.evaluate.rigid.cases import Photograph, RigidCase, RigidTestSet, ScoredModel, TrueCopy, check_same_object
from synthgen.formats.bop_results import MIN_VISIBLE_FRACTION, scored_symmetries
from synthgen.methods.estimators import RigidClass
from synthgen.recorded.classes import DatasetClasses, ObjectClass
from synthgen.recorded.sizes import has_one_size

_MAX_LISTED_NAMES = 12  # A longer list would bury the message.


def read_dataset_cases(
    data: Dataset, location: str, known_classes: Sequence[RigidClass], n: int | None, use_depth: bool
) -> RigidTestSet:
    """Return the first `n` samples of an open split. Its classes are matched with the estimator's by their names."""
    classes = DatasetClasses(data.manifest)
    models = _scored_models(data, location, classes, known_classes)
    has_depth = use_depth and measured_pass(data.passes) in data.passes
    cases = []
    for index in range(len(data))[:n]:
        label = data.label(index)
        case = RigidCase(
            name=sample_key(label["scene"], label["view"]),
            load=functools.partial(load_photograph, data, index, has_depth),
            has_depth=has_depth,
            truths=_true_copies(label, classes),
        )
        cases.append(case)
    return RigidTestSet(location, data.split, cases, models)


def _true_copies(label: dict[str, Any], classes: DatasetClasses) -> list[TrueCopy]:
    """Return the rigid objects of a label. As in BOP, those of which a tenth shows are to be found."""
    camera_from_base = np.array(label["camera"]["camera_from_base"])
    copies = []
    for _, entry, object_class in classes.instances(label):
        camera_from_object = camera_from_base @ entry["base_from_object"]
        is_target = entry["visible"] >= MIN_VISIBLE_FRACTION
        copies.append(TrueCopy(object_class.name, camera_from_object, entry["visible"], is_target))
    return copies


def _scored_models(
    data: Dataset, location: str, classes: DatasetClasses, known_classes: Sequence[RigidClass]
) -> dict[str, ScoredModel]:
    """Return the model of each class that the estimator knows, and warn of the others."""
    known = {each.name: each for each in known_classes}
    unknown = [each.name for each in classes if each.name not in known]
    if len(unknown) == len(classes):
        raise InputError(f"{location} shows {_list_names(unknown)}, and the model knows only {_list_names([*known])}.")
    if unknown:
        message = f"The model was not trained on these classes, which count as missed: {_list_names(unknown)}."
        warnings.warn(message, stacklevel=2)
    return {each.name: _scored_model(data, location, each, known[each.name]) for each in classes if each.name in known}


def _scored_model(data: Dataset, location: str, object_class: ObjectClass, known: RigidClass) -> ScoredModel:
    """Return a class with the manifest's diameter and symmetries. The vertices are the estimator's: no file is read."""
    if not has_one_size(data.manifest, object_class):
        raise InputError(
            f"The size of {known.name} varies in {location}. Render it with one number for `scale` and `size_mm`."
        )
    info = object_class.info
    if not info:  # The manifest describes only the files of `class_per_file`.
        if object_class.shape == "sphere":
            return _ball(known.diameter, centre=np.zeros(3))
        return ScoredModel(known.diameter, known.vertices, known.symmetries)
    object_spec = data.manifest["spec"]["objects"][object_class.object]
    scale = extreme_values(object_spec["scale"], data.manifest["robot_size"])[0]
    diameter = scale * info["diameter"]
    bounds = scale * np.array(info["bounds"])
    check_same_object(known, diameter, bounds, f"that of {location}")
    symmetries = Symmetries.from_entries(info).scaled(scale)
    if len(symmetries.axes) > 1:
        return _ball(diameter, centre=bounds.mean(axis=0))
    return ScoredModel(diameter, known.vertices, scored_symmetries(symmetries))


def _ball(diameter: float, centre: np.ndarray) -> ScoredModel:
    """Every rotation of a ball is right, so its error is that of its centre."""
    return ScoredModel(diameter, centre[None], np.eye(4)[None])


def _list_names(names: list[str]) -> str:
    listed = ", ".join(names[:_MAX_LISTED_NAMES])
    others = len(names) - _MAX_LISTED_NAMES
    return f"{listed} and {others:,} more" if others > 0 else listed


def load_photograph(data: Dataset, index: int, has_depth: bool) -> Photograph:
    """Return a sample as an estimator gets it. Its depth is the sensor's, if the dataset has that."""
    depth_pass = measured_pass(data.passes)
    suffixes = {"jpg", "png", "json", f"{depth_pass}.png"} if has_depth else {"jpg", "png", "json"}
    sample = decode(data.files(index, suffixes))
    camera = sample.label["camera"]
    distortion = np.array(camera["distortion"]) if "distortion" in camera else None
    return Photograph(sample.image, np.array(camera["K"]), distortion, sample.get(depth_pass))
