"""Milliseconds of one core that an image spends in each stage of rendering. It runs a worker's code in this process."""

import ctypes
import os
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import click

from synthgen.render import engines

WARM_UP = 200  # scenes, in which every texture and most meshes are uploaded


class Clock:
    def __init__(self) -> None:
        self.spent: Counter[str] = Counter()
        self._finish = ctypes.CDLL("libGL.so.1").glFinish  # drawing is put off until something waits for it

    def timed(self, stage: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def wrapped(*arguments: Any) -> Any:
            began = time.thread_time()
            result = function(*arguments)
            self._finish()
            self.spent[stage] += time.thread_time() - began
            return result

        return wrapped


@click.command(help=__doc__)
@click.option("--task", default="fine", show_default=True)
@click.option("--robot")
@click.option("--passes", default="")
@click.option("--set", "sets", multiple=True, metavar="KEY=VALUE")
@click.option("--n", default=1000, show_default=True)
def main(task: str, robot: str | None, passes: str, sets: list[str], n: int) -> None:
    scratch = tempfile.TemporaryDirectory()
    os.environ |= engines.environment("cpu", 1, scratch.name)

    from synthgen.dataset.layout import Layout
    from synthgen.dataset.store import open_store
    from synthgen.dataset.writer import ShardWriter
    from synthgen.farm.job import make_job
    from synthgen.farm.members import encode_frame
    from synthgen.sampling.labels import labels
    from synthgen.sampling.sampler import sample
    from synthgen.spec.load import load_with_overrides, parse_assignment

    job = make_job(
        load_with_overrides(task, map(parse_assignment, [f"scene.robot.model={robot}"] * bool(robot) + [*sets])),
        0,
        passes,
        "raster",
        "cpu",
    )
    engines.import_blender()
    from synthgen.render import lens
    from synthgen.render.raster import engine, painter

    warm_up = min(WARM_UP, n)
    clock, world, batch = Clock(), job.world, dict[str, Any]()
    for stage, owner, name in [
        ("planning", engine, "plan"),
        ("shadow map", painter.Painter, "_paint_shadows"),
        ("parts", painter.Painter, "_paint_parts"),
        ("support", painter.Painter, "_paint_support"),
        ("read-back", painter.Target, "read"),
        ("label passes", painter.Painter, "_paint_labels"),
        ("label passes", engine, "trace_buffers"),
        ("lens and sensor", lens, "bend"),
        ("lens and sensor", engine, "develop"),
    ]:
        setattr(owner, name, clock.timed(stage, getattr(owner, name)))
    writer = ShardWriter(open_store(scratch.name), Layout(warm_up + n, warm_up + n, world.spec.views, 0), 0)

    def scenes(device: object) -> Iterator[Any]:
        for indices in (range(warm_up), range(warm_up, warm_up + n)):
            clock.spent.clear()
            began = time.thread_time()
            batch["scenes"] = clock.timed("sampling", sample)(world, 0, indices)
            batch["labels"] = clock.timed("labels", labels)(world, batch["scenes"])
            yield batch["scenes"]
        whole = time.thread_time() - began
        clock.spent |= {"the rest": whole - clock.spent.total(), "all": whole}

    def sink(frame: Any) -> None:
        label = batch["labels"][frame.row][frame.view]
        members = clock.timed("encoding", encode_frame)(job, batch["scenes"], frame, label)
        clock.timed("writing", writer.add)(label["scene"], frame.view, members)

    with scratch, writer:
        engines.create("raster", world, job.buffers, "cpu", 1).run(scenes, sink)
    print(", ".join(f"{stage} {1000 * s / n / world.spec.views:.2f}" for stage, s in clock.spent.items()), flush=True)
    os._exit(0)  # Blender's own shutdown is slow


if __name__ == "__main__":
    main()
