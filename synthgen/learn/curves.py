"""Validation, and its curves against images seen: as JSON, as a picture, and for TensorBoard."""

import io
import json
from pathlib import Path

import numpy as np

from synthgen.dataset.reader import Dataset
from synthgen.files import write_atomically
from synthgen.learn.model import Model
from synthgen.solve.measures import TOLERANCES, errors, within

Point = dict[str, float]  # `images`, `seconds`, `loss/...`, `success/...` and `median/...`


def validate(model: Model, data: Dataset, count: int) -> Point:
    """On the first `count` samples, one view each."""
    estimates, truths, periods, turns = [], [], [], "theta" in model.card.axes
    for first in range(0, min(count, len(data)), 64):
        samples = [data[i] for i in range(first, min(first + 64, count, len(data)))]
        estimates += [belief.best() for belief in model([sample.image for sample in samples])]
        truths += [[s.label["target"].get(key, np.nan) for key in ("x", "y", "theta")] for s in samples]
        periods += [s.label.get("theta_period", model.card.bins.period if turns else np.pi) for s in samples]
    apart = errors(estimates, truths, periods)
    found = within(apart, TOLERANCES[model.card.task])
    point = {f"success/{k}": float(v.mean()) for k, v in found.items() if turns or k not in ("theta", "all")}
    medians = np.median(np.abs(apart), axis=0).tolist()
    return point | {f"median/{k}": v for k, v in zip(("x", "y", "theta"), medians, strict=True) if np.isfinite(v)}


class Curves:
    def __init__(self, folder: Path, points: list[Point], title: str) -> None:
        """`points` are those of the run so far. What TensorBoard holds beyond them is dropped."""
        from torch.utils.tensorboard import SummaryWriter

        self._folder, self.points, self._title = folder, points, title
        self._board = SummaryWriter(
            str(folder / "tensorboard"), purge_step=int(points[-1]["images"]) + 1 if points else 0
        )

    def add(self, point: Point) -> None:
        self.points.append(point)
        for name, value in point.items():
            self._board.add_scalar(name, value, int(point["images"]))
        self._board.flush()
        write_atomically(self._folder / "curves.json", json.dumps(self.points, indent=1).encode())
        write_atomically(self._folder / "curves.png", draw({self._title: self.points}))

    def close(self) -> None:
        self._board.close()


def draw(runs: dict[str, list[Point]]) -> bytes:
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
