"""Locates the box in the photographs of github.com/matwilso/domrand, and prints the distances from their labels.

FOLDER holds the photographs and a labels.json, whose `box_centre_m` has each file's x, y and z. Train the --model on
renders of kuka_box.yaml.
"""

import json
from pathlib import Path

import click
import numpy as np
from steps import markdown

import synthgen

# The preset and the recipe were chosen while looking at these photographs, and at no others.
TUNING = ("0-1", "0-7", "1-2", "1-8", "2-3", "3-0", "3-4", "4-1", "4-5", "5-4")


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--model", required=True, help="The run's folder.")
def main(folder: Path, model: str) -> None:
    centres = json.loads((folder / "labels.json").read_text())["box_centre_m"]
    locator = synthgen.Locator(model)
    distances_cm: dict[str, list[float]] = {"test": [], "tuning": []}
    for name, (x, y, _) in centres.items():
        found = locator.coarse([folder / name])
        part = "tuning" if Path(name).stem in TUNING else "test"
        distances_cm[part].append(100 * np.hypot(found.x - x, found.y - y))
    rows = {part: _cells(np.array(distances)) for part, distances in distances_cm.items() if distances}
    print(markdown(["photographs", "no answer", "mean", "median", "worst"], rows))


def _cells(distances_cm: np.ndarray) -> list[str]:
    """Return a row of the table. A photograph without an answer has the distance NaN."""
    statistics = [f"{statistic(distances_cm):.2f} cm" for statistic in (np.nanmean, np.nanmedian, np.nanmax)]
    return [str(len(distances_cm)), str(np.isnan(distances_cm).sum()), *statistics]


if __name__ == "__main__":
    main()
