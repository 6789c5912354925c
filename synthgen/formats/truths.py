"""Opens a jointed object's test set, in whichever form it is."""

from pathlib import Path

from synthgen.dataset.layout import MANIFEST
from synthgen.dataset.manifest import read_manifest
from synthgen.dataset.store import open_store
from synthgen.errors import InputError
from synthgen.formats.challenge_reader import of_challenge
from synthgen.formats.own_sequences import of_dataset
from synthgen.formats.sequences import Sequence
from synthgen.geometry.camera import from_focal_and_centre


def holds_sequences(location: str) -> bool:
    """Whether it is a jointed object's dataset, or may be in the challenge's layout."""
    if _is_dataset(location):
        return bool(read_manifest(open_store(location))["spec"]["labels"]["target"] == "parts")
    path = Path(location)
    return path.is_file() or any(any(path.glob(f"{'*/' * depth}info/info_*")) for depth in range(4))


def read_sequences(
    location: str,
    robot: Path | None = None,
    split: str | None = None,
    models: Path | None = None,
    intrinsics: tuple[float, float, float, float] | None = None,
    most: int | None = None,
) -> list[Sequence]:
    """`robot` and `split` are for one of our datasets, and the next two for the challenge's layout."""
    if _is_dataset(location):
        if models or intrinsics:
            raise InputError(f"--models and --intrinsics are for the challenge's layout. {location} has its own.")
        return [of_dataset(location, robot, split, most)[0]]
    if robot or split:
        raise InputError(
            f"--robot and --split are not for the challenge's layout. {location} may be one sequence's folder."
        )
    return of_challenge(Path(location), models, from_focal_and_centre(*intrinsics) if intrinsics else None, most)


def _is_dataset(location: str) -> bool:
    return "://" in location or Path(location, MANIFEST).is_file()
