"""Validation's curves against images seen: as JSON, as a picture, and for TensorBoard."""

import io
import json
from pathlib import Path

from synthgen.files import write_atomically

Point = dict[str, float]  # `images`, `seconds`, `loss/...`, `success/...` and `median/...`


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
