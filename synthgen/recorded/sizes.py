"""Tells whether a class of a dataset has one size. Only then does an image give its distance."""

from synthgen.dataset.manifest import Manifest
from synthgen.dataset.spec_values import discrete_values
from synthgen.recorded.classes import ObjectClass
from synthgen.spec.layout import LITTER, SOLIDS


def has_one_size(manifest: Manifest, object_class: ObjectClass) -> bool:
    """Return whether its `scale` is the same in every scene, and for a built-in shape its `size_mm` too."""
    spec = manifest["spec"]["objects"][object_class.object]
    numbers = [spec["scale"]]
    if object_class.shape in SOLIDS + LITTER:
        numbers += spec["size_mm"].values()
    return all(len(discrete_values(number, manifest["robot_size"])) == 1 for number in numbers)
