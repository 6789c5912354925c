"""Fits the rigid method's score and confidence, and rewrites synthgen/methods/rigid/confidence.json.

RUN is a model of the shipped parts, which is tried on the trials of rigid.py with another seed. Each --also adds a
model of our own parts with a dataset that it was not trained on, which is tried without depth and with it.
"""

import json
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
from rigid_cases import TRIALS, Scenes

import synthgen
from synthgen.evaluate.parallel import map_in_processes
from synthgen.evaluate.rigid.cases import RigidTestSet
from synthgen.evaluate.rigid.dataset_cases import read_dataset_cases
from synthgen.evaluate.rigid.matching import match_answers
from synthgen.fitting.logistic import fit_logistic_regression
from synthgen.methods.rigid import pipeline
from synthgen.methods.rigid.confidence import REGRESSIONS_FILE, read_regressions
from synthgen.methods.rigid.confidence_features import Features, fit_features, stage_of
from synthgen.methods.rigid.estimator import LocatorEstimator
from synthgen.methods.rigid.selection import distinct_fits

SEED = 1717
WEIGHT_DECAY = 0.003
LOOK_ALIKES = "look-alike parts"  # Such a part is a wrong answer, but it is no fair example of an absent one.


class Example(NamedTuple):
    stage: str
    features: Features
    is_present: bool | None
    is_right: bool


Job = tuple[synthgen.RigidLocator, RigidTestSet]


def image_examples(job: Job, is_refined: bool, index: int) -> list[Example]:
    """Return an example for each fit after its first close-up, or for each that is then refined."""
    locator, test_set = job
    case = test_set.cases[index]
    image, K, _, depth = case.load()
    candidates = pipeline.find_candidates(locator.model.card, locator.model.run, image, K)
    fits = [candidate.fits[0] for candidate in candidates]
    if is_refined:
        fits = pipeline.refine_candidates(candidates, image, K, depth)
    kept = distinct_fits(fits, min_score=0)
    answers = [pipeline.object_pose(fit, K, score=0, confidence=0) for fit in kept]
    matches = match_answers(answers, case.truths, test_set.models, K, image.shape[1])
    examples = []
    for fit, match in zip(kept, matches.by_answer, strict=True):
        is_present = None if test_set.name.startswith(LOOK_ALIKES) else match is not None
        examples.append(Example(stage_of(fit), fit_features(fit), is_present, bool(match and match.is_right)))
    return examples


def gather_examples(jobs: list[Job], is_refined: bool) -> list[Example]:
    images = [(job, index) for job in jobs for index in range(len(job[1].cases))]

    def examples_of(number: int) -> list[Example]:
        job, index = images[number]
        return image_examples(job, is_refined, index)

    return [example for of_image in map_in_processes(examples_of, len(images), "images") for example in of_image]


def write_regressions(examples: list[Example]) -> None:
    """Replace the regressions of the examples' stages."""
    regressions = read_regressions() | fit_regressions(examples)
    REGRESSIONS_FILE.write_text(json.dumps(regressions, indent=1) + "\n")
    read_regressions.cache_clear()


def fit_regression(examples: list[Example], is_positive: list[bool]) -> dict:
    names = list(examples[0].features)
    features = np.array([[example.features[name] for name in names] for example in examples])
    shares = np.full(len(examples), 1 / len(examples))
    regression = fit_logistic_regression(features, np.array(is_positive), shares, WEIGHT_DECAY, increasing=True)
    weights = {name: round(weight, 3) for name, weight in zip(names, regression.weights, strict=True) if weight}
    return {"examples": len(examples), "bias": round(regression.bias, 3), "weights": weights}


def fit_regressions(examples: list[Example]) -> dict:
    """Return for each stage whether the object is `present`, and whether the pose of one that is present is `right`."""
    regressions: dict = defaultdict(dict)
    for stage in sorted({example.stage for example in examples}):
        known = [example for example in examples if example.stage == stage and example.is_present is not None]
        regressions[stage]["present"] = fit_regression(known, [example.is_present for example in known])
        if stage != "network":
            found = [example for example in examples if example.stage == stage and example.is_present is not False]
            regressions[stage]["right"] = fit_regression(found, [example.is_right for example in found])
    return regressions


@click.command(help=__doc__)
@click.argument("run")
@click.option("--also", type=(str, str), multiple=True, metavar="RUN DATASET")
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), default="build/confidence", show_default=True)
@click.option("--scenes", default=8, show_default=True, help="For each fault. Thrice as many are clean.")
def main(run: str, also: tuple[tuple[str, str], ...], out: Path, scenes: int) -> None:
    locator = synthgen.RigidLocator(run, "cpu")
    source = Scenes(out / f"rigid-raster-{SEED}-{scenes}", run, (), None, scenes, SEED, "raster")
    jobs = [(locator, source.test_set(trial, LocatorEstimator(locator).classes)) for trial in TRIALS]
    for other_run, location in also:
        other = synthgen.RigidLocator(other_run, "cpu")
        data = synthgen.Dataset(location, "all")
        for has_depth in (False, True):
            jobs.append((other, read_dataset_cases(data, location, LocatorEstimator(other).classes, None, has_depth)))

    # The first regression decides which fits are refined, so it comes first. Depth changes nothing before that.
    without_depth = [(each, test_set) for each, test_set in jobs if not test_set.cases[0].has_depth]
    first_examples = gather_examples(without_depth, is_refined=False)
    write_regressions(first_examples)
    refined_examples = gather_examples(jobs, is_refined=True)
    write_regressions(refined_examples)
    (out / "rigid-examples.json").write_text(json.dumps(first_examples + refined_examples))


if __name__ == "__main__":
    main()
