"""Opens a jointed object's test set, which is one of our datasets or in the Articulated Object Challenge's layout."""

from pathlib import Path

from synthgen.dataset.layout import MANIFEST
from synthgen.dataset.manifest import read_manifest
from synthgen.dataset.store import open_store
from synthgen.errors import InputError
from synthgen.formats.challenge_reader import read_challenge
from synthgen.formats.dataset_sequences import read_dataset_sequence
from synthgen.formats.sequences import PoseSequence
from synthgen.geometry.camera import make_intrinsics

_MAX_INFO_DEPTH = 3  # Folders that may lie above `info`, as in NAME/test/SEQUENCE/info.


def holds_sequences(location: str) -> bool:
    """Return whether `location` is a jointed object's dataset, or may be in the challenge's layout."""
    if is_dataset(location):
        manifest = read_manifest(open_store(location))
        return bool(manifest["spec"]["labels"]["target"] == "parts")
    path = Path(location)
    if path.is_file():
        return True  # No other kind of test set comes as an archive.
    patterns = ["*/" * depth + "info/info_*" for depth in range(_MAX_INFO_DEPTH + 1)]
    return any(any(path.glob(pattern)) for pattern in patterns)


def read_sequences(
    location: str,
    robot: Path | None = None,
    split: str | None = None,
    models: Path | None = None,
    intrinsics: tuple[float, float, float, float] | None = None,
    max_frames: int | None = None,
) -> list[PoseSequence]:
    """Return a test set's sequences, each with at most `max_frames` frames.

    For one of our datasets, `robot` is its URDF if that has moved, and `split` is by default the held-out one.
    For the challenge's layout, `models` is the folder of the parts' meshes, and `intrinsics` is fx, fy, cx and cy.
    """
    if is_dataset(location):
        if models or intrinsics:
            raise InputError(f"--models and --intrinsics are for the challenge's layout. {location} has its own.")
        return [read_dataset_sequence(location, robot, split, max_frames=max_frames)]
    if robot or split:
        raise InputError(
            f"--robot and --split are not for the challenge's layout. {location} may be one sequence's folder."
        )
    K = make_intrinsics(*intrinsics) if intrinsics else None
    return read_challenge(Path(location), models, K, max_frames=max_frames)


def is_dataset(location: str) -> bool:
    """Return whether `location` is one of our datasets. Any URL is taken for one."""
    return "://" in location or Path(location, MANIFEST).is_file()
