"""Measures the network on windows like training's, which takes far less time than estimating poses would."""

from collections import defaultdict

import numpy as np

from synthgen.dataset.reader import Dataset
from synthgen.methods.rigid.card import RigidCard
from synthgen.methods.rigid.training_windows import draw_windows, training_image
from synthgen.training.inference import RunGraph

_MAX_POINT_ERROR = 0.1  # In diameters.


def validate_on_windows(card: RigidCard, run: RunGraph, data: Dataset, count: int) -> dict[str, float]:
    """Return two rates over the cells that show an object in the first `count` samples, and one median.

    `success/class` is the share to which the detector gives the right class. `success/surface` is the share in
    close-ups whose most probable surface point is within a tenth of the diameter, and `median/surface` is that error.
    """
    rng = np.random.default_rng(0)
    measured: dict[str, list[float]] = defaultdict(list)
    for index in range(min(count, len(data))):
        sample = data[index]
        image = training_image(card, sample.image, sample.mask, sample.label, data.manifest)
        overviews, close_ups = draw_windows(card, [image], rng)

        classes = run("detect", overviews.pixels)["classes"].argmax(axis=-1).ravel()
        true_classes = overviews.classes.ravel()
        measured["class"] += (classes == true_classes)[true_classes > 0].tolist()

        outputs = run("close_up", close_ups.pixels, close_ups.class_indices)
        queries = np.take_along_axis(outputs["queries"], close_ups.cells[..., None], axis=1)
        best = (queries @ outputs["keys"].transpose(0, 2, 1)).argmax(axis=2)
        points = np.take_along_axis(outputs["points"], best[..., None], axis=1)
        measured["error"] += np.linalg.norm(points - close_ups.points, axis=2)[close_ups.has_point].tolist()

    if not measured["class"] or not measured["error"]:
        return {}
    return {
        "success/class": float(np.mean(measured["class"])),
        "success/surface": float(np.mean(np.less(measured["error"], _MAX_POINT_ERROR))),
        "median/surface": float(np.median(measured["error"])),
    }
