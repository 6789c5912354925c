"""A trained model of the rigid method: its two graphs, and its validation."""

from typing import Self

import numpy as np
from torch import Tensor

from synthgen.dataset.reader import Dataset
from synthgen.methods.rigid.card import RigidCard
from synthgen.methods.rigid.network import RigidNetwork
from synthgen.methods.rigid.recorded_objects import recorded_objects
from synthgen.methods.rigid.transfer import tensors_for_classes
from synthgen.methods.rigid.validation import validate_on_windows
from synthgen.training.model import TrainableModel, trial_images
from synthgen.training.moved_files import MovedFiles
from synthgen.training.recipe import Recipe


class RigidModel(TrainableModel):
    """The network with its card."""

    card_type = RigidCard
    designs = ("rigid",)
    passes = ("mask",)
    crops_on_cpu = True
    card: RigidCard
    network: RigidNetwork

    @classmethod
    def card_for(cls, data: Dataset, recipe: Recipe, moved: MovedFiles) -> RigidCard:
        """Return the card of a new network for a dataset."""
        image = data.manifest["spec"]["image"]
        objects = recorded_objects(data, moved.meshes)
        return RigidCard(recipe=recipe, objects=objects, image_side=max(image["width"], image["height"]))

    def build_network(self, fresh: bool) -> RigidNetwork:
        """Return the network that the card describes."""
        return RigidNetwork(self.card, fresh)

    def starting_tensors(self, source: Self) -> dict[str, Tensor]:
        """See `tensors_for_classes`."""
        return tensors_for_classes(source.network, self.network)

    def infer(self, graph: str, *inputs: Tensor) -> dict[str, Tensor]:
        """Run `detect` on (n, H, W, 3) uint8 images, or `close_up` on such windows and their (n,) classes' indices.

        Both give `classes`, the (n, H / 8, W / 8, 1 + classes) probabilities of the background and of each class, and
        `votes`, three for each of those cells: x and y of the way to the object's centre in diameters, and the
        logarithm of its diameter over 64 pixels.

        A close-up also gives `mask`, the (n, H / 4, W / 4) probabilities that a cell shows its copy, and `queries`,
        which are (n, cells, k). The softmax of a query's products with the (n, m, k) `keys` is the cell's distribution
        over the (n, m, 3) `points` of the surface, which are measured from the object's centre and in diameters.
        """
        network = self.network
        fine, middle = network.encode(inputs[0], "detect" if graph == "detect" else "close_up")
        logits, votes = network.detect(middle)
        outputs = {"classes": logits.softmax(dim=3), "votes": votes}
        if graph == "detect":
            return outputs
        class_indices = inputs[1]
        features, mask_logits = network.decode(fine, middle, class_indices)
        outputs["mask"] = mask_logits.sigmoid().reshape(-1, *fine.shape[2:])
        outputs["queries"] = network.queries(features, class_indices)
        outputs["keys"] = network.keys[class_indices]
        outputs["points"] = network.points[class_indices]
        return outputs

    def trial_inputs(self, graph: str) -> list[tuple[np.ndarray, ...]]:
        """Return images of two sizes, or close-ups for two classes."""
        if graph == "detect":
            return [(trial_images(1, 96, 64),), (trial_images(1, 128, 160),)]
        window = trial_images(1, self.card.settings.side, self.card.settings.side)
        return [(window, np.array([0])), (window, np.array([len(self.card.objects) - 1]))]

    def validate(self, data: Dataset, count: int) -> dict[str, float]:
        """See `validate_on_windows`."""
        return validate_on_windows(self.card, self.run, data, count)
