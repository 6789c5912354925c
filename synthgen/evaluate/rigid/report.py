"""One self-contained HTML page of an evaluation on rigid objects: the tables, and the worst and some good images."""

from collections import Counter
from typing import Any

from synthgen.evaluate.result import REPORT_TEMPLATE
from synthgen.evaluate.rigid.cases import RigidCase, RigidTestSet
from synthgen.evaluate.rigid.run import ImageResult
from synthgen.evaluate.rigid.tables import score_tables, summary_sentences
from synthgen.methods.estimators import RigidEstimator
from synthgen.viewing.page import data_url, render_page, without_folders

_WORST_CASES = 6  # Each has a picture, which makes the page larger.
_GOOD_CASES = 3
_MAX_PICTURE_SIDE = 1280  # Pixels. A page shows no more.
_NOTE = (
    "A copy is placed, and its answer is right, if no point of it is off by a tenth of its diameter (MSSD). "
    "A false detection is an answer that has no true copy."
)


def render_report(
    estimator: RigidEstimator, test_set: RigidTestSet, results: list[ImageResult], summary: dict[str, Any]
) -> str:
    """Return the page's HTML."""

    def figure(index: int) -> dict[str, str]:
        case = test_set.cases[index]
        photograph = case.load()
        picture = estimator.draw(results[index].answers, photograph.image, photograph.K, photograph.distortion)
        picture.thumbnail((_MAX_PICTURE_SIDE, _MAX_PICTURE_SIDE))
        outcome = _describe(case, results[index]) if test_set.has_truth else f"{len(results[index].answers)} found"
        return {"caption": f"Image {case.name}: {outcome}", "picture": data_url(picture)}

    galleries = _choose_images(test_set, results)
    return render_page(
        REPORT_TEMPLATE,
        name=without_folders(test_set.name),
        sentences=summary_sentences(summary | {"models": without_folders(summary["models"])}),
        note=_NOTE if test_set.has_truth else "There are none.",
        tables=score_tables(summary),
        headline="The outlines are those of the estimated poses.",
        **{gallery: [figure(index) for index in indices] for gallery, indices in galleries.items()},
    )


def _choose_images(test_set: RigidTestSet, results: list[ImageResult]) -> dict[str, list[int]]:
    """Return the indices of the images to show, by the template's name for their section. None is shown twice."""
    indices = list(range(len(results)))
    if not test_set.has_truth:
        return {"examples": indices[:_WORST_CASES]}
    mistakes = [
        len(_missed_names(case, result)) + result.matches.by_answer.count(None)
        for case, result in zip(test_set.cases, results, strict=True)
    ]
    best_first = sorted(indices, key=lambda index: mistakes[index] - len(results[index].placed))
    good = [index for index in best_first if len(results[index].placed) > mistakes[index]][:_GOOD_CASES]
    worst_first = sorted(indices, key=lambda index: -mistakes[index])
    worst = [index for index in worst_first if mistakes[index] and index not in good][:_WORST_CASES]
    return {"worst_cases": worst, "good_cases": good}


def _missed_names(case: RigidCase, result: ImageResult) -> list[str]:
    """Return the class of each target that has no right answer."""
    placed = result.placed
    return [truth.name for index, truth in enumerate(case.truths) if truth.is_target and index not in placed]


def _describe(case: RigidCase, result: ImageResult) -> str:
    targets = sum(truth.is_target for truth in case.truths)
    missed = _missed_names(case, result)
    false = [answer.name for answer, match in zip(result.answers, result.matches.by_answer, strict=True) if not match]
    phrases = [f"{targets - len(missed)} of {targets} placed"]
    for title, names in (("not placed", missed), ("false", false)):
        counted = [name if count == 1 else f"{count} x {name}" for name, count in Counter(names).items()]
        if counted:
            phrases.append(f"{title}: {', '.join(counted)}")
    return "; ".join(phrases)
