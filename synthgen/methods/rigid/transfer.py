"""Starts a network from the weights of one that may have been trained on other objects."""

from torch import Tensor

from synthgen.errors import InputError
from synthgen.methods.rigid.card import RigidCard
from synthgen.methods.rigid.network import RigidNetwork

_WITH_A_ROW_FOR_EACH_CLASS = ("class_features", "class_hidden", "mask_layers", "query_layers", "points", "keys")
_OF_THE_DETECTOR = ("detector.weight", "detector.bias")  # Its rows are the background, the classes and the votes.
_SHARED_DETECTOR_ROWS = [0, -3, -2, -1]


def tensors_for_classes(source: RigidNetwork, target: RigidNetwork) -> dict[str, Tensor]:
    """Return the tensors of `source`, with their rows arranged for the classes of the untrained `target`.

    An object that both have keeps what was learnt of it, wherever it stands in their lists. The others start afresh.
    """
    was_pretrained = source.card.settings.pretrained
    if was_pretrained != target.card.settings.pretrained:  # One has a frozen stem, whose batch norms are other ones.
        setting = f"network.rigid.pretrained={str(was_pretrained).lower()}"
        raise InputError(f"--start-from: those weights were trained with {setting}. Give `--set {setting}` again.")
    target.spread_surface_points()
    source_rows, target_rows = _common_classes(source.card, target.card)
    tensors = source.state_dict()
    untrained = target.state_dict()
    for name in _WITH_A_ROW_FOR_EACH_CLASS:
        tensors[name] = _with_rows(untrained[name], target_rows, tensors[name][source_rows])
    for name in _OF_THE_DETECTOR:
        learnt = tensors[name][_detector_rows(source_rows)]
        tensors[name] = _with_rows(untrained[name], _detector_rows(target_rows), learnt)
    return tensors


def _common_classes(source: RigidCard, target: RigidCard) -> tuple[list[int], list[int]]:
    """Return the indices, in each card, of the objects that have the same name and the same shape in both."""
    source_shapes = source.shared_facts()["objects"]
    target_shapes = target.shared_facts()["objects"]
    names = [name for name, shape in target_shapes.items() if source_shapes.get(name) == shape]
    return [list(source_shapes).index(name) for name in names], [list(target_shapes).index(name) for name in names]


def _detector_rows(class_indices: list[int]) -> list[int]:
    return _SHARED_DETECTOR_ROWS + [1 + index for index in class_indices]


def _with_rows(tensor: Tensor, indices: list[int], rows: Tensor) -> Tensor:
    """Return a copy on the CPU in which some rows are replaced, unless they are those of a network of another width."""
    tensor = tensor.cpu().clone()
    if rows.shape[1:] == tensor.shape[1:]:
        tensor[indices] = rows
    return tensor
