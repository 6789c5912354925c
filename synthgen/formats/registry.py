"""The formats in which a dataset can be exported, and `export_dataset`. It imports nothing slow, for `--help`."""

import os
import pkgutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from synthgen.errors import InputError, suggest
from synthgen.formats.interrupts import remember_interrupts

YOLO_LABELS = ("segments", "boxes", "keypoints")  # The first is the default, since it trains detectors too.
YOLO_MIN_VISIBLE = 0.1  # As for BOP's targets.


@dataclass(frozen=True)
class ExportFormat:
    """Names a format's writer, which is imported only when it is used, and the options that it takes.

    The writer is called as `writer(location, out, partial=..., **options)`, and returns the number of samples.
    """

    writer: str  # As "module:function".
    options: Mapping[str, str] = field(default_factory=dict)  # The command line's flag for each keyword argument.


FORMATS = {
    "bop": ExportFormat(
        "synthgen.formats.bop_export.writer:export_bop", options={"meshes": "--meshes", "bop_ids": "--bop-id"}
    ),
    "coco": ExportFormat("synthgen.formats.coco:export_coco"),
    "yolo": ExportFormat(
        "synthgen.formats.yolo:export_yolo", options={"labels": "--labels", "min_visible": "--min-visible"}
    ),
    "unloc": ExportFormat("synthgen.formats.unloc:export_unloc"),
    "challenge": ExportFormat(
        "synthgen.formats.challenge_writer:export_challenge", options={"robot": "--robot", "split": "--split"}
    ),
    "parquet": ExportFormat("synthgen.formats.parquet:export_parquet"),
}


def export_dataset(
    dataset: str | os.PathLike[str], format: str, out: str | os.PathLike[str], *, partial: bool = False, **options: Any
) -> int:
    """Write the dataset at a path or URL in another format, as `synthgen export` does. Return the number of samples.

    `out` is a new or empty folder, or a new file if the format is one file. With `partial`, the finished shards of an
    incomplete dataset are exported. An option that is None counts as not given. These formats have options:

    - bop: `meshes` is the folder to which the objects' files have moved. `bop_ids` maps an object's name to a list of
      numbers, one for each of its shapes, or a class' name to a list of one.
    - yolo: `labels` is "segments", "boxes" or "keypoints". `min_visible` is the share of an object that must show.
    - challenge: `robot` is the dataset's URDF, if it has moved or is a xacro. `split` is "train" or "validation".
    """
    if format not in FORMATS:
        raise InputError(f"No export format is called '{format}'. {suggest(format, FORMATS)}")
    options = {name: value for name, value in options.items() if value is not None}
    check_options(format, options)
    # The import is inside the block, since that is where libraries most often swallow a Ctrl-C.
    with remember_interrupts():
        write = pkgutil.resolve_name(FORMATS[format].writer)
        return write(dataset, Path(out), partial=partial, **options)


def check_options(format: str, options: Iterable[str]) -> None:
    """Raise an InputError unless `format` takes all of these keyword arguments."""
    for option in options:
        owners = [name for name, entry in FORMATS.items() if option in entry.options]
        if not owners:
            known = dict.fromkeys(name for entry in FORMATS.values() for name in entry.options)
            raise InputError(f"No export format has an option called '{option}'. {suggest(option, known)}")
        if format not in owners:
            flag = FORMATS[owners[0]].options[option]
            raise InputError(f"{flag} is for --format {' or '.join(owners)}, and not for {format}.")
