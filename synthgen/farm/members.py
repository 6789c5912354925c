"""From an engine's frame to a sample's files."""

import functools

from synthgen.dataset.padding import Padding
from synthgen.dataset.sample import Members, encode
from synthgen.farm.job import Job
from synthgen.render.depth_sensor import sensed
from synthgen.render.frame import Frame
from synthgen.sampling.labels import Label
from synthgen.sampling.scene import Scene
from synthgen.sampling.world import World


def members_of(job: Job, scenes: Scene, frame: Frame, label: Label) -> Members:
    at, cameras = (frame.row, frame.view), scenes.cameras
    passes = {
        k: sensed(frame.passes["depth"], cameras[at]) if k == "sensor_depth" else frame.passes[k] for k in job.passes
    }
    if job.format_version >= 2:
        label = _padding_of(job.world).pad(label)
    return encode(
        frame.image, label, passes, job.world.spec.image.format, int(cameras.quality[at]), len(job.world.mask_ids)
    )


@functools.lru_cache(maxsize=1)
def _padding_of(world: World) -> Padding:
    return Padding.of(world.spec.resolved(), world.robot_size, world.target_ranges)
