"""Recall of a BOP results file, as the BOP toolkit counts it for localization."""

import functools
import warnings
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial import cKDTree

from synthgen.errors import DatasetError, InputError, suggest
from synthgen.evaluate import pose_errors
from synthgen.evaluate.table import TextTable
from synthgen.formats.bop import read_bop, read_models_info, read_vertices
from synthgen.formats.bop_results import image_width, read_results, read_targets, symmetries
from synthgen.progress import progress_bar

MEASURES = {"add": "ADD", "add_s": "ADD-S", "ar_mssd": "AR MSSD", "ar_mspd": "AR MSPD"}
_NEAREST = 0.02  # metres
# As shares of the diameter, and for MSPD in pixels of an image 640 wide.
_THRESHOLDS = [[0.1], [0.1], [0.05 * i for i in range(1, 11)], [5.0 * i for i in range(1, 11)]]


def score(results: Path, root: Path, split: str | None = None) -> dict[str, Any]:
    """As JSON data. By default the split is `test`, or else `val`, or else the only one."""
    splits = sorted({path.parent.parent.name for path in root.glob("*/*/scene_gt.json")})
    if not splits:
        raise DatasetError(f"{root} is not a BOP dataset with true poses, such as test/000001/scene_gt.json.")
    usual = next(filter(None, ([s for s in splits if s.startswith(name)] for name in ("test", "val", ""))))
    if (split := split or (usual[0] if len(usual) == 1 else None)) not in splits or split is None:
        raise InputError(f"Say which split of {root} the results are for, with --split. {suggest(split or '', splits)}")
    estimates, folder = read_results(results), "models_eval" if (root / "models_eval").is_dir() else "models"
    images = {(image.scene_id, image.im_id): image for image in read_bop(root, split)}
    targets, infos = read_targets(root, split, [*images.values()]), read_models_info(root, folder)
    if not targets.keys() & estimates.keys():
        raise InputError(f"None of the rows of {results} is for a target in {root / split}. Is it for another --split?")
    if 0 < np.median([poses[0][2, 3] for poses in estimates.values()]) < _NEAREST:
        warnings.warn(
            f"Most estimates lie within {1000 * _NEAREST:.0f} mm of the camera. Is t in metres?", stacklevel=2
        )
    model = functools.lru_cache(1)(lambda obj: (cKDTree(read_vertices(root, folder, obj)), symmetries(infos[obj])))
    width = functools.cache(functools.partial(image_width, root))
    rows = defaultdict(list)
    for target, count in progress_bar(sorted(targets.items(), key=lambda t: t[0].obj_id), unit=" targets", leave=False):
        if target[:2] not in images or target.obj_id not in infos:
            raise DatasetError(f"{root / split} lacks the true poses or the model for {target}.")
        image, best = images[target[:2]], estimates.get(target, [])[:count]
        truths = [thing for thing in image.objects if thing.obj_id == target.obj_id]
        truths = sorted(truths, key=lambda thing: -thing.info.get("visib_fract", 1))[:count]
        errors = np.zeros((len(best), len(truths), len(MEASURES)))
        for i, j in np.ndindex(errors.shape[:2]):
            (tree, turns), poses = model(target.obj_id), (best[i], truths[j].camera_from_object)
            near = pose_errors.average_distance(*poses, tree.data), pose_errors.average_nearest_distance(*poses, tree)
            errors[i, j] = *near, *pose_errors.largest_distances(*poses, tree.data, turns, image.K)
        errors /= [*[infos[target.obj_id]["diameter"] / 1000] * 3, width(image.folder) / 640]
        found = [np.mean([_matched(errors[..., k], most) for most in each]) for k, each in enumerate(_THRESHOLDS)]
        rows[target.obj_id].append([*found, count, count - len(best)])
    objects = {str(obj): _rates(own) for obj, own in sorted(rows.items())}
    return _rates([row for own in rows.values() for row in own]) | {"split": split, "objects": objects}


def table(summary: dict[str, Any]) -> TextTable:
    rows = {"all": summary} | {f"object {obj}": rates for obj, rates in summary["objects"].items()}
    cells = [
        [name, *(f"{rates[key]:.6f}" for key in MEASURES), f"{rates['targets']:,}", f"{rates['missing']:,}"]
        for name, rates in rows.items()
    ]
    return TextTable(f"Recall on {summary['split']}", ["", *MEASURES.values(), "targets", "no estimate"], cells)


def _matched(errors: np.ndarray, most: float) -> int:
    """Each estimate in turn takes the nearest truth that is left, if that is near enough."""
    left = list(range(errors.shape[1]))
    for row in errors.tolist():
        if left and row[nearest := min(left, key=row.__getitem__)] < most:
            left.remove(nearest)
    return errors.shape[1] - len(left)


def _rates(rows: list[list[Any]]) -> dict[str, Any]:
    *found, targets, missing = np.sum(rows, axis=0).tolist()
    rates = {key: count / targets for key, count in zip(MEASURES, found, strict=True)}
    return rates | {"targets": int(targets), "missing": int(missing)}
