"""Turns an estimator's poses of links into poses of a test sequence's models, which is what the challenge scores."""

import numpy as np

from synthgen.errors import InputError
from synthgen.formats.challenge import Info, Key
from synthgen.formats.sequences import PoseSequence, SequenceFrame, order_parts
from synthgen.geometry.transforms import rigid_transform
from synthgen.methods.estimators import ArticulatedEstimator, Articulation

# As a share of a part's longest side. It allows for another mesh of the same part, but not for another object.
_MAX_SIZE_DIFFERENCE = 0.1


class ModelFrames:
    """Where a sequence's models lie in the estimator's links. They have the links' axes, and may have any origin."""

    def __init__(self, sequence: PoseSequence, estimator: ArticulatedEstimator) -> None:
        """Match the centres of the parts' bounding boxes. Raise if the boxes are not those of one object."""
        self._sequence_name = sequence.name
        self._part_names = order_parts(sequence.object, estimator.part_bounds)
        # Both are (parts, 2, 3): the lowest and the highest corner of each box, in metres.
        link_bounds = np.array([estimator.part_bounds[name] for name in self._part_names])
        model_bounds = np.array([[vertices.min(axis=0), vertices.max(axis=0)] for vertices in sequence.vertices])
        if not _have_same_sizes(link_bounds, model_bounds):
            raise InputError(
                f"{estimator.source} is for another object than that of {sequence.name}: the parts' number, sizes or "
                "axes differ. Render with --task jointed --robot URDF, train on that, and give the run with --model."
            )
        self._extents = np.ptp(model_bounds, axis=1)
        self._link_from_model = rigid_transform(None, (link_bounds - model_bounds).mean(axis=1))

    def to_infos(self, shot: SequenceFrame, articulation: Articulation) -> dict[Key, Info]:
        """Return what the challenge's info file would hold for each part in one frame."""
        image_size = next(info.size for info in shot.infos if info.camera_from_model is not None)
        infos = {}
        for part, name in enumerate(self._part_names):
            camera_from_link = articulation.camera_from_part.get(name)
            camera_from_model = None if camera_from_link is None else camera_from_link @ self._link_from_model[part]
            infos[Key(self._sequence_name, shot.frame, part)] = Info(camera_from_model, self._extents[part], image_size)
        return infos


def _have_same_sizes(link_bounds: np.ndarray, model_bounds: np.ndarray) -> bool:
    if link_bounds.shape != model_bounds.shape:
        return False
    model_extents = np.ptp(model_bounds, axis=1)
    differences = abs(np.ptp(link_bounds, axis=1) - model_extents)
    longest_sides = model_extents.max(axis=1, keepdims=True)
    return not (differences > _MAX_SIZE_DIFFERENCE * longest_sides).any()
