"""Finds the splits of a BOP dataset, and chooses the one to score."""

from pathlib import Path

from synthgen.errors import DatasetError, InputError, suggest


def list_splits(root: Path) -> list[str]:
    """Return the names of the splits that have true poses. There are none unless `root` is a BOP dataset."""
    return sorted({path.parent.parent.name for path in root.glob("*/*/scene_gt.json")})


def list_image_splits(root: Path) -> list[str]:
    """Return the names of the splits that have images with cameras, whether or not their true poses are published."""
    return sorted({path.parent.parent.name for path in root.glob("*/*/scene_camera.json")})


def choose_split(root: Path, name: str | None, needs_truth: bool = True) -> str:
    """Return the split called `name`, or by default the test split, or else the validation split, or the only one."""
    splits = list_splits(root) if needs_truth else list_image_splits(root)
    if not splits:
        raise DatasetError(f"{root} is not a BOP dataset with true poses, such as test/000001/scene_gt.json.")
    name = name or _default_split(splits)
    with_sensor = [split for split in splits if split.startswith(f"{name}_")]
    if name not in splits and len(with_sensor) == 1:  # `test` may stand for test_primesense.
        return with_sensor[0]
    if name is None or name not in splits:
        raise InputError(f"Say which split of {root} to score, with --split. {suggest(name or '', splits)}")
    return name


def _default_split(splits: list[str]) -> str | None:
    """Return None where the choice is ambiguous, as between test_kinect and test_primesense."""
    test_splits = [split for split in splits if split.startswith("test")]
    validation_splits = [split for split in splits if split.startswith("val")]
    candidates = test_splits or validation_splits or splits
    return candidates[0] if len(candidates) == 1 else None
