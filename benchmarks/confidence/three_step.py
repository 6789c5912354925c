"""Measures whether the confidence of the paper's method is a probability, on clean scenes mixed with faults.

It writes `coarse-VERSION.jsonl` and `fine-VERSION.jsonl` in --out. Cases that are there already are used again, and
estimating takes only documented names, so with --no-render another release on the PYTHONPATH can be measured on them.
"""

import json
import math
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

import synthgen

TEST_SEED = 4242  # Thresholds are tuned on other seeds.
COARSE_TOLERANCE_M = 0.06
FINE_TOLERANCE_M = 0.005
FINE_TOLERANCE_RAD = math.radians(2)
MIN_VISIBLE = 0.5  # A second block must be mentioned if one of the photographs shows this share of it.


def run_program(locator: Any, folder: Path, tools: list[list[float]]) -> Iterator[tuple[str, int, Any]]:
    """Yield the estimator, the number of photographs so far, and the estimate, for each call of a robot's program."""
    images = sorted(folder.glob("*.jpg"))
    yield "coarse", 1, locator.coarse(images[:1])
    found = locator.coarse(images[:3])
    yield "coarse", 3, found
    # The fine step runs even after a refusal, as it does for a user who gives --tool.
    for first, tool in zip((3, 6), tools, strict=True):
        found = locator.fine(images[first : first + 3], tool=tool, after=found)
        yield "fine", first + 3, found


def is_right(estimator: str, found: Any, case: dict[str, Any], photographs: int) -> bool:
    """Return whether the estimate is of a block that is there. Where two are in view, it must give both."""
    blocks_in_view = sum(max(shares[:photographs]) >= MIN_VISIBLE for shares in case["visible"])
    if blocks_in_view > 1 and len(getattr(found, "candidates", ())) < blocks_in_view:
        return False
    for x, y, theta in case["blocks"]:
        distance = max(abs(found.x - x), abs(found.y - y))
        angle = abs(math.remainder(found.theta - theta, math.pi)) if math.isfinite(found.theta) else math.inf
        if estimator == "coarse" and distance <= COARSE_TOLERANCE_M:
            return True
        if estimator == "fine" and distance <= FINE_TOLERANCE_M and angle <= FINE_TOLERANCE_RAD:
            return True
    return False


@click.command(help=__doc__)
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), default="build/confidence", show_default=True)
@click.option("--cases", type=click.Path(file_okay=False, path_type=Path), help="By default, a folder in --out.")
@click.option("--seed", default=TEST_SEED, show_default=True)
@click.option("--scenes", default=12, show_default=True, help="For each fault. Four times as many are clean.")
@click.option(
    "--other-robot", multiple=True, type=click.Path(exists=True, path_type=Path), help="A wrong robot's URDF."
)
@click.option("--render/--no-render", default=True, show_default=True)
def main(out: Path, cases: Path | None, seed: int, scenes: int, other_robot: tuple[Path, ...], render: bool) -> None:
    cases = cases or out / f"three-step-{seed}"
    if render:
        from three_step_cases import make_cases  # It needs this release.

        make_cases(cases, seed, scenes, other_robot)

    warnings.simplefilter("ignore")
    locator = synthgen.Locator(device="cpu")
    lines: dict[str, list[str]] = {"coarse": [], "fine": []}
    for file in sorted(cases.glob("*/case.json")):
        case = json.loads(file.read_text())
        for estimator, photographs, found in run_program(locator, file.parent, case["tools"]):
            row = {
                "estimator": estimator,
                "trial": case["trial"],
                "answered": math.isfinite(found.x),
                "confidence": found.confidence,
                "right": is_right(estimator, found, case, photographs),
                "case": f"{file.parent.name}, from {photographs}",
            }
            lines[estimator].append(json.dumps(row) + "\n")
    out.mkdir(parents=True, exist_ok=True)
    for estimator, rows in lines.items():
        (out / f"{estimator}-{synthgen.__version__}.jsonl").write_text("".join(rows))


if __name__ == "__main__":
    main()
