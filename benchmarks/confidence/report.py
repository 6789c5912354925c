"""Prints a table for each estimator that the other scripts have recorded, and plots confidence against accuracy."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import click
import numpy as np
from matplotlib.figure import Figure
from records import read_records

import synthgen

SURE = 0.9
FIRST_RELEASE = "0.1.0"
BIN_EDGES = [0, 0.3, 0.5, 0.7, SURE, 1]

Lines = list[dict[str, Any]]


@click.command(help=__doc__)
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), default="build/confidence", show_default=True)
def main(out: Path) -> None:
    results: dict[str, dict[str, Lines]] = defaultdict(dict)  # by estimator, and then by release
    for path in sorted(out.glob("*.jsonl")):
        lines = read_records(path)
        results[lines[0]["estimator"]][path.stem.rpartition("-")[2]] = lines
    for estimator, releases in results.items():
        print(_table(estimator, releases))
    _plot(results).savefig(out / "confidence.png", dpi=90)


def _table(estimator: str, releases: dict[str, Lines]) -> str:
    """Each release has three numbers: its answers, those that are sure and right, and those that are sure and wrong."""
    current = releases[synthgen.__version__]
    rows = [[estimator, "Cases", *releases], ["---"] + ["---:"] * (1 + len(releases))]
    for trial in [*dict.fromkeys(line["trial"] for line in current), None]:
        chosen = [[line for line in lines if trial in (None, line["trial"])] for lines in releases.values()]
        rows.append([trial or "all", str(len(chosen[-1])), *map(_counts, chosen)])
    text = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    sure = [line["right"] for line in current if line["confidence"] > SURE]
    text += f"\nRight when sure: {sum(sure)} of {len(sure)}.\n"
    if FIRST_RELEASE not in releases:  # That release had no method for rigid objects.
        return text

    before = _sure_and_right_when_clean(releases[FIRST_RELEASE])
    kept = before & _sure_and_right_when_clean(current)
    return f"{text}Of {FIRST_RELEASE}'s {len(before)} sure and right answers on clean scenes, {len(kept)} still are.\n"


def _counts(lines: Lines) -> str:
    sure = [line["right"] for line in lines if line["confidence"] > SURE]
    return f"{sum(line['answered'] for line in lines)} / {sum(sure)} / {len(sure) - sum(sure)}"


def _sure_and_right_when_clean(lines: Lines) -> set[tuple[str, str]]:
    clean = [line for line in lines if line["trial"].startswith("clean")]
    return {(line["trial"], line["case"]) for line in clean if line["right"] and line["confidence"] > SURE}


def _plot(results: dict[str, dict[str, Lines]]) -> Figure:
    """Draw the share of right answers in each bin of confidence. All the calibrations share a panel."""
    panels: dict[str, dict[str, Lines]] = defaultdict(lambda: defaultdict(list))
    for estimator, releases in results.items():
        for release, lines in releases.items():
            panels[estimator.partition(",")[0]][release] += [line for line in lines if line["answered"]]

    figure = Figure(figsize=(2.9 * len(panels), 3.4), layout="constrained")
    all_axes = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, (title, releases) in zip(all_axes, panels.items(), strict=True):
        axes.plot([0, 1], [0, 1], color="lightgrey", linewidth=1)
        for release, lines in releases.items():
            confidences, accuracies, counts = _binned(lines)
            color = "tab:blue" if release == synthgen.__version__ else "tab:orange"
            axes.plot(confidences, accuracies, color=color, linewidth=1, label=release)
            axes.scatter(confidences, accuracies, s=6 * np.sqrt(counts), color=color)
        axes.set(title=title, xlabel="confidence", xlim=(0, 1.05), ylim=(-0.05, 1.05))
    all_axes[0].set_ylabel("share of right answers")
    figure.legend(*all_axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    return figure


def _binned(lines: Lines) -> np.ndarray:
    """Return (3, bins): the mean confidence, the accuracy and the number of answers in each bin that has any."""
    confidences = np.array([line["confidence"] for line in lines])
    is_right = np.array([line["right"] for line in lines])
    bins = np.digitize(confidences, BIN_EDGES[1:-1], right=True)
    members = [bins == index for index in np.unique(bins)]
    return np.array([[confidences[each].mean(), is_right[each].mean(), each.sum()] for each in members]).T


if __name__ == "__main__":
    main()
