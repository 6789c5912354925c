"""Milliseconds of one core that an image spends in each stage of rendering. It runs a worker's code in this process."""

import ctypes
import os
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import click

from synthgen.render import engines

if TYPE_CHECKING:
    from synthgen.farm.job import Job

WARM_UP_SCENES = 200  # By then, every texture and most meshes have been uploaded.


class StageClock:
    """Adds up this thread's CPU time for each stage."""

    def __init__(self) -> None:
        self.seconds: defaultdict[str, float] = defaultdict(float)
        self._gl_finish = ctypes.CDLL("libGL.so.1").glFinish  # OpenGL puts drawing off until something waits for it.

    def timed(self, stage: str, function: Callable[..., Any]) -> Callable[..., Any]:
        """Return `function`, wrapped so that its time counts toward `stage`."""

        def wrapped(*arguments: Any, **options: Any) -> Any:
            started = time.thread_time()
            result = function(*arguments, **options)
            self._gl_finish()
            self.seconds[stage] += time.thread_time() - started
            return result

        return wrapped


@click.command(help=__doc__)
@click.option("--task", default="fine", show_default=True)
@click.option("--robot")
@click.option("--passes", default="")
@click.option("--set", "sets", multiple=True, metavar="KEY=VALUE")
@click.option("--n", default=1000, show_default=True)
def main(task: str, robot: str | None, passes: str, sets: tuple[str, ...], n: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        # Libraries read their thread counts on import, so the rest of synthgen is imported after this.
        os.environ |= engines.environment("cpu", 1, scratch)
        from synthgen.farm.job import make_job
        from synthgen.spec.load import load_with_overrides, parse_assignment

        assignments = list(sets)
        if robot:
            assignments.insert(0, f"scene.robot.model={robot}")
        spec = load_with_overrides(task, map(parse_assignment, assignments))
        job = make_job(spec, 0, passes, "raster", "cpu")

        engines.import_blender()
        clock = StageClock()
        _instrument_engine(clock)
        _render(job, n, clock, scratch)
    images = n * spec.views
    print(", ".join(f"{stage} {1000 * seconds / images:.2f}" for stage, seconds in clock.seconds.items()), flush=True)
    os._exit(0)  # Blender's own shutdown is slow.


def _instrument_engine(clock: StageClock) -> None:
    """Replace the raster engine's steps by timed ones. They are named as attributes, so that mypy checks them."""
    from synthgen.render import lens
    from synthgen.render.raster import engine
    from synthgen.render.raster.contact import ContactShading
    from synthgen.render.raster.labels import LabelPainter
    from synthgen.render.raster.painter import Painter
    from synthgen.render.raster.pieces import Pieces
    from synthgen.render.raster.shadow_painter import ShadowPainter

    steps: list[tuple[str, object, Callable[..., Any]]] = [
        ("planning", engine, engine.plan),
        ("planning", engine, engine.plan_labels),
        ("planning", Pieces, Pieces.in_view),
        ("shadow map", ShadowPainter, ShadowPainter.paint),
        ("parts", Painter, Painter._paint_parts),
        ("contact shading", ContactShading, ContactShading.paint),
        ("panels", Painter, Painter._paint_image),
        ("label passes", LabelPainter, LabelPainter.paint),
        ("lens and sensor", lens, lens.bend),
        ("lens and sensor", engine, engine.develop),
    ]
    for stage, owner, function in steps:
        setattr(owner, function.__name__, clock.timed(stage, function))


def _render(job: "Job", count: int, clock: StageClock, folder: str) -> None:
    """Render a batch to warm up, and then `count` scenes. The clock is left with the times of the latter."""
    from synthgen.dataset.layout import Layout
    from synthgen.dataset.store import open_store
    from synthgen.dataset.writer import ShardWriter
    from synthgen.farm.members import encode_frame
    from synthgen.sampling.labels import labels
    from synthgen.sampling.sampler import sample

    world = job.world
    warm_up = min(WARM_UP_SCENES, count)
    total = warm_up + count
    writer = ShardWriter(open_store(folder), Layout(total, total, world.spec.views, 0), 0)
    batch: dict[str, Any] = {}  # What is being drawn now.

    def batches(device: object) -> Iterator[Any]:
        for indices in (range(warm_up), range(warm_up, total)):
            clock.seconds.clear()
            started = time.thread_time()
            batch["scenes"] = clock.timed("sampling", sample)(world, 0, indices)
            batch["labels"] = clock.timed("labels", labels)(world, batch["scenes"])
            yield batch["scenes"]
        elapsed = time.thread_time() - started
        clock.seconds["the rest"] = elapsed - sum(clock.seconds.values())
        clock.seconds["all"] = elapsed

    def sink(frame: Any) -> None:
        label = batch["labels"][frame.row][frame.view]
        members = clock.timed("encoding", encode_frame)(job, batch["scenes"], frame, label)
        clock.timed("writing", writer.add)(label["scene"], frame.view, members)

    with writer:
        engines.create("raster", world, job.buffers, "cpu", 1).run(batches, sink)


if __name__ == "__main__":
    main()
