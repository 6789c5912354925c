"""Measures whether the rigid method's confidence is a probability, on clean scenes of `objects` mixed with faults.

MODEL is a run that was trained on --objects. It writes `rigid-VERSION.jsonl` in --out, with a line for each answer,
for each copy that has none, and for each image that has neither.
"""

import json
from pathlib import Path
from typing import Any

import click
from rigid_cases import TRIALS, Scenes

import synthgen
from synthgen.evaluate.rigid.cases import RigidCase
from synthgen.evaluate.rigid.run import ImageResult, run_estimator
from synthgen.methods.registry import method_of_weights

TEST_SEED = 4242  # Models are trained and tuned on other seeds.
NO_ANSWER = {"answered": False, "confidence": 0.0, "right": False}


def image_records(case: RigidCase, result: ImageResult) -> list[dict[str, Any]]:
    """An answer is right if its MSSD is under a tenth of the diameter. One that has no true copy is wrong."""
    records = []
    for answer, match in zip(result.answers, result.matches.by_answer, strict=True):
        record = {
            "class": answer.name,
            "answered": True,
            "confidence": float(answer.confidence),
            "right": bool(match and match.is_right),
            "error": match.mssd if match else None,
        }
        records.append(record)
    detected = {match.truth for match in result.matches.by_answer if match}
    for index, truth in enumerate(case.truths):
        if truth.is_target and index not in detected:
            records.append({"class": truth.name} | NO_ANSWER)
    return records or [NO_ANSWER]


@click.command(help=__doc__)
@click.argument("model")
@click.option("--objects", type=click.Path(exists=True, path_type=Path), multiple=True, help="By default, our parts.")
@click.option("--unit", help="Of those files, as for `render`.")
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), default="build/confidence", show_default=True)
@click.option("--seed", default=TEST_SEED, show_default=True)
@click.option("--scenes", default=8, show_default=True, help="For each fault. Thrice as many are clean.")
@click.option("--engine", type=click.Choice(["raster", "cycles"]), default="raster", show_default=True)
@click.option("--only", type=click.Choice(list(TRIALS)), multiple=True, help="By default, every trial.")
def main(
    model: str,
    objects: tuple[Path, ...],
    unit: str | None,
    out: Path,
    seed: int,
    scenes: int,
    engine: str,
    only: tuple[str, ...],
) -> None:
    estimator = method_of_weights(model).rigid_estimator(model, "cpu")
    source = Scenes(out / f"rigid-{engine}-{seed}-{scenes}", model, objects, unit, scenes, seed, engine)
    lines = []
    for trial in only or TRIALS:
        test_set = source.test_set(trial, estimator.classes)
        for case, result in zip(test_set.cases, run_estimator(estimator, test_set), strict=True):
            for number, record in enumerate(image_records(case, result)):
                line = {"estimator": "rigid", "trial": trial, "case": f"{case.name}/{number}"} | record
                lines.append(json.dumps(line) + "\n")
    (out / f"rigid-{synthgen.__version__}.jsonl").write_text("".join(lines))


if __name__ == "__main__":
    main()
