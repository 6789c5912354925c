"""A split of a BOP dataset: its images, what is to be found in them, and its models."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from synthgen.errors import DatasetError
from synthgen.formats.bop import BopImage, BopObject, read_bop, read_models_info, read_vertices
from synthgen.formats.bop_results import BopTarget, read_targets


@dataclass(frozen=True)
class BopSplit:
    """What the JSON files say of one split."""

    root: Path  # The dataset's folder.
    name: str
    images: dict[tuple[int, int], BopImage]  # By `scene_id` and `im_id`, in order.
    targets: Counter[BopTarget]  # The number of instances of each.
    models_folder: str
    models_info: dict[int, dict[str, Any]]  # By `obj_id`, in millimetres.

    @classmethod
    def read(cls, root: Path, name: str, annotated: bool = True) -> "BopSplit":
        """Read a split. Unless it is `annotated`, its images have no true poses."""
        images = {(image.scene_id, image.im_id): image for image in read_bop(root, name, annotated)}
        targets = read_targets(root, name, list(images.values()))
        models_folder = "models_eval" if (root / "models_eval").is_dir() else "models"
        return cls(root, name, images, targets, models_folder, read_models_info(root, models_folder))

    def image_of(self, target: BopTarget) -> BopImage:
        """Return a target's image. Raise if the dataset lacks that, or the target's model."""
        image = self.images.get((target.scene_id, target.im_id))
        if image is None or target.obj_id not in self.models_info:
            raise DatasetError(f"{self.root / self.name} lacks the image's entries or the model for {target}.")
        return image

    def first_images(self, n: int | None) -> "BopSplit":
        """Return the split with only the first `n` images that have targets, or of all if there are no targets."""
        named = {(target.scene_id, target.im_id) for target in self.targets}
        keys = sorted(named or self.images)[:n]
        kept = set(keys)
        targets = Counter({target: count for target, count in self.targets.items() if target[:2] in kept})
        for target in targets:
            self.image_of(target)
        return replace(self, images={key: self.images[key] for key in keys}, targets=targets)

    def read_vertices(self, obj_id: int) -> np.ndarray:
        """Return the (n, 3) vertices, in metres, at which a model's errors are measured."""
        return read_vertices(self.root, self.models_folder, obj_id)


def most_visible_first(image: BopImage, obj_id: int) -> list[BopObject]:
    """Return an object's instances in an image. A target of n instances asks for the first n of them."""
    instances = [instance for instance in image.objects if instance.obj_id == obj_id]
    return sorted(instances, key=lambda instance: -instance.info.get("visib_fract", 1))
