"""From an engine's frame to a sample's files."""

from synthgen.dataset.sample import Members, encode
from synthgen.farm.job import Job
from synthgen.render.depth_sensor import sensed
from synthgen.render.frame import Frame
from synthgen.sampling.labels import Label
from synthgen.sampling.scene import Scene


def members_of(job: Job, scenes: Scene, frame: Frame, label: Label) -> Members:
    at, cameras = (frame.row, frame.view), scenes.cameras
    passes = {
        k: sensed(frame.passes["depth"], cameras[at]) if k == "sensor_depth" else frame.passes[k] for k in job.passes
    }
    return encode(
        frame.image, label, passes, job.world.spec.image.format, int(cameras.quality[at]), len(job.world.mask_ids)
    )
