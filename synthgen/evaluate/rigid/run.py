"""Runs an estimator of rigid objects on every image of a test set."""

import itertools
import time
from typing import NamedTuple

from synthgen.evaluate.parallel import map_in_processes
from synthgen.evaluate.rigid.cases import RigidTestSet
from synthgen.evaluate.rigid.matching import ImageMatches, match_answers
from synthgen.methods.estimators import ObjectPose, RigidEstimator


class ImageResult(NamedTuple):
    """What an estimator made of one image."""

    answers: list[ObjectPose]  # the highest score first
    matches: ImageMatches
    seconds: float  # of the estimate alone, without reading the image
    is_first: bool  # of its process, so that its time includes loading the network

    @property
    def placed(self) -> set[int]:
        """The indices of the true copies that have a right answer."""
        return {match.truth for match in self.matches.by_answer if match and match.is_right}


def run_estimator(estimator: RigidEstimator, test_set: RigidTestSet) -> list[ImageResult]:
    """Return a result for each case. The estimator is handed a photograph and the case's `counts`, and no more."""
    calls = itertools.count()  # Each process has a copy of its own.

    def estimate(index: int) -> ImageResult:
        case = test_set.cases[index]
        image, K, distortion, depth = case.load()
        start = time.perf_counter()
        has_only_unknown_objects = case.counts == {}
        found = [] if has_only_unknown_objects else estimator.estimate(image, K, distortion, depth, case.counts)
        seconds = time.perf_counter() - start
        answers = sorted(found, key=lambda answer: answer.score, reverse=True)
        matches = match_answers(answers, case.truths, test_set.models, K, width=image.shape[1])
        return ImageResult(answers, matches, seconds, is_first=next(calls) == 0)

    return map_in_processes(estimate, len(test_set.cases), "images")
