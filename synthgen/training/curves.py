"""Validation's curves against images seen: as JSON, as a picture, and for TensorBoard."""

import io
import json
import time
from pathlib import Path
from typing import Any

from synthgen.files import write_atomically

CurvePoint = dict[str, float]  # `images`, `seconds`, `loss/...`, `success/...` and `median/...`


class Curves:
    def __init__(self, folder: Path, points: list[CurvePoint], title: str) -> None:
        """`points` are those of the run so far. What TensorBoard holds beyond them is dropped."""
        from tensorboard.compat.proto.event_pb2 import SessionLog

        self._folder = folder
        self.points = points
        self._title = title
        # TensorBoard reads the files with `tfevents` in their names, in the order of those names.
        self._events = folder / "tensorboard" / f"events.out.tfevents.{time.time():.6f}"
        self._events.parent.mkdir(exist_ok=True)
        step = int(points[-1]["images"]) + 1 if points else 0
        self._log(step, file_version="brain.Event:2")
        self._log(step, session_log=SessionLog(status=SessionLog.START))

    def add(self, point: CurvePoint) -> None:
        from tensorboard.compat.proto.summary_pb2 import Summary

        self.points.append(point)
        values = [Summary.Value(tag=name, simple_value=value) for name, value in point.items()]
        self._log(int(point["images"]), summary=Summary(value=values))
        write_atomically(self._folder / "curves.json", json.dumps(self.points, indent=1).encode())
        write_atomically(self._folder / "curves.png", draw({self._title: self.points}))

    def _log(self, step: int, **content: Any) -> None:
        """Appends one event. SummaryWriter would do that on a thread, which dies with a traceback on a full disk."""
        from tensorboard.compat.proto.event_pb2 import Event
        from tensorboard.summary.writer.record_writer import RecordWriter

        event = Event(wall_time=time.time(), step=step, **content)
        with self._events.open("ab") as file:
            RecordWriter(file).write(event.SerializeToString())


def draw(runs: dict[str, list[CurvePoint]]) -> bytes:
    """A PNG with a column for each run."""
    from matplotlib.figure import Figure

    figure = Figure((4.6 * len(runs), 6), layout="constrained")
    for (title, points), column in zip(runs.items(), figure.subplots(2, len(runs), squeeze=False).T, strict=True):
        for axes, kind, name in zip(
            column, ("success/", "loss/"), ("validation success", "training loss"), strict=True
        ):
            for key in (key for key in points[-1] if key.startswith(kind)):
                axes.plot(
                    *zip(*((p["images"] / 1000, p[key]) for p in points if key in p), strict=True),
                    ".-",
                    label=key[len(kind) :],
                )
            axes.set(xlabel="images seen (thousands)", ylabel=name, xlim=(0, None))
            axes.grid(alpha=0.3)
            if axes.lines:
                axes.legend(fontsize="small", ncols=2)
        column[0].set(title=title, ylim=(0, 1))
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=90)
    return file.getvalue()
