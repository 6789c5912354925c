"""Records a run's losses and validation scores against the images seen: as JSON, as a picture, and for TensorBoard."""

import io
import json
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

from synthgen.files import write_atomically

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CurvePoint = dict[str, float]  # `images`, `seconds`, `loss/...`, `success/...` and `median/...`

_COLUMN_SIZE = (6.0, 6.0)  # Inches, of one run's two plots with their legends.
_DPI = 90
_REDRAW_INTERVAL_S = 30  # Drawing takes a third of a second, which would be much of a short run.


class Curves:
    """Keeps curves.json, curves.png and the folder tensorboard up to date in a run's folder."""

    def __init__(self, folder: Path, points: list[CurvePoint], title: str) -> None:
        """`points` are those of the run so far, and `add` extends that list. TensorBoard drops any later ones."""
        from tensorboard.compat.proto.event_pb2 import SessionLog

        self._folder = folder
        self.points = points
        self._title = title
        self._drawn_at = time.monotonic()
        # TensorBoard reads the files with `tfevents` in their names, in the order of those names.
        self._events_file = folder / "tensorboard" / f"events.out.tfevents.{time.time():.6f}"
        self._events_file.parent.mkdir(exist_ok=True)
        next_step = int(points[-1]["images"]) + 1 if points else 0
        self._append_event(next_step, file_version="brain.Event:2")
        self._append_event(next_step, session_log=SessionLog(status=SessionLog.START))

    def add(self, point: CurvePoint, is_last: bool) -> None:
        """Append a point, and write it to all three. The picture may wait for a later point."""
        from tensorboard.compat.proto.summary_pb2 import Summary

        self.points.append(point)
        values = [Summary.Value(tag=name, simple_value=value) for name, value in point.items()]
        self._append_event(int(point["images"]), summary=Summary(value=values))
        write_atomically(self._folder / "curves.json", json.dumps(self.points, indent=1).encode())
        if is_last or time.monotonic() - self._drawn_at > _REDRAW_INTERVAL_S:
            write_atomically(self._folder / "curves.png", draw_curves({self._title: self.points}))
            self._drawn_at = time.monotonic()

    def _append_event(self, step: int, **content: Any) -> None:
        """SummaryWriter would do this on a thread, which dies with a traceback on a full disk."""
        from tensorboard.compat.proto.event_pb2 import Event
        from tensorboard.summary.writer.record_writer import RecordWriter

        event = Event(wall_time=time.time(), step=step, **content)
        with self._events_file.open("ab") as file:
            RecordWriter(file).write(event.SerializeToString())


def draw_curves(runs: dict[str, list[CurvePoint]]) -> bytes:
    """Return a PNG with a column for each run, by its title: the success rates above, and the losses below."""
    from matplotlib.figure import Figure

    width, height = _COLUMN_SIZE
    figure = Figure((width * len(runs), height), layout="constrained")
    grid = figure.subplots(2, len(runs), squeeze=False)
    for column, (title, points) in enumerate(runs.items()):
        success_axes, loss_axes = grid[:, column]
        _plot(success_axes, points, prefix="success/", label="validation success")
        _plot(loss_axes, points, prefix="loss/", label="training loss")
        success_axes.set(title=title, ylim=(0, 1))
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=_DPI)
    return file.getvalue()


def _plot(axes: "Axes", points: list[CurvePoint], prefix: str, label: str) -> None:
    """Draw a line for each of the last point's keys that begins with `prefix`."""
    for key in points[-1]:
        if key.startswith(prefix):
            measured = [point for point in points if key in point]
            thousands = [point["images"] / 1000 for point in measured]
            values = [point[key] for point in measured]
            axes.plot(thousands, values, ".-", label=key.removeprefix(prefix))
    axes.set(xlabel="images seen (thousands)", ylabel=label, xlim=(0, None))
    axes.grid(alpha=0.3)
    if axes.lines:
        # Beside the plot, since the lines may run through any part of it.
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize="small", frameon=False)
