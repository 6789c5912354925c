"""Another model's answers, from a CSV file."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from synthgen.dataset.cases import Shot, TestSet
from synthgen.errors import InputError
from synthgen.evaluate.method import Method, stages_of
from synthgen.formats.tables import number, rows_of, whole
from synthgen.geometry.planar import median
from synthgen.solve.three_steps import Estimate

# The names that a value's column may have, and their units.
_COLUMNS = {
    "x": {"x": 1.0, "x_mm": 1e-3},
    "y": {"y": 1.0, "y_mm": 1e-3},
    "theta": {"theta": 1.0, "theta_deg": np.pi / 180},
    "u": {"u": 1.0},
    "v": {"v": 1.0},
}


class Predictions(Method):
    """A row without a view is the answer from all of a scene's views. Other groups of views get their median."""

    def __init__(self, tests: TestSet, path: Path) -> None:
        super().__init__(tests)
        self._rows = _read(path)
        self.stages, self.description = stages_of(tests) - {"single_step"}, {"predictions": {"source": str(path)}}
        self._finds_clamp = any(np.isfinite(values[3]) for values in self._rows.values())
        self._shots: dict[int, list[Shot]] = {}
        self._periods = {case.scene: case.period or tests.period for case in tests.cases}
        for case in tests.cases:
            self._shots.setdefault(case.scene, []).extend(case.shots)
        steps = {(scene, shot.view): shot.step for scene, shots in self._shots.items() for shot in shots}
        for scene, view in self._rows:
            if scene in self._shots and view is not None and (scene, view) not in steps:
                raise InputError(f"{path}: scene {scene} of {tests.name} has no view {view}.")
        answered = {-1 if view is None else steps[scene, view] for scene, view in self._rows if scene in self._shots}
        if not answered:
            raise InputError(f"{path} has none of the scenes that are tested, such as {tests.cases[0].scene}.")
        if tests.moves:
            self.stages &= frozenset("fine" if step else "coarse" for step in answered)
        self.by_view = answered != {-1}

    def estimate(self, stage: str, scene: int, shots: Sequence[Shot]) -> Estimate:
        last = [shot for shot in self._shots[scene] if shot.step] or self._shots[scene]
        keys: list[tuple[int, int | None]] = [(scene, shot.view) for shot in shots]
        if (scene, None) in self._rows and set(shots) == set(last):
            keys = [(scene, None)]
        values = np.array([self._rows[key][:3] for key in keys if key in self._rows]).reshape(-1, 3)
        return Estimate(*median(values, self._periods[scene]), np.nan, stage)

    def clamp(self, scene: int, shot: Shot) -> tuple[float, float] | None:
        u, v = self._rows.get((scene, shot.view), [np.nan] * 5)[3:]
        return (u, v) if self._finds_clamp else None


def _read(path: Path) -> dict[tuple[int, int | None], list[float]]:
    rows = rows_of(path)
    where, header = next(rows, (str(path), []))
    header = [name.lower() for name in header]
    present = {key: [name for name in header if name in names] for key, names in _COLUMNS.items()}
    present |= {key: [name for name in header if name == key] for key in ("scene", "view")}
    if not all(present[key] for key in ("scene", "x", "y")) or any(len(names) > 1 for names in present.values()):
        raise InputError(
            f"{where}: expected the columns scene,view,x,y,theta, once each, not '{','.join(header)[:80]}'."
        )
    found: dict[tuple[int, int | None], list[float]] = {}
    for where, cells in rows:
        if any(cells[len(header) :]) or len(cells) < len(header):
            raise InputError(f"{where}: {len(cells)} values for {len(header)} columns.")
        row = dict(zip(header, cells, strict=False))
        key = whole(row["scene"], where, "scene"), whole(row["view"], where, "view") if row.get("view") else None
        if key in found:
            raise InputError(f"{where}: a second row for scene {key[0]}{'' if key[1] is None else f', view {key[1]}'}.")
        found[key] = [
            next((units[name] * number(row[name] or "nan", where, name) for name in present[value]), np.nan)
            for value, units in _COLUMNS.items()
        ]
    _check_units(path, np.abs(np.array([*found.values()]).reshape(-1, len(_COLUMNS))))
    return found


def _check_units(path: Path, sizes: np.ndarray) -> None:
    for column, most, unit, other in ((0, 5, "metres", "x_mm and y_mm"), (2, 7, "radians", "theta_deg")):
        given = sizes[np.isfinite(sizes[:, column]), column]
        if len(given) and np.median(given) > most:
            name = [*_COLUMNS][column]
            raise InputError(f"{path}: {name} is mostly above {most}, too much for {unit}. Did you mean {other}?")
