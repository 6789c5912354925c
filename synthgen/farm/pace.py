"""How long a job's scenes take, and so how many workers are worth starting and how much to give one at a time.

None of this changes a sample, so the figures may be rough. They are CPU seconds, measured on a processor.
"""

import math

from synthgen.spec.model import Spec

WORKER_START_S = 1.2  # To import Blender and to load a job.
_FRAME_S = 0.002  # Sampling, labels and writing.
_RASTER_PIXEL_S = 1e-7
_CYCLES_PIXEL_S = 2e-6  # Denoising.
_CYCLES_SAMPLE_S = 1.5e-6  # For each sample of each pixel.
_PILE_S = 0.15


class Pace:
    """The time that one worker takes for a scene: at first an estimate from the spec, and then what was measured."""

    def __init__(self, spec: Spec, engine: str) -> None:
        self.scene_s = _estimate_scene_s(spec, engine)
        self._measured_s = 0.0
        self._measured_scenes = 0

    def record(self, scene_count: int, seconds: float) -> None:
        """Note that a worker took `seconds` for this many scenes."""
        self._measured_s += seconds
        self._measured_scenes += scene_count
        self.scene_s = self._measured_s / self._measured_scenes

    def scenes_in(self, seconds: float) -> int:
        """Return how many scenes one worker renders in this time, and at least one."""
        return math.ceil(seconds / self.scene_s)

    def workers_worth_starting(self, scene_count: int) -> int:
        """Return the most workers among which each gets more work than its start costs. Any work is worth one."""
        return min(max(int(scene_count * self.scene_s / WORKER_START_S), 1), scene_count)


def _estimate_scene_s(spec: Spec, engine: str) -> float:
    pixel_s = _RASTER_PIXEL_S
    if engine == "cycles":
        pixel_s = _CYCLES_PIXEL_S + spec.cycles.samples * _CYCLES_SAMPLE_S
    seconds = spec.views * (_FRAME_S + spec.image.width * spec.image.height * pixel_s)
    things = [*spec.objects.values(), *spec.distractors.values()]
    if any(thing.place.is_dropped for thing in things):
        seconds += _PILE_S
    return seconds
