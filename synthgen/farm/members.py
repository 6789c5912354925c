"""Turns an engine's frame into a sample's files."""

import functools

from synthgen.dataset.padding import Padding
from synthgen.dataset.sample import Members, encode_image_and_label, encode_passes
from synthgen.farm.job import Job
from synthgen.passes.interface import PassInputs
from synthgen.render.frame import Frame
from synthgen.sampling.labels import Label
from synthgen.sampling.scene import Scene
from synthgen.sampling.world import World


def encode_frame(job: Job, scenes: Scene, frame: Frame, label: Label) -> Members:
    """Return the encoded image, label and passes of one frame of the batch `scenes`, by their suffixes."""
    world = job.world
    if job.format_version >= 2:  # Format 1 stores no placeholders.
        label = _padding_of(world).pad(label)
    jpeg_quality = int(scenes.cameras.quality[frame.row, frame.view])
    members = encode_image_and_label(frame.image, label, world.spec.image.format, jpeg_quality)
    if job.passes:
        inputs = PassInputs(frame.buffers, frame.camera, max_mask_id=len(world.mask_ids))
        members |= encode_passes(job.passes, inputs)
    return members


@functools.lru_cache(maxsize=1)
def _padding_of(world: World) -> Padding:
    return Padding.of(world.spec.resolved(), world.robot_size, world.target_ranges, world.part_names.classes)
