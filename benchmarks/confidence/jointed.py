"""Measures whether the jointed method's confidence is a probability, on clean scenes mixed with faults.

It writes `jointed-VERSION.jsonl` in --out. Cases that are there already are used again, and estimating takes only
documented names, so with --no-render another release on the PYTHONPATH can be measured on them.
"""

import functools
import json
import warnings
from pathlib import Path
from typing import Any

import click
import numpy as np
from scipy.spatial.transform import Rotation

import synthgen

TEST_SEED = 4242  # Thresholds are tuned on other seeds.
TOLERANCE_M = 0.05  # At the middle of each part's bounding box, as the challenge measures it.
TOLERANCE_RAD = np.radians(5)


def is_right(found: Any, case: dict[str, Any]) -> bool:
    """Return whether every part is that of one copy of the object. Where there are two, it must give both."""
    if not found.found or (len(case["instances"]) > 1 and not getattr(found, "candidates", ())):
        return False
    return any(matches(found.camera_from_part, poses, case["centres"]) for poses in case["instances"])


def matches(estimates: dict[str, np.ndarray], truths: dict[str, Any], centres: dict[str, list[float]]) -> bool:
    """Return whether each part's estimated pose is within the tolerances of its true one."""
    for name, truth in truths.items():
        error = np.linalg.inv(truth) @ estimates[name]
        shift = error[:3] @ [*centres[name], 1] - centres[name]
        if np.linalg.norm(shift) >= TOLERANCE_M or Rotation.from_matrix(error[:3, :3]).magnitude() >= TOLERANCE_RAD:
            return False
    return True


@click.command(help=__doc__)
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), default="build/confidence", show_default=True)
@click.option("--cases", type=click.Path(file_okay=False, path_type=Path), help="By default, a folder in --out.")
@click.option("--seed", default=TEST_SEED, show_default=True)
@click.option("--scenes", default=8, show_default=True, help="For each fault and object. Thrice as many are clean.")
@click.option("--engine", type=click.Choice(["raster", "cycles"]), default="raster", show_default=True)
@click.option("--render/--no-render", default=True, show_default=True)
def main(out: Path, cases: Path | None, seed: int, scenes: int, engine: str, render: bool) -> None:
    cases = cases or out / f"jointed-{seed}"
    if render:
        from jointed_cases import make_cases  # It needs this release.

        make_cases(cases, seed, scenes, engine)

    warnings.simplefilter("ignore")
    locator_of = functools.cache(lambda model: synthgen.PartsLocator(model, "cpu"))
    lines = []
    for file in sorted(cases.glob("*/case.json")):
        case = json.loads(file.read_text())
        found = locator_of(case["model"]).locate(file.with_name("color.jpg"), file.with_name("depth.png"), case["K"])
        row = {
            "estimator": "jointed",
            "trial": case["trial"],
            "answered": found.found,
            "confidence": found.confidence,
            "right": is_right(found, case),
            "case": file.parent.name,
        }
        lines.append(json.dumps(row) + "\n")
    out.mkdir(parents=True, exist_ok=True)
    (out / f"jointed-{synthgen.__version__}.jsonl").write_text("".join(lines))


if __name__ == "__main__":
    main()
