"""Times `RigidLocator.locate` on the photographs in FOLDER, one at a time, as a robot's program would call it.

It exits with 1 if the median of either row misses the target of one second.
"""

import sys
import time
from collections.abc import Mapping
from pathlib import Path

import click
import numpy as np

import synthgen
from synthgen.images import as_rgb_array
from synthgen.spec.camera_info import CameraInfo

TARGET_SECONDS = 1.0


def time_calls(
    locator: synthgen.RigidLocator, images: list[np.ndarray], camera: CameraInfo, counts: Mapping[str, int] | None
) -> list[float]:
    """Return the seconds that each image takes."""
    seconds = []
    for image in images:
        started = time.perf_counter()
        locator.locate(image, camera, counts=counts)
        seconds.append(time.perf_counter() - started)
    return seconds


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--model", required=True, help="A run of the rigid method.")
@click.option("--camera", "camera_file", type=click.Path(exists=True, dir_okay=False), required=True)
@click.option("--n", type=click.IntRange(1), default=25, show_default=True, help="Take only the first photographs.")
def main(folder: Path, model: str, camera_file: str, n: int) -> None:
    images = [as_rgb_array(file) for file in sorted(folder.iterdir())[:n]]
    camera = synthgen.read_camera(camera_file)
    locator = synthgen.RigidLocator(model, "cpu")
    [first] = time_calls(locator, images[:1], camera, counts=None)
    print(f"The first call takes {first:.2f} s.")

    rows = {"Nothing known": None, "One copy of each class": dict.fromkeys(locator.names, 1)}
    medians = []
    for title, counts in rows.items():
        seconds = time_calls(locator, images, camera, counts)
        medians.append(np.median(seconds))
        print(f"{title}: a median of {medians[-1]:.2f} s, and {max(seconds):.2f} s at most.")
    sys.exit(int(max(medians) >= TARGET_SECONDS))


if __name__ == "__main__":
    main()
